import { NotReady } from "./not-ready.ts";

/** How much a container does before it lets anything else run, and how large its parts are. */
export interface StepLimits {
  /** Rows of tables that are read or written. */
  readonly rows: number;
  /** Bytes that are written, copied or delivered. */
  readonly bytes: number;
  /** A page of a table is split above this size. */
  readonly pageBytes: number;
}

/** A page of this size fits one of SQLite's, and two fit one of PostgreSQL's. */
export const STEP_LIMITS: StepLimits = { rows: 5_000, bytes: 2 * 1024 * 1024, pageBytes: 3_800 };

/** Finding a message and changing it takes up to this many rows: its own, and those of its session. */
const ROWS_PER_MESSAGE = 5;
/** A quiet client's command passes several steps on its way in and out, so those that can go on for minutes are short. */
const SHORT_PART = 1 / 4;

/**
 * What is left of the step now running. Tables and the journal charge it, so no work goes uncounted, and work of any
 * length is written as `repeat` of a piece that takes a `batch` at most.
 */
export class Budget {
  /** How many messages one piece of work may take on. */
  readonly batch: number;
  /** The same, for work that goes through a whole backlog. */
  readonly shortBatch: number;
  rows = 0;
  bytes = 0;
  /** Rows ever written, which shows whether some work has changed anything. */
  writes = 0;
  private mostRows: number;

  constructor(readonly limits: StepLimits) {
    this.batch = Math.ceil(limits.rows / ROWS_PER_MESSAGE);
    this.shortBatch = Math.ceil(this.batch * SHORT_PART);
    this.mostRows = limits.rows;
  }

  get exhausted(): boolean {
    return this.rows >= this.mostRows || this.bytes >= this.limits.bytes;
  }

  /** Makes this step a short one, though long enough to keep up with so many new messages. */
  shorten(messages = 0): void {
    this.mostRows = Math.min(this.limits.rows, Math.max(this.shortBatch, messages) * ROWS_PER_MESSAGE);
  }

  /** For work that has found that nothing more fits. */
  exhaust(): void {
    this.rows = Math.max(this.rows, this.limits.rows);
  }

  renew(): void {
    this.rows = 0;
    this.bytes = 0;
    this.mostRows = this.limits.rows;
  }

  /**
   * Runs `piece` while it says that there is more and the budget lasts. True if some is left for a later step.
   * It throws NotReady only if nothing was done, so that what was fetched for finished pieces can be let go.
   */
  repeat(piece: () => boolean): boolean {
    for (let done = 0; !this.exhausted; done++) {
      try {
        if (!piece()) return false;
      } catch (thrown) {
        if (done > 0 && thrown instanceof NotReady) return true;
        throw thrown;
      }
    }
    return true;
  }

  /** For a command: returns once `piece` says that there is no more, which may take several attempts. */
  finish(piece: () => boolean): void {
    if (this.repeat(piece)) throw new NotReady({ kind: "turn" });
  }
}
