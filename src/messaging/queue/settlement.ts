import type { LockRef, Outcome, SubQueue } from "../../model/commands.ts";
import { messageLockLost, notUnderstood, type Refusal, sessionLockLost } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { type PropertyPatch, patchBytes } from "../../model/properties.ts";
import type { Message } from "../storage/message.ts";
import { mergePatches, patchOf } from "../storage/message-bytes.ts";
import type { MessageLock } from "./locks.ts";
import type { Queue } from "./queue.ts";

const MESSAGE_LOCK_LOST = messageLockLost();

export function lockLost(queue: Queue, subQueue: SubQueue): Refusal {
  return queue.usesSessions(subQueue) ? sessionLockLost().toRefusal() : MESSAGE_LOCK_LOST;
}

/** Throws NotReady until these can be checked and settled: a new patch is merged with those that a message has. */
export function prepareSettlement(queue: Queue, refs: readonly LockRef[], outcome: Outcome): void {
  if (!("patch" in outcome) || outcome.patch.length === 0) return;
  queue.packSet.require(refs.flatMap(({ sequence }) => queue.locks.bySequence.get(sequence)?.message.patches ?? []));
}

/** Why this settlement cannot be made, or null if it can. */
export function checkSettlement(queue: Queue, subQueue: SubQueue, ref: LockRef, outcome: Outcome): Refusal | null {
  const lock = queue.locks.held(ref, subQueue);
  if (lock === undefined) return lockLost(queue, subQueue);
  switch (outcome.kind) {
    case "complete":
    case "release":
      return null;
    case "deadLetter":
      if (subQueue === "main") return checkPatch(queue, lock.message, outcome.patch);
      return { kind: "notAllowed", message: "A message in a dead-letter queue cannot be dead-lettered again." };
    case "abandon":
    case "defer":
      return checkPatch(queue, lock.message, outcome.patch);
    default:
      return notUnderstood("outcome", outcome).toRefusal();
  }
}

function checkPatch(queue: Queue, message: Message, patch: PropertyPatch): Refusal | null {
  if (patchBytes(wholePatch(queue, message, patch)) <= LIMITS.headerBytes) return null;
  return { kind: "messageTooLarge", message: `The changed properties exceed ${LIMITS.headerBytes} bytes.` };
}

/** Applies a settlement that `checkSettlement` has passed. */
export function settle(queue: Queue, sequence: number, outcome: Outcome): void {
  const { message } = queue.locks.bySequence.get(sequence) as MessageLock;
  if (outcome.kind === "complete") {
    queue.finish(message, "completed");
    queue.activity.completedTotal++;
    return;
  }
  if (outcome.kind === "release") {
    queue.giveBack(message);
    return;
  }
  const patch = wholePatch(queue, message, outcome.patch);
  const replacing = patch.length === 0 ? {} : { patches: [] };
  const counted = { ...replacing, deliveryCount: message.deliveriesBeforeThis };
  if (outcome.kind !== "deadLetter")
    queue.context.history?.record(outcome.kind === "abandon" ? "abandoned" : "deferred", queue, message);
  if (outcome.kind === "abandon") queue.failDelivery(message, patch, replacing);
  else if (outcome.kind === "defer") queue.change(message, { ...counted, state: "deferred" }, patch);
  else queue.deadLetter(message, patch, counted);
}

/** What takes the place of the message's patches, so that settling it again and again piles up nothing. */
function wholePatch(queue: Queue, message: Message, patch: PropertyPatch): PropertyPatch {
  return patch.length === 0 ? patch : mergePatches(patchOf(queue.packSet, message), patch);
}
