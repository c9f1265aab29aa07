/** From a request's path to the queue, topic, hybrid connection or subscription that it names. */

import type { DefinitionOf } from "../../catalog/index.ts";
import type { Right } from "../../model/authorization-rule.ts";
import type { EntityKind } from "../../model/definitions.ts";
import { entityNotFound, kindOf } from "../../model/errors.ts";
import { checkName } from "../../model/names.ts";
import { entityResource, subscriptionPath } from "../../model/paths.ts";
import { entityNameOf, resourceNameOf } from "../../topology/arm/resource-properties.ts";
import type { ArmCall, ArmReply } from "./call.ts";
import {
  type NamespaceScope,
  namespacePath,
  type Provider,
  requireNamespace,
  requireRight,
} from "./namespace-scope.ts";

export const ENTITY_TYPES = {
  queue: { provider: "Microsoft.ServiceBus", type: "queues" },
  topic: { provider: "Microsoft.ServiceBus", type: "topics" },
  relay: { provider: "Microsoft.Relay", type: "hybridConnections" },
} as const satisfies Record<EntityKind, { provider: Provider; type: string }>;

export function entityListPath(kind: EntityKind): string {
  return `${namespacePath(ENTITY_TYPES[kind].provider)}/${ENTITY_TYPES[kind].type}`;
}

export function entityPath(kind: EntityKind): string {
  return `${entityListPath(kind)}/{entity}`;
}

/** Its part of an id. */
export function entityIdPath({ kind, name }: { readonly kind: EntityKind; readonly name: string }): string[] {
  return [ENTITY_TYPES[kind].type, resourceNameOf(name)];
}

/** A tilde stands for a slash, unless an entity has one in its very name, which the other fronts allow. */
export async function resolveName(
  { catalog }: ArmCall,
  namespace: string | undefined,
  written: string,
): Promise<string> {
  const isLiteral = namespace !== undefined && written.includes("~") && (await catalog.findEntity(namespace, written));
  return isLiteral ? written : entityNameOf(written);
}

export interface EntityScope {
  readonly scope: NamespaceScope;
  /** Its own name, as the catalog takes it. */
  readonly namespace: string;
  readonly name: string;
}

/** Judges the right on the path's entity, or on its subscription if it names one. They need not exist. */
export async function authorizeEntity(call: ArmCall, kind: EntityKind, right: Right): Promise<EntityScope> {
  const [written, subscription] = [call.parameter("entity"), call.parameter("topicSubscription")];
  const pathOf = (name: string): string => (subscription === "" ? name : subscriptionPath(name, subscription));
  call.entry?.note({ target: pathOf(written) });
  requireRight(call, right, "part");
  const name = await resolveName(call, call.catalog.findNamespace(call.parameter("namespace"))?.name, written);
  // Before rights, since only a valid name is sure to mean the same there as in the catalog.
  checkName(kind, name);
  if (subscription !== "") checkName("subscription", subscription);
  requireRight(call, right, entityResource(name, pathOf(name)));
  const scope = requireNamespace(call, ENTITY_TYPES[kind].provider);
  return { scope, namespace: scope.definition.name, name };
}

export async function requireEntity<Kind extends EntityKind>(
  { catalog }: ArmCall,
  { namespace, name }: EntityScope,
  kind: Kind,
): Promise<DefinitionOf<Kind>> {
  const entity = await catalog.findEntity(namespace, name, { stored: true });
  if (entity?.kind !== kind) throw entityNotFound(name);
  return entity as DefinitionOf<Kind>;
}

/** To delete what is not there is no error, and has its own status. */
export async function deleted(deletion: () => Promise<unknown>): Promise<ArmReply> {
  try {
    await deletion();
    return {};
  } catch (error) {
    if (kindOf(error) === "entityNotFound") return { status: 204 };
    throw error;
  }
}

/** Whoever loses a race to create it changes what the winner made. */
export async function createOrUpdate<T>(
  exists: boolean,
  create: () => Promise<T>,
  update: () => Promise<T>,
): Promise<T> {
  if (exists) return update();
  return create().catch((error: unknown) => (kindOf(error) === "entityExists" ? update() : Promise.reject(error)));
}
