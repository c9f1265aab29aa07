import { createPrivateFile, PAGE_BYTES } from "../data-directory.ts";
import { type Database, driver, nameStoreIn, type SqliteValue, type Statement } from "../driver.ts";

const CHECKPOINT_BYTES = 16 * 1024 * 1024;
export const CHECKPOINT_PAGES = CHECKPOINT_BYTES / PAGE_BYTES;
/** We copy the log by this length, so that SQLite does not do it within a commit. */
export const EARLY_CHECKPOINT_PAGES = 0.8 * CHECKPOINT_PAGES;
export const DURABLE_SQL = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON";
/** Free pages up to this much are kept for new messages. */
const KEPT_FREE_BYTES = 4 * 1024 * 1024;
/** Moving a page searches the list of free ones, which a large deletion makes long. So a step is bounded by time too. */
const RECLAIM_STEP = { pages: 512, ms: 5, pagesAtOnce: 8 } as const;

/** One open database, with its statements prepared once. */
export class OpenDatabase {
  private readonly database: Database;
  private readonly statements = new Map<string, Statement>();

  /** With no path, the database lives in memory. */
  constructor(
    path: string | null,
    readonly label: string,
    cacheKibibytes: number,
  ) {
    if (path !== null) createPrivateFile(path);
    this.database = new (driver().DatabaseSync)(path ?? ":memory:");
    try {
      this.database.exec(`PRAGMA busy_timeout = 5000; ${DURABLE_SQL}`);
      if (this.pragma("page_count") === 0) {
        this.database.exec(`PRAGMA page_size = ${PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL`);
      }
      this.database.exec(`
        PRAGMA journal_mode = WAL;
        PRAGMA secure_delete = OFF;
        PRAGMA cell_size_check = ON;
        PRAGMA temp_store = MEMORY;
        PRAGMA cache_size = -${cacheKibibytes};
        PRAGMA wal_autocheckpoint = ${CHECKPOINT_PAGES};
        PRAGMA journal_size_limit = ${CHECKPOINT_BYTES * 1.5};`);
    } catch (error) {
      this.database.close();
      throw nameStoreIn(error, label);
    }
  }

  script(sql: string): void {
    this.database.exec(sql);
  }

  statement(sql: string): Statement {
    let statement = this.statements.get(sql);
    if (statement === undefined) {
      statement = this.database.prepare(sql);
      this.statements.set(sql, statement);
    }
    return statement;
  }

  /** Gives the number of rows changed. */
  run(sql: string, ...parameters: SqliteValue[]): number {
    return this.statement(sql).run(...parameters).changes;
  }

  /** Steps the statement to its end, so that it leaves no read open. */
  first<Row>(sql: string, ...parameters: SqliteValue[]): Row | undefined {
    return this.statement(sql).all<Row>(...parameters)[0];
  }

  /** Many reads are faster in one transaction. */
  reading<T>(work: () => T): T {
    return this.transaction(work, "BEGIN");
  }

  transaction<T>(work: () => T, begin = "BEGIN IMMEDIATE"): T {
    this.run(begin);
    try {
      const result = work();
      this.run("COMMIT");
      return result;
    } catch (error) {
      this.rollBack();
      throw error;
    }
  }

  /** After some errors, such as a full disk, SQLite has rolled back already. */
  rollBack(): void {
    if (this.database.isTransaction) this.database.exec("ROLLBACK");
  }

  logLength(): { logPages: number; copiedPages: number } {
    const row = this.first<{ log: number; checkpointed: number }>("PRAGMA wal_checkpoint(NOOP)");
    return { logPages: row?.log ?? 0, copiedPages: row?.checkpointed ?? 0 };
  }

  checkpoint(mode: "PASSIVE" | "TRUNCATE" = "PASSIVE"): void {
    this.database.exec(`PRAGMA wal_checkpoint(${mode})`);
  }

  /** Gives a few milliseconds' worth of free pages back to the file system, and says whether more are left. */
  reclaimSpace(isDiskFull: boolean): boolean {
    const keptPages = isDiskFull ? 0 : KEPT_FREE_BYTES / PAGE_BYTES;
    if (this.database.isTransaction || this.pragma("freelist_count") <= keptPages) return false;
    // Moving pages fills the log, which then has nowhere to grow.
    if (isDiskFull) this.checkpoint();
    const { pages, ms, pagesAtOnce } = RECLAIM_STEP;
    // On a full disk, sends are refused until there is room.
    const endMs = isDiskFull ? Number.POSITIVE_INFINITY : performance.now() + ms;
    this.transaction(() => {
      for (let moved = 0; moved < pages && (moved === 0 || performance.now() < endMs); moved += pagesAtOnce)
        this.database.exec(`PRAGMA incremental_vacuum(${pagesAtOnce})`);
    });
    if (this.pragma("freelist_count") > keptPages) return true;
    // The file shrinks only at a checkpoint.
    this.checkpoint(isDiskFull ? "TRUNCATE" : "PASSIVE");
    return false;
  }

  close(): void {
    this.database.close();
  }

  private pragma(name: string): number {
    return this.first<Record<string, number>>(`PRAGMA ${name}`)?.[name] ?? 0;
  }
}
