/** Why a request was refused. Each front maps these to its own protocol, once. */
export type RefusalKind =
  | "entityNotFound"
  | "entityExists"
  /** A conditional write found something other than it expected. */
  | "preconditionFailed"
  | "entityDisabled"
  | "unauthorized"
  | "notAllowed"
  | "notImplemented"
  | "badArgument"
  | "outOfRange"
  | "quotaExceeded"
  | "messageTooLarge"
  | "messageNotFound"
  | "messageLockLost"
  | "sessionLockLost"
  | "sessionCannotBeLocked"
  /** Certainly not applied, and worth trying again. */
  | "serverBusy"
  /** The outcome is unknown: it may have been applied. */
  | "timeout"
  | "internal";

/** Plain data, so that it can be stored and sent between nodes. The message is for the client's user. */
export interface Refusal {
  readonly kind: RefusalKind;
  readonly message: string;
}

export type Result<T> = { readonly ok: true; readonly value: T } | { readonly ok: false; readonly error: Refusal };

/** A refusal as an exception. Anything else that is thrown is a bug or an outage. */
export class RefusalError extends Error implements Refusal {
  override readonly name = "RefusalError";

  constructor(
    readonly kind: RefusalKind,
    message: string,
  ) {
    super(message);
  }

  static from(refusal: Refusal): RefusalError {
    return new RefusalError(refusal.kind, refusal.message);
  }

  toRefusal(): Refusal {
    return { kind: this.kind, message: this.message };
  }
}

/** Hears of each refusal that a front gives, for metrics. */
export type RefusalCounter = (kind: RefusalKind) => void;

/** What a client is told of whatever was thrown. */
export function kindOf(error: unknown): RefusalKind {
  return error instanceof RefusalError ? error.kind : "internal";
}

export function unwrap<T>(result: Result<T>): T {
  if (result.ok) return result.value;
  throw RefusalError.from(result.error);
}

export function sessionLocked(id: string): RefusalError {
  return new RefusalError("sessionCannotBeLocked", `The session '${id}' is locked by another receiver.`);
}

/** Programs match on Azure's words: Wolverine forgives a failed completion only when it finds them. */
export function sessionLockLost(): RefusalError {
  return new RefusalError("sessionLockLost", "The session lock has expired or was lost. Accept the session again.");
}

export function messageLockLost(detail?: string): Refusal {
  const text =
    "The lock supplied is invalid. Either the lock expired, or the message has already been removed from the queue.";
  return { kind: "messageLockLost", message: detail === undefined ? text : `${text} ${detail}` };
}

const THROTTLED =
  "The request was terminated because the entity is being throttled. Error code: 50009. Please wait 2 seconds and try again.";

/** In Azure's words, by which programs tell throttling from other reasons to be busy. */
export function throttled(namespace: string, perSecond: number): Refusal {
  const message = `${THROTTLED} The namespace '${namespace}' is limited to ${perSecond} operations a second.`;
  return { kind: "serverBusy", message };
}

export function isThrottling(message: string): boolean {
  return message.includes(THROTTLED);
}

/** In Azure's words too. */
export function sessionMismatch(path: string, requiresSession: boolean): RefusalError {
  const reason = requiresSession
    ? "It is not possible for an entity that requires sessions to create a non-sessionful message receiver."
    : "A session cannot be accepted on an entity that does not require sessions.";
  return new RefusalError("notAllowed", `${reason} The entity is '${path}'.`);
}

/** For what a node of a later release asks during an upgrade. To pass over it would be to report it done. */
export function notUnderstood(what: string, request: never): RefusalError {
  const { kind } = request as { readonly kind?: unknown };
  const message = `This broker does not know the ${what} '${String(kind ?? request)}'. It may need to be upgraded.`;
  return new RefusalError("notImplemented", message);
}

/** The JavaScript and Java SDKs recognise a missing entity by this wording, so it is used for nothing else. */
export function entityNotFound(path: string): RefusalError {
  return new RefusalError("entityNotFound", `The messaging entity '${path}' could not be found.`);
}
