import type { CommitProgress } from "./journal.ts";

/** A pack or a page: stored bytes that are in memory only while there is room. */
export interface Cached {
  /** Of the container that stores it. */
  readonly commits: CommitProgress;
  /** While this is above 0 it stays in memory. */
  pins: number;
  /** The store has it as it is, and nothing depends on its being in memory. */
  readonly isEvictable: boolean;
  evict(): void;
}

export interface Cache {
  /** For all namespaces together. */
  readonly budgetBytes: number;
  /** It has come into memory, or has been written again, and now takes about this much. */
  admit(cached: Cached, bytes: number): void;
  /** It no longer exists. */
  forget(cached: Cached): void;
}
