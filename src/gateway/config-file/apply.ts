import { isDeepStrictEqual } from "node:util";
import type { Catalog, SettingsOf, SubscriptionName } from "../../cluster/catalog/index.ts";
import {
  type AuthorizationRule,
  DEFAULT_NAMESPACE,
  DEFAULT_RULE_NAME,
  type EntityKind,
  nameKey,
  type ReceiveSettings,
  type TopicDefinition,
} from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import { findAuthorizationRule } from "../../model/keys.ts";
import { normalizePath } from "../../model/paths.ts";
import {
  type AnySettings,
  queueSettings,
  relaySettings,
  SettingError,
  type SettingKey,
  subscriptionSettings,
  topicSettings,
} from "../../model/settings.ts";
import {
  type Config,
  ConfigError,
  type EntityConfig,
  isCatchAll,
  type Named,
  type NamespaceConfig,
  type Place,
  type RuleConfig,
  type SubscriptionConfig,
} from "./config.ts";

const LENIENT = { lenient: true };
const COMPLETERS = { queue: queueSettings, topic: topicSettings, relay: relaySettings };

/** Creates what is missing and updates what differs. Safe to run on several nodes at once. */
export async function applyConfig(catalog: Catalog, { namespaces }: Config): Promise<void> {
  const nameOf = (config: NamespaceConfig): string =>
    config === namespaces[0] ? DEFAULT_NAMESPACE : nameKey(config.name);
  // So that a fault in a later namespace leaves the earlier ones as they were.
  for (const config of namespaces.slice(1)) await checkForwardTargets(catalog, nameOf(config), config);
  for (const config of namespaces) {
    const namespace = nameOf(config);
    await at(config, async () => {
      if (namespace === DEFAULT_NAMESPACE) await catalog.namespaces.update(namespace, { aliases: [config.name] });
      else if (catalog.findNamespace(namespace) === null) await catalog.namespaces.create(namespace);
      for (const rule of config.authorizationRules) await catalog.namespaces.putAuthorizationRule(namespace, rule);
    });
    await applyEntities(catalog, namespace, config);
  }
}

/** Of queues, topics, relays and subscriptions. A change to a rule counts as one to its subscription. */
export type Tally = Record<Outcome, number>;
type Outcome = "created" | "updated" | "unchanged";

/** Puts the entities of one namespace of a file into a namespace that exists, whatever its name. */
export async function applyEntities(catalog: Catalog, namespace: string, config: NamespaceConfig): Promise<Tally> {
  await checkForwardTargets(catalog, namespace, config);
  const tally = { created: 0, updated: 0, unchanged: 0 };
  for (const relay of config.relays) tally[await at(relay, () => putEntity(catalog, namespace, "relay", relay))]++;
  for (const topic of config.topics) tally[await at(topic, () => putEntity(catalog, namespace, "topic", topic))]++;
  // A queue may forward to one that comes later in the file, so all are made before any is linked.
  const made = new Set<Named>();
  for (const queue of config.queues) {
    await at(queue, async () => {
      if ((await catalog.findEntity(namespace, queue.name)) !== null) return;
      const unlinked = { ...queue.settings, forwardTo: null, forwardDeadLettersTo: null };
      await catalog.entities.create(namespace, "queue", queue.name, unlinked, LENIENT);
      made.add(queue);
    });
  }
  for (const queue of config.queues) {
    const outcome = await at(queue, () => putEntity(catalog, namespace, "queue", queue));
    tally[made.has(queue) ? "created" : outcome]++;
  }
  for (const { name, subscriptions } of config.topics) {
    const topic = (await catalog.findEntity(namespace, name)) as TopicDefinition;
    for (const subscription of subscriptions) {
      tally[await at(subscription, () => putSubscription(catalog, topic, subscription))]++;
    }
  }
  return tally;
}

/** The one kind of bad value that the file alone cannot show. It is looked for before anything is changed. */
async function checkForwardTargets(catalog: Catalog, namespace: string, config: NamespaceConfig): Promise<void> {
  const declared = new Set([...config.queues, ...config.topics].map(({ name }) => nameKey(name)));
  const sources: EntityConfig<ReceiveSettings>[] = [
    ...config.queues,
    ...config.topics.flatMap((topic) => topic.subscriptions),
  ];
  for (const source of sources) {
    for (const setting of ["forwardTo", "forwardDeadLettersTo"] as const) {
      const target = normalizePath(source.settings[setting] ?? "");
      if (target === "" || declared.has(nameKey(target))) continue;
      if ((await catalog.findTarget(namespace, target)) !== null) continue;
      throw locate(source, new SettingError(setting, target, "a queue or topic of the same namespace"));
    }
  }
}

