import pg from "pg";
import type { Claim } from "../../model/broker-port.ts";
import { chunkChecksum, damagedChunk, damagedRecord, recordChecksum, scopeSeed } from "../checksums.ts";
import {
  BULK_LIMITS,
  type Fence,
  IS_LOADED_SQL,
  type LoadedScope,
  type MessagingStore,
  ON_DEMAND_RECORD_KINDS,
  type Ownership,
  type Scope,
  type ScopeWrites,
  type StoredRecord,
  scopeNameOf,
} from "../messaging-store.ts";
import { type BinaryRow, copyOut } from "./binary-copy.ts";
import { ChunkVacuum } from "./chunk-vacuum.ts";
import { hexOf } from "./commit-parameters.ts";
import { Commits } from "./commits.ts";
import type { ConnectionPool } from "./connection-pool.ts";
import { OWNERSHIP_COLUMNS, PostgresContainerMoves } from "./container-moves.ts";
import type { PostgresDatabase } from "./database.ts";

const LEASE_END = "clock_timestamp() + $2 * interval '1 millisecond'";
const GENERATION = "(SELECT generation FROM lineage)";
const OWNER_LOCK = "hashtextextended($1, 0)";
/** The server frees this lock when the connection closes, which shows others that the lease's owner may be dead. */
const CONNECTED = `connected AS (SELECT pg_advisory_lock_shared(${OWNER_LOCK}))`;

/** Each write is one statement, so that no lock is held while the database waits for this process. */
export class PostgresMessagingStore implements MessagingStore {
  readonly exclusive = false;
  /** PostgreSQL does not say how full its disk is. */
  readonly isFull = false;
  readonly isShortOfRoom = false;
  readonly moves: PostgresContainerMoves;
  private readonly commits: Commits;
  private readonly vacuum: ChunkVacuum;
  private readonly leasePool: ConnectionPool;
  /** The store's generation when each owner's lease began. What an owner remembers is worth nothing in the next. */
  private readonly leaseGenerations = new Map<string, number>();
  private readonly disconnectionListeners: Array<() => void> = [];
  private lastLookForBulk: Promise<unknown> = Promise.resolve();

  constructor(
    readonly name: string,
    readonly database: PostgresDatabase,
  ) {
    this.moves = new PostgresContainerMoves(database, this);
    this.commits = new Commits(database);
    this.vacuum = new ChunkVacuum(database);
    this.leasePool = database.addPool(1, () => {
      for (const listener of this.disconnectionListeners) listener();
    });
  }

  upgrade(isAllowed: boolean): Promise<boolean> {
    return this.database.upgrade(async (session) => {
      if (!isAllowed) return false;
      // Only brokers of the earlier release can have leases, and none can begin or renew one meanwhile.
      await session.script("LOCK TABLE leases");
      return (await session.query("SELECT 1 FROM leases WHERE expires_at > clock_timestamp()")).length === 0;
    });
  }

  async beginLease(owner: string, durationMs: number): Promise<void> {
    const { rows } = await this.writeLease(
      `WITH ${CONNECTED}, abandoned AS (
         DELETE FROM leases WHERE owner IN (
           SELECT owner FROM leases WHERE owner <> $1 AND expires_at < clock_timestamp() - interval '1 day'
           FOR UPDATE SKIP LOCKED))
       INSERT INTO leases SELECT $1, ${LEASE_END} FROM connected
       ON CONFLICT (owner) DO UPDATE SET expires_at = excluded.expires_at RETURNING ${GENERATION} AS generation`,
      [owner, durationMs],
    );
    this.leaseGenerations.set(owner, rows[0].generation);
  }

  async renewLease(owner: string, durationMs: number): Promise<boolean> {
    const sql = `WITH ${CONNECTED}
      UPDATE leases SET expires_at = ${LEASE_END} FROM connected
      WHERE owner = $1 AND expires_at > clock_timestamp() AND ${GENERATION} = coalesce($3, ${GENERATION})`;
    return (await this.writeLease(sql, [owner, durationMs, this.leaseGenerations.get(owner) ?? null])).rowCount === 1;
  }

