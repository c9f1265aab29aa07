/** Definitions as the API shows them. Keys are never among their settings. */

import type { Counts, Queue, Relay, Subscription, Topic } from "../../../api/types.ts";
import type { EntityStats } from "../../../entity-client/index.ts";
import type { QueueStats } from "../../../model/commands.ts";
import {
  type EntityDefinition,
  type MessagingDefinition,
  nameKey,
  type SubscriptionDefinition,
  type TopicDefinition,
} from "../../../model/definitions.ts";
import { formatAddress } from "../../../model/paths.ts";
import type { RelayActivity } from "../../../relay/activity.ts";
import type { Services } from "../services.ts";

export async function describeEntities(
  services: Services,
  definitions: readonly EntityDefinition[],
): Promise<Array<Queue | Topic | Relay>> {
  const relays = definitions.filter((definition) => definition.kind === "relay");
  const activities = relays.length === 0 ? [] : await services.relay.activity(relays);
  return Promise.all(
    definitions.map((definition) =>
      definition.kind === "relay"
        ? describeRelay(activities[relays.indexOf(definition)] as RelayActivity)
        : describeMessaging(services, definition),
    ),
  );
}

function named({
  name,
  createdAtMs,
  updatedAtMs,
}: EntityDefinition): Pick<Relay, "name" | "path" | "createdAtMs" | "updatedAtMs"> {
  return { name, path: name, createdAtMs, updatedAtMs };
}

function describeRelay({ relay, listeners, channels, requests }: RelayActivity): Relay {
  const { authorizationRules: _, dynamic, ...settings } = relay.settings;
  return { kind: "relay", ...named(relay), dynamic, listenerCount: listeners.length, channels, requests, settings };
}

async function describeMessaging(services: Services, definition: MessagingDefinition): Promise<Queue | Topic> {
  const stats = await services.inventory.statsOf(definition, "all");
  const placed = { ...named(definition), containers: [...definition.containers] };
  if (definition.kind === "queue") {
    const { authorizationRules: _, ...settings } = definition.settings;
    return { kind: "queue", ...placed, counts: stats && entityCounts(stats), settings };
  }
  const { authorizationRules: _, ...settings } = definition.settings;
  const subscriptionCount = stats?.subscriptions.size ?? null;
  return { kind: "topic", ...placed, counts: stats && topicCounts(stats), subscriptionCount, settings };
}

export async function describeSubscriptions(
  { inventory }: Services,
  topic: TopicDefinition,
  subscriptions: readonly SubscriptionDefinition[],
): Promise<Subscription[]> {
  const stats = await inventory.statsOf(
    topic,
    subscriptions.map(({ name }) => nameKey(name)),
  );
  return subscriptions.map(({ name, createdAtMs, updatedAtMs, settings }) => {
    const own = stats?.subscriptions.get(nameKey(name));
    const limited = stats?.availability === "Limited";
    return {
      kind: "subscription",
      name,
      path: formatAddress(topic.name, { subscription: name, subQueue: "main" }),
      topic: topic.name,
      createdAtMs,
      updatedAtMs,
      counts: own === undefined ? null : { ...queueCounts(own), scheduled: 0, sizeBytes: null, limited },
      settings,
    };
  });
}

function queueCounts(stats: QueueStats): Omit<Counts, "scheduled" | "sizeBytes" | "limited"> {
  const { active, locked, deferred, retrying, deadLetter, transfer, transferDeadLetter } = stats;
  const { oldestEnqueuedAtMs, receivers, enqueuedTotal, completedTotal } = stats;
  const waiting = { active, locked, deferred, retrying, deadLetter, transfer, transferDeadLetter };
  return { ...waiting, oldestEnqueuedAtMs, receivers, enqueuedTotal, completedTotal };
}

function entityCounts(stats: EntityStats): Counts {
  const { scheduled, sizeBytes, availability } = stats;
  return { ...queueCounts(stats), scheduled, sizeBytes, limited: availability === "Limited" };
}

const SUMMED = [
  "active",
  "locked",
  "deferred",
  "retrying",
  "deadLetter",
  "transfer",
  "transferDeadLetter",
  "receivers",
  "completedTotal",
] as const;

/** What was sent to the topic, and what waits in all of its subscriptions. */
function topicCounts(stats: EntityStats): Counts {
  const counts = entityCounts(stats);
  for (const subscription of stats.subscriptions.values()) {
    for (const name of SUMMED) counts[name] += subscription[name];
    const oldestMs = subscription.oldestEnqueuedAtMs;
    if (oldestMs !== null) counts.oldestEnqueuedAtMs = Math.min(oldestMs, counts.oldestEnqueuedAtMs ?? oldestMs);
  }
  return counts;
}
