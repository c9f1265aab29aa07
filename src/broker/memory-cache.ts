import type { Cache, Cached } from "../messaging/storage/cache.ts";
import type { CommitProgress } from "../messaging/storage/journal.ts";

/** Some room is made at once, so that the walk is not repeated for everything that comes in. */
const TRIMMED_PART = 0.9;

/**
 * Keeps the most recently written or fetched packs and pages of all containers in memory, up to a budget. Messages are
 * mostly read once and in order, so the oldest goes first and reading does not renew it.
 */
export class MemoryCache implements Cache {
  private readonly sizes = new Map<Cached, number>();
  bytes = 0;

  constructor(private readonly budgetBytes: number) {}

  admit(cached: Cached, bytes: number): void {
    this.forget(cached);
    this.sizes.set(cached, bytes);
    this.bytes += bytes;
  }

  forget(cached: Cached): void {
    this.bytes -= this.sizes.get(cached) ?? 0;
    this.sizes.delete(cached);
  }

  /** A container's packs and pages are known by its commits. */
  forgetAllOf(commits: CommitProgress): void {
    for (const cached of this.sizes.keys()) if (cached.commits === commits) this.forget(cached);
  }

  /** Only between turns, so that nothing vanishes from under a command. What has to stay goes to the back. */
  trim(): void {
    if (this.bytes <= this.budgetBytes) return;
    const kept: Array<[Cached, number]> = [];
    for (const [cached, bytes] of this.sizes) {
      if (cached.isEvictable) {
        this.forget(cached);
        cached.evict();
      } else kept.push([cached, bytes]);
      if (this.bytes <= this.budgetBytes * TRIMMED_PART) break;
    }
    for (const [cached, bytes] of kept) this.admit(cached, bytes);
  }
}
