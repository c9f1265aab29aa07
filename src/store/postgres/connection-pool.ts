import type { Socket } from "node:net";
import pg from "pg";
import { messageOf, StoreSetupError } from "../errors.ts";
import { DamagedStoreError } from "../messaging-store.ts";

/** A database that says nothing for this long, while we wait for it, counts as down. */
export const DEADLINE_MS = 10_000;
/** For work whose length depends on how much is stored: a migration, or deleting a whole queue. */
const LONG_DEADLINE_MS = 900_000;
const IDLE_CONNECTION_MS = 60_000;

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);

export interface PoolOptions {
  readonly url: string;
  readonly label: string;
  readonly size: number;
  readonly deadlineMs: number;
  /** Runs on each new connection before any other work. If it throws, the connection is not used. */
  admit(client: pg.Client): Promise<void>;
}

export function sqlStateOf(error: unknown): string | undefined {
  const cause = error instanceof Error && !(error instanceof pg.DatabaseError) ? error.cause : error;
  return cause instanceof pg.DatabaseError ? cause.code : undefined;
}

/** Connections to one database, on which every wait ends and every doubtful success is an error. */
export class ConnectionPool {
  private readonly pool: pg.Pool;
  private readonly admitted = new WeakSet<pg.Client>();
  private readonly unreplicated = new WeakSet<pg.Client>();
  private readonly sockets = new Set<Socket>();
  private readonly running = new Set<Promise<unknown>>();
  private closed: Promise<void> | null = null;

  constructor(private readonly options: PoolOptions) {
    this.pool = new pg.Pool({
      connectionString: options.url,
      application_name: "busway",
      max: options.size,
      connectionTimeoutMillis: options.deadlineMs,
      idleTimeoutMillis: IDLE_CONNECTION_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: DEADLINE_MS,
      types,
    });
    // The pool drops an idle connection that breaks, and the next use makes a new one.
    this.pool.on("error", () => {});
    this.pool.on("connect", (client) => this.watch(client as pg.Client));
  }

  use<T>(work: (client: pg.Client) => Promise<T>): Promise<T> {
    if (this.closed !== null) return Promise.reject(new Error(`The ${this.options.label} is closed.`));
    const result: Promise<T> = this.run(work).finally(() => this.running.delete(result));
    this.running.add(result);
    return result;
  }

  /** Lets work that was asked for finish. */
  close(): Promise<void> {
    this.closed ??= Promise.allSettled(this.running).then(async () => {
      await this.pool.end();
      // A frozen server would never answer the goodbye.
      for (const socket of this.sockets) socket.destroySoon();
    });
    return this.closed;
  }

  private async run<T>(work: (client: pg.Client) => Promise<T>): Promise<T> {
    let client: (pg.Client & pg.PoolClient) | undefined;
    try {
      client = (await this.pool.connect()) as pg.Client & pg.PoolClient;
      socketOf(client).setTimeout(this.options.deadlineMs);
      if (!this.admitted.has(client)) {
        await this.options.admit(client);
        this.admitted.add(client);
      }
      const result = await work(client);
      if (this.unreplicated.has(client)) throw new Error("the commit was not confirmed by a synchronous standby");
      socketOf(client).setTimeout(0);
      client.release();
      return result;
    } catch (error) {
      // Ending the connection rolls back what is open. If the server has become a standby, the next finds the primary.
      client?.release(true);
      if (error instanceof StoreSetupError || error instanceof DamagedStoreError) throw error;
      throw this.explain(error);
    }
  }

  private explain(error: unknown): Error {
    const isServerError = error instanceof pg.DatabaseError;
    const message = `The ${this.options.label} ${isServerError ? "refused" : "is unavailable"}: ${messageOf(error)}.`;
    if (!isServerError) return new Error(message);
    // The server's other fields can quote a row, and rows hold keys.
    const cause = Object.assign(new pg.DatabaseError(error.message, 0, "error"), { code: error.code });
    const isDamage = error.code === "XX001" || error.code === "XX002";
    return isDamage ? new DamagedStoreError(message) : new Error(message, { cause });
  }

  private watch(client: pg.Client): void {
    const socket = socketOf(client);
    this.sockets.add(socket);
    socket.once("close", () => this.sockets.delete(socket));
    socket.on("timeout", () => socket.destroy(new Error("it did not answer in time")));
    // The query under way gets the same error.
    client.on("error", () => {});
    // A commit whose wait for a standby is cancelled reports success, with only this warning.
    client.on("notice", (notice) => {
      if (notice.routine === "SyncRepWaitForLSN") this.unreplicated.add(client);
    });
  }
}

function socketOf(client: pg.Client): Socket {
  return client.connection.stream as Socket;
}

/** Lifts the deadlines, for the rest of one use of a connection. */
export async function patiently<T>(client: pg.Client, work: () => Promise<T>): Promise<T> {
  await client.query(`SET statement_timeout = ${LONG_DEADLINE_MS}`);
  socketOf(client).setTimeout(LONG_DEADLINE_MS);
  const result = await work();
  socketOf(client).setTimeout(DEADLINE_MS);
  await client.query(`SET statement_timeout = ${DEADLINE_MS}`);
  return result;
}
