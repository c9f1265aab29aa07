import { setTimeout as sleep } from "node:timers/promises";
import { ServiceBusAdministrationClient } from "@azure/service-bus";

const DEADLINE_MS = 60_000;

/** Waits until the server itself says that a queue holds this many messages. */
export async function waitForCount(server, queue, count) {
  const administration = new ServiceBusAdministrationClient(server.connectionString);
  const startedAtMs = Date.now();
  for (;;) {
    const { activeMessageCount } = await administration.getQueueRuntimeProperties(queue);
    if (activeMessageCount === count) return;
    if (Date.now() - startedAtMs > DEADLINE_MS) throw new Error(`${queue} holds ${activeMessageCount}, not ${count}.`);
    await sleep(10);
  }
}
