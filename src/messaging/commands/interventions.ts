import { readEnvelope, withoutSchedule } from "../../message/index.ts";
import type { Exchanges } from "../../model/commands.ts";
import { notUnderstood, RefusalError } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Fragment } from "../fragment.ts";
import { withoutDeath } from "../queue/dead-letter-reasons.ts";
import type { Queue } from "../queue/queue.ts";
import { arrivalOf } from "../sending/arrival.ts";
import type { Message } from "../storage/message.ts";
import { bytesOf, slicesOf } from "../storage/message-bytes.ts";
import { queueOf } from "./access.ts";
import { select } from "./browse.ts";
import { planEntry } from "./insert.ts";

export function purge(fragment: Fragment, request: Exchanges["purge"]["request"]): number {
  const queue = queueOf(fragment, request.source);
  const limit = Math.min(request.count, LIMITS.messagesPerBatchDelete);
  const oldest = select(queue, { ...request, fromSequence: 0 }, limit);
  const tooYoung = oldest.findIndex(({ enqueuedAtMs }) => enqueuedAtMs >= request.enqueuedBeforeMs);
  const purged = tooYoung < 0 ? oldest : oldest.slice(0, tooYoung);
  for (const message of purged) queue.finish(message, "purged");
  return purged.length;
}

export function intervene(fragment: Fragment, request: Exchanges["intervene"]["request"]): number[] {
  const { source, intervention } = request;
  const queue = queueOf(fragment, source);
  const chosen = queue.messages
    .getAll([...new Set(request.sequences)].sort((a, b) => a - b))
    .filter(({ subQueue, sequence }) => subQueue === source.subQueue && !queue.isLocked(sequence));
  const queued = chosen.filter(({ state }) => state !== "scheduled" && state !== "transferring");
  const scheduled = chosen.filter(({ state }) => state === "scheduled");
  const numbersOf = (...lists: Message[][]): number[] => lists.flat().map(({ sequence }) => sequence);

  switch (intervention.kind) {
    case "delete":
      for (const message of [...queued, ...scheduled]) queue.finish(message, "purged");
      return numbersOf(queued, scheduled);
    case "deadLetter":
      if (source.subQueue !== "main") throw new RefusalError("notAllowed", "These messages are dead letters already.");
      if (queue === fragment.root && fragment.definition.kind === "topic") {
        const advice = "Deliver its scheduled messages now, or delete them.";
        throw new RefusalError("notAllowed", `The topic '${queue.path}' has no dead-letter queue. ${advice}`);
      }
      for (const message of [...queued, ...scheduled]) queue.deadLetter(message, intervention.patch);
      return numbersOf(queued, scheduled);
    case "deliverNow": {
      const waiting = queued.filter(({ state }) => state !== "active");
      fragment.packSet.require(slicesOf(scheduled));
      for (const message of scheduled) fragment.intake.activate(message);
      for (const message of waiting) queue.makeActive(message);
      return numbersOf(waiting, scheduled);
    }
    case "resubmit":
      if (source.subQueue === "main") {
        throw new RefusalError("notAllowed", "Only messages of a dead-letter queue can be resubmitted.");
      }
      resubmit(fragment, queue, queued, new Map(intervention.replacements));
      return numbersOf(queued);
    default:
      throw notUnderstood("intervention", intervention);
  }
}

/** Rules and duplicate detection are passed by: the message was let in once, and goes back only where it died. */
function resubmit(
  fragment: Fragment,
  queue: Queue,
  messages: readonly Message[],
  replacements: ReadonlyMap<number, Buffer>,
): void {
  fragment.packSet.require(slicesOf(messages.filter(({ sequence }) => !replacements.has(sequence))));
  const moves = messages.map((message) =>
    planResubmission(fragment, queue, message, replacements.get(message.sequence)),
  );
  for (const message of messages) queue.context.history?.record("resubmitted", queue, message);
  for (const move of moves) move();
  for (const message of messages) queue.remove(message);
}

/** Refuses or waits now, so that what it gives cannot fail. */
function planResubmission(
  fragment: Fragment,
  queue: Queue,
  message: Message,
  replacement: Buffer | undefined,
): () => void {
  const { intake, outbox, packSet, context } = fragment;
  const tooLarge = replacement && intake.refusalOfSize("edited message", replacement.length);
  if (tooLarge) throw tooLarge;
  const sentTo = message.subQueue === "transferDeadLetter" ? message.sentTo : "here";
  // An upload is known by its buffer, so each attempt must have the same one.
  const bytes = context.scratch.keep(message.sequence, () => {
    const revived = withoutDeath(replacement ?? bytesOf(packSet, message));
    const isForLater = replacement !== undefined && (readEnvelope(revived).scheduledAtMs ?? 0) > context.host.nowMs();
    return sentTo === "here" && !isForLater ? withoutSchedule(revived) : revived;
  });
  packSet.requireUploaded(bytes);
  // It was received and put back. This queue's receivers must not get what may have been meant for another's.
  if (sentTo === null) {
    throw new RefusalError("notAllowed", "A transfer dead letter's destination is not known. Export and import it.");
  }
  if (sentTo !== "here") {
    // The sender's right on the destination, and the partition that was chosen, hold for this very message only.
    if (replacement === undefined) return () => outbox.sendVia(sentTo, [bytes], null);
    throw new RefusalError(
      "notAllowed",
      `A message that was sent via '${queue.path}' can be resubmitted only unedited.`,
    );
  }
  return planEntry(fragment, queue, arrivalOf(bytes));
}
