import { isDeepStrictEqual } from "node:util";
import type { Logger } from "../base/logger.ts";
import {
  type EntityDefinition,
  type NamespaceDefinition,
  nameKey,
  type SubscriptionDefinition,
  type TopicChange,
  type TopicDefinition,
} from "../model/definitions.ts";
import { LIMITS } from "../model/limits.ts";
import type { ChangedEntity, DefinitionStore } from "../store/gateway-store.ts";

export type CatalogChange =
  /** A key, right or namespace may have been taken away: check grants again. */
  | { readonly kind: "keys" }
  /** An entity was made, changed or deleted. Its subscriptions and rules count as part of it. May be said twice. */
  | ({ readonly kind: "entity" } & ChangedEntity);

interface Entry {
  definition: EntityDefinition;
  /** By lower-case name, each with the topic's version when it was read. */
  readonly subscriptions: Map<string, { readonly definition: SubscriptionDefinition; readonly version: number }>;
}

/** A read that is under way. If a change is noted meanwhile, what it brings may be older than that change. */
interface Load {
  readonly key: string;
  overtaken: boolean;
}

function keyOf(namespace: string, name: string): string {
  return `${namespace}/${nameKey(name)}`;
}

/** Every namespace, and each entity that this node has used. Nothing that is missing is remembered. */
export class DefinitionCache {
  private allNamespaces: readonly NamespaceDefinition[] = [];
  private namespacesByName = new Map<string, NamespaceDefinition>();
  private namespaceLoads = { started: 0, applied: 0 };
  private readonly entries = new Map<string, Entry>();
  private readonly loads = new Set<Load>();
  private readonly listeners = new Set<(change: CatalogChange) => void>();

  constructor(
    private readonly store: DefinitionStore,
    private readonly logger: Logger,
  ) {}

