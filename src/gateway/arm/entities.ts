/** Queues, topics and hybrid connections. */

import { holdsOn } from "../../auth/rights.ts";
import { type Page, readAll } from "../../base/pages.ts";
import type { EntityDefinition, EntityKind } from "../../model/definitions.ts";
import { entityNotFound } from "../../model/errors.ts";
import { entityResource, WHOLE_NAMESPACE } from "../../model/paths.ts";
import type { ArmCall, ArmReply, ArmRoute } from "./call.ts";
import {
  authorizeEntity,
  createOrUpdate,
  deleted,
  ENTITY_TYPES,
  entityIdPath,
  entityListPath,
  entityPath,
  requireEntity,
} from "./entity-scope.ts";
import { describeCounts, describeSettings, readSettings } from "./entity-settings.ts";
import { ArmError } from "./errors.ts";
import { describeChild, type NamespaceScope, requireNamespace, requireRight, timesOf } from "./namespace-scope.ts";
import { PAGE_QUERY, pageOf } from "./paging.ts";

async function usageOf(call: ArmCall, entity: EntityDefinition): Promise<object> {
  if (entity.kind === "relay") return { listenerCount: await call.listenerCount(entity) };
  const stats = await call.inventory.statsOf(entity, []);
  const usage = { ...describeCounts(stats, entity.kind === "topic"), sizeInBytes: stats?.sizeBytes };
  if (entity.kind === "queue") return usage;
  return { ...usage, subscriptionCount: (await call.catalog.subscriptions.counts(entity)).subscriptions };
}

async function describe(call: ArmCall, scope: NamespaceScope, entity: EntityDefinition): Promise<object> {
  const settings = describeSettings(scope, entity.kind, entity.settings);
  return describeChild(scope, entityIdPath(entity), {
    ...settings,
    ...timesOf(entity),
    ...(await usageOf(call, entity)),
  });
}

/** Pages are counted among what the caller may view, so that a short one is still the last. */
async function list(call: ArmCall, kind: EntityKind): Promise<ArmReply> {
  const held = requireRight(call, "View", "part");
  const scope = requireNamespace(call, ENTITY_TYPES[kind].provider);
  const read = (page: Page): Promise<EntityDefinition[]> =>
    call.catalog.entities.list(scope.definition.name, kind, page);
  const viewable = holdsOn(held, WHOLE_NAMESPACE, "View")
    ? read
    : (await readAll(read)).filter(({ name }) => holdsOn(held, entityResource(name), "View"));
  return pageOf(call, viewable, (entities) => Promise.all(entities.map((entity) => describe(call, scope, entity))));
}

async function get(call: ArmCall, kind: EntityKind): Promise<ArmReply> {
  const named = await authorizeEntity(call, kind, "View");
  return { body: await describe(call, named.scope, await requireEntity(call, named, kind)) };
}

async function put(call: ArmCall, kind: EntityKind): Promise<ArmReply> {
  const { entities } = call.catalog;
  const { scope, namespace, name } = await authorizeEntity(call, kind, "Manage");
  const settingsAfter = await readSettings(call, scope, kind);
  const existing = await call.catalog.findEntity(namespace, name, { stored: true });
  if (existing !== null) call.entry?.note({ action: "updateEntity" });
  if (existing !== null && existing.kind !== kind) {
    throw new ArmError("entityExists", "Conflict", `The name '${name}' belongs to a ${existing.kind}.`);
  }
  const entity = await createOrUpdate(
    existing !== null,
    () => entities.create(namespace, kind, name, settingsAfter({})),
    () => entities.update(namespace, kind, name, settingsAfter),
  );
  return { body: await describe(call, scope, entity) };
}

async function remove(call: ArmCall, kind: EntityKind): Promise<ArmReply> {
  const { namespace, name } = await authorizeEntity(call, kind, "Manage");
  return deleted(() =>
    call.catalog.entities.delete(namespace, name, (current) => {
      if (current.kind !== kind) throw entityNotFound(name);
    }),
  );
}

export function entityRoutes(kind: EntityKind): ArmRoute[] {
  const path = entityPath(kind);
  return [
    { method: "GET", path: entityListPath(kind), query: PAGE_QUERY, handle: (call) => list(call, kind) },
    { method: "GET", path, handle: (call) => get(call, kind) },
    { method: "PUT", path, action: "createEntity", handle: (call) => put(call, kind) },
    { method: "DELETE", path, action: "deleteEntity", handle: (call) => remove(call, kind) },
  ];
}
