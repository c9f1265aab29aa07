import type { AuditRecord, AuditRow } from "../../model/audit.ts";
import { type AuditPage, type AuditQuery, type AuditStore, auditIdPrefix } from "../audit-store.ts";
import { excessRecords, ROWS_PER_TRIM, resize, SIZED_COLUMNS, type Sized } from "./audit-shares.ts";
import { insertRows, type SqlDatabase, type SqlSession, type SqlValue } from "./database.ts";
import { sealJson, unseal } from "./sealed-text.ts";

/** On SQLite, messages wait while this runs. */
const ROWS_PER_LOOK = 20_000;
/** About what a row's other columns and its three index entries take. */
const ROW_OVERHEAD_BYTES = 300;
const AFTER_ALL_IDS = "g";

export class SqlAuditStore implements AuditStore {
  constructor(private readonly database: SqlDatabase) {}

  put(rows: readonly AuditRow[]): Promise<void> {
    return this.database.write(async (session) => {
      const replaced: Sized[] = [];
      for (const { record } of rows) replaced.push(...(await remove(session, "id = $1", [record.id])));
      await addAuditRows(session, rows, replaced);
    });
  }

  list(query: AuditQuery): Promise<AuditPage> {
    return this.database.read(async (session) => {
      const values: SqlValue[] = [];
      const bind = (value: SqlValue): string => `$${values.push(value)}`;
      const range = rangeOf(query, bind);
      const edgeSql = `SELECT id FROM audit WHERE ${range} ORDER BY id DESC LIMIT 1 OFFSET ${ROWS_PER_LOOK}`;
      const [edge] = await session.query<{ id: string }>(edgeSql, [...values]);
      const conditions = [range, `id >= ${bind(edge?.id ?? "")}`, ...conditionsOf(query, bind)].join(" AND ");
      const sql = `SELECT record FROM audit WHERE ${conditions} ORDER BY id DESC LIMIT ${bind(query.top + 1)}`;
      const rows = await session.query<{ record: string }>(sql, values);
      const items = rows
        .slice(0, query.top)
        .map((row): AuditRecord => JSON.parse(unseal(row.record, this.database.label)));
      return { items, next: (rows.length > query.top ? items.at(-1) : edge)?.id ?? null };
    });
  }

  trim(beforeMs: number, maxBytes: number): Promise<boolean> {
    return this.database.write(async (session) => {
      const expired = `id IN (SELECT id FROM audit WHERE id < $1 ORDER BY id LIMIT ${ROWS_PER_TRIM})`;
      let removed = await remove(session, expired, [auditIdPrefix(beforeMs)]);
      if (removed.length === 0) removed = await removeExcess(session, maxBytes);
      await resize(session, [], removed);
      return removed.length > 0;
    });
  }
}

export async function addAuditRows(
  session: SqlSession,
  rows: readonly AuditRow[],
  replaced: readonly Sized[] = [],
): Promise<void> {
  const added: Sized[] = [];
  const tuples = rows.map(({ namespaceId, record }): SqlValue[] => {
    const { id, namespace, actor, address, action, target, outcome } = record;
    const sealed = sealJson(record);
    const lower = (text: string | null): string => text?.toLowerCase() ?? "";
    const kind = { namespace_id: namespaceId ?? "", actor: lower(actor), action: lower(action), outcome };
    const size = { ...kind, bytes: Buffer.byteLength(sealed) + ROW_OVERHEAD_BYTES };
    added.push(size);
    const searchable = [namespace, actor, address, action, target, outcome].map(lower);
    return [id, size.namespace_id, ...searchable, size.bytes, sealed];
  });
  await insertRows(session, "audit", tuples);
  await resize(session, added, replaced);
}

function remove(session: SqlSession, condition: string, values: readonly SqlValue[]): Promise<Sized[]> {
  return session.query<Sized>(`DELETE FROM audit WHERE ${condition} RETURNING ${SIZED_COLUMNS}`, values);
}

async function removeExcess(session: SqlSession, maxBytes: number): Promise<Sized[]> {
  const ids = await excessRecords(session, maxBytes);
  return ids.length === 0 ? [] : remove(session, `id IN (${ids.map((_, index) => `$${index + 1}`)})`, ids);
}

type Bind = (value: SqlValue) => string;

/** The conditions that an index answers. */
function rangeOf({ namespaceId, sinceMs = 0, untilMs, before = AFTER_ALL_IDS }: AuditQuery, bind: Bind): string {
  const until = untilMs === undefined ? AFTER_ALL_IDS : auditIdPrefix(untilMs);
  const times = `id >= ${bind(auditIdPrefix(sinceMs))} AND id < ${bind(before < until ? before : until)}`;
  return namespaceId === undefined ? times : `namespace_id = ${bind(namespaceId)} AND ${times}`;
}

function conditionsOf(query: AuditQuery, bind: Bind): string[] {
  const like = (text: string, pattern: string): string => `${text} LIKE ${bind(pattern)} ESCAPE '!'`;
  const literal = (text: string): string => text.toLowerCase().replace(/[!%_]/g, "!$&");
  const conditions = (["namespace", "actor", "address", "action", "outcome"] as const).flatMap((column) => {
    const value = query[column];
    return value === undefined ? [] : [`${column} = ${bind(value.toLowerCase())}`];
  });
  if (query.target !== undefined) conditions.push(like("(target || '/')", `${literal(query.target)}/%`));
  if (query.contains !== undefined) {
    conditions.push(
      like("(actor || ' ' || address || ' ' || action || ' ' || target)", `%${literal(query.contains)}%`),
    );
  }
  return conditions;
}
