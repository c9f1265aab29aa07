import type { Clock, Timer } from "../base/runtime.ts";
import { type Refusal, RefusalError, throttled } from "../model/errors.ts";

/** As on Azure, where a message that is sent, received or peeked costs 1. */
export const ADMINISTRATION_COST = 10;

/** The sends that wait keep their connections' room, which settlements need too. */
const MOST_WAITING_BYTES = 8 * 1024 * 1024;
const BYTES_PER_WAITER = 256;

interface Waiter {
  /** What had been spent before it. It goes once that is paid for, and the first of its own. */
  readonly after: number;
  readonly bytes: number;
  readonly go: () => void;
}

/**
 * One gateway's part of a namespace's rate: a token bucket that holds a second's worth and can be a second's worth in
 * debt. What goes into debt waits its turn, and past that it is refused. Nothing is too large to pass: a batch leaves
 * a debt to match.
 */
export class Throttle {
  /** Since it was made, in operations. */
  spent = 0;
  /** Since it was made, in requests. */
  readonly held = { delayed: 0, refused: 0 };
  readonly refusal: Refusal;
  private balance: number;
  private perSecond: number;
  private equalPart: number;
  private filledAtMs: number;
  private readonly waiting = new Set<Waiter>();
  private waitingBytes = 0;
  private timer: Timer | null = null;

  constructor(
    private readonly clock: Clock,
    namespace: string,
    /** Of the whole unit. */
    readonly limit: number,
    gatewayCount: number,
  ) {
    this.equalPart = limit / gatewayCount;
    this.perSecond = this.equalPart;
    this.balance = this.capacity;
    this.filledAtMs = clock.nowMs();
    this.refusal = throttled(namespace, limit);
  }

  /** A second's worth. */
  get capacity(): number {
    return Math.max(1, this.equalPart, this.perSecond);
  }

  /** What must be earned before anything more can go at once. */
  get shortfall(): number {
    this.fill();
    return Math.max(0, 1 - this.balance);
  }

  get isOverdrawn(): boolean {
    return this.shortfall > this.capacity;
  }

  setShare(perSecond: number, gatewayCount: number): void {
    this.fill();
    this.perSecond = perSecond;
    this.equalPart = this.limit / gatewayCount;
    this.release();
  }

  /** For what has been done already. */
  charge(cost: number): void {
    this.fill();
    this.balance -= cost;
    this.spent += cost;
  }

  /** For a request that cannot wait, because renewals would queue behind it. Throws the refusal. */
  spend(cost: number): void {
    if (this.isOverdrawn) {
      this.held.refused++;
      throw RefusalError.from(this.refusal);
    }
    this.charge(cost);
  }

  /** Calls `go` now or in its turn. False if it is refused instead, which costs nothing. */
  spendInTurn(cost: number, bytes: number, go: () => void): boolean {
    if (this.isOverdrawn || this.waitingBytes >= MOST_WAITING_BYTES) {
      this.held.refused++;
      return false;
    }
    const waits = this.waitForTurn(go, bytes + BYTES_PER_WAITER);
    this.charge(cost);
    if (waits === null) go();
    return true;
  }

  /** Null if there is nothing to wait for. Otherwise `go` is called once the present debt is paid, however long that takes. */
  waitForTurn(go: () => void, bytes = 0): Timer | null {
    if (this.shortfall === 0 && this.waiting.size === 0) return null;
    const waiter = { after: this.spent, bytes, go };
    this.held.delayed++;
    this.waiting.add(waiter);
    this.waitingBytes += bytes;
    if (this.timer === null) this.wakeFor(waiter);
    return { cancel: () => this.remove(waiter) };
  }

  /** The same as a promise. */
  turn(): Promise<void> {
    return new Promise((resolve) => {
      if (this.waitForTurn(resolve) === null) resolve();
    });
  }

  /** The limit has been changed or taken off. Those who wait go at once. */
  end(): void {
    this.timer?.cancel();
    for (const waiter of [...this.waiting]) {
      this.remove(waiter);
      waiter.go();
    }
  }

  private fill(): void {
    const nowMs = this.clock.nowMs();
    this.balance = Math.min(this.capacity, this.balance + ((nowMs - this.filledAtMs) * this.perSecond) / 1000);
    this.filledAtMs = nowMs;
  }

  private owedBy({ after }: Waiter): number {
    return after + 1 - (this.spent + this.balance);
  }

  private wakeFor(waiter: Waiter): void {
    const delayMs = Math.max(1, Math.ceil((1000 * this.owedBy(waiter)) / this.perSecond));
    this.timer?.cancel();
    this.timer = this.clock.after(delayMs, () => this.release());
  }

  private release(): void {
    this.timer?.cancel();
    this.timer = null;
    this.fill();
    for (const waiter of this.waiting) {
      if (this.owedBy(waiter) > 0) {
        this.wakeFor(waiter);
        return;
      }
      this.remove(waiter);
      waiter.go();
    }
  }

  private remove(waiter: Waiter): void {
    if (this.waiting.delete(waiter)) this.waitingBytes -= waiter.bytes;
  }
}
