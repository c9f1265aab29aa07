/** Definitions as the API shows them. Keys are never among their settings. */

import type { Entity, Relay } from "../../../api/types.ts";
import type { EntityStats } from "../../../entity-client/index.ts";
import { type MessagingDefinition, nameKey, type RelayDefinition } from "../../../model/definitions.ts";
import { formatAddress } from "../../../model/paths.ts";
import type { RelayActivity } from "../../../relay/activity.ts";
import type { Services } from "../services.ts";
import { type Counted, type Figures, figuresOf } from "./entity-figures.ts";
import type { Found } from "./lookup.ts";

/** With its figures, if they were needed to choose it. */
export interface Row extends Found {
  readonly figures?: Figures;
}

export function isCounted<Item extends Found>(row: Item): row is Item & Counted {
  return row.definition.kind !== "relay";
}

export function pathOf({ definition, subscription }: Found): string {
  if (subscription === null) return definition.name;
  return formatAddress(definition.name, { subscription: subscription.name, subQueue: "main" });
}

export async function describeAll(services: Services, rows: readonly Row[]): Promise<Entity[]> {
  const { inventory, relay, runtime } = services;
  const relays = rows.flatMap(({ definition }) => (definition.kind === "relay" ? definition : []));
  const activities = relays.length === 0 ? [] : await relay.activity(relays);
  const asked = new Map<string, Promise<EntityStats | null>>();
  const statsOf = (definition: MessagingDefinition): Promise<EntityStats | null> => {
    const stats = asked.get(definition.id) ?? inventory.statsOf(definition, subscriptionsIn(rows, definition));
    asked.set(definition.id, stats);
    return stats;
  };
  const describe = async (row: Row): Promise<Entity> => {
    if (!isCounted(row)) return describeRelay(activities[relays.indexOf(row.definition as RelayDefinition)]);
    const isTopic = row.definition.kind === "topic" && row.subscription === null;
    const stats = isTopic || row.figures === undefined ? await statsOf(row.definition) : null;
    const nowMs = runtime.namespaceClocks.nowMs(row.definition.namespace);
    const figures = row.figures ?? figuresOf(row, stats, inventory.history, nowMs);
    return describeCounted(row, figures, stats?.subscriptions.size ?? null);
  };
  return Promise.all(rows.map(describe));
}

function subscriptionsIn(rows: readonly Row[], { id, kind }: MessagingDefinition): string[] | "all" {
  const own = kind === "topic" ? rows.filter(({ definition }) => definition.id === id) : [];
  const names = own.flatMap(({ subscription }) => (subscription === null ? [] : nameKey(subscription.name)));
  return names.length < own.length ? "all" : names;
}

function named(found: Found): Pick<Relay, "name" | "path" | "createdAtMs" | "updatedAtMs"> {
  const { name, createdAtMs, updatedAtMs } = found.subscription ?? found.definition;
  return { name, path: pathOf(found), createdAtMs, updatedAtMs };
}

function describeRelay(activity: RelayActivity | undefined): Relay {
  const { relay, listeners, channels, requests } = activity as RelayActivity;
  const { authorizationRules: _, dynamic, ...settings } = relay.settings;
  const names = named({ definition: relay, subscription: null });
  return { kind: "relay", ...names, dynamic, listenerCount: listeners.length, channels, requests, settings };
}

function describeCounted(counted: Counted, figures: Figures, subscriptionCount: number | null): Entity {
  const { definition, subscription } = counted;
  const common = { ...named(counted), ...figures };
  if (subscription !== null)
    return { kind: "subscription", ...common, topic: definition.name, settings: subscription.settings };
  const containers = [...definition.containers];
  if (definition.kind === "queue") {
    const { authorizationRules: _, ...settings } = definition.settings;
    return { kind: "queue", ...common, containers, settings };
  }
  const { authorizationRules: _, ...settings } = definition.settings;
  return { kind: "topic", ...common, containers, subscriptionCount, settings };
}
