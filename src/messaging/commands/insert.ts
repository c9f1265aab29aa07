import { withoutSchedule } from "../../message/index.ts";
import { disabledForSending } from "../../model/access.ts";
import type { Exchanges } from "../../model/commands.ts";
import { RefusalError } from "../../model/errors.ts";
import { END_OF_TIME_MS } from "../../model/limits.ts";
import type { Fragment } from "../fragment.ts";
import { withoutDeath } from "../queue/dead-letter-reasons.ts";
import type { Queue } from "../queue/queue.ts";
import { type Arrival, arrivalOf, enqueueIn, enter, factsOnArrival, store } from "../sending/arrival.ts";
import { HELD_BACK } from "../sending/publish.ts";
import { Message } from "../storage/message.ts";
import { surchargeOf } from "../storage/pack-usage.ts";
import { queueOf } from "./access.ts";

export function insert(fragment: Fragment, request: Exchanges["insert"]["request"]): null {
  const { packSet, context } = fragment;
  const { subscription, sentBy, isReplay } = request;
  const cause = { kind: isReplay ? "replayed" : "sent", detail: sentBy?.[0] ?? "" } as const;
  // An upload is known by its buffer, so each attempt must have the same one.
  const messages = isReplay
    ? context.scratch.keep(insert, () => request.messages.map((bytes) => withoutSchedule(withoutDeath(bytes))))
    : request.messages;
  const queue = queueOf(fragment, { subscription, subQueue: "main" });
  checkRoom(fragment, queue, messages);
  const entries = messages.map((message) => planEntry(fragment, queue, arrivalOf(message, null, cause)));
  for (const message of messages) packSet.requireUploaded(message);
  for (const entry of entries) entry();
  return null;
}

/** Throws unless the queue or subscription takes messages, and has room for these. */
export function checkRoom({ intake }: Fragment, queue: Queue, messages: readonly Buffer[]): void {
  const bytes = messages.reduce((sum, { length }) => sum + length + surchargeOf(length), 0);
  const refusal =
    disabledForSending(queue.path, queue.settings.status) ??
    intake.refusalOfMessageSize(Math.max(0, ...messages.map(({ length }) => length))) ??
    intake.refusalOfGrowth(bytes);
  if (refusal !== null) throw refusal;
}

export function checkSessionId(queue: Queue, { envelope }: Arrival): void {
  if (envelope.sessionId !== null || !queue.usesSessions("main")) return;
  throw new RefusalError("notAllowed", `'${queue.path}' requires sessions: give the message a SessionId first.`);
}

/** An operator's way into one queue or subscription, past rules and duplicate detection. What it gives cannot fail. */
export function planEntry({ root, schedule, context }: Fragment, queue: Queue, arrival: Arrival): () => void {
  const { scheduledAtMs } = arrival.envelope;
  checkSessionId(queue, arrival);
  if (scheduledAtMs === null || scheduledAtMs <= context.host.nowMs()) return () => enqueueIn(queue, arrival);
  if (queue === root) return () => schedule.add(arrival, scheduledAtMs);
  return () => holdBack(queue, arrival, Math.min(scheduledAtMs, END_OF_TIME_MS));
}

/** A subscription has no schedule, so the message waits as a copy does that a rule's action has scheduled. */
function holdBack(queue: Queue, arrival: Arrival, dueAtMs: number): void {
  const sequence = queue.messages.takeSequences(1);
  const facts = factsOnArrival(queue.context, queue, arrival, sequence, dueAtMs);
  enter(queue, new Message(sequence, facts, store(queue.packSet, arrival, "scattered"), HELD_BACK, dueAtMs), arrival);
  queue.activity.enqueuedTotal++;
}
