import { chunkBytesOf, type ScopeWrites } from "../messaging-store.ts";
import type { PostgresDatabase } from "./database.ts";

const WRITTEN_BYTES_PER_VACUUM = 32 * 1024 * 1024;
/** A vacuum reads whole indexes, and holds a connection. A larger table is left to autovacuum. */
const LARGEST_TABLE_BYTES = 2 * 1024 * 1024 * 1024;

/**
 * Frees the room of finished messages while they pass at speed. Autovacuum comes once a minute, by when gigabytes may be
 * dead, and growing the table is slower than writing to pages that it has.
 */
export class ChunkVacuum {
  private writtenBytes = 0;
  private hasDeleted = false;
  private isRunning = false;

  constructor(private readonly database: PostgresDatabase) {}

  committed(writes: readonly ScopeWrites[]): void {
    for (const { putChunks, deletePacks } of writes) {
      this.writtenBytes += chunkBytesOf(putChunks);
      this.hasDeleted ||= deletePacks.length > 0;
    }
    if (this.isRunning || !this.hasDeleted || this.writtenBytes < WRITTEN_BYTES_PER_VACUUM) return;
    this.isRunning = true;
    // Nothing depends on it. If the store is down, the next commit says so.
    const ended = (): void => {
      this.writtenBytes = 0;
      this.hasDeleted = false;
      this.isRunning = false;
    };
    this.vacuum().then(ended, ended);
  }

  private vacuum(): Promise<void> {
    return this.database.use(async (client) => {
      const isSmall = await client.query(`SELECT WHERE pg_total_relation_size('chunks') < ${LARGEST_TABLE_BYTES}`);
      if (isSmall.rowCount === 1) await client.query("VACUUM (SKIP_LOCKED, TRUNCATE false) chunks");
    });
  }
}
