/** The subscriptions of topics, and their rules. */

import type { SubscriptionName } from "../../catalog/index.ts";
import { NO_STATS } from "../../entity-client/stats.ts";
import type { Right } from "../../model/authorization-rule.ts";
import {
  type NewRule,
  nameKey,
  type RuleDefinition,
  type SqlExpression,
  type SubscriptionDefinition,
  type TopicDefinition,
} from "../../model/definitions.ts";
import { entityNotFound } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { subscriptionPath } from "../../model/paths.ts";
import { readRuleProperties, textOf, writeRuleProperties } from "../../topology/arm/rule-properties.ts";
import { isCatchAll } from "../../topology/config.ts";
import type { ArmCall, ArmReply, ArmRoute } from "./call.ts";
import { authorizeEntity, createOrUpdate, deleted, entityIdPath, entityPath, requireEntity } from "./entity-scope.ts";
import { describeCounts, describeSettings, readSettings } from "./entity-settings.ts";
import { describeChild, type NamespaceScope, timesOf } from "./namespace-scope.ts";
import { PAGE_QUERY, pageOf } from "./paging.ts";
import { readProperties } from "./request-body.ts";

interface TopicScope {
  readonly scope: NamespaceScope;
  readonly topic: TopicDefinition;
  readonly owner: SubscriptionName;
}

async function authorize(call: ArmCall, right: Right): Promise<TopicScope> {
  const named = await authorizeEntity(call, "topic", right);
  const topic = await requireEntity(call, named, "topic");
  const owner = { namespace: named.namespace, topic: topic.name, subscription: call.parameter("topicSubscription") };
  return { scope: named.scope, topic, owner };
}

async function describeAll(
  call: ArmCall,
  { scope, topic }: TopicScope,
  subscriptions: readonly SubscriptionDefinition[],
): Promise<object[]> {
  const names = subscriptions.map(({ name }) => name);
  const stats = await call.inventory.statsOf(topic, names);
  return subscriptions.map((subscription) =>
    describeChild(scope, [...entityIdPath(topic), "subscriptions", subscription.name], {
      ...describeSettings(scope, "subscription", subscription.settings),
      isClientAffine: false,
      ...timesOf(subscription),
      ...describeCounts(stats && (stats.subscriptions.get(nameKey(subscription.name)) ?? NO_STATS)),
    }),
  );
}

async function listSubscriptions(call: ArmCall): Promise<ArmReply> {
  const found = await authorize(call, "View");
  return pageOf(
    call,
    (page) => call.catalog.subscriptions.list(found.topic, page),
    (subscriptions) => describeAll(call, found, subscriptions),
  );
}

async function getSubscription(call: ArmCall): Promise<ArmReply> {
  const found = await authorize(call, "View");
  const { topic, owner } = found;
  const subscription = await call.catalog.findSubscription(topic, owner.subscription, { stored: true });
  if (subscription === null) throw entityNotFound(subscriptionPath(topic.name, owner.subscription));
  return { body: (await describeAll(call, found, [subscription]))[0] };
}

async function putSubscription(call: ArmCall): Promise<ArmReply> {
  const { catalog } = call;
  const found = await authorize(call, "Manage");
  const { scope, topic, owner } = found;
  const settingsAfter = await readSettings(call, scope, "subscription");
  const exists = (await catalog.findSubscription(topic, owner.subscription, { stored: true })) !== null;
  if (exists) call.entry?.note({ action: "updateEntity" });
  const subscription = await createOrUpdate(
    exists,
    () => catalog.subscriptions.create(owner, settingsAfter({})),
    () => catalog.subscriptions.update(owner, settingsAfter),
  );
  return { body: (await describeAll(call, found, [subscription]))[0] };
}

async function deleteSubscription(call: ArmCall): Promise<ArmReply> {
  const { owner } = await authorize(call, "Manage");
  return deleted(() => call.catalog.subscriptions.delete(owner));
}

function describeRule({ scope, topic, owner }: TopicScope, rule: RuleDefinition): object {
  const path = [...entityIdPath(topic), "subscriptions", owner.subscription, "rules", rule.name];
  return describeChild(scope, path, writeRuleProperties(rule));
}

async function listRules(call: ArmCall): Promise<ArmReply> {
  const found = await authorize(call, "View");
  return pageOf(
    call,
    (page) => call.catalog.rules.list(found.owner, page),
    (rules) => rules.map((rule) => describeRule(found, rule)),
  );
}

async function getRule(call: ArmCall): Promise<ArmReply> {
  const found = await authorize(call, "View");
  const { topic, subscription } = found.owner;
  const name = call.parameter("rule");
  const rule = await call.catalog.rules.find(found.owner, name);
  if (rule === null) throw entityNotFound(`${subscriptionPath(topic, subscription)}/Rules/${excerpt(name)}`);
  return { body: describeRule(found, rule) };
}

/** A client that sends back what it read must not take away the parameters and types that it was never shown. */
function keepingUnshown(asked: NewRule, current: RuleDefinition | null): NewRule {
  const keep = <Sql extends SqlExpression>(sql: Sql, before: SqlExpression | null | undefined): Sql =>
    sql.expression === before?.expression ? { ...sql, parameters: before.parameters } : sql;
  const { name, filter } = asked;
  const action = asked.action && keep(asked.action, current?.action);
  if (filter.kind === "sql" && current?.filter.kind === "sql")
    return { name, action, filter: keep(filter, current.filter) };
  if (filter.kind !== "correlation" || current?.filter.kind !== "correlation") return { name, action, filter };
  const before = new Map(current.filter.properties);
  const properties = filter.properties.map(([key, value]) => {
    const typed = before.get(key);
    return [key, typed !== undefined && textOf(typed) === value.value ? typed : value] as const;
  });
  return { name, action, filter: { ...filter, properties } };
}

/** As on Azure, a new rule takes the place of the one that lets every message in. Templates count on that. */
async function putRule(call: ArmCall): Promise<ArmReply> {
  const { rules } = call.catalog;
  const found = await authorize(call, "Manage");
  const asked = { name: call.parameter("rule"), ...readRuleProperties(await readProperties(call)) };
  const rule = keepingUnshown(asked, await rules.find(found.owner, asked.name));
  return { body: describeRule(found, await rules.put(found.owner, rule, () => {}, isCatchAll)) };
}

async function deleteRule(call: ArmCall): Promise<ArmReply> {
  const { owner } = await authorize(call, "Manage");
  return deleted(() => call.catalog.rules.delete(owner, call.parameter("rule")));
}

const LIST = `${entityPath("topic")}/subscriptions`;
const ONE = `${LIST}/{topicSubscription}`;

export const TOPIC_SUBSCRIPTION_ROUTES: readonly ArmRoute[] = [
  { method: "GET", path: LIST, query: PAGE_QUERY, handle: listSubscriptions },
  { method: "GET", path: ONE, handle: getSubscription },
  { method: "PUT", path: ONE, action: "createEntity", handle: putSubscription },
  { method: "DELETE", path: ONE, action: "deleteEntity", handle: deleteSubscription },
  { method: "GET", path: `${ONE}/rules`, query: PAGE_QUERY, handle: listRules },
  { method: "GET", path: `${ONE}/rules/{rule}`, handle: getRule },
  { method: "PUT", path: `${ONE}/rules/{rule}`, action: "putRule", handle: putRule },
  { method: "DELETE", path: `${ONE}/rules/{rule}`, action: "deleteRule", handle: deleteRule },
];
