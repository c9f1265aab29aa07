/** Checks a whole namespace of a file against what is stored, and works out what applying it would change. */

import { isDeepStrictEqual } from "node:util";
import { readAll } from "../base/pages.ts";
import { forwardingUrls } from "../catalog/forwarding.ts";
import type { Catalog } from "../catalog/index.ts";
import { checkGrowth, type Growth } from "../catalog/topic-change.ts";
import type { AuthorizationRule } from "../model/authorization-rule.ts";
import {
  type EntityDefinition,
  type EntityKind,
  FORWARDING_SETTINGS,
  type NamespaceDefinition,
  type NewRule,
  nameKey,
  type RuleDefinition,
  type TopicDefinition,
} from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { checkAuthorizationRules, withRule } from "../model/keys.ts";
import { LIMITS } from "../model/limits.ts";
import { normalizePath } from "../model/paths.ts";
import type { AnySettings, ReceiveSettings } from "../model/setting-table.ts";
import { queueSettings, relaySettings, SettingError, subscriptionSettings, topicSettings } from "../model/settings.ts";
import { CATCH_ALL, keepingOperatorsWork, LENIENT, type Occasion, ruleChanges, unnamedKeys } from "./changes.ts";
import {
  ConfigError,
  describeAt,
  type EntityConfig,
  type NamespaceConfig,
  type SubscriptionConfig,
  type TopicConfig,
} from "./config.ts";
import { fillLeftOpen } from "./left-open.ts";
import { allOf, at, batchesOf } from "./located.ts";

export type Outcome = "created" | "updated" | "unchanged";

interface PlannedSettings {
  /** Undefined for one that is new. */
  readonly previous: Partial<AnySettings> | undefined;
  readonly settings: Partial<AnySettings>;
  readonly outcome: Outcome;
}

/** Its outcome is that of its settings. What becomes of its keys depends on their history. */
export interface PlannedEntity extends PlannedSettings {
  readonly kind: EntityKind;
  readonly config: EntityConfig<AnySettings>;
  readonly storedKeys: readonly AuthorizationRule[];
  readonly subscriptions: readonly PlannedSubscription[];
}

/** A change to a rule counts as one to its subscription. */
export interface PlannedSubscription extends PlannedSettings {
  readonly topic: string;
  readonly config: SubscriptionConfig;
  /** A start reads them only if the file lists rules. */
  readonly storedRules: readonly RuleDefinition[];
}

export interface Plan {
  readonly namespace: string;
  readonly config: NamespaceConfig;
  readonly occasion: Occasion;
  readonly storedKeys: readonly AuthorizationRule[];
  readonly entities: readonly PlannedEntity[];
  readonly warnings: readonly string[];
}

const COMPLETERS = { queue: queueSettings, topic: topicSettings, relay: relaySettings };
const MOST_RULES_NAMED = 5;

/** Throws, with its line, what applying the file would be refused for. It changes nothing. The namespace need not exist. */
export class Planner {
  private readonly stored: NamespaceDefinition | null;
  private readonly targets: Set<string>;
  private readonly warnings: string[] = [];

  /** `goOn` may stop it by throwing. */
  constructor(
    private readonly catalog: Catalog,
    private readonly namespace: string,
    private readonly config: NamespaceConfig,
    private readonly occasion: Occasion,
    private readonly goOn: () => void = () => {},
  ) {
    const found = catalog.findNamespace(namespace);
    this.stored = found?.name === namespace ? found : null;
    this.targets = new Set([...config.queues, ...config.topics].map(({ name }) => nameKey(name)));
  }

  async plan(): Promise<Plan> {
    const { namespace, occasion, warnings } = this;
    const { omission } = this.config;
    if (occasion === "prune" && omission !== undefined) {
      const problem = `A prune could delete what is meant to stay, since ${omission.reason}. Nothing was changed.`;
      throw new ConfigError(omission.place, problem);
    }
    const config = await fillLeftOpen(this.catalog, namespace, this.config);
    const storedKeys = this.stored?.authorizationRules ?? [];
    await at(config, async () => checkKeys(storedKeys, config.authorizationRules, "namespace"));
    await at(config, () => this.catalog.admitKeys(namespace, config.authorizationRules));
    const entities: PlannedEntity[] = [];
    for (const kind of ["relay", "queue", "topic"] as const) {
      for (const batch of batchesOf<EntityConfig<AnySettings>>(config[`${kind}s`])) {
        this.goOn();
        entities.push(...(await allOf(batch.map((each) => at(each, () => this.planEntity(kind, each))))));
      }
    }
    await this.checkRoomFor(entities.filter(({ outcome }) => outcome === "created"));
    return { namespace, config, occasion, storedKeys, entities, warnings };
  }

  private async planEntity(kind: EntityKind, config: EntityConfig<AnySettings>): Promise<PlannedEntity> {
    const existing = await this.find(config.name);
    if (existing !== null && existing.kind !== kind) {
      throw new RefusalError("badArgument", `'${existing.name}' is a ${existing.kind}, not a ${kind}.`);
    }
    const previous = existing?.settings as AnySettings | undefined;
    const storedKeys = previous?.authorizationRules ?? [];
    const { authorizationRules = [] } = config.settings;
    checkKeys(storedKeys, authorizationRules, "entity");
    await this.checkTargets(config.settings);
    const context = { ...LENIENT, previous, premium: Boolean(this.stored?.premium) };
    const wanted = COMPLETERS[kind](keepingOperatorsWork(config.settings, previous ?? {}), context);
    const admitted = await this.catalog.admitSettings(config.name, { ...wanted, authorizationRules });
    const subscriptions =
      kind === "topic" ? await this.planSubscriptions(config as TopicConfig, existing as TopicDefinition | null) : [];
    const planned = { kind, config, previous, settings: admitted, storedKeys, subscriptions };
    if (previous === undefined) return { ...planned, outcome: "created" };
    const losesKeys = this.occasion === "prune" && unnamedKeys(authorizationRules, storedKeys).length > 0;
    const isSame = !losesKeys && isDeepStrictEqual({ ...admitted, authorizationRules: storedKeys }, previous);
    return { ...planned, outcome: isSame ? "unchanged" : "updated" };
  }