  async endLease(owner: string): Promise<void> {
    await this.writeLease("DELETE FROM leases WHERE owner = $1", [owner]);
  }

  async shortenLeaseIfDisconnected(owner: string, graceMs: number): Promise<boolean> {
    const sql = `UPDATE leases SET expires_at = least(expires_at, ${LEASE_END})
      WHERE owner = $1 AND pg_try_advisory_xact_lock(${OWNER_LOCK}) RETURNING owner`;
    return (await this.database.query(sql, [owner, graceMs])).length > 0;
  }

  onLeaseDisconnected(listener: () => void): void {
    this.disconnectionListeners.push(listener);
  }

  async claim(container: number, owner: string, leastMoves = 0): Promise<Claim | null> {
    const sql = `SELECT epoch + 1 AS epoch, commit_counter AS "commitCounter", handover,
      greatest(${GENERATION}, (residence->'generation')::bigint) AS generation FROM take_resident($1, $2, $3)`;
    const [won] = await this.database.query<Omit<Claim, "container" | "owner">>(sql, [container, owner, leastMoves]);
    return won === undefined ? null : { container, owner, ...won };
  }

  async release(claim: Pick<Claim, "container" | "owner" | "epoch">, handover: Buffer | null): Promise<void> {
    const sql = "UPDATE containers SET owner = NULL, handover = $4 WHERE id = $1 AND owner = $2 AND epoch = $3";
    await this.database.use((client) => client.query(sql, [claim.container, claim.owner, claim.epoch, handover]));
  }

  async ownerships(): Promise<readonly Ownership[]> {
    const rows = await this.database.query<Ownership>(`SELECT ${OWNERSHIP_COLUMNS} FROM containers ORDER BY id`);
    return rows.map(({ residence, ...row }) => (residence ? { ...row, residence } : row));
  }

  async commit(fence: Fence, writes: readonly ScopeWrites[]): Promise<"committed" | "fenced"> {
    if (!(await this.commits.make(fence, writes))) return "fenced";
    this.vacuum.committed(writes);
    return "committed";
  }

  async load(container: number): Promise<readonly LoadedScope[]> {
    const scopes = new Map<string, Scope & { records: StoredRecord[]; damage?: string }>();
    await this.copy(
      `SELECT namespace, fragment, kind, key, checksum, value FROM records
       WHERE container = ${container} AND ${IS_LOADED_SQL} ORDER BY namespace, fragment, kind, key`,
      (row) => {
        const namespace = row.text();
        const fragment = row.text();
        const key = scopeNameOf({ namespace, fragment });
        const scope = scopes.get(key) ?? { namespace, fragment, records: [] };
        const record = intactRecord(scope, row);
        scopes.set(key, scope);
        if (record !== null) scope.records.push(record);
        else scope.damage = damagedRecord(this.database.label, scope).message;
      },
    );
    return [...scopes.values()];
  }

  async readChunks(
    container: number,
    scope: Scope,
    packs: readonly number[],
    chunk: number,
  ): Promise<Array<Buffer | null>> {
    const found = new Map<number, Buffer>();
    const seed = scopeSeed(scope);
    await this.copy(`SELECT * FROM read_chunks(${scopeArguments(container, scope)}, '{${packs}}', ${chunk})`, (row) => {
      const pack = Number(row.text());
      const checksum = row.integer();
      const bytes = row.bytes();
      if (checksum !== chunkChecksum(seed, pack, chunk, bytes)) throw damagedChunk(this.database.label, scope, pack);
      found.set(pack, bytes);
    });
    return packs.map((pack) => found.get(pack) ?? null);
  }

  async readRecords(
    container: number,
    scope: Scope,
    kind: string,
    keys: readonly string[],
  ): Promise<Array<Buffer | null>> {
    const wanted = `${pg.escapeLiteral(kind)}, '{${keys.map((key) => `"${hexOf(key)}"`)}}'`;
    const select = `SELECT * FROM read_records(${scopeArguments(container, scope)}, ${wanted})`;
    const records = await this.selectRecords(scope, select);
    const found = new Map(records.map(({ key, value }) => [key, value]));
    return keys.map((key) => found.get(key) ?? null);
  }

