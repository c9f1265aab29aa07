/** Descriptions, with their elements in Azure's order, which .NET's readers depend on. */

import { description } from "../../api/atom/description.ts";
import { asAzureRules, reportedSize } from "../../api/atom/read-settings.ts";
import type { AuthorizationRule } from "../../model/authorization-rule.ts";
import type { QueueStats } from "../../model/commands.ts";
import type {
  NamespaceDefinition,
  QueueDefinition,
  RelayDefinition,
  SubscriptionDefinition,
  TopicDefinition,
} from "../../model/definitions.ts";
import { formatDuration } from "../../model/durations.ts";
import { normalizePath } from "../../model/paths.ts";
import { type AnySettings, rowsOf, type SettingKey, type SettingRow } from "../../model/setting-table.ts";
import type { SettingHolder } from "../../model/setting-types.ts";
import type { TopicCounts } from "../../store/gateway-store.ts";
import { type Children, element, formatTime, leaf, type Xml } from "../../text/xml-writer.ts";

/** What only the containers know. */
export interface Usage
  extends Pick<QueueStats, "active" | "deadLetter" | "transfer" | "transferDeadLetter" | "accessedAtMs"> {
  readonly scheduled: number;
  readonly sizeBytes: number;
  readonly availability: "Available" | "Limited";
}

export const UNUSED: Usage = {
  active: 0,
  deadLetter: 0,
  scheduled: 0,
  transfer: 0,
  transferDeadLetter: 0,
  sizeBytes: 0,
  accessedAtMs: null,
  availability: "Available",
};

export const NEVER_ACCESSED_MS = Date.parse("0001-01-01T00:00:00Z");
const COUNTS_NAMESPACE = { "xmlns:d2p1": "http://schemas.microsoft.com/netservices/2011/06/servicebus" };

/** The elements of an entity's settings, to be taken in Azure's order. */
class SettingElements {
  private readonly left = new Map<SettingKey, Xml | null>();

  constructor(
    holder: SettingHolder,
    settings: Partial<AnySettings>,
    private readonly baseUrl = "",
    private readonly urls: Partial<Record<SettingKey, string>> = {},
  ) {
    for (const row of rowsOf(holder)) {
      if (row.isLeftOutOfXml || row.type === "keys") continue;
      this.left.set(row.key, leaf(row.name, this.textOf(row, settings[row.key])));
    }
  }

  take(...keys: SettingKey[]): Children {
    const taken = keys.map((key) => this.left.get(key) ?? null);
    for (const key of keys) this.left.delete(key);
    return taken;
  }

  /** What has no place in Azure's order comes last, where .NET's reader passes over it. */
  rest(): Children {
    return [...this.left.values()];
  }

  private textOf(row: SettingRow, value: unknown): string | null {
    if (value === null) return null;
    if (row.type === "entityName") {
      const written = this.urls[row.key] ?? "";
      return normalizePath(written) === value ? written : `${this.baseUrl.replace(/^https?/, "sb")}/${value}`;
    }
    // A config file may set a duplicate window below Azure's least, on which .NET would fail the whole of a list.
    return row.type === "duration" ? formatDuration(Math.max(Number(value), row.least)) : String(value);
  }
}

function times(definition: { readonly createdAtMs: number; readonly updatedAtMs: number }): Children {
  return [leaf("CreatedAt", formatTime(definition.createdAtMs)), leaf("UpdatedAt", formatTime(definition.updatedAtMs))];
}

function accessedAt(usage: Usage | null): Xml | null {
  return usage && leaf("AccessedAt", formatTime(usage.accessedAtMs ?? NEVER_ACCESSED_MS));
}

export function totalCount({ active, deadLetter, scheduled, transfer, transferDeadLetter }: Usage): number {
  return active + deadLetter + scheduled + transfer + transferDeadLetter;
}

function messageCount(usage: Usage | null): Xml | null {
  return usage && leaf("MessageCount", totalCount(usage));
}

function countDetails(usage: Usage | null): Xml | null {
  if (usage === null) return null;
  const counts = [
    leaf("d2p1:ActiveMessageCount", usage.active),
    leaf("d2p1:DeadLetterMessageCount", usage.deadLetter),
    leaf("d2p1:ScheduledMessageCount", usage.scheduled),
    leaf("d2p1:TransferMessageCount", usage.transfer),
    leaf("d2p1:TransferDeadLetterMessageCount", usage.transferDeadLetter),
  ];
  return element("CountDetails", counts, COUNTS_NAMESPACE);
}

function availability(usage: Usage | null): Xml | null {
  return leaf("EntityAvailabilityStatus", usage?.availability ?? "Limited");
}

function authorizationRules(rules: readonly AuthorizationRule[]): Xml {
  const write = (rule: AuthorizationRule): Children => [
    leaf("ClaimType", "SharedAccessKey"),
    leaf("ClaimValue", "None"),
    element(
      "Rights",
      rule.rights.map((right) => leaf("AccessRights", right)),
    ),
    leaf("KeyName", rule.keyName),
    leaf("PrimaryKey", rule.primaryKey),
    leaf("SecondaryKey", rule.secondaryKey),
  ];
  const type = { "i:type": "SharedAccessAuthorizationRule" };
  return element(
    "AuthorizationRules",
    asAzureRules(rules).map((rule) => element("AuthorizationRule", write(rule), type)),
  );
}

