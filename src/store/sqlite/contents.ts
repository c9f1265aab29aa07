/** Reads all of a messaging store and checks every row. It blocks its thread, so it is for the command line only. */

import { noWrites } from "../../model/writes.ts";
import { chunkChecksum, damagedChunk, damagedRecord, recordChecksum, scopeSeed } from "../checksums.ts";
import { damaged } from "../errors.ts";
import { IS_LOADED_SQL, type PackChunk, type Scope, type ScopeWrites, type StoredRecord } from "../messaging-store.ts";
import { asBuffer, type Database } from "./driver.ts";

const BYTES_PER_BATCH = 4 * 1024 * 1024;
const ROWS_PER_BATCH = 2000;

export interface ContentBatch {
  readonly container: number;
  /** Committing every batch to an empty store makes a copy. */
  readonly writes: ScopeWrites;
}

interface ScopeRow extends Scope {
  readonly id: number;
  readonly container: number;
}

export function* readContents(database: Database, label: string): Generator<ContentBatch> {
  checkRecordCounts(database, label);
  for (const scope of database.prepare("SELECT id, container, namespace, fragment FROM scopes").all<ScopeRow>()) {
    const { container, namespace, fragment } = scope;
    const batchOf = (some: Partial<ScopeWrites>): ContentBatch => ({
      container,
      writes: { namespace, fragment, ...noWrites(), ...some },
    });
    for (const putChunks of batches(chunksOf(database, scope, label))) yield batchOf({ putChunks });
    for (const putRecords of batches(recordsOf(database, scope, label))) yield batchOf({ putRecords });
    for (const rememberIds of batches(idsOf(database, scope))) yield batchOf({ rememberIds });
  }
}

function checkRecordCounts(database: Database, label: string): void {
  const [stamp] = database.prepare("SELECT format FROM stamp").all<{ format: number }>();
  const isCounted = stamp?.format === 1 ? "kind <> 'sessionState'" : IS_LOADED_SQL;
  const sql = `SELECT id FROM containers WHERE record_count <> (
    SELECT count(*) FROM scopes JOIN records ON scope = scopes.id WHERE container = containers.id AND ${isCounted})`;
  const [wrong] = database.prepare(sql).all<{ id: number }>();
  if (wrong !== undefined) throw damaged(label, `container ${wrong.id} has the wrong number of records`);
}

type Sized<T> = readonly [item: T, byteCount: number];

function* batches<T>(items: Iterable<Sized<T>>): Generator<T[]> {
  let batch: T[] = [];
  let batchBytes = 0;
  for (const [item, byteCount] of items) {
    batch.push(item);
    batchBytes += byteCount;
    if (batchBytes < BYTES_PER_BATCH && batch.length < ROWS_PER_BATCH) continue;
    yield batch;
    batch = [];
    batchBytes = 0;
  }
  if (batch.length > 0) yield batch;
}

function* rowsOf<Row>(database: Database, table: string, scope: ScopeRow): Generator<Row> {
  const statement = database.prepare(`SELECT * FROM ${table} WHERE scope = ?`);
  yield* statement.iterate<Row>(scope.id);
  // Some drivers' iterators do not keep their statement from the garbage collector. This use of it does.
  statement.all(null);
}

function* chunksOf(database: Database, scope: ScopeRow, label: string): Generator<Sized<PackChunk>> {
  type Row = { pack: number; chunk: number; checksum: number; bytes: Uint8Array };
  for (const { pack, chunk, checksum, bytes } of rowsOf<Row>(database, "chunks", scope)) {
    if (checksum !== chunkChecksum(scopeSeed(scope), pack, chunk, bytes)) throw damagedChunk(label, scope, pack);
    yield [{ pack, chunk, pieces: [asBuffer(bytes)] }, bytes.length];
  }
}

function* recordsOf(database: Database, scope: ScopeRow, label: string): Generator<Sized<StoredRecord>> {
  type Row = { kind: string; key: Uint8Array; checksum: number; value: Uint8Array };
  for (const { kind, key, checksum, value } of rowsOf<Row>(database, "records", scope)) {
    if (checksum !== recordChecksum(scopeSeed(scope), kind, key, value)) throw damagedRecord(label, scope);
    yield [{ kind, key: asBuffer(key).toString(), value: asBuffer(value) }, value.length];
  }
}

function* idsOf(database: Database, scope: ScopeRow): Generator<Sized<ScopeWrites["rememberIds"][number]>> {
  for (const { id, seen_at_ms } of rowsOf<{ id: Uint8Array; seen_at_ms: number }>(database, "message_ids", scope)) {
    yield [[asBuffer(id).toString(), seen_at_ms], id.length];
  }
}
