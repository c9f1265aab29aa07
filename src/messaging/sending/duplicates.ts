import type { Context } from "../context.ts";
import { NotReady } from "../not-ready.ts";
import { IdLedger } from "./id-ledger.ts";

interface Sighting {
  /** Null if the id is not in the history. */
  readonly atMs: number | null;
  readonly commit: number;
}

/**
 * The message ids that a fragment has seen lately. The history lives in the store; memory holds only what was fetched
 * for the commands now running, and what the store may not have yet.
 */
export class DuplicateHistory {
  readonly ledger: IdLedger;
  private known = new Map<string, Sighting>();

  constructor(private readonly context: Context) {
    this.ledger = new IdLedger(context);
  }

  require(ids: readonly string[]): void {
    if (!ids.every((id) => this.known.has(id))) throw new NotReady({ kind: "messageIds", ids });
  }

  /** `durableAtStart` is the last commit that was durable when the store was asked. */
  supply(ids: readonly string[], found: ReadonlyMap<string, number>, durableAtStart: number): void {
    const known = new Map<string, Sighting>();
    for (const id of ids) known.set(id, { atMs: found.get(id) ?? null, commit: 0 });
    for (const [id, sighting] of this.known) if (sighting.commit > durableAtStart) known.set(id, sighting);
    this.known = known;
  }

  /** Notes a required id, and says whether it is new. A repeat does not restart the window. */
  admit(id: string): boolean {
    const { host, journal, commits, definition } = this.context;
    const nowMs = host.nowMs();
    const seenAtMs = this.known.get(id)?.atMs ?? null;
    if (seenAtMs !== null && nowMs < seenAtMs + definition.settings.duplicateDetectionWindowMs) return false;
    this.known.set(id, { atMs: nowMs, commit: commits.open });
    journal.rememberId(id, nowMs);
    this.ledger.add(id);
    return true;
  }
}
