/** What a namespace holds and a file lacks, and its deletion. */

import { readAll } from "../base/pages.ts";
import type { Catalog } from "../catalog/index.ts";
import {
  type EntityDefinition,
  FORWARDING_SETTINGS,
  nameKey,
  type RuleDefinition,
  type SubscriptionDefinition,
  type TopicDefinition,
} from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { withRule } from "../model/keys.ts";
import { normalizePath } from "../model/paths.ts";
import { SettingError } from "../model/settings.ts";
import { LENIENT, unnamedKeys, unnamedRules } from "./changes.ts";
import { at } from "./located.ts";
import type { Plan, PlannedEntity } from "./plan.ts";

export type Leftover =
  | { readonly kind: "entity"; readonly entity: EntityDefinition }
  | {
      readonly kind: "subscription";
      readonly entity: TopicDefinition;
      readonly subscription: SubscriptionDefinition;
      /** The file lacks its topic too. */
      readonly goesWithTopic: boolean;
    }
  | {
      readonly kind: "rule";
      readonly entity: TopicDefinition;
      readonly subscription: SubscriptionDefinition;
      readonly rule: RuleDefinition;
    }
  /** Without an entity, it is the namespace's. */
  | { readonly kind: "key"; readonly entity: EntityDefinition | null; readonly keyName: string };

/** In order of name. A relay that a listener made goes by itself, so it is none. `goOn` may stop it by throwing. */
export async function findLeftovers(catalog: Catalog, plan: Plan, goOn: () => void): Promise<Leftover[]> {
  const planned = new Map(plan.entities.map((each) => [nameKey(each.config.name), each]));
  const leftovers: Leftover[] = [];
  for (const entity of await readAll((page) => catalog.entities.list(plan.namespace, null, page))) {
    if (plan.config.cannotHold?.includes(entity.kind)) continue;
    const named = planned.get(nameKey(entity.name));
    if (named !== undefined) {
      for (const keyName of unnamedKeys(named.config.settings.authorizationRules, named.storedKeys))
        leftovers.push({ kind: "key", entity, keyName });
    } else if (entity.kind !== "relay" || !entity.settings.dynamic) leftovers.push({ kind: "entity", entity });
    if (entity.kind !== "topic") continue;
    goOn();
    const stored = await readAll((page) => catalog.subscriptions.list(entity, page));
    for (const leftover of leftoversOfTopic(plan, entity, stored, named)) leftovers.push(leftover);
  }
  for (const keyName of unnamedKeys(plan.config.authorizationRules, plan.storedKeys))
    leftovers.push({ kind: "key", entity: null, keyName });
  if (plan.occasion === "prune") await checkTargetsStay(plan, new Set(planned.keys()));
  return leftovers;
}

function* leftoversOfTopic(
  { occasion }: Plan,
  entity: TopicDefinition,
  stored: readonly SubscriptionDefinition[],
  topic: PlannedEntity | undefined,
): Generator<Leftover> {
  const planned = new Map(topic?.subscriptions.map((each) => [nameKey(each.config.name), each]));
  for (const subscription of stored) {
    const named = planned.get(nameKey(subscription.name));
    if (named === undefined) yield { kind: "subscription", entity, subscription, goesWithTopic: topic === undefined };
    else
      for (const rule of unnamedRules(named.config, named.storedRules, occasion))
        yield { kind: "rule", entity, subscription, rule };
  }
}

async function checkTargetsStay({ entities }: Plan, staying: ReadonlySet<string>): Promise<void> {
  for (const { config } of entities.flatMap((entity) => [entity, ...entity.subscriptions])) {
    for (const setting of FORWARDING_SETTINGS) {
      const target = normalizePath(config.settings[setting] ?? "");
      if (target === "" || staying.has(nameKey(target))) continue;
      const allowed = "a queue or topic of the file, since pruning deletes the others";
      await at(config, () => Promise.reject(new SettingError(setting, target, allowed)));
    }
  }
}

/** Tells it from anything that is made later under the same name. */
export function identityOf(leftover: Leftover): string {
  const entity = leftover.entity?.id ?? "";
  switch (leftover.kind) {
    case "entity":
      return entity;
    case "subscription":
      return leftover.subscription.id;
    case "rule":
      return `${leftover.subscription.id}/${leftover.rule.name}`;
    case "key":
      return `${entity}/${leftover.keyName}`;
  }
}

/** One that has gone meanwhile is as good as deleted, and what has taken its name stays. */
export async function deleteLeftover(catalog: Catalog, namespace: string, leftover: Leftover): Promise<void> {
  try {
    await remove(catalog, namespace, leftover);
  } catch (error) {
    if (!(error instanceof RefusalError && error.kind === "entityNotFound")) throw error;
  }
}

function remove(catalog: Catalog, namespace: string, leftover: Leftover): Promise<unknown> {
  const isStill =
    (seen: { readonly id: string }) =>
    (current: { readonly id: string }): void => {
      if (current.id !== seen.id) throw new RefusalError("entityNotFound", "It has been made anew.");
    };
  if (leftover.kind === "entity")
    return catalog.entities.delete(namespace, leftover.entity.name, isStill(leftover.entity));
  if (leftover.kind === "key") {
    const { entity, keyName } = leftover;
    if (entity === null) return catalog.namespaces.changeRule(namespace, keyName, () => null);
    return catalog.entities.update(
      namespace,
      entity.kind,
      entity.name,
      (current) => ({ ...current, authorizationRules: withRule(current.authorizationRules, keyName, null) }),
      LENIENT,
    );
  }
  const owner = { namespace, topic: leftover.entity.name, subscription: leftover.subscription.name };
  if (leftover.kind === "rule") return catalog.rules.delete(owner, leftover.rule.name);
  return leftover.goesWithTopic
    ? Promise.resolve()
    : catalog.subscriptions.delete(owner, isStill(leftover.subscription));
}
