import assert from "node:assert/strict";
import { within } from "../base/scheduling.ts";
import { type Attempt, type ChangeRecorder, ownAttempt } from "../model/audit.ts";
import type { AuthorizationRule } from "../model/authorization-rule.ts";
import type { Directory, ForwardTarget } from "../model/broker-port.ts";
import type { FragmentRef } from "../model/commands.ts";
import {
  DEFAULT_NAMESPACE,
  type DefinitionUpdate,
  type EntityDefinition,
  type HeldDefinitions,
  type NamespaceDefinition,
  type NewRule,
  type SubscriptionDefinition,
  type TopicDefinition,
} from "../model/definitions.ts";
import { isValidName } from "../model/names.ts";
import type { AnySettings } from "../model/setting-table.ts";
import { belongsTo } from "../store/namespace-identity.ts";
import { AutoDelete } from "./auto-delete.ts";
import { type CatalogChange, DefinitionCache } from "./cache.ts";
import { type CatalogContext, type CatalogOptions, reading, storedEntity } from "./context.ts";
import { DeclaredKeys } from "./declared-keys.ts";
import { DeploymentHistory } from "./deployment-history.ts";
import { Entities } from "./entities.ts";
import { FragmentCensus } from "./fragment-census.ts";
import { Namespaces } from "./namespaces.ts";
import { fragmentsOf, Owners, REFRESH_TOPIC, type UnitConnection } from "./owners.ts";
import { Poller, STORE_PATIENCE_MS } from "./poller.ts";
import { namesAbove, PrefixLookup } from "./prefix-lookup.ts";
import { ResourceGroups } from "./resource-groups.ts";
import { restoreDefinitions } from "./restoration.ts";
import { Rules } from "./rules.ts";
import { SerialChanges } from "./serial.ts";
import { Subscriptions } from "./subscriptions.ts";
import { storedSubscription } from "./topic-change.ts";
import { admitKeys, admitRules, admitSettings } from "./upgrade-gate.ts";

/** Well within the minute that the SDKs wait for an answer. */
const READ_PATIENCE_MS = 10_000;

export interface LookupOptions {
  /** Asks the gateway store even about what is known. If the store does not answer soon, what is known stands. */
  readonly revalidate?: boolean;
  /** Gives what the gateway store holds now, or else `serverBusy`. For what a client may change and write back. */
  readonly stored?: boolean;
}

/**
 * A node's view of the unit's definitions, and the only way to change them. Lookups take a namespace's own name, never
 * an alias. What is not known while the gateway store is down is refused as `serverBusy`, never reported as missing.
 */
export class Catalog implements Directory {
  readonly namespaces: Namespaces;
  readonly entities: Entities;
  readonly declaredKeys: DeclaredKeys;
  readonly subscriptions: Subscriptions;
  readonly rules: Rules;
  readonly resourceGroups: ResourceGroups;
  readonly deployments: DeploymentHistory;
  private readonly context: CatalogContext;
  private readonly poller: Poller;
  private readonly prefixes: PrefixLookup;
  private readonly autoDelete: AutoDelete;

  /** From here on lookups and namespaces work. Changing an entity needs `connect` as well. */
  static async open(options: CatalogOptions): Promise<Catalog> {
    const { store, runtime, logger } = options;
    const catalog = new Catalog({
      ...options,
      cache: new DefinitionCache(store.definitions, logger),
      owners: new Owners(runtime.steadyClock),
      changes: new SerialChanges(runtime),
      census: new FragmentCensus(store.definitions),
    });
    try {
      await catalog.poller.start();
      await catalog.namespaces.ensureDefault();
    } catch (error) {
      catalog.close();
      throw error;
    }
    return catalog;
  }

  /** With `shared`, this is another way into that catalog. */
  private constructor(context: CatalogContext, shared?: Catalog) {
    const { store, cache, runtime, logger } = context;
    this.context = context;
    this.poller = shared?.poller ?? new Poller(store.definitions, cache, runtime.steadyClock, logger);
    this.prefixes = shared?.prefixes ?? new PrefixLookup(context);
    this.autoDelete = shared?.autoDelete ?? new AutoDelete(context, this);
    this.namespaces = new Namespaces(context);
    this.entities = new Entities(context);
    this.declaredKeys = new DeclaredKeys(context, this.namespaces, this.entities);
    this.subscriptions = new Subscriptions(context);
    this.rules = new Rules(context);
    this.resourceGroups = new ResourceGroups(context);
    this.deployments = new DeploymentHistory(context);
  }

  /** The same catalog, which stores each change with its audit records. */
  recordedBy(recorder: ChangeRecorder): Catalog {
    return new Catalog({ ...this.context, recorder }, this);
  }

  /** Records the changes that the work makes through the catalog that it is given, and how it ends. */
  audited<T>(attempt: Attempt, work: (catalog: Catalog) => Promise<T>): Promise<T> {
    return this.context.auditor?.run(attempt, (recorder) => work(this.recordedBy(recorder))) ?? work(this);
  }

  connect(unit: UnitConnection): void {
    this.context.owners.connect(unit);
    unit.peers.handle(REFRESH_TOPIC, () => this.poller.poll().then(() => null));
    this.autoDelete.start();
  }

  close(): void {
    this.poller.stop();
    this.autoDelete.stop();
  }

