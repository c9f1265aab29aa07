/** Queues, topics and relays, and the namespace that holds them. */

import { fragmentSize, readAuthorizationRules, readSettings, settingsToKeep } from "../../api/atom/read-settings.ts";
import { allows, mayView, viewable } from "../../auth/grants.ts";
import { holdsOn } from "../../auth/rights.ts";
import type { Page } from "../../base/pages.ts";
import type { EntityDefinition, EntityKind, MessagingDefinition } from "../../model/definitions.ts";
import { entityNotFound } from "../../model/errors.ts";
import { isValidName } from "../../model/names.ts";
import { entityResource } from "../../model/paths.ts";
import type { AnySettings } from "../../model/setting-table.ts";
import type { XmlElement } from "../../text/xml-reader.ts";
import type { Xml } from "../../text/xml-writer.ts";
import { revisionOf } from "../revisions.ts";
import { apiVersionOf, type Entry } from "./atom.ts";
import { type Answer, authorizeForwarding, type Call, NO_SUCH_ENTITY, readDescription, unlessRefused } from "./call.ts";
import { checkDynamic, checkElements } from "./check-elements.ts";
import { describeNamespace, describeQueue, describeRelay, describeTopic, UNUSED, type Usage } from "./descriptions.ts";
import { EVERYTHING, LIST_BATCH, readPage } from "./listing.ts";
import { manageRequired } from "./refusals.ts";
import { type AtomResourceOf, LIST_TITLES } from "./routes.ts";

const KINDS: ReadonlyMap<string, EntityKind> = new Map([
  ["QueueDescription", "queue"],
  ["TopicDescription", "topic"],
  ["HybridConnectionDescription", "relay"],
]);

type UsageSource = (entity: MessagingDefinition) => Promise<Usage | null>;

async function describe(call: Call, entity: EntityDefinition, usageOf: UsageSource): Promise<Xml> {
  // The token's scope is not judged again: it may be the address of a list.
  const showKeys = holdsOn(call.grant, entityResource(entity.name), "Manage");
  switch (entity.kind) {
    case "queue":
      return describeQueue(entity, await usageOf(entity), call.context.baseUrl, showKeys);
    case "topic":
      return describeTopic(
        entity,
        ...(await Promise.all([usageOf(entity), call.catalog.subscriptions.counts(entity)])),
        showKeys,
      );
    case "relay":
      return describeRelay(entity, await call.listenerCount(entity), showKeys);
  }
}

async function entryOf(call: Call, entity: EntityDefinition, usageOf: UsageSource): Promise<Entry> {
  const { name, namespace, createdAtMs, updatedAtMs } = entity;
  const description = await describe(call, entity, usageOf);
  return {
    path: name,
    title: name,
    author: namespace,
    createdAtMs,
    updatedAtMs,
    description,
    revision: revisionOf(entity),
  };
}

function usageIfKnown(call: Call): UsageSource {
  return (entity) => unlessRefused(call.entities.stats(entity));
}

export async function getNamespace({ catalog, grant }: Call): Promise<Answer> {
  const namespace = catalog.findNamespace(grant.namespace);
  if (namespace === null) throw entityNotFound("$namespaceinfo");
  const { name, createdAtMs, updatedAtMs } = namespace;
  const described = { description: describeNamespace(namespace), revision: String(updatedAtMs) };
  return { entry: { path: "$namespaceinfo", title: name, author: name, createdAtMs, updatedAtMs, ...described } };
}

/** Pages are counted among what the caller may view, so that a short one is still the last. */
async function listViewable(
  { catalog, grant }: Call,
  route: AtomResourceOf<"entities">,
  page: Page,
): Promise<readonly EntityDefinition[]> {
  // An SDK signs its token for the list's own address, which covers no entity.
  if (allows(grant, route, "View")) return catalog.entities.list(grant.namespace, route.of, page);
  const all = await catalog.entities.list(grant.namespace, route.of, EVERYTHING);
  return viewable(grant, all).slice(page.skip, page.skip + page.top);
}

export async function listEntities(call: Call, route: AtomResourceOf<"entities">): Promise<Answer> {
  const usagesOf = (batch: readonly EntityDefinition[]): Promise<Array<Usage | null>> =>
    Promise.all((batch as readonly MessagingDefinition[]).map(usageIfKnown(call)));
  const { items, next } = await readPage(call.parameters, {
    list: (page) => listViewable(call, route, page),
    ...(route.of !== "relay" && { usagesOf }),
  });
  const entries: Entry[] = [];
  for (let start = 0; start < items.length; start += LIST_BATCH) {
    const batch = items.slice(start, start + LIST_BATCH);
    entries.push(...(await Promise.all(batch.map((entity) => entryOf(call, entity, usageIfKnown(call))))));
  }
  const title = LIST_TITLES[route.of];
  return { feed: { title, path: `$Resources/${title}`, entries, next } };
}

export async function getEntity(call: Call, route: AtomResourceOf<"entity">): Promise<Answer> {
  const entity = await call.catalog.findEntity(call.grant.namespace, route.entity, { stored: true });
  // As on Azure, any right may read a relay's runtime information, or learn that a name is free.
  const isOpenToAll = entity === null ? isValidName("queue", route.entity) : entity.kind === "relay";
  if (!isOpenToAll && !mayView(call.grant, route.entity)) throw manageRequired(route, "get");
  if (entity === null) return NO_SUCH_ENTITY;
  return { entry: await entryOf(call, entity, (each) => call.entities.stats(each)) };
}

async function readEntity(call: Call): Promise<{ kind: EntityKind; xml: XmlElement; asked: Partial<AnySettings> }> {
  const xml = await readDescription(call, ...KINDS.keys());
  const kind = KINDS.get(xml.name) ?? "queue";
  checkElements(xml, kind);
  const asked = readSettings(xml);
  await authorizeForwarding(call, asked);
  return { kind, xml, asked };
}

export async function createEntity(call: Call, route: AtomResourceOf<"entity">): Promise<Answer> {
  const { kind, xml, asked } = await readEntity(call);
  checkDynamic(xml, false);
  const settings = { ...asked, authorizationRules: readAuthorizationRules(xml, [], call.runtime.random) };
  const entity = await call.catalog.entities.create(call.grant.namespace, kind, route.entity, settings);
  return { entry: await entryOf(call, entity, async () => UNUSED) };
}

export async function updateEntity(call: Call, route: AtomResourceOf<"entity">): Promise<Answer> {
  const { kind, xml, asked } = await readEntity(call);
  const entity = await call.catalog.entities.update(call.grant.namespace, kind, route.entity, (current, definition) => {
    call.preconditions.checkChange(definition);
    checkDynamic(xml, "dynamic" in current && current.dynamic);
    const authorizationRules = readAuthorizationRules(xml, current.authorizationRules, call.runtime.random);
    const settings = { ...settingsToKeep(kind, current, apiVersionOf(call.parameters)), ...asked, authorizationRules };
    if (!("maxSizeInMegabytes" in current)) return settings;
    return { ...settings, maxSizeInMegabytes: fragmentSize(asked.maxSizeInMegabytes, current) };
  });
  return { entry: await entryOf(call, entity, usageIfKnown(call)) };
}

export async function deleteEntity(
  { catalog, grant, preconditions }: Call,
  route: AtomResourceOf<"entity">,
): Promise<Answer> {
  await catalog.entities.delete(grant.namespace, route.entity, preconditions.checkChange);
  return null;
}
