import { EARLY_CHECKPOINT_PAGES, type OpenDatabase } from "./connection.ts";

const WANTED_MS = 12;
/** On a slow disk, each checkpoint's syncs would otherwise cost more than the commits between them. */
const FEWEST_PAGES = EARLY_CHECKPOINT_PAGES / 4;

/**
 * Copies the log into the database's file on the store's own thread, so commits wait for it. That is brief while messages
 * pass, since they use the same few pages again, and long beside a backlog. A long wait makes the next copy come sooner.
 */
export class CheckpointPace {
  private mostPages = EARLY_CHECKPOINT_PAGES;

  constructor(
    private readonly connection: Pick<OpenDatabase, "logLength" | "checkpoint">,
    private readonly nowMs: () => number,
  ) {}

  /** Must follow each commit. */
  tend(): void {
    const { logPages, copiedPages } = this.connection.logLength();
    const pages = logPages - copiedPages;
    if (pages < this.mostPages) return;
    const startedAtMs = this.nowMs();
    this.connection.checkpoint();
    const fittingPages = (pages * WANTED_MS) / (this.nowMs() - startedAtMs);
    this.mostPages = Math.min(Math.max(fittingPages, FEWEST_PAGES), EARLY_CHECKPOINT_PAGES);
  }
}
