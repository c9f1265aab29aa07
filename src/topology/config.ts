/** What a `Config.json` of Microsoft's emulator asks for, with our extensions. */

import type { AuthorizationRule } from "../model/authorization-rule.ts";
import { DEFAULT_RULE_NAME, type EntityKind, type RuleDefinition } from "../model/definitions.ts";
import { RefusalError, type RefusalKind } from "../model/errors.ts";
import type {
  QueueSettings,
  RelaySettings,
  SettingKey,
  SubscriptionSettings,
  TopicSettings,
} from "../model/setting-table.ts";

export interface FilePosition {
  readonly file: string;
  /** 0 in what a compiler wrote, whose lines would mean nothing to the user. */
  readonly line: number;
  /** Such as "queue 'orders'". */
  readonly entity: string | null;
}

/** Always one line, whatever of the file's text it repeats. */
export function describeAt(place: FilePosition, problem: string): string {
  const text = place.entity === null ? problem : `${problem} (In ${place.entity}.)`;
  return `${place.file}${place.line === 0 ? "" : `, line ${place.line}`}: ${text.replace(/\p{Cc}/gu, "\uFFFD")}`;
}

export type Warn = (warning: string) => void;

export class ConfigError extends RefusalError {
  constructor(place: FilePosition, problem: string, kind: RefusalKind = "badArgument") {
    super(kind, describeAt(place, problem));
  }
}

export interface Named {
  readonly name: string;
  readonly place: FilePosition;
}

export interface EntityConfig<Settings> extends Named {
  /** Only those that the file gives. */
  readonly settings: Partial<Settings>;
  readonly settingPlaces: ReadonlyMap<SettingKey, FilePosition>;
  /** A template declares only what it holds, so its stored settings stay. */
  readonly isImplied?: boolean;
}

export type RuleConfig = Named & Pick<RuleDefinition, "filter" | "action">;

export interface SubscriptionConfig extends EntityConfig<SubscriptionSettings> {
  readonly rules: readonly RuleConfig[];
  /** It has the key `Rules`, be the list empty or not. */
  readonly listsRules: boolean;
}

export interface TopicConfig extends EntityConfig<TopicSettings> {
  readonly subscriptions: readonly SubscriptionConfig[];
}

export interface NamespaceConfig extends Named {
  readonly authorizationRules: readonly AuthorizationRule[];
  readonly queues: readonly EntityConfig<QueueSettings>[];
  readonly topics: readonly TopicConfig[];
  readonly relays: readonly EntityConfig<RelaySettings>[];
  /** What the file has no way to declare here, so that it says nothing by lacking them. */
  readonly cannotHold?: readonly EntityKind[];
  /** The first sign that the namespace is meant to hold more than was read, which rules out a prune. */
  readonly omission?: Omission;
}

export interface Omission {
  readonly place: FilePosition;
  /** Such as "the linked template 'queues' was not read". */
  readonly reason: string;
}

export interface Config {
  /** The first is the default namespace, under another name. */
  readonly namespaces: readonly NamespaceConfig[];
}

/** In place of the secrets of a template's key, which has only a name and rights. */
export const NO_SECRET = "";

/** The rule that a subscription gets when it is given none. */
export function isCatchAll(rule: Pick<RuleDefinition, "name" | "filter" | "action">): boolean {
  return rule.name === DEFAULT_RULE_NAME && rule.filter.kind === "true" && rule.action === null;
}
