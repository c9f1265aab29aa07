import { isDeepStrictEqual } from "node:util";
import { readAll } from "../base/pages.ts";
import type { Catalog, SubscriptionName } from "../catalog/index.ts";
import {
  DEFAULT_NAMESPACE,
  DEFAULT_RULE_NAME,
  FORWARDING_SETTINGS,
  nameKey,
  type TopicDefinition,
} from "../model/definitions.ts";
import { entityNotFound, RefusalError } from "../model/errors.ts";
import { normalizePath } from "../model/paths.ts";
import type { AnySettings } from "../model/setting-table.ts";
import { subscriptionSettings } from "../model/settings.ts";
import { FileKeys, type InstalledKey } from "./apply-keys.ts";
import { keepingOperatorsWork, LENIENT, ruleChanges } from "./changes.ts";
import type { Config, EntityConfig, NamespaceConfig, RuleConfig, Warn } from "./config.ts";
import { deleteLeftover, type Leftover } from "./leftovers.ts";
import { AT_ONCE, allOf, at, batchesOf } from "./located.ts";
import { type Outcome, type Plan, type PlannedEntity, type PlannedSubscription, Planner } from "./plan.ts";

const UNLINKED = { forwardTo: null, forwardDeadLettersTo: null };

/** Checks the whole file, then creates what is missing and updates what differs. Safe to run on several nodes at once. */
export async function applyConfig(catalog: Catalog, { namespaces }: Config, warn: Warn): Promise<void> {
  const plans: Plan[] = [];
  for (const config of namespaces) {
    const namespace = config === namespaces[0] ? DEFAULT_NAMESPACE : nameKey(config.name);
    plans.push(await new Planner(catalog, namespace, config, "start").plan());
  }
  for (const plan of plans) {
    const { namespace, config } = plan;
    await at(config, async () => {
      if (namespace === DEFAULT_NAMESPACE) await catalog.namespaces.update(namespace, { aliases: [config.name] });
      else if (catalog.findNamespace(namespace) === null) await catalog.namespaces.create(namespace);
    });
    await new Application(catalog, plan, warn).run();
  }
}

/** Gives a new namespace what a file gave another. The start has said all that there is to warn of. */
export async function copyConfig(catalog: Catalog, config: NamespaceConfig, namespace: string): Promise<void> {
  await new Application(catalog, await new Planner(catalog, namespace, config, "start").plan(), () => {}).run();
}

/** Of queues, topics, relays and subscriptions. */
export type Tally = Record<Outcome, number>;

/** May stop the work by throwing. It is not called while a new topic lacks some of its subscriptions. */
type OnProgress = (finished: number, total: number) => void;

/** Carries out a plan in a namespace that exists. What was done stays, and applying the file again does the rest. */
export class Application {
  readonly tally: Tally = { created: 0, updated: 0, unchanged: 0 };
  /** Of the leftovers, rules and keys included. */
  deleted = 0;
  private readonly keys: FileKeys;
  private total: number;
  private readonly newTargets: ReadonlySet<string>;

  constructor(
    private readonly catalog: Catalog,
    private readonly plan: Plan,
    warn: Warn,
    private readonly onProgress?: OnProgress,
  ) {
    const { namespace, entities } = plan;
    this.keys = new FileKeys(catalog, namespace, warn);
    this.total = entities.reduce((sum, { subscriptions }) => sum + 1 + subscriptions.length, 0);
    const created = entities.filter(({ outcome }) => outcome === "created");
    this.newTargets = new Set(created.map(({ config }) => nameKey(config.name)));
  }

  get installedKeys(): readonly InstalledKey[] {
    return this.keys.installed;
  }

  /**
   * A topic drops what no subscription takes. So a new one gets its subscriptions at once, and nothing forwards to a new
   * entity until all are whole. What is `doomed` goes last, when nothing forwards to it and its successors work.
   */
  async run(doomed: readonly Leftover[] = []): Promise<void> {
    this.total += doomed.length;
    const { config, entities, occasion } = this.plan;
    const putOwnKeys = (): Promise<boolean> =>
      at(config, () => this.keys.apply(null, config.authorizationRules, config.place));
    if (occasion === "start") await putOwnKeys();
    for (const batch of entityBatches(entities)) {
      this.reportProgress();
      await this.putEntities(batch);
      for (const subscriptions of batchesOf(batch.flatMap((entity) => entity.subscriptions))) {
        if (batch.every(({ outcome }) => outcome !== "created")) this.reportProgress();
        await this.putAll(subscriptions, (each) => this.putSubscription(each, this.waitsForTarget(each)));
      }
    }
    const waiting = entities.flatMap((entity) => [entity, ...entity.subscriptions]).filter(this.waitsForTarget);
    for (const batch of batchesOf(waiting)) {
      this.reportProgress();
      const link = async (each: PlannedEntity | PlannedSubscription): Promise<void> => {
        await at(each.config, () => ("kind" in each ? this.updateSettings(each) : this.putSubscription(each, false)));
        this.tally[each.outcome === "created" ? "created" : "updated"]++;
      };
      await allOf(batch.map(link));
    }
    for (const batch of batchesOf(doomed.filter(({ entity }) => entity !== null))) {
      this.reportProgress();
      await this.deleteAll(batch);
    }
    // Last, since an import may replace or delete the very key that it runs under.
    if (occasion !== "start") await putOwnKeys();
    await this.deleteAll(doomed.filter(({ entity }) => entity === null));
  }

  private async deleteAll(leftovers: readonly Leftover[]): Promise<void> {
    const deleteOne = async (leftover: Leftover): Promise<void> => {
      await deleteLeftover(this.catalog, this.plan.namespace, leftover);
      this.deleted++;
    };
    await allOf(leftovers.map(deleteOne));
  }

