import type { BrowsedMessage } from "../model/commands.ts";
import type { Located } from "../model/partitioning.ts";
import { locate } from "./fragments.ts";
import type { QueueFragments } from "./queue-fragments.ts";

/** Reads each available message once, and leaves it where it is. Every fragment has a cursor of its own. */
export class Browser {
  private readonly nextSequences = new Map<number, number>();
  private turn = 0;

  constructor(
    private readonly queue: QueueFragments,
    private readonly sessionId: string | null,
    /** Call once, when it is no longer used. */
    readonly close: () => void,
  ) {}

  /** A page can be short. Only an empty one means that all have been read, for now. */
  async next(count: number): Promise<Located<BrowsedMessage>[]> {
    const { batcher, fragments, source, throttle } = this.queue;
    if (throttle !== null) await throttle.turn();
    const most = Math.min(count, Math.ceil(throttle?.capacity ?? count));
    const sessionId = this.sessionId;
    const holders = sessionId === null ? fragments.all : [fragments.forKey(sessionId)];
    const first = this.turn % holders.length;
    for (const address of [...holders.slice(first), ...holders.slice(0, first)]) {
      this.turn++;
      const fromSequence = this.nextSequences.get(address.fragment) ?? 0;
      const request = { source, fromSequence, count: most, sessionId, state: "active", byOperator: false } as const;
      const page = await batcher.request(address, "peek", request);
      const last = page.at(-1);
      if (last === undefined) continue;
      this.nextSequences.set(address.fragment, last.sequence + 1);
      throttle?.charge(page.length);
      return locate(page, address);
    }
    return [];
  }
}
