import { isDeepStrictEqual } from "node:util";
import type { Catalog, SubscriptionName } from "../catalog/index.ts";
import {
  DEFAULT_NAMESPACE,
  DEFAULT_RULE_NAME,
  type EntityKind,
  nameKey,
  type TopicDefinition,
} from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { normalizePath } from "../model/paths.ts";
import type { AnySettings, ReceiveSettings, SettingKey, SettingsOf } from "../model/setting-table.ts";
import { queueSettings, relaySettings, SettingError, subscriptionSettings, topicSettings } from "../model/settings.ts";
import { applyKeys, type Warn } from "./apply-keys.ts";
import {
  type Config,
  ConfigError,
  type EntityConfig,
  type FilePosition,
  isCatchAll,
  type Named,
  type NamespaceConfig,
  type RuleConfig,
  type SubscriptionConfig,
} from "./config.ts";

const LENIENT = { lenient: true };
/** New ones share one write to the gateway store, and their containers' commits overlap. */
const AT_ONCE = 50;
const COMPLETERS = { queue: queueSettings, topic: topicSettings, relay: relaySettings };

/** Creates what is missing and updates what differs. Safe to run on several nodes at once. */
export async function applyConfig(catalog: Catalog, { namespaces }: Config, warn: Warn): Promise<void> {
  const nameOf = (config: NamespaceConfig): string =>
    config === namespaces[0] ? DEFAULT_NAMESPACE : nameKey(config.name);
  // So that a fault in a later namespace leaves the earlier ones as they were.
  for (const config of namespaces.slice(1)) await checkForwardTargets(catalog, nameOf(config), config);
  for (const config of namespaces) {
    const namespace = nameOf(config);
    await at(config, async () => {
      if (namespace === DEFAULT_NAMESPACE) await catalog.namespaces.update(namespace, { aliases: [config.name] });
      else if (catalog.findNamespace(namespace) === null) await catalog.namespaces.create(namespace);
      await applyKeys(catalog, { namespace, entity: null }, config.authorizationRules, config.place, warn);
    });
    await applyEntities(catalog, namespace, config, warn);
  }
}

/** Of queues, topics, relays and subscriptions. A change to a rule counts as one to its subscription. */
export type Tally = Record<Outcome, number>;
type Outcome = "created" | "updated" | "unchanged";

/**
 * Puts the entities of one namespace of a file into a namespace that exists, whatever its name. `onProgress` may stop
 * it by throwing. What was done stays, and applying the file again does the rest.
 */
export async function applyEntities(
  catalog: Catalog,
  namespace: string,
  config: NamespaceConfig,
  warn: Warn,
  onProgress?: (finished: number, total: number) => void,
): Promise<Tally> {
  await checkForwardTargets(catalog, namespace, config);
  const { relays, topics, queues } = config;
  const subscriptions = topics.flatMap((topic) => topic.subscriptions.map((each) => ({ ...each, topic: topic.name })));
  const total = relays.length + topics.length + queues.length + subscriptions.length;
  const tally = { created: 0, updated: 0, unchanged: 0 };
  const made = new Set<Named>();
  const putAll = async <Item extends Located>(
    items: readonly Item[],
    put: (item: Item) => Promise<Outcome | null>,
    makeMissing?: (batch: readonly Item[]) => Promise<readonly Item[]>,
  ): Promise<void> => {
    for (let start = 0; start < items.length; start += AT_ONCE) {
      onProgress?.(tally.created + tally.updated + tally.unchanged, total);
      const batch = items.slice(start, start + AT_ONCE);
      for (const item of (await makeMissing?.(batch)) ?? []) made.add(item);
      const putOne = async (item: Item): Promise<void> => {
        const outcome = await at(item, () => put(item));
        if (outcome !== null) tally[made.has(item) ? "created" : outcome]++;
      };
      // All are awaited, so that nothing changes after the first refusal has been reported.
      const failure = (await Promise.allSettled(batch.map(putOne))).find((result) => result.status === "rejected");
      if (failure !== undefined) throw failure.reason;
    }
  };
  const putQueue = (queue: EntityConfig<SettingsOf<"queue">>): Promise<Outcome> =>
    putEntity(catalog, namespace, "queue", queue, warn);

  await putAll(relays, (relay) => putEntity(catalog, namespace, "relay", relay, warn));
  await putAll(
    topics,
    (topic) => putEntity(catalog, namespace, "topic", topic, warn),
    (batch) => createMissing(catalog, namespace, "topic", batch),
  );
  const plain = queues.filter((queue) => !forwards(queue));
  await putAll(plain, putQueue, (batch) => createMissing(catalog, namespace, "queue", batch));
  // A queue may forward to one that forwards too and comes later in the file, so all are made before any is linked.
  await putAll(queues.filter(forwards), async (queue) => {
    if ((await catalog.findEntity(namespace, queue.name)) !== null) return null;
    const unlinked = { ...withoutKeys(queue.settings), forwardTo: null, forwardDeadLettersTo: null };
    await catalog.entities.create(namespace, "queue", queue.name, unlinked, LENIENT);
    made.add(queue);
    return null;
  });
  await putAll(queues.filter(forwards), putQueue);
  await putAll(subscriptions, async (subscription) => {
    const topic = (await catalog.findEntity(namespace, subscription.topic)) as TopicDefinition;
    return putSubscription(catalog, topic, subscription);
  });
  return tally;
}

