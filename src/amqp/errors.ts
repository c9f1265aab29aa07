/** The error conditions of AMQP 1.0 that we send (sections 2.8.15 to 2.8.18 and 4.5.8). */
export const Condition = {
  internalError: "amqp:internal-error",
  notFound: "amqp:not-found",
  unauthorizedAccess: "amqp:unauthorized-access",
  decodeError: "amqp:decode-error",
  resourceLimitExceeded: "amqp:resource-limit-exceeded",
  notAllowed: "amqp:not-allowed",
  invalidField: "amqp:invalid-field",
  notImplemented: "amqp:not-implemented",
  illegalState: "amqp:illegal-state",
  frameSizeTooSmall: "amqp:frame-size-too-small",
  connectionForced: "amqp:connection:forced",
  framingError: "amqp:connection:framing-error",
  handleInUse: "amqp:session:handle-in-use",
  unattachedHandle: "amqp:session:unattached-handle",
  detachForced: "amqp:link:detach-forced",
  transferLimitExceeded: "amqp:link:transfer-limit-exceeded",
  messageSizeExceeded: "amqp:link:message-size-exceeded",
  unknownTransaction: "amqp:transaction:unknown-id",
  transactionRollback: "amqp:transaction:rollback",
  transactionTimeout: "amqp:transaction:timeout",
} as const;

export interface ErrorCondition {
  readonly condition: string;
  readonly description: string;
}

/** The peer broke the protocol or passed a limit. */
export class ProtocolError extends Error implements ErrorCondition {
  override readonly name = "ProtocolError";

  constructor(
    readonly condition: string,
    readonly description: string,
  ) {
    super(description);
  }
}

export function decodeError(description: string): ProtocolError {
  return new ProtocolError(Condition.decodeError, description);
}
