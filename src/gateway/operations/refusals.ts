import { RefusalError, type RefusalKind } from "../../model/errors.ts";
import type { RequestContext } from "../../model/fronts.ts";
import type { Logger } from "../../model/logger.ts";
import { excerpt } from "../../model/names.ts";
import type { Failure } from "./api-types.ts";

const STATUS: Readonly<Record<RefusalKind, number>> = {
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
  messageTooLarge: 413,
  internal: 500,
  notImplemented: 501,
  serverBusy: 503,
  timeout: 504,
};

/** Logs why a request failed, and gives what its client is told. The query is not logged: it is the user's. */
export function explainFailure(logger: Logger, context: RequestContext, error: unknown): [status: number, Failure] {
  const request = { path: excerpt(context.path), remoteAddress: context.remoteAddress };
  if (error instanceof RefusalError) {
    logger.info({ ...request, refusal: error.kind, reason: error.message }, "refused an operations request");
    return [STATUS[error.kind], { error: { code: error.kind, message: error.message } }];
  }
  logger.error({ ...request, err: error }, "an operations request failed");
  return [500, { error: { code: "internal", message: "The server could not handle the request. Its log says why." } }];
}
