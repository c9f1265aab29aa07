/** A plan as people read it: each thing that differs, setting by setting, in the words of a config file. */

import type { AuthorizationRule } from "../model/authorization-rule.ts";
import { DEFAULT_RULE_NAME, type EntityKind, type NewRule, nameKey, type SqlExpression } from "../model/definitions.ts";
import { findAuthorizationRule } from "../model/keys.ts";
import { FOREVER_MS } from "../model/limits.ts";
import { subscriptionPath } from "../model/paths.ts";
import { type AnySettings, SETTING_ROWS, type SettingRow } from "../model/setting-table.ts";
import { hasSecretsOf } from "./apply-keys.ts";
import { asWritten, type Occasion, ruleChanges } from "./changes.ts";
import { writeValue } from "./config-file/properties.ts";
import { writeCorrelation, writeValues } from "./config-file/rule-properties.ts";
import type { Leftover } from "./leftovers.ts";
import type { Plan, PlannedEntity, PlannedSubscription } from "./plan.ts";

export interface SettingDifference {
  readonly name: string;
  /** Null where nothing is set. */
  readonly from: string | null;
  readonly to: string | null;
}

export interface Difference {
  readonly action: "create" | "change" | "delete" | "leftOver";
  readonly kind: EntityKind | "subscription" | "rule" | "key";
  /** For a rule or key, that of its holder. Null is the namespace. */
  readonly path: string | null;
  /** Of a rule or key. */
  readonly name: string | null;
  readonly settings: readonly SettingDifference[];
}

type Values = ReadonlyArray<readonly [name: string, value: string | null]>;

/** Keys have lines of their own, which show no secret. */
const SHOWN_ROWS = SETTING_ROWS.filter(({ type }) => type !== "keys");

/** What applying the file would create, change and delete, but for its leftovers. */
export function differencesOf(plan: Plan): Difference[] {
  const ofEntity = (entity: PlannedEntity): Difference[] => [
    ...settingDifferences(entity.kind, entity.config.name, entity),
    ...keyDifferences(entity.config.name, entity.config.settings.authorizationRules ?? [], entity.storedKeys),
    ...entity.subscriptions.flatMap((subscription) => subscriptionDifferences(subscription, plan.occasion)),
  ];
  return [...keyDifferences(null, plan.config.authorizationRules, plan.storedKeys), ...plan.entities.flatMap(ofEntity)];
}

export function describeLeftover(leftover: Leftover, occasion: Occasion): Difference {
  const common = { action: occasion === "prune" ? "delete" : "leftOver", name: null, settings: [] } as const;
  if (leftover.kind === "entity") return { ...common, kind: leftover.entity.kind, path: leftover.entity.name };
  if (leftover.kind === "key")
    return { ...common, kind: "key", path: leftover.entity?.name ?? null, name: leftover.keyName };
  const path = subscriptionPath(leftover.entity.name, leftover.subscription.name);
  if (leftover.kind === "subscription") return { ...common, kind: "subscription", path };
  return { ...common, kind: "rule", path, name: leftover.rule.name };
}

/** A new one shows the settings that the file gives. One that exists shows all that change, defaults included. */
function settingDifferences(
  kind: Difference["kind"],
  path: string,
  { config, previous, settings }: PlannedEntity | PlannedSubscription,
): Difference[] {
  const rows = SHOWN_ROWS.filter(({ key }) => key in (previous === undefined ? config.settings : settings));
  const valuesOf = (source: Partial<AnySettings>): Values =>
    rows.map((row) => [row.name, settingText(row, source[row.key] ?? null)]);
  return compare({ kind, path, name: null }, previous && valuesOf(previous), valuesOf(settings));
}

function subscriptionDifferences(subscription: PlannedSubscription, occasion: Occasion): Difference[] {
  const { topic, config, previous, storedRules } = subscription;
  const path = subscriptionPath(topic, config.name);
  const stored = new Map(storedRules.map((rule) => [nameKey(rule.name), rule]));
  const { put, dropsCatchAll } =
    previous === undefined ? { put: config.rules, dropsCatchAll: false } : ruleChanges(config, storedRules, occasion);
  const dropped: Difference = { action: "delete", kind: "rule", path, name: DEFAULT_RULE_NAME, settings: [] };
  return [
    ...settingDifferences("subscription", path, subscription),
    ...put.flatMap((rule) => {
      const before = stored.get(nameKey(rule.name));
      return compare({ kind: "rule", path, name: rule.name }, before && ruleValues(before), ruleValues(rule));
    }),
    ...(dropsCatchAll ? [dropped] : []),
  ];
}

function ruleValues(rule: NewRule): Values {
  const filter = asWritten(rule.filter);
  return [
    ["SqlFilter", filter.kind === "sql" ? sqlText(filter) : null],
    ["CorrelationFilter", filter.kind === "sql" ? null : asText(writeCorrelation(filter))],
    ["Action", rule.action && sqlText(rule.action)],
  ];
}

function sqlText({ expression, parameters }: SqlExpression): string {
  return parameters.length === 0 ? expression : `${expression} with ${asText(writeValues(parameters))}`;
}

function keyDifferences(
  path: string | null,
  declared: readonly AuthorizationRule[],
  storedKeys: readonly AuthorizationRule[],
): Difference[] {
  const valuesOf = ({ rights }: AuthorizationRule, secrets: string | null): Values => [
    ["Rights", rights.toSorted().join(", ")],
    ["Secrets", secrets],
  ];
  return declared.flatMap((rule) => {
    const stored = findAuthorizationRule(storedKeys, rule.keyName);
    const subject = { kind: "key", path, name: rule.keyName } as const;
    if (stored === null) return compare(subject, undefined, valuesOf(rule, null));
    const secrets = hasSecretsOf(stored, rule) ? "those stored" : "the file's";
    return compare(subject, valuesOf(stored, "those stored"), valuesOf(rule, secrets));
  });
}

/** Both lists have the same names in the same order. With nothing `before`, the subject is new. */
function compare(
  subject: Pick<Difference, "kind" | "path" | "name">,
  before: Values | undefined,
  after: Values,
): Difference[] {
  const settings = after
    .map(([name, to], index) => ({ name, from: before?.[index]?.[1] ?? null, to }))
    .filter(({ from, to }) => from !== to);
  if (before === undefined) return [{ action: "create", ...subject, settings }];
  return settings.length === 0 ? [] : [{ action: "change", ...subject, settings }];
}

function settingText(row: SettingRow, value: unknown): string | null {
  return row.type === "duration" && Number(value) >= FOREVER_MS ? "never" : asText(writeValue(row, value));
}

function asText(value: unknown): string | null {
  return value === null || typeof value === "string" ? value : JSON.stringify(value);
}
