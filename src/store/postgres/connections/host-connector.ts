import { lookup } from "node:dns/promises";
import { existsSync } from "node:fs";
import { READ_ONLY } from "../../errors.ts";
import type { Host } from "../url/address.ts";
import { type Connection, NoRoomError, SilenceError } from "./connection.ts";
import { firstSuccess } from "./first-success.ts";
import { LostSessions } from "./lost-sessions.ts";
import { isPooled, requireSessionMode, wasEndedByCheck } from "./pooler-check.ts";
import type { SignIn } from "./sign-in.ts";

/** How long a host is left alone after it was found to hold all the sessions that a pool may have. */
const NO_ROOM_PAUSE_MS = 1000;
const NO_ROOM = "it has not finished with this node's earlier connections. It may be waiting for a synchronous standby";

/** What a pool tells the connector of itself. */
export interface Allowance {
  /** How many more sessions it may have, beside its open connections. */
  room(): number;
  /** Aborted when the pool closes. */
  readonly signal: AbortSignal;
}

/** Opens connections to one host of a URL, if it is a primary, gives real sessions and has room for ours. */
export class HostConnector {
  /** When it last left us without an answer, or 0 if it has been used since. */
  silentAtMs = 0;
  private readonly lost = new LostSessions<Allowance>();
  private readonly noRoomUntilMs = new Map<Allowance, number>();
  private openCount = 0;
  private lastGoodAddress = "";
  private soleAttempt: Promise<unknown> | null = null;

  constructor(
    readonly host: Host,
    private readonly signIn: SignIn,
    private readonly timeoutMs: number,
    private readonly acceptsStandby: boolean,
  ) {}

  /**
   * Only a new connection can tell what became of the lost ones, so it may be one too many for a moment. While there is
   * doubt, attempts are therefore made one at a time, and those that wait share a failure.
   */
  async open(allowance: Allowance): Promise<Connection> {
    while (this.soleAttempt !== null) await this.soleAttempt;
    if (performance.now() < (this.noRoomUntilMs.get(allowance) ?? 0)) throw new NoRoomError(NO_ROOM);
    const attempt = this.tryEachAddress(allowance);
    if (this.lost.isEmpty && this.silentAtMs === 0) return attempt;
    this.soleAttempt = attempt
      .catch((error: unknown) => {
        if (!(error instanceof NoRoomError)) throw error;
      })
      .finally(() => {
        this.soleAttempt = null;
      });
    await this.soleAttempt;
    return attempt;
  }

  private async tryEachAddress(allowance: Allowance): Promise<Connection> {
    try {
      const addresses = await this.addresses();
      addresses.sort((a, b) => Number(b === this.lastGoodAddress) - Number(a === this.lastGoodAddress));
      const timeoutMs = Math.max(this.timeoutMs / addresses.length, Math.min(this.timeoutMs, 2000));
      return await firstSuccess(addresses, String, async (at) => {
        if (at === this.lastGoodAddress) this.lastGoodAddress = "";
        const connection = await this.admit(allowance, async () => {
          const opened = await this.signIn.open({ host: this.host, at, timeoutMs, signal: allowance.signal });
          opened.allowSilence(this.timeoutMs);
          return opened;
        });
        this.lastGoodAddress = at;
        this.silentAtMs = 0;
        return connection;
      });
    } catch (error) {
      if (error instanceof SilenceError) this.silentAtMs = performance.now();
      throw error;
    }
  }

  private async addresses(): Promise<string[]> {
    const { routes, port } = this.host;
    const found = await Promise.all(
      routes.map(async (route) => {
        if (!route.startsWith("/")) return (await lookup(route, { all: true })).map(({ address }) => address);
        return routes.length === 1 || existsSync(`${route}/.s.PGSQL.${port}`) ? [route] : [];
      }),
    );
    return [...new Set(found.flat())];
  }

  private async admit(allowance: Allowance, open: () => Promise<Connection>): Promise<Connection> {
    let connection = await open();
    try {
      // A pooler that was restarted with another mode has closed all our connections.
      if ((await inspect(connection, this.acceptsStandby)) === "pooled" && this.openCount === 0) {
        await connection.close();
        await requireSessionMode(open);
        connection = await open();
      }
      await this.lost.sweep(connection);
      if (this.lost.countOf(allowance) >= allowance.room()) {
        this.noRoomUntilMs.set(allowance, performance.now() + NO_ROOM_PAUSE_MS);
        throw new NoRoomError(NO_ROOM);
      }
      await this.lost.track(connection, allowance);
    } catch (error) {
      await connection.close();
      throw error;
    }
    this.openCount++;
    void connection.closed.then(() => {
      this.openCount--;
      if (connection.failure?.error instanceof SilenceError) this.silentAtMs = performance.now();
    });
    return connection;
  }
}

async function inspect(connection: Connection, acceptsStandby: boolean): Promise<"direct" | "pooled"> {
  const sql = `SELECT pg_backend_pid() AS pid, current_setting('transaction_read_only') AS "readOnly"`;
  try {
    const [facts] = (await connection.client.query<{ pid: number; readOnly: string }>(sql)).rows;
    // What a standby shows may be old, so a node that serves does not even read from it.
    if (facts === undefined || (facts.readOnly !== "off" && !acceptsStandby)) throw new Error(READ_ONLY);
    return isPooled(connection, facts.pid) ? "pooled" : "direct";
  } catch (error) {
    if (wasEndedByCheck(error)) return "pooled";
    throw error;
  }
}
