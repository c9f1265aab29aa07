import type { Context } from "../context.ts";
import type { LoadedRecords } from "../storage/records.ts";

/** The time of last use is only shown to people, so it is not worth a write for each message. */
const STORE_EVERY_MS = 60_000;

/** How much and how lately a queue or subscription was used. */
export class Activity {
  receivers = 0;
  enqueuedTotal = 0;
  completedTotal = 0;
  accessedAtMs: number | null = null;
  private storedAtMs = 0;
  /** A load moves it on by the time that the container had no owner, so that an outage never counts as idleness. */
  private busyAtMs: number;
  private isIdleTimeStored = false;
  private isClosed = false;

  constructor(
    private readonly queueId: string,
    private readonly context: Context,
  ) {
    this.busyAtMs = context.host.nowMs();
  }

  load(records: LoadedRecords): void {
    this.accessedAtMs = records.value<number>("accessed", this.queueId) ?? null;
    this.storedAtMs = this.accessedAtMs ?? 0;
    const idleMs = records.value<number>("idle", this.queueId);
    this.isIdleTimeStored = idleMs !== undefined;
    this.busyAtMs -= idleMs ?? 0;
  }

  storeIdleTime(): void {
    if (this.receivers > 0 || this.isClosed) return;
    this.isIdleTimeStored = true;
    this.context.journal.put("idle", this.queueId, this.context.host.nowMs() - this.busyAtMs);
  }

  accessed(): void {
    this.keepAlive();
    this.accessedAtMs = this.busyAtMs;
    if (this.accessedAtMs - this.storedAtMs < STORE_EVERY_MS) return;
    this.storedAtMs = this.accessedAtMs;
    this.context.journal.put("accessed", this.queueId, this.accessedAtMs);
  }

  /** Holds off auto-delete without counting as use. */
  keepAlive(): void {
    this.busyAtMs = this.context.host.nowMs();
    if (this.isIdleTimeStored) this.context.journal.delete("idle", this.queueId);
    this.isIdleTimeStored = false;
  }

  receiverAttached(): void {
    this.receivers++;
    this.keepAlive();
  }

  receiverDetached(): void {
    this.receivers--;
    this.keepAlive();
  }

  idleSinceMs(): number {
    return this.receivers > 0 ? this.context.host.nowMs() : this.busyAtMs;
  }

  /** Its queue has been deleted. */
  close(): void {
    this.isClosed = true;
    this.keepAlive();
  }

  erase(): void {
    this.context.journal.delete("accessed", this.queueId);
  }
}
