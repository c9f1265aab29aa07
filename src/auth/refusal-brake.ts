import type { Logger } from "../base/logger.ts";
import { type Clock, delay } from "../base/runtime.ts";

export const BRAKE = {
  /** A mistyped key is refused at once. */
  promptRefusals: 5,
  /** It doubles with each further refusal. */
  firstHoldMs: 125,
  /** Well within every SDK's patience, and the time that a stopping server gives to requests. */
  longestHoldMs: 1_000,
  /** A client is forgotten after this long without a refusal. */
  memoryMs: 60_000,
  clients: 10_000,
  /** Each keeps its request in memory, so any more are answered at once. */
  heldRefusals: 2_000,
} as const;

const MAX_CLIENT_LENGTH = 300;

/**
 * Holds back the refusals of a client that is refused again and again. Only refusals pass through it, because one
 * address can be a load balancer's, with clients behind it whose credentials are right.
 */
export class RefusalBrake {
  /** In order of the last refusal. */
  private readonly clients = new Map<string, { readonly count: number; readonly lastAtMs: number }>();
  private heldCount = 0;

  constructor(
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** Resolves when the client may be told. */
  async hold(client: string): Promise<void> {
    const holdMs = this.noteRefusal(client.slice(0, MAX_CLIENT_LENGTH));
    if (holdMs === 0 || this.heldCount >= BRAKE.heldRefusals) return;
    this.heldCount++;
    await delay(this.clock, holdMs);
    this.heldCount--;
  }

  /** Gives the time for which to hold it. */
  private noteRefusal(client: string): number {
    const nowMs = this.clock.nowMs();
    for (const [known, { lastAtMs }] of this.clients) {
      if (nowMs - lastAtMs < BRAKE.memoryMs) break;
      this.clients.delete(known);
    }
    const count = (this.clients.get(client)?.count ?? 0) + 1;
    this.clients.delete(client);
    // To forget another instead would reward whoever has many addresses.
    if (this.clients.size >= BRAKE.clients) return BRAKE.longestHoldMs;
    // A copy, since a slice keeps the whole of a long string alive.
    this.clients.set(Buffer.from(client).toString(), { count, lastAtMs: nowMs });
    const excess = count - BRAKE.promptRefusals;
    if (excess === 1) this.logger.warn({ client }, "a client is refused again and again, so its refusals are slowed");
    return excess < 1 ? 0 : Math.min(BRAKE.firstHoldMs * 2 ** (excess - 1), BRAKE.longestHoldMs);
  }
}
