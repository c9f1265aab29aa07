/** The namespaces of both providers. */

import { holdsAnywhere } from "../../auth/rights.ts";
import { type NamespaceResource, nameKey } from "../../model/definitions.ts";
import { kindOf } from "../../model/errors.ts";
import { checkName, excerpt } from "../../model/names.ts";
import { plainName } from "../../model/readers.ts";
import { Members, TEXT } from "../../topology/arm/members.ts";
import { type ArmCall, type ArmReply, type ArmRoute, GROUP_PATH, SUBSCRIPTION_PATH } from "./call.ts";
import { endpointOf } from "./endpoints.ts";
import { ArmError, requireEveryNamespace } from "./errors.ts";
import { type NamespaceRequest, readNamespace } from "./namespace-properties.ts";
import {
  DEFAULT_PLACE,
  findNamespace,
  isAt,
  type NamespaceScope,
  namespacePath,
  PROVIDERS,
  type Provider,
  placeOf,
  requireNamespace,
  requireRight,
  scopeOf,
  timesOf,
} from "./namespace-scope.ts";
import { PAGE_QUERY, pageOf } from "./paging.ts";
import { readEnvelope } from "./request-body.ts";

const GROUP_NAME = /^[\p{L}\d_().-]{1,90}(?<!\.)$/u;

export function describeNamespace(call: ArmCall, scope: NamespaceScope): object {
  const {
    provider,
    subscription,
    location,
    tags,
    sku,
    identity,
    disableLocalAuth = false,
    properties,
  } = scope.resource;
  const ofServiceBus = {
    zoneRedundant: false,
    minimumTlsVersion: "1.2",
    premiumMessagingPartitions: 0,
    disableLocalAuth,
  };
  return {
    id: scope.id,
    name: scope.name,
    type: `${provider}/Namespaces`,
    location,
    tags,
    sku: { ...sku, tier: sku.name },
    identity: identity?.type === "None" ? undefined : identity,
    properties: {
      ...((provider === "Microsoft.ServiceBus" || disableLocalAuth) && ofServiceBus),
      publicNetworkAccess: "Enabled",
      ...properties,
      provisioningState: "Succeeded",
      status: "Active",
      metricId: `${subscription}:${scope.name}`,
      serviceBusEndpoint: endpointOf(call, scope),
      ...timesOf(scope.definition),
    },
  };
}

/** Those in the path's subscription, and in its group if it has one, of which the caller may view something. */
export function visibleNamespaces(call: ArmCall, provider: Provider): NamespaceScope[] {
  const place = placeOf(call, provider);
  return call.catalog.namespaces
    .list()
    .map((definition) => scopeOf(definition, { ...place, resourceGroup: DEFAULT_PLACE.resourceGroup }))
    .filter(({ name, resource }) => isAt(resource, place) && holdsAnywhere(call.bearer.rightsIn(name), "View"))
    .sort((left, right) => (left.name < right.name ? -1 : 1));
}

export function checkGroupName(name: string): void {
  if (GROUP_NAME.test(name)) return;
  const message = `'${excerpt(name)}' is not a valid resource group name: use 1 to 90 letters, digits and _ ( ) . -`;
  throw new ArmError("badArgument", "InvalidResourceGroup", message);
}

/** A namespace in a group shows that group to its owner, so an owner may add it only to one that already shows. */
function requireWayIntoGroup(call: ArmCall): void {
  if (!PROVIDERS.some((provider) => visibleNamespaces(call, provider).length > 0)) requireEveryNamespace(call.bearer);
}

/** The first change through Resource Manager ties a namespace that was made in some other way to the path's group. */
export async function changeNamespace(
  call: ArmCall,
  provider: Provider,
  change: (current: NamespaceResource) => NamespaceResource,
): Promise<NamespaceScope> {
  const name = call.parameter("namespace");
  const place = placeOf(call, provider);
  checkGroupName(place.resourceGroup);
  const changed = await call.catalog.namespaces.changeResource(name, (definition) => {
    const { resource } = scopeOf(definition, place);
    if (!isAt(resource, place)) {
      const holder = `${resource.provider} in the group '${resource.resourceGroup}' of ${resource.subscription}`;
      throw new ArmError("entityExists", "Conflict", `The name '${name}' belongs to a namespace of ${holder}.`);
    }
    if (definition.resourceManager === undefined) requireWayIntoGroup(call);
    const next = change(resource);
    if (definition.resourceManager === undefined || plainName(next.location) === plainName(resource.location))
      return next;
    const message = `The namespace '${name}' already exists in '${resource.location}', and cannot move to '${next.location}'.`;
    throw new ArmError("entityExists", "InvalidResourceLocation", message);
  });
  return scopeOf(changed, place, name);
}

