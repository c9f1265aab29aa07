/** Functions that tell where a template is deployed. */

import { excerpt } from "../../../model/names.ts";
import { asText, fail, type Value } from "../values.ts";
import type { Functions } from "./call.ts";
import { COMPACT, formatDate } from "./dates.ts";

export interface DeploymentTarget {
  readonly subscriptionId: string;
  readonly tenantId: string;
  readonly resourceGroup: string;
  readonly location: string;
  readonly deploymentName: string;
  /** What `utcNow()` gives, in milliseconds. */
  readonly now: number;
  /** The tier of a namespace that a template calls `existing` and does not deploy. Modules often ask for it. */
  readonly existingSku?: string;
}

/** Such as `/providers/Microsoft.ServiceBus/namespaces/shop/queues/orders`. */
function providerPath([type = "", ...written]: readonly string[]): string {
  const [provider, ...kinds] = type.split("/").filter(Boolean);
  const names = written.flatMap((name) => name.split("/"));
  if (kinds.length === 0 || kinds.length !== names.length) {
    fail(`the type '${excerpt(type)}' takes a name of ${kinds.length} parts, and got ${names.length}`);
  }
  return `/providers/${provider}${kinds.map((kind, index) => `/${kind}/${names[index]}`).join("")}`;
}

function groupId({
  subscriptionId,
  resourceGroup,
}: Pick<DeploymentTarget, "subscriptionId" | "resourceGroup">): string {
  return `/subscriptions/${subscriptionId}/resourceGroups/${resourceGroup}`;
}

/** The arguments before the type, nearest first, and the path of the rest. */
function splitAtType(args: readonly Value[]): [string[], string] {
  const texts = args.map(asText);
  const type = texts.findIndex((text) => text.includes("/"));
  if (type === -1) fail("a resource's id needs a type, such as Microsoft.ServiceBus/namespaces");
  return [texts.slice(0, type).reverse(), providerPath(texts.slice(type))];
}

export function resourceId(args: readonly Value[], target: DeploymentTarget): string {
  const [[resourceGroup = target.resourceGroup, subscriptionId = target.subscriptionId], path] = splitAtType(args);
  return groupId({ subscriptionId, resourceGroup }) + path;
}

export const DEPLOYMENT_FUNCTIONS: Functions<(args: readonly Value[], target: DeploymentTarget) => Value> = {
  deployment: (_, { deploymentName, location }) => ({ name: deploymentName, location, properties: {} }),
  environment: () => ({ name: "AzureCloud" }),
  extensionResourceId: ([base, ...rest]) => asText(base) + providerPath(rest.map(asText)),
  resourceGroup: (_, target) => ({
    id: groupId(target),
    name: target.resourceGroup,
    type: "Microsoft.Resources/resourceGroups",
    location: target.location,
    tags: {},
    properties: { provisioningState: "Succeeded" },
  }),
  resourceId,
  subscription: (_, { subscriptionId, tenantId }) => ({
    id: `/subscriptions/${subscriptionId}`,
    subscriptionId,
    tenantId,
    displayName: "Busway",
  }),
  subscriptionResourceId: (args, target) => {
    const [[subscriptionId = target.subscriptionId], path] = splitAtType(args);
    return `/subscriptions/${subscriptionId}${path}`;
  },
  tenant: (_, { tenantId }) => ({ id: `/tenants/${tenantId}`, tenantId, displayName: "Busway" }),
  tenantResourceId: (args) => providerPath(args.map(asText)),
  utcNow: ([pattern = COMPACT], { now }) => formatDate(now, asText(pattern)),
};
