import type { Claim } from "../../../model/broker-port.ts";
import { chunkChecksum, recordChecksum } from "../../checksums.ts";
import {
  BULK_LIMITS,
  type Fence,
  IS_LOADED_SQL,
  MOST_IDS_FORGOTTEN,
  ON_DEMAND_RECORD_KINDS,
  type Scope,
} from "../../messaging-store.ts";
import { CommitReader } from "../commit-buffer.ts";
import type { SqliteValue } from "../driver.ts";
import type { OpenDatabase } from "./connection.ts";
import type { InternedScope, Scopes } from "./scopes.ts";
import { takeWithin } from "./take-within.ts";

export interface Commit extends Fence {
  readonly writes: ArrayBufferLike;
}

export interface ClaimRow {
  readonly epoch: number;
  readonly commitCounter: number;
  readonly handover: Uint8Array | null;
}

export class MessagingWriter {
  hasWrittenHistory = false;
  /** Of the commit being applied: records added less records removed, leaving out those read on demand. */
  private recordGrowth = 0;

  constructor(
    private readonly connection: OpenDatabase,
    private readonly scopes: Scopes,
  ) {}

  claim(container: number, owner: string): ClaimRow {
    return this.connection.transaction(() => {
      const sql = "SELECT epoch, commit_counter AS commitCounter, handover FROM containers WHERE id = ?";
      const before = this.connection.first<ClaimRow>(sql, container) ?? { epoch: 0, commitCounter: 0, handover: null };
      this.connection.run(
        `INSERT INTO containers VALUES (?, ?, 1, 0, 0, NULL)
         ON CONFLICT DO UPDATE SET owner = excluded.owner, epoch = epoch + 1, handover = NULL`,
        container,
        owner,
      );
      return { ...before, epoch: before.epoch + 1 };
    });
  }

  release(
    { container, owner, epoch }: Pick<Claim, "container" | "owner" | "epoch">,
    handover: Uint8Array | null,
  ): void {
    const sql = "UPDATE containers SET owner = NULL, handover = ? WHERE id = ? AND owner = ? AND epoch = ?";
    this.connection.run(sql, handover, container, owner, epoch);
  }

  /** One transaction, and so one sync, for all of them. Says of each whether it passed its fence. */
  commitAll(commits: readonly Commit[]): boolean[] {
    try {
      return this.connection.transaction(() => commits.map((commit) => this.commit(commit)));
    } catch (error) {
      this.scopes.forgetAll();
      throw error;
    }
  }

  private commit({ container, owner, epoch, commitCounter, writes }: Commit): boolean {
    const fence = `UPDATE containers SET commit_counter = commit_counter + 1
      WHERE id = ? AND owner = ? AND epoch = ? AND commit_counter = ?`;
    if (this.connection.run(fence, container, owner, epoch, commitCounter) === 0) return false;

    this.recordGrowth = 0;
    const reader = new CommitReader(writes);
    for (let left = reader.number(); left > 0; left--) this.writeScope(container, reader);
    if (this.recordGrowth !== 0) {
      const sql = "UPDATE containers SET record_count = record_count + ? WHERE id = ?";
      this.connection.run(sql, this.recordGrowth, container);
    }
    return true;
  }

  private writeScope(container: number, reader: CommitReader): void {
    const scope = { namespace: reader.text(), fragment: reader.text() };
    const interned = this.scopes.find(container, scope) ?? this.scopes.add(container, scope);
    const drop = reader.number() === 1;
    if (drop) this.empty(interned.id);
    if (reader.number() === 1) this.shed(interned.id);
    this.writeChunks(interned, reader);
    this.writeRecords(interned, reader);
    this.writeIds(interned.id, reader);
    if (drop) this.removeIfEmpty(container, scope, interned.id);
  }

  private writeChunks({ id, checksumSeed }: InternedScope, reader: CommitReader): void {
    for (let left = reader.number(); left > 0; left--) {
      const pack = reader.number();
      const chunk = reader.number();
      const bytes = reader.bytes();
      const checksum = chunkChecksum(checksumSeed, pack, chunk, bytes);
      this.connection.run("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)", id, pack, chunk, checksum, bytes);
    }
    for (let left = reader.number(); left > 0; left--) {
      this.connection.run("DELETE FROM chunks WHERE scope = ? AND pack = ?", id, reader.number());
    }
  }

