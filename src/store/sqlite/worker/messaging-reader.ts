import { chunkChecksum, damagedChunk, damagedRecord, recordChecksum, scopeSeed } from "../../checksums.ts";
import { damaged } from "../../errors.ts";
import {
  BULK_LIMITS,
  IS_LOADED_SQL,
  ON_DEMAND_RECORD_KINDS,
  type RecordKey,
  type Scope,
} from "../../messaging-store.ts";
import { asBuffer } from "../driver.ts";
import type { OpenDatabase } from "./connection.ts";
import type { Scopes } from "./scopes.ts";
import { takeWithin } from "./take-within.ts";

/** Small enough to keep this thread's heap small, and to let other containers commit during a long load. */
const RECORDS_PER_PAGE = 256;

/** The last record of a page. */
export interface LoadCursor extends Scope, Pick<RecordRow, "kind" | "key"> {
  readonly recordsSoFar: number;
}

export interface RawRecord extends RecordKey {
  readonly value: Uint8Array;
}

export interface LoadPage {
  readonly scopes: Array<Scope & { readonly records: RawRecord[]; readonly damage?: string }>;
  readonly next: LoadCursor | null;
}

interface RecordRow {
  readonly kind: string;
  readonly key: Uint8Array;
  readonly checksum: number;
  readonly value: Uint8Array;
}

export class MessagingReader {
  constructor(
    private readonly connection: OpenDatabase,
    private readonly scopes: Scopes,
  ) {}

  loadPage(container: number, cursor: LoadCursor | null): LoadPage {
    const scopes: LoadPage["scopes"] = [];
    let recordsSoFar = cursor?.recordsSoFar ?? 0;
    let room = RECORDS_PER_PAGE;
    let after: LoadCursor | null = cursor;
    for (let scope = this.scopeFrom(container, cursor); scope; scope = this.scopeAfter(container, scope)) {
      const { namespace, fragment } = scope;
      const rows = this.rowsAfter(scope, after, room);
      const last = rows.at(-1);
      after = null;
      if (last === undefined) continue;
      const seed = scopeSeed(scope);
      const records = rows.filter((row) => isIntact(seed, row)).map(rawRecordOf);
      const damage = records.length < rows.length && { damage: damagedRecord(this.connection.label, scope).message };
      scopes.push({ namespace, fragment, records, ...damage });
      recordsSoFar += rows.length;
      room -= rows.length;
      if (room === 0) return { scopes, next: { namespace, fragment, kind: last.kind, key: last.key, recordsSoFar } };
    }
    this.checkRecordCount(container, recordsSoFar);
    return { scopes, next: null };
  }

  readChunks(container: number, scope: Scope, packs: readonly number[], chunk: number): Array<Uint8Array | null> {
    const interned = this.scopes.find(container, scope);
    const sql = "SELECT checksum, bytes FROM chunks WHERE scope = ? AND pack = ? AND chunk = ?";
    return this.connection.reading(() =>
      packs.map((pack) => {
        const row =
          interned && this.connection.first<{ checksum: number; bytes: Uint8Array }>(sql, interned.id, pack, chunk);
        if (interned === undefined || row === undefined) return null;
        if (row.checksum === chunkChecksum(interned.checksumSeed, pack, chunk, row.bytes)) return row.bytes;
        throw damagedChunk(this.connection.label, scope, pack);
      }),
    );
  }

  readRecords(container: number, scope: Scope, kind: string, keys: readonly string[]): Array<Uint8Array | null> {
    const interned = this.scopes.find(container, scope);
    const sql = "SELECT checksum, value FROM records WHERE scope = ? AND kind = ? AND key = ?";
    return this.connection.reading(() =>
      keys.map((text) => {
        const key = Buffer.from(text);
        const row = interned && this.connection.first<RecordRow>(sql, interned.id, kind, key);
        if (interned === undefined || row === undefined) return null;
        if (isIntact(interned.checksumSeed, { kind, key, checksum: row.checksum, value: row.value })) return row.value;
        throw damagedRecord(this.connection.label, scope);
      }),
    );
  }

