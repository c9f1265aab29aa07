import { editMessage, textPatch } from "../../message/index.ts";
import type { Refusal } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { DEAD_LETTER_PROPERTIES, DEAD_LETTER_REASONS, type DeadLetterReason } from "../../model/mishaps.ts";
import type { PropertyPatch } from "../../model/properties.ts";

const FORGET_DEATH = { application: new Map(DEAD_LETTER_PROPERTIES.map((name) => [name, null])) };

export function withoutDeath(bytes: Buffer): Buffer {
  return editMessage(bytes, FORGET_DEATH);
}

function because(reason: DeadLetterReason, description: string): PropertyPatch {
  return textPatch([
    [DEAD_LETTER_PROPERTIES[0], reason],
    [DEAD_LETTER_PROPERTIES[1], description],
  ]);
}

const ENCODED_REASONS = textPatch(DEAD_LETTER_REASONS.map((reason) => [reason, reason]));

/** Which of the server's own reasons a patch gives, if any. */
export function countedReason(patch: PropertyPatch): DeadLetterReason | "other" {
  const given = patch.findLast(([name]) => name === DEAD_LETTER_PROPERTIES[0])?.[1];
  return (given && DEAD_LETTER_REASONS[ENCODED_REASONS.findIndex(([, bytes]) => bytes.equals(given))]) ?? "other";
}

export const EXPIRED = because("TTLExpiredException", "The message expired and was dead lettered.");

export const NO_SESSION_ID = because(
  "Session id is null.",
  "Session enabled entity doesn't allow a message whose session identifier is null.",
);

export const HEADERS_TOO_LARGE = because("HeaderSizeExceeded", "The size quota for this stream has been exceeded.");

export const TOO_MANY_HOPS = because(
  "MaxTransferHopCountExceeded",
  `A message can be forwarded at most ${LIMITS.forwardingHops} times.`,
);

export function tooManyDeliveries(maxDeliveryCount: number): PropertyPatch {
  return because(
    "MaxDeliveryCountExceeded",
    `Message could not be consumed after ${maxDeliveryCount} delivery attempts.`,
  );
}

/** Azure gives this source as an application property. The annotation of that name is for forwarded dead letters. */
export function ruleFailed(part: "filter" | "action", error: string): PropertyPatch {
  const reason = because(part === "filter" ? "FilterException" : "RuleActionException", error);
  return [...reason, ...textPatch([[DEAD_LETTER_PROPERTIES[2], "FilteringEngine"]])];
}

export const TOO_MUCH_EDITED = ruleFailed(
  "action",
  `The copies that actions make of one message can take ${LIMITS.editedBytesPerMessage} bytes in all.`,
);

export function refusedByTarget({ kind, message }: Refusal): PropertyPatch {
  switch (kind) {
    case "notAllowed":
      return NO_SESSION_ID;
    case "entityNotFound":
      return because("MessagingEntityNotFound", message);
    case "entityDisabled":
      return because("MessagingEntityDisabled", message);
    case "quotaExceeded":
      return because("QuotaExceeded", message);
    case "messageTooLarge":
      return because("MessageSizeExceeded", message);
    default:
      return because("TransferFailed", message);
  }
}