/** A short cut that gives those it made. If it is refused, they are made one by one, which finds the line at fault. */
async function createMissing<Kind extends EntityKind, Item extends EntityConfig<SettingsOf<Kind>>>(
  catalog: Catalog,
  namespace: string,
  kind: Kind,
  items: readonly Item[],
): Promise<readonly Item[]> {
  try {
    const existing = await Promise.all(items.map(({ name }) => catalog.findEntity(namespace, name)));
    const missing = items.filter((_, index) => existing[index] === null);
    const asked = missing.map(({ name, settings }) => ({ name, settings: withoutKeys(settings) }));
    await catalog.entities.createAll(namespace, kind, asked, LENIENT);
    return missing;
  } catch (error) {
    if (error instanceof RefusalError) return [];
    throw error;
  }
}

function forwards({ settings }: EntityConfig<ReceiveSettings>): boolean {
  return Boolean(settings.forwardTo || settings.forwardDeadLettersTo);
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

/** Keys are a step of their own, which knows what has been retired. */
function withoutKeys<Settings extends object>(settings: Settings): Settings {
  return { ...settings, authorizationRules: [] };
}

async function putEntity<Kind extends EntityKind>(
  catalog: Catalog,
  namespace: string,
  kind: Kind,
  config: EntityConfig<SettingsOf<Kind>>,
  warn: Warn,
): Promise<Outcome> {
  const outcome = await putSettings(catalog, namespace, kind, config);
  const { authorizationRules = [] } = config.settings as Partial<AnySettings>;
  const place = config.settingPlaces.get("authorizationRules") ?? config.place;
  const keysChanged = await applyKeys(catalog, { namespace, entity: config.name }, authorizationRules, place, warn);
  return keysChanged && outcome === "unchanged" ? "updated" : outcome;
}

async function putSettings<Kind extends EntityKind>(
  catalog: Catalog,
  namespace: string,
  kind: Kind,
  { name, settings }: EntityConfig<SettingsOf<Kind>>,
): Promise<Outcome> {
  const existing = await catalog.findEntity(namespace, name);
  if (existing === null) {
    await catalog.entities.create(namespace, kind, name, withoutKeys(settings), LENIENT);
    return "created";
  }
  const previous = existing.settings as AnySettings;
  const wanted = (current: object): Partial<AnySettings> =>
    keepingOperatorsWork(settings as Partial<AnySettings>, current);
  const premium = Boolean(catalog.findNamespace(namespace)?.premium);
  if (
    existing.kind === kind &&
    isDeepStrictEqual(COMPLETERS[kind](wanted(previous), { ...LENIENT, previous, premium }), previous)
  )
    return "unchanged";
  await catalog.entities.update(
    namespace,
    kind,
    name,
    (current) => wanted(current) as Partial<SettingsOf<Kind>>,
    LENIENT,
  );
  return "updated";
}

/** A restart must not enable what was disabled, or put back keys as they were. */
function keepingOperatorsWork(given: Partial<AnySettings>, previous: Partial<AnySettings>): Partial<AnySettings> {
  return { status: previous.status, ...given, authorizationRules: previous.authorizationRules };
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

type Located = Named & { readonly settingPlaces?: ReadonlyMap<SettingKey, FilePosition> };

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
  // Nothing is wrong with the file then, and it is worth applying again.
  if (error.kind === "serverBusy") return new ConfigError(item.place, error.message, error.kind);
  if (!(error instanceof SettingError)) return new ConfigError(item.place, error.message);
  // Without Azure's words, which say the same again for the sake of programs.
  const { message } = new SettingError(error.setting, error.value, error.allowed);
  return new ConfigError(item.settingPlaces?.get(error.setting) ?? item.place, message);
}
