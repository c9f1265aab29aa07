import type pg from "pg";
import type { Logger } from "../../base/logger.ts";
import { StoreSetupError } from "../errors.ts";
import {
  escapeText,
  queryOne,
  type SqlDatabase,
  type SqlSession,
  type SqlValue,
  unescapeRows,
} from "../sql/database.ts";
import { checkStamp, type Expectation, SELECT_STAMP, type Stamp, upgrade } from "../sql/stamp.ts";
import { ConnectionPool, patiently } from "./connection-pool.ts";
import { sqlStateOf } from "./connections/connection.ts";
import { Connector } from "./connections/connector.ts";
import { advanceLineage, LINEAGE_SCHEMA, presentPlace, readLineage } from "./lineage.ts";
import { overriddenSettings, sessionSettingsSql } from "./session-settings.ts";
import type { Address } from "./url/address.ts";

const LOCK_NOT_AVAILABLE = "55P03";
const LOCK_PATIENCE_MS = 5000;
const OLDEST_SERVER_VERSION = 150000;
/** "Busway" in ASCII. */
const MIGRATION_LOCK = 0x427573776179;

/**
 * A client that stops in the middle of a request keeps its row locks, and none of the server's timeouts ends that.
 * Ending its backend is always safe: the client learns that its outcome is unknown.
 */
const END_STALLED_WRITERS = `
  SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE datname = current_database() AND backend_xid IS NOT NULL AND wait_event = 'ClientRead'
    AND query_start < clock_timestamp() - $1 * interval '1 millisecond'
    AND pid IN (
      SELECT pid FROM pg_locks JOIN pg_class ON pg_class.oid = relation
      WHERE mode = 'RowExclusiveLock' AND relnamespace = current_schema()::regnamespace)`;

export interface DatabaseOptions extends Omit<Expectation, "label"> {
  readonly address: Address;
  readonly schema: "busway_gateway" | "busway_messaging";
  readonly connections: number;
  /** A writer that holds locks and leaves the server waiting this long is ended, once somebody is blocked. */
  readonly stalledAfterMs: number;
  readonly deadlineMs: number;
  readonly logger: Logger;
  /** Runs before a store whose id was not known is first used. */
  register?(stamp: Stamp, session: SqlSession): Promise<void>;
  /** Runs in the transaction that begins a generation. Null for a database that is only read, and may be a standby. */
  readonly beginGeneration: ((session: SqlSession, generation: number) => Promise<void>) | null;
}

interface ServerFacts {
  readonly version: number;
  readonly encoding: string;
  readonly fsync: string;
  readonly synchronousCommit: string;
}

/** One store's schema. Nothing connects until it is used, and every new connection checks the stamp and the lineage. */
export class PostgresDatabase implements SqlDatabase {
  readonly label: string;
  readonly nowMsSql = "(date_part('epoch', clock_timestamp()) * 1000)";
  private readonly connector: Connector;
  private readonly pools: ConnectionPool[] = [];
  private readonly mainPool: ConnectionPool;
  private expected: Expectation;
  /** The last stamp that was read had this release's format. */
  private isCurrent = false;
  private hasWarned = false;
  /** The latest that this process has seen. A store that shows an earlier one has gone back. */
  private generation = 0;
  private isRegistered: boolean;

  constructor(private readonly options: DatabaseOptions) {
    const { address, migrations, storeId, unitId, deadlineMs, logger } = options;
    this.label = address.label;
    this.expected = { label: this.label, migrations, storeId, unitId };
    this.connector = new Connector(address, deadlineMs, logger, options.beginGeneration === null);
    this.isRegistered = options.storeId !== null;
    this.mainPool = this.addPool(options.connections);
    const settings = overriddenSettings(address.parameters);
    if (settings.length > 0)
      logger.warn({ store: this.label, settings }, "Busway replaces settings that the URL gives");
    if (address.passedOver.length > 0)
      logger.warn({ store: this.label, parameters: address.passedOver }, "The URL has parameters that have no effect");
  }

  /** Null until it is known. */
  get storeId(): string | null {
    return this.expected.storeId;
  }

