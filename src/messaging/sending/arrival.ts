import { type Envelope, readEnvelope } from "../../message/index.ts";
import type { SentBy } from "../../model/commands.ts";
import { END_OF_TIME_MS, FOREVER_MS } from "../../model/limits.ts";
import { FRAGMENT_STRIDE } from "../../model/partitioning.ts";
import type { Context } from "../context.ts";
import type { Cause } from "../history/recorder.ts";
import { expiryTime } from "../queue/expiry.ts";
import type { Queue } from "../queue/queue.ts";
import { type Facts, Message } from "../storage/message.ts";
import type { Slice } from "../storage/pack.ts";
import type { PackKind, PackSet } from "../storage/pack-set.ts";

/** A message on its way in. */
export interface Arrival {
  readonly bytes: Buffer;
  readonly envelope: Envelope;
  readonly hops: number;
  readonly originSequence: number | null;
  readonly reservedSequence: number | null;
  readonly isDeadLetter?: boolean;
  /** The pack of its own that these bytes already have. */
  readonly storedAt?: Slice | undefined;
  /** For history. Without it, its coming in is no event. */
  readonly cause?: Cause;
}

/** The rest is left for pages, and for what is being written. */
const NEAR_PART_OF_CACHE = 0.75;
/** While sessions have less than this waiting, they are read from the cache, and small packs would only be more rows. */
const SHORT_PART_OF_CACHE = 0.25;

const SENT: Cause = { kind: "sent", detail: "" };

export function arrivalOf(bytes: Buffer, reservedSequence: number | null = null, cause?: Cause): Arrival {
  return { bytes, envelope: readEnvelope(bytes), hops: 0, originSequence: null, reservedSequence, cause };
}

/** What a client sends. */
export function arrivalsSent(
  { messages, sentBy }: SentBy & { readonly messages: readonly Buffer[] },
  reservedSequences?: readonly number[],
): Arrival[] {
  return messages.map((bytes, position) => {
    const cause: Cause = sentBy === undefined ? SENT : { kind: "sent", detail: sentBy[position] ?? sentBy[0] ?? "" };
    return arrivalOf(bytes, reservedSequences?.[position], cause);
  });
}

/** Adds the row of a message that has come in. */
export function enter(queue: Queue, message: Message, { cause }: Arrival): void {
  const { history } = queue.context;
  queue.add(message);
  if (history === null) return;
  if (cause !== undefined) history.record(cause.kind, queue, message, cause.detail);
  if (message.dueAtMs !== 0) history.record("scheduled", queue, message, "", message.dueAtMs);
}

/** A message that the fragment has kept back, and whose body has been required. Its row must outlast the new one's adding. */
export function arrivalOfStored(packSet: PackSet, { body, hops }: Message): Arrival {
  return { ...arrivalOf(packSet.read(body)), hops, storedAt: body.length === body.packBytes ? body : undefined };
}

export function store(packSet: PackSet, arrival: Arrival, kind: PackKind): Slice {
  return arrival.storedAt ?? packSet.add(arrival.bytes, kind);
}

/** Adds a message straight to one queue, with no checks and no rules. */
export function enqueueIn(queue: Queue, arrival: Arrival): number {
  const sequence = queue.messages.takeSequences(1);
  const facts = factsOnArrival(queue.context, queue, arrival, sequence);
  enter(queue, new Message(sequence, facts, store(queue.packSet, arrival, packKindFor(queue, arrival))), arrival);
  queue.activity.enqueuedTotal++;
  return sequence;
}

/** What waits ahead of it is taken to be of its size. */
function packKindFor(queue: Queue, { bytes }: Arrival): PackKind {
  const aheadBytes = (queue.messages.activeCount - queue.locks.bySequence.size) * bytes.length;
  const partOfCache = aheadBytes / queue.context.host.cache.budgetBytes;
  if (queue.packKindOf() === "scattered") return partOfCache < SHORT_PART_OF_CACHE ? "inOrder" : "scattered";
  return partOfCache > NEAR_PART_OF_CACHE ? "farBack" : "inOrder";
}

export function publicSequenceIn({ fragmentNumber }: Context, sequence: number): number {
  return fragmentNumber * FRAGMENT_STRIDE + sequence;
}

/** Its time to live starts now, or at `livesFromMs`. */
export function factsOnArrival(
  context: Context,
  queue: Queue,
  { envelope, hops, originSequence }: Arrival,
  entitySequence: number,
  livesFromMs?: number,
): Facts {
  const enqueuedAtMs = context.host.nowMs();
  const timeToLiveMs = Math.min(
    envelope.timeToLiveMs ?? FOREVER_MS,
    context.definition.settings.defaultTimeToLiveMs,
    queue.settings.defaultTimeToLiveMs,
  );
  return {
    enqueuedAtMs,
    expiresAtMs: expiryTime(livesFromMs ?? enqueuedAtMs, timeToLiveMs),
    originSequence: originSequence ?? publicSequenceIn(context, entitySequence),
    hops,
    sessionId: envelope.sessionId,
  };
}

/** For a message that waits to enter a queue, and so does not yet age. */
export function factsWhileKeptBack(context: Context, arrival: Arrival, sequence: number): Facts {
  return {
    enqueuedAtMs: context.host.nowMs(),
    expiresAtMs: END_OF_TIME_MS,
    originSequence: arrival.originSequence ?? publicSequenceIn(context, sequence),
    hops: arrival.hops,
    sessionId: arrival.envelope.sessionId,
  };
}
