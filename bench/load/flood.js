/** A flood of large messages. It has a thread of its own, so that it does not delay the clients that are timed. */

import { once } from "node:events";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { MessageTemplate } from "./messages.js";
import { consume, produce } from "./traffic.js";

/** Each name in `queues` gets a connection that sends, and with `isReceived` one that receives. */
export async function startFlood({ port, user, password }, options) {
  const worker = new Worker(new URL(import.meta.url), { workerData: { server: { port, user, password }, ...options } });
  await once(worker, "message");
  const result = once(worker, "message");
  result.catch(() => {});
  return {
    /** Gives the count and the time that it took. */
    async stop() {
      worker.postMessage("stop");
      const [outcome] = await result;
      await worker.terminate();
      return outcome;
    },
  };
}

async function flood({ server: login, queues, bodyBytes, inFlight, isReceived }) {
  const server = { ...login, address: (queue) => queue };
  const stop = new AbortController();
  parentPort.once("message", () => stop.abort());
  const receiving = { credit: inFlight, checksRepeats: false };
  const consumers = isReceived ? await Promise.all(queues.map((queue) => consume(server, [queue], receiving))) : [];
  const sending = { inFlight, template: new MessageTemplate({ bodyBytes }), signal: stop.signal };
  const startedAtMs = performance.now();
  parentPort.postMessage("started");
  const results = await Promise.all(queues.map((queue) => produce(server, [queue], sending)));
  const elapsedMs = performance.now() - startedAtMs;
  await Promise.all(consumers.map(({ client }) => client.close()));
  parentPort.postMessage({ count: results.reduce((sum, { count }) => sum + count, 0), elapsedMs });
}

if (!isMainThread) await flood(workerData);
