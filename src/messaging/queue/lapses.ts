import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import type { Conduit } from "./delivery-queue.ts";

/** Looking for lapsed locks reads them all, so it is not done more often than this. Use checks the exact time. */
const SCAN_INTERVAL_MS = 50;

export interface TimedLock {
  readonly nonce: number;
  readonly holder: string;
  untilMs: number;
}

/** A delivery that may never have reached its gateway is not held against the message. */
export function mayHaveArrived(conduit: Conduit | null): boolean {
  return conduit?.open !== false;
}

/** A job that ends those of some locks that have run out. `end` is called again while it says that there is more to do. */
export function lapseJob<Lock extends TimedLock>(
  { host, budget }: Context,
  locks: () => Iterable<Lock>,
  end: (lock: Lock) => boolean,
): Job {
  const job: Job = new Job(host, () => {
    const nowMs = host.nowMs();
    let earliestMs = Number.POSITIVE_INFINITY;
    for (const lock of locks()) {
      if (lock.untilMs > nowMs) earliestMs = Math.min(earliestMs, lock.untilMs);
      else if (budget.repeat(() => end(lock))) return true;
    }
    job.at(Math.max(earliestMs, nowMs + SCAN_INTERVAL_MS));
    return false;
  });
  return job;
}
