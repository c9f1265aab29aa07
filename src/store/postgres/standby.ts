import type { Logger } from "../../base/logger.ts";
import { messageOf, StoreSetupError } from "../errors.ts";
import { queryOne, type SqlDatabase } from "../sql/database.ts";
import { SELECT_STAMP, type Stamp } from "../sql/stamp.ts";
import { DEADLINE_MS, sqlStateOf } from "./connections/connection.ts";
import { type DatabaseOptions, PostgresDatabase } from "./database.ts";
import { readLineage } from "./lineage.ts";
import { GATEWAY_MIGRATIONS, MESSAGING_MIGRATIONS } from "./migrations/index.ts";
import { readAddress } from "./url/address.ts";

/** Serving nodes commit at least once a second, so the age of the last commit grows only if it stops arriving. */
const STATE_SQL = `SELECT pg_is_in_recovery() AS "isStandby", pg_last_xact_replay_timestamp()::text AS "lastCommit",
  coalesce(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())::text AS received,
  date_part('epoch', clock_timestamp() - coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time())) * 1000
    AS "lagMs"`;
const NO_RIGHT = "42501";
const PROMOTION_WAIT = { tries: 12, seconds: 5 };

export interface HostState {
  readonly state: "standby" | "primary" | "down";
  /** Of a standby: the age of the last commit that it has replayed. */
  readonly lagMs: number | null;
  /** Of a standby: the last commit that it has replayed, and the end of the log that it has received. */
  readonly progress: { readonly lastCommit: string | null; readonly received: string } | null;
  /** Why it is down. */
  readonly error: unknown;
}

/** One host of a store's URL, whether it is a primary or not. Nothing is written through this. */
export class StoreHost {
  readonly database: SqlDatabase;

  private constructor(options: DatabaseOptions) {
    this.database = new PostgresDatabase(options);
  }

  /** A null name stands for the gateway store. */
  static allOf(name: string | null, url: string, logger: Logger): StoreHost[] {
    const address = readAddress(name === null ? "gateway store" : `messaging store '${name}'`, url);
    return address.hosts.map(
      (host) =>
        new StoreHost({
          address: { ...address, hosts: [host] },
          schema: name === null ? "busway_gateway" : "busway_messaging",
          migrations: name === null ? GATEWAY_MIGRATIONS : MESSAGING_MIGRATIONS,
          storeId: null,
          unitId: null,
          connections: 1,
          stalledAfterMs: DEADLINE_MS,
          deadlineMs: DEADLINE_MS,
          logger,
          beginGeneration: null,
        }),
    );
  }

  /** Never rejects. */
  async look(): Promise<HostState> {
    try {
      type Row = { isStandby: boolean; lastCommit: string | null; received: string; lagMs: number };
      const { isStandby, lagMs, ...progress } = await queryOne<Row>(this.database, STATE_SQL);
      if (!isStandby) return { state: "primary", lagMs: null, progress: null, error: null };
      return { state: "standby", lagMs: Math.max(0, Math.round(lagMs)), progress, error: null };
    } catch (error) {
      return { state: "down", lagMs: null, progress: null, error };
    }
  }

  /** Null for a database that holds no such store. */
  async stamp(): Promise<Stamp | null> {
    return (await this.has("stamp")) ? queryOne<Stamp>(this.database, SELECT_STAMP) : null;
  }

  async generation(): Promise<number> {
    return (await this.has("lineage")) ? (await readLineage(this.database)).generation : 0;
  }

  /** Whether, as a primary, it would hold every commit for a synchronous standby that it does not have. */
  async lacksOwnStandby(): Promise<boolean> {
    const sql = `SELECT WHERE current_setting('synchronous_standby_names') <> '' AND NOT EXISTS (SELECT FROM pg_stat_replication)`;
    return (await this.database.query(sql)).length > 0;
  }

  /** Does nothing to a primary. A standby first replays all that it has received. */
  async promote(): Promise<void> {
    const { label } = this.database;
    const sql = `SELECT pg_promote(true, ${PROMOTION_WAIT.seconds}) AS done`;
    for (let tries = 0; tries < PROMOTION_WAIT.tries; tries++) {
      // Asked apart, since a statement that names pg_promote needs the right to it even if it is not called.
      if ((await this.database.query("SELECT WHERE pg_is_in_recovery()")).length === 0) return;
      const { done } = await queryOne<{ done: boolean }>(this.database, sql).catch((error: unknown) => {
        if (sqlStateOf(error) !== NO_RIGHT) throw error;
        const advice = "Promote it with PostgreSQL's own tools, or GRANT EXECUTE ON FUNCTION pg_promote to this role.";
        throw new StoreSetupError(`${messageOf(error)} ${advice}`);
      });
      if (done) return;
    }
    throw new Error(`The ${label} is still replaying its log. It becomes a primary when it has finished.`);
  }

  private async has(table: string): Promise<boolean> {
    return (await this.database.query("SELECT WHERE to_regclass($1) IS NOT NULL", [table])).length > 0;
  }
}
