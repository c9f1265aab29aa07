import type { BrowsedMessage } from "../../model/commands.ts";
import type { Refusal } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import type { TapPage } from "../../model/tail.ts";
import { Job } from "../job.ts";
import { NotReady } from "../not-ready.ts";
import type { Consumer } from "../queue/delivery-queue.ts";
import type { Queue } from "../queue/queue.ts";
import type { Message } from "../storage/message.ts";
import { readableTogether, slicesOf } from "../storage/message-bytes.ts";
import type { ArrivalLog } from "./arrival-log.ts";

const PAGE_BYTES = 4 * 1024 * 1024;

/** One tail's place in a tap. Only its name is stored: a new owner keeps all until the tail says where it is. */
export class TapReader {
  /** It has said that it has all before this number. */
  from = 0;
  /** How often the tap has looked at its readers since this one read. */
  idleChecks = 0;
  /** How many of the latest of those found no gateway attached. */
  absentChecks = 0;
  private givenUntil = 0;
  private consumer: Consumer | null = null;
  /** A command that waited for the store would hold up the entity's sends, so a job does. */
  private readonly fetching: Job;
  private fetched: TapPage | "underWay" | null = null;

  constructor(
    private readonly queue: Queue,
    private readonly log: ArrivalLog,
  ) {
    this.fetching = new Job(queue.context.host, () => this.fetch());
  }

  attach(consumer: Consumer): void {
    this.consumer = consumer;
  }

  /** A gateway that has reconnected may have attached again before its old link is seen to close. */
  detach(consumer: Consumer): void {
    if (this.consumer === consumer) this.consumer = null;
  }

  offer(): void {
    this.consumer?.served(this.fetched !== "underWay" && this.givenUntil < this.log.totals.nextNumber);
  }

  end(reason: Refusal): void {
    this.fetched = null;
    this.consumer?.ended(reason);
  }

  moveTo(number: number): void {
    if (number !== this.from) this.fetched = null;
    this.from = number;
    this.givenUntil = number;
    this.idleChecks = 0;
    this.absentChecks = 0;
  }

  /** Never waits. If the page is not at hand it gives an empty one, and speaks up when it is. */
  read(): TapPage {
    const page = this.fetched ?? this.pageAtHand();
    this.fetched = page === "underWay" ? page : null;
    if (page === "underWay") return { missed: 0, messages: [], end: this.positionOf(this.from), isAtEnd: false };
    this.givenUntil = page.end.number;
    return page;
  }

  checked(): void {
    // A page that was fetched and is not collected would stay in memory.
    if (this.idleChecks++ > 0) this.forgetFetched();
    this.absentChecks = this.consumer === null ? this.absentChecks + 1 : 0;
  }

  forgetFetched(): void {
    if (this.fetched !== "underWay") this.fetched = null;
  }

  positionOf(number: number): TapPage["end"] {
    return { era: this.queue.context.firstNumber, number };
  }

  private pageAtHand(): TapPage | "underWay" {
    try {
      return this.page();
    } catch (thrown) {
      if (!(thrown instanceof NotReady)) throw thrown;
      this.fetching.soon();
      return "underWay";
    }
  }

  private fetch(): boolean {
    if (this.fetched === "underWay") this.fetched = this.page();
    this.offer();
    return false;
  }

  private page(): TapPage {
    const { log, from } = this;
    const { nextNumber } = log.totals;
    const most = Math.min(LIMITS.messagesPerPeek, this.queue.context.budget.batch);
    const rows = log.between(from, undefined, most + 1);
    const wanted = rows.slice(0, most).map(({ message }) => message);
    const readable = readableTogether(wanted, PAGE_BYTES);
    this.queue.packSet.require(slicesOf(readable));
    const end = rows[readable.length]?.number ?? nextNumber;
    return {
      missed: end - from - readable.length,
      messages: readable.map((message) => this.shown(message)),
      end: this.positionOf(end),
      isAtEnd: end === nextNumber,
    };
  }

  private shown(message: Message): BrowsedMessage {
    const { state, deliveryCount, dueAtMs } = message;
    return {
      ...this.queue.read(message, null),
      state: state === "transferring" ? "active" : state,
      deliveryCount,
      lockHolder: null,
      dueAtMs: dueAtMs || null,
    };
  }
}
