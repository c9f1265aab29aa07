import { escapeText, type SqlDatabase, type SqlSession, type SqlValue, unescapeRows } from "../sql/database.ts";
import type { DatabaseName } from "./data-directory.ts";
import type { WorkerClient } from "./worker-client.ts";

/** One of the worker's databases. It has a single connection, so transactions and statements take turns. */
export class SqliteDatabase implements SqlDatabase {
  readonly nowMsSql = "(unixepoch('subsec') * 1000)";
  private readonly session: SqlSession;
  private lastTurn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly worker: WorkerClient,
    private readonly name: DatabaseName,
    readonly label: string,
  ) {
    this.session = {
      script: (sql) => worker.call("script", name, sql),
      query: async <Row>(sql: string, parameters: readonly SqlValue[] = []): Promise<Row[]> => {
        const values: SqlValue[] = [];
        const positional = sql.replace(/\$(\d+)/g, (_, position: string) => {
          values.push(escapeText(parameters[Number(position) - 1] ?? null));
          return "?";
        });
        return unescapeRows(await worker.call("query", name, positional, values));
      },
    };
  }

  query<Row>(sql: string, parameters?: readonly SqlValue[]): Promise<Row[]> {
    return this.read((session) => session.query<Row>(sql, parameters));
  }

  script(sql: string): Promise<void> {
    return this.read((session) => session.script(sql));
  }

  write<T>(work: (session: SqlSession) => Promise<T>): Promise<T> {
    return this.read(async (session) => {
      await session.script("BEGIN IMMEDIATE");
      try {
        const result = await work(session);
        await session.script("COMMIT");
        return result;
      } catch (error) {
        await this.worker.call("rollBack", this.name);
        throw error;
      }
    });
  }

  /** Nothing else writes during a turn, which makes it a snapshot. */
  read<T>(work: (session: SqlSession) => Promise<T>): Promise<T> {
    const turn = this.lastTurn.then(() => work(this.session));
    this.lastTurn = turn.catch(() => {});
    return turn;
  }

  /** Both databases close with the worker. */
  close(): Promise<void> {
    return this.read(() => this.worker.close());
  }
}
