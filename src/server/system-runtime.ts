import { randomBytes } from "node:crypto";
import { NamespaceClocks } from "../base/namespace-clocks.ts";
import type { Clock, Runtime, Timer } from "../base/runtime.ts";

/** Node fires a longer timeout at once. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** Waits in steps, looking at its clock after each, since timeouts can fire early and cannot be long. */
class Alarm implements Timer {
  private timeout: NodeJS.Timeout;

  constructor(
    private readonly clock: SystemClock,
    readonly dueAtMs: number,
    private readonly callback: () => void,
  ) {
    this.timeout = this.wait();
  }

  cancel(): void {
    clearTimeout(this.timeout);
    this.clock.alarms.delete(this);
  }

  /** Rings if it is due, and otherwise waits for what remains. */
  check(): void {
    if (!this.clock.alarms.has(this)) return;
    if (this.clock.nowMs() < this.dueAtMs) {
      clearTimeout(this.timeout);
      this.timeout = this.wait();
      return;
    }
    this.cancel();
    this.callback();
  }

  private wait(): NodeJS.Timeout {
    const remainingMs = Math.ceil(this.dueAtMs - this.clock.nowMs());
    const timeout = setTimeout(() => this.check(), Math.max(0, Math.min(remainingMs, LONGEST_TIMEOUT_MS)));
    return this.clock.isCancelled ? timeout.unref() : timeout;
  }
}

class SystemClock implements Clock {
  readonly alarms = new Set<Alarm>();
  isCancelled = false;

  constructor(readonly nowMs: () => number) {}

  after(delayMs: number, callback: () => void): Timer {
    const alarm = new Alarm(this, this.nowMs() + delayMs, callback);
    this.alarms.add(alarm);
    return alarm;
  }

  checkAlarms(): void {
    for (const alarm of [...this.alarms].sort((a, b) => a.dueAtMs - b.dueAtMs)) alarm.check();
  }

  cancelAlarms(): void {
    this.isCancelled = true;
    for (const alarm of this.alarms) alarm.cancel();
  }
}

/** The machine's own clocks and randomness. */
export class SystemRuntime implements Runtime {
  private offsetMs = 0;
  private readonly message = new SystemClock(() => Date.now() + this.offsetMs);
  private readonly steady = new SystemClock(() => performance.now());

  readonly messageClock: Clock = this.message;
  readonly namespaceClocks = new NamespaceClocks(this.message);
  readonly steadyClock: Clock = this.steady;
  readonly random = { fraction: Math.random, bytes: (length: number): Buffer => randomBytes(length) };

  wallTimeMs(): number {
    return Date.now();
  }

  defer(callback: () => void): void {
    setImmediate(callback);
  }

  /** How far the message clock is ahead of true time. */
  get clockOffsetMs(): number {
    return this.offsetMs;
  }

  /** Never moves the message clock back. Timers that fall due have fired, earliest first, when this returns. */
  raiseClockOffset(offsetMs: number): void {
    if (offsetMs <= this.offsetMs) return;
    this.offsetMs = offsetMs;
    this.message.checkAlarms();
  }

  /** So that a stopped server does not keep its process alive, not even by a timer that is set later. */
  cancelTimers(): void {
    this.message.cancelAlarms();
    this.steady.cancelAlarms();
  }
}
