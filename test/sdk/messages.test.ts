import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { bodies, expectRefusal, HOUR, range, takeOne, useBus } from "../support/bus.ts";

const { bus, fromNow } = useBus();

const KIB = 1024;

describe.concurrent("a message comes back as it was sent", () => {
  const fields = {
    messageId: "id-1",
    correlationId: "correlation",
    contentType: "application/json",
    subject: "Grüße 🚌",
    to: "someone",
    replyTo: "replies",
    replyToSessionId: "reply-session",
    sessionId: "key",
    partitionKey: "key",
    timeToLive: HOUR,
  };
  const applicationProperties = {
    text: "naïve 日本語",
    empty: "",
    small: 7,
    negative: -7,
    large: 2 ** 52,
    fraction: 1.5,
    yes: true,
    no: false,
    nothing: null,
    when: new Date("2030-01-02T03:04:05.678Z"),
    "odd name/with.marks": "kept",
  };

  test("with all its fields and the types of its properties, however it is read", async () => {
    const queue = await bus.queue();
    await queue.send({ body: { total: 12.5 }, ...fields, applicationProperties });
    const receiver = queue.receiver({ skipConvertingDate: true });
    const [peeked] = await receiver.peekMessages(1);
    const received = await takeOne(receiver);
    await receiver.deferMessage(received);
    const [deferred] = await receiver.receiveDeferredMessages(received.sequenceNumber ?? []);
    for (const message of [peeked, received, deferred])
      expect(message).toMatchObject({ body: { total: 12.5 }, ...fields });
    for (const message of [peeked, received]) expect(message.applicationProperties).toEqual(applicationProperties);
    // The SDK turns the dates of a deferred message into numbers, whatever it is told.
    expect(deferred.applicationProperties).toEqual({
      ...applicationProperties,
      when: Number(applicationProperties.when),
    });
  });

  test("through a topic, a forward and a dead-letter queue", async () => {
    const queue = await bus.queue();
    const topic = await bus.topic();
    await topic.subscription({ forwardTo: queue.name });
    await topic.send({ body: "far", ...fields, applicationProperties });
    const receiver = queue.receiver();
    await receiver.deadLetterMessage(await takeOne(receiver));
    const { timeToLive: _, ...kept } = fields;
    expect(await takeOne(queue.deadLetters({ skipConvertingDate: true }))).toMatchObject({
      ...kept,
      applicationProperties,
    });
  });

  test("with a body of any kind", async () => {
    const queue = await bus.queue();
    const sent = ["text", 42, null, [1, "two"], { nested: { list: [true] } }, Buffer.from(range(256))];
    await queue.send(...sent.map((body) => ({ body })));
    expect(bodies(await queue.take(sent.length))).toEqual(sent);
  });

  test("with an empty body", async () => {
    const queue = await bus.queue();
    await queue.send({ body: Buffer.alloc(0) });
    expect(bodies(await queue.take(1, { skipParsingBodyAsJson: true }))).toEqual([Buffer.alloc(0)]);
  });

  test("with an AMQP value or sequence for a body, and its own annotations and footer", async () => {
    const queue = await bus.queue();
    const extras = { header: { priority: 7 }, messageAnnotations: { "x-own": "a" }, footer: { checksum: "f" } };
    await queue.sender.sendMessages([
      { bodyType: "value", body: { key: [1, "two", null] }, ...extras },
      { bodyType: "sequence", body: [1, "two"] },
    ]);
    expect(await queue.take(2)).toMatchObject([
      { body: { key: [1, "two", null] }, _rawAmqpMessage: { bodyType: "value", ...extras } },
      { body: [1, "two"], _rawAmqpMessage: { bodyType: "sequence" } },
    ]);
  });

  test("with an id of another type than text", async () => {
    const queue = await bus.queue();
    await queue.send({ body: 1, messageId: 12345, correlationId: 678 });
    expect(await queue.take(1)).toMatchObject([{ messageId: 12345, correlationId: 678 }]);
  });

  test("except that one without an id is given its own", async () => {
    const queue = await bus.queue();
    await queue.send("a", "b");
    const [first, second] = await queue.take(2);
    expect(first.messageId).toMatch(/^[0-9a-f]{32}$/);
    expect(second.messageId).not.toBe(first.messageId);
  });
});

describe.concurrent("sizes", () => {
  test("by default a message may take 256 KiB, and a larger one harms nothing", async () => {
    const queue = await bus.queue();
    await queue.send({ body: Buffer.alloc(255 * KIB, 1) });
    await expectRefusal(queue.send({ body: Buffer.alloc(257 * KIB) }), "MessageSizeExceeded");
    const later = await fromNow(HOUR);
    await expectRefusal(queue.sender.scheduleMessages({ body: Buffer.alloc(257 * KIB) }, later), "MessageSizeExceeded");
    await queue.send("after");
    expect((await queue.peekAll()).map(({ body }) => body.length)).toEqual([255 * KIB, "after".length]);
  });

  test("a message of many megabytes arrives whole, in its place, where the entity allows it", async () => {
    const topic = await bus.topic({ maxMessageSizeInKilobytes: 100 * KIB });
    const subscriptions = [await topic.subscription(), await topic.subscription()];
    const body = randomBytes(12 * KIB * KIB);
    await topic.send("before");
    await topic.send({ body });
    await topic.send("after");
    for (const subscription of subscriptions) {
      const [before, large, after] = bodies(await subscription.take(3, { skipParsingBodyAsJson: true }));
      expect([String(before), body.equals(large), String(after)]).toEqual(['"before"', true, '"after"']);
    }
  });

  test("a property may take 32 KiB, and all of them 64 KiB", async () => {
    const queue = await bus.queue();
    const text = "x".repeat(30 * KIB);
    await queue.send({ body: 1, applicationProperties: { a: text, b: text } });
    for (const applicationProperties of [{ a: text + text.slice(-3 * KIB) }, { a: text, b: text, c: text }]) {
      await expectRefusal(queue.send({ body: 2, applicationProperties }), "MessageSizeExceeded");
    }
    expect(await queue.counts()).toMatchObject({ activeMessageCount: 1 });
  });

  test("a batch with one bad message stores none", async () => {
    const queue = await bus.queue();
    const bad = { body: "bad", applicationProperties: { a: "x".repeat(33 * KIB) } };
    await expectRefusal(queue.send("good", bad), "MessageSizeExceeded");
    expect(await queue.counts()).toMatchObject({ activeMessageCount: 0 });
  });
});
