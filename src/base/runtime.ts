import type { NamespaceClocks } from "./namespace-clocks.ts";

export interface Timer {
  cancel(): void;
}

export interface Clock {
  nowMs(): number;
  /** Calls back once, no sooner than `delayMs` from now on this clock. Any length of delay is allowed. */
  after(delayMs: number, callback: () => void): Timer;
}

export interface Randomness {
  /** Uniform in [0, 1). Not for secrets. */
  fraction(): number;
  /** Fit for secrets and ids. */
  bytes(length: number): Buffer;
}

/** All that gateway, broker and cluster take from the machine, so that a simulation can stand in for it. */
export interface Runtime {
  /** The Unix time that all namespaces share. Development mode can advance it. */
  readonly messageClock: Clock;
  /** The time as one namespace's messages, locks and definitions see it. */
  readonly namespaceClocks: NamespaceClocks;
  /** Monotonic, with an arbitrary origin: leases, deadlines, heartbeats. Nothing advances it. */
  readonly steadyClock: Clock;
  /** True Unix time, for judging tokens, which clients sign by their own clocks. */
  wallTimeMs(): number;
  /** Calls back after the input that is already waiting has been read, which is what lets work form batches. */
  defer(callback: () => void): void;
  readonly random: Randomness;
}

export function randomId(random: Randomness): string {
  return random.bytes(16).toString("hex");
}

/** 48 bits, and never 0. */
export function newLockNonce(random: Randomness): number {
  return 1 + Math.floor(random.fraction() * (2 ** 48 - 1));
}

export function delay(clock: Clock, delayMs: number): Promise<void> {
  return new Promise((resolve) => clock.after(delayMs, resolve));
}
