import { Condition, type ErrorCondition } from "../../amqp/errors.ts";
import type { Refusal, RefusalKind } from "../../model/errors.ts";

/** The condition decides which exception an SDK raises and whether it retries. The status is for replies. */
const MAPPING: Readonly<Record<RefusalKind, readonly [condition: string, status: number]>> = {
  entityNotFound: [Condition.notFound, 404],
  entityExists: ["com.microsoft:entity-already-exists", 409],
  entityDisabled: ["com.microsoft:entity-disabled", 400],
  unauthorized: [Condition.unauthorizedAccess, 401],
  notAllowed: [Condition.notAllowed, 400],
  notImplemented: [Condition.notImplemented, 501],
  badArgument: ["com.microsoft:argument-error", 400],
  outOfRange: ["com.microsoft:argument-out-of-range", 400],
  quotaExceeded: [Condition.resourceLimitExceeded, 403],
  messageTooLarge: [Condition.messageSizeExceeded, 403],
  messageNotFound: ["com.microsoft:message-not-found", 404],
  messageLockLost: ["com.microsoft:message-lock-lost", 410],
  sessionLockLost: ["com.microsoft:session-lock-lost", 410],
  preconditionFailed: ["amqp:precondition-failed", 412],
  sessionCannotBeLocked: ["com.microsoft:session-cannot-be-locked", 410],
  serverBusy: ["com.microsoft:server-busy", 503],
  timeout: ["com.microsoft:timeout", 408],
  internal: [Condition.internalError, 500],
};

const DESCRIPTION_LENGTH = 1_000;

export interface AmqpRefusal extends ErrorCondition {
  readonly status: number;
}

export function toAmqpRefusal({ kind, message }: Refusal): AmqpRefusal {
  const [condition, status] = MAPPING[kind];
  // The .NET SDK uses a description as a format string.
  const description = message.slice(0, DESCRIPTION_LENGTH).replaceAll("{", "(").replaceAll("}", ")");
  return { condition, status, description };
}

/** SDKs answer this by attaching again, which is refused as not found unless the entity has been made anew. */
export const ENTITY_DELETED: ErrorCondition = {
  condition: Condition.detachForced,
  description: "The link was closed because its entity has been deleted.",
};

export const NO_SESSION: ErrorCondition = toAmqpRefusal({
  kind: "timeout",
  message: "No session became available in time.",
});