  private readonly waitsForTarget = ({ config }: PlannedEntity | PlannedSubscription): boolean =>
    FORWARDING_SETTINGS.some((setting) => this.newTargets.has(nameKey(normalizePath(config.settings[setting] ?? ""))));

  /** `put` may say that more was changed than was planned. */
  private async putAll<Item extends PlannedEntity | PlannedSubscription>(
    items: readonly Item[],
    put: (item: Item) => Promise<unknown>,
  ): Promise<void> {
    const putOne = async (item: Item): Promise<void> => {
      const isChanged = (await at(item.config, () => put(item))) === true;
      if (!this.waitsForTarget(item))
        this.tally[isChanged && item.outcome === "unchanged" ? "updated" : item.outcome]++;
    };
    await allOf(items.map(putOne));
  }

  private reportProgress(): void {
    const { created, updated, unchanged } = this.tally;
    this.onProgress?.(created + updated + unchanged + this.deleted, this.total);
  }

  private async putEntities(batch: readonly PlannedEntity[]): Promise<void> {
    const missing = batch.filter(({ outcome }) => outcome === "created");
    const complete = await this.createTogether(missing);
    await this.putAll(batch, async (entity) => {
      if (complete?.has(entity)) return false;
      const { kind, config, outcome } = entity;
      const { catalog, plan } = this;
      if (outcome === "created" && (await catalog.findEntity(plan.namespace, config.name)) === null) {
        await catalog.entities.create(plan.namespace, kind, config.name, this.firstSettings(entity, []), LENIENT);
      } else if (outcome === "updated" && !this.waitsForTarget(entity)) await this.updateSettings(entity);
      const place = config.settingPlaces.get("authorizationRules") ?? config.place;
      return this.keys.apply(config.name, config.settings.authorizationRules ?? [], place);
    });
  }

  /** A short cut that gives those it made with all their keys. If it is refused, they are made one by one. */
  private async createTogether(entities: readonly PlannedEntity[]): Promise<ReadonlySet<PlannedEntity> | null> {
    const [first] = entities;
    if (first === undefined) return null;
    try {
      const withKeys = await this.keys.create(
        entities.map(({ config }) => config),
        (keysOf) => {
          const asked = entities.map((entity) => ({
            name: entity.config.name,
            settings: this.firstSettings(entity, keysOf(entity.config)),
          }));
          return this.catalog.entities.createAll(this.plan.namespace, first.kind, asked, LENIENT);
        },
      );
      return new Set(entities.filter(({ config }) => withKeys.has(config)));
    } catch (error) {
      if (error instanceof RefusalError) return null;
      throw error;
    }
  }

  private firstSettings(
    entity: PlannedEntity,
    authorizationRules: AnySettings["authorizationRules"],
  ): EntityConfig<AnySettings>["settings"] {
    return { ...entity.config.settings, ...(this.waitsForTarget(entity) && UNLINKED), authorizationRules };
  }

  private async updateSettings({ kind, config }: PlannedEntity): Promise<void> {
    const change = (current: Partial<AnySettings>): Partial<AnySettings> =>
      keepingOperatorsWork(config.settings, current);
    await this.catalog.entities.update(this.plan.namespace, kind, config.name, change, LENIENT);
  }

  /** While `isEarly`, it is made with its rules, but does not forward yet. */
  private async putSubscription(planned: PlannedSubscription, isEarly: boolean): Promise<void> {
    const { topic, config, outcome } = planned;
    if (outcome === "unchanged" && (isEarly || !this.waitsForTarget(planned))) return;
    const { catalog, plan } = this;
    const owner = { namespace: plan.namespace, topic, subscription: config.name };
    const definition = await catalog.findEntity(plan.namespace, topic);
    if (definition === null) throw entityNotFound(topic);
    const existing = await catalog.findSubscription(definition as TopicDefinition, config.name, { revalidate: true });
    if (existing === null) {
      const settings = { ...config.settings, ...(isEarly && UNLINKED) };
      await catalog.subscriptions.create(owner, settings, config.rules.length > 0 ? config.rules : undefined);
      return;
    }
    if (isEarly) return;
    const previous = existing.settings;
    const wanted = keepingOperatorsWork(config.settings, previous);
    if (!isDeepStrictEqual(subscriptionSettings(wanted, { previous }), previous))
      await catalog.subscriptions.update(owner, () => wanted);
    const setsRules = config.listsRules || plan.occasion === "prune";
    const stored = setsRules ? await readAll((page) => catalog.rules.list(owner, page)) : [];
    const { put, dropsCatchAll } = ruleChanges(config, stored, plan.occasion);
    for (const rule of put) await at(rule, () => putRule(catalog, owner, rule));
    if (dropsCatchAll) await catalog.rules.delete(owner, DEFAULT_RULE_NAME);
  }
}

/** Each is of one kind, and has few subscriptions unless one topic has many. */
function* entityBatches(entities: readonly PlannedEntity[]): Generator<readonly PlannedEntity[]> {
  let batch: PlannedEntity[] = [];
  let size = 0;
  for (const entity of entities) {
    if (batch.length > 0 && (size >= AT_ONCE || entity.kind !== batch[0]?.kind)) {
      yield batch;
      [batch, size] = [[], 0];
    }
    batch.push(entity);
    size += Math.max(1, entity.subscriptions.length);
  }
  if (batch.length > 0) yield batch;
}

async function putRule(catalog: Catalog, owner: SubscriptionName, rule: RuleConfig): Promise<void> {
  const isNew = (await catalog.rules.find(owner, rule.name)) === null;
  await (isNew ? catalog.rules.create(owner, rule) : catalog.rules.update(owner, rule));
}
