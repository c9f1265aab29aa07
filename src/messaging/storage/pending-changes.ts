import type { Budget } from "../budget.ts";
import { Job, type JobRunner, STAGE } from "../job.ts";
import { NotReady } from "../not-ready.ts";
import type { Page } from "./page.ts";

/** Each of these pages is written in the next commit. */
const MOST_PAGES_AT_ONCE = 256;

interface WaitingTable {
  awaitedPages(limit: number): readonly Page[];
}

/** Has the pages fetched that writes to a fragment's tables are waiting for. */
export class PendingChanges {
  private count = 0;
  private readonly tables = new Set<WaitingTable>();
  private readonly job: Job;

  constructor(
    runner: JobRunner,
    private readonly budget: Budget,
  ) {
    this.job = new Job(runner, () => this.fetchSome(), STAGE.applyingChanges);
  }

  /** All that could add to them must wait, since they are held in memory and stored again with each commit. */
  get areTooMany(): boolean {
    return this.count >= this.budget.batch;
  }

  added(table: WaitingTable): void {
    this.count++;
    if (this.tables.has(table)) return;
    this.tables.add(table);
    this.job.soon();
  }

  made(count: number): void {
    this.count -= count;
  }

  private fetchSome(): boolean {
    const limit = Math.min(MOST_PAGES_AT_ONCE, this.budget.batch);
    const pages: Page[] = [];
    for (const table of this.tables) {
      const awaited = table.awaitedPages(limit - pages.length);
      if (awaited.length === 0) this.tables.delete(table);
      if (pages.push(...awaited) >= limit) break;
    }
    // The writes are made as each page comes, so none has to be kept.
    if (pages.length > 0) throw new NotReady({ kind: "pages", pages, areOnlyWritten: true });
    return false;
  }
}
