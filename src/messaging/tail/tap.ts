import { entityNotFound, RefusalError } from "../../model/errors.ts";
import type { TapOpening, TapPage, TapPosition } from "../../model/tail.ts";
import type { Reading } from "../history/reading.ts";
import { maxBytesOf } from "../history/upkeep.ts";
import { Job } from "../job.ts";
import type { Queue } from "../queue/queue.ts";
import type { Message } from "../storage/message.ts";
import type { LoadedRecords } from "../storage/records.ts";
import { ArrivalLog } from "./arrival-log.ts";
import { TapReader } from "./tap-reader.ts";

export const TAPS = {
  /** Also how soon a disk that fills is noticed. */
  checkMs: 5_000,
  /** Ten minutes. They are counted, so that a clock which is advanced does not end a lease. */
  leaseChecks: 120,
  mostReaders: 100,
  bytesWhileShortOfRoom: 1024 * 1024,
} as const;

interface Sweep {
  readonly isErased: (message: Message) => boolean;
  from: number;
}

/**
 * Stores what enters one sub-queue, in the same commit, until all its tails have read it. Nothing waits for it: when it is
 * too large, its oldest go. It removes itself once it has no tail.
 */
export class Tap {
  readonly readers = new Map<string, TapReader>();
  private readonly log: ArrivalLog;
  private readonly trimming: Job;
  private readonly checking: Job;
  private readonly sweeps: Sweep[] = [];
  private isRemoved = false;

  constructor(
    private readonly queue: Queue,
    tableName: string,
    private readonly removed: () => void,
  ) {
    const { context, packSet } = queue;
    this.log = new ArrivalLog(queue.id, tableName, context, packSet.usage);
    this.trimming = new Job(context.host, () => this.sweepSome() || this.trimSome());
    this.checking = new Job(context.host, () => this.check());
    this.checkLater();
  }

  load(records: LoadedRecords): void {
    this.log.load(records);
    for (const holder of this.log.totals.holders) this.readers.set(holder, new TapReader(this.queue, this.log));
  }

  arrived(message: Message): void {
    if (this.readers.size === 0) return;
    this.log.append(message);
    if (this.isTooLarge) this.trimming.soon();
    for (const reader of this.readers.values()) reader.offer();
  }

  open(holder: string): TapOpening {
    const { queue, log, readers } = this;
    if (!readers.has(holder) && readers.size >= TAPS.mostReaders)
      throw new RefusalError("quotaExceeded", `'${queue.path}' has ${TAPS.mostReaders} tails, which is the most.`);
    const reader = readers.get(holder) ?? new TapReader(queue, log);
    log.storeHolders(readers.set(holder, reader).keys());
    reader.moveTo(log.totals.nextNumber);
    return { start: reader.positionOf(reader.from), nextSequence: queue.messages.nextSequence };
  }

  /** Null if that place is not known. */
  read(holder: string, { era, number }: TapPosition): TapPage | null {
    const reader = this.readers.get(holder);
    if (reader === undefined || era !== this.queue.context.firstNumber || number > this.log.totals.nextNumber)
      return null;
    if (number > reader.from) this.trimming.soon();
    reader.moveTo(number);
    return reader.read();
  }

  close(holder: string): void {
    this.readers.get(holder)?.end(entityNotFound(this.queue.path).toRefusal());
    if (!this.readers.delete(holder)) return;
    this.log.storeHolders(this.readers.keys());
    this.trimming.soon();
  }

  /** Waits until it has none of these. A job drops them, since a command may not write and then wait. */
  *erase(isErased: Sweep["isErased"]): Reading<void> {
    const sweep = { isErased, from: 0 };
    this.sweeps.push(sweep);
    this.trimming.soon();
    while (this.sweeps.includes(sweep)) yield { kind: "turn" };
    for (const reader of this.readers.values()) reader.forgetFetched();
  }

  private get isTooLarge(): boolean {
    const { context } = this.queue;
    const mostBytes = context.host.isStoreShortOfRoom ? TAPS.bytesWhileShortOfRoom : maxBytesOf(context);
    return this.log.totals.keptBytes > mostBytes;
  }

  private checkLater(): void {
    this.checking.at(this.queue.context.host.nowMs() + TAPS.checkMs);
  }

  /** A tail that has stopped reading holds no messages, but its arrivals are counted while its gateway is there. */
  private check(): boolean {
    if (this.isRemoved) return false;
    for (const [holder, reader] of this.readers) {
      reader.checked();
      if (reader.absentChecks > TAPS.leaseChecks) this.close(holder);
    }
    this.trimming.soon();
    this.checkLater();
    return false;
  }

  private sweepSome(): boolean {
    const [sweep] = this.sweeps;
    if (sweep === undefined) return false;
    const rows = this.log.between(sweep.from, undefined, this.queue.context.budget.batch);
    for (const row of rows) if (sweep.isErased(row.message)) this.log.drop(row);
    const last = rows.at(-1);
    if (last === undefined) this.sweeps.shift();
    else sweep.from = last.number + 1;
    return true;
  }

  private trimSome(): boolean {
    const { log, readers } = this;
    if (this.isRemoved) return false;
    const places = [...readers.values()].flatMap(({ from, idleChecks }) => (idleChecks > TAPS.leaseChecks ? [] : from));
    const wantedFrom = Math.min(log.totals.nextNumber, ...places);
    const rows = log.between(0, this.isTooLarge ? undefined : wantedFrom, this.queue.context.budget.batch);
    for (const row of rows) if (row.number < wantedFrom || this.isTooLarge) log.drop(row);
    if (rows.length > 0 || readers.size > 0) return rows.length > 0;
    log.requireCaughtUp();
    log.erase();
    this.isRemoved = true;
    this.removed();
    return false;
  }
}
