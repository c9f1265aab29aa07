import { setImmediate } from "node:timers/promises";
import type { NamespaceClocks } from "../../base/namespace-clocks.ts";
import type { EntityStats } from "../../entity-client/index.ts";
import type { QueueStats } from "../../model/commands.ts";
import { type MessagingDefinition, nameKey } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import type { RelayGateway } from "../../relay/relay-gateway.ts";
import type { AmqpFront } from "../amqp/amqp-front.ts";
import type { Inventory } from "../operations/inventory.ts";
import { type Exposition, formatLabels } from "./exposition.ts";
import { type RequestParts, writeRequestMetrics } from "./request-metrics.ts";

export interface GatewayParts extends RequestParts {
  readonly inventory: Inventory;
  readonly amqp: Pick<AmqpFront, "connectionCount">;
  readonly relay: Pick<RelayGateway, "load">;
  readonly clocks: NamespaceClocks;
}

const ENTITIES_AT_ONCE = 250;

export async function writeGatewayMetrics(out: Exposition, parts: GatewayParts): Promise<void> {
  const { catalog, inventory, amqp, relay, clocks } = parts;
  writeRequestMetrics(out, parts);
  const { listeners, channels, requests } = relay.load();
  out.family("gauge", "connections", "AMQP connections to this gateway.").add(amqp.connectionCount);
  out.family("gauge", "relay_listeners", "Relay listeners at this gateway.").add(listeners);
  out.family("gauge", "relay_channels", "Relayed WebSockets through this gateway.").add(channels);
  out.family("gauge", "relay_requests", "Relayed HTTP requests under way at this gateway.").add(requests);

  const listed = out.family("gauge", "namespace_listed", "Whether a namespace's entities could be listed.");
  const write = entityWriter(out, clocks);
  for (const { name } of catalog.namespaces.list()) {
    const listing = await inventory.listings.entitiesOf(name).catch((error: unknown) => {
      if (error instanceof RefusalError) return null;
      throw error;
    });
    listed.add(Number(listing?.isCurrent ?? false), formatLabels({ namespace: name }));
    const entities = listing?.entities.filter((entity) => entity.kind !== "relay") ?? [];
    for (let start = 0; start < entities.length; start += ENTITIES_AT_ONCE) {
      const some = entities.slice(start, start + ENTITIES_AT_ONCE);
      await Promise.all(some.map(async (entity) => write(entity, await inventory.statsOf(entity, "all"))));
      await setImmediate();
    }
  }
}

function entityWriter(
  out: Exposition,
  clocks: NamespaceClocks,
): (entity: MessagingDefinition, stats: EntityStats | null) => void {
  const up = out.family("gauge", "entity_up", "Whether all partitions answered. If not, there are no other figures.");
  const size = out.family("gauge", "entity_size_bytes", "What counts against an entity's size limit.");
  const messages = out.family("gauge", "messages", "Messages by state. Each is in one state.");
  const age = out.family("gauge", "oldest_message_age_seconds", "Of the oldest waiting message, or 0.");
  const receivers = out.family("gauge", "receivers", "Receivers that are attached.");
  const enqueued = out.family("counter", "messages_enqueued_total", "Messages that arrived.");
  const completed = out.family("counter", "messages_completed_total", "Messages that receivers finished with.");

  const writeQueue = (labels: string, stats: QueueStats, nowMs: number): void => {
    const { locked, deferred, retrying, transfer, oldestEnqueuedAtMs } = stats;
    const active = stats.active - locked - deferred - retrying;
    const dead = { dead_letter: stats.deadLetter, transfer_dead_letter: stats.transferDeadLetter };
    for (const [state, count] of Object.entries({ active, locked, deferred, retrying, transfer, ...dead })) {
      messages.add(count, `${labels},state="${state}"`);
    }
    age.add(oldestEnqueuedAtMs === null ? 0 : Math.max(0, nowMs - oldestEnqueuedAtMs) / 1000, labels);
    receivers.add(stats.receivers, labels);
    enqueued.add(stats.enqueuedTotal, labels);
    completed.add(stats.completedTotal, labels);
  };

  return ({ namespace, name, kind }, stats) => {
    const named = { namespace, entity: nameKey(name) };
    const labels = formatLabels({ ...named, kind });
    // A counter that lacked one partition would look like a reset, and its return like a burst.
    const isWhole = stats?.availability === "Available";
    up.add(Number(isWhole), labels);
    if (!isWhole) return;
    size.add(stats.sizeBytes, labels);
    messages.add(stats.scheduled, `${labels},state="scheduled"`);
    const nowMs = clocks.nowMs(namespace);
    writeQueue(labels, stats, nowMs);
    for (const [subscription, own] of stats.subscriptions) {
      writeQueue(formatLabels({ ...named, kind: "subscription", subscription }), own, nowMs);
    }
  };
}
