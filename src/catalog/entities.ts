import type { Page } from "../base/pages.ts";
import { randomId } from "../base/runtime.ts";
import { type EntityDefinition, type EntityKind, type NamespaceDefinition, nameKey } from "../model/definitions.ts";
import { entityNotFound, RefusalError } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import { checkName, isValidName } from "../model/names.ts";
import type { QueueSettings, RelaySettings, SettingsOf } from "../model/setting-table.ts";
import { queueSettings, relaySettings, topicSettings } from "../model/settings.ts";
import { revokesKeys } from "./cache.ts";
import {
  alreadyExists,
  type CatalogContext,
  namespaceNotFound,
  reading,
  requireNamespace,
  storedEntity,
  writing,
} from "./context.ts";
import { checkForwarding, forwardingUrls } from "./forwarding.ts";
import { CONFLICT } from "./serial.ts";
import { chooseContainers } from "./spread.ts";
import { admitSettings } from "./upgrade-gate.ts";

export type DefinitionOf<Kind extends EntityKind> = Extract<EntityDefinition, { readonly kind: Kind }>;

export interface ChangeOptions {
  /** Allows what only a config file may ask for. See `SettingsContext`. */
  readonly lenient?: boolean;
}

export interface CreateOptions extends ChangeOptions {
  /** Also refuses a name that is a segment prefix of another entity's, or lies under one. */
  readonly alone?: boolean;
}

type AskedSettings = Partial<QueueSettings & RelaySettings>;

/** Changes to one entity, its subscriptions and its rules take turns under this key. */
export function turnOf(namespace: string, name: string): string {
  return `${namespace}/${nameKey(name)}`;
}

/** Queues, topics and relays. Each change resolves once it is stored and its containers have applied it. */
export class Entities {
  constructor(private readonly context: CatalogContext) {}

  async list<Kind extends EntityKind>(namespace: string, kind: Kind | null, page: Page): Promise<DefinitionOf<Kind>[]> {
    const { store, logger } = this.context;
    return (await reading(logger, store.definitions.listEntities(namespace, kind, page))) as DefinitionOf<Kind>[];
  }

  async create<Kind extends EntityKind>(
    namespaceName: string,
    kind: Kind,
    name: string,
    asked: Partial<SettingsOf<Kind>> = {},
    options: CreateOptions = {},
  ): Promise<DefinitionOf<Kind>> {
    const [created] = await this.createAll(namespaceName, kind, [{ name, settings: asked }], options);
    return created as DefinitionOf<Kind>;
  }

  /** A few dozen with different names, all or none, in one write to the gateway store. */
  async createAll<Kind extends EntityKind>(
    namespaceName: string,
    kind: Kind,
    asked: ReadonlyArray<{ readonly name: string; readonly settings: Partial<SettingsOf<Kind>> }>,
    options: CreateOptions = {},
  ): Promise<DefinitionOf<Kind>[]> {
    const { store, cache, owners, changes, runtime, logger } = this.context;
    const [first] = asked;
    if (first === undefined) return [];
    for (const { name } of asked) checkName(kind, name);
    const namespace = requireNamespace(this.context, namespaceName);
    const settled: Array<Pick<EntityDefinition, "name" | "settings" | "forwardingUrls">> = [];
    for (const { name, settings } of asked) {
      const complete = await this.settle(namespace, kind, name, settings, null, options);
      settled.push({ name, settings: complete, ...forwardingUrls(settings) });
    }

    // In turn, so that each is placed in the knowledge of those before it.
    const created = await changes.run(
      kind === "relay" ? turnOf(namespace.name, first.name) : "$placement",
      async () => {
        const nowMs = runtime.namespaceClocks.nowMs(namespace.name);
        const place = kind === "relay" ? () => [] : await this.placer(namespace);
        const definitions: DefinitionOf<Kind>[] = [];
        for (const { name, settings, ...urls } of settled) {
          const fragments = "enablePartitioning" in settings ? fragmentCount(settings.enablePartitioning) : 0;
          definitions.push({
            kind,
            id: randomId(runtime.random),
            namespace: namespace.name,
            namespaceId: namespace.id,
            name,
            version: 1,
            containers: place(fragments),
            settings,
            createdAtMs: nowMs,
            updatedAtMs: nowMs,
            ...urls,
          } as unknown as DefinitionOf<Kind>);
        }
        const limits = { maxEntities: namespace.maxEntities, alone: options.alone ?? false };
        const outcome = await writing(
          logger,
          store.definitions.createEntities(namespace.name, definitions, limits, this.context.recorder),
        );
        if (outcome === "exists") throw alreadyExists(asked.map(({ name }) => name).join("' or '"));
        if (outcome === "noNamespace") throw namespaceNotFound(namespace.name);
        if (outcome === "quotaExceeded") {
          const message = `The namespace '${namespace.name}' has reached its quota of ${namespace.maxEntities} entities.`;
          throw new RefusalError("quotaExceeded", message);
        }
        for (const definition of definitions) cache.noteWrite(definition, false);
        return definitions;
      },
    );
    // No command can reach a new entity without making its container catch up, so a failure here costs nothing.
    const served = created.filter(({ containers }) => containers.every((id) => owners.unit.router.isServing(id)));
    await Promise.allSettled(served.map((entity) => owners.sync(entity)));
    return created;
  }

