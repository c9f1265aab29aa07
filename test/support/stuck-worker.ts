import { setTimeout as sleep } from "node:timers/promises";
import { ServiceBusClient, type ServiceBusSessionReceiver } from "@azure/service-bus";
import { onTestFinished } from "vitest";

/**
 * The usual worker: accept the next session, read its state, complete its messages, and again. On the state "bad" it
 * hangs, renewing its lock, until that fails.
 */
export function startWorker(connectionString: string, path: string) {
  const client = new ServiceBusClient(connectionString, {
    retryOptions: { maxRetries: 0 },
    userAgentOptions: { userAgentPrefix: "invoicing/3.1" },
  });
  const seen = { states: [] as unknown[], bodies: [] as unknown[], errors: [] as string[] };
  const stopping = new AbortController();
  const work = async (session: ServiceBusSessionReceiver) => {
    const state = await session.getSessionState();
    const messages = await session.receiveMessages(10, { maxWaitTimeInMs: 200 });
    seen.states.push(state);
    while (state === "bad" && !stopping.signal.aborted) await session.renewSessionLock().then(() => sleep(25));
    for (const message of messages) {
      await session.completeMessage(message);
      seen.bodies.push(message.body);
    }
  };
  const loop = async () => {
    while (!stopping.signal.aborted) {
      const options = { identifier: "billing-7", abortSignal: stopping.signal, maxAutoLockRenewalDurationInMs: 0 };
      const session = await client.acceptNextSession(path, options).catch(() => null);
      if (session === null) continue;
      await work(session).catch((error) => seen.errors.push(error.code));
      await session.close();
    }
  };
  // Not awaited: the SDK sits out a wait for a session that it has begun, and by then the server may be stopping.
  loop()
    .finally(() => client.close())
    .catch((error) => seen.errors.push(error.message));
  onTestFinished(() => stopping.abort());
  return seen;
}

export const BAD_STATE = { state: { body: '"bad"' } };
