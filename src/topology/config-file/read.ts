import { DEFAULT_NAMESPACE, nameKey } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import { checkAuthorizationRules, findAuthorizationRule, ROOT_KEY_NAME } from "../../model/keys.ts";
import { checkName, excerpt, isValidName, type NameKind } from "../../model/names.ts";
import type { AnySettings } from "../../model/setting-table.ts";
import type { SettingHolder } from "../../model/setting-types.ts";
import { queueSettings, relaySettings, subscriptionSettings, topicSettings } from "../../model/settings.ts";
import { decodeText } from "../../text/decode-text.ts";
import {
  type Config,
  ConfigError,
  type EntityConfig,
  type Named,
  type NamespaceConfig,
  type RuleConfig,
  type SubscriptionConfig,
  type TopicConfig,
} from "../config.ts";
import { Document, type Section, type Value } from "./document.ts";
import { type Completer, explainMisplaced, readAuthorizationRules, readProperties } from "./properties.ts";
import { readRuleProperties } from "./rule-properties.ts";

export const MAX_CONFIG_BYTES = 64 * 1024 * 1024;

/** Throws a ConfigError at the first bad value. Each warning, like each error, names the file and the line. */
export function readConfig(file: string, content: Buffer | string, warn: (warning: string) => void): Config {
  const text = typeof content === "string" ? content : textOf(file, content);
  const document = new Document(file, text, warn);
  const root = document.parse().section(["UserConfig"]);
  const userConfig = root.require("UserConfig").section(["Namespaces", "Logging"], {
    aliases: { LoggingConfig: "Logging" },
  });
  const namespaces = unique(userConfig.require("Namespaces").list().map(readNamespace));
  const { omission } = document;
  return { namespaces: omission ? namespaces.map((each) => ({ ...each, omission })) : namespaces };
}

export function textOf(file: string, bytes: Buffer): string {
  const start = { file, line: 1, entity: null };
  if (bytes.length > MAX_CONFIG_BYTES) throw new ConfigError(start, "The file is larger than 64 MiB.");
  try {
    return [...decodeText(bytes)].join("");
  } catch (error) {
    throw error instanceof RefusalError ? new ConfigError(start, error.message) : error;
  }
}

/** The emulator only warns of a namespace's name, since it has no use for one. So none that can be mended is refused. */
function readNamespaceName(namespace: Value, written: Value | undefined, isFirst: boolean): Named {
  const value = written ?? namespace;
  const name = written?.text().trim() ?? "";
  if (isHostLabel(name)) return { name, place: value.place };
  const hyphenated = name.replace(/[^a-z0-9]+/gi, "-").replace(/^-|-$/g, "");
  const served = isFirst ? DEFAULT_NAMESPACE : ([hyphenated, `ns-${hyphenated}`].find(isHostLabel) ?? name);
  value.checked(() => checkName("namespace", served));
  const fault = name === "" ? "No name is given" : `'${excerpt(name)}' cannot be part of a host name`;
  value.warn(`${fault}, so this namespace is served as '${served}'.`);
  return { name: served, place: value.place };
}

function isHostLabel(name: string): boolean {
  return isValidName("namespace", name);
}

function readNamespace(value: Value, index: number): NamespaceConfig {
  const section = value.section(["Name", "Queues", "Topics", "Relays", "AuthorizationRules"], {
    aliases: { HybridConnections: "Relays" },
  });
  const named = readNamespaceName(value, section.get("Name"), index === 0);
  if (index > 0 && nameKey(named.name) === DEFAULT_NAMESPACE) {
    section.require("Name").refuse("another name, because the first namespace of the file is the default one");
  }

  const keys = section.get("AuthorizationRules");
  const authorizationRules = keys === undefined ? [] : readAuthorizationRules(keys);
  keys?.checked(() => checkAuthorizationRules(authorizationRules, "namespace"));
  if (index === 0 && findAuthorizationRule(authorizationRules, ROOT_KEY_NAME) !== null) {
    keys?.fail(`The first namespace gets its ${ROOT_KEY_NAME} from --root-key, not from this file.`);
  }

  const queues = section.list("Queues").map((queue) => readEntity(entitySection(queue), "queue", queueSettings));
  const topics = section.list("Topics").map(readTopic);
  const relays = section.list("Relays").map((relay) => readEntity(entitySection(relay), "relay", relaySettings));
  unique([...queues, ...topics, ...relays]);
  return { ...named, authorizationRules, queues, topics, relays };
}

function readTopic(value: Value): TopicConfig {
  const section = entitySection(value, "Subscriptions");
  const topic = readEntity(section, "topic", topicSettings);
  return { ...topic, subscriptions: unique(section.list("Subscriptions").map(readSubscription)) };
}

function readSubscription(value: Value): SubscriptionConfig {
  const section = entitySection(value, "Rules");
  const subscription = readEntity(section, "subscription", subscriptionSettings);
  const rules = unique(section.list("Rules").map(readRule));
  return { ...subscription, rules, listsRules: section.get("Rules") !== undefined };
}

function readRule(value: Value): RuleConfig {
  const section = value.section(["Name", "Properties"]);
  return { ...readName(section, "rule"), ...readRuleProperties(section.require("Properties")) };
}

function entitySection<Children extends string = never>(
  value: Value,
  ...children: Children[]
): Section<"Name" | "Properties" | Children> {
  return value.section(["Name", "Properties", ...children], {
    explain: (key) => explainMisplaced(key, 'belongs under "Properties"'),
  });
}

function readEntity<Settings extends Partial<AnySettings>>(
  section: Pick<Section<"Name" | "Properties">, "get" | "require">,
  kind: SettingHolder,
  complete: Completer<Settings>,
): EntityConfig<Settings> {
  return { ...readName(section, kind), ...readProperties(section.get("Properties"), kind, complete) };
}

function readName(section: Pick<Section<"Name">, "require">, kind: NameKind): Named {
  const value = section.require("Name");
  const name = value.text().trim();
  value.checked(() => checkName(kind, name));
  return { name, place: value.place };
}

export function unique<Item extends Named>(items: Item[]): Item[] {
  const seen = new Map<string, Named>();
  for (const item of items) {
    const earlier = seen.get(nameKey(item.name));
    if (earlier !== undefined) {
      const problem = `The name "${item.name}" is already used on line ${earlier.place.line}. Names must differ in more than case.`;
      throw new ConfigError(item.place, problem);
    }
    seen.set(nameKey(item.name), item);
  }
  return items;
}
