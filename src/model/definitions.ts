/** What administrators define. All of it is plain JSON, and these field names are part of the stored format. */

import type { AuthorizationRule } from "./authorization-rule.ts";
import type { QueueSettings, RelaySettings, SubscriptionSettings, TopicSettings } from "./setting-table.ts";

export interface NamespaceDefinition {
  /** In lower case. */
  readonly name: string;
  /** Random, so that a namespace made again under an old name inherits no grants. */
  readonly id: string;
  /** Other names that reach it, such as the first namespace of a config file. */
  readonly aliases: readonly string[];
  /** A premium namespace has these messaging stores and brokers to itself. */
  readonly premium: { readonly stores: readonly string[]; readonly brokers: readonly string[] } | null;
  readonly authorizationRules: readonly AuthorizationRule[];
  readonly maxEntities: number;
  readonly maxConnections: number;
  /** These two are of the whole unit, and absent while there is no limit. */
  readonly maxOperationsPerSecond?: number;
  readonly maxSizeInMegabytes?: number;
  /** Absent until Resource Manager has made or changed it. */
  readonly resourceManager?: NamespaceResource;
  readonly createdAtMs: number;
  readonly updatedAtMs: number;
}

/** What only Resource Manager knows of a namespace. */
export interface NamespaceResource {
  readonly provider: "Microsoft.ServiceBus" | "Microsoft.Relay";
  readonly subscription: string;
  readonly resourceGroup: string;
  readonly location: string;
  readonly tags: Readonly<Record<string, string>>;
  readonly sku: { readonly name: string; readonly capacity?: number };
  /** While it is true the namespace's keys open nothing, but for the unit's root key. */
  readonly disableLocalAuth?: boolean;
  /** These three are only given back. */
  readonly identity?: Readonly<Record<string, unknown>>;
  readonly properties?: Readonly<Record<string, unknown>>;
  readonly networkRuleSet?: Readonly<Record<string, unknown>>;
}

export const DEFAULT_NAMESPACE = "default";

export const FORWARDING_SETTINGS = ["forwardTo", "forwardDeadLettersTo"] as const;

export type ForwardingSetting = (typeof FORWARDING_SETTINGS)[number];

interface Definition {
  /** Random and never reused. */
  readonly id: string;
  /** As its creator spelt it. Names are compared without case. */
  readonly name: string;
  readonly createdAtMs: number;
  readonly updatedAtMs: number;
  /** The last URL that each target was given as, only to be read back. The settings say where messages go. */
  readonly forwardingUrls?: Readonly<Partial<Record<ForwardingSetting, string>>>;
}

interface TopLevelDefinition extends Definition {
  readonly namespace: string;
  /** Tells its namespace from others that have had the name. Absent if version 1 made the entity. */
  readonly namespaceId?: string;
  /** Starts at 1 and rises with every change to the entity, its subscriptions or their rules. */
  readonly version: number;
  /** The gateway store's, if that has gone back in time since the entity was made. Its version then jumped. */
  readonly generation?: number;
  /** The container of each fragment: one, sixteen if partitioned, none for a relay. */
  readonly containers: readonly number[];
}

export interface QueueDefinition extends TopLevelDefinition {
  readonly kind: "queue";
  readonly settings: QueueSettings;
}

export interface TopicDefinition extends TopLevelDefinition {
  readonly kind: "topic";
  readonly settings: TopicSettings;
}

export interface RelayDefinition extends TopLevelDefinition {
  readonly kind: "relay";
  readonly settings: RelaySettings;
}

export type MessagingDefinition = QueueDefinition | TopicDefinition;
export type EntityDefinition = MessagingDefinition | RelayDefinition;
export type EntityKind = EntityDefinition["kind"];

export interface SubscriptionDefinition extends Definition {
  readonly settings: SubscriptionSettings;
}

/** A typed value in a rule. A long is decimal text because it may exceed 2^53; times and durations are milliseconds. */
export type RuleValue =
  | { readonly type: "string" | "long" | "guid"; readonly value: string }
  | { readonly type: "int" | "double" | "duration"; readonly value: number }
  // `ticks` are the 100 ns past that millisecond. They are only given back: messages carry no finer time.
  // So is `zoneless`: the time was written with no zone, and counts as UTC.
  | { readonly type: "dateTime"; readonly value: number; readonly ticks?: number; readonly zoneless?: true }
  | { readonly type: "boolean"; readonly value: boolean };

/** Pairs, not an object: order is kept and any text is a safe key. */
export type RuleValues = ReadonlyArray<readonly [name: string, value: RuleValue]>;

export interface SqlExpression {
  readonly expression: string;
  readonly parameters: RuleValues;
}

export const CORRELATION_FIELDS = [
  "correlationId",
  "messageId",
  "to",
  "replyTo",
  "subject",
  "sessionId",
  "replyToSessionId",
  "contentType",
] as const;

export type CorrelationField = (typeof CORRELATION_FIELDS)[number];

export interface CorrelationFilter {
  readonly kind: "correlation";
  readonly fields: Readonly<Partial<Record<CorrelationField, string>>>;
  readonly properties: RuleValues;
}

export type Filter = { readonly kind: "true" } | { readonly kind: "false" } | SqlFilter | CorrelationFilter;

export interface SqlFilter extends SqlExpression {
  readonly kind: "sql";
}

export interface RuleDefinition {
  readonly name: string;
  readonly filter: Filter;
  readonly action: SqlExpression | null;
  readonly createdAtMs: number;
}

export type NewRule = Pick<RuleDefinition, "name" | "filter" | "action">;

export const DEFAULT_RULE_NAME = "$Default";

/** A change to one part of a topic. `null` removes the part, and a subscription takes its rules with it. */
export type TopicChange =
  | {
      readonly part: "subscription";
      readonly subscriptionId: string;
      readonly definition: SubscriptionDefinition | null;
    }
  | {
      readonly part: "rule";
      readonly subscriptionId: string;
      /** The rule's name in lower case. */
      readonly ruleKey: string;
      readonly definition: RuleDefinition | null;
    };

/** What happened to an entity after some version. Changes to subscriptions come before changes to rules. */
export type DefinitionUpdate =
  | {
      readonly state: "current";
      readonly entity: MessagingDefinition;
      readonly changes: readonly TopicChange[];
      /** That version is of an earlier generation. The changes give every part that the gateway store has. */
      readonly isComplete?: boolean;
    }
  | { readonly state: "deleted" }
  /** Neither a definition nor a tombstone. */
  | { readonly state: "unknown" };

/** A fragment's own copy of definitions, for a gateway store that has gone back to before they were made. */
export interface HeldDefinitions {
  readonly entity: MessagingDefinition;
  readonly subscriptions: ReadonlyArray<{
    readonly definition: SubscriptionDefinition;
    readonly rules: readonly RuleDefinition[];
  }>;
}

/** The form in which names are compared and used as keys. */
export function nameKey(name: string): string {
  return name.toLowerCase();
}
