import { expect, test } from "vitest";
import { Bus, type Readable, range } from "../support/bus.ts";
import { ServerProcess } from "../support/server.ts";
import { Consumer, connect, Producer } from "./load.ts";

/** Kills the server in the middle of the load, at another point of it each time. */
async function crashRepeatedly(server: ServerProcess, times: number, producers: Producer[], consumers: Consumer[]) {
  for (const round of range(times)) {
    const { connection, lost } = connect(server);
    for (const client of [...producers, ...consumers]) client.attach(connection);
    await Promise.all(producers.map((producer) => producer.progress(300 + ((round * 370) % 900))));
    await server.restart();
    await lost;
  }
}

async function consumeTheRest(server: ServerProcess, consumers: Consumer[], sources: Readable[]) {
  const { connection } = connect(server);
  for (const consumer of consumers) consumer.attach(connection);
  for (const source of sources) await source.expectCounts({ totalMessageCount: 0 });
  connection.close();
}

function missing(producer: Producer, consumer: Consumer) {
  const received = new Set(consumer.received);
  return [...producer.acknowledged].filter((number) => !received.has(number));
}

test("over eight crashes under load no acknowledged send is lost, no confirmed completion returns, and order holds", async () => {
  const server = await ServerProcess.start();
  const bus = new Bus(server);
  const [queue, topic] = [await bus.queue(), await bus.topic()];
  const [keepingUp, unread] = [await topic.subscription(), await topic.subscription()];
  const [toQueue, toTopic] = [new Producer(queue.name), new Producer(topic.name)];
  const [ofQueue, ofKeepingUp, ofUnread] = [queue, keepingUp, unread].map(({ path }) => new Consumer(path));

  await crashRepeatedly(server, 8, [toQueue, toTopic], [ofQueue, ofKeepingUp]);
  expect(Math.min(ofQueue.confirmed.size, ofKeepingUp.confirmed.size)).toBeGreaterThan(0);
  await consumeTheRest(server, [ofQueue, ofKeepingUp, ofUnread], [queue, keepingUp, unread]);

  expect([ofQueue, ofKeepingUp, ofUnread].flatMap(({ faults }) => faults)).toEqual([]);
  expect([missing(toQueue, ofQueue), missing(toTopic, ofKeepingUp), missing(toTopic, ofUnread)]).toEqual([[], [], []]);
  // A send that was never acknowledged may have been stored, but then for every subscription.
  expect([...new Set(ofKeepingUp.received)]).toEqual(ofUnread.received);
  expect(await topic.counts()).toMatchObject({ sizeInBytes: 0 });
}, 120_000);

test("a message is forwarded exactly once along a chain, however often the server crashes", async () => {
  const server = await ServerProcess.start();
  const bus = new Bus(server);
  const [plain, partitioned, topic] = [
    await bus.queue(),
    await bus.queue({ enablePartitioning: true }),
    await bus.topic(),
  ];
  const subscriptions = [
    await topic.subscription({ forwardTo: plain.name }),
    await topic.subscription({ forwardTo: partitioned.name }),
  ];
  const source = await bus.queue({ forwardTo: topic.name });
  const producer = new Producer(source.name);

  await crashRepeatedly(server, 4, [producer], []);
  for (const each of [source, ...subscriptions]) await each.expectCounts({ totalMessageCount: 0 });
  const [inOrder, spread] = [new Consumer(plain.name), new Consumer(partitioned.name, false)];
  await consumeTheRest(server, [inOrder, spread], [plain, partitioned]);

  // Strictly rising numbers have no repeats.
  expect([inOrder.faults, spread.faults, missing(producer, inOrder)]).toEqual([[], [], []]);
  expect(spread.received.toSorted((left, right) => left - right)).toEqual(inOrder.received);
}, 120_000);
