import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import { NotReady } from "../not-ready.ts";
import type { LoadedRecords } from "../storage/records.ts";
import { NEVER } from "../storage/summary.ts";
import { Table, type TableFormat, type Totals } from "../storage/table.ts";

/** An entry spans this part of the window at most, which is how long its first id may be kept too long. */
const ENTRIES_PER_WINDOW = 600;
const SHORTEST_SPAN_MS = 1_000;

/** Some ids that were seen one after another. */
interface Entry {
  readonly number: number;
  readonly firstSeenAtMs: number;
  readonly lastSeenAtMs: number;
  readonly count: number;
  readonly bytes: number;
}

interface LedgerTotals extends Totals {
  nextNumber: number;
}

const FORMAT: TableFormat<Entry, LedgerTotals, never> = {
  name: "ids",
  newTotals: () => ({ bytes: 0, nextNumber: 1 }),
  write: ({ firstSeenAtMs, lastSeenAtMs, count, bytes }, fields) => {
    for (const value of [firstSeenAtMs, lastSeenAtMs, count, bytes]) fields.number(value);
  },
  read: (fields, number) => ({
    number: number as number,
    firstSeenAtMs: fields.number(),
    lastSeenAtMs: fields.number(),
    count: fields.number(),
    bytes: fields.number(),
  }),
  summaryOf: ({ lastSeenAtMs }) => ({ tags: 1, expiryMs: NEVER, dueMs: lastSeenAtMs, oldestMs: NEVER }),
};

/** How many ids the store remembers and since when, so that they count toward the size and go a few at a time. */
export class IdLedger {
  private readonly table: Table<Entry, LedgerTotals>;
  private readonly job: Job;
  private latest: Entry | null = null;
  private forgotInCommit = 0;

  constructor(private readonly context: Context) {
    this.table = new Table("", context, FORMAT);
    this.job = new Job(context.host, () => this.forgetSome());
  }

  load(records: LoadedRecords): void {
    this.table.load(records);
    this.watch();
  }

  /** Must follow a change of the window. */
  watch(): void {
    this.job.at(this.table.summary.dueMs + this.windowMs() + 1);
  }

  add(id: string): void {
    const { host, budget } = this.context;
    const nowMs = host.nowMs();
    const bytes = Buffer.byteLength(id);
    const spanMs = Math.max(SHORTEST_SPAN_MS, this.windowMs() / ENTRIES_PER_WINDOW);
    let entry = this.latest;
    if (entry === null || entry.count >= budget.batch || nowMs - entry.firstSeenAtMs >= spanMs) {
      entry = { number: this.table.totals.nextNumber++, firstSeenAtMs: nowMs, lastSeenAtMs: nowMs, count: 0, bytes: 0 };
      this.job.at(nowMs + this.windowMs() + 1);
    }
    this.latest = { ...entry, lastSeenAtMs: nowMs, count: entry.count + 1, bytes: entry.bytes + bytes };
    this.table.put(entry.number, this.latest);
    this.table.grow(bytes);
  }

  /** A store forgets more ids in a commit than are struck off here, and so also those that format 1 left. */
  private forgetSome(): boolean {
    const { host, journal, commits, budget } = this.context;
    const cutoffMs = host.nowMs() - this.windowMs();
    if (this.table.summary.dueMs >= cutoffMs) {
      this.watch();
      return false;
    }
    if (this.forgotInCommit === commits.open) throw new NotReady({ kind: "commit" });
    let count = 0;
    for (const entry of this.table.dueBy(cutoffMs - 1, budget.batch)) {
      if (count >= budget.batch) break;
      count += entry.count;
      this.table.put(entry.number, null);
      this.table.grow(-entry.bytes);
      if (entry.number === this.latest?.number) this.latest = null;
    }
    journal.forgetIds(cutoffMs);
    this.forgotInCommit = commits.open;
    return true;
  }

  private windowMs(): number {
    return this.context.definition.settings.duplicateDetectionWindowMs;
  }
}