  onChange(listener: (change: CatalogChange) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  namespaces(): readonly NamespaceDefinition[] {
    return this.allNamespaces;
  }

  findNamespace(nameOrAlias: string): NamespaceDefinition | null {
    return this.namespacesByName.get(nameKey(nameOrAlias)) ?? null;
  }

  async loadNamespaces(): Promise<void> {
    const number = ++this.namespaceLoads.started;
    const namespaces = await this.store.listNamespaces();
    if (number < this.namespaceLoads.applied) return;
    this.namespaceLoads.applied = number;
    if (isDeepStrictEqual(namespaces, this.allNamespaces)) return;
    const byAlias = namespaces.flatMap((namespace) => namespace.aliases.map((alias) => [alias, namespace] as const));
    const byName = new Map([...byAlias, ...namespaces.map((namespace) => [namespace.name, namespace] as const)]);
    const gone = this.allNamespaces.filter(({ name, id }) => byName.get(name)?.id !== id).map(({ name }) => name);
    for (const [key, { definition }] of this.entries) if (gone.includes(definition.namespace)) this.entries.delete(key);
    this.allNamespaces = namespaces;
    this.namespacesByName = byName;
    this.emit({ kind: "keys" });
  }

  entity(namespace: string, name: string): EntityDefinition | null {
    return this.entries.get(keyOf(namespace, name))?.definition ?? null;
  }

  async loadEntity(namespace: string, name: string): Promise<EntityDefinition | null> {
    const load: Load = { key: keyOf(namespace, name), overtaken: false };
    this.loads.add(load);
    try {
      for (;;) {
        const before = this.entries.get(load.key)?.definition;
        const found = await this.store.findEntity(namespace, name);
        const known = this.entries.get(load.key)?.definition;
        // Versions order two readings of one entity. Nothing orders an entity and its absence, or its successor.
        const comparable = found !== null && found.id === known?.id;
        if (comparable || (!load.overtaken && known === before)) {
          this.remember(load.key, found);
          return comparable && known.version > found.version ? known : found;
        }
        load.overtaken = false;
      }
    } finally {
      this.loads.delete(load);
    }
  }

  /** `fresh` is false if the topic has changed since it was read. */
  subscription(
    topic: TopicDefinition,
    name: string,
  ): { readonly definition: SubscriptionDefinition; readonly fresh: boolean } | null {
    const entry = this.entryOf(topic);
    const known = entry?.subscriptions.get(nameKey(name));
    if (entry === undefined || known === undefined) return null;
    return { definition: known.definition, fresh: known.version === entry.definition.version };
  }

  async loadSubscription(topic: TopicDefinition, name: string): Promise<SubscriptionDefinition | null> {
    const entry = this.entryOf(topic);
    const { version } = entry?.definition ?? topic;
    const definition = await this.store.findSubscription(topic.namespace, topic.id, name);
    if (entry !== undefined) rememberSubscription(entry, name, definition, version);
    return definition;
  }

  /** Takes in what this node has just stored with that version of the topic, after `noteWrite`. */
  noteTopicChanges(topic: TopicDefinition, changes: readonly TopicChange[]): void {
    const entry = this.entryOf(topic);
    if (entry === undefined) return;
    for (const change of changes) {
      if (change.part !== "subscription") continue;
      const named =
        change.definition ??
        [...entry.subscriptions.values()].find(({ definition }) => definition.id === change.subscriptionId)?.definition;
      if (named !== undefined) rememberSubscription(entry, named.name, change.definition, topic.version);
    }
  }

  /** Takes in a change that this node has just stored. A deletion leaves its tombstone at the next version. */
  noteWrite(definition: EntityDefinition, deleted: boolean): void {
    const { namespace, id, name } = definition;
    const key = keyOf(namespace, name);
    this.overtake(key);
    if (!deleted) this.remember(key, definition);
    else if (this.entity(namespace, name)?.id === id) this.remember(key, null);
    const version = definition.version + Number(deleted);
    this.emit({ kind: "entity", namespace, id, nameKey: nameKey(name), version, deleted });
  }

  /** Takes in a change that polling found, whichever node made it. */
  async notePolled(change: ChangedEntity): Promise<void> {
    const key = keyOf(change.namespace, change.nameKey);
    this.overtake(key);
    const known = this.entity(change.namespace, change.nameKey);
    const isBehind = known !== null && (known.id !== change.id || known.version < change.version);
    if (isBehind) await this.loadEntity(change.namespace, change.nameKey);
    this.emit({ kind: "entity", ...change });
  }

  /** An entity that was made in time that the gateway store has lost leaves no tombstone, and may return renamed. */
  async forgetAllBut(stored: readonly ChangedEntity[]): Promise<void> {
    const keys = new Map(stored.map((each) => [each.id, keyOf(each.namespace, each.nameKey)]));
    const missing = [...this.entries].filter(([key, { definition }]) => keys.get(definition.id) !== key);
    for (const [, { definition }] of missing) {
      const { namespace, id, name, version } = definition;
      // It may have been made since the list was read.
      if ((await this.loadEntity(namespace, name))?.id === id) continue;
      this.emit({ kind: "entity", namespace, id, nameKey: nameKey(name), version: version + 1, deleted: true });
    }
  }

  private entryOf(topic: TopicDefinition): Entry | undefined {
    const entry = this.entries.get(keyOf(topic.namespace, topic.name));
    return entry?.definition.id === topic.id ? entry : undefined;
  }

  private overtake(key: string): void {
    for (const load of this.loads) if (load.key === key) load.overtaken = true;
  }

  private remember(key: string, definition: EntityDefinition | null): void {
    const entry = this.entries.get(key);
    const previous = entry?.definition;
    if (definition === null) this.entries.delete(key);
    else if (entry?.definition.id !== definition.id) this.entries.set(key, { definition, subscriptions: new Map() });
    else if (definition.version > entry.definition.version) entry.definition = definition;
    else return;
    if (previous !== undefined && revokesKeys(previous, definition)) this.emit({ kind: "keys" });
  }

  private emit(change: CatalogChange): void {
    for (const listener of [...this.listeners]) {
      try {
        listener(change);
      } catch (error) {
        this.logger.error({ err: error }, "a listener to the catalog failed");
      }
    }
  }
}

function rememberSubscription(
  { subscriptions }: Entry,
  name: string,
  definition: SubscriptionDefinition | null,
  version: number,
): void {
  const key = nameKey(name);
  // A slow read may end after a later write.
  if ((subscriptions.get(key)?.version ?? 0) > version) return;
  subscriptions.delete(key);
  if (definition !== null) subscriptions.set(key, { definition, version });
  // A deleted subscription stays until someone asks for it, so the one that was read longest ago makes room.
  if (subscriptions.size > 2 * LIMITS.subscriptionsPerTopic)
    subscriptions.delete(subscriptions.keys().next().value ?? "");
}

/** Whether a grant from one of an entity's own keys might not survive the change. */
export function revokesKeys(before: EntityDefinition, after: EntityDefinition | null): boolean {
  const rules = before.settings.authorizationRules;
  return rules.length > 0 && (after?.id !== before.id || !isDeepStrictEqual(rules, after.settings.authorizationRules));
}
