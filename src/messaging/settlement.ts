import type { LockRef, Outcome, SubQueue } from "../model/commands.ts";
import type { RetryBackoff } from "../model/definitions.ts";
import type { Refusal } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import { type PropertyPatch, patchBytes } from "../model/properties.ts";
import { tooManyDeliveries } from "./dead-letter-reasons.ts";
import { mergePatches } from "./notes.ts";
import { deliveriesBeforeThis, type Queue } from "./queue.ts";
import { sessionLockLost } from "./sessions.ts";

const MESSAGE_LOCK_LOST: Refusal = {
  kind: "messageLockLost",
  message: "The lock on the message has expired or was lost, or the message has already been settled.",
};

export function lockLost(queue: Queue, subQueue: SubQueue): Refusal {
  return queue.usesSessions(subQueue) ? sessionLockLost().toRefusal() : MESSAGE_LOCK_LOST;
}

/** Why this settlement cannot be made, or null if it can. */
export function checkSettlement(queue: Queue, subQueue: SubQueue, ref: LockRef, outcome: Outcome): Refusal | null {
  if (queue.locks.held(ref, subQueue) === undefined) return lockLost(queue, subQueue);
  if (outcome.kind === "complete" || outcome.kind === "release") return null;
  if (outcome.kind === "deadLetter" && subQueue !== "main") {
    return { kind: "notAllowed", message: "A message in a dead-letter queue cannot be dead-lettered again." };
  }
  const patch = mergePatches(queue.notes.of(ref.sequence).patch, outcome.patch);
  if (patchBytes(patch) > LIMITS.headerBytes) {
    return { kind: "messageTooLarge", message: `The changed properties exceed ${LIMITS.headerBytes} bytes.` };
  }
  return null;
}

/** Applies a settlement that `checkSettlement` has passed. */
export function settle(queue: Queue, sequence: number, outcome: Outcome): void {
  switch (outcome.kind) {
    case "complete":
      queue.remove(sequence);
      queue.activity.completedTotal++;
      return;
    case "release":
      queue.giveBack(sequence);
      return;
    case "abandon":
      failDelivery(queue, sequence, own(outcome.patch));
      return;
    case "defer": {
      const deliveryCount = deliveriesBeforeThis(queue.notes.of(sequence));
      queue.change(sequence, { deferred: true, deliveryCount, patch: own(outcome.patch) });
      return;
    }
    case "deadLetter":
      queue.deadLetter(sequence, own(outcome.patch), { deliveryCount: deliveriesBeforeThis(queue.notes.of(sequence)) });
      return;
  }
}

/** An abandon, or a lock that ran out. In a dead-letter queue nothing is counted. */
export function failDelivery(queue: Queue, sequence: number, patch: PropertyPatch): void {
  const note = queue.notes.of(sequence);
  const { maxDeliveryCount, retryBackoff } = queue.settings;
  const deliveryCount = note.deliveryCount + 1;
  if (note.subQueue !== "main") {
    if (patch.length === 0) queue.giveBack(sequence);
    else queue.change(sequence, { patch });
  } else if (!note.deferred && queue.expiry.isDue(sequence)) {
    queue.change(sequence, { deliveryCount, patch });
    queue.expiry.applyIfDue(sequence);
  } else if (deliveryCount >= maxDeliveryCount) {
    queue.deadLetter(sequence, mergePatches(patch, tooManyDeliveries(maxDeliveryCount)), { deliveryCount });
  } else {
    const waits = retryBackoff !== null && !note.deferred;
    const retryAtMs = waits ? queue.context.host.nowMs() + retryDelayMs(retryBackoff, deliveryCount) : 0;
    queue.change(sequence, { deliveryCount, patch, retryAtMs });
  }
}

function retryDelayMs({ initialDelayMs, multiplier, maxDelayMs }: RetryBackoff, failures: number): number {
  return Math.round(Math.min(initialDelayMs * multiplier ** (failures - 1), maxDelayMs));
}

/** A patch is kept for long, and its values are slices of a socket's buffer. */
function own(patch: PropertyPatch): PropertyPatch {
  return patch.map(([name, value]) => [name, Buffer.from(value)]);
}