async function putEntity<Kind extends EntityKind>(
  catalog: Catalog,
  namespace: string,
  kind: Kind,
  { name, settings }: EntityConfig<SettingsOf<Kind>>,
): Promise<Outcome> {
  const existing = await catalog.findEntity(namespace, name);
  if (existing === null) {
    await catalog.entities.create(namespace, kind, name, settings, LENIENT);
    return "created";
  }
  const previous = existing.settings as AnySettings;
  const wanted = keepingOperatorsWork(settings as Partial<AnySettings>, previous);
  const premium = Boolean(catalog.findNamespace(namespace)?.premium);
  if (
    existing.kind === kind &&
    isDeepStrictEqual(COMPLETERS[kind](wanted, { ...LENIENT, previous, premium }), previous)
  )
    return "unchanged";
  await catalog.entities.update(namespace, kind, name, () => wanted as Partial<SettingsOf<Kind>>, LENIENT);
  return "updated";
}

/** A restart must not enable what was disabled, or take away keys that were added since. */
function keepingOperatorsWork(given: Partial<AnySettings>, previous: Partial<AnySettings>): Partial<AnySettings> {
  const listed = given.authorizationRules ?? [];
  const isUnlisted = (rule: AuthorizationRule): boolean => findAuthorizationRule(listed, rule.keyName) === null;
  const authorizationRules = [...listed, ...(previous.authorizationRules ?? []).filter(isUnlisted)];
  return { status: previous.status, ...given, authorizationRules };
}

async function putSubscription(catalog: Catalog, topic: TopicDefinition, config: SubscriptionConfig): Promise<Outcome> {
  const owner = { namespace: topic.namespace, topic: topic.name, subscription: config.name };
  const existing = await catalog.findSubscription(topic, config.name, { revalidate: true });
  if (existing === null) {
    await catalog.subscriptions.create(owner, config.settings, config.rules.length > 0 ? config.rules : undefined);
    return "created";
  }
  const previous = existing.settings;
  const wanted = keepingOperatorsWork(config.settings, previous);
  let changed = !isDeepStrictEqual(subscriptionSettings(wanted, { previous }), previous);
  if (changed) await catalog.subscriptions.update(owner, () => wanted);
  for (const rule of config.rules) if (await at(rule, () => putRule(catalog, owner, rule))) changed = true;
  if (await dropCatchAll(catalog, owner, config.rules)) changed = true;
  return changed ? "updated" : "unchanged";
}

/** Says whether anything changed. */
async function putRule(catalog: Catalog, owner: SubscriptionName, rule: RuleConfig): Promise<boolean> {
  const existing = await catalog.rules.find(owner, rule.name);
  if (existing !== null && isDeepStrictEqual([existing.filter, existing.action], [rule.filter, rule.action]))
    return false;
  await (existing === null ? catalog.rules.create(owner, rule) : catalog.rules.update(owner, rule));
  return true;
}

/** Left in place, it would let every message past the rules that the file has just been given. */
async function dropCatchAll(catalog: Catalog, owner: SubscriptionName, rules: readonly RuleConfig[]): Promise<boolean> {
  if (rules.length === 0 || rules.some(({ name }) => nameKey(name) === nameKey(DEFAULT_RULE_NAME))) return false;
  const implied = await catalog.rules.find(owner, DEFAULT_RULE_NAME);
  if (implied === null || !isCatchAll(implied)) return false;
  await catalog.rules.delete(owner, DEFAULT_RULE_NAME);
  return true;
}

type Located = Named & { readonly settingPlaces?: ReadonlyMap<SettingKey, Place> };

/** Does a step again if another node got there first, and gives any refusal the line that caused it. */
async function at<T>(item: Located, step: () => Promise<T>): Promise<T> {
  try {
    return await step().catch((error: unknown) => {
      const raced = error instanceof RefusalError && (error.kind === "entityExists" || error.kind === "entityNotFound");
      return raced ? step() : Promise.reject(error);
    });
  } catch (error) {
    throw error instanceof RefusalError && !(error instanceof ConfigError) ? locate(item, error) : error;
  }
}

function locate(item: Located, error: RefusalError): ConfigError {
  const place = error instanceof SettingError ? item.settingPlaces?.get(error.setting) : undefined;
  return new ConfigError(place ?? item.place, error.message);
}
