import type { Peers } from "../cluster/peers/peers.ts";
import { RefusalError } from "../model/errors.ts";
import type { SystemRuntime } from "./system-runtime.ts";

/** A hundred years keeps every time that follows from it far from the year 9999, where .NET's times end. */
const MAX_OFFSET_MS = 100 * 365 * 86_400_000;

export interface ClockReading {
  /** ISO 8601. */
  readonly now: string;
  /** How far that is ahead of true time. */
  readonly offsetMs: number;
}

export function checkAdvance(soFarMs: number, byMs: number): void {
  if (Number.isInteger(byMs) && byMs >= 0 && soFarMs + byMs <= MAX_OFFSET_MS) return;
  const message = "The clock moves only forward, by whole milliseconds, and by at most 100 years in all.";
  throw new RefusalError("badArgument", message);
}

/** One node does the adding, so that advances through different gateways all count. */
export function callLeader(peers: Peers, topic: string, payload: unknown): Promise<unknown> {
  const ids = peers.nodes().map((node) => node.id);
  return peers.call(ids.sort()[0] ?? peers.self.id, topic, payload);
}

/** Moves the message clock of a whole unit. The lead that it builds up lasts while any node of the unit runs. */
export class DevelopmentClock {
  constructor(
    private readonly runtime: SystemRuntime,
    private readonly peers: Peers,
    overdueWorkDone: () => Promise<void>,
  ) {
    peers.handle("clock.read", () => runtime.clockOffsetMs);
    peers.handle("clock.raise", (offsetMs) => {
      runtime.raiseClockOffset(offsetMs as number);
      return overdueWorkDone();
    });
    peers.handle("clock.advance", (byMs) => this.lead(byMs as number));
  }

  read(): ClockReading {
    return { now: new Date(this.runtime.messageClock.nowMs()).toISOString(), offsetMs: this.runtime.clockOffsetMs };
  }

  /** Resolves when every node has done what fell due. */
  async advance(byMs: number): Promise<void> {
    checkAdvance(this.runtime.clockOffsetMs, byMs);
    await callLeader(this.peers, "clock.advance", byMs);
  }

  /** For a node that has just joined. One that does not answer has nothing to say that the others cannot. */
  async catchUp(): Promise<void> {
    await Promise.allSettled(
      this.nodeIds().map(async (id) => {
        this.runtime.raiseClockOffset((await this.peers.call(id, "clock.read", null)) as number);
      }),
    );
  }

  private async lead(byMs: number): Promise<void> {
    const offsetMs = this.runtime.clockOffsetMs + byMs;
    this.runtime.raiseClockOffset(offsetMs);
    await Promise.all(this.nodeIds().map((id) => this.peers.call(id, "clock.raise", offsetMs)));
  }

  private nodeIds(): string[] {
    return this.peers.nodes().map((node) => node.id);
  }
}
