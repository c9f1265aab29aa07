import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { StoreSetupError } from "../../errors.ts";
import { type Connection, sqlStateOf } from "./connection.ts";

const IDLE_SESSION_TIMEOUT = "57P05";
const IDLE_TIMES_MS = [100, 200, 400, 800, 1600];
const SLACK_MS = 200;

const REFUSAL =
  "it is behind PgBouncer, or another pooler, in transaction or statement mode, and Busway needs sessions of its own. " +
  "Set pool_mode = session, or connect to PostgreSQL directly";

/** A pooler greets a client with a process id of its own making. */
export function isPooled({ client }: Connection, backendPid: number): boolean {
  return (client as pg.Client & { processID: number }).processID !== backendPid;
}

/** Another node's check can end the very session that a pooler in transaction mode has just lent to us. */
export function wasEndedByCheck(error: unknown): boolean {
  return sqlStateOf(error) === IDLE_SESSION_TIMEOUT;
}

/**
 * An idle pooler lends the same session every time, so nothing that a session holds gives its mode away. Instead the
 * session is told to end itself when idle. Only in session mode is it still ours by then, so that our connection ends with
 * it. That needs one connection at a time, and leaves nothing behind in the pooler.
 */
export async function requireSessionMode(open: () => Promise<Connection>): Promise<void> {
  for (const idleMs of IDLE_TIMES_MS) {
    const connection = await open();
    try {
      if (await endsWithItsSession(connection, idleMs)) return;
    } catch (error) {
      if (!wasEndedByCheck(error)) throw error;
    } finally {
      await connection.close();
    }
  }
  throw new StoreSetupError(REFUSAL);
}

/** False if this try proved nothing. */
async function endsWithItsSession(connection: Connection, idleMs: number): Promise<boolean> {
  const ask = async (setting: string): Promise<string> =>
    JSON.stringify((await connection.client.query(`SELECT pg_backend_pid(), ${setting} AS timeout`)).rows);
  const before = await ask(`set_config('idle_session_timeout', '${idleMs}', false)`);
  const answeredAtMs = performance.now();
  await Promise.race([connection.closed, sleep(idleMs + SLACK_MS)]);
  // A pooler that was held up passes on the answer and the end together, in any mode.
  if (!connection.isOpen) return (connection.failure?.atMs ?? 0) - answeredAtMs > idleMs / 2;
  if ((await ask("current_setting('idle_session_timeout')")) !== before) throw new StoreSetupError(REFUSAL);
  return false;
}