  /**
   * `change` gives all of the new settings: what it leaves out returns to its default, so to alter one, spread the
   * current ones. It is called again if another node changes the entity at the same moment, so what it has checked
   * still holds when the change is stored.
   */
  async update<Kind extends EntityKind>(
    namespaceName: string,
    kind: Kind,
    name: string,
    change: (current: SettingsOf<Kind>, definition: DefinitionOf<Kind>) => Partial<SettingsOf<Kind>>,
    options: ChangeOptions = {},
  ): Promise<DefinitionOf<Kind>> {
    const { store, cache, owners, changes, runtime, logger } = this.context;
    const namespace = requireNamespace(this.context, namespaceName);
    const [before, after] = await changes.run(turnOf(namespace.name, name), async () => {
      const current = await requireEntity(this.context, namespace.name, name, kind);
      const asked = change(current.settings as AskedSettings as SettingsOf<Kind>, current);
      const settings = await this.settle(namespace, kind, name, asked, current, options);
      const next = {
        ...current,
        ...forwardingUrls(asked, current),
        settings,
        version: current.version + 1,
        updatedAtMs: runtime.namespaceClocks.nowMs(namespace.name),
      };
      if (!(await writing(logger, store.definitions.updateEntity(next, [], this.context.recorder)))) return CONFLICT;
      cache.noteWrite(next, false);
      return [current, next] as const;
    });
    if (kind === "relay" || revokesKeys(before, after)) await owners.announce();
    await owners.sync(after);
    return after;
  }

  /** Deletes the entity with all that it holds, unless `check` throws on seeing the version that would go. */
  async delete(namespaceName: string, name: string, check?: (current: EntityDefinition) => void): Promise<void> {
    const namespace = requireNamespace(this.context, namespaceName).name;
    const deleted = await this.context.changes.run(turnOf(namespace, name), async () => {
      const current = await requireEntity(this.context, namespace, name, null);
      check?.(current);
      return (await this.bury(current)) ? current : CONFLICT;
    });
    await this.spreadDeletion(deleted);
  }

  /** False, with nothing deleted, unless this very version of this very entity is still what is stored. */
  async deleteIfUnchanged(entity: EntityDefinition): Promise<boolean> {
    const deleted = await this.context.changes.run(turnOf(entity.namespace, entity.name), () => this.bury(entity));
    if (deleted) await this.spreadDeletion(entity);
    return deleted;
  }

  private async bury(entity: EntityDefinition): Promise<boolean> {
    const { store, cache, logger } = this.context;
    const deleted = await writing(logger, store.definitions.deleteEntity(entity, this.context.recorder));
    if (deleted) cache.noteWrite(entity, true);
    return deleted;
  }

  private async spreadDeletion(entity: EntityDefinition): Promise<void> {
    const { owners } = this.context;
    await Promise.all([owners.announce(), owners.syncDeletion(entity)]);
  }

  private async settle(
    namespace: NamespaceDefinition,
    kind: EntityKind,
    name: string,
    asked: AskedSettings,
    current: EntityDefinition | null,
    { lenient }: ChangeOptions,
  ): Promise<EntityDefinition["settings"]> {
    const common = { lenient, premium: namespace.premium !== null };
    if (kind === "relay") {
      // One that someone has changed is no longer dynamic, or the change would vanish with its last listener.
      return admitSettings(this.context, name, relaySettings(current === null ? asked : { ...asked, dynamic: false }));
    }
    if (kind === "topic") {
      const previous = current?.kind === "topic" ? current.settings : undefined;
      return admitSettings(this.context, name, topicSettings(asked, { ...common, previous }));
    }
    const previous = current?.kind === "queue" ? current.settings : undefined;
    const settings = queueSettings(asked, { ...common, previous });
    await checkForwarding(this.context, namespace.name, settings, { queueName: name, previous });
    return admitSettings(this.context, name, settings);
  }

  /** Gives a function that chooses the containers of one new entity after another. */
  private async placer(namespace: NamespaceDefinition): Promise<(count: number) => number[]> {
    const { store, cache, owners, logger } = this.context;
    const [containers, fragmentCounts] = await reading(
      logger,
      Promise.all([store.listContainers(), this.context.census.counts()]),
    );
    const reserved = cache.namespaces().flatMap(({ premium }) => premium?.stores ?? []);
    const loadOf = owners.loads();
    return (count) => {
      const candidates = containers
        .filter((entry) => namespace.premium?.stores.includes(entry.store) ?? !reserved.includes(entry.store))
        .map(({ id, store: storeName }) => ({
          container: id,
          store: storeName,
          owner: loadOf.get(id)?.owner ?? null,
          serving: owners.unit.router.isServing(id),
          fragments: fragmentCounts.get(id) ?? 0,
          load: loadOf.get(id)?.load ?? 0,
        }));
      const chosen = chooseContainers(candidates, count);
      this.context.census.placed(chosen);
      if (chosen.length === count) return chosen;
      const message = `The entity needs ${count} containers, and the stores of '${namespace.name}' have ${chosen.length}.`;
      throw new RefusalError("notAllowed", message);
    };
  }
}

function fragmentCount(partitioned: boolean): number {
  return partitioned ? LIMITS.fragmentsPerPartitionedEntity : 1;
}

/** What is stored under a name, which must be of the kind given, if one is. */
export async function requireEntity<Kind extends EntityKind>(
  context: CatalogContext,
  namespace: string,
  name: string,
  kind: Kind | null,
): Promise<DefinitionOf<Kind>> {
  const entity = isValidName("queue", name) ? await storedEntity(context, namespace, name) : null;
  if (entity === null) throw entityNotFound(name);
  if (kind !== null && entity.kind !== kind) {
    throw new RefusalError("badArgument", `'${entity.name}' is a ${entity.kind}, not a ${kind}.`);
  }
  return entity as DefinitionOf<Kind>;
}
