/**
 * Every setting of an entity. The types, the XML, the config file, the API's schemas, the flags and the console's form
 * derive from this table, in its order. Its keys are part of the stored format.
 */

import { FOREVER_MS, LIMITS } from "./limits.ts";
import type { Setting, SettingHolder, ValueOf } from "./setting-types.ts";

const MINUTE_MS = 60_000;
export const WEEK_MS = 7 * 24 * 60 * MINUTE_MS;

/** Azure's least, and the least that the .NET SDK can read. */
export const SHORTEST_DUPLICATE_WINDOW_MS = 20_000;

const RECEIVING = ["queue", "subscription"] as const;
const SENDING = ["queue", "topic"] as const;
const MESSAGING = ["queue", "topic", "subscription"] as const;

export const SETTINGS = {
  lockDurationMs: {
    name: "LockDuration",
    of: RECEIVING,
    type: "duration",
    default: MINUTE_MS,
    least: 5000,
    most: LIMITS.longestLockMs,
    flag: { usage: "--lock-duration <duration>", help: "how long a receiver holds a message" },
    field: { group: "Delivery", label: "Lock duration", hint: "From 5 seconds to 5 minutes." },
  },
  maxDeliveryCount: {
    name: "MaxDeliveryCount",
    of: RECEIVING,
    type: "count",
    default: 10,
    least: 1,
    most: 2 ** 31 - 1,
    flag: { usage: "--max-delivery-count <count>", help: "deliveries before it is dead-lettered" },
    field: { group: "Delivery", label: "Maximum deliveries", hint: "Then a message is dead-lettered." },
  },
  requiresSession: {
    name: "RequiresSession",
    of: RECEIVING,
    type: "boolean",
    default: false,
    isFixedAtCreation: true,
    flag: { usage: "--sessions", help: "require sessions" },
    field: { group: "Delivery", label: "Sessions", hint: "Messages with one session ID go to one receiver, in order." },
  },
  retryBackoff: {
    name: "RetryBackoff",
    of: RECEIVING,
    type: "backoff",
    default: null,
    isOwn: true,
    isLeftOutOfXml: true,
    flag: { usage: "--retry-backoff <first,longest[,multiplier]>", help: "delay each retry, or off" },
    field: {
      group: "Delivery",
      label: "Retry back-off",
      hint: "An abandoned message waits longer each time before it comes back.",
    },
  },
  deadLetterOnFilterErrors: {
    name: "DeadLetteringOnFilterEvaluationExceptions",
    of: ["subscription"],
    type: "boolean",
    default: true,
    flag: { usage: "--dead-letter-filter-errors <true|false>", help: "when a rule fails" },
    field: { group: "Delivery", label: "Dead-letter on filter errors" },
  },
  /** Of one fragment. */
  maxSizeInMegabytes: {
    name: "MaxSizeInMegabytes",
    of: SENDING,
    type: "count",
    default: 1024,
    least: 1,
    most: 81_920,
    flag: { usage: "--max-size-mb <size>", help: "of each partition" },
    field: { group: "Storage", label: "Maximum size, in MiB" },
  },
  maxMessageSizeInKilobytes: {
    name: "MaxMessageSizeInKilobytes",
    of: SENDING,
    type: "count",
    default: 256,
    least: 1,
    most: LIMITS.messageBytes / 1024,
    since: "2021-05",
    flag: { usage: "--max-message-kb <size>", help: "of one message" },
    field: { group: "Storage", label: "Largest message, in KiB" },
  },
  enablePartitioning: {
    name: "EnablePartitioning",
    of: SENDING,
    type: "boolean",
    default: false,
    isFixedAtCreation: true,
    flag: { usage: "--partitioned", help: "spread it over 16 partitions" },
    field: {
      group: "Storage",
      label: "Partitioning",
      hint: "Spreads messages over 16 containers. Order holds within each.",
    },
  },
  requiresDuplicateDetection: {
    name: "RequiresDuplicateDetection",
    of: SENDING,
    type: "boolean",
    default: false,
    isFixedAtCreation: true,
    flag: { usage: "--duplicate-detection", help: "drop messages whose id was seen lately" },
    field: {
      group: "Storage",
      label: "Duplicate detection",
      hint: "Drops a message whose ID was seen a short while ago.",
    },
  },
  duplicateDetectionWindowMs: {
    name: "DuplicateDetectionHistoryTimeWindow",
    of: SENDING,
    type: "duration",
    default: 10 * MINUTE_MS,
    least: SHORTEST_DUPLICATE_WINDOW_MS,
    most: WEEK_MS,
    flag: { usage: "--duplicate-window <duration>", help: "how lately" },
    field: { group: "Storage", label: "Detection window", needs: "requiresDuplicateDetection" },
  },
  historyMs: {
    name: "History",
    of: SENDING,
    type: "retention",
    default: null,
    least: 1000,
    most: 3650 * 24 * 60 * MINUTE_MS,
    isOwn: true,
    isLeftOutOfXml: true,
    flag: { usage: "--history <duration>", help: "keep events and finished messages this long; off, or default" },
    field: {
      group: "Storage",
      label: "History",
      hint: "Keeps events and finished messages, to trace and replay. 0 is off.",
    },
  },
  defaultTimeToLiveMs: {
    name: "DefaultMessageTimeToLive",
    of: MESSAGING,
    type: "duration",
    default: FOREVER_MS,
    least: 1000,
    most: FOREVER_MS,
    flag: { usage: "--ttl <duration>", help: "how long a message lives, or never" },
    field: { group: "Expiry", label: "Message time to live" },
  },
  autoDeleteOnIdleMs: {
    name: "AutoDeleteOnIdle",
    of: MESSAGING,
    type: "duration",
    default: FOREVER_MS,
    least: 5 * MINUTE_MS,
    most: FOREVER_MS,
    flag: { usage: "--auto-delete <duration>", help: "delete it when idle this long, or never" },
    field: { group: "Expiry", label: "Delete entity when idle for" },
  },
  deadLetterOnExpiration: {
    name: "DeadLetteringOnMessageExpiration",
    of: RECEIVING,
    type: "boolean",
    default: false,
    flag: { usage: "--dead-letter-expired <true|false>", help: "dead-letter what expires" },
    field: { group: "Expiry", label: "Dead-letter expired messages" },
  },
  forwardTo: {
    name: "ForwardTo",
    of: RECEIVING,
    type: "entityName",
    default: null,
    flag: { usage: "--forward-to <entity>", help: "forward messages there; '' for none" },
    field: { group: "Forwarding", label: "Forward messages to", hint: "A queue or topic." },
  },
  forwardDeadLettersTo: {
    name: "ForwardDeadLetteredMessagesTo",
    of: RECEIVING,
    type: "entityName",
    default: null,
    flag: { usage: "--forward-dead-letters-to <entity>", help: "the same for dead letters" },
    field: { group: "Forwarding", label: "Forward dead letters to" },
  },
  /** Each of the Node listener packages crashes on a sender of the other kind. */
  accepts: {
    name: "Accepts",
    of: ["relay"],
    type: "choice",
    default: "all",
    choices: { all: "WebSockets and HTTP", websocket: "WebSockets", http: "HTTP" },
    isOwn: true,
    field: { group: "Senders", label: "Accepts" },
  },
  requiresClientAuthorization: {
    name: "RequiresClientAuthorization",
    of: ["relay"],
    type: "boolean",
    default: true,
    field: { group: "Senders", label: "Senders need a token", hint: "Listeners always do." },
  },
  /** Made by a listener, and deleted when the last listener leaves. */
  dynamic: { name: "IsDynamic", of: ["relay"], type: "boolean", default: false, isOwn: true, isReadOnly: true },
  status: {
    name: "Status",
    of: MESSAGING,
    type: "choice",
    default: "Active",
    choices: {
      Active: "Active",
      Disabled: "Disabled",
      SendDisabled: "Sending disabled",
      ReceiveDisabled: "Receiving disabled",
    },
    flag: { usage: "--status <status>", help: "Active, Disabled, SendDisabled, ReceiveDisabled" },
    field: { group: "General", label: "Status" },
  },
  userMetadata: {
    name: "UserMetadata",
    of: [...MESSAGING, "relay"],
    type: "text",
    default: null,
    longest: 1024,
    flag: { usage: "--metadata <text>", help: "a note of your own" },
    field: { group: "General", label: "Notes" },
  },
  enableBatchedOperations: { name: "EnableBatchedOperations", of: MESSAGING, type: "boolean", default: true },
  enableExpress: { name: "EnableExpress", of: SENDING, type: "boolean", default: false },
  supportOrdering: { name: "SupportOrdering", of: SENDING, type: "boolean", default: true },
  authorizationRules: { name: "AuthorizationRules", of: [...SENDING, "relay"], type: "keys", default: [] },
} as const satisfies Record<string, Setting>;

