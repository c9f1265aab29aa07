import { readText } from "../../message/index.ts";
import type { Ending, EventKind } from "../../model/history.ts";
import { DEAD_LETTER_PROPERTIES } from "../../model/mishaps.ts";
import type { PropertyPatch } from "../../model/properties.ts";
import { Job } from "../job.ts";
import { type Message, subQueueNumberOf } from "../storage/message.ts";
import type { Slice } from "../storage/pack.ts";
import type { EntryKind, Happening } from "./entries.ts";
import type { LateNames } from "./late-names.ts";
import type { HistoryLog } from "./log.ts";

/** Deliveries and releases need no commit of their own, so they wait this long for one to share. */
const DELAY_MS = 20;
const LONGEST_REASON = 256;
/** These can befall a message that stays, and that nobody has received. */
const UNREAD_KINDS: ReadonlySet<EventKind> = new Set(["deadLettered", "activated", "cancelled"]);

/** How a message comes in, and from whom: a sender, or the id of another entity. */
export interface Cause {
  readonly kind: "sent" | "arrived" | "activated" | "replayed";
  readonly detail: string;
}

export interface Recorded {
  /** Its id and its path. */
  readonly label: string;
}

/** Writes down what happens to a fragment's messages. A fragment has one only while its history is on. It never waits. */
export class Recorder {
  private readonly delayed: Job;

  constructor(
    private readonly log: HistoryLog,
    private readonly lateNames: LateNames,
  ) {
    this.delayed = new Job(log.context.host, () => {
      log.storeSoon();
      return false;
    });
  }

  /** A message's bytes have been put in a pack. */
  name(body: Slice, bytes: Buffer): void {
    this.log.writer(this.nowMs).name(body, bytes);
    this.log.storeSoon();
  }

  record(kind: EventKind, queue: Recorded, message: Message, detail = "", amount = 0): void {
    this.add(kind, queue, message, detail, amount);
    if (UNREAD_KINDS.has(kind) && this.needsName(message)) this.lateNames.add(message);
    this.log.storeSoon();
  }

  /** For a message that has no row. */
  recordUnstored(
    kind: EventKind,
    queue: Recorded,
    what: { bytes: Buffer; hops: number },
    sequence = 0,
    detail = "",
  ): void {
    const { nowMs: atMs } = this;
    const event = { kind, atMs, queue: queue.label, subQueue: 0, hops: what.hops, sequence, detail, amount: 0 };
    this.log.writer(atMs).unstored(event, what.bytes);
    this.log.storeSoon();
  }

  /** `message` is as it was before it died. */
  deadLettered(queue: Recorded, message: Message, patch: PropertyPatch): void {
    const reason = patch.findLast(([name]) => name === DEAD_LETTER_PROPERTIES[0]);
    this.record("deadLettered", queue, message, (reason && readText(reason[1])?.slice(0, LONGEST_REASON)) ?? "");
  }

  delivered(queue: Recorded, message: Message, holder: string, bytes: Buffer): void {
    const { log, nowMs } = this;
    if (this.needsName(message)) log.writer(nowMs).name(message.body, bytes);
    this.add("delivered", queue, message, holder, message.deliveriesBeforeThis + 1);
    this.delayed.at(nowMs + DELAY_MS);
  }

  reported(queue: Recorded, message: Message, holder: string): void {
    this.add("reported", queue, message, holder, message.deliveriesBeforeThis + 1);
    if (this.needsName(message)) this.lateNames.add(message);
    this.log.storeSoon();
  }

  released(queue: Recorded, message: Message): void {
    this.add("released", queue, message, "", 0);
    this.delayed.at(this.nowMs + DELAY_MS);
  }

  /** Keeps a message that is about to be removed. */
  finished(ending: Ending, queue: Recorded, message: Message): void {
    const { log } = this;
    const event = this.eventOf(ending === "forwarded" ? "taken" : ending, queue, message, "", 0);
    log.writer(event.atMs).kept(event, message);
    log.hold(message, 1);
    if (ending !== "completed" && this.needsName(message)) this.lateNames.add(message);
    log.storeSoon();
  }

  private get nowMs(): number {
    return this.log.context.host.nowMs();
  }

  /** A message that has waited long is named again, since its first name has gone or may go soon. */
  private needsName({ body, enqueuedAtMs }: Message): boolean {
    const { firstNamedPack, oldestAtMs } = this.log.state;
    return body.pack < firstNamedPack || 2 * enqueuedAtMs < oldestAtMs + this.nowMs;
  }

  private add(kind: EntryKind, queue: Recorded, message: Message, detail: string, amount: number): void {
    const event = this.eventOf(kind, queue, message, detail, amount);
    this.log.writer(event.atMs).stored(event, message.body);
  }

  private eventOf(kind: EntryKind, { label }: Recorded, message: Message, detail: string, amount: number): Happening {
    const { hops, sequence, status } = message;
    return { kind, atMs: this.nowMs, queue: label, subQueue: subQueueNumberOf(status), hops, sequence, detail, amount };
  }
}
