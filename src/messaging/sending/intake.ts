import { readMessageId } from "../../message/index.ts";
import { disabledForSending } from "../../model/access.ts";
import { type Refusal, RefusalError } from "../../model/errors.ts";
import type { Context } from "../context.ts";
import type { Message } from "../storage/message.ts";
import { surchargeOf } from "../storage/pack-usage.ts";
import { type Arrival, arrivalOfStored, enqueueIn } from "./arrival.ts";
import type { DuplicateHistory } from "./duplicates.ts";
import type { FanOut } from "./fan-out.ts";
import { mostSizeOfCopies, sizeOfCopies, type Topic } from "./publish.ts";
import type { Schedule } from "./schedule.ts";

const MEGABYTE = 1024 * 1024;
/** The gateway may have added a message id to a message that was exactly as large as the entity allows. */
const ADDED_BY_GATEWAY_BYTES = 128;

export const STORE_FULL =
  "The server's disk is full. Receive, purge or delete messages, or free some space. Sends are then taken again.";

/** What a message would add to its entity's size. */
type Weigh = (arrival: Arrival) => number;

/** Where a message may go as it comes in. */
export interface IntakeParts extends Topic {
  readonly schedule: Schedule;
  readonly duplicates: DuplicateHistory;
  readonly fanOut: FanOut;
}

/** Everything between a send and a message standing in a queue. Check first, then prepare, then accept. */
export class Intake {
  private readonly context: Context;

  constructor(private readonly parts: IntakeParts) {
    this.context = parts.context;
  }

  /** Why the message cannot come in if it adds `ownBytes` on top of what is ahead of it, or null if it can. */
  private refusalOf(arrival: Arrival, aheadBytes: number, ownBytes: number): RefusalError | null {
    const { bytes, envelope, isDeadLetter } = arrival;
    const { name, settings } = this.context.definition;
    const disabled = isDeadLetter ? null : disabledForSending(name, settings.status);
    if (disabled !== null) return disabled;
    if (envelope.sessionId === null && this.parts.root.usesSessions("main")) {
      return new RefusalError("notAllowed", `The SessionId was not set on a message, and '${name}' requires sessions.`);
    }
    const excessBytes = this.allowedExcessOf(arrival, ownBytes);
    return this.refusalOfMessageSize(bytes.length) ?? this.refusalOfGrowth(aheadBytes + ownBytes, excessBytes);
  }

  /**
   * How far a message may take its namespace past the limit. One that is forwarded has been counted since it was sent, but
   * only once, and a chain of topics could multiply it without end.
   */
  private allowedExcessOf({ bytes, hops }: Arrival, ownBytes: number): number {
    if (hops === 0) return 0;
    const isMultiplied = ownBytes >= 2 * bytes.length + surchargeOf(bytes.length);
    return isMultiplied ? this.context.host.namespaceLimitBytes : Number.POSITIVE_INFINITY;
  }

  refusalOfMessageSize(bytes: number): RefusalError | null {
    return this.refusalOfSize("message", bytes - ADDED_BY_GATEWAY_BYTES);
  }

  refusalOfSize(what: string, bytes: number): RefusalError | null {
    const { name, settings } = this.context.definition;
    if (bytes <= settings.maxMessageSizeInKilobytes * 1024) return null;
    const message = `The ${what} is larger than the ${settings.maxMessageSizeInKilobytes} KB that '${name}' allows.`;
    return new RefusalError("messageTooLarge", message);
  }

  refusalOfGrowth(bytes: number, allowedExcessBytes = 0): RefusalError | null {
    const { name, namespace, settings } = this.context.definition;
    if (bytes > 0 && this.context.host.isStoreFull) return new RefusalError("quotaExceeded", STORE_FULL);
    if (bytes > 0 && bytes > this.context.host.namespaceRoomBytes + allowedExcessBytes) {
      return new RefusalError(
        "quotaExceeded",
        `The maximum size of the namespace '${namespace}' has been reached. Receive or purge messages in any of its ` +
          "entities, dead letters included, or ask its operator to raise the limit.",
      );
    }
    if (bytes <= 0 || bytes <= this.roomBytes()) return null;
    return new RefusalError(
      "quotaExceeded",
      `The maximum entity size of ${settings.maxSizeInMegabytes} MB has been reached for '${name}'. ` +
        "Receive or purge messages, dead letters included, or raise MaxSizeInMegabytes.",
    );
  }

  /** Throws unless all of them can come in. */
  check(arrivals: readonly Arrival[]): void {
    this.checkAfter(arrivals, 0, this.scalesFor(arrivals));
  }

  /** The same, on top of what is about to come in. Gives what the entity will have grown by. */
  checkAfter(arrivals: readonly Arrival[], aheadBytes: number, weigh = this.exactScalesFor(arrivals)): number {
    let bytes = aheadBytes;
    for (const arrival of arrivals) {
      const ownBytes = weigh(arrival);
      const refusal = this.refusalOf(arrival, bytes, ownBytes);
      if (refusal !== null) throw refusal;
      bytes += ownBytes;
    }
    return bytes;
  }