type Table = typeof SETTINGS;
export type SettingKey = keyof Table;
export type AnySettings = { readonly [Key in SettingKey]: ValueOf<Table[Key]> };

/** The keys of the rows that fit a pattern. */
export type KeysWhere<Pattern> = { [Key in SettingKey]: Table[Key] extends Pattern ? Key : never }[SettingKey];

export type SettingsOf<Holder extends SettingHolder> = {
  readonly [Key in SettingKey as Holder extends Table[Key]["of"][number] ? Key : never]: AnySettings[Key];
};

export type QueueSettings = SettingsOf<"queue">;
export type TopicSettings = SettingsOf<"topic">;
export type SubscriptionSettings = SettingsOf<"subscription">;
export type RelaySettings = SettingsOf<"relay">;
/** Of what is sent to: queues and topics. */
export type SendSettings = Pick<AnySettings, keyof QueueSettings & keyof TopicSettings>;
/** Of what is received from: queues and subscriptions. */
export type ReceiveSettings = Pick<AnySettings, keyof QueueSettings & keyof SubscriptionSettings>;
export type EntityStatus = AnySettings["status"];

export type SettingRow = Setting & { readonly key: SettingKey };

export const SETTING_ROWS: readonly SettingRow[] = Object.entries<Setting>(SETTINGS).map(([key, setting]) => ({
  ...setting,
  key: key as SettingKey,
}));

export function rowsOf(holder: SettingHolder): SettingRow[] {
  return SETTING_ROWS.filter(({ of }) => of.includes(holder));
}
