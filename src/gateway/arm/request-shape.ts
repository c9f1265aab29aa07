/** Tells Resource Manager's requests from all others. But for sign-in, only this part is loaded at start. */

import type { HttpExchange } from "../../model/fronts.ts";

const SHAPES = [
  /^\/+(subscriptions|tenants|providers)\/?$/i,
  /^\/+subscriptions\/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}(\/|$)/i,
  /^\/+providers\/Microsoft\.\w+(\/|$)/i,
];

/** No entity is likely to have such a name, so a request that lacks its version or its GUID can be told so. */
const UNMISTAKABLE = /^\/+subscriptions\/[^/]+\/(resourceGroups\/[^/]+\/)?providers\/Microsoft\.\w+\//i;

/** The administration API's versions have no day. */
export const API_VERSION = /^\d{4}-\d\d-\d\d(-[a-z]+)?$/i;

/**
 * `subscriptions` is also a legal name for a queue or a relay. What exists is not consulted, or whoever made a relay of
 * that name would be handed other people's tokens.
 */
export function isForResourceManager(exchange: HttpExchange): boolean {
  const { path, query } = exchange.context;
  const isOurs =
    UNMISTAKABLE.test(path) ||
    (API_VERSION.test(query.get("api-version") ?? "") && SHAPES.some((shape) => shape.test(path)));
  return isOurs && !hasKeyOrRelayToken(exchange);
}

/** None of Resource Manager's clients sends either. */
export function hasKeyOrRelayToken({ request: { headers }, context: { query } }: HttpExchange): boolean {
  if (headers.servicebusauthorization !== undefined || query.has("sb-hc-token")) return true;
  return /^SharedAccessSignature /i.test(headers.authorization ?? "");
}