  readRange(container: number, scope: Scope, kind: string, afterKey: string): RawRecord[] {
    const interned = this.scopes.find(container, scope);
    if (interned === undefined) return [];
    const sql = `SELECT kind, key, checksum, value FROM records WHERE scope = ? AND kind = ? AND key > ?
      ORDER BY key LIMIT ${BULK_LIMITS.rows}`;
    // Text sorts before every blob, and an empty blob would be bound as null.
    const after = afterKey === "" ? "" : Buffer.from(afterKey);
    const found = this.connection.statement(sql).iterate<RecordRow>(interned.id, kind, after);
    // A damaged row may have no value.
    const rows = takeWithin(found, BULK_LIMITS.readBytes, ({ value }) => value?.length ?? 0);
    if (rows.every((row) => isIntact(interned.checksumSeed, row))) return rows.map(rawRecordOf);
    throw damagedRecord(this.connection.label, scope);
  }

  hasBulk(container: number, scope: Scope): boolean {
    const id = this.scopes.find(container, scope)?.id;
    if (id === undefined) return false;
    const has = (where: string, ...values: string[]): boolean =>
      this.connection.first(`SELECT 1 FROM ${where} LIMIT 1`, id, ...values) !== undefined;
    return (
      has("chunks WHERE scope = ?") ||
      has("message_ids WHERE scope = ?") ||
      ON_DEMAND_RECORD_KINDS.some((kind) => has("records WHERE scope = ? AND kind = ?", kind))
    );
  }

  readIds(container: number, scope: Scope, ids: readonly string[]): Map<string, number> {
    const seen = new Map<string, number>();
    const interned = this.scopes.find(container, scope);
    if (interned === undefined) return seen;
    const select = this.connection.statement("SELECT seen_at_ms FROM message_ids WHERE scope = ? AND id = ?");
    this.connection.reading(() => {
      for (const id of ids) {
        const [row] = select.all<{ seen_at_ms: number }>(interned.id, Buffer.from(id));
        if (row !== undefined) seen.set(id, row.seen_at_ms);
      }
    });
    return seen;
  }

  private scopeFrom(container: number, from: Scope | null): ScopeRow | undefined {
    return this.connection.first(selectScope(">="), container, from?.namespace ?? "", from?.fragment ?? "");
  }

  private scopeAfter(container: number, scope: Scope): ScopeRow | undefined {
    return this.connection.first(selectScope(">"), container, scope.namespace, scope.fragment);
  }

  private rowsAfter(scope: ScopeRow, after: LoadCursor | null, limit: number): RecordRow[] {
    const select = this.connection.statement(
      `SELECT kind, key, checksum, value FROM records INDEXED BY loaded_records
       WHERE scope = ? AND (kind, key) > (?, ?) AND ${IS_LOADED_SQL} ORDER BY kind, key LIMIT CAST(? AS INTEGER)`,
    );
    // Text sorts before every blob, the empty one included.
    return select.all<RecordRow>(scope.id, after?.kind ?? "", after === null ? "" : Buffer.from(after.key), limit);
  }

  private checkRecordCount(container: number, found: number): void {
    const sql = "SELECT record_count FROM containers WHERE id = ?";
    const expected = this.connection.first<{ record_count: number }>(sql, container)?.record_count ?? 0;
    if (found === expected) return;
    throw damaged(this.connection.label, `container ${container} has ${found} records instead of ${expected}`);
  }
}

function isIntact(seed: number, { kind, key, checksum, value }: RecordRow): boolean {
  const isWellTyped = typeof kind === "string" && key instanceof Uint8Array && value instanceof Uint8Array;
  return isWellTyped && checksum === recordChecksum(seed, kind, key, value);
}

function rawRecordOf({ kind, key, value }: RecordRow): RawRecord {
  return { kind, key: asBuffer(key).toString(), value };
}

type ScopeRow = Scope & { readonly id: number };

function selectScope(comparison: ">" | ">="): string {
  return `SELECT id, namespace, fragment FROM scopes WHERE container = ? AND (namespace, fragment) ${comparison} (?, ?)
    ORDER BY namespace, fragment LIMIT 1`;
}
