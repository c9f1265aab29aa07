/** Refusals with Azure's codes, on which tools and SDKs match. */

import type { AuditEntry } from "../../audit/entry.ts";
import type { Bearer } from "../../auth/bearer.ts";
import { isThrottling, RefusalError, type RefusalKind } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { HTTP_STATUS } from "../http-status.ts";

export interface ErrorBody {
  readonly code: string;
  readonly message: string;
  readonly details?: readonly ErrorBody[];
}

export class ArmError extends RefusalError {
  constructor(
    kind: RefusalKind,
    readonly code: string,
    message: string,
    readonly status: number = HTTP_STATUS[kind],
    readonly details?: readonly ErrorBody[],
  ) {
    super(kind, message);
  }
}

/** `needed` ends the sentence "It needs …". */
export function forbidden({ principal }: Bearer, needed: string): ArmError {
  const message = `The client '${excerpt(principal)}' does not have authorization to do this. It needs ${needed}.`;
  return new ArmError("unauthorized", "AuthorizationFailed", message, 403);
}

/** With no role there, a caller is recorded as a refused sign-in is. Those are bounded, so it cannot flood the trail. */
export function noteStranger(entry: AuditEntry | null, { principal }: Bearer): void {
  entry?.note({ actor: null, details: { caller: principal } });
}

export function requireEveryNamespace(bearer: Bearer): void {
  if (!bearer.managesEveryNamespace) throw forbidden(bearer, "the role Manage@*, which holds in every namespace");
}

/** Any other refusal is a `BadRequest`. */
const CODES: Partial<Record<RefusalKind, string>> = {
  unauthorized: "InvalidAuthenticationToken",
  entityNotFound: "EntityNotFound",
  entityExists: "Conflict",
  quotaExceeded: "QuotaExceeded",
  preconditionFailed: "PreconditionFailed",
  messageTooLarge: "RequestEntityTooLarge",
  notImplemented: "NotImplemented",
  serverBusy: "ServiceUnavailable",
  timeout: "GatewayTimeout",
  internal: "InternalServerError",
};

export function describeError(error: unknown): { readonly status: number; readonly error: ErrorBody } {
  if (error instanceof ArmError) {
    return { status: error.status, error: { code: error.code, message: error.message, details: error.details } };
  }
  const { kind, message } =
    error instanceof RefusalError
      ? error
      : new RefusalError("internal", "The server could not handle the request. Its log says why.");
  if (isThrottling(message)) return { status: 429, error: { code: "TooManyRequests", message } };
  const code = message.startsWith("ExpiredToken:") ? "ExpiredAuthenticationToken" : (CODES[kind] ?? "BadRequest");
  return { status: HTTP_STATUS[kind], error: { code, message } };
}
