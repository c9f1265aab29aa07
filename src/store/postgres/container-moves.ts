import pg from "pg";
import { noWrites, type Writes } from "../../model/writes.ts";
import { chunkChecksum, damagedChunk, damagedRecord, recordChecksum, scopeSeed } from "../checksums.ts";
import type {
  ChangedRow,
  ContainerMoves,
  ContainerRow,
  ExpectedRow,
  ScanPage,
  ScanPosition,
} from "../container-moves.ts";
import { BULK_LIMITS, type Fence, type MessagingStore, type Scope, type ScopeWrites } from "../messaging-store.ts";
import { type BinaryRow, copyOut } from "./binary-copy.ts";
import type { PostgresDatabase } from "./database.ts";

export const OWNERSHIP_COLUMNS = `id AS container, owner, epoch, residence,
  owner IS NOT NULL AND NOT has_lease(owner) AS "leaseExpired"`;

type ScannedScope = Scope & Writes;

interface ScannedTable {
  readonly name: string;
  /** The rest of its primary key, after the scope. */
  readonly key: string;
  readonly fields: string;
  readonly sizedBy: string;
  /** Adds the row's fields to its scope. Gives the rest of its key as SQL. */
  read(row: BinaryRow, scope: ScannedScope, label: string): string;
}

const bytesSql = (bytes: Buffer): string => `decode('${bytes.toString("hex")}', 'hex')`;

const TABLES: readonly ScannedTable[] = [
  {
    name: "chunks",
    key: "pack, chunk",
    fields: "pack::text AS number, chunk, checksum, bytes",
    sizedBy: "bytes",
    read(row, scope, label) {
      const [pack, chunk, checksum, bytes] = [Number(row.text()), row.integer(), row.integer(), row.bytes()];
      if (checksum !== chunkChecksum(scopeSeed(scope), pack, chunk, bytes)) throw damagedChunk(label, scope, pack);
      scope.putChunks.push({ pack, chunk, pieces: [bytes] });
      return `${pack}, ${chunk}`;
    },
  },
  {
    name: "records",
    key: "kind, key",
    fields: "kind, key, checksum, value",
    sizedBy: "value",
    read(row, scope, label) {
      const [kind, key, checksum, value] = [row.text(), row.view(), row.integer(), row.bytes()];
      if (checksum !== recordChecksum(scopeSeed(scope), kind, key, value)) throw damagedRecord(label, scope);
      scope.putRecords.push({ kind, key: key.toString(), value });
      return `${pg.escapeLiteral(kind)}, ${bytesSql(key)}`;
    },
  },
  {
    name: "message_ids",
    key: "id",
    fields: "id, seen_at_ms",
    sizedBy: "id",
    read(row, scope) {
      const id = row.view();
      scope.rememberIds.push([id.toString(), row.view().readDoubleBE()]);
      return bytesSql(id);
    },
  },
];

export class PostgresContainerMoves implements ContainerMoves {
  constructor(
    private readonly database: PostgresDatabase,
    private readonly store: Pick<MessagingStore, "commit">,
  ) {}

  rows(): Promise<readonly ContainerRow[]> {
    return this.database.query<ContainerRow>(
      `SELECT ${OWNERSHIP_COLUMNS}, commit_counter AS "commitCounter", handover FROM containers ORDER BY id`,
    );
  }

  async change(container: number, expected: ExpectedRow | null, changed: ChangedRow): Promise<boolean> {
    const values = [container, changed.owner, changed.epoch, changed.handover, JSON.stringify(changed.residence)];
    const query =
      expected === null
        ? {
            text: `INSERT INTO containers (id, owner, epoch, handover, residence, commit_counter)
              VALUES ($1, $2, $3, $4, $5, 1) ON CONFLICT DO NOTHING`,
            values,
          }
        : {
            text: `UPDATE containers
              SET owner = $2, epoch = $3, handover = $4, residence = $5, commit_counter = commit_counter + 1
              WHERE id = $1 AND owner IS NOT DISTINCT FROM $6 AND epoch = $7
                AND commit_counter = coalesce($8, commit_counter)`,
            values: [...values, expected.owner, expected.epoch, expected.commitCounter ?? null],
          };
    return (await this.database.use((client) => client.query(query))).rowCount === 1;
  }

  /** A position is a table's number, and the last key that was read of it, as SQL. */
  async scan(container: number, [tableNumber = 0, afterKey]: ScanPosition): Promise<ScanPage> {
    const table = TABLES[Number(tableNumber)] as ScannedTable;
    const key = `namespace, fragment, ${table.key}`;
    const size = `octet_length(${table.sizedBy})`;
    const select = `SELECT (place = ${BULK_LIMITS.rows} OR total >= ${BULK_LIMITS.readBytes})::integer,
        namespace, fragment, ${table.fields} FROM (
        SELECT *, row_number() OVER so_far AS place, sum(${size}) OVER so_far AS total FROM (
          SELECT * FROM ${table.name} WHERE container = ${container}
            ${afterKey === undefined ? "" : `AND (${key}) > (${afterKey})`}
          ORDER BY ${key} LIMIT ${BULK_LIMITS.rows}) AS leading_rows
        WINDOW so_far AS (ORDER BY ${key} ROWS UNBOUNDED PRECEDING)) AS sized
      WHERE total - ${size} < ${BULK_LIMITS.readBytes} ORDER BY ${key}`;
    const writes: ScannedScope[] = [];
    let next: ScanPosition | null = table === TABLES.at(-1) ? null : [Number(tableNumber) + 1];
    const take = (row: BinaryRow): void => {
      const [fillsPage, namespace, fragment] = [row.integer() === 1, row.text(), row.text()];
      let scope = writes.at(-1);
      if (scope?.namespace !== namespace || scope.fragment !== fragment) {
        scope = { namespace, fragment, ...noWrites() };
        writes.push(scope);
      }
      const restOfKey = table.read(row, scope, this.database.label);
      if (fillsPage)
        next = [tableNumber, `${pg.escapeLiteral(namespace)}, ${pg.escapeLiteral(fragment)}, ${restOfKey}`];
    };
    await this.database.use((client) => copyOut(client, select, take));
    return { writes, next };
  }

  write(fence: Fence, writes: readonly ScopeWrites[]): Promise<"committed" | "fenced"> {
    return this.store.commit(fence, writes);
  }

  async clearSome(container: number, commitCounter: number): Promise<boolean> {
    const sql = `SELECT clear_container($1, $2, $3, $4) AS "hasDeleted"`;
    const values = [container, commitCounter, BULK_LIMITS.rows, BULK_LIMITS.shedBytes];
    const [row] = await this.database.query<{ hasDeleted: boolean }>(sql, values);
    return row?.hasDeleted === true;
  }
}
