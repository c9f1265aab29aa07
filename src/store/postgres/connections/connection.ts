import type { Socket } from "node:net";
import pg from "pg";

/** A database that says nothing for this long, while we wait for it, counts as down. */
export const DEADLINE_MS = 10_000;
const GOODBYE_MS = 1000;

export class SilenceError extends Error {
  constructor() {
    super("it did not answer in time");
  }
}

/** The server still holds as many of a pool's sessions as the pool may have. */
export class NoRoomError extends Error {}

export function socketOf(client: pg.Client): Socket {
  return client.connection.stream as Socket;
}

export function sqlStateOf(error: unknown): string | undefined {
  const cause = error instanceof Error && !(error instanceof pg.DatabaseError) ? error.cause : error;
  return cause instanceof pg.DatabaseError ? cause.code : undefined;
}

/** A client that has signed in. */
export class Connection {
  /** Resolves with whether the server hung up after our goodbye, which it does only once the session is over. */
  readonly closed: Promise<boolean>;
  /** Why and when it closed, if not at our wish. */
  failure: { readonly error: Error; readonly atMs: number } | null = null;
  /** A commit whose wait for a standby is cancelled reports success, with only a warning. */
  isUnreplicated = false;
  private readonly socket: Socket;
  private hasSaidGoodbye = false;
  private isIdle = false;

  constructor(readonly client: pg.Client) {
    const socket = socketOf(client);
    this.socket = socket;
    this.closed = new Promise((resolve) => {
      socket.once("close", () => resolve(this.hasSaidGoodbye && socket.readableEnded));
    });
    socket.on("timeout", () => (this.isIdle ? this.close() : socket.destroy(new SilenceError())));
    // The query under way gets the same error.
    client.on("error", (error) => {
      this.failure ??= { error, atMs: performance.now() };
      socket.destroy();
    });
    client.on("notice", (notice) => {
      if (notice.routine === "SyncRepWaitForLSN") this.isUnreplicated = true;
    });
  }

  get isOpen(): boolean {
    return !this.hasSaidGoodbye && !this.socket.destroyed;
  }

  /** A server that is silent for longer, from now on, fails the query under way. */
  allowSilence(ms: number): void {
    this.isIdle = false;
    this.socket.setTimeout(ms);
  }

  closeIfIdleFor(ms: number): void {
    this.isIdle = true;
    this.socket.setTimeout(ms);
  }

  /** Rolls back what is open. */
  async close(): Promise<void> {
    if (this.isOpen) {
      this.hasSaidGoodbye = true;
      // A frozen server would never answer.
      this.allowSilence(GOODBYE_MS);
      void this.client.end();
    }
    await this.closed;
  }
}
