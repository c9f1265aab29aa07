import { randomBytes } from "node:crypto";
import { NamespaceClocks } from "../../src/base/namespace-clocks.ts";
import type { Clock, Runtime } from "../../src/base/runtime.ts";

/** A runtime whose time passes only when a test says so. */
export class ManualRuntime implements Runtime {
  private timeMs = 0;
  private readonly timers = new Set<{ dueMs: number; callback: () => void }>();
  readonly steadyClock: Clock = {
    nowMs: () => this.timeMs,
    after: (delayMs, callback) => {
      const timer = { dueMs: this.timeMs + delayMs, callback };
      this.timers.add(timer);
      return { cancel: () => this.timers.delete(timer) };
    },
  };
  readonly messageClock = this.steadyClock;
  readonly namespaceClocks = new NamespaceClocks(this.messageClock);
  readonly random = { fraction: Math.random, bytes: randomBytes };

  get pendingTimers() {
    return this.timers.size;
  }

  wallTimeMs() {
    return this.timeMs;
  }

  defer(callback: () => void) {
    this.steadyClock.after(0, callback);
  }

  advance(byMs: number) {
    const endMs = this.timeMs + byMs;
    for (;;) {
      const [next] = [...this.timers].sort((a, b) => a.dueMs - b.dueMs);
      if (next === undefined || next.dueMs > endMs) break;
      this.timers.delete(next);
      this.timeMs = next.dueMs;
      next.callback();
    }
    this.timeMs = endMs;
  }
}
