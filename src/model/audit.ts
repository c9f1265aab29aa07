/** The audit trail's records, and the ports through which the other parts make them. A browser loads this file too. */

import type { EntityDefinition, NamespaceDefinition, RuleDefinition, SubscriptionDefinition } from "./definitions.ts";

/** "started" stays only while the work is under way, or if its node died first. "failed" may have been done in part. */
export const AUDIT_OUTCOMES = ["done", "refused", "failed", "stopped", "started"] as const;
export type AuditOutcome = (typeof AUDIT_OUTCOMES)[number];

/** "server" is what a node does of itself. A refused sign-in is judged for all fronts alike, and names none. */
export const AUDIT_FRONTS = ["api", "atom", "arm", "amqp", "relay", "server"] as const;
export type AuditFront = (typeof AUDIT_FRONTS)[number];

export type AuditDetails = Readonly<Record<string, string | number | boolean>>;

export interface AuditRecord {
  /** Sorts by time. */
  readonly id: string;
  readonly atMs: number;
  readonly namespace: string | null;
  /** A key's name, `jwt:` and a subject, or `server:` and a cause. Null if nothing was proved. */
  readonly actor: string | null;
  readonly address: string | null;
  readonly front: AuditFront | null;
  readonly node: string;
  /** The name of the operations API's route that does this, whichever front was used. */
  readonly action: string;
  /** An entity's path. Null for the namespace itself. */
  readonly target: string | null;
  readonly outcome: AuditOutcome;
  readonly details: AuditDetails;
}

/** The id keeps a deleted namespace's records from whoever is given its name next. */
export interface AuditRow {
  readonly namespaceId: string | null;
  readonly record: AuditRecord;
}

export type NamespaceRef = Pick<NamespaceDefinition, "name" | "id">;

/** What someone asks for, as far as it is known before the work begins. */
export interface Attempt extends Pick<AuditRecord, "actor" | "address" | "front" | "action" | "target"> {
  readonly namespace: NamespaceRef | null;
  readonly details?: AuditDetails;
  /** Whether success is recorded beside the changes that were stored. By default it is, if there were none. */
  readonly recordsSuccess?: "always" | "never";
  /** Programs poll for it, so the same success again within minutes is only counted. */
  readonly isRepeatable?: boolean;
}

interface Change<Part, Definition> {
  readonly part: Part;
  readonly before: Definition | null;
  readonly after: Definition | null;
}

/** `path` is that of the entity, or of the subscription that has the rule. */
export type DefinitionChange =
  | Change<"namespace", NamespaceDefinition>
  | (Change<"entity", EntityDefinition> & { readonly path: string })
  | (Change<"subscription", SubscriptionDefinition> & { readonly path: string })
  | (Change<"rule", RuleDefinition> & { readonly path: string });

/** Lets the gateway store write a change of definitions and its records in one transaction. */
export interface ChangeRecorder {
  rowsFor(namespace: NamespaceRef, changes: readonly DefinitionChange[]): AuditRow[];
  committed(rows: readonly AuditRow[]): void;
}

export interface Auditor {
  /** Runs the work, and records how it ended. */
  run<T>(attempt: Attempt, work: (recorder: ChangeRecorder) => Promise<T>): Promise<T>;
}

/** For what a node does of itself. Only the changes that it makes are recorded, and its failures. */
export function ownAttempt(
  cause: string,
  action: string,
  namespace: NamespaceRef | null = null,
  target: string | null = null,
): Attempt {
  return {
    actor: `server:${cause}`,
    address: null,
    front: "server",
    action,
    namespace,
    target,
    recordsSuccess: "never",
  };
}
