/** The XML that Service Bus Explorer's "Export Entities" writes. */

import type { AuthorizationRule } from "../../model/authorization-rule.ts";
import { DEFAULT_NAMESPACE, nameKey } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import { ALL_RIGHTS, normalizeRights } from "../../model/keys.ts";
import { excerpt } from "../../model/names.ts";
import { oneOf, readOrRefuse } from "../../model/readers.ts";
import type { AnySettings, SettingKey } from "../../model/setting-table.ts";
import { queueSettings, subscriptionSettings, topicSettings } from "../../model/settings.ts";
import { parseXmlOf } from "../../text/xml-reader.ts";
import { propertyNameOf, readEntityProperties } from "../arm/resource-properties.ts";
import { checked, namespaceName } from "../checked.ts";
import type { Config, EntityConfig, SubscriptionConfig, Warn } from "../config.ts";
import { unique } from "../config-file/read.ts";
import { Part } from "./part.ts";
import { readRule } from "./rule.ts";

/** An entity takes about forty, so this is room for a full namespace. */
const MAX_TAGS = 600_000;

const COMPLETERS = { queue: queueSettings, topic: topicSettings, subscription: subscriptionSettings };

type Kind = keyof typeof COMPLETERS;

/** Its names are those of the old .NET SDK. But for these, they are Resource Manager's too. */
const RENAMED: ReadonlyMap<string, string> = new Map([
  ["EnableDeadLetteringOnMessageExpiration", "DeadLetteringOnMessageExpiration"],
  ["EnableDeadLetteringOnFilterEvaluationExceptions", "DeadLetteringOnFilterEvaluationExceptions"],
  ["EnableFilteringMessagesBeforePublishing", "FilteringMessagesBeforePublishing"],
]);

const NOT_SETTINGS = {
  queue: ["Path", "AuthorizationRules"],
  topic: ["Path", "AuthorizationRules", "Subscriptions"],
  subscription: ["Name", "TopicPath", "Rules"],
};

export function readExplorerExport(file: string, text: string, warn: Warn): Config {
  const start = { file, line: 1, entity: null };
  // Nothing may stand before an XML declaration, so blank lines move behind it and keep their count.
  const xml = text.replace(/^(\s+)(<\?xml[^>]*>)/, "$2$1");
  const root = new Part(
    checked(start, () => parseXmlOf("file", xml, MAX_TAGS)),
    start,
    warn,
  );
  if (root.element.name !== "Entities") {
    root.fail(
      `The XML starts with <${excerpt(root.element.name)}>, and Service Bus Explorer's export with <Entities>.`,
    );
  }
  for (const list of root.children().filter(({ element }) => !["Queues", "Topics"].includes(element.name))) {
    for (const { element, warn } of list.children()) {
      const kind = element.name === "Relay" ? "WCF relay" : excerpt(element.name);
      warn(`Skipped the ${kind} '${excerpt(element.word("Path") ?? "")}': Busway has no such entity.`);
    }
  }
  const queues = root.list("Queues", "Queue").map((part) => readEntity(part.named("queue", "Path"), "queue"));
  const topics = root.list("Topics", "Topic").map((unnamed) => {
    const part = unnamed.named("topic", "Path");
    return {
      ...readEntity(part, "topic"),
      subscriptions: unique(part.list("Subscriptions", "Subscription").map(readSubscription)),
    };
  });
  unique([...queues, ...topics]);
  const written = root.element.attribute("serviceBusNamespace") ?? "Unknown";
  const name = written === "Unknown" ? DEFAULT_NAMESPACE : namespaceName(written, true, root.place, warn);
  const namespace = { name, place: root.place, authorizationRules: [], queues, topics, relays: [] };
  return { namespaces: [{ ...namespace, cannotHold: ["relay"] }] };
}

function readSubscription(unnamed: Part): SubscriptionConfig {
  const part = unnamed.named("subscription", "Name");
  const rules = unique(part.list("Rules", "Rule").map((rule) => readRule(rule.named("rule", "Name"))));
  return { ...readEntity(part, "subscription"), rules, listsRules: rules.length > 0 };
}

function readEntity(part: Part, kind: Kind): EntityConfig<AnySettings> {
  const { settings, settingPlaces } = readSettings(part, kind);
  const keys =
    part.element.child("AuthorizationRules") &&
    part.list("AuthorizationRules", "SharedAccessAuthorizationRule").map(readKey);
  const keyed = { ...settings, ...(keys && { authorizationRules: keys }) };
  checked(part.place, () => COMPLETERS[kind](keyed, { lenient: true }));
  return { name: part.name, place: part.place, settings: keyed, settingPlaces };
}

function readSettings(part: Part, kind: Kind): Pick<EntityConfig<AnySettings>, "settings" | "settingPlaces"> {
  const children = new Map<string, Part>();
  const texts: Array<[string, string]> = [];
  for (const child of part.children().filter(({ element }) => !NOT_SETTINGS[kind].includes(element.name))) {
    const { element, place } = child;
    const name = nameKey(RENAMED.get(element.name) ?? element.name);
    if (children.has(name)) child.fail(`${excerpt(element.name)} is given twice. Keep one.`);
    children.set(name, child);
    const text = checked(place, () => element.text);
    texts.push([name, element.name === "UserMetadata" ? text : text.trim()]);
  }
  const childAt = (path: string): Part => children.get(nameKey(path.replace("properties.", ""))) ?? part;
  const onUnknown = (path: string): void => {
    const { element, warn } = childAt(path);
    warn(`The element ${excerpt(element.name)} is unknown and is ignored.`);
  };
  try {
    const settings = readEntityProperties(kind, Object.fromEntries(texts), onUnknown);
    const keys = Object.keys(settings) as SettingKey[];
    return { settings, settingPlaces: new Map(keys.map((key) => [key, childAt(propertyNameOf(key)).place])) };
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    // A refusal starts with the property's path, and the user knows it by its element.
    const [path = ""] = error.message.split(" ");
    return childAt(path).fail(error.message.replace(path, childAt(path).element.name));
  }
}

function readKey(unnamed: Part): AuthorizationRule {
  const { name, element, place } = unnamed.named("authorization rule", "KeyName");
  return checked(place, () => {
    const rights = (element.child("Rights")?.children() ?? []).map(({ text }) =>
      readOrRefuse(oneOf(ALL_RIGHTS), "Right", text),
    );
    const primaryKey = element.word("PrimaryKey") ?? "";
    // Two alike count as one secret when the file is applied.
    return {
      keyName: name,
      rights: normalizeRights(rights),
      primaryKey,
      secondaryKey: element.word("SecondaryKey") ?? primaryKey,
    };
  });
}
