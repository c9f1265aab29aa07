import type { Page } from "../base/pages.ts";
import type { ChangeRecorder } from "../model/audit.ts";
import type { FragmentRef } from "../model/commands.ts";
import type {
  DefinitionUpdate,
  EntityDefinition,
  EntityKind,
  HeldDefinitions,
  MessagingDefinition,
  NamespaceDefinition,
  RuleDefinition,
  SubscriptionDefinition,
  TopicChange,
} from "../model/definitions.ts";
import type { AuditStore } from "./audit-store.ts";

export interface TopicCounts {
  readonly subscriptions: number;
  /** True and false filters count as SQL. */
  readonly sqlFilters: number;
  readonly correlationFilters: number;
}

export interface ChangedEntity {
  readonly namespace: string;
  readonly id: string;
  readonly nameKey: string;
  readonly version: number;
  readonly deleted: boolean;
}

/**
 * Every write raises one revision number, in commit order, so that a node can poll for what changed. With a recorder,
 * its audit records are stored in the same transaction.
 */
export interface DefinitionStore {
  /** With `null`, gives only the current revision. */
  changedSince(revision: number | null): Promise<{
    readonly revision: number;
    readonly namespacesChanged: boolean;
    readonly entities: readonly ChangedEntity[];
    /** The store has gone back in time since that revision, so these are all the entities that it knows. */
    readonly isComplete?: boolean;
  }>;

  listNamespaces(): Promise<readonly NamespaceDefinition[]>;
  /** False, with nothing written, unless what is stored equals `previous` (null: nothing is). */
  putNamespace(
    definition: NamespaceDefinition,
    previous: NamespaceDefinition | null,
    recorder?: ChangeRecorder,
  ): Promise<boolean>;
  /** Leaves a tombstone for each of its entities, and gives those entities as they were. */
  deleteNamespace(name: string, recorder?: ChangeRecorder): Promise<readonly EntityDefinition[]>;

  findEntity(namespace: string, name: string): Promise<EntityDefinition | null>;
  /** Entities whose name equals this one, is a whole-segment prefix of it, or lies under it (at most 100 of those). */
  findRelatives(namespace: string, name: string): Promise<readonly EntityDefinition[]>;
  /** In order of lower-case name, by code point. With no kind, all kinds. */
  listEntities(namespace: string, kind: EntityKind | null, page: Page): Promise<readonly EntityDefinition[]>;
  /** Queues and topics that delete themselves on idle, or have a subscription that does. */
  listAutoDeleting(): Promise<readonly EntityDefinition[]>;
  /** With `alone`, any relative (see `findRelatives`) counts as "exists". The checks and the write are one transaction. */
  createEntity(
    definition: EntityDefinition,
    options: { readonly maxEntities: number; readonly alone: boolean },
  ): Promise<"created" | "exists" | "quotaExceeded" | "noNamespace">;
  /** The same for a few dozen of one namespace with different names, all or none. */
  createEntities(
    namespace: string,
    definitions: readonly EntityDefinition[],
    options: { readonly maxEntities: number; readonly alone: boolean },
    recorder?: ChangeRecorder,
  ): ReturnType<DefinitionStore["createEntity"]>;
  /** False unless the stored version is the one before `definition.version`. Costs what the changes do, no more. */
  updateEntity(
    definition: EntityDefinition,
    changes: readonly TopicChange[],
    recorder?: ChangeRecorder,
  ): Promise<boolean>;
  /** Leaves a tombstone at the next version. False unless the stored version is `definition.version`. */
  deleteEntity(definition: EntityDefinition, recorder?: ChangeRecorder): Promise<boolean>;
  /**
   * Puts back the entity and those of its subscriptions of which nothing is stored, whatever the quotas, and gives its new
   * version. One whose name is taken gets another. Null if nothing was missing, or if its namespace has been deleted,
   * in which case it gets a tombstone. "otherNamespace" if its namespace's name is or was another's.
   */
  restoreEntity(
    held: HeldDefinitions,
    recorder?: ChangeRecorder,
  ): Promise<MessagingDefinition | "noNamespace" | "otherNamespace" | null>;

  /** Those that are set, of a few marks of `key-history.ts`. Each write above keeps the `held` marks, in its transaction. */
  findKeyMarks(marks: readonly string[]): Promise<ReadonlySet<string>>;
  addKeyMarks(marks: readonly string[]): Promise<void>;

