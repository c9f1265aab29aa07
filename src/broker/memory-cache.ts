import type { Cache, Cached } from "../messaging/storage/cache.ts";
import type { CommitProgress } from "../messaging/storage/journal.ts";

/** Some room is made at once, so that the walk is not repeated for everything that comes in. */
const TRIMMED_PART = 0.9;

/**
 * Keeps the most recently written or fetched packs and pages of all containers in memory, up to a budget. Room is made
 * at the cost of the namespaces that hold most. Messages are mostly read once and in order, so a namespace's oldest
 * goes first and reading does not renew it.
 */
export class MemoryCache {
  private readonly parts = new Map<string, CachePart>();
  bytes = 0;

  constructor(private readonly budgetBytes: number) {}

  /** The way in for one namespace. */
  of(namespace: string): Cache {
    return {
      budgetBytes: this.budgetBytes,
      admit: (cached, bytes) => {
        let part = this.parts.get(namespace);
        if (part === undefined) {
          part = new CachePart(this);
          this.parts.set(namespace, part);
        }
        part.admit(cached, bytes);
      },
      forget: (cached) => this.parts.get(namespace)?.forget(cached),
    };
  }

  /** A container's packs and pages are known by its commits. */
  forgetAllOf(commits: CommitProgress): void {
    for (const part of this.parts.values()) part.forgetAllOf(commits);
  }

  /** Only between turns, so that nothing vanishes from under a command. */
  trim(): void {
    if (this.bytes <= this.budgetBytes) return;
    for (const [namespace, { bytes }] of this.parts) if (bytes === 0) this.parts.delete(namespace);
    const smallestFirst = [...this.parts.values()].sort((a, b) => a.bytes - b.bytes);
    let leftBytes = this.budgetBytes * TRIMMED_PART;
    for (const [position, part] of smallestFirst.entries()) {
      part.trimTo(leftBytes / (smallestFirst.length - position));
      leftBytes -= part.bytes;
    }
  }
}

/** What one namespace has in the cache, oldest first. */
class CachePart {
  private readonly sizes = new Map<Cached, number>();
  bytes = 0;

  constructor(private readonly whole: { bytes: number }) {}

  admit(cached: Cached, bytes: number): void {
    this.forget(cached);
    this.sizes.set(cached, bytes);
    this.bytes += bytes;
    this.whole.bytes += bytes;
  }

  forget(cached: Cached): void {
    const bytes = this.sizes.get(cached) ?? 0;
    this.bytes -= bytes;
    this.whole.bytes -= bytes;
    this.sizes.delete(cached);
  }

  forgetAllOf(commits: CommitProgress): void {
    for (const cached of this.sizes.keys()) if (cached.commits === commits) this.forget(cached);
  }

  /** What has to stay goes to the back. */
  trimTo(mostBytes: number): void {
    const kept: Array<[Cached, number]> = [];
    for (const [cached, bytes] of this.sizes) {
      if (this.bytes <= mostBytes) break;
      if (cached.isEvictable) {
        this.forget(cached);
        cached.evict();
      } else kept.push([cached, bytes]);
    }
    for (const [cached, bytes] of kept) this.admit(cached, bytes);
  }
}