  /** For work that must never queue behind the rest. */
  addPool(size: number, disconnected: () => void = () => {}): ConnectionPool {
    const { connector, label } = this;
    const { deadlineMs } = this.options;
    const admit = (client: pg.Client): Promise<void> => this.admit(client);
    const pool = new ConnectionPool({ connector, label, size, deadlineMs, admit, disconnected });
    this.pools.push(pool);
    return pool;
  }

  readStamp(): Promise<Stamp> {
    return queryOne(this, SELECT_STAMP);
  }

  /** A lock timeout has certainly rolled `work` back, so it alone is tried again. */
  async use<T>(work: (client: pg.Client) => Promise<T>, pool: ConnectionPool = this.mainPool): Promise<T> {
    const startedAtMs = performance.now();
    for (;;) {
      try {
        return await pool.use(work);
      } catch (error) {
        if (sqlStateOf(error) !== LOCK_NOT_AVAILABLE || performance.now() - startedAtMs > LOCK_PATIENCE_MS) throw error;
        await this.endStalledWriters(pool);
      }
    }
  }

  query<Row>(sql: string, parameters?: readonly SqlValue[]): Promise<Row[]> {
    return this.use((client) => sessionOn(client).query<Row>(sql, parameters));
  }

  script(sql: string): Promise<void> {
    return this.use((client) => sessionOn(client).script(sql));
  }

  write<T>(work: (session: SqlSession) => Promise<T>): Promise<T> {
    return this.use((client) => transaction(client, "BEGIN", work));
  }

  read<T>(work: (session: SqlSession) => Promise<T>): Promise<T> {
    return this.use((client) => transaction(client, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work));
  }

  /**
   * A store in an earlier format is used as it is, since nodes of an earlier release may share it. This raises the format
   * if `mayUpgrade` agrees, in the same transaction, and says whether the store now has this release's.
   */
  async upgrade(mayUpgrade: (session: SqlSession) => Promise<boolean>): Promise<boolean> {
    const current = this.expected.migrations.length;
    this.isCurrent ||= (await this.readStamp()).format === current;
    this.isCurrent ||= await this.use((client) =>
      migrating(client, async (session) => {
        const { format } = await queryOne<Stamp>(session, SELECT_STAMP);
        if (format < current && !(await mayUpgrade(session))) return false;
        await upgrade(session, true, this.expected);
        return true;
      }),
    );
    return this.isCurrent;
  }

  /** Runs the script unless that table is there. The format stays, so it is for tables that earlier releases ignore. */
  async addTables(table: string, script: string): Promise<void> {
    const isThere = (session: SqlSession): Promise<boolean> => hasTable(session, this.options.schema, table);
    if (await isThere(this)) return;
    await this.use((client) =>
      migrating(client, async (session) => {
        if (!(await isThere(session))) await session.script(script);
      }),
    );
  }

  /** Begins a generation unless one has begun since the one given. It is for going back in time that leaves no sign. */
  async leaveGeneration(generation: number): Promise<void> {
    await this.use((client) => this.followLineage(client, generation + 1));
  }

  async close(): Promise<void> {
    await Promise.all(this.pools.map((pool) => pool.close()));
  }

  private async endStalledWriters(pool: ConnectionPool): Promise<void> {
    const { rowCount } = await pool.use((client) => client.query(END_STALLED_WRITERS, [this.options.stalledAfterMs]));
    if (rowCount) this.options.logger.warn({ store: this.label, count: rowCount }, "Ended stalled database sessions");
  }

  private async admit(client: pg.Client): Promise<void> {
    const { schema } = this.options;
    const session = sessionOn(client);
    await session.script(sessionSettingsSql(schema, this.options.address.parameters));
    await this.checkServer(session);

    const [found] = (await isStamped(session, schema)) ? await session.query<Stamp>(SELECT_STAMP) : [];
    if (this.options.beginGeneration === null) {
      if (found !== undefined) checkStamp(found, this.expected);
      return;
    }
    const stamp = found === undefined ? await this.create(client) : checkStamp(found, this.expected);
    this.isCurrent = stamp.format === this.expected.migrations.length;
    this.expected = { ...this.expected, storeId: stamp.storeId, unitId: stamp.unitId };
    await this.followLineage(client, this.generation);
    if (!this.isRegistered) await this.options.register?.(stamp, session);
    this.isRegistered = true;
  }

