interface Branch<T> {
  /** The items whose facts are exactly the path to here. */
  items: Set<T> | null;
  children: Map<string, Branch<T>> | null;
}

/**
 * A trie of sorted facts. A search follows only facts that the message has, so filters that miss cost nothing beyond
 * the prefixes that they share with it, and a prefix is walked once for all of them.
 */
export class CorrelationIndex<T> {
  private readonly root: Branch<T> = { items: null, children: null };

  get isEmpty(): boolean {
    return isBare(this.root);
  }

  add(sortedFacts: readonly string[], item: T): void {
    let branch = this.root;
    for (const fact of sortedFacts) {
      branch.children ??= new Map();
      const child = branch.children.get(fact) ?? { items: null, children: null };
      branch.children.set(fact, child);
      branch = child;
    }
    branch.items ??= new Set();
    branch.items.add(item);
  }

  remove(sortedFacts: readonly string[], item: T): void {
    const path: Array<readonly [parent: Branch<T>, fact: string, child: Branch<T>]> = [];
    let branch = this.root;
    for (const fact of sortedFacts) {
      const child = branch.children?.get(fact);
      if (child === undefined) return;
      path.push([branch, fact, child]);
      branch = child;
    }
    branch.items?.delete(item);
    for (const [parent, fact, child] of path.reverse()) if (isBare(child)) parent.children?.delete(fact);
  }

  /** The items all of whose facts are among `facts`, each once. */
  find(facts: ReadonlySet<string>): T[] {
    const found: T[] = [];
    const pending = [this.root];
    for (let branch = pending.pop(); branch !== undefined; branch = pending.pop()) {
      const { items, children } = branch;
      if (items !== null) for (const item of items) found.push(item);
      if (children === null) continue;
      for (const fact of children.size < facts.size ? children.keys() : facts) {
        const child = children.get(fact);
        if (child !== undefined && facts.has(fact)) pending.push(child);
      }
    }
    return found;
  }
}

function isBare(branch: Branch<unknown>): boolean {
  return !branch.items?.size && !branch.children?.size;
}
