import type { Failure } from "../../api/types.ts";
import type { Logger } from "../../base/logger.ts";
import { RefusalError } from "../../model/errors.ts";
import type { RequestContext } from "../../model/fronts.ts";
import { excerpt } from "../../model/names.ts";
import { plainlyAllowed, SettingError } from "../../model/settings.ts";
import { HTTP_STATUS } from "../http-status.ts";

/** Logs why a request failed, and gives what its client is told. The query is not logged: it is the user's. */
export function explainFailure(logger: Logger, context: RequestContext, error: unknown): [status: number, Failure] {
  const request = { path: excerpt(context.path), remoteAddress: context.remoteAddress };
  if (error instanceof RefusalError) {
    logger.info({ ...request, refusal: error.kind, reason: error.message }, "refused an operations request");
    return [HTTP_STATUS[error.kind], { error: describeRefusal(error) }];
  }
  logger.error({ ...request, err: error }, "an operations request failed");
  return [500, { error: { code: "internal", message: "The server could not handle the request. Its log says why." } }];
}

/** A setting goes by the API's name for it, and in parts too, so that a form or a command can use its own. */
function describeRefusal(refusal: RefusalError): Failure["error"] {
  if (!(refusal instanceof SettingError)) return { code: refusal.kind, message: refusal.message };
  const setting = { name: refusal.setting, allowed: plainlyAllowed(refusal) };
  return { code: refusal.kind, message: `${setting.name} must be ${setting.allowed}.`, setting };
}