  private writeRecords({ id, checksumSeed }: InternedScope, reader: CommitReader): void {
    for (let left = reader.number(); left > 0; left--) {
      const kind = reader.text();
      const key = reader.bytes();
      const value = reader.bytes();
      const checksum = recordChecksum(checksumSeed, kind, key, value);
      const update = "UPDATE records SET checksum = ?, value = ? WHERE scope = ? AND kind = ? AND key = ?";
      if (this.connection.run(update, checksum, value, id, kind, key) > 0) continue;
      this.connection.run("INSERT INTO records VALUES (?, ?, ?, ?, ?)", id, kind, key, checksum, value);
      if (!ON_DEMAND_RECORD_KINDS.includes(kind)) this.recordGrowth++;
      else if (kind === "history") this.hasWrittenHistory = true;
    }
    for (let left = reader.number(); left > 0; left--) {
      const kind = reader.text();
      const sql = "DELETE FROM records WHERE scope = ? AND kind = ? AND key = ?";
      const removed = this.connection.run(sql, id, kind, reader.bytes());
      if (!ON_DEMAND_RECORD_KINDS.includes(kind)) this.recordGrowth -= removed;
    }
  }

  private writeIds(scopeId: number, reader: CommitReader): void {
    const forgetBeforeMs = reader.number();
    if (!Number.isNaN(forgetBeforeMs)) this.forgetIds(scopeId, forgetBeforeMs);
    for (let left = reader.number(); left > 0; left--) {
      const sql = "INSERT OR REPLACE INTO message_ids VALUES (?, ?, ?)";
      this.connection.run(sql, scopeId, reader.bytes(), reader.number());
    }
  }

  private forgetIds(scopeId: number, beforeMs: number): number {
    const sql = `DELETE FROM message_ids WHERE scope = ? AND id IN (
      SELECT id FROM message_ids WHERE scope = ? AND seen_at_ms < ? ORDER BY seen_at_ms LIMIT ${MOST_IDS_FORGOTTEN})`;
    return this.connection.run(sql, scopeId, scopeId, beforeMs);
  }

  private shed(scopeId: number): void {
    if (this.removeSome("chunks", "bytes", "scope = ?", scopeId)) return;
    const removeRecords = (kind: string): boolean =>
      this.removeSome("records", "value", "scope = ? AND kind = ?", scopeId, kind);
    if (!ON_DEMAND_RECORD_KINDS.some(removeRecords)) this.forgetIds(scopeId, Number.MAX_VALUE);
  }

  /** Says whether there were any. */
  private removeSome(table: string, column: string, where: string, ...values: SqliteValue[]): boolean {
    const sql = `SELECT rowid AS id, length(${column}) AS bytes FROM ${table} WHERE ${where} LIMIT ${BULK_LIMITS.rows}`;
    const found = this.connection.statement(sql).iterate<{ id: number; bytes: number }>(...values);
    const rows = takeWithin(found, BULK_LIMITS.shedBytes, ({ bytes }) => bytes);
    for (const { id } of rows) this.connection.run(`DELETE FROM ${table} WHERE rowid = ?`, id);
    return rows.length > 0;
  }

  private empty(scopeId: number): void {
    this.recordGrowth -= this.connection.run(`DELETE FROM records WHERE scope = ? AND ${IS_LOADED_SQL}`, scopeId);
    this.connection.run("DELETE FROM records WHERE scope = ?", scopeId);
    this.connection.run("DELETE FROM chunks WHERE scope = ?", scopeId);
    this.connection.run("DELETE FROM message_ids WHERE scope = ?", scopeId);
  }

  private removeIfEmpty(container: number, scope: Scope, id: number): void {
    const anyRow = `SELECT 1 FROM records WHERE scope = ? UNION ALL SELECT 1 FROM chunks WHERE scope = ?
      UNION ALL SELECT 1 FROM message_ids WHERE scope = ? LIMIT 1`;
    if (this.connection.first(anyRow, id, id, id) === undefined) this.scopes.remove(container, scope, id);
  }
}
