import type { Page } from "../base/pages.ts";
import {
  DEFAULT_RULE_NAME,
  type NewRule,
  nameKey,
  type RuleDefinition,
  type SubscriptionDefinition,
  type TopicChange,
  type TopicDefinition,
} from "../model/definitions.ts";
import { entityNotFound } from "../model/errors.ts";
import { checkName, isValidName } from "../model/names.ts";
import { subscriptionPath } from "../model/paths.ts";
import { alreadyExists, type CatalogContext, reading } from "./context.ts";
import { requireEntity } from "./entities.ts";
import { changeTopic, checkQuotas, requireSubscription } from "./topic-change.ts";
import { admitRules } from "./upgrade-gate.ts";

export interface SubscriptionName {
  readonly namespace: string;
  readonly topic: string;
  readonly subscription: string;
}

export function defineRule(
  context: CatalogContext,
  namespace: string,
  { name, filter, action }: NewRule,
): RuleDefinition {
  checkName("rule", name);
  context.checkRule({ filter, action });
  return { name, filter, action, createdAtMs: context.runtime.namespaceClocks.nowMs(namespace) };
}

export function ruleChange(subscriptionId: string, name: string, definition: RuleDefinition | null): TopicChange {
  return { part: "rule", subscriptionId, ruleKey: nameKey(name), definition };
}

/** The rules of subscriptions. Every method refuses with `entityNotFound` if the subscription does not exist. */
export class Rules {
  constructor(private readonly context: CatalogContext) {}

  async list(owner: SubscriptionName, page: Page): Promise<readonly RuleDefinition[]> {
    const { store, logger } = this.context;
    const topic = await requireEntity(this.context, owner.namespace, owner.topic, "topic");
    const { id } = await requireSubscription(this.context, topic, owner.subscription);
    return reading(logger, store.definitions.listRules(topic.namespace, topic.id, id, page));
  }

  async find(owner: SubscriptionName, name: string): Promise<RuleDefinition | null> {
    const topic = await requireEntity(this.context, owner.namespace, owner.topic, "topic");
    return this.stored(topic, await requireSubscription(this.context, topic, owner.subscription), name);
  }

  async create(owner: SubscriptionName, rule: NewRule): Promise<RuleDefinition> {
    const definition = defineRule(this.context, owner.namespace, rule);
    return this.change(owner, rule.name, (current, path) => {
      if (current !== null) throw alreadyExists(path);
      return definition;
    });
  }

  /**
   * Creates the rule or replaces it, unless `check` throws on seeing what is there. With a new rule, `$Default` goes in
   * the same write if `displaces` says so.
   */
  async put(
    owner: SubscriptionName,
    rule: NewRule,
    check: (current: RuleDefinition | null) => void,
    displaces?: (defaultRule: RuleDefinition) => boolean,
  ): Promise<RuleDefinition> {
    const definition = defineRule(this.context, owner.namespace, rule);
    const decide = (current: RuleDefinition | null): RuleDefinition => {
      check(current);
      return current === null ? definition : { ...current, filter: definition.filter, action: definition.action };
    };
    return this.change(owner, rule.name, decide, displaces);
  }

  /** Here and in `delete`, `check` may refuse the change on seeing the rule that would go. */
  async update(
    owner: SubscriptionName,
    rule: NewRule,
    check?: (current: RuleDefinition) => void,
  ): Promise<RuleDefinition> {
    const { filter, action } = defineRule(this.context, owner.namespace, rule);
    return this.change(owner, rule.name, (current, path) => {
      if (current === null) throw entityNotFound(path);
      check?.(current);
      return { ...current, filter, action };
    });
  }

  async delete(owner: SubscriptionName, name: string, check?: (current: RuleDefinition) => void): Promise<void> {
    await this.change(owner, name, (current, path) => {
      if (current === null) throw entityNotFound(path);
      check?.(current);
      return null;
    });
  }

  private change<Next extends RuleDefinition | null>(
    owner: SubscriptionName,
    name: string,
    decide: (current: RuleDefinition | null, path: string) => Next,
    displaces?: (defaultRule: RuleDefinition) => boolean,
  ): Promise<Next> {
    return changeTopic(this.context, owner.namespace, owner.topic, async (topic) => {
      const subscription = await requireSubscription(this.context, topic, owner.subscription);
      const current = await this.stored(topic, subscription, name);
      const next = decide(current, `${subscriptionPath(topic.name, subscription.name)}/Rules/${name}`);
      const defaultRule = displaces && current === null && (await this.stored(topic, subscription, DEFAULT_RULE_NAME));
      const displaced = defaultRule && displaces(defaultRule) ? [defaultRule] : [];
      if (next !== null) {
        await admitRules(this.context, [next]);
        const removedRules = current === null ? displaced : [current];
        await checkQuotas(this.context, topic, { subscriptions: 0, addedRules: [next], removedRules });
      }
      const removals = displaced.map((rule) => ruleChange(subscription.id, rule.name, null));
      return { changes: [ruleChange(subscription.id, name, next), ...removals], result: next };
    });
  }

  private async stored(
    topic: TopicDefinition,
    { id }: SubscriptionDefinition,
    name: string,
  ): Promise<RuleDefinition | null> {
    const { store, logger } = this.context;
    if (!isValidName("rule", name)) return null;
    return reading(logger, store.definitions.findRule(topic.namespace, topic.id, id, name));
  }
}
