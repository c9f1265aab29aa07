import type { RuleDefinition, SubscriptionDefinition, TopicChange, TopicDefinition } from "../model/definitions.ts";
import { entityNotFound, RefusalError } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import { isValidName } from "../model/names.ts";
import { subscriptionPath } from "../model/paths.ts";
import type { TopicCounts } from "../store/gateway-store.ts";
import { type CatalogContext, reading, requireNamespace, writing } from "./context.ts";
import { requireEntity, turnOf } from "./entities.ts";
import { CONFLICT } from "./serial.ts";

export interface Decision<T> {
  readonly changes: readonly TopicChange[];
  readonly result: T;
}

/**
 * Changes a topic's subscriptions or rules, as its next version. What `decide` reads is covered by that version, so
 * its checks still hold when the write succeeds; if the write loses to another node's, it decides again.
 */
export async function changeTopic<T>(
  context: CatalogContext,
  namespaceName: string,
  topicName: string,
  decide: (topic: TopicDefinition) => Promise<Decision<T>>,
): Promise<T> {
  const { store, cache, owners, logger } = context;
  const namespace = requireNamespace(context, namespaceName).name;
  const { changed, result } = await context.changes.run(turnOf(namespace, topicName), async () => {
    const topic = await requireEntity(context, namespace, topicName, "topic");
    const { changes, result } = await decide(topic);
    if (changes.length === 0) return { changed: topic, result };
    const changed = { ...topic, version: topic.version + 1 };
    if (!(await writing(logger, store.definitions.updateEntity(changed, changes, context.recorder)))) return CONFLICT;
    cache.noteWrite(changed, false);
    cache.noteTopicChanges(changed, changes);
    return { changed, result };
  });
  await owners.sync(changed);
  return result;
}

export async function storedSubscription(
  { cache, logger }: CatalogContext,
  topic: TopicDefinition,
  name: string,
): Promise<SubscriptionDefinition | null> {
  return isValidName("subscription", name) ? reading(logger, cache.loadSubscription(topic, name)) : null;
}

export async function requireSubscription(
  context: CatalogContext,
  topic: TopicDefinition,
  name: string,
): Promise<SubscriptionDefinition> {
  const subscription = await storedSubscription(context, topic, name);
  if (subscription === null) throw entityNotFound(subscriptionPath(topic.name, name));
  return subscription;
}

const QUOTAS: ReadonlyArray<readonly [count: keyof TopicCounts, limit: number, things: string]> = [
  ["subscriptions", LIMITS.subscriptionsPerTopic, "subscriptions"],
  ["sqlFilters", LIMITS.sqlFiltersPerTopic, "SQL filters"],
  ["correlationFilters", LIMITS.correlationFiltersPerTopic, "correlation filters"],
];

type Filtered = Pick<RuleDefinition, "filter">;

export interface Growth {
  readonly subscriptions: number;
  readonly addedRules: readonly Filtered[];
  readonly removedRules: readonly Filtered[];
}

export async function checkQuotas(context: CatalogContext, topic: TopicDefinition, growth: Growth): Promise<void> {
  const held = await reading(context.logger, context.store.definitions.topicCounts(topic.namespace, topic.id));
  checkGrowth(topic.name, held, growth);
}

/** Gives what the topic would hold. One that is not made yet holds null. */
export function checkGrowth(topicName: string, held: TopicCounts | null, growth: Growth): TopicCounts {
  const { addedRules, removedRules } = growth;
  const correlations = (rules: readonly Filtered[]): number =>
    rules.filter((rule) => rule.filter.kind === "correlation").length;
  const correlationFilters = correlations(addedRules) - correlations(removedRules);
  const sqlFilters = addedRules.length - removedRules.length - correlationFilters;
  const added: TopicCounts = { subscriptions: growth.subscriptions, sqlFilters, correlationFilters };
  const after = { ...added };
  for (const [count, limit, things] of QUOTAS) {
    after[count] += held?.[count] ?? 0;
    if (added[count] > 0 && after[count] > limit) {
      throw new RefusalError("quotaExceeded", `The topic '${topicName}' has reached its quota of ${limit} ${things}.`);
    }
  }
  return after;
}
