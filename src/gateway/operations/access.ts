import type { ApiEndpoint } from "../../api/route-table.ts";
import { type Grant, missingRight, unauthorized } from "../../auth/grants.ts";
import { meetsNeed, RIGHTS_FOR_NEED } from "../../auth/rights.ts";
import { namespaceNotFound } from "../../catalog/context.ts";
import { DEFAULT_NAMESPACE } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import type { HttpExchange } from "../../model/fronts.ts";
import { DEVELOPMENT_KEY, ROOT_KEY_NAME } from "../../model/keys.ts";
import { excerpt } from "../../model/names.ts";
import { parseAddress, WHOLE_NAMESPACE } from "../../model/paths.ts";
import type { Services } from "./services.ts";

const UNIT_ROOT = `${ROOT_KEY_NAME}@${DEFAULT_NAMESPACE}`;

/** Whoever could use the well-known key may as well leave the token out. */
export function isOpenTo({ faults }: Services, { context }: HttpExchange): boolean {
  return faults !== null && !context.foreignSite;
}

/** The one that a request says it is for, or else the default. Nothing is proved. */
export function claimedNamespace({ authenticator, catalog }: Services, { request, context }: HttpExchange): string {
  const named = catalog.findNamespace(context.query.get("namespace") ?? "");
  try {
    return (named ?? authenticator.namespaceFor(context, request.headers.authorization)).name;
  } catch (error) {
    if (error instanceof RefusalError) return DEFAULT_NAMESPACE;
    throw error;
  }
}

/** `path` is the parameter of that name, if the route has one and it was given. */
export async function authorize(
  services: Services,
  exchange: HttpExchange,
  needs: Exclude<ApiEndpoint["needs"], "nothing">,
  path: string | undefined,
): Promise<Grant> {
  const { authenticator, catalog } = services;
  const { request, context } = exchange;
  const token = request.headers.authorization;
  const namespace = context.query.get("namespace");
  let grant: Grant;
  if (token === undefined && isOpenTo(services, exchange)) {
    const keyName = namespace === null ? ROOT_KEY_NAME : `${ROOT_KEY_NAME}@${namespace}`;
    if (namespace !== null && catalog.findNamespace(namespace) === null) throw namespaceNotFound(namespace);
    grant = await authenticator.authenticateKey(needs === "unit" ? UNIT_ROOT : keyName, DEVELOPMENT_KEY, context);
  } else if (needs === "unit") {
    grant = await authenticator.authorizeUnit(token, context);
  } else {
    const resource = path === undefined ? WHOLE_NAMESPACE : parseAddress(path);
    grant = await authenticator.authenticate(token, context, resource);
    if (!meetsNeed(grant, needs, resource)) throw missingRight(resource, RIGHTS_FOR_NEED[needs]);
    if (namespace !== null && catalog.findNamespace(namespace)?.id !== grant.namespaceId) {
      throw unauthorized(`The token is not for the namespace '${excerpt(namespace)}'.`);
    }
  }
  return grant;
}