async function readRequest(call: ArmCall): Promise<NamespaceRequest> {
  return readNamespace(call, await readEnvelope(call, ["tags", "sku", "identity"]));
}

async function put(call: ArmCall, provider: Provider): Promise<ArmReply> {
  const name = call.parameter("namespace");
  const isNew = call.catalog.findNamespace(name) === null;
  if (!isNew) call.entry?.note({ action: "updateNamespace" });
  requireRight(call, "Manage");
  if (isNew) requireEveryNamespace(call.bearer);
  const { location, ...asked } = await readRequest(call);
  if (location === undefined) throw new ArmError("badArgument", "LocationRequired", "The location is required.");
  const place = placeOf(call, provider);
  if (isNew) {
    checkGroupName(place.resourceGroup);
    const resourceManager = { ...place, location, tags: {}, sku: { name: "Standard" }, ...asked };
    try {
      const created = await call.catalog.namespaces.create(name, { resourceManager });
      return { body: describeNamespace(call, scopeOf(created, place, name)) };
    } catch (error) {
      if (kindOf(error) !== "entityExists") throw error;
    }
  }
  const scope = await changeNamespace(call, provider, ({ resourceGroup, sku, networkRuleSet }) => ({
    ...place,
    ...{ resourceGroup, location, tags: {}, sku },
    ...(networkRuleSet && { networkRuleSet }),
    ...asked,
  }));
  return { body: describeNamespace(call, scope) };
}

async function patch(call: ArmCall, provider: Provider): Promise<ArmReply> {
  requireRight(call, "Manage");
  requireNamespace(call, provider, "ResourceNotFound");
  const asked = await readRequest(call);
  const scope = await changeNamespace(call, provider, (current) => ({
    ...current,
    ...asked,
    properties: { ...current.properties, ...asked.properties },
  }));
  return { body: describeNamespace(call, scope) };
}

async function remove(call: ArmCall, provider: Provider): Promise<ArmReply> {
  requireRight(call, "Manage");
  requireEveryNamespace(call.bearer);
  const scope = findNamespace(call, provider);
  if (scope === null) return { status: 204 };
  await call.catalog.namespaces.delete(scope.definition.name);
  return {};
}

/** The answer tells of other namespaces, so it is for whoever could make one. */
async function checkAvailability(call: ArmCall): Promise<ArmReply> {
  requireEveryNamespace(call.bearer);
  const name = new Members(await call.body(), "").allowOnly(["name", "type"]).require("name", TEXT);
  try {
    checkName("namespace", name);
  } catch (error) {
    return { body: { nameAvailable: false, reason: "InvalidName", message: (error as Error).message } };
  }
  if (call.catalog.findNamespace(name) === null) return { body: { nameAvailable: true, reason: "None" } };
  return { body: { nameAvailable: false, reason: "NameInUse", message: `The name '${nameKey(name)}' is in use.` } };
}

export function namespaceRoutes(provider: Provider): ArmRoute[] {
  const path = namespacePath(provider);
  const list = (call: ArmCall): Promise<ArmReply> =>
    pageOf(call, visibleNamespaces(call, provider), (scopes) => scopes.map((scope) => describeNamespace(call, scope)));
  const get = async (call: ArmCall): Promise<ArmReply> => {
    requireRight(call, "View", "part");
    return { body: describeNamespace(call, requireNamespace(call, provider, "ResourceNotFound")) };
  };
  return [
    { method: "GET", path: `${SUBSCRIPTION_PATH}/providers/${provider}/namespaces`, query: PAGE_QUERY, handle: list },
    { method: "GET", path: `${GROUP_PATH}/providers/${provider}/namespaces`, query: PAGE_QUERY, handle: list },
    {
      method: "POST",
      path: `${SUBSCRIPTION_PATH}/providers/${provider}/checkNameAvailability`,
      handle: checkAvailability,
    },
    { method: "GET", path, handle: get },
    { method: "PUT", path, action: "createNamespace", handle: (call) => put(call, provider) },
    { method: "PATCH", path, action: "updateNamespace", handle: (call) => patch(call, provider) },
    { method: "DELETE", path, action: "deleteNamespace", handle: (call) => remove(call, provider) },
  ];
}
