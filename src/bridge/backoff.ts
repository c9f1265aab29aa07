import { setTimeout } from "node:timers/promises";
import { BUSY, isInterruption, isRefusal, saysThrottled } from "./refusals.ts";

const FIRST_DELAY_MS = 200;
const LONGEST_DELAY_MS = 10_000;

/** Ends early when the bridge is told to stop. */
export function pause(delayMs: number, stop: AbortSignal): Promise<void> {
  return setTimeout(delayMs, undefined, { signal: stop }).catch(() => {});
}

/** Tries again what one server could not do just now, ever more slowly. */
export class Backoff {
  /** How often the server has said that it is busy. */
  busyCount = 0;

  constructor(
    private readonly patienceMs: number,
    private readonly stop: AbortSignal,
    private readonly onWait: (reason: string) => void,
  ) {}

  /** For work that must not be repeated if it may have been done. */
  whileBusy<T>(work: () => Promise<T>): Promise<T> {
    return this.repeat(work, () => false);
  }

  whileInterrupted<T>(work: () => Promise<T>): Promise<T> {
    return this.repeat(work, isInterruption);
  }

  private async repeat<T>(work: () => Promise<T>, isPassing: (error: unknown) => boolean): Promise<T> {
    let givesUpAtMs = Date.now() + this.patienceMs;
    for (let delayMs = FIRST_DELAY_MS; ; delayMs = Math.min(2 * delayMs, LONGEST_DELAY_MS)) {
      try {
        return await work();
      } catch (error) {
        const { message } = error as Error;
        const isBusy = isRefusal(error, BUSY);
        if (isBusy) this.busyCount++;
        // A server that throttles is at work, however long it takes.
        if (isBusy && saysThrottled(error)) givesUpAtMs = Date.now() + this.patienceMs;
        if (!(isBusy || isPassing(error)) || Date.now() >= givesUpAtMs) throw error;
        this.onWait(isBusy ? "is busy, so the bridge slows down." : `is tried again. ${message}`);
        await pause(delayMs * (0.5 + Math.random() / 2), this.stop);
        if (this.stop.aborted) throw error;
      }
    }
  }
}
