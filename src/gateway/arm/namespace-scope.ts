/** From a request's path to the namespace that it names, and what the caller may do there. */

import { type HeldRights, holdsAnywhere, holdsOn } from "../../auth/rights.ts";
import { ADMINISTRATION_COST } from "../../entity-client/index.ts";
import type { Right } from "../../model/authorization-rule.ts";
import { type NamespaceDefinition, type NamespaceResource, nameKey } from "../../model/definitions.ts";
import { KNOWN_RIGHTS } from "../../model/keys.ts";
import { excerpt } from "../../model/names.ts";
import { type Resource, WHOLE_NAMESPACE } from "../../model/paths.ts";
import { type ArmCall, GROUP_PATH } from "./call.ts";
import { ArmError, forbidden, noteStranger } from "./errors.ts";

export type Provider = NamespaceResource["provider"];

export const PROVIDERS: readonly Provider[] = ["Microsoft.ServiceBus", "Microsoft.Relay"];

/** Where lists show a namespace that was made in some other way. It answers in every subscription and group. */
export const DEFAULT_PLACE = { resourceGroup: "busway", location: "local" } as const;

export function namespacePath(provider: Provider): string {
  return `${GROUP_PATH}/providers/${provider}/namespaces/{namespace}`;
}

/** A namespace under the name, subscription and group by which it was asked for. */
export interface NamespaceScope {
  readonly definition: NamespaceDefinition;
  readonly resource: NamespaceResource;
  /** It may be an alias. */
  readonly name: string;
  readonly id: string;
}

export function scopeOf(
  definition: NamespaceDefinition,
  place: Pick<NamespaceResource, "provider" | "subscription" | "resourceGroup">,
  name = definition.name,
): NamespaceScope {
  const sku = { name: definition.premium === null ? "Standard" : "Premium" };
  const resource = definition.resourceManager ?? { ...DEFAULT_PLACE, ...place, tags: {}, sku };
  const group = `/subscriptions/${resource.subscription}/resourceGroups/${resource.resourceGroup}`;
  return { definition, resource, name, id: `${group}/providers/${place.provider}/namespaces/${name}` };
}

export function placeOf(call: ArmCall, provider: Provider): Parameters<typeof scopeOf>[1] {
  return { provider, subscription: nameKey(call.parameter("subscription")), resourceGroup: call.parameter("group") };
}

/** A group of "" stands for any. */
export function isAt(resource: NamespaceResource, place: Parameters<typeof scopeOf>[1]): boolean {
  const isInGroup = place.resourceGroup === "" || nameKey(resource.resourceGroup) === nameKey(place.resourceGroup);
  return isInGroup && resource.provider === place.provider && resource.subscription === place.subscription;
}

/** "part" is satisfied by a role that is limited to some entities. */
export function requireRight(call: ArmCall, right: Right, on: Resource | "part" = WHOLE_NAMESPACE): HeldRights {
  const name = call.parameter("namespace");
  call.entry?.note({ namespace: call.catalog.findNamespace(name) ?? { name, id: "" } });
  const held = call.bearer.rightsIn(name);
  if (on === "part" ? holdsAnywhere(held, right) : holdsOn(held, on, right)) return held;
  if (!holdsAnywhere(held, KNOWN_RIGHTS)) noteStranger(call.entry, call.bearer);
  const limit = on === "part" || on.entity === null ? "" : ` that covers '${excerpt(on.path)}'`;
  throw forbidden(call.bearer, `a role with the right ${right} in the namespace '${excerpt(name)}'${limit}`);
}

/** Call it after judging rights, since it tells what exists. */
export function findNamespace(call: ArmCall, provider: Provider): NamespaceScope | null {
  const name = call.parameter("namespace");
  const definition = call.catalog.findNamespace(name);
  if (definition === null) return null;
  const place = placeOf(call, provider);
  const scope = scopeOf(definition, place, name);
  if (!isAt(scope.resource, place)) return null;
  call.entities.throttleOf(definition.name)?.spend(ADMINISTRATION_COST);
  return scope;
}

export function requireNamespace(call: ArmCall, provider: Provider, code = "ParentResourceNotFound"): NamespaceScope {
  const scope = findNamespace(call, provider);
  if (scope !== null) return scope;
  const [name, group] = [excerpt(call.parameter("namespace")), excerpt(call.parameter("group"))];
  const message = `The resource '${provider}/namespaces/${name}' under resource group '${group}' was not found.`;
  throw new ArmError("entityNotFound", code, message);
}

/** What lies in a namespace. `path` has types and names in turn, such as `topics`, `events`, `subscriptions`, `audit`. */
export function describeChild({ id, resource }: NamespaceScope, path: readonly string[], properties: object): object {
  const types = path.filter((_, index) => index % 2 === 0);
  return {
    id: [id, ...path].join("/"),
    name: path.at(-1),
    type: [resource.provider, "namespaces", ...types].join("/"),
    location: resource.location,
    properties,
  };
}

export function timesOf({ createdAtMs, updatedAtMs }: { createdAtMs: number; updatedAtMs: number }): object {
  return { createdAt: new Date(createdAtMs).toISOString(), updatedAt: new Date(updatedAtMs).toISOString() };
}
