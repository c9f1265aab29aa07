/** Tells Resource Manager's requests from all others. This is the only part of the front that is loaded at start. */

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
export function isForResourceManager({ request: { headers }, context: { path, query } }: HttpExchange): boolean {
  const isOurs =
    UNMISTAKABLE.test(path) ||
    (API_VERSION.test(query.get("api-version") ?? "") && SHAPES.some((shape) => shape.test(path)));
  if (!isOurs || headers.servicebusauthorization !== undefined || query.has("sb-hc-token")) return false;
  return !/^SharedAccessSignature /i.test(headers.authorization ?? "");
}
