/** Fills in what a template leaves open, from what is stored: its keys' secrets, and the settings of parents it only implies. */

import { randomBytes } from "node:crypto";
import type { Catalog } from "../catalog/index.ts";
import type { AuthorizationRule } from "../model/authorization-rule.ts";
import { checkAuthorizationRules, completeRule, findAuthorizationRule } from "../model/keys.ts";
import type { AnySettings } from "../model/setting-table.ts";
import { checked } from "./checked.ts";
import { type EntityConfig, type FilePosition, type NamespaceConfig, NO_SECRET, type TopicConfig } from "./config.ts";

import { allOf, batchesOf } from "./located.ts";

const RANDOM = { bytes: randomBytes, fraction: Math.random };

const lacksSecrets = ({ primaryKey }: AuthorizationRule): boolean => primaryKey === NO_SECRET;

/** A template's keys are only names and rights, so to have it is not to have them. */
export function holdsSecrets({ authorizationRules, queues, topics, relays }: NamespaceConfig): boolean {
  const ofEntities = [...queues, ...topics, ...relays].flatMap(({ settings }) => settings.authorizationRules ?? []);
  return ![...authorizationRules, ...ofEntities].every(lacksSecrets);
}

function withSecrets(
  declared: readonly AuthorizationRule[],
  stored: readonly AuthorizationRule[],
  holder: "namespace" | "entity",
  place: FilePosition,
): readonly AuthorizationRule[] {
  if (!declared.some(lacksSecrets)) return declared;
  const rules = declared.map((rule) => {
    const { keyName, rights } = rule;
    return lacksSecrets(rule)
      ? completeRule({ keyName, rights }, findAuthorizationRule(stored, keyName), RANDOM)
      : rule;
  });
  checked(place, () => checkAuthorizationRules(rules, holder));
  return rules;
}

/** The namespace need not exist. */
export async function fillLeftOpen(
  catalog: Catalog,
  namespace: string,
  config: NamespaceConfig,
): Promise<NamespaceConfig> {
  const found = catalog.findNamespace(namespace);
  const stored = found?.name === namespace ? found : null;
  const find = async (name: string): ReturnType<Catalog["findEntity"]> =>
    stored && catalog.findEntity(namespace, name, { revalidate: true });

  const fillEntity = async <Entity extends EntityConfig<AnySettings>>(entity: Entity): Promise<Entity> => {
    const keys = entity.settings.authorizationRules ?? [];
    if (!entity.isImplied && !keys.some(lacksSecrets)) return entity;
    const held = (await find(entity.name))?.settings;
    const authorizationRules = withSecrets(keys, held?.authorizationRules ?? [], "entity", entity.place);
    return { ...entity, settings: { ...(entity.isImplied ? held : entity.settings), authorizationRules } };
  };
  const fillTopic = async (topic: TopicConfig): Promise<TopicConfig> => {
    const held = topic.subscriptions.some(({ isImplied }) => isImplied) ? await find(topic.name) : null;
    const subscriptions = await inTurn(topic.subscriptions, async (each) => {
      if (!each.isImplied || held?.kind !== "topic") return each;
      return {
        ...each,
        settings: (await catalog.findSubscription(held, each.name, { revalidate: true }))?.settings ?? {},
      };
    });
    return { ...(await fillEntity(topic)), subscriptions };
  };
  return {
    ...config,
    authorizationRules: withSecrets(
      config.authorizationRules,
      stored?.authorizationRules ?? [],
      "namespace",
      config.place,
    ),
    queues: await inTurn(config.queues, fillEntity),
    topics: await inTurn(config.topics, fillTopic),
    relays: await inTurn(config.relays, fillEntity),
  };
}

async function inTurn<Item>(items: readonly Item[], fill: (item: Item) => Promise<Item>): Promise<Item[]> {
  const filled: Item[] = [];
  for (const batch of batchesOf(items)) filled.push(...(await allOf(batch.map(fill))));
  return filled;
}
