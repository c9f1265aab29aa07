import type { Scope } from "./message-view.ts";
import { keyOf, NULL_KEY, type Probe } from "./probes.ts";

interface Branch<T> {
  /** The items whose probes are exactly the path to here. */
  readonly items: Set<T>;
  /** By the id of the next probe. */
  forks: Map<string, Fork<T>> | null;
}

interface Fork<T> extends Pick<Probe, "read" | "type"> {
  readonly byKey: Map<string, Branch<T>>;
  /** By the prefix's length, so that a value is cut only where some prefix ends. */
  readonly byPrefix: Map<number, Map<string, Branch<T>>>;
}

/**
 * A trie of SQL filters by their probes. It leaves out only filters that would be false, so one that would fail on a
 * message, or that reads a property which the message lacks, is still found and run.
 */
export class ConditionIndex<T> {
  size = 0;
  private readonly root: Branch<T> = newBranch();

  add(probes: readonly Probe[], item: T): void {
    this.size++;
    visit(this.root, probes, (items) => items.add(item));
  }

  remove(probes: readonly Probe[], item: T): void {
    this.size--;
    visit(this.root, probes, (items) => items.delete(item));
  }

  /** In no order, and an item that is under several choices may be there for each. */
  find(message: Scope): T[] {
    const found: T[] = [];
    collect(this.root, message, found);
    return found;
  }
}

function newBranch<T>(): Branch<T> {
  return { items: new Set(), forks: null };
}

/** Changes the items at the end of a path, making the branches that it lacks and dropping those left bare. */
function visit<T>(branch: Branch<T>, [probe, ...rest]: readonly Probe[], change: (items: Set<T>) => void): void {
  if (probe === undefined) {
    change(branch.items);
    return;
  }
  const descend = (children: Map<string, Branch<T>>, key: string): void => {
    const child = children.get(key) ?? newBranch();
    visit(child, rest, change);
    keepIf(child.items.size > 0 || Boolean(child.forks?.size), children, key, child);
  };
  const { id, read, type } = probe;
  branch.forks ??= new Map();
  const fork: Fork<T> = branch.forks.get(id) ?? { read, type, byKey: new Map(), byPrefix: new Map() };
  for (const key of probe.keys) descend(fork.byKey, key);
  for (const prefix of probe.prefixes) {
    const children = fork.byPrefix.get(prefix.length) ?? new Map();
    descend(children, prefix);
    keepIf(children.size > 0, fork.byPrefix, prefix.length, children);
  }
  keepIf(fork.byKey.size + fork.byPrefix.size > 0, branch.forks, id, fork);
}

function keepIf<Key, Entry>(isUsed: boolean, entries: Map<Key, Entry>, key: Key, entry: Entry): void {
  if (isUsed) entries.set(key, entry);
  else entries.delete(key);
}

/** With no message, takes everything below. */
function collect<T>(branch: Branch<T> | undefined, message: Scope | null, found: T[]): void {
  if (branch === undefined) return;
  for (const item of branch.items) found.push(item);
  if (branch.forks === null) return;
  for (const { read, type, byKey, byPrefix } of branch.forks.values()) {
    const value = message === null ? undefined : read(message);
    const key = value === undefined ? null : value.type === "null" ? NULL_KEY : keyOf(type, value);
    if (key === null) {
      for (const children of [byKey, ...byPrefix.values()])
        for (const child of children.values()) collect(child, null, found);
      continue;
    }
    collect(byKey.get(key), message, found);
    for (const [length, children] of byPrefix) collect(children.get(key.slice(0, length)), message, found);
  }
}
