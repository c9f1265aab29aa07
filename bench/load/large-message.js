/** Sends and receives a large message on a thread of its own, so that copying it delays no send that is being timed. */

import { once } from "node:events";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { MessageTemplate } from "./messages.js";
import { flow } from "./traffic.js";

/** Gives a function that passes the message through a Busway queue once, and says in how many seconds. */
export async function prepareLargeMessage({ port, user, password }, queue, bodyBytes) {
  const worker = new Worker(new URL(import.meta.url), { workerData: { port, user, password, queue, bodyBytes } });
  await once(worker, "message");
  return async () => {
    worker.postMessage("go");
    return (await once(worker, "message"))[0];
  };
}

if (!isMainThread) {
  const { queue, bodyBytes, ...login } = workerData;
  const template = new MessageTemplate({ bodyBytes });
  parentPort.postMessage("ready");
  await once(parentPort, "message");
  const server = { ...login, address: (name) => name, cpuMicros: () => ({}) };
  parentPort.postMessage(1 / (await flow(server, [queue], { count: 1, template })).rate);
}
