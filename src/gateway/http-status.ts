import type { RefusalKind } from "../model/errors.ts";

/** What each refusal means in plain HTTP. A front that follows Azure says where Azure differs. */
export const HTTP_STATUS: Readonly<Record<RefusalKind, number>> = {
  badArgument: 400,
  outOfRange: 400,
  notAllowed: 400,
  unauthorized: 401,
  entityDisabled: 403,
  quotaExceeded: 403,
  entityNotFound: 404,
  messageNotFound: 404,
  entityExists: 409,
  sessionCannotBeLocked: 409,
  messageLockLost: 410,
  sessionLockLost: 410,
  preconditionFailed: 412,
  messageTooLarge: 413,
  internal: 500,
  notImplemented: 501,
  serverBusy: 503,
  timeout: 504,
};
