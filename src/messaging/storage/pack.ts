import type { Cached } from "./cache.ts";
import type { CommitProgress } from "./journal.ts";

export const CHUNK_BYTES = 1024 * 1024;

/** Where the bytes of a message, or of a change to its properties, are. */
export interface Slice {
  readonly pack: number;
  readonly offset: number;
  readonly length: number;
  /** The most that its pack can be, which is what reading it costs. A pack of several chunks is just this size. */
  readonly packBytes: number;
}

export interface PackOwner {
  readonly commits: CommitProgress;
  /** Takes bytes that were made here or fetched from the store. */
  install(pack: Pack, body: Buffer): void;
  evicted(pack: Pack): void;
}

/** The unchanging bytes of some messages, end to end, while they are in memory or on their way there. */
export class Pack implements Cached {
  /** Null while it is being fetched or filled. */
  body: Buffer | null = null;
  pins = 0;
  removed = false;

  constructor(
    readonly owner: PackOwner,
    readonly id: number,
    readonly mostBytes: number,
    /** The commit that stores it. */
    public commit: number,
  ) {}

  get commits(): CommitProgress {
    return this.owner.commits;
  }

  get isEvictable(): boolean {
    return this.pins === 0 && this.commit <= this.commits.durable;
  }

  evict(): void {
    this.body = null;
    this.owner.evicted(this);
  }
}
