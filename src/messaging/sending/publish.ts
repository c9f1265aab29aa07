import type { Randomness } from "../../base/runtime.ts";
import { editMessage, hasOversizedHeaders, readEnvelope, readProperties } from "../../message/index.ts";
import { END_OF_TIME_MS, LIMITS } from "../../model/limits.ts";
import { publicSequence } from "../../model/partitioning.ts";
import type { MessageEdit, MessageProperties, PropertyPatch } from "../../model/properties.ts";
import type { Copy, RuleSubject } from "../../rules/index.ts";
import type { Context } from "../context.ts";
import {
  countedReason,
  HEADERS_TOO_LARGE,
  NO_SESSION_ID,
  ruleFailed,
  TOO_MUCH_EDITED,
} from "../queue/dead-letter-reasons.ts";
import type { Queue } from "../queue/queue.ts";
import { Message, statusOf } from "../storage/message.ts";
import { storePatch } from "../storage/message-bytes.ts";
import type { Slice } from "../storage/pack.ts";
import type { PackSet } from "../storage/pack-set.ts";
import { surchargeOf } from "../storage/pack-usage.ts";
import { type Arrival, factsOnArrival, store } from "./arrival.ts";
import type { Subscriptions } from "./subscriptions.ts";

/** As much work as making one copy. */
const RULE_STEPS_PER_COPY = 800;
const EDITED_BYTES_PER_COPY = 400;

const DEAD = statusOf("deadLetter", "active");
export const HELD_BACK = statusOf("main", "retrying");

/** What copying uses of a topic's fragment. */
export interface Topic {
  readonly context: Context;
  readonly packSet: PackSet;
  /** Gives out the topic's own numbers, and counts its messages. */
  readonly root: Queue;
  readonly subscriptions: Subscriptions;
}

/** What one subscription gets. With a reason, it is a dead letter. */
type TakeCopy = (queue: Queue, copy: Arrival, reason: PropertyPatch | undefined, dueAtMs: number, routed: Copy) => void;

/**
 * Gives each subscription its copies of a topic's message. Those that no action has changed share one place in a pack.
 * Says how much work it took, in copies.
 */
export function publish(topic: Topic, arrival: Arrival, sequence: number): number {
  const { context, packSet, root } = topic;
  let shared: Slice | undefined;
  root.activity.enqueuedTotal++;
  const kind = arrival.envelope.sessionId === null ? "inOrder" : "scattered";
  const tap = root.taps?.get("main");
  if (tap !== undefined && tap.readers.size > 0) {
    shared = store(packSet, arrival, kind);
    tap.arrived(new Message(sequence, factsOnArrival(context, root, arrival, sequence), shared));
  }
  const { history } = context;
  const { copiesMade, rules } = topic.subscriptions;
  const work = route(topic, arrival, sequence, (queue, copy, reason, dueAtMs, routed) => {
    if (copy === arrival) shared ??= store(packSet, arrival, kind);
    const body = (copy === arrival && shared) || store(packSet, copy, kind);
    const own = queue.messages.takeSequences(1);
    // A copy that an action schedules is held back in its subscription, as a message that waits to be retried is.
    const isHeldBack = reason === undefined && dueAtMs > context.host.nowMs();
    const facts = factsOnArrival(context, queue, copy, sequence, isHeldBack ? dueAtMs : undefined);
    const message = isHeldBack ? new Message(own, facts, body, HELD_BACK, dueAtMs) : new Message(own, facts, body);
    if (routed.failure === null || routed.edit !== null)
      history?.record("matched", queue, message, rules.rulesBehind(routed).join("\n"));
    if (isHeldBack) history?.record("scheduled", queue, message, "", dueAtMs);
    if (reason === undefined) queue.add(message);
    else {
      history?.deadLettered(queue, message, reason);
      queue.add(new Message(own, facts, body, DEAD, 0, 0, storePatch(packSet, reason), null, facts.enqueuedAtMs));
    }
    if (reason !== undefined) context.host.count(countedReason(reason));
    queue.activity.enqueuedTotal++;
    topic.subscriptions.copiesMade++;
  });
  if (copiesMade === topic.subscriptions.copiesMade) history?.recordUnstored("unmatched", root, arrival, sequence);
  return work;
}

