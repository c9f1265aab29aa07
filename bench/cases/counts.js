import { setTimeout as sleep } from "node:timers/promises";
import { ServiceBusAdministrationClient } from "@azure/service-bus";

const DEADLINE_MS = 60_000;

/** Waits until the server itself says that a queue holds this many messages. */
export async function waitForCount(
  server,
  queue,
  count,
  { field = "activeMessageCount", deadlineMs = DEADLINE_MS, intervalMs = 10 } = {},
) {
  const administration = new ServiceBusAdministrationClient(server.connectionString);
  const startedAtMs = Date.now();
  for (;;) {
    const found = (await administration.getQueueRuntimeProperties(queue))[field];
    if (found === count) return;
    if (Date.now() - startedAtMs > deadlineMs) throw new Error(`${queue} holds ${found}, not ${count}.`);
    await sleep(intervalMs);
  }
}
