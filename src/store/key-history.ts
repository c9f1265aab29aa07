/** Part of the stored format: what is remembered of each key's secrets, as marks that do not give them away. */

import { createHash } from "node:crypto";
import type { AuthorizationRule } from "../model/authorization-rule.ts";
import { nameKey } from "../model/definitions.ts";

/** By name, not by id, so that what was retired stays so when a file makes the holder again. */
export interface KeyHolder {
  readonly namespace: string;
  /** Null for the namespace's own keys. */
  readonly entity: string | null;
}

/**
 * - `held`: the key has had this secret. If it has it no longer, the secret is retired.
 * - `named`: a file has named this secret for the key.
 * - `declared`: a file has given the key just these secrets.
 */
export type KeyFact = "held" | "named" | "declared";

export function markOf({ namespace, entity }: KeyHolder, keyName: string, fact: KeyFact, ...secrets: string[]): string {
  const text = JSON.stringify([namespace, nameKey(entity ?? ""), nameKey(keyName), fact, ...secrets]);
  return createHash("sha256").update(text).digest("hex");
}

export function heldMarks(holder: KeyHolder, rules: readonly AuthorizationRule[]): string[] {
  return rules.flatMap(({ keyName, primaryKey, secondaryKey }) =>
    [primaryKey, secondaryKey].map((secret) => markOf(holder, keyName, "held", secret)),
  );
}