  /** Begins a generation if the store may have gone back in time, before this connection is used for anything else. */
  private async followLineage(client: pg.Client, least: number): Promise<void> {
    const { schema, beginGeneration, logger } = this.options;
    const place = await presentPlace(sessionOn(client));
    const unbroken = async (session: SqlSession): Promise<number | null> => {
      const stored = (await hasTable(session, schema, "lineage")) ? await readLineage(session) : null;
      return stored?.place === place && stored.generation >= least ? stored.generation : null;
    };
    const renew = async (session: SqlSession): Promise<number> => {
      if (!(await hasTable(session, schema, "lineage"))) {
        await session.script(LINEAGE_SCHEMA);
        await session.query("INSERT INTO lineage VALUES ($1, 0)", [place]);
      }
      const found = await unbroken(session);
      if (found !== null) return found;
      const generation = await advanceLineage(session, place, Math.max(least, (await readLineage(session)).generation));
      await beginGeneration?.(session, generation);
      logger.warn({ store: this.label, generation }, "A store was promoted or restored, and begins a new generation");
      return generation;
    };
    const generation = (await unbroken(sessionOn(client))) ?? (await migrating(client, renew));
    this.generation = Math.max(this.generation, generation);
  }

  private async checkServer(session: SqlSession): Promise<void> {
    const { version, encoding, fsync, synchronousCommit } = await queryOne<ServerFacts>(
      session,
      `SELECT current_setting('server_version_num')::integer AS version, current_setting('server_encoding') AS encoding,
         current_setting('fsync') AS fsync, current_setting('synchronous_commit') AS "synchronousCommit"`,
    );
    if (version < OLDEST_SERVER_VERSION) throw new StoreSetupError(`The ${this.label} needs PostgreSQL 15 or later.`);
    if (encoding !== "UTF8" && encoding !== "SQL_ASCII") {
      throw new StoreSetupError(`The ${this.label} is encoded as ${encoding}. Create it with ENCODING 'UTF8'.`);
    }
    if (this.hasWarned || (fsync !== "off" && synchronousCommit !== "off")) return;
    this.hasWarned = true;
    this.options.logger.warn(
      { store: this.label, fsync, synchronousCommit },
      "PostgreSQL has fsync or synchronous_commit off, so a crash can lose acknowledged messages",
    );
  }

  private create(client: pg.Client): Promise<Stamp> {
    const { schema } = this.options;
    return migrating(client, async (session) => {
      // IF NOT EXISTS would need the right to create schemas even where an administrator has made this one.
      const schemas = await session.query("SELECT 1 FROM pg_namespace WHERE nspname = $1", [schema]);
      if (schemas.length === 0) await session.script(`CREATE SCHEMA ${schema}`);
      if (!(await isStamped(session, schema))) return upgrade(session, false, this.expected);
      return checkStamp(await queryOne<Stamp>(session, SELECT_STAMP), this.expected);
    });
  }
}

/** Nodes take turns at this. */
function migrating<T>(client: pg.Client, work: (session: SqlSession) => Promise<T>): Promise<T> {
  const begin = `BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`;
  return patiently(client, () => transaction(client, begin, work));
}

function isStamped(session: SqlSession, schema: string): Promise<boolean> {
  return hasTable(session, schema, "stamp");
}

async function hasTable(session: SqlSession, schema: string, name: string): Promise<boolean> {
  const tables = await session.query("SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = $2", [
    schema,
    name,
  ]);
  return tables.length > 0;
}

/** There is no rollback here, because the pool ends a connection whose work throws. */
async function transaction<T>(client: pg.Client, begin: string, work: (session: SqlSession) => Promise<T>): Promise<T> {
  await client.query(begin);
  const result = await work(sessionOn(client));
  await client.query("COMMIT");
  return result;
}

function sessionOn(client: pg.Client): SqlSession {
  return {
    query: async <Row>(sql: string, parameters: readonly SqlValue[] = []): Promise<Row[]> =>
      unescapeRows((await client.query(sql, parameters.map(escapeText))).rows),
    script: async (sql) => {
      await client.query(sql);
    },
  };
}
