import type { ServiceBusReceivedMessage } from "@azure/service-bus";
import type Long from "long";
import { describe, expect, test } from "vitest";
import {
  bodies,
  expectNotAllowed,
  expectNothing,
  expectRefusal,
  HOUR,
  range,
  take,
  takeOne,
  useBus,
} from "../support/bus.ts";

const { server, bus, fromNow } = useBus();

const partitioned = (options = {}) => bus.queue({ enablePartitioning: true, ...options });
const partitionOf = (message: ServiceBusReceivedMessage) => message.sequenceNumber?.shiftRight(48).toNumber();
const ascending = (numbers: number[]) => numbers.toSorted((left, right) => left - right);

/** Two messages in each of the sixteen partitions. */
async function spreadQueue() {
  const queue = await partitioned();
  await Promise.all(range(32).map((index) => queue.send(index)));
  return queue;
}

describe.concurrent("a partitioned entity", () => {
  test("spreads messages without a key evenly over sixteen partitions, which their numbers name", async () => {
    const queue = await spreadQueue();
    const messages = await queue.peekAll();
    expect(messages.map(partitionOf)).toEqual(range(32).map((index) => Math.floor(index / 2)));
    expect(messages.map(({ sequenceNumber }) => sequenceNumber?.low)).toEqual(
      range(32).map((index) => (index % 2) + 1),
    );
    expect(await queue.counts()).toMatchObject({ activeMessageCount: 32 });
    expect(await bus.admin.getQueue(queue.name)).toMatchObject({ maxSizeInMegabytes: 16 * 1024 });
  });

  test("gives one receiver the messages of every partition, and settles each where it lives", async () => {
    const queue = await spreadQueue();
    const receiver = queue.receiver();
    const messages = await take(receiver, 32);
    expect(ascending(bodies(messages))).toEqual(range(32));
    await Promise.all(messages.map((message) => receiver.renewMessageLock(message)));
    await Promise.all(messages.slice(0, 20).map((message) => receiver.completeMessage(message)));
    await Promise.all(messages.slice(20).map((message) => receiver.deadLetterMessage(message)));
    expect(await queue.counts()).toMatchObject({ activeMessageCount: 0, deadLetterMessageCount: 12 });
    expect(ascending(bodies(await queue.takeDeadLetters(12)))).toEqual(ascending(bodies(messages.slice(20))));
  });

  test("locks no more messages than a receiver asked for, and takes the partitions in turn", async () => {
    const queue = await spreadQueue();
    const receiver = queue.receiver();
    const first: ServiceBusReceivedMessage[] = [];
    for (const _ of range(16)) first.push(await takeOne(receiver));
    expect(new Set(first.map(partitionOf)).size).toBeGreaterThan(8);
    const rest = await take(queue.receiver(), 16);
    expect(ascending(bodies([...first, ...rest]))).toEqual(range(32));
    expect(rest.map(({ deliveryCount }) => deliveryCount)).toEqual(range(16).map(() => 0));
  });

  test("wakes a waiting receiver whichever partition a message lands in", async () => {
    const queue = await partitioned();
    const receiver = queue.receiver({ receiveMode: "receiveAndDelete" });
    await expectNothing(receiver);
    for (const index of range(16)) {
      const [message] = await Promise.all([takeOne(receiver), queue.send(index)]);
      expect(message.body).toBe(index);
    }
  });

  test("keeps the messages of one key together and in order", async () => {
    const queue = await partitioned();
    const keys = range(8).map((index) => `customer-${index}`);
    for (const body of range(5)) await Promise.all(keys.map((partitionKey) => queue.send({ body, partitionKey })));
    const messages = await queue.take(40);
    for (const key of keys) {
      const own = messages.filter(({ partitionKey }) => partitionKey === key);
      expect([bodies(own), new Set(own.map(partitionOf)).size]).toEqual([range(5), 1]);
    }
    expect(new Set(messages.map(partitionOf)).size).toBeGreaterThan(1);
  });

  test("takes the session id as the key, else the partition key, else the id where duplicates are detected", async () => {
    const queue = await partitioned({ requiresDuplicateDetection: true });
    await queue.send({ body: 1, sessionId: "key", messageId: "one" });
    await queue.send({ body: 2, partitionKey: "key", messageId: "two" });
    await queue.send({ body: 3, messageId: "key" });
    await queue.send({ body: "duplicate", messageId: "key" });
    const messages = await queue.peekAll();
    expect([bodies(messages), new Set(messages.map(partitionOf)).size]).toEqual([[1, 2, 3], 1]);
  });

  test("does not take one id under different keys for a duplicate", async () => {
    const queue = await partitioned({ requiresDuplicateDetection: true });
    // More keys than partitions, so that some of them share one.
    await Promise.all(
      range(40).map((index) => queue.send({ body: 1, messageId: "same", partitionKey: `k${index % 20}` })),
    );
    expect(await queue.counts()).toMatchObject({ activeMessageCount: 20 });
  });

  test("puts a batch in one partition, and refuses one with mixed keys", async () => {
    const queue = await partitioned();
    await expectNotAllowed(queue.send({ body: 1, partitionKey: "a" }, { body: 2, partitionKey: "b" }), /batch/);
    await queue.send(...range(10));
    const messages = await queue.peekAll();
    expect([bodies(messages), new Set(messages.map(partitionOf)).size]).toEqual([range(10), 1]);
  });

  test("finds deferred messages in several partitions at once, all or none", async () => {
    const queue = await spreadQueue();
    const receiver = queue.receiver();
    const messages = await take(receiver, 32);
    await Promise.all(messages.map((message) => receiver.deferMessage(message)));
    const numbers = messages.map(({ sequenceNumber }) => sequenceNumber as Long);
    await expectRefusal(receiver.receiveDeferredMessages([...numbers, numbers[0].add(100)]), "MessageNotFound");
    const deleting = queue.receiver({ receiveMode: "receiveAndDelete" });
    expect(bodies(await deleting.receiveDeferredMessages(numbers))).toEqual(bodies(messages));
    expect(await queue.counts()).toMatchObject({ totalMessageCount: 0 });
  });

  test("offers, lists and keeps the state of sessions in every partition", async () => {
    const queue = await partitioned({ requiresSession: true });
    const ids = range(24).map((index) => `session-${String(index).padStart(2, "0")}`);
    await Promise.all(ids.map((sessionId) => queue.send({ body: sessionId, sessionId })));
    const listed: string[] = [];
    for await (const id of bus.client.listMessageSessions(queue.name)) listed.push(id);
    expect(listed).toEqual(ids);
    const sessions = await Promise.all(ids.map(() => queue.nextSession()));
    expect(sessions.map(({ sessionId }) => sessionId).sort()).toEqual(ids);
    await expectRefusal(queue.session(ids[0]), "SessionCannotBeLocked");
    await Promise.all(
      sessions.map(async (session) => {
        expect(bodies(await session.peekMessages(5))).toEqual([session.sessionId]);
        await session.completeMessage(await takeOne(session));
        await session.setSessionState(session.sessionId);
        await session.renewSessionLock();
        expect(await session.getSessionState()).toBe(session.sessionId);
      }),
    );
  });

  test("as a topic, filters in every partition and counts across them", async () => {
    const topic = await bus.topic({ enablePartitioning: true });
    const all = await topic.subscription();
    const even = await topic.subscription({
      defaultRuleOptions: { name: "even", filter: { sqlExpression: "n % 2 = 0" } },
    });
    await Promise.all(range(32).map((n) => topic.send({ body: n, applicationProperties: { n } })));
    expect(await all.counts()).toMatchObject({ activeMessageCount: 32 });
    expect(ascending(bodies(await even.take(16)))).toEqual(range(16).map((half) => half * 2));
  });

  test("as a forwarding target, puts each message in the partition of its session", async () => {
    const target = await partitioned({ requiresSession: true });
    const source = await bus.queue({ forwardTo: target.name });
    await source.send(...range(24).map((body) => ({ body, sessionId: `s${body % 8}` })));
    for (const index of range(8)) {
      expect(bodies(await take(await target.session(`s${index}`), 3))).toEqual([index, index + 8, index + 16]);
    }
  });
});

test("messages scheduled in several partitions are cancelled by their numbers in one call", async () => {
  const queue = await partitioned();
  const due = await fromNow(HOUR);
  const numbers = await Promise.all(range(16).map((body) => queue.sender.scheduleMessages({ body }, due)));
  expect(await queue.counts()).toMatchObject({ scheduledMessageCount: 16 });
  await queue.sender.cancelScheduledMessages(numbers.slice(4).flat());
  await server.advanceClock(HOUR);
  expect(ascending(bodies(await queue.take(4)))).toEqual(range(4));
  expect(await queue.counts()).toMatchObject({ totalMessageCount: 0 });
});
