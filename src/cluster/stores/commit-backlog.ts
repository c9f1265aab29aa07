import {
  chunkBytesOf,
  type PackChunk,
  type RecordKey,
  type ScopeWrites,
  type StoredRecord,
  scopeNameOf,
} from "../../store/messaging-store.ts";

/** Commits are joined until they are this large. */
const BATCH_BYTES = 1024 * 1024;
/** What a row costs a store beside its bytes. */
const BYTES_PER_ROW = 200;

export function sizeOf(writes: readonly ScopeWrites[]): number {
  let bytes = 0;
  for (const { putChunks, deletePacks, putRecords, deleteRecords, rememberIds } of writes) {
    const rows = putChunks.length + deletePacks.length + putRecords.length + deleteRecords.length + rememberIds.length;
    bytes += (1 + rows) * BYTES_PER_ROW;
    bytes += chunkBytesOf(putChunks);
    for (const { value } of putRecords) bytes += value.length;
  }
  return bytes;
}

/** The same writes in memory of their own, since a broker uses its buffers again. */
export function snapshotOf(writes: readonly ScopeWrites[]): ScopeWrites[] {
  return writes.map((scope) => ({
    ...scope,
    putChunks: scope.putChunks.map((chunk) => ({ ...chunk, pieces: [Buffer.concat(chunk.pieces)] })),
    putRecords: scope.putRecords.map(({ kind, key, value }) => ({ kind, key, value: Buffer.from(value) })),
  }));
}

/** What several commits did to one scope, as one. */
class JoinedScope {
  private readonly packs = new Map<number, Map<number, PackChunk>>();
  private readonly deletedPacks = new Set<number>();
  private readonly records = new Map<string, StoredRecord>();
  private readonly deletedRecords = new Map<string, RecordKey>();
  private readonly ids = new Map<string, number>();

  constructor(private readonly first: ScopeWrites) {}

  /** A commit applies its fields in a fixed order, so these could not follow what is here. */
  canJoin({ drop, shed, forgetIdsBeforeMs, putChunks }: ScopeWrites): boolean {
    return !drop && !shed && forgetIdsBeforeMs === null && !putChunks.some(({ pack }) => this.deletedPacks.has(pack));
  }

  join(writes: ScopeWrites): void {
    for (const chunk of writes.putChunks)
      this.packs.set(chunk.pack, (this.packs.get(chunk.pack) ?? new Map<number, PackChunk>()).set(chunk.chunk, chunk));
    for (const pack of writes.deletePacks) {
      this.packs.delete(pack);
      this.deletedPacks.add(pack);
    }
    for (const record of writes.putRecords) {
      this.deletedRecords.delete(nameOf(record));
      this.records.set(nameOf(record), record);
    }
    for (const key of writes.deleteRecords) {
      this.records.delete(nameOf(key));
      this.deletedRecords.set(nameOf(key), key);
    }
    for (const [id, seenAtMs] of writes.rememberIds) this.ids.set(id, seenAtMs);
  }

  writes(): ScopeWrites {
    return {
      ...this.first,
      putChunks: [...this.packs.values()].flatMap((chunks) => [...chunks.values()]),
      deletePacks: [...this.deletedPacks],
      putRecords: [...this.records.values()],
      deleteRecords: [...this.deletedRecords.values()],
      rememberIds: [...this.ids],
    };
  }
}

function nameOf({ kind, key }: RecordKey): string {
  return `${kind}\0${key}`;
}

interface Batch {
  readonly scopes: Map<string, JoinedScope>;
  bytes: number;
}

/** The commits that a copy still lacks, joined so that it can take many with one sync. */
export class CommitBacklog {
  /** Of the commits as they came. */
  bytes = 0;
  private readonly batches: Batch[] = [];

  add(writes: readonly ScopeWrites[]): void {
    let batch = this.batches.at(-1);
    const fits = (scope: ScopeWrites): boolean => batch?.scopes.get(scopeNameOf(scope))?.canJoin(scope) ?? true;
    if (batch === undefined || batch.bytes >= BATCH_BYTES || !writes.every(fits)) {
      batch = { scopes: new Map(), bytes: 0 };
      this.batches.push(batch);
    }
    for (const scope of writes) {
      const joined = batch.scopes.get(scopeNameOf(scope)) ?? new JoinedScope(scope);
      joined.join(scope);
      batch.scopes.set(scopeNameOf(scope), joined);
    }
    const bytes = sizeOf(writes);
    batch.bytes += bytes;
    this.bytes += bytes;
  }

  /** The oldest, as one commit. */
  take(): ScopeWrites[] {
    const batch = this.batches.shift();
    this.bytes -= batch?.bytes ?? 0;
    return [...(batch?.scopes.values() ?? [])].map((scope) => scope.writes());
  }
}