  private async planSubscriptions(topic: TopicConfig, stored: TopicDefinition | null): Promise<PlannedSubscription[]> {
    // Read first, so that what another node makes meanwhile is not counted as both held and added.
    let held = stored && (await this.catalog.subscriptions.counts(stored));
    const planned: PlannedSubscription[] = [];
    for (const batch of batchesOf(topic.subscriptions)) {
      this.goOn();
      const steps = await allOf(batch.map((each) => at(each, () => this.planSubscription(each, stored))));
      for (const { growth, ...step } of steps) {
        held = await at(step.config, async () => checkGrowth(topic.name, held, growth));
        planned.push({ topic: topic.name, ...step });
      }
    }
    return planned;
  }

  private async planSubscription(
    config: SubscriptionConfig,
    topic: TopicDefinition | null,
  ): Promise<Omit<PlannedSubscription, "topic"> & { growth: Growth }> {
    const { catalog, namespace, occasion } = this;
    await this.checkTargets(config.settings);
    const existing = topic && (await catalog.findSubscription(topic, config.name, { revalidate: true }));
    const previous = existing?.settings;
    const wanted = subscriptionSettings(keepingOperatorsWork(config.settings, previous ?? {}), { previous });
    const settings = await catalog.admitSettings(null, wanted);
    for (const rule of config.rules) await at(rule, () => catalog.admitRules([rule]));
    if (topic === null || existing === null) {
      const addedRules = config.rules.length > 0 ? config.rules : [CATCH_ALL];
      const growth = { subscriptions: 1, addedRules, removedRules: [] };
      return { config, previous, settings, storedRules: [], outcome: "created", growth };
    }
    const owner = { namespace, topic: topic.name, subscription: config.name };
    const rules =
      config.listsRules || occasion !== "start" ? await readAll((page) => catalog.rules.list(owner, page)) : [];
    const { put, dropsCatchAll, unnamed } = ruleChanges(config, rules, occasion);
    if (occasion === "import" && unnamed.length > 0) this.warnings.push(describeAt(config.place, keptRules(unnamed)));
    const losesRules = dropsCatchAll || (occasion === "prune" && unnamed.length > 0);
    const isSame = isDeepStrictEqual(settings, previous) && put.length === 0 && !losesRules;
    const replaced = new Set(put.map(({ name }) => nameKey(name)));
    const removedRules = rules.filter(({ name }) => replaced.has(nameKey(name)));
    const growth = { subscriptions: 0, addedRules: put, removedRules };
    return { config, previous, settings, storedRules: rules, outcome: isSame ? "unchanged" : "updated", growth };
  }

  private async checkTargets(settings: Partial<ReceiveSettings>): Promise<void> {
    // It refuses an address that is too long to keep.
    forwardingUrls(settings);
    for (const setting of FORWARDING_SETTINGS) {
      const name = normalizePath(settings[setting] ?? "");
      if (name === "" || this.targets.has(nameKey(name))) continue;
      const target = await this.find(name);
      if (target === null || target.kind === "relay") {
        throw new SettingError(setting, name, "a queue or topic of the same namespace");
      }
      this.targets.add(nameKey(name));
    }
  }

  private async checkRoomFor(created: readonly PlannedEntity[]): Promise<void> {
    const { catalog, namespace } = this;
    const quota = this.stored?.maxEntities ?? LIMITS.entitiesPerNamespace;
    const room = quota - created.length;
    if (created.length === 0) return;
    if (room >= 0 && (await catalog.entities.list(namespace, null, { skip: room, top: 1 })).length === 0) return;
    // By name, since another node may be making these very entities.
    const held = await readAll((page) => catalog.entities.list(namespace, null, page));
    const total = new Set([...held, ...created.map(({ config }) => config)].map(({ name }) => nameKey(name))).size;
    if (total <= quota) return;
    const problem = `The namespace '${namespace}' has a quota of ${quota} entities, and the file would bring it to ${total}.`;
    throw new ConfigError(this.config.place, problem);
  }

  private async find(name: string): Promise<EntityDefinition | null> {
    return this.stored && this.catalog.findEntity(this.namespace, name, { revalidate: true });
  }
}

/** A file deletes no key, so its own and the stored ones must fit together. */
function checkKeys(
  stored: readonly AuthorizationRule[],
  declared: readonly AuthorizationRule[],
  holder: "namespace" | "entity",
): void {
  if (stored.length === 0 || declared.length === 0) return;
  checkAuthorizationRules(
    declared.reduce((rules, rule) => withRule(rules, rule.keyName, rule), stored),
    holder,
  );
}

function keptRules(rules: readonly NewRule[]): string {
  const names = rules.slice(0, MOST_RULES_NAMED).map(({ name }) => `'${name}'`);
  const more = rules.length > names.length ? ` and ${rules.length - names.length} more` : "";
  return `Rules that the file does not name are kept, and go on selecting messages: ${names.join(", ")}${more}.`;
}
