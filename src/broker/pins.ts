import type { Cached } from "../messaging/storage/cache.ts";

/** What was fetched for one piece of work, kept in memory until that has run. */
export class Pins {
  private pinned: Cached[] = [];

  get isEmpty(): boolean {
    return this.pinned.length === 0;
  }

  add(items: readonly Cached[]): void {
    for (const item of items) {
      item.pins++;
      this.pinned.push(item);
    }
  }

  release(): void {
    if (this.isEmpty) return;
    for (const item of this.pinned) item.pins--;
    this.pinned = [];
  }
}
