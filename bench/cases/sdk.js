/** What users feel: the official JavaScript SDK, sending and receiving in one process. */

import { randomBytes } from "node:crypto";
import { ServiceBusClient } from "@azure/service-bus";
import { BODY_BYTES } from "../load/messages.js";
import { alternate, spread, table, withServers } from "../report.js";
import { queuesNamed, startEmbedded } from "../servers/busway.js";

const COUNT = 10_000;
const body = randomBytes(BODY_BYTES);

async function rateOf(work) {
  const startedAtMs = performance.now();
  await work();
  return (COUNT * 1000) / (performance.now() - startedAtMs);
}

const inParallel = (workers, times, step) =>
  Promise.all(
    Array.from({ length: workers }, async () => {
      for (let done = 0; done < times; done++) await step();
    }),
  );

export function sdk({ rounds }) {
  return withServers([() => startEmbedded(queuesNamed(["orders"]))], async (server) => {
    const client = new ServiceBusClient(server.connectionString);
    const sender = client.createSender("orders");
    const receiver = client.createReceiver("orders", { maxAutoLockRenewalDurationInMs: 0 });
    const sendSingly = () => inParallel(100, COUNT / 100, () => sender.sendMessages({ body }));
    const sendBatches = () => inParallel(4, COUNT / 400, () => sender.sendMessages(new Array(100).fill({ body })));
    const receive = async () => {
      for (let left = COUNT; left > 0; ) {
        const messages = await receiver.receiveMessages(Math.min(500, left));
        await Promise.all(messages.map((message) => receiver.completeMessage(message)));
        left -= messages.length;
      }
    };
    const steps = [
      ["100 single sends at once", sendSingly],
      ["Receive 500, complete each", receive],
      ["Batches of 100, 4 at once", sendBatches],
      [null, receive],
      ["Single sends and receiving together", () => Promise.all([sendSingly(), receive()])],
    ];
    const results = await alternate(steps, rounds, ([, work]) => rateOf(work));
    await client.close();
    table(
      "The JavaScript SDK",
      steps.flatMap(([Work], position) => (Work ? [{ Work, "Messages a second": spread(results[position]) }] : [])),
    );
  });
}