  readRange(container: number, scope: Scope, kind: string, afterKey: string): Promise<readonly StoredRecord[]> {
    return this.selectRecords(
      scope,
      `SELECT kind, key, checksum, value FROM (
         SELECT *, sum(octet_length(value)) OVER (ORDER BY key) - octet_length(value) AS before FROM (
           SELECT kind, key, checksum, value FROM records
           WHERE ${ofKind(container, scope, kind)} AND key > decode('${hexOf(afterKey)}', 'hex')
           ORDER BY key LIMIT ${BULK_LIMITS.rows}) AS leading_rows) AS sized
       WHERE before < ${BULK_LIMITS.readBytes} ORDER BY key`,
    );
  }

  async hasBulk(container: number, scope: Scope): Promise<boolean> {
    const where = inScope(container, scope);
    // In the order in which they are shed.
    const places = [
      `chunks WHERE ${where} ORDER BY pack`,
      ...ON_DEMAND_RECORD_KINDS.map((kind) => `records WHERE ${ofKind(container, scope, kind)} ORDER BY key`),
      `message_ids WHERE ${where} ORDER BY id`,
    ];
    const sql = `${places.map((place) => `(SELECT 1 FROM ${place} LIMIT 1)`).join(" UNION ALL ")} LIMIT 1`;
    // It passes over all that was shed before, so looks take turns and leave the other connections to commits.
    const look = (): Promise<pg.QueryResult> => this.database.use((client) => client.query(sql));
    const turn = this.lastLookForBulk.then(look, look);
    this.lastLookForBulk = turn;
    return (await turn).rows.length > 0;
  }

  async readIds(container: number, scope: Scope, ids: readonly string[]): Promise<ReadonlyMap<string, number>> {
    const query = {
      name: "readIds",
      text: `SELECT wanted, seen_at_ms FROM unnest($4::text[]) AS wanted, LATERAL (
        SELECT seen_at_ms FROM message_ids
        WHERE container = $1 AND namespace = $2 AND fragment = $3 AND id = decode(wanted, 'hex') LIMIT 1) AS seen`,
      values: [container, scope.namespace, scope.fragment, ids.map(hexOf)],
    };
    const { rows } = await this.database.use((client) => client.query<{ wanted: string; seen_at_ms: number }>(query));
    return new Map(rows.map((row) => [Buffer.from(row.wanted, "hex").toString(), row.seen_at_ms]));
  }

  close(): Promise<void> {
    return this.database.close();
  }

  private writeLease(sql: string, values: unknown[]): Promise<pg.QueryResult> {
    return this.database.use((client) => client.query(sql, values), this.leasePool);
  }

  private copy(select: string, onRow: (row: BinaryRow) => void): Promise<void> {
    return this.database.use((client) => copyOut(client, select, onRow));
  }

  private async selectRecords(scope: Scope, select: string): Promise<StoredRecord[]> {
    const records: StoredRecord[] = [];
    await this.copy(select, (row) => {
      const record = intactRecord(scope, row);
      if (record === null) throw damagedRecord(this.database.label, scope);
      records.push(record);
    });
    return records;
  }
}

/** Null if it fails its checksum. */
function intactRecord(scope: Scope, row: BinaryRow): StoredRecord | null {
  const kind = row.text();
  const key = row.view();
  const checksum = row.integer();
  const value = row.bytes();
  return checksum === recordChecksum(scopeSeed(scope), kind, key, value) ? { kind, key: key.toString(), value } : null;
}

function scopeArguments(container: number, { namespace, fragment }: Scope): string {
  return `${container}, ${pg.escapeLiteral(namespace)}, ${pg.escapeLiteral(fragment)}`;
}

function ofKind(container: number, scope: Scope, kind: string): string {
  return `${inScope(container, scope)} AND kind = ${pg.escapeLiteral(kind)}`;
}

function inScope(container: number, { namespace, fragment }: Scope): string {
  return `container = ${container} AND namespace = ${pg.escapeLiteral(namespace)} AND fragment = ${pg.escapeLiteral(fragment)}`;
}
