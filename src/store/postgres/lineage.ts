/** Notices that a store is no longer in the database that last wrote it, and so may have lost its latest commits. */

import { nextGeneration } from "../../model/generation.ts";
import { queryOne, type SqlSession } from "../sql/database.ts";
import { sqlStateOf } from "./connections/connection.ts";

/** Version 1 ignores this table, so it is added to a store of any format. It has one row. */
export const LINEAGE_SCHEMA = "CREATE TABLE lineage (place text NOT NULL, generation bigint NOT NULL)";

/** A dump is restored into new tables, and a copy of a database is a new database. */
const TABLES_SQL = `SELECT oid || '/' || 'stamp'::regclass::oid AS id FROM pg_database WHERE datname = current_database()`;
/** A promotion and a recovery to a point in time each begin a timeline. */
const TIMELINE_SQL = `SELECT system_identifier || '/' || left(pg_walfile_name(pg_current_wal_lsn()), 8) AS id
  FROM pg_control_system()`;
/** Some managed services withhold those functions. */
const WITHHELD = ["42501", "42883", "0A000", "55000"];

export interface Lineage {
  /** Where the store was when its generation began. */
  readonly place: string;
  readonly generation: number;
}

/** Must be asked outside a transaction. */
export async function presentPlace(session: SqlSession): Promise<string> {
  const tables = await queryOne<{ id: string }>(session, TABLES_SQL);
  const timeline = await queryOne<{ id: string }>(session, TIMELINE_SQL).catch((error: unknown) => {
    if (WITHHELD.includes(sqlStateOf(error) ?? "")) return { id: "" };
    throw error;
  });
  return `${timeline.id}/${tables.id}`;
}

export function readLineage(session: SqlSession): Promise<Lineage> {
  return queryOne(session, "SELECT place, generation FROM lineage");
}

/** Records a generation that is later than `last`, and gives it. */
export async function advanceLineage(session: SqlSession, place: string, last: number): Promise<number> {
  const clockSql = `SELECT date_part('epoch', clock_timestamp()) * 1000 AS "nowMs"`;
  const generation = nextGeneration(last, (await queryOne<{ nowMs: number }>(session, clockSql)).nowMs);
  await session.query("UPDATE lineage SET place = $1, generation = $2", [place, generation]);
  return generation;
}
