/** What a change of definitions looks like in the trail. No secret is ever copied from a definition. */

import { isDeepStrictEqual } from "node:util";
import type { AuditDetails, AuditRecord, DefinitionChange } from "../model/audit.ts";
import type { AuthorizationRule } from "../model/authorization-rule.ts";
import type { NamespaceDefinition, RuleDefinition } from "../model/definitions.ts";
import { findAuthorizationRule } from "../model/keys.ts";

export type Description = Pick<AuditRecord, "action" | "target" | "details">;

type Settings = { readonly authorizationRules?: readonly AuthorizationRule[] };

export function describeChange(change: DefinitionChange): Description[] {
  if (change.part === "rule") return [describeRule(change.path, change.before, change.after)];
  if (change.part === "namespace") {
    return describeHolder("Namespace", null, {}, settingsOf(change.before), settingsOf(change.after));
  }
  const kind = change.part === "entity" ? ((change.after ?? change.before)?.kind ?? "") : "subscription";
  const [before, after] = [change.before, change.after].map((each) => each?.settings as Settings | undefined);
  return describeHolder("Entity", change.path, { kind }, before, after);
}

function settingsOf(namespace: NamespaceDefinition | null): Settings | undefined {
  if (namespace === null) return undefined;
  const { updatedAtMs: _, resourceManager, ...settings } = namespace;
  return { ...resourceManager, ...settings };
}

function describeHolder(
  noun: "Namespace" | "Entity",
  target: string | null,
  details: AuditDetails,
  before: Settings | undefined,
  after: Settings | undefined,
): Description[] {
  if (after === undefined) return [{ action: `delete${noun}`, target, details }];
  const keys = describeKeys(target, before?.authorizationRules ?? [], after.authorizationRules ?? []);
  if (before === undefined) return [{ action: `create${noun}`, target, details }, ...keys];
  const changed = differences(before, after);
  if (keys.length > 0 && Object.keys(changed).length === 0) return keys;
  return [{ action: `update${noun}`, target, details: { ...details, ...changed } }, ...keys];
}

function differences(before: Settings, after: Settings): AuditDetails {
  const [was, is] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  const names = [...new Set([...was.keys(), ...is.keys()])].filter(
    (name) => name !== "authorizationRules" && !isDeepStrictEqual(was.get(name) ?? null, is.get(name) ?? null),
  );
  return Object.fromEntries(names.map((name) => [name, fromTo(was.get(name), is.get(name))]));
}

function fromTo(before: unknown, after: unknown): string {
  return [before, after]
    .map((value) => (typeof value === "string" ? value : JSON.stringify(value ?? null)))
    .join(" → ");
}

function describeKeys(
  target: string | null,
  before: readonly AuthorizationRule[],
  after: readonly AuthorizationRule[],
): Description[] {
  const deleted = before
    .filter(({ keyName }) => findAuthorizationRule(after, keyName) === null)
    .map(({ keyName }) => ({ action: "deleteKey", target, details: { name: keyName } }));
  const changed = after.flatMap((key): Description[] => {
    const [name, rights] = [key.keyName, key.rights.join(", ")];
    const old = findAuthorizationRule(before, name);
    if (old === null) return [{ action: "putKey", target, details: { name, rights } }];
    const found: Description[] = [];
    if (!isDeepStrictEqual(new Set(old.rights), new Set(key.rights))) {
      found.push({ action: "putKey", target, details: { name, rights: fromTo(old.rights.join(", "), rights) } });
    }
    const [secret, other] = (["primary", "secondary"] as const).filter(
      (which) => old[`${which}Key`] !== key[`${which}Key`],
    );
    if (secret) found.push({ action: "rotateKey", target, details: { name, secret: other ? "both" : secret } });
    return found;
  });
  return [...changed, ...deleted];
}

function describeRule(target: string, before: RuleDefinition | null, after: RuleDefinition | null): Description {
  const rule = after ?? before;
  const details = {
    ...(rule && { name: rule.name, filter: filterText(rule) }),
    ...(rule?.action && { ruleAction: rule.action.expression }),
    ...(before && after && { formerFilter: filterText(before) }),
  };
  return { action: after === null ? "deleteRule" : "putRule", target, details };
}

function filterText({ filter }: RuleDefinition): string {
  if (filter.kind === "sql") return filter.expression;
  if (filter.kind !== "correlation") return filter.kind;
  const { kind: _, ...conditions } = filter;
  return JSON.stringify(conditions);
}
