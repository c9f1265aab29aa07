/** What tools read before they do anything: the tenant, subscriptions, locations and providers. Any role may. */

import { holdsAnywhere } from "../../../auth/rights.ts";
import { CLOUD_NAME, SUBSCRIPTION_ID, TENANT_ID } from "../../../model/cloud.ts";
import { nameKey } from "../../../model/definitions.ts";
import { excerpt } from "../../../model/names.ts";
import { type ArmCall, type ArmReply, type ArmRoute, SUBSCRIPTION_PATH } from "../call.ts";
import { ArmError } from "../errors.ts";
import { visibleGroups } from "./groups.ts";
import { PROVIDER_API_VERSION } from "./invoke.ts";

const RESOURCE_TYPES: Readonly<Record<string, readonly string[]>> = {
  "Microsoft.Resources": ["resourceGroups", "deployments"],
  "Microsoft.ServiceBus": ["namespaces", "namespaces/queues", "namespaces/topics", "namespaces/authorizationRules"],
  "Microsoft.Relay": ["namespaces", "namespaces/hybridConnections", "namespaces/authorizationRules"],
};

function describeSubscription(id: string): object {
  return {
    id: `/subscriptions/${id}`,
    subscriptionId: id,
    tenantId: TENANT_ID,
    displayName: id === SUBSCRIPTION_ID ? CLOUD_NAME : `${CLOUD_NAME} ${id}`,
    state: "Enabled",
    subscriptionPolicies: { spendingLimit: "Off" },
  };
}

/** Every GUID is a subscription. Listed are ours, which `az` then takes as its default, and those that hold something. */
async function listSubscriptions(call: ArmCall): Promise<ArmReply> {
  const { catalog, bearer } = call;
  const namespaces = catalog.namespaces.list().filter(({ name }) => holdsAnywhere(bearer.rightsIn(name), "View"));
  const groups = bearer.viewsEveryNamespace ? await catalog.resourceGroups.list() : [];
  const used = [...namespaces.flatMap(({ resourceManager }) => resourceManager ?? []), ...groups];
  const ids = new Set([SUBSCRIPTION_ID, ...used.map(({ subscription }) => subscription).sort()]);
  return { body: { value: [...ids].map(describeSubscription) } };
}

/** Any name is a location. Listed are those of groups. */
async function listLocations(call: ArmCall): Promise<ArmReply> {
  const names = new Set((await visibleGroups(call)).map(({ location }) => location));
  const value = [...names].map((name) => ({
    id: `${subscriptionPath(call)}/locations/${name}`,
    name,
    displayName: name,
  }));
  return { body: { value } };
}

function subscriptionPath(call: ArmCall): string {
  return `/subscriptions/${nameKey(call.parameter("subscription"))}`;
}

function describeProvider(call: ArmCall, namespace: string): object {
  return {
    id: `${subscriptionPath(call)}/providers/${namespace}`,
    namespace,
    registrationState: "Registered",
    registrationPolicy: "RegistrationFree",
    resourceTypes: RESOURCE_TYPES[namespace]?.map((resourceType) => ({
      resourceType,
      locations: [],
      apiVersions: [PROVIDER_API_VERSION],
    })),
  };
}

async function getProvider(call: ArmCall): Promise<ArmReply> {
  const asked = call.parameter("provider");
  const known = Object.keys(RESOURCE_TYPES);
  const namespace = known.find((each) => nameKey(each) === nameKey(asked));
  if (namespace !== undefined) return { body: describeProvider(call, namespace) };
  const message = `Busway has no provider '${excerpt(asked)}'. It has ${known.join(", ")}.`;
  throw new ArmError("entityNotFound", "InvalidResourceNamespace", message);
}

function reading(path: string, describe: (call: ArmCall) => object): ArmRoute {
  return { method: "GET", path, handle: async (call) => ({ body: describe(call) }) };
}

export const SUBSCRIPTION_ROUTES: readonly ArmRoute[] = [
  reading("/tenants", () => ({
    value: [{ id: `/tenants/${TENANT_ID}`, tenantId: TENANT_ID, displayName: CLOUD_NAME }],
  })),
  { method: "GET", path: "/subscriptions", handle: listSubscriptions },
  reading(SUBSCRIPTION_PATH, (call) => describeSubscription(nameKey(call.parameter("subscription")))),
  { method: "GET", path: `${SUBSCRIPTION_PATH}/locations`, handle: listLocations },
  reading(`${SUBSCRIPTION_PATH}/providers`, (call) => ({
    value: Object.keys(RESOURCE_TYPES).map((namespace) => describeProvider(call, namespace)),
  })),
  { method: "GET", path: `${SUBSCRIPTION_PATH}/providers/{provider}`, handle: getProvider },
  // They are always registered, so this changes nothing.
  { method: "POST", path: `${SUBSCRIPTION_PATH}/providers/{provider}/register`, handle: getProvider },
];