  /** Throws NotReady until `accept` has all that it needs. */
  prepare(arrivals: readonly Arrival[]): void {
    const { packSet, duplicates } = this.parts;
    const { definition } = this.context;
    for (const { bytes } of arrivals) packSet.requireUploaded(bytes);
    if (!definition.settings.requiresDuplicateDetection) return;
    duplicates.require(arrivals.map((arrival) => this.duplicateKey(arrival)));
  }

  /** On a partitioned entity, one id under two keys is no duplicate. */
  duplicateKey({ bytes, envelope }: Arrival): string {
    const key = this.context.definition.settings.enablePartitioning && (envelope.sessionId ?? envelope.partitionKey);
    return typeof key === "string" ? `${readMessageId(bytes)}\0${key}` : readMessageId(bytes);
  }

  /** Gives the message's sequence number, or null if it was a duplicate and has been dropped. */
  accept(arrival: Arrival): number | null {
    const { root, schedule, duplicates } = this.parts;
    const { definition, host, history } = this.context;
    root.activity.accessed();
    if (definition.settings.requiresDuplicateDetection && !duplicates.admit(this.duplicateKey(arrival))) {
      history?.recordUnstored(
        "duplicate",
        root,
        arrival,
        0,
        arrival.cause?.kind === "sent" ? arrival.cause.detail : "",
      );
      return null;
    }
    const { scheduledAtMs } = arrival.envelope;
    // A forwarded message has been active in its source, even if its time has not come by this node's clock.
    const isDue = scheduledAtMs === null || scheduledAtMs <= host.nowMs() || arrival.originSequence !== null;
    return isDue ? this.enqueue(arrival) : schedule.add(arrival, scheduledAtMs);
  }

  /** Prepares messages that stand or fall separately. The result accepts some of them, and says which could not come in. */
  prepareEach(all: readonly Arrival[]): (arrivals: readonly Arrival[]) => Array<[position: number, refusal: Refusal]> {
    const { context } = this;
    const weigh = this.scalesFor(all);
    this.prepare(all);
    // The size itself lags while a topic's copies are still to be made.
    let expectedBytes = context.sizeBytes;
    return (arrivals) => {
      const refused: Array<[number, Refusal]> = [];
      for (let position = 0; position < arrivals.length; position++) {
        const arrival = arrivals[position] as Arrival;
        const bytes = weigh(arrival);
        const refusal = this.refusalOf(arrival, Math.max(0, expectedBytes - context.sizeBytes), bytes);
        if (refusal !== null) refused.push([position, refusal.toRefusal()]);
        else if (this.accept(arrival) !== null) expectedBytes += bytes;
      }
      return refused;
    };
  }

  /** Moves a scheduled message, whose bytes are in memory, to the tail under a new number. */
  activate(message: Message): void {
    const { root, packSet } = this.parts;
    this.enqueue({ ...arrivalOfStored(packSet, message), cause: { kind: "activated", detail: "" } });
    root.remove(message);
    root.activity.keepAlive();
  }

  private roomBytes(): number {
    return this.context.definition.settings.maxSizeInMegabytes * MEGABYTE - this.context.sizeBytes;
  }

  /** A topic's rules are run an extra time only if the messages might not fit. */
  private scalesFor(arrivals: readonly Arrival[]): Weigh {
    const most: Weigh = (arrival) => mostSizeOfCopies(this.parts, arrival);
    const surelyFit =
      this.context.definition.kind === "topic" &&
      arrivals.reduce((bytes, arrival) => bytes + most(arrival), 0) <=
        Math.min(this.roomBytes(), this.context.host.namespaceRoomBytes);
    return surelyFit ? most : this.exactScalesFor(arrivals);
  }

  private exactScalesFor(arrivals: readonly Arrival[]): Weigh {
    const { definition, scratch, budget } = this.context;
    if (definition.kind === "queue") return ({ bytes }) => bytes.length + surchargeOf(bytes.length);
    const sizes = scratch.keep(this, () => new Map<Buffer, number>());
    let position = arrivals.findIndex(({ bytes }) => !sizes.has(bytes));
    if (position >= 0) {
      budget.finish(() => {
        const arrival = arrivals[position] as Arrival;
        sizes.set(arrival.bytes, sizeOfCopies(this.parts, arrival, this.parts.root.messages.nextSequence + position));
        return ++position < arrivals.length;
      });
    }
    return ({ bytes }) => sizes.get(bytes) as number;
  }

  private enqueue(arrival: Arrival): number {
    const { parts } = this;
    return this.context.definition.kind === "queue" ? enqueueIn(parts.root, arrival) : parts.fanOut.add(arrival);
  }
}
