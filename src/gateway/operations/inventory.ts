import { readAll } from "../../base/pages.ts";
import { within } from "../../base/scheduling.ts";
import type { EntityClient, EntityStats } from "../../entity-client/index.ts";
import type { MessagingDefinition, SubscriptionDefinition, TopicDefinition } from "../../model/definitions.ts";
import type { Router } from "../../model/router.ts";
import type { Census } from "./counts/census.ts";
import type { History } from "./counts/history.ts";
import { Listings, type ListingsOptions } from "./listings.ts";

export interface InventoryOptions extends ListingsOptions {
  readonly entities: EntityClient;
  readonly router: Router;
  readonly census: Census;
}

const COUNTS_PATIENCE_MS = 5_000;
const ENTITIES_AT_ONCE = 250;

/** Everything that a namespace holds, how full it is, and how full it was. */
export class Inventory {
  readonly listings: Listings;
  readonly history: History;

  constructor(private readonly options: InventoryOptions) {
    this.listings = new Listings(options);
    this.history = options.census.history;
  }

  /** As they are stored now. */
  subscriptionsOf(topic: TopicDefinition): Promise<readonly SubscriptionDefinition[]> {
    return readAll((page) => this.options.catalog.subscriptions.list(topic, page));
  }

  /** Null if the entity cannot answer now, so that one container that is down does not hide all the others. */
  async statsOf(
    definition: MessagingDefinition,
    subscriptions: readonly string[] | "all",
  ): Promise<EntityStats | null> {
    const { entities, router, clock } = this.options;
    if (!definition.containers.some((container) => router.isServing(container))) return null;
    return within(clock, COUNTS_PATIENCE_MS, entities.stats(definition, subscriptions)).catch(() => null);
  }

  /** The same for a whole namespace, by entity id. Subscriptions whose counts are all 0 may be left out. */
  async statsOfAll(
    namespace: string,
    definitions: readonly MessagingDefinition[],
  ): Promise<ReadonlyMap<string, EntityStats | null>> {
    const countsOf = await this.options.census.count(namespace);
    const all = new Map<string, EntityStats | null>();
    const toAsk: MessagingDefinition[] = [];
    for (const definition of definitions) {
      const stats = countsOf(definition);
      if (stats === "ask") toAsk.push(definition);
      else all.set(definition.id, stats);
    }
    while (toAsk.length > 0) {
      const some = toAsk.splice(-ENTITIES_AT_ONCE);
      await Promise.all(some.map(async (definition) => all.set(definition.id, await this.statsOf(definition, "all"))));
    }
    return all;
  }
}
