import { describeRule, readRule } from "../../api/atom/rule-xml.ts";
import type { NewRule, RuleDefinition } from "../../model/definitions.ts";
import { entityNotFound } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { subscriptionPath } from "../../model/paths.ts";
import { revisionOf } from "../revisions.ts";
import type { Entry } from "./atom.ts";
import { type Answer, type Call, NO_SUCH_ENTITY, readDescription } from "./call.ts";
import { checkRuleElements } from "./check-rule-elements.ts";
import { readPage } from "./listing.ts";
import type { AtomResourceOf } from "./routes.ts";
import { findTopic, subscriptionName } from "./subscription-resource.ts";

function rulesPath(route: AtomResourceOf<"rules" | "rule">): string {
  return `${subscriptionPath(route.entity, route.subscription)}/Rules`;
}

function entryOf(route: AtomResourceOf<"rules" | "rule">, rule: RuleDefinition): Entry {
  const { name, createdAtMs } = rule;
  const path = `${rulesPath(route)}/${name}`;
  const described = { description: describeRule(rule), revision: revisionOf(rule) };
  return { path, title: name, author: null, createdAtMs, updatedAtMs: createdAtMs, ...described };
}

export async function listRules(call: Call, route: AtomResourceOf<"rules">): Promise<Answer> {
  const { items, next } = await readPage(call.parameters, {
    list: (page) => call.catalog.rules.list(subscriptionName(call, route), page),
  });
  return { feed: { title: "Rules", path: rulesPath(route), entries: items.map((rule) => entryOf(route, rule)), next } };
}

export async function getRule(call: Call, route: AtomResourceOf<"rule">): Promise<Answer> {
  if ((await findTopic(call, route.entity)) === null) return NO_SUCH_ENTITY;
  const rule = await call.catalog.rules.find(subscriptionName(call, route), route.rule);
  if (rule === null) throw entityNotFound(excerpt(`${rulesPath(route)}/${route.rule}`));
  return { entry: entryOf(route, rule) };
}

async function ruleIn(call: Call, route: AtomResourceOf<"rule">): Promise<NewRule> {
  const xml = await readDescription(call, "RuleDescription");
  checkRuleElements(xml);
  return readRule(xml, route.rule);
}

export async function createRule(call: Call, route: AtomResourceOf<"rule">): Promise<Answer> {
  const rule = await ruleIn(call, route);
  return { entry: entryOf(route, await call.catalog.rules.create(subscriptionName(call, route), rule)) };
}

export async function updateRule(call: Call, route: AtomResourceOf<"rule">): Promise<Answer> {
  const rule = await ruleIn(call, route);
  const updated = await call.catalog.rules.update(subscriptionName(call, route), rule, call.preconditions.checkChange);
  return { entry: entryOf(route, updated) };
}

export async function deleteRule(call: Call, route: AtomResourceOf<"rule">): Promise<Answer> {
  await call.catalog.rules.delete(subscriptionName(call, route), route.rule, call.preconditions.checkChange);
  return null;
}