  findSubscription(namespace: string, topicId: string, name: string): Promise<SubscriptionDefinition | null>;
  listSubscriptions(namespace: string, topicId: string, page: Page): Promise<readonly SubscriptionDefinition[]>;
  findRule(namespace: string, topicId: string, subscriptionId: string, name: string): Promise<RuleDefinition | null>;
  listRules(namespace: string, topicId: string, subscriptionId: string, page: Page): Promise<readonly RuleDefinition[]>;
  /** Kept as counters, so that the 100,000th rule costs what the first did. */
  topicCounts(namespace: string, topicId: string): Promise<TopicCounts>;

  /** From one snapshot: the latest change to each part since that version, removals included. */
  changesSince(namespace: string, entityId: string, version: number): Promise<DefinitionUpdate>;
  /** Tombstones included. */
  fragmentsIn(container: number): Promise<readonly FragmentRef[]>;
  /** How many live fragments each container holds. Empty ones may be left out. */
  fragmentCounts(): Promise<ReadonlyMap<number, number>>;
}

export interface ContainerEntry {
  /** Unique in the unit. */
  readonly id: number;
  readonly store: string;
}

/** What the operator has asked of the messaging stores. */
export interface StorePlan {
  /** These take no container. */
  readonly draining: readonly string[];
  /** By container: the store that it is still to move to. */
  readonly targets: Readonly<Record<number, string>>;
}

export interface LaidOutContainer extends ContainerEntry {
  /** How often it has moved between stores. A copy that has made fewer moves is out of date. */
  readonly moves: number;
}

/** The messaging stores themselves say where a container is. This follows them by a moment. */
export interface StoreLayout extends StorePlan {
  readonly stores: readonly string[];
  readonly containers: readonly LaidOutContainer[];
  readonly removed: ReadonlyArray<{ readonly name: string; readonly storeId: string }>;
}

export interface LayoutStore {
  read(): Promise<StoreLayout>;
  /** One transaction, which writes nothing if `plan` gives the layout back. Gives the new layout. */
  replan(plan: (layout: StoreLayout) => StorePlan): Promise<StoreLayout>;
  /** Notes where a container is after so many moves, unless that or a later move is known. */
  recordMove(container: ContainerEntry, moves: number): Promise<void>;
  /** False unless the store is draining and has no container. Its database can never join the unit again. */
  removeStore(name: string): Promise<boolean>;
}

/** A small JSON document that lasts until it is removed, or while its holder keeps renewing it. */
export interface RegistryEntry {
  readonly key: string;
  readonly holder: string;
  readonly value: string;
}

/** What nodes tell each other: membership, placement hints, who runs placement, relay listeners. */
export interface Registry {
  /** Writes the entry. With a time to live it lapses then, by the database's clock. */
  put(section: string, entry: RegistryEntry, timeToLiveMs: number | null): Promise<void>;
  /** As `put`, but false if another holder has a live entry under the key. */
  acquire(section: string, entry: RegistryEntry, timeToLiveMs: number | null): Promise<boolean>;
  /** Extends all of one holder's entries in a section that have not lapsed, and says how many there were. */
  renew(section: string, holder: string, timeToLiveMs: number): Promise<number>;
  /** Live entries whose key starts with the prefix. */
  list(section: string, keyPrefix: string): Promise<readonly RegistryEntry[]>;
  remove(section: string, key: string): Promise<void>;
}

/** The truth about definitions, and the unit's notice board. Every method rejects while the database is down. */
export interface GatewayStore {
  readonly unitId: string;
  readonly definitions: DefinitionStore;
  readonly registry: Registry;
  readonly audit: AuditStore;
  readonly layout: LayoutStore;

  /** Values made once for the whole unit, such as the peer key and the local certificate authority. */
  readSetting(name: string): Promise<string | null>;
  /** Writes unless what is stored differs from `previous` (null: nothing is), and gives what is stored afterwards. */
  swapSetting(name: string, value: string, previous: string | null): Promise<string>;

  /** Raises the store to this release's format, which shuts out nodes of earlier ones. */
  upgrade(): Promise<void>;
  /** Whether some node has done that. */
  isUpgraded(): Promise<boolean>;

  listContainers(): Promise<readonly ContainerEntry[]>;
  /**
   * Gives a messaging store that is new to the unit `containerCount` containers. Throws, naming the store, if the
   * name is known under another store id or the id under another name, or if it has been removed.
   */
  addMessagingStore(name: string, storeId: string, containerCount: number): Promise<void>;
  close(): Promise<void>;
}
