import pg from "pg";
import { messageOf, StoreSetupError } from "../errors.ts";
import { DamagedStoreError } from "../messaging-store.ts";
import { type Connection, DEADLINE_MS, NoRoomError, SilenceError, socketOf } from "./connections/connection.ts";
import type { Connector } from "./connections/connector.ts";
import type { Allowance } from "./connections/host-connector.ts";

/** For work whose length depends on how much is stored: a migration, or deleting a whole queue. */
const LONG_DEADLINE_MS = 900_000;
const IDLE_CONNECTION_MS = 60_000;
/** Lets a connector that has run out of time give its own reasons. */
const CONNECTOR_GRACE_MS = 500;

export interface PoolOptions {
  readonly connector: Connector;
  readonly label: string;
  readonly size: number;
  readonly deadlineMs: number;
  /** Runs on each new connection before any other work. If it throws, the connection is not used. */
  admit(client: pg.Client): Promise<void>;
  /** A connection has closed, whichever side closed it. */
  disconnected?(): void;
}

interface Waiter {
  resolve(connection: Connection): void;
  reject(error: unknown): void;
  readonly timer: NodeJS.Timeout;
}

/**
 * Connections to one database, on which every wait ends and every doubtful success is an error. Unlike `pg.Pool`, it
 * counts a connection until the server has let go of it.
 */
export class ConnectionPool {
  /** With those that are closing. */
  private readonly connections = new Set<Connection>();
  private readonly admitted = new WeakSet<Connection>();
  private readonly idle: Connection[] = [];
  private readonly waiters: Waiter[] = [];
  private readonly running = new Set<Promise<unknown>>();
  private readonly closing = new AbortController();
  private readonly allowance: Allowance = {
    room: () => this.options.size - this.connections.size,
    signal: this.closing.signal,
  };
  private openingCount = 0;
  private closed: Promise<void> | null = null;

  constructor(private readonly options: PoolOptions) {}

  use<T>(work: (client: pg.Client) => Promise<T>): Promise<T> {
    if (this.closed !== null) return Promise.reject(new Error(`The ${this.options.label} is closed.`));
    const result: Promise<T> = this.run(work).finally(() => this.running.delete(result));
    this.running.add(result);
    return result;
  }

  /** Lets work that was asked for finish. */
  close(): Promise<void> {
    this.closed ??= Promise.allSettled(this.running).then(async () => {
      this.closing.abort();
      await Promise.all([...this.connections].map((connection) => connection.close()));
    });
    return this.closed;
  }

  private async run<T>(work: (client: pg.Client) => Promise<T>): Promise<T> {
    let connection: Connection | undefined;
    try {
      connection = this.takeIdle() ?? (await this.wait());
      connection.allowSilence(this.options.deadlineMs);
      if (!this.admitted.has(connection)) {
        await this.options.admit(connection.client);
        this.admitted.add(connection);
      }
      const result = await work(connection.client);
      if (connection.isUnreplicated) throw new Error("the commit was not confirmed by a synchronous standby");
      this.release(connection);
      return result;
    } catch (error) {
      // If the server has become a standby, the next connection finds the primary.
      void connection?.close();
      // Each of these would cost another whole deadline.
      if (error instanceof SilenceError) for (const other of this.idle.splice(0)) void other.close();
      throw this.explain(error, connection !== undefined);
    }
  }

  private takeIdle(): Connection | undefined {
    let connection = this.idle.pop();
    while (connection?.isOpen === false) connection = this.idle.pop();
    return connection;
  }

  private wait(): Promise<Connection> {
    const { connector, deadlineMs } = this.options;
    return new Promise((resolve, reject) => {
      // All wait equally long, so the first in line is the one whose time is up.
      const giveUp = (): void => this.nextWaiter()?.reject(new SilenceError());
      const timer = setTimeout(giveUp, Math.max(deadlineMs, connector.patienceMs) + CONNECTOR_GRACE_MS);
      this.waiters.push({ resolve, reject, timer });
      this.openMore();
    });
  }

  private nextWaiter(): Waiter | undefined {
    const waiter = this.waiters.shift();
    clearTimeout(waiter?.timer);
    return waiter;
  }

  private release(connection: Connection): void {
    if (!connection.isOpen) return;
    const waiter = this.nextWaiter();
    if (waiter !== undefined) {
      waiter.resolve(connection);
      return;
    }
    connection.closeIfIdleFor(IDLE_CONNECTION_MS);
    this.idle.push(connection);
  }

  private openMore(): void {
    while (this.openingCount < Math.min(this.waiters.length, this.allowance.room())) void this.openOne();
  }

  private async openOne(): Promise<void> {
    this.openingCount++;
    try {
      const connection = await this.options.connector.open(this.allowance);
      this.openingCount--;
      this.add(connection);
    } catch (error) {
      this.openingCount--;
      // The connections that are open will serve those who wait.
      if (error instanceof NoRoomError && this.connections.size > 0) return;
      this.nextWaiter()?.reject(error);
      this.openMore();
    }
  }

  private add(connection: Connection): void {
    this.connections.add(connection);
    void connection.closed.then(() => {
      this.connections.delete(connection);
      if (this.idle.includes(connection)) this.idle.splice(this.idle.indexOf(connection), 1);
      this.options.disconnected?.();
      this.openMore();
    });
    if (this.closing.signal.aborted) void connection.close();
    else this.release(connection);
  }

  private explain(error: unknown, wasConnected: boolean): Error {
    const { label } = this.options;
    if (error instanceof StoreSetupError && !wasConnected) {
      return new StoreSetupError(`The ${label} cannot be used: ${error.message}.`);
    }
    if (error instanceof StoreSetupError || error instanceof DamagedStoreError) return error;
    const isServerError = error instanceof pg.DatabaseError;
    const message = `The ${label} ${isServerError ? "refused" : "is unavailable"}: ${messageOf(error)}.`;
    if (!isServerError) return new Error(message);
    // The server's other fields can quote a row, and rows hold keys.
    const cause = Object.assign(new pg.DatabaseError(error.message, 0, "error"), { code: error.code });
    const isDamage = error.code === "XX001" || error.code === "XX002";
    return isDamage ? new DamagedStoreError(message) : new Error(message, { cause });
  }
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
