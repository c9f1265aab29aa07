import { setTimeout } from "node:timers/promises";
import type { Clock } from "../base/runtime.ts";
import type { Broker } from "../broker/broker.ts";

const POLL_MS = 2;
/** Less than another node waits for an answer. */
const LONGEST_WAIT_MS = 10_000;

/** Brokers do what falls due in short steps. A test that has moved the clock expects to find all of it done. */
export async function awaitOverdueWork(broker: Broker | null, steadyClock: Clock, namespace?: string): Promise<void> {
  const deadlineMs = steadyClock.nowMs() + LONGEST_WAIT_MS;
  // A stop cancels the clock's own timers, and the caller would then wait for ever.
  while (broker?.hasOverdueWork(namespace) && steadyClock.nowMs() < deadlineMs) await setTimeout(POLL_MS);
}
