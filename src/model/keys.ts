import type { Randomness } from "../base/runtime.ts";
import type { AuthorizationRule, Right } from "./authorization-rule.ts";
import { nameKey } from "./definitions.ts";
import { RefusalError } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import { checkName } from "./names.ts";

export const ROOT_KEY_NAME = "RootManageSharedAccessKey";

/** The key of Microsoft's emulator. Everyone knows it, so it is never stored and works only in development mode. */
export const DEVELOPMENT_KEY = "SAS_KEY_VALUE";

/** What a key that may do everything lists. Azure has no others, and Manage includes View without naming it. */
export const ALL_RIGHTS: readonly Right[] = ["Listen", "Manage", "Send"];

export const KNOWN_RIGHTS: readonly Right[] = [...ALL_RIGHTS, "View"];

export function includesRight(held: readonly Right[], right: Right): boolean {
  return held.includes(right) || (right === "View" && held.includes("Manage"));
}

/** In the usual order, and with Manage written as Azure writes it. */
export function normalizeRights(rights: readonly Right[]): readonly Right[] {
  return rights.includes("Manage") ? ALL_RIGHTS : KNOWN_RIGHTS.filter((right) => rights.includes(right));
}

/** The .NET SDK cannot read the description of an entity that has a key of any other form. Hexadecimal is of it. */
const ENTITY_KEY = {
  pattern: /^[A-Za-z0-9+/]{42}(?:[A-Za-z0-9+/][A-Za-z0-9+/=]|==)$/,
  description: "44 characters of base64, such as 32 bytes make",
};

/** Anything that a connection string can carry. */
const NAMESPACE_KEY = {
  pattern: /^[!-:<-~]{1,256}$/,
  description: "1 to 256 ASCII characters, with no space or semicolon",
};

export function generateKey(random: Randomness): string {
  return random.bytes(32).toString("base64");
}

/** Whether `generateKey` could have made it. */
export function looksGenerated(key: string): boolean {
  return /^[A-Za-z0-9+/]{43}=$/.test(key);
}

/** A key that is left out stays as it is, or for a new rule is random. A replaced primary does not stay as the secondary. */
export function completeRule(
  request: Pick<AuthorizationRule, "keyName" | "rights"> & Partial<AuthorizationRule>,
  current: AuthorizationRule | null,
  random: Randomness,
): AuthorizationRule {
  const primaryKey = request.primaryKey ?? current?.primaryKey ?? generateKey(random);
  const keepsReplaced = primaryKey !== current?.primaryKey && current?.secondaryKey === current?.primaryKey;
  return {
    keyName: current?.keyName ?? request.keyName,
    primaryKey,
    secondaryKey: request.secondaryKey ?? (keepsReplaced ? null : current?.secondaryKey) ?? generateKey(random),
    rights: request.rights,
  };
}

/** Adds the rule of that name, replaces it, or with null removes it. */
export function withRule(
  rules: readonly AuthorizationRule[],
  keyName: string,
  next: AuthorizationRule | null,
): AuthorizationRule[] {
  const current = findAuthorizationRule(rules, keyName);
  const changed = current === null ? [...rules, next] : rules.map((rule) => (rule === current ? next : rule));
  return changed.filter((rule) => rule !== null);
}

export function findAuthorizationRule(rules: readonly AuthorizationRule[], keyName: string): AuthorizationRule | null {
  const wanted = nameKey(keyName);
  return rules.find((rule) => nameKey(rule.keyName) === wanted) ?? null;
}

/** Throws a refusal that names the rule at fault, and never repeats a key. */
export function checkAuthorizationRules(rules: readonly AuthorizationRule[], holder: "namespace" | "entity"): void {
  if (rules.length > LIMITS.authorizationRules) {
    const message = `${rules.length} authorization rules are too many: at most ${LIMITS.authorizationRules} are allowed.`;
    throw new RefusalError("quotaExceeded", message);
  }
  const format = holder === "entity" ? ENTITY_KEY : NAMESPACE_KEY;
  for (const rule of rules) {
    checkName("authorization rule", rule.keyName);
    const refuse = (fault: string): never => {
      throw new RefusalError("badArgument", `The authorization rule '${rule.keyName}' ${fault}.`);
    };
    const { rights } = rule;
    if (findAuthorizationRule(rules, rule.keyName) !== rule) refuse("is given twice");
    if (rights.length === 0 || !rights.every((right) => KNOWN_RIGHTS.includes(right))) {
      refuse("needs one or more of the rights Send, Listen, View and Manage, and no others");
    }
    if (rights.includes("Manage") && !ALL_RIGHTS.every((right) => rights.includes(right))) {
      refuse("has the right Manage, so it must list Send and Listen as well");
    }
    for (const key of [rule.primaryKey, rule.secondaryKey]) {
      if (key === DEVELOPMENT_KEY) refuse("cannot have the well-known development key");
      if (!format.pattern.test(key)) refuse(`has a key of the wrong form: a key is ${format.description}`);
    }
  }
}
