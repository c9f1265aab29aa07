import { readSettings, settingsToKeep } from "../../api/atom/read-settings.ts";
import { describeRule, readRule } from "../../api/atom/rule-xml.ts";
import type { SubscriptionName } from "../../catalog/index.ts";
import type { EntityStats } from "../../entity-client/stats.ts";
import {
  DEFAULT_RULE_NAME,
  type NewRule,
  nameKey,
  type SubscriptionDefinition,
  type TopicDefinition,
} from "../../model/definitions.ts";
import { entityNotFound } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { subscriptionPath } from "../../model/paths.ts";
import type { AnySettings } from "../../model/setting-table.ts";
import { badXml } from "../../text/xml-reader.ts";
import { revisionOf } from "../revisions.ts";
import { apiVersionOf, type Entry } from "./atom.ts";
import { type Answer, authorizeForwarding, type Call, NO_SUCH_ENTITY, readDescription, unlessRefused } from "./call.ts";
import { checkElements } from "./check-elements.ts";
import { checkRuleElements } from "./check-rule-elements.ts";
import { describeSubscription, UNUSED, type Usage } from "./descriptions.ts";
import { readPage } from "./listing.ts";
import type { AtomResourceOf } from "./routes.ts";

export function subscriptionName(
  { grant }: Call,
  route: AtomResourceOf<"subscription" | "rules" | "rule">,
): SubscriptionName {
  return { namespace: grant.namespace, topic: route.entity, subscription: route.subscription };
}

export async function findTopic({ catalog, grant }: Call, name: string): Promise<TopicDefinition | null> {
  const entity = await catalog.findEntity(grant.namespace, name, { stored: true });
  return entity?.kind === "topic" ? entity : null;
}

/** On Azure, unlike a queue, a subscription has been accessed from the moment that it is made. */
function unused({ createdAtMs }: SubscriptionDefinition): Usage {
  return { ...UNUSED, accessedAtMs: createdAtMs };
}

function usageIn(stats: EntityStats | null, subscription: SubscriptionDefinition): Usage | null {
  if (stats === null) return null;
  const own = stats.subscriptions.get(nameKey(subscription.name));
  const accessedAtMs = own?.accessedAtMs ?? subscription.createdAtMs;
  return { ...UNUSED, ...own, accessedAtMs, availability: stats.availability };
}

function entryOf(call: Call, topicName: string, subscription: SubscriptionDefinition, usage: Usage | null): Entry {
  const { name, createdAtMs, updatedAtMs } = subscription;
  const description = describeSubscription(subscription, usage, call.context.baseUrl);
  const path = subscriptionPath(topicName, name);
  return { path, title: name, author: null, createdAtMs, updatedAtMs, description, revision: revisionOf(subscription) };
}

export async function listSubscriptions(call: Call, route: AtomResourceOf<"subscriptions">): Promise<Answer> {
  const topic = await findTopic(call, route.entity);
  if (topic === null) throw entityNotFound(excerpt(route.entity));
  const usagesOf = async (subscriptions: readonly SubscriptionDefinition[]): Promise<Array<Usage | null>> => {
    const names = subscriptions.map(({ name }) => name);
    const stats = await unlessRefused(call.entities.stats(topic, names));
    return subscriptions.map((subscription) => usageIn(stats, subscription));
  };
  const { items, next } = await readPage(call.parameters, {
    list: (page) => call.catalog.subscriptions.list(topic, page),
    usagesOf,
  });
  const usages = await usagesOf(items);
  const entries = items.map((subscription, index) => entryOf(call, topic.name, subscription, usages[index] ?? null));
  return { feed: { title: "Subscriptions", path: `${topic.name}/Subscriptions`, entries, next } };
}

export async function getSubscription(call: Call, route: AtomResourceOf<"subscription">): Promise<Answer> {
  const topic = await findTopic(call, route.entity);
  if (topic === null) return NO_SUCH_ENTITY;
  const subscription = await call.catalog.findSubscription(topic, route.subscription, { stored: true });
  if (subscription === null) throw entityNotFound(excerpt(subscriptionPath(topic.name, route.subscription)));
  const stats = await call.entities.stats(topic, [subscription.name]);
  return { entry: entryOf(call, topic.name, subscription, usageIn(stats, subscription)) };
}

async function readSubscription(call: Call): Promise<{ asked: Partial<AnySettings>; rule: NewRule | undefined }> {
  const xml = await readDescription(call, "SubscriptionDescription");
  checkElements(xml, "subscription");
  const asked = readSettings(xml);
  await authorizeForwarding(call, asked);
  const rule = xml.child("DefaultRuleDescription");
  if (rule !== undefined) checkRuleElements(rule);
  return { asked, rule: rule && readRule(rule, rule.word("Name") ?? DEFAULT_RULE_NAME) };
}

/** The older .NET client and Go can repeat in an update the rule that the subscription was made with. */
async function checkRuleIsUnchanged(call: Call, owner: SubscriptionName, asked: NewRule | undefined): Promise<void> {
  if (asked === undefined) return;
  const stored = await call.catalog.rules.find(owner, asked.name);
  if (stored !== null && describeRule({ ...stored, ...asked, name: stored.name }) === describeRule(stored)) return;
  throw badXml("DefaultRuleDescription cannot change the rules of a subscription that exists. Change the rule itself.");
}

export async function createSubscription(call: Call, route: AtomResourceOf<"subscription">): Promise<Answer> {
  const { asked, rule } = await readSubscription(call);
  const subscription = await call.catalog.subscriptions.create(subscriptionName(call, route), asked, rule && [rule]);
  return { entry: entryOf(call, route.entity, subscription, unused(subscription)) };
}

export async function updateSubscription(call: Call, route: AtomResourceOf<"subscription">): Promise<Answer> {
  const { asked, rule } = await readSubscription(call);
  const owner = subscriptionName(call, route);
  await checkRuleIsUnchanged(call, owner, rule);
  const subscription = await call.catalog.subscriptions.update(owner, (current, definition) => {
    call.preconditions.checkChange(definition);
    return { ...settingsToKeep("subscription", current, apiVersionOf(call.parameters)), ...asked };
  });
  const topic = call.catalog.cachedEntity(call.grant.namespace, route.entity);
  const stats = topic?.kind === "topic" ? await unlessRefused(call.entities.stats(topic, [subscription.name])) : null;
  return { entry: entryOf(call, route.entity, subscription, usageIn(stats, subscription)) };
}

export async function deleteSubscription(call: Call, route: AtomResourceOf<"subscription">): Promise<Answer> {
  await call.catalog.subscriptions.delete(subscriptionName(call, route), call.preconditions.checkChange);
  return null;
}
