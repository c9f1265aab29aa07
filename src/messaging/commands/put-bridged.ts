import type { BridgedMessage } from "../../model/bridging.ts";
import type { Exchanges } from "../../model/commands.ts";
import { RefusalError } from "../../model/errors.ts";
import type { Fragment } from "../fragment.ts";
import type { Queue } from "../queue/queue.ts";
import { type Arrival, arrivalOf, enter, factsOnArrival, store } from "../sending/arrival.ts";
import { Message, NO_PATCHES, statusOf } from "../storage/message.ts";
import { queueOf } from "./access.ts";
import { checkRoom, checkSessionId, planEntry } from "./insert.ts";

export function putBridged(fragment: Fragment, request: Exchanges["putBridged"]["request"]): number {
  const { intake, duplicates, definition } = fragment;
  const queue = queueOf(fragment, { subscription: request.subscription, subQueue: "main" });
  const cause = { kind: "sent", detail: request.sentBy?.[0] ?? "" } as const;
  const receipts = fragment.receipts.plan(queue.id, request);
  const fresh = request.messages.filter((_, position) => receipts.areNew[position]);
  const messages = fresh.filter(({ forwardedTo }) => forwardedTo === null);
  const arrivals = messages.map(({ bytes }) => arrivalOf(bytes, null, cause));
  if (messages.length > 0)
    checkRoom(
      fragment,
      queue,
      messages.map(({ bytes }) => bytes),
    );
  const entries = messages.map((message, position) =>
    planArrival(fragment, queue, message, arrivals[position] as Arrival),
  );
  intake.prepare(arrivals);

  receipts.write();
  for (const entry of entries) entry();
  // The source held them all, so none is dropped. But a sender that repeats one here is then found out.
  if (definition.settings.requiresDuplicateDetection)
    for (const arrival of arrivals) duplicates.admit(intake.duplicateKey(arrival));
  return fresh.length;
}

function planArrival(fragment: Fragment, queue: Queue, bridged: BridgedMessage, arrival: Arrival): () => void {
  const { subQueue, state } = bridged;
  const { context, root, schedule } = fragment;
  const { scheduledAtMs } = arrival.envelope;
  if (subQueue === "main") checkSessionId(queue, arrival);
  if (state === "scheduled") {
    if (scheduledAtMs === null || subQueue !== "main")
      throw new RefusalError("badArgument", "A scheduled message needs a ScheduledEnqueueTime, and is no dead letter.");
    // If its time has passed meanwhile, a topic's rules must still be run, as they are when it falls due.
    if (queue === root) return () => schedule.add(arrival, Math.max(scheduledAtMs, context.host.nowMs()));
    return planEntry(fragment, queue, arrival);
  }
  if (queue === root && context.definition.kind === "topic" && subQueue !== "transferDeadLetter")
    throw new RefusalError("notAllowed", `'${queue.path}' is a topic. Name one of its subscriptions.`);
  return () => {
    const sequence = queue.messages.takeSequences(1);
    const facts = factsOnArrival(context, queue, arrival, sequence);
    const body = store(queue.packSet, arrival, queue.packKindOf());
    // The delivery that ended in a deferral is told to receivers, and not stored.
    const count = Math.max(0, bridged.deliveryCount - Number(state === "deferred" && subQueue === "main"));
    const diedAtMs = subQueue === "deadLetter" ? facts.enqueuedAtMs : 0;
    const sentTo = subQueue === "transferDeadLetter" ? "here" : null;
    const status = statusOf(subQueue, state);
    enter(queue, new Message(sequence, facts, body, status, 0, count, NO_PATCHES, sentTo, diedAtMs), arrival);
    queue.activity.enqueuedTotal++;
  };
}
