/** What can go wrong for a message inside a broker, as metrics count it. */

/** Those that the server gives. Applications match on these words, so they are Azure's. */
export const DEAD_LETTER_REASONS = [
  "MaxDeliveryCountExceeded",
  "TTLExpiredException",
  "FilterException",
  "RuleActionException",
  "Session id is null.",
  "HeaderSizeExceeded",
  "MaxTransferHopCountExceeded",
  "MessagingEntityNotFound",
  "MessagingEntityDisabled",
  "QuotaExceeded",
  "MessageSizeExceeded",
  "TransferFailed",
] as const;

export type DeadLetterReason = (typeof DEAD_LETTER_REASONS)[number];

/** A reason that an application or an operator wrote is "other", since there is no end to those. */
export type Mishap = DeadLetterReason | "other" | "expired" | "messageLockLapsed" | "sessionLockLapsed";

/** The application properties in which a dead letter says why it is one. */
export const DEAD_LETTER_PROPERTIES = ["DeadLetterReason", "DeadLetterErrorDescription", "DeadLetterSource"] as const;