/** Whether any subscription would get a copy, be it as a dead letter. */
export function isTakenByAny(topic: Topic, arrival: Arrival, sequence: number): boolean {
  let isTaken = false;
  topic.context.budget.rows += route(topic, arrival, sequence, () => {
    isTaken = true;
  });
  return isTaken;
}

/** What the copies of a message would add to the topic's size. It is kept whole until they are made. */
export function sizeOfCopies(topic: Topic, arrival: Arrival, sequence: number): number {
  let bytes = 0;
  topic.context.budget.rows += route(topic, arrival, sequence, (_queue, copy) => {
    bytes += copy.bytes.length + (copy === arrival ? 0 : surchargeOf(copy.bytes.length));
  });
  return Math.max(bytes, arrival.bytes.length) + surchargeOf(arrival.bytes.length);
}

/** No less than `sizeOfCopies`, and known without running a rule. */
export function mostSizeOfCopies({ subscriptions }: Topic, { bytes }: Arrival): number {
  // Each subscription may get a plain copy, one for a filter that failed, and one for each action.
  const editedBytes = bytes.length + LIMITS.headerBytes;
  const plainCopies = 2 * subscriptions.byId.size + 2;
  return plainCopies * bytes.length + subscriptions.rules.actionCount * (editedBytes + surchargeOf(editedBytes));
}

function route({ context, subscriptions }: Topic, arrival: Arrival, sequence: number, take: TakeCopy): number {
  const copies = subscriptions.rules.route(new Subject(context, arrival, sequence));
  let editedBytes = 0;
  for (const routed of copies) {
    const { subscriptionId, edit, failure } = routed;
    const subscription = subscriptions.byId.get(subscriptionId);
    if (subscription === undefined) continue;
    if (failure !== null && !subscription.definition.settings.deadLetterOnFilterErrors) continue;
    const { queue } = subscription;
    if (edit !== null) editedBytes += arrival.bytes.length;
    const isTooMuch = edit !== null && editedBytes > LIMITS.editedBytesPerMessage;
    const edited = edit === null || isTooMuch ? arrival : applyAction(arrival, edit);
    const copy = edited ?? arrival;
    editedBytes += copy.bytes.length - arrival.bytes.length;
    take(
      queue,
      copy,
      isTooMuch ? TOO_MUCH_EDITED : reasonToDeadLetter(queue, edited, routed),
      Math.min(edit?.scheduledAtMs ?? 0, END_OF_TIME_MS),
      routed,
    );
  }
  const otherWork = subscriptions.rules.lastSteps / RULE_STEPS_PER_COPY + editedBytes / EDITED_BYTES_PER_COPY;
  return Math.max(copies.length + otherWork, 1);
}

/** Null if the action has made the message's properties too large. */
function applyAction(arrival: Arrival, edit: MessageEdit): Arrival | null {
  const bytes = editMessage(arrival.bytes, edit);
  return hasOversizedHeaders(bytes) ? null : { ...arrival, bytes, envelope: readEnvelope(bytes), storedAt: undefined };
}

function reasonToDeadLetter(queue: Queue, copy: Arrival | null, { edit, failure }: Copy): PropertyPatch | undefined {
  if (failure !== null) return ruleFailed(edit === null ? "filter" : "action", failure);
  if (copy === null) return HEADERS_TOO_LARGE;
  return copy.envelope.sessionId === null && queue.usesSessions("main") ? NO_SESSION_ID : undefined;
}

/** Works out only what a rule asks for. */
class Subject implements RuleSubject {
  constructor(
    private readonly context: Context,
    private readonly arrival: Arrival,
    private readonly sequence: number,
  ) {}

  get properties(): MessageProperties {
    return readProperties(this.arrival.bytes);
  }

  get sequenceNumber(): bigint {
    return publicSequence(this.context.fragmentNumber, this.sequence);
  }

  get originSequenceNumber(): bigint | undefined {
    const { originSequence } = this.arrival;
    return originSequence === null ? undefined : BigInt(originSequence);
  }

  get enqueuedAtMs(): number {
    return this.context.host.nowMs();
  }

  get sizeBytes(): number {
    return this.arrival.bytes.length;
  }

  newGuid(): string {
    return randomGuid(this.context.host.random);
  }
}

function randomGuid(random: Randomness): string {
  return random
    .bytes(16)
    .toString("hex")
    .replace(/^(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-8$4-");
}
