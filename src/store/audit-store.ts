import type { AuditOutcome, AuditRecord, AuditRow } from "../model/audit.ts";

/** A record must meet every condition. Names are compared in any case. */
export interface AuditQuery {
  readonly namespaceId?: string;
  /** Every namespace that has had this name. */
  readonly namespace?: string;
  readonly actor?: string;
  readonly address?: string;
  readonly action?: string;
  /** This path, or one under it. */
  readonly target?: string;
  readonly outcome?: AuditOutcome;
  /** Part of the actor, address, action or target. */
  readonly contains?: string;
  readonly sinceMs?: number;
  readonly untilMs?: number;
  /** The `next` of the page before. */
  readonly before?: string;
  readonly top: number;
}

export interface AuditPage {
  /** Newest first. One call looks at a bounded number of records, so there may be few or none before the end. */
  readonly items: readonly AuditRecord[];
  readonly next: string | null;
}

export interface AuditStore {
  /** A row replaces the one that has its id, so writing again is safe. */
  put(rows: readonly AuditRow[]): Promise<void>;
  list(query: AuditQuery): Promise<AuditPage>;
  /** Deletes a few that are too old, else a few of the most frequent kind if all are too many. False if none. */
  trim(beforeMs: number, maxBytes: number): Promise<boolean>;
}

/** What the ids of that millisecond start with. */
export function auditIdPrefix(atMs: number): string {
  return Math.min(Math.max(Math.floor(atMs), 0), 2 ** 48 - 1)
    .toString(16)
    .padStart(12, "0");
}