/** With no usage, the counts are left out: a zero would be believed. */
export function describeQueue(queue: QueueDefinition, usage: Usage | null, baseUrl: string, showKeys: boolean): Xml {
  const settings = new SettingElements(
    "queue",
    { ...queue.settings, maxSizeInMegabytes: reportedSize(queue.settings) },
    baseUrl,
    queue.forwardingUrls,
  );
  return description("QueueDescription", [
    ...settings.take("lockDurationMs", "maxSizeInMegabytes", "requiresDuplicateDetection", "requiresSession"),
    ...settings.take("defaultTimeToLiveMs", "deadLetterOnExpiration", "duplicateDetectionWindowMs", "maxDeliveryCount"),
    ...settings.take("enableBatchedOperations"),
    leaf("SizeInBytes", usage?.sizeBytes),
    messageCount(usage),
    leaf("IsAnonymousAccessible", false),
    authorizationRules(showKeys ? queue.settings.authorizationRules : []),
    ...settings.take("status", "forwardTo"),
    ...times(queue),
    accessedAt(usage),
    ...settings.take("userMetadata", "supportOrdering"),
    countDetails(usage),
    ...settings.take("autoDeleteOnIdleMs", "enablePartitioning", "forwardDeadLettersTo"),
    availability(usage),
    ...settings.take("enableExpress", "maxMessageSizeInKilobytes"),
    ...settings.rest(),
  ]);
}

export function describeTopic(
  topic: TopicDefinition,
  usage: Usage | null,
  counts: TopicCounts,
  showKeys: boolean,
): Xml {
  const settings = new SettingElements("topic", {
    ...topic.settings,
    maxSizeInMegabytes: reportedSize(topic.settings),
  });
  return description("TopicDescription", [
    ...settings.take(
      "defaultTimeToLiveMs",
      "maxSizeInMegabytes",
      "requiresDuplicateDetection",
      "duplicateDetectionWindowMs",
    ),
    ...settings.take("enableBatchedOperations"),
    leaf("SizeInBytes", usage?.sizeBytes),
    leaf("FilteringMessagesBeforePublishing", false),
    leaf("IsAnonymousAccessible", false),
    authorizationRules(showKeys ? topic.settings.authorizationRules : []),
    ...settings.take("status"),
    ...times(topic),
    accessedAt(usage),
    ...settings.take("userMetadata", "supportOrdering"),
    countDetails(usage),
    leaf("SubscriptionCount", counts.subscriptions),
    ...settings.take("autoDeleteOnIdleMs", "enablePartitioning"),
    availability(usage),
    leaf("EnableSubscriptionPartitioning", false),
    ...settings.take("enableExpress", "maxMessageSizeInKilobytes"),
    leaf("SqlFilterCount", counts.sqlFilters),
    leaf("CorrelationFilterCount", counts.correlationFilters),
    ...settings.rest(),
  ]);
}

export function describeSubscription(subscription: SubscriptionDefinition, usage: Usage | null, baseUrl: string): Xml {
  const settings = new SettingElements("subscription", subscription.settings, baseUrl, subscription.forwardingUrls);
  return description("SubscriptionDescription", [
    ...settings.take("lockDurationMs", "requiresSession", "defaultTimeToLiveMs", "deadLetterOnExpiration"),
    ...settings.take("deadLetterOnFilterErrors"),
    messageCount(usage),
    ...settings.take("maxDeliveryCount", "enableBatchedOperations", "status", "forwardTo"),
    ...times(subscription),
    accessedAt(usage),
    ...settings.take("userMetadata"),
    countDetails(usage),
    ...settings.take("forwardDeadLettersTo", "autoDeleteOnIdleMs"),
    availability(usage),
    leaf("IsClientAffine", false),
    ...settings.rest(),
  ]);
}

export function describeRelay(relay: RelayDefinition, listenerCount: number, showKeys: boolean): Xml {
  const settings = new SettingElements("relay", relay.settings);
  return description("HybridConnectionDescription", [
    ...times(relay),
    ...settings.take("requiresClientAuthorization", "userMetadata"),
    leaf("ListenerCount", listenerCount),
    showKeys ? authorizationRules(relay.settings.authorizationRules) : null,
    ...settings.rest(),
  ]);
}

export function describeNamespace(namespace: NamespaceDefinition): Xml {
  const { premium } = namespace;
  return description("NamespaceInfo", [
    leaf("CreatedTime", formatTime(namespace.createdAtMs)),
    leaf("MessagingSKU", premium === null ? "Standard" : "Premium"),
    leaf("MessagingUnits", premium && Math.max(premium.brokers.length, 1)),
    leaf("ModifiedTime", formatTime(namespace.updatedAtMs)),
    leaf("Name", namespace.name),
    leaf("NamespaceType", "Messaging"),
  ]);
}
