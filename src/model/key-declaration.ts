/** What becomes of a key that a file or a flag declares. Those are applied again and again, and may be out of date. */

import type { Randomness } from "../base/runtime.ts";
import type { AuthorizationRule } from "./authorization-rule.ts";
import { completeRule, generateKey } from "./keys.ts";

const SLOTS = ["primaryKey", "secondaryKey"] as const;

export type KeySlot = (typeof SLOTS)[number];

export type KeyDeclaration = Omit<AuthorizationRule, "secondaryKey"> & { readonly secondaryKey?: string };

export interface KeyHistory {
  /** Whether the key has ever had this secret. */
  wasHeld(secret: string): boolean;
  /** Whether version 1, which remembers nothing, may have put this stored secret in the place of another. */
  mayHideRotation(secret: string): boolean;
  /** Whether the stored secret came from a declaration that would have to name it to keep it. */
  wasNamed(secret: string): boolean;
  /** Whether this very declaration has been applied before. */
  readonly isRepeat: boolean;
}

/** How the key differs from its declaration. */
export type KeyFinding =
  /** The declared secret does not work. */
  | { readonly kind: "retired" | "perhapsRetired"; readonly slot: KeySlot }
  /** The declared primary works as the secondary. */
  | { readonly kind: "demoted" }
  /** A secret that another declaration named still works. */
  | { readonly kind: "outdated" };

export interface Reconciled {
  /** Null if the key has been deleted and stays so. */
  readonly rule: AuthorizationRule | null;
  readonly findings: readonly KeyFinding[];
}

export function secretsOf(rule: KeyDeclaration | null): string[] {
  return SLOTS.flatMap((slot) => rule?.[slot] ?? []);
}

/** A retired secret never comes back, and a declaration that was applied before takes none away. */
export function reconcileKey(
  declared: KeyDeclaration,
  stored: AuthorizationRule | null,
  history: KeyHistory,
  random: Randomness,
): Reconciled {
  const findings: KeyFinding[] = [];
  const usable: Partial<Record<KeySlot, string>> = {};
  for (const slot of SLOTS) {
    const secret = declared[slot];
    if (secret === undefined) continue;
    const kind = objectionTo(secret, slot, stored, history);
    if (kind === null) usable[slot] = secret;
    else findings.push({ kind, slot });
  }
  const { keyName, rights } = declared;
  const complete = (secrets: typeof usable): Reconciled => ({
    rule: completeRule({ keyName, rights, ...secrets }, stored, random),
    findings,
  });
  const [first, second] = Object.values(usable);
  if (stored === null) return first === undefined ? { rule: null, findings } : complete(usable);
  if (first === undefined || second !== undefined) return complete(usable);

  // One secret. If the key has it already it stays in its slot, since the other may hold a newer one.
  const kept = SLOTS.find((slot) => stored[slot] === first);
  const other = kept === "secondaryKey" ? stored.primaryKey : stored.secondaryKey;
  if (declared.secondaryKey === undefined) {
    const isDropped = history.wasNamed(other) && !history.isRepeat;
    if (other === first || isDropped) return complete({ primaryKey: first, secondaryKey: generateKey(random) });
    if (history.wasNamed(other)) findings.push({ kind: "outdated" });
  }
  if (kept === "secondaryKey" && usable.primaryKey !== undefined) findings.push({ kind: "demoted" });
  return complete(kept === undefined ? usable : {});
}

function objectionTo(
  secret: string,
  slot: KeySlot,
  stored: AuthorizationRule | null,
  history: KeyHistory,
): "retired" | "perhapsRetired" | null {
  if (secretsOf(stored).includes(secret)) return null;
  if (history.wasHeld(secret)) return "retired";
  // A rotation never leaves two secrets alike.
  const mayBeRotated = stored !== null && stored.primaryKey !== stored.secondaryKey;
  return mayBeRotated && history.mayHideRotation(stored[slot]) ? "perhapsRetired" : null;
}
