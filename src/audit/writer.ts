import type { Logger } from "../base/logger.ts";
import type { Clock, Timer } from "../base/runtime.ts";
import { within } from "../base/scheduling.ts";
import type { AuditRow } from "../model/audit.ts";
import type { AuditStore } from "../store/audit-store.ts";

export const WRITING = {
  /** How long a request waits for its record. Once one has waited in vain, none does until the store answers. */
  patienceMs: 1_000,
  retryMs: 1_000,
  /** Records that may wait in memory for the store. */
  waiting: 10_000,
  rowsPerWrite: 100,
} as const;

/** Gets records into the gateway store, and keeps them while it is down. What it cannot store, it logs whole. */
export class AuditWriter {
  /** By id, so that a record's later state replaces the earlier. */
  private readonly waiting = new Map<string, AuditRow>();
  private readonly onStored = new Map<AuditRow, () => void>();
  private draining: Promise<void> | null = null;
  private retry: Timer | null = null;
  private isFailing = false;
  private isClosed = false;
  private lostCount = 0;

  /** `gapOf` makes the record which says that so many others found no room. */
  constructor(
    private readonly store: AuditStore,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly gapOf: (count: number) => AuditRow,
  ) {}

  /** How many records the store has been too slow for, and still lacks. */
  get overdueCount(): number {
    return this.isFailing ? this.waiting.size : 0;
  }

  /** Never rejects, so that no operation depends on the gateway store for its record. */
  async write(row: AuditRow): Promise<void> {
    const { id } = row.record;
    if (this.isClosed || (this.waiting.size >= WRITING.waiting && !this.waiting.has(id))) return this.lose(row);
    const replaced = this.waiting.get(id);
    this.waiting.set(id, row);
    if (replaced !== undefined) this.onStored.get(replaced)?.();
    if (this.retry === null) void this.drain();
    if (!this.isFailing && (await this.isStoredSoon(row))) return;
    this.isFailing = this.waiting.size > 0;
    this.logger.warn({ audit: row.record }, "an audit record waits for the gateway store");
  }

  /** Tries once more. */
  async close(): Promise<void> {
    this.isClosed = true;
    this.retry?.cancel();
    if (this.waiting.size > 0) await within(this.clock, WRITING.patienceMs, this.drain()).catch(() => {});
    for (const row of this.waiting.values()) this.lose(row);
  }

  private isStoredSoon(row: AuditRow): Promise<boolean> {
    const stored = new Promise<boolean>((resolve) => {
      const timer = this.clock.after(WRITING.patienceMs, () => resolve(false));
      this.onStored.set(row, () => {
        timer.cancel();
        resolve(true);
      });
    });
    return stored.finally(() => this.onStored.delete(row));
  }

  private lose({ record }: AuditRow): void {
    this.lostCount++;
    this.logger.error(
      { audit: record },
      "an audit record could not be stored, and this line is all that is left of it",
    );
  }

  /** One write at a time, which takes all that has gathered during the last. */
  private drain(): Promise<void> {
    this.draining ??= this.writeAll();
    return this.draining;
  }

  private async writeAll(): Promise<void> {
    try {
      do await this.writeSome();
      while (this.waiting.size > 0);
    } catch (error) {
      this.logger.debug({ err: error }, "cannot write audit records");
      this.isFailing = true;
      if (this.isClosed) return;
      this.retry = this.clock.after(WRITING.retryMs, () => {
        this.retry = null;
        void this.drain();
      });
    } finally {
      this.draining = null;
    }
  }

  private async writeSome(): Promise<void> {
    const rows: AuditRow[] = [];
    for (const row of this.waiting.values()) if (rows.push(row) === WRITING.rowsPerWrite) break;
    await this.store.put(rows);
    for (const row of rows) {
      if (this.waiting.get(row.record.id) === row) this.waiting.delete(row.record.id);
      this.onStored.get(row)?.();
    }
    if (this.lostCount > 0) {
      const gap = this.gapOf(this.lostCount);
      this.lostCount = 0;
      this.waiting.set(gap.record.id, gap);
    }
    if (this.waiting.size < WRITING.rowsPerWrite) this.isFailing = false;
  }
}
