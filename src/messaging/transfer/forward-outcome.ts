import type { Refusal } from "../../model/errors.ts";
import type { PropertyPatch } from "../../model/properties.ts";
import { refusedByTarget } from "../queue/dead-letter-reasons.ts";
import type { Queue } from "../queue/queue.ts";
import type { Message } from "../storage/message.ts";

/** A message that cannot be forwarded is dead-lettered. One that was a dead letter already is set further aside. */
export function giveUpForwarding(queue: Queue, message: Message, reason: PropertyPatch): void {
  if (message.subQueue === "main") queue.deadLetter(message, reason);
  else {
    queue.context.history?.deadLettered(queue, message, reason);
    queue.change(message, { subQueue: "transferDeadLetter", state: "active", sentTo: "here" });
  }
}

/** Takes the target's answer for one forwarded message. As on Azure, a dead letter waits for room in a full target. */
export function finishForwarding(queue: Queue, message: Message, refusal: Refusal | undefined): void {
  const isDeadLetter = message.subQueue === "deadLetter";
  if (refusal === undefined) {
    queue.finish(message, "forwarded");
    queue.activity.completedTotal++;
    if (isDeadLetter) queue.deadLetterPace.targetTookOne();
  } else if (isDeadLetter && refusal.kind === "quotaExceeded") {
    queue.deadLetterPace.targetWasFull();
    queue.change(message, { state: "active" });
  } else giveUpForwarding(queue, message, refusedByTarget(refusal));
}
