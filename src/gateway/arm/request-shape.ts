/** Tells Resource Manager's requests from all others. But for sign-in, only this part is loaded at start. */

import { holdsAnywhere } from "../../auth/rights.ts";
import { rightsOfRoles } from "../../auth/roles.ts";
import type { EntityDefinition } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import type { HttpExchange } from "../../model/fronts.ts";
import type { ArmServices } from "./call.ts";

/** Tools only read these. */
const LISTS = /^\/+(subscriptions|tenants|providers)\/?$/i;
const SHAPES = [
  /^\/+subscriptions\/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}(\/|$)/i,
  /^\/+providers\/Microsoft\.\w+(\/|$)/i,
];

/** No entity is likely to have such a name, so a request that lacks its version or its GUID can be told so. */
const UNMISTAKABLE = /^\/+subscriptions\/[^/]+\/(resourceGroups\/[^/]+\/)?providers\/Microsoft\.\w+\//i;

/** The administration API's versions have no day. */
export const API_VERSION = /^\d{4}-\d\d-\d\d(-[a-z]+)?$/i;

export interface Lookups extends Pick<ArmServices, "catalog" | "authenticator"> {
  readonly issuer: object | null;
}

export async function isForResourceManager(exchange: HttpExchange, lookups: Lookups): Promise<boolean> {
  const { path } = exchange.context;
  const fits = UNMISTAKABLE.test(path) || (isDated(exchange) && hasShape(exchange));
  return fits && !(await isNotForTools(exchange, lookups)) && !(await staysWithEntity(exchange, lookups));
}

function hasShape({ request, context: { path } }: HttpExchange): boolean {
  return (request.method === "GET" && LISTS.test(path)) || SHAPES.some((shape) => shape.test(path));
}

function isDated({ context }: HttpExchange): boolean {
  return API_VERSION.test(context.query.get("api-version") ?? "");
}

/**
 * `subscriptions` is also a legal name for a queue or a relay, and one that exists keeps its requests. But whoever made it
 * must not be handed a token that is good here, nor be able to answer an administrator's tool.
 */
export async function staysWithEntity(exchange: HttpExchange, lookups: Lookups): Promise<boolean> {
  const roles = await lookups.authenticator.claimedRoles(exchange.request.headers.authorization);
  const held = rightsOfRoles(roles ?? [], () => true);
  const administers = holdsAnywhere(held, "View");
  if (administers && isDated(exchange)) return false;
  const entity = await entityAbove(exchange, lookups);
  if (entity?.kind !== "relay") return entity !== null && !isDated(exchange);
  // A relay that asks for a token takes it out of the request.
  return roles === null || (entity.settings.requiresClientAuthorization && !administers);
}

/** Without an issuer a relay keeps all its paths, since a tool can then bring no secret but the well-known one. */
export async function isNotForTools(exchange: HttpExchange, lookups: Lookups): Promise<boolean> {
  if (hasKeyOrRelayToken(exchange)) return true;
  return lookups.issuer === null && (await entityAbove(exchange, lookups))?.kind === "relay";
}

function entityAbove({ context }: HttpExchange, { catalog, authenticator }: Lookups): Promise<EntityDefinition | null> {
  return catalog
    .findEntityAbove(authenticator.namespaceFor(context).name, context.segments)
    .catch((error: unknown) => (error instanceof RefusalError ? null : Promise.reject(error)));
}

/** None of Resource Manager's clients sends either. */
function hasKeyOrRelayToken({ request: { headers }, context: { query } }: HttpExchange): boolean {
  if (headers.servicebusauthorization !== undefined || query.has("sb-hc-token")) return true;
  return /^SharedAccessSignature /i.test(headers.authorization ?? "");
}
