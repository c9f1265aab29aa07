import { readAll } from "../../base/pages.ts";
import type { Clock } from "../../base/runtime.ts";
import { within } from "../../base/scheduling.ts";
import type { Catalog } from "../../catalog/index.ts";
import { STORE_PATIENCE_MS } from "../../catalog/poller.ts";
import {
  type EntityDefinition,
  nameKey,
  type SubscriptionDefinition,
  type TopicDefinition,
} from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import type { DefinitionStore } from "../../store/gateway-store.ts";

export interface ListingsOptions {
  readonly catalog: Catalog;
  readonly definitions: Pick<DefinitionStore, "changedSince">;
  readonly clock: Clock;
}

export interface Listing {
  /** In order of name. */
  readonly entities: readonly EntityDefinition[];
  /** False while the gateway store is down: it is then what this gateway last knew. */
  readonly isCurrent: boolean;
}

interface Remembered {
  readonly entities: readonly EntityDefinition[];
  readonly revision: number;
}

const MAX_LISTINGS = 8;
/** With more changes than this, reading the whole list again is quicker. */
const MAX_CHANGES = 200;
const MAX_SUBSCRIPTIONS = 100_000;

export function storeIsDown(consequence: string): RefusalError {
  return new RefusalError("serverBusy", `The gateway store cannot be reached, so ${consequence}. Try again.`);
}

/** All that a namespace holds, for those who ask every few seconds. Only what has changed is read again. */
export class Listings {
  private readonly remembered = new Map<string, Remembered>();
  /** For each remembered namespace, the names that this gateway has heard of lately. */
  private readonly heardOf = new Map<string, Set<string>>();
  private readonly byTopic = new Map<string, { version: number; all: readonly SubscriptionDefinition[] }>();
  private subscriptionCount = 0;

  constructor(private readonly options: ListingsOptions) {
    options.catalog.onChange((change) => {
      const names = change.kind === "entity" ? this.heardOf.get(change.namespace) : undefined;
      if (change.kind !== "entity" || names === undefined) return;
      names.delete(change.nameKey);
      if (names.add(change.nameKey).size > MAX_CHANGES) names.delete(names.values().next().value as string);
    });
  }

  async entitiesOf(namespace: string): Promise<Listing> {
    const last = this.remembered.get(namespace);
    try {
      return { entities: await this.read(namespace, last), isCurrent: true };
    } catch {
      if (last === undefined) throw storeIsDown("the entities cannot be listed");
      const names = [...(this.heardOf.get(namespace) ?? [])];
      const known = names.map((name) => [name, this.options.catalog.cachedEntity(namespace, name)] as const);
      // What is not cached may have been deleted, or only never used here.
      return {
        entities: amended(
          last.entities,
          known.filter(([, entity]) => entity !== null),
        ),
        isCurrent: false,
      };
    }
  }

  /** A topic's version covers its subscriptions. */
  async subscriptionsOf(topic: TopicDefinition): Promise<readonly SubscriptionDefinition[]> {
    const known = this.byTopic.get(topic.id);
    if (known?.version === topic.version) return known.all;
    const all = await readAll((page) => this.options.catalog.subscriptions.list(topic, page));
    this.subscriptionCount += all.length + 1;
    if (this.subscriptionCount > MAX_SUBSCRIPTIONS) {
      this.byTopic.clear();
      this.subscriptionCount = all.length + 1;
    }
    this.byTopic.set(topic.id, { version: topic.version, all });
    return all;
  }

  /** Without asking the gateway store. */
  lastSubscriptionsOf(topic: TopicDefinition): readonly SubscriptionDefinition[] {
    return this.byTopic.get(topic.id)?.all ?? [];
  }

  private async read(namespace: string, last: Remembered | undefined): Promise<readonly EntityDefinition[]> {
    const { catalog, definitions, clock } = this.options;
    const changes = await within(clock, STORE_PATIENCE_MS, definitions.changedSince(last?.revision ?? null));
    const { revision } = changes;
    const names = new Set(changes.entities.flatMap((change) => (change.namespace === namespace ? change.nameKey : [])));
    const reread = async (name: string): Promise<Amendment> => [
      name,
      await catalog.findEntity(namespace, name, { stored: true }),
    ];
    const entities =
      last === undefined || changes.namespacesChanged || revision < last.revision || names.size > MAX_CHANGES
        ? await readAll((page) => catalog.entities.list(namespace, null, page))
        : amended(last.entities, await Promise.all([...names].map(reread)));
    this.remember(namespace, { entities, revision });
    return entities;
  }

  private remember(namespace: string, listing: Remembered): void {
    this.remembered.delete(namespace);
    this.remembered.set(namespace, listing);
    if (!this.heardOf.has(namespace)) this.heardOf.set(namespace, new Set());
    if (this.remembered.size <= MAX_LISTINGS) return;
    const oldest = this.remembered.keys().next().value as string;
    this.remembered.delete(oldest);
    this.heardOf.delete(oldest);
  }
}

type Amendment = readonly [nameKey: string, entity: EntityDefinition | null];

function amended(entities: readonly EntityDefinition[], changes: readonly Amendment[]): readonly EntityDefinition[] {
  if (changes.length === 0) return entities;
  const all = [...entities];
  for (const [key, entity] of changes) {
    const at = placeOf(key, all);
    all.splice(at, Number(nameKey(all[at]?.name ?? "") === key), ...(entity === null ? [] : [entity]));
  }
  return all;
}

/** By code point, as the store orders them. */
function placeOf(key: string, entities: readonly EntityDefinition[]): number {
  const bytes = Buffer.from(key);
  let [low, high] = [0, entities.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (bytes.compare(Buffer.from(nameKey(entities[middle]?.name ?? ""))) > 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