  /** The listener is called after the catalog has taken the change in. Gives a function that stops the calls. */
  onChange(listener: (change: CatalogChange) => void): () => void {
    return this.context.cache.onChange(listener);
  }

  /** The listener is called when the catalog has taken in a gateway store that went back in time. */
  onGoneBack(listener: () => void): void {
    this.poller.goneBackListeners.push(listener);
  }

  findNamespace(nameOrAlias: string): NamespaceDefinition | null {
    return this.context.cache.findNamespace(nameOrAlias);
  }

  defaultNamespace(): NamespaceDefinition {
    const namespace = this.findNamespace(DEFAULT_NAMESPACE);
    assert(namespace !== null, "the default namespace is made at start and cannot be deleted");
    return namespace;
  }

  /** The latest known version of an entity that `findEntity` has given, without waiting. Null once it is deleted. */
  cachedEntity(namespace: string, name: string): EntityDefinition | null {
    return this.context.cache.entity(namespace, name);
  }

  async findEntity(namespace: string, name: string, options: LookupOptions = {}): Promise<EntityDefinition | null> {
    const known = this.cachedEntity(namespace, name);
    if (known === null && !isValidName("queue", name)) return null;
    const load = (): Promise<EntityDefinition | null> => storedEntity(this.context, namespace, name);
    if (options.stored) return this.patiently(load());
    if (known === null) return load();
    return options.revalidate ? this.revalidated(known, load) : known;
  }

  /** The entity whose name is the longest whole-segment prefix of a path. */
  async findEntityAbove(
    namespace: string,
    segments: readonly string[],
    options: Pick<LookupOptions, "revalidate"> = {},
  ): Promise<EntityDefinition | null> {
    const names = namesAbove(segments);
    const [longest] = names;
    if (longest === undefined) return null;
    const load = (): Promise<EntityDefinition | null> => this.prefixes.load(namespace, longest);
    const known = names.map((name) => this.cachedEntity(namespace, name)).find((entity) => entity !== null);
    if (known === undefined) return load();
    const isNearest = known.name.length === longest.length || this.prefixes.isLeaf(known);
    return isNearest && !options.revalidate ? known : this.revalidated(known, load);
  }

  async findSubscription(
    topic: TopicDefinition,
    name: string,
    options: LookupOptions = {},
  ): Promise<SubscriptionDefinition | null> {
    const load = (): Promise<SubscriptionDefinition | null> => storedSubscription(this.context, topic, name);
    if (options.stored) return this.patiently(load());
    const known = this.context.cache.subscription(topic, name);
    if (known === null) return load();
    return known.fresh && !options.revalidate ? known.definition : this.revalidated(known.definition, load);
  }

  /** These three refuse what a unit that is still being upgraded would refuse to store. */
  admitSettings<Settings extends Partial<AnySettings>>(name: string | null, settings: Settings): Promise<Settings> {
    return admitSettings(this.context, name, settings);
  }

  admitKeys(namespace: string, keys: readonly AuthorizationRule[]): Promise<void> {
    return admitKeys(this.context, namespace, keys);
  }

  admitRules(rules: readonly NewRule[]): Promise<void> {
    return admitRules(this.context, rules);
  }

  changesSince(namespace: string, entityId: string, version: number): Promise<DefinitionUpdate> {
    return this.context.store.definitions.changesSince(namespace, entityId, version);
  }

  fragmentsIn(container: number): Promise<readonly FragmentRef[]> {
    return this.context.store.definitions.fragmentsIn(container);
  }

  restore(held: HeldDefinitions): Promise<void> {
    const { namespace, name } = held.entity;
    const holder = this.findNamespace(namespace);
    // Another tenant's audit trail must not name it.
    const owner = holder !== null && belongsTo(held.entity, holder) ? holder : null;
    const attempt = ownAttempt("restore", "createEntity", owner, name);
    return this.audited(attempt, ({ context }) => restoreDefinitions(context, held));
  }

  async findTarget(namespace: string, name: string, source: EntityDefinition): Promise<ForwardTarget | null> {
    const entity = await this.findEntity(namespace, name, { revalidate: true });
    if (entity === null || entity.kind === "relay" || !(await this.sharesNamespace(source, entity))) return null;
    return { fragments: fragmentsOf(entity), requiresDuplicateDetection: entity.settings.requiresDuplicateDetection };
  }

  /** A fragment can outlive its namespace, and must not forward to the next one of that name. */
  private async sharesNamespace(source: EntityDefinition, target: EntityDefinition): Promise<boolean> {
    if (source.namespaceId !== undefined && source.namespaceId === target.namespaceId) return true;
    const namespace = this.findNamespace(source.namespace);
    if (namespace !== null && belongsTo(source, namespace) && belongsTo(target, namespace)) return true;
    // The cache may be behind, and version 1's entities are judged by clocks. The store knows.
    return (await this.changesSince(source.namespace, source.id, source.version)).state === "current";
  }

  private patiently<T>(query: Promise<T>): Promise<T> {
    return reading(this.context.logger, within(this.context.runtime.steadyClock, READ_PATIENCE_MS, query));
  }

  private async revalidated<T>(known: T, load: () => Promise<T | null>): Promise<T | null> {
    if (this.poller.isFailing) return known;
    return within(this.context.runtime.steadyClock, STORE_PATIENCE_MS, load()).catch(() => known);
  }
}
