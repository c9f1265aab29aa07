import type { Runtime, Timer } from "../base/runtime.ts";
import type { ContainerGrant } from "../model/broker-port.ts";

export interface EpochListener {
  /** A piece of work that `act` ran has finished. */
  acted(): void;
  ended(): void;
}

/** One owner's time with one container. All work in it runs through here, and none runs once it is over. */
export class Epoch {
  readonly container: number;
  readonly number: number;
  /** Message time, read once for each piece of work. It never goes back. */
  nowMs = 0;
  private state: "serving" | "handingOver" | "over" = "serving";
  private readonly timers = new Set<Timer>();

  constructor(
    private readonly grant: ContainerGrant,
    private readonly runtime: Runtime,
    private readonly listener: EpochListener,
  ) {
    this.container = grant.claim.container;
    this.number = grant.claim.epoch;
  }

  get isActive(): boolean {
    return this.state === "serving";
  }

  get isOver(): boolean {
    return this.state === "over";
  }

  get wasHandedOver(): boolean {
    return this.grant.claim.handover !== null;
  }

  /** No other broker can have changed the store, so what is read from it can be believed. */
  get isSoleOwner(): boolean {
    return !this.isOver && this.grant.leaseState() === "valid";
  }

  /** No more work is taken, but what has been decided is still committed and answered. */
  beginHandOver(): void {
    this.state = "handingOver";
  }

  readClock(): void {
    this.nowMs = Math.max(this.nowMs, Math.floor(this.runtime.messageClock.nowMs()));
  }

  /** The way in for whatever was waited for: does the work unless the epoch is over, and takes a throw as a failure. */
  act(work: () => void): void {
    if (!this.isActive) return;
    this.readClock();
    try {
      work();
      this.listener.acted();
    } catch (cause) {
      this.fail(cause);
    }
  }

  /** On the steady clock, and only while this epoch lasts. */
  after(delayMs: number, work: () => void): void {
    const timer = this.runtime.steadyClock.after(delayMs, () => {
      this.timers.delete(timer);
      this.act(work);
    });
    this.timers.add(timer);
  }

  fail(cause: unknown): void {
    this.lose("failed", cause);
  }

  lose(why: "fenced" | "leaseExpired" | "failed", cause?: unknown): void {
    if (this.isOver) return;
    this.end();
    this.grant.lost(why, cause);
  }

  end(): void {
    if (this.isOver) return;
    this.state = "over";
    for (const timer of this.timers) timer.cancel();
    this.listener.ended();
  }
}
