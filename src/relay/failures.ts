import { type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import type { Logger } from "../base/logger.ts";
import type { Randomness, Runtime } from "../base/runtime.ts";
import { RefusalError, type RefusalKind } from "../model/errors.ts";
import { type RequestContext, sendJson } from "../model/fronts.ts";
import { MAX_MESSAGE_BYTES } from "./messages.ts";

const MAX_PHRASE_LENGTH = 1_024;

export const CLOSE_REASON = {
  stopping: "The gateway is stopping.",
  moving: "Connect again, to be served by another gateway.",
  deleted: "The relay was deleted.",
  revoked: "The right to use the relay was revoked.",
} as const;

/** Never 404 for what may pass: a .NET listener that is told 404 stops for good. */
const STATUS_OF_REFUSAL: Readonly<Partial<Record<RefusalKind, number>>> = {
  unauthorized: 401,
  badArgument: 400,
  quotaExceeded: 403,
  entityNotFound: 404,
};

const KIND_OF_STATUS: Readonly<Record<number, RefusalKind>> = {
  400: "badArgument",
  401: "unauthorized",
  403: "notAllowed",
  404: "entityNotFound",
  413: "messageTooLarge",
  431: "messageTooLarge",
  504: "timeout",
};

/** A refusal with the status that the Hybrid Connections protocol gives it. */
export class RelayError extends Error {
  override readonly name = "RelayError";

  constructor(
    readonly status: number,
    message: string,
    /** For metrics. */
    readonly kind = KIND_OF_STATUS[status] ?? "serverBusy",
  ) {
    super(message);
  }
}

/** What is no refusal is most likely the gateway store, so the client is told to try again. */
export function toRelayError(error: unknown, logger: Logger): RelayError {
  if (error instanceof RelayError) return error;
  if (error instanceof RefusalError)
    return new RelayError(STATUS_OF_REFUSAL[error.kind] ?? 503, error.message, error.kind);
  logger.error({ err: error }, "a relay request failed");
  return new RelayError(503, "The gateway could not handle the request. Its log says why.", "internal");
}

/** Clients look for the wording of these three. */
export function endpointNotFound(path: string): RelayError {
  return new RelayError(404, `Endpoint does not exist: '${path}'.`);
}

export function noListeners(): RelayError {
  return new RelayError(404, "There are no listeners connected for the endpoint.");
}

export function noWantedListeners(): RelayError {
  return new RelayError(404, "None of the connected listeners meet the AllowedListeners/DisallowedListeners criteria.");
}

export function headersTooLarge(): RelayError {
  return new RelayError(431, `The target and headers do not fit a message of ${MAX_MESSAGE_BYTES} bytes.`);
}

export function gatewayStopping(): RelayError {
  return new RelayError(503, CLOSE_REASON.stopping);
}

/** In the form of a GUID, which is what the .NET client parses. */
export function trackingId(random: Randomness): string {
  const hex = random.bytes(16).toString("hex");
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Text made fit for a status line. */
export function reasonPhrase(status: number, text: string): string {
  const printable = text.replace(/\p{Cc}/gu, "").replace(/[^ -~]/gu, "?");
  return printable.slice(0, MAX_PHRASE_LENGTH) || (STATUS_CODES[status] ?? "Unknown");
}

/** Answers an upgrade request with anything but an upgrade. */
export function refuseUpgrade(socket: Duplex, status: number, text: string): void {
  const head = `HTTP/1.1 ${status} ${reasonPhrase(status, text)}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`;
  socket.resume().end(head, () => socket.destroy());
}

/** WebSocket clients show their users nothing but the reason phrase, so all detail goes there. */
export function explain(error: RelayError, context: RequestContext, runtime: Runtime): string {
  const tracking = [
    `TrackingId:${trackingId(runtime.random)}`,
    `SystemTracker:${context.host}:${context.path}`,
    `Timestamp:${new Date(runtime.wallTimeMs()).toISOString()}`,
  ];
  return `${error.message} ${tracking.join(", ")}`;
}

/** There is no `Via` header, by which a sender knows that the answer is not a listener's. */
export function refuseRequest(response: ServerResponse, status: number, text: string): void {
  const code = status === 404 ? "EndpointNotFound" : (STATUS_CODES[status] ?? "").replaceAll(" ", "");
  response.statusMessage = reasonPhrase(status, text);
  sendJson(response, status, { error: { code, message: text } });
}
