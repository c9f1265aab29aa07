/** Counts who takes how much of the audit trail, and so decides what goes when it is full. */

import { insertRows, type SqlSession, type SqlValue } from "./database.ts";

export const ROWS_PER_TRIM = 500;
/** So many of a kind's oldest are looked at for targets that repeat. */
const ROWS_COMPARED = 2_000;

/** A record's kind is all of this but its bytes. */
export interface Sized {
  readonly namespace_id: string;
  readonly actor: string;
  readonly action: string;
  readonly outcome: string;
  readonly bytes: number;
}

export const SIZED_COLUMNS = "namespace_id, actor, action, outcome, bytes";
const IS_KIND = "namespace_id = $1 AND actor = $2 AND action = $3 AND outcome = $4";

interface Candidate {
  readonly id: string;
  readonly target: string;
  readonly bytes: number;
}

export async function resize(session: SqlSession, added: readonly Sized[], removed: readonly Sized[]): Promise<void> {
  const changes = [...added, ...removed.map((row) => ({ ...row, bytes: -row.bytes }))];
  // In one order, so that two nodes never wait for each other's rows.
  for (const [[id = ""], bytes] of sumsBy(changes, (row) => [row.namespace_id])) {
    const add = "ON CONFLICT (namespace_id) DO UPDATE SET bytes = audit_sizes.bytes + excluded.bytes";
    await insertRows(session, "audit_sizes", [[id, bytes]], add);
    if (bytes < 0) await session.query("DELETE FROM audit_sizes WHERE namespace_id = $1 AND bytes = 0", [id]);
  }
  const kinds = sumsBy(changes, (row) => [row.namespace_id, row.actor, row.action, row.outcome]);
  const add =
    "ON CONFLICT (namespace_id, actor, action, outcome) DO UPDATE SET bytes = audit_kinds.bytes + excluded.bytes";
  await insertRows(
    session,
    "audit_kinds",
    kinds.map(([kind, bytes]) => [...kind, bytes]),
    add,
  );
  for (const [kind, bytes] of kinds)
    if (bytes < 0) await session.query(`DELETE FROM audit_kinds WHERE ${IS_KIND} AND bytes <= 0`, kind);
}

/**
 * The ids of a few records to remove, if all are too many. The namespace that has most gives way, within it the actor that
 * has most, and of that actor the action and outcome. So a flood pushes out only itself.
 */
export async function excessRecords(session: SqlSession, maxBytes: number): Promise<string[]> {
  const namespaces = await session.query<Share>("SELECT namespace_id AS name, bytes FROM audit_sizes ORDER BY 2 DESC");
  const excess = namespaces.reduce((sum, { bytes }) => sum + bytes, 0) - maxBytes;
  if (namespaces[0] === undefined || excess <= 0) return [];
  let wanted = dueFromLargest(namespaces, excess);
  let condition = "namespace_id = $1";
  const values: SqlValue[] = [namespaces[0].name];
  for (const column of ["actor", "action", "outcome"]) {
    const sum = "CAST(sum(bytes) AS bigint) AS bytes";
    const sql = `SELECT ${column} AS name, ${sum} FROM audit_kinds WHERE ${condition} GROUP BY 1 ORDER BY 2 DESC LIMIT 100`;
    const shares = await session.query<Share>(sql, [...values]);
    if (shares[0] === undefined) break;
    wanted = dueFromLargest(shares, wanted);
    condition += ` AND ${column} = $${values.push(shares[0].name)}`;
  }
  const oldest = `SELECT id, target, bytes FROM audit WHERE ${condition} ORDER BY id LIMIT ${ROWS_COMPARED}`;
  const ids: string[] = [];
  for (const { id, bytes } of leastTelling(await session.query<Candidate>(oldest, values))) {
    wanted -= bytes;
    if (ids.push(id) === ROWS_PER_TRIM || wanted <= 0) break;
  }
  return ids;
}

interface Share {
  readonly name: string;
  readonly bytes: number;
}

/** Those that are level share what is left to give. */
function dueFromLargest(largestFirst: readonly Share[], excess: number): number {
  const lead = (largestFirst[0]?.bytes ?? 0) - (largestFirst[1]?.bytes ?? 0);
  return Math.min(excess, Math.max(lead, excess / largestFirst.length));
}

/** The first record of each target is spared while a good part are repeats, or a purge could be hidden by purging again. */
function leastTelling(oldest: readonly Candidate[]): readonly Candidate[] {
  const seen = new Set<string>();
  const repeats = oldest.filter(({ target }) => seen.size === seen.add(target).size);
  return repeats.length * 4 >= oldest.length ? repeats : oldest;
}

/** In the order of their keys. */
function sumsBy(rows: readonly Sized[], keyOf: (row: Sized) => string[]): Array<[key: string[], bytes: number]> {
  const sums = new Map<string, number>();
  for (const row of rows) {
    const key = JSON.stringify(keyOf(row));
    sums.set(key, (sums.get(key) ?? 0) + row.bytes);
  }
  return [...sums].sort(([a], [b]) => (a < b ? -1 : 1)).map(([key, bytes]) => [JSON.parse(key), bytes]);
}
