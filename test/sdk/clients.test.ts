import type {
  ProcessErrorArgs,
  ServiceBusReceivedMessage,
  ServiceBusReceiver,
  SubscribeOptions,
} from "@azure/service-bus";
import { describe, expect, test } from "vitest";
import WebSocket from "ws";
import { bodies, eventually, range, take, takeOne, useBus } from "../support/bus.ts";

const { server, bus } = useBus();

const ascending = (numbers: number[]) => numbers.toSorted((left, right) => left - right);

function stream(
  receiver: ServiceBusReceiver,
  options: SubscribeOptions = {},
  handle = (_: ServiceBusReceivedMessage) => {},
) {
  const handled: unknown[] = [];
  const errors: ProcessErrorArgs[] = [];
  const handlers = {
    async processMessage(message: ServiceBusReceivedMessage) {
      handle(message);
      handled.push(message.body);
    },
    processError: async (error: ProcessErrorArgs) => void errors.push(error),
  };
  return { handled: handled as number[], errors, subscription: receiver.subscribe(handlers, options) };
}

// These keep the event loop busy, so run together they would only hold each other up.
describe("streaming receivers", () => {
  test("one call at a time handles and completes messages in order, those waiting and those to come", async () => {
    const queue = await bus.queue();
    await queue.send(...range(10));
    const { handled, errors } = stream(queue.receiver());
    await queue.send(...range(10).map((index) => index + 10));
    await queue.expectCounts({ totalMessageCount: 0 });
    expect([handled, errors]).toEqual([range(20), []]);
  });

  test.each([
    ["peekLock", false],
    ["receiveAndDelete", false],
    ["peekLock", true],
    ["receiveAndDelete", true],
  ] as const)(
    "competing %s streams get each message once (partitioned: %s)",
    async (receiveMode, enablePartitioning) => {
      const queue = await bus.queue({ enablePartitioning });
      const streams = range(3).map(() => stream(queue.receiver({ receiveMode }), { maxConcurrentCalls: 16 }));
      await Promise.all(range(16).map((batch) => queue.send(...range(10).map((index) => batch * 10 + index))));
      await queue.expectCounts({ totalMessageCount: 0 });
      await eventually(() => expect(ascending(streams.flatMap(({ handled }) => handled))).toEqual(range(160)));
      expect(streams.flatMap(({ errors }) => errors)).toEqual([]);
    },
  );

  test("a handler that keeps throwing sends its message to the dead-letter queue, and the rest go on", async () => {
    const queue = await bus.queue({ maxDeliveryCount: 3 });
    await queue.send(1, "poison", 2);
    const { handled, errors } = stream(queue.receiver(), {}, ({ body }) => {
      if (body === "poison") throw new Error("cannot handle it");
    });
    await queue.expectCounts({ activeMessageCount: 0, deadLetterMessageCount: 1 });
    expect([handled, errors.length]).toEqual([[1, 2], 3]);
  });

  test("a stream that has been stopped takes no more", async () => {
    const queue = await bus.queue();
    await queue.send(1);
    const { handled, subscription } = stream(queue.receiver(), { maxConcurrentCalls: 10 });
    await queue.expectCounts({ totalMessageCount: 0 });
    await subscription.close();
    await queue.send(2);
    expect(await takeOne(queue.receiver())).toMatchObject({ body: 2, deliveryCount: 0 });
    expect(handled).toEqual([1]);
  });

  test("a session is streamed in order", async () => {
    const queue = await bus.queue({ requiresSession: true });
    await queue.send(...range(20).map((body) => ({ body, sessionId: "a" })));
    const { handled, errors } = stream(await queue.nextSession());
    await queue.expectCounts({ totalMessageCount: 0 });
    expect([handled, errors]).toEqual([range(20), []]);
  });

  test("the iterator yields messages one by one", async () => {
    const queue = await bus.queue();
    await queue.send(...range(3));
    const seen: number[] = [];
    for await (const { body } of queue.receiver().getMessageIterator()) if (seen.push(body) === 3) break;
    expect(seen).toEqual(range(3));
  });
});

describe("connections", () => {
  test("twenty clients opened at once each send, receive and settle", async () => {
    const queue = await bus.queue();
    const received = await Promise.all(
      range(20).map(async (index) => {
        const client = bus.newClient();
        await client.createSender(queue.name).sendMessages(range(5).map((step) => ({ body: index * 5 + step })));
        const receiver = client.createReceiver(queue.name);
        const messages = await take(receiver, 5);
        await Promise.all(messages.map((message) => receiver.completeMessage(message)));
        await client.close();
        return bodies(messages);
      }),
    );
    expect(ascending(received.flat())).toEqual(range(100));
    expect(await queue.counts()).toMatchObject({ totalMessageCount: 0 });
  });

  test("WebSockets work on the same port, for messages of many frames and for management", async () => {
    const queue = await bus.queue();
    const webSocketConstructorOptions = { ca: await server.caCertificate() };
    const client = bus.newClient({ webSocketOptions: { webSocket: WebSocket, webSocketConstructorOptions } });
    const body = "x".repeat(200_000);
    await client.createSender(queue.name).sendMessages({ body });
    const receiver = client.createReceiver(queue.name);
    expect(await receiver.peekMessages(1)).toHaveLength(1);
    const message = await takeOne(receiver);
    await receiver.completeMessage(message);
    expect(message.body).toBe(body);
    expect(await queue.counts()).toMatchObject({ totalMessageCount: 0 });
  });

  test("more messages than an AMQP session's window pass through one receiver", async () => {
    const queue = await bus.queue();
    for (const batch of range(5)) await queue.send(...range(500).map((index) => batch * 500 + index));
    expect(bodies(await queue.take(2500))).toEqual(range(2500));
  });
});
