import { SharedPool } from "../base/shared-pool.ts";
import type { StepLimits } from "../messaging/budget.ts";
import type { Command } from "../model/commands.ts";
import type { CommitLoop } from "./commit-loop.ts";

/** Parts of a step's bytes: what all namespaces share, and a command so small that to hold it up would relieve nobody. */
const SHARED_PART = 1 / 4;
const SMALL_PART = 1 / 512;

/**
 * The messages that a broker has taken for one store and that are not yet durable, by namespace and over all containers.
 * Whoever writes next waits for all of them, so a namespace that has more than its share brings in no more.
 */
export class CommitShares {
  /** A namespace that has the store to itself is neither counted nor held back. */
  isShared = false;
  readonly undurable: SharedPool;
  private firstNamespace: string | null = null;
  /** By namespace, in the order of their turns. */
  private readonly waiting = new Map<string, Set<() => void>>();

  constructor(readonly step: StepLimits) {
    this.undurable = new SharedPool(step.bytes * SHARED_PART);
  }

  noteUser(namespace: string): void {
    this.firstNamespace ??= namespace;
    this.isShared ||= namespace !== this.firstNamespace;
  }

  /** True if there is no room. It then calls back once, when there is and those who asked earlier have had their turn. */
  holdsBack(namespace: string, resume: () => void): boolean {
    if (this.undurable.isWithinShare(namespace)) return false;
    this.waiting.set(namespace, (this.waiting.get(namespace) ?? new Set<() => void>()).add(resume));
    return true;
  }

  resumeWaiting(namespace: string): void {
    const waiting = this.waiting.get(namespace);
    if (waiting === undefined) return;
    for (const resume of waiting) {
      if (!this.undurable.isWithinShare(namespace)) return;
      waiting.delete(resume);
      resume();
    }
    if (this.waiting.get(namespace)?.size === 0) this.waiting.delete(namespace);
  }
}

interface Taken {
  readonly commit: number;
  readonly namespace: string;
  readonly bytes: number;
}

/** One container's use of its store's shares. Only what can be held back counts, so nothing else can crowd it out. */
export class CommitRoom {
  private taken: Taken[] = [];
  private isAbandoned = false;

  constructor(
    readonly shares: CommitShares,
    private readonly commits: Pick<CommitLoop, "open" | "written">,
  ) {}

  holdsBack(command: Command, resume: () => void): boolean {
    return this.weigh(command) > 0 && this.shares.holdsBack(command.entity.namespace, resume);
  }

  ran(command: Command): void {
    this.take(command.entity.namespace, this.weigh(command));
  }

  /** Writes one piece of a message that takes several commits, when its turn comes. */
  writePiece<T>(namespace: string, write: () => T): Promise<T> {
    const { shares } = this;
    return new Promise((resolve, reject) => {
      const run = (): void => {
        try {
          resolve(write());
          this.take(namespace, shares.isShared ? shares.step.bytes : 0);
        } catch (cause) {
          reject(cause);
        }
      };
      if (!shares.holdsBack(namespace, run)) run();
    });
  }

  /** The container has unloaded. */
  abandon(): void {
    this.isAbandoned = true;
    this.release(Number.POSITIVE_INFINITY);
  }

  /** Gives back the room of the commits up to this one. */
  release(lastCommit: number): void {
    if (this.taken.length === 0) return;
    const released = this.taken.filter(({ commit }) => commit <= lastCommit);
    this.taken = this.taken.slice(released.length);
    for (const { namespace, bytes } of released) this.shares.undurable.add(namespace, -bytes);
    for (const { namespace } of released) this.shares.resumeWaiting(namespace);
  }

  private weigh(command: Command): number {
    const { isShared, step } = this.shares;
    const bytes = isShared ? incomingBytes(command) : 0;
    return bytes < step.bytes * SMALL_PART ? 0 : bytes;
  }

  private take(namespace: string, bytes: number): void {
    const { open, written } = this.commits;
    // If nothing was written, as for a duplicate, no commit need follow.
    if (bytes === 0 || written < open || this.isAbandoned) return;
    this.taken.push({ commit: open, namespace, bytes });
    this.shares.undurable.add(namespace, bytes);
  }
}

/** Of the messages that a command would add. Settlements and renewals have none. */
function incomingBytes(command: Command): number {
  switch (command.kind) {
    case "send":
    case "insert":
    case "sendEach":
    case "schedule":
      return totalBytes(command.messages);
    case "putBridged":
      return totalBytes(command.messages.map(({ bytes }) => bytes));
    case "transact":
      return totalBytes(command.steps.flatMap((step) => ("messages" in step ? step.messages : [])));
    case "transfer":
      return totalBytes(command.batches.flatMap(({ messages }) => messages.map(({ bytes }) => bytes)));
    default:
      return 0;
  }
}

function totalBytes(messages: readonly Buffer[]): number {
  return messages.reduce((sum, { length }) => sum + length, 0);
}
