import type { Page } from "../base/pages.ts";
import { randomId } from "../base/runtime.ts";
import {
  DEFAULT_RULE_NAME,
  type NewRule,
  nameKey,
  type SubscriptionDefinition,
  type TopicChange,
  type TopicDefinition,
} from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { checkName } from "../model/names.ts";
import { subscriptionPath } from "../model/paths.ts";
import type { SubscriptionSettings } from "../model/setting-table.ts";
import { subscriptionSettings } from "../model/settings.ts";
import type { TopicCounts } from "../store/gateway-store.ts";
import { alreadyExists, type CatalogContext, reading } from "./context.ts";
import { checkForwarding, forwardingUrls } from "./forwarding.ts";
import { defineRule, ruleChange, type SubscriptionName } from "./rules.ts";
import { changeTopic, checkQuotas, requireSubscription, storedSubscription } from "./topic-change.ts";
import { admitRules, admitSettings } from "./upgrade-gate.ts";

const MATCH_ALL: NewRule = { name: DEFAULT_RULE_NAME, filter: { kind: "true" }, action: null };

function subscriptionChange(subscriptionId: string, definition: SubscriptionDefinition | null): TopicChange {
  return { part: "subscription", subscriptionId, definition };
}

export class Subscriptions {
  constructor(private readonly context: CatalogContext) {}

  list(topic: TopicDefinition, page: Page): Promise<readonly SubscriptionDefinition[]> {
    const { store, logger } = this.context;
    return reading(logger, store.definitions.listSubscriptions(topic.namespace, topic.id, page));
  }

  counts(topic: TopicDefinition): Promise<TopicCounts> {
    const { store, logger } = this.context;
    return reading(logger, store.definitions.topicCounts(topic.namespace, topic.id));
  }

  /** The subscription and its first rules come into being together. By default it takes every message. */
  async create(
    { namespace, topic: topicName, subscription: name }: SubscriptionName,
    asked: Partial<SubscriptionSettings> = {},
    firstRules: readonly NewRule[] = [MATCH_ALL],
  ): Promise<SubscriptionDefinition> {
    const { context } = this;
    checkName("subscription", name);
    const settings = await admitSettings(context, null, subscriptionSettings(asked));
    const rules = firstRules.map((rule) => defineRule(context, namespace, rule));
    if (new Set(rules.map((rule) => nameKey(rule.name))).size < rules.length) {
      throw new RefusalError("badArgument", `Two rules of the subscription '${name}' have the same name.`);
    }
    return changeTopic(context, namespace, topicName, async (topic) => {
      if ((await storedSubscription(context, topic, name)) !== null)
        throw alreadyExists(subscriptionPath(topic.name, name));
      await checkForwarding(context, topic.namespace, settings, {});
      await admitRules(context, rules);
      await checkQuotas(context, topic, { subscriptions: 1, addedRules: rules, removedRules: [] });
      const nowMs = context.runtime.namespaceClocks.nowMs(topic.namespace);
      const id = randomId(context.runtime.random);
      const definition = { id, name, settings, createdAtMs: nowMs, updatedAtMs: nowMs, ...forwardingUrls(asked) };
      const changes = [subscriptionChange(id, definition), ...rules.map((rule) => ruleChange(id, rule.name, rule))];
      return { changes, result: definition };
    });
  }

  /** `change` gives all of the new settings, as in `Entities.update`. */
  update(
    { namespace, topic: topicName, subscription: name }: SubscriptionName,
    change: (current: SubscriptionSettings, definition: SubscriptionDefinition) => Partial<SubscriptionSettings>,
  ): Promise<SubscriptionDefinition> {
    const { context } = this;
    return changeTopic(context, namespace, topicName, async (topic) => {
      const current = await requireSubscription(context, topic, name);
      const previous = current.settings;
      const asked = change(previous, current);
      const settings = await admitSettings(context, null, subscriptionSettings(asked, { previous }));
      await checkForwarding(context, topic.namespace, settings, { previous });
      const definition = {
        ...current,
        ...forwardingUrls(asked, current),
        settings,
        updatedAtMs: context.runtime.namespaceClocks.nowMs(topic.namespace),
      };
      return { changes: [subscriptionChange(current.id, definition)], result: definition };
    });
  }

  /** `check` is as in `Entities.delete`. */
  delete(
    { namespace, topic: topicName, subscription: name }: SubscriptionName,
    check?: (current: SubscriptionDefinition) => void,
  ): Promise<void> {
    return changeTopic(this.context, namespace, topicName, async (topic) => {
      const current = await requireSubscription(this.context, topic, name);
      check?.(current);
      return { changes: [subscriptionChange(current.id, null)], result: undefined };
    });
  }

  /** False, with nothing deleted, unless the topic is still at this version. */
  deleteIfUnchanged(seen: TopicDefinition, subscriptions: readonly SubscriptionDefinition[]): Promise<boolean> {
    return changeTopic(this.context, seen.namespace, seen.name, async (topic) => {
      const unchanged = topic.id === seen.id && topic.version === seen.version;
      return {
        changes: unchanged ? subscriptions.map(({ id }) => subscriptionChange(id, null)) : [],
        result: unchanged,
      };
    });
  }
}
