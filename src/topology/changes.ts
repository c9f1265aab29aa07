/** How what a file declares differs from what is stored. The check of a file and its application both go by these. */

import { isDeepStrictEqual } from "node:util";
import type { AuthorizationRule } from "../model/authorization-rule.ts";
import { DEFAULT_RULE_NAME, type Filter, type NewRule, nameKey, type RuleDefinition } from "../model/definitions.ts";
import { findAuthorizationRule, ROOT_KEY_NAME } from "../model/keys.ts";
import type { AnySettings } from "../model/setting-table.ts";
import { isCatchAll, type RuleConfig, type SubscriptionConfig } from "./config.ts";

export const CATCH_ALL: NewRule = { name: DEFAULT_RULE_NAME, filter: { kind: "true" }, action: null };

/** Allows what the config file of Microsoft's emulator does. */
export const LENIENT = { lenient: true };

/**
 * A file is applied at every start, beside whatever programs do to the rules. An import is asked for, once.
 * A prune is an import that also deletes what the file lacks.
 */
export type Occasion = "start" | "import" | "prune";

/** A restart must not enable what was disabled, or put back keys as they were. */
export function keepingOperatorsWork<Settings extends Partial<AnySettings>>(
  given: Settings,
  previous: Partial<AnySettings>,
): Settings {
  return { status: previous.status, ...given, authorizationRules: previous.authorizationRules };
}

export interface RuleChanges {
  readonly put: readonly RuleConfig[];
  /** Left in place, it would let every message past the rules that the file has just been given. */
  readonly dropsCatchAll: boolean;
  /** Those that stay although the file, which lists the rules, does not name them. */
  readonly unnamed: readonly RuleDefinition[];
}

export function ruleChanges(
  { rules, listsRules, place }: SubscriptionConfig,
  stored: readonly RuleDefinition[],
  occasion: Occasion,
): RuleChanges {
  // An export writes a subscription that takes every message as an empty list.
  const isCatchAllMeant = rules.length === 0 && (occasion === "prune" || (listsRules && occasion === "import"));
  const wanted: readonly RuleConfig[] = isCatchAllMeant ? [{ ...CATCH_ALL, place }] : rules;
  const unnamed = new Map(stored.map((rule) => [nameKey(rule.name), rule]));
  const put = wanted.filter((rule) => {
    const existing = unnamed.get(nameKey(rule.name));
    unnamed.delete(nameKey(rule.name));
    return existing === undefined || !isSameRule(existing, rule);
  });
  const left = wanted.length === 0 ? [] : [...unnamed.values()];
  return { put, dropsCatchAll: left.some(isCatchAll), unnamed: left.filter((rule) => !isCatchAll(rule)) };
}

/** The stored rules that the file lacks, and that applying it neither replaces nor drops. */
export function unnamedRules(
  config: SubscriptionConfig,
  stored: readonly RuleDefinition[],
  occasion: Occasion,
): readonly RuleDefinition[] {
  if (config.listsRules || occasion === "prune") return ruleChanges(config, stored, occasion).unnamed;
  return stored.filter((rule) => rule.name !== DEFAULT_RULE_NAME || !isSameRule(rule, CATCH_ALL));
}

/** Files are mostly kept without secrets, so one that gives a holder no key says nothing of its keys. */
export function unnamedKeys(
  declared: readonly AuthorizationRule[] | undefined,
  stored: readonly AuthorizationRule[],
): string[] {
  if (!declared?.length) return [];
  return stored
    .map(({ keyName }) => keyName)
    .filter((name) => nameKey(name) !== nameKey(ROOT_KEY_NAME) && findAuthorizationRule(declared, name) === null);
}

function isSameRule(left: NewRule, right: NewRule): boolean {
  return isDeepStrictEqual([asWritten(left.filter), left.action], [asWritten(right.filter), right.action]);
}

/** A file has only SQL for the filters that are always true or false. */
export function asWritten(filter: Filter): Exclude<Filter, { kind: "true" | "false" }> {
  if (filter.kind === "sql" || filter.kind === "correlation") return filter;
  return { kind: "sql", expression: filter.kind === "true" ? "1=1" : "1=0", parameters: [] };
}
