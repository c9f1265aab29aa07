/** The XML that Service Bus Explorer's "Export Entities" writes. */

import type { AuthorizationRule } from "../../model/authorization-rule.ts";
import { DEFAULT_NAMESPACE } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import { ALL_RIGHTS, normalizeRights } from "../../model/keys.ts";
import { excerpt } from "../../model/names.ts";
import { oneOf, readOrRefuse } from "../../model/readers.ts";
import type { AnySettings, SettingKey } from "../../model/setting-table.ts";
import { queueSettings, subscriptionSettings, topicSettings } from "../../model/settings.ts";
import { parseXmlOf } from "../../text/xml-reader.ts";
import { readEntityProperties } from "../arm/resource-properties.ts";
import { checked, namespaceName } from "../checked.ts";
import type { Config, EntityConfig, FilePosition, SubscriptionConfig, Warn } from "../config.ts";
import { unique } from "../config-file/read.ts";
import { Part } from "./part.ts";
import { readRule } from "./rule.ts";

/** An entity takes about forty, so this is room for a full namespace. */
const MAX_TAGS = 600_000;

const COMPLETERS = { queue: queueSettings, topic: topicSettings, subscription: subscriptionSettings };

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
  return { namespaces: [{ name, place: root.place, authorizationRules: [], queues, topics, relays: [] }] };
}

function readSubscription(unnamed: Part): SubscriptionConfig {
  const part = unnamed.named("subscription", "Name");
  const rules = unique(part.list("Rules", "Rule").map((rule) => readRule(rule.named("rule", "Name"))));
  return { ...readEntity(part, "subscription"), rules, listsRules: rules.length > 0 };
}

function readEntity(part: Part, kind: keyof typeof COMPLETERS): EntityConfig<AnySettings> {
  const settings: Partial<AnySettings> = {};
  const settingPlaces = new Map<SettingKey, FilePosition>();
  for (const child of part.children().filter(({ element }) => !NOT_SETTINGS[kind].includes(element.name))) {
    const { element, place } = child;
    const onUnknown = (): void => child.warn(`The element ${excerpt(element.name)} is unknown and is ignored.`);
    const name = RENAMED.get(element.name) ?? element.name;
    const text = (): string => (name === "UserMetadata" ? element.text : element.text.trim());
    const read = checked(place, () =>
      inExplorersWords(element.name, () => readEntityProperties(kind, { [name]: text() }, onUnknown)),
    );
    for (const key of Object.keys(read) as SettingKey[]) {
      if (settingPlaces.has(key)) child.fail(`${element.name} is given twice. Keep one.`);
      settingPlaces.set(key, place);
    }
    Object.assign(settings, read);
  }
  const keys =
    part.element.child("AuthorizationRules") &&
    part.list("AuthorizationRules", "SharedAccessAuthorizationRule").map(readKey);
  const keyed = { ...settings, ...(keys && { authorizationRules: keys }) };
  checked(part.place, () => COMPLETERS[kind](keyed, { lenient: true }));
  return { name: part.name, place: part.place, settings: keyed, settingPlaces };
}

function inExplorersWords<Result>(name: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof RefusalError
      ? new RefusalError(error.kind, error.message.replace(/^properties\.\w+/, name))
      : error;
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
