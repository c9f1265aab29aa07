import type Long from "long";
import { describe, expect, test } from "vitest";
import {
  bodies,
  DAY,
  eventually,
  expectNothing,
  expectRefusal,
  HOUR,
  MINUTE,
  range,
  SECOND,
  take,
  takeOne,
  useBus,
} from "../support/bus.ts";

const { server, bus, fromNow } = useBus();

describe("time to live", () => {
  test("a message lives for the shortest of its own time, its topic's and its subscription's", async () => {
    const topic = await bus.topic({ defaultMessageTimeToLive: "PT2H" });
    const [plain, strict] = [
      await topic.subscription(),
      await topic.subscription({ defaultMessageTimeToLive: "PT1H" }),
    ];
    await topic.send({ body: 1, timeToLive: 10 * MINUTE }, { body: 2, timeToLive: DAY }, { body: 3 });
    const messages = await plain.take(3);
    expect(messages.map(({ timeToLive }) => timeToLive)).toEqual([10 * MINUTE, 2 * HOUR, 2 * HOUR]);
    expect(Number(messages[0].expiresAtUtc) - Number(messages[0].enqueuedTimeUtc)).toBe(10 * MINUTE);
    expect((await strict.take(3)).map(({ timeToLive }) => timeToLive)).toEqual([10 * MINUTE, HOUR, HOUR]);
  });

  test("an expired message is dropped, and one with no limit waits for ever", async () => {
    const queue = await bus.queue();
    await queue.send({ body: "brief", timeToLive: MINUTE }, "lasting");
    await server.advanceClock(60 * DAY);
    expect(bodies(await queue.take(1))).toEqual(["lasting"]);
    await queue.expectCounts({ totalMessageCount: 0 });
  });

  test("a message is still delivered shortly before it expires", async () => {
    const queue = await bus.queue({ defaultMessageTimeToLive: "PT10M" });
    await queue.send("in time");
    await server.advanceClock(9 * MINUTE);
    expect(bodies(await queue.take(1))).toEqual(["in time"]);
  });

  test("an expired message is dead-lettered if the queue says so, and does not expire there", async () => {
    const queue = await bus.queue({ defaultMessageTimeToLive: "PT1M", deadLetteringOnMessageExpiration: true });
    await queue.send("stale");
    await server.advanceClock(61 * SECOND);
    await expectNothing(queue.receiver());
    await queue.expectCounts({ activeMessageCount: 0, deadLetterMessageCount: 1 });
    await server.advanceClock(DAY);
    expect(await takeOne(queue.deadLetters())).toMatchObject({
      body: "stale",
      deadLetterReason: "TTLExpiredException",
      deadLetterErrorDescription: "The message expired and was dead lettered.",
    });
  });

  test("a locked message can be completed after its time, and expires if it is abandoned", async () => {
    const settings = { defaultMessageTimeToLive: "PT1M", lockDuration: "PT5M", deadLetteringOnMessageExpiration: true };
    const queue = await bus.queue(settings);
    await queue.send("completed", "abandoned");
    const receiver = queue.receiver();
    const [completed, abandoned] = await take(receiver, 2);
    await server.advanceClock(2 * MINUTE);
    await receiver.completeMessage(completed);
    await receiver.abandonMessage(abandoned);
    await expectNothing(receiver);
    expect(bodies(await queue.takeDeadLetters(1))).toEqual(["abandoned"]);
  });

  test("a deferred message expires only when it is asked for", async () => {
    const queue = await bus.queue({ defaultMessageTimeToLive: "PT1M", deadLetteringOnMessageExpiration: true });
    await queue.send("deferred");
    const receiver = queue.receiver();
    const message = await takeOne(receiver);
    await receiver.deferMessage(message);
    await server.advanceClock(HOUR);
    expect(await queue.counts()).toMatchObject({ activeMessageCount: 1, deadLetterMessageCount: 0 });
    await expectRefusal(receiver.receiveDeferredMessages(message.sequenceNumber as Long), "MessageNotFound");
    await queue.expectCounts({ activeMessageCount: 0, deadLetterMessageCount: 1 });
  });

  test("when one message of a session expires, the whole session does", async () => {
    const queue = await bus.queue({ requiresSession: true, deadLetteringOnMessageExpiration: true });
    await queue.send(
      { body: "brief", sessionId: "a", timeToLive: MINUTE },
      { body: "lasting", sessionId: "a" },
      { body: "other", sessionId: "b" },
    );
    await server.advanceClock(2 * MINUTE);
    await expectNothing(await queue.session("a"));
    expect(bodies(await queue.takeDeadLetters(2))).toEqual(["brief", "lasting"]);
    expect((await takeOne(await queue.session("b"))).body).toBe("other");
  });
});

describe("scheduling", () => {
  test("a scheduled message joins the tail at its time, with a new number", async () => {
    const queue = await bus.queue();
    const due = await fromNow(HOUR);
    const [number] = await queue.sender.scheduleMessages({ body: "scheduled" }, due);
    await queue.send("ordinary");
    await server.advanceClock(59 * MINUTE);
    expect(await queue.counts()).toMatchObject({
      activeMessageCount: 1,
      scheduledMessageCount: 1,
      totalMessageCount: 2,
    });
    await server.advanceClock(MINUTE);
    const [ordinary, scheduled] = await queue.take(2);
    expect([ordinary.body, scheduled.body, scheduled.state]).toEqual(["ordinary", "scheduled", "active"]);
    expect([number.toNumber(), scheduled.sequenceNumber?.toNumber()]).toEqual([1, 3]);
    expect(scheduled.scheduledEnqueueTimeUtc).toEqual(due);
    expect(Number(scheduled.enqueuedTimeUtc)).toBeGreaterThanOrEqual(Number(due));
  });

  test("messages sent with a time come due in the order of their times, to a receiver that is waiting", async () => {
    const queue = await bus.queue();
    for (const hours of [3, 1, 2])
      await queue.send({ body: hours, scheduledEnqueueTimeUtc: await fromNow(hours * HOUR) });
    const receiver = queue.receiver({ receiveMode: "receiveAndDelete" });
    await expectNothing(receiver);
    const waiting = take(receiver, 3);
    await server.advanceClock(4 * HOUR);
    expect(bodies(await waiting)).toEqual([1, 2, 3]);
  });

  test("a time in the past means now", async () => {
    const queue = await bus.queue();
    await queue.sender.scheduleMessages({ body: "overdue" }, await fromNow(-HOUR));
    expect(bodies(await queue.take(1))).toEqual(["overdue"]);
  });

  test("a cancelled message never arrives", async () => {
    const queue = await bus.queue();
    const messages = range(4).map((body) => ({ body }));
    const numbers = await queue.sender.scheduleMessages(messages, await fromNow(HOUR));
    await queue.sender.cancelScheduledMessages([numbers[0], numbers[2]]);
    await server.advanceClock(HOUR);
    expect(bodies(await queue.take(2))).toEqual([1, 3]);
    expect(await queue.counts()).toMatchObject({ totalMessageCount: 0, sizeInBytes: 0 });
  });

  test("once a message is due its old number cancels nothing", async () => {
    const queue = await bus.queue();
    const numbers = await queue.sender.scheduleMessages({ body: "too late" }, await fromNow(MINUTE));
    await server.advanceClock(MINUTE);
    await queue.expectCounts({ activeMessageCount: 1 });
    await expectRefusal(queue.sender.cancelScheduledMessages(numbers), "MessageNotFound");
    expect(bodies(await queue.take(1))).toEqual(["too late"]);
  });

  test("the time to live runs from when the message comes due", async () => {
    const queue = await bus.queue();
    await queue.sender.scheduleMessages({ body: "fresh", timeToLive: 10 * MINUTE }, await fromNow(HOUR));
    await server.advanceClock(HOUR);
    await queue.expectCounts({ activeMessageCount: 1 });
    await server.advanceClock(9 * MINUTE);
    expect(await queue.take(1)).toMatchObject([{ body: "fresh", timeToLive: 10 * MINUTE }]);
  });

  test("a topic keeps a scheduled message itself, and gives it to the subscriptions that exist when it is due", async () => {
    const topic = await bus.topic();
    const early = await topic.subscription();
    const [, cancelled] = await topic.sender.scheduleMessages([{ body: "news" }, { body: "no" }], await fromNow(HOUR));
    await topic.sender.cancelScheduledMessages(cancelled);
    expect(await topic.counts()).toMatchObject({ scheduledMessageCount: 1 });
    expect(await early.peekAll()).toEqual([]);
    const late = await topic.subscription();
    await server.advanceClock(HOUR);
    for (const subscription of [early, late]) expect(bodies(await subscription.take(1))).toEqual(["news"]);
    expect(await topic.counts()).toMatchObject({ scheduledMessageCount: 0 });
  });
});

describe("duplicate detection", () => {
  const detecting = { requiresDuplicateDetection: true, duplicateDetectionHistoryTimeWindow: "PT10M" };

  test("a repeated id is accepted and dropped, within a batch too, whatever else differs", async () => {
    const queue = await bus.queue(detecting);
    await queue.send({ messageId: "a", body: 1 });
    await queue.send({ messageId: "a", body: 2 }, { messageId: "b", body: 3 }, { messageId: "b", body: 4 });
    await queue.send({ messageId: "A", body: 5 }, 6, 7);
    expect(bodies(await queue.peekAll())).toEqual([1, 3, 5, 6, 7]);
  });

  test("an id is remembered for the window from its first send, even after its message is consumed", async () => {
    const queue = await bus.queue(detecting);
    await queue.send({ messageId: "a", body: "first" });
    await queue.take(1);
    await server.advanceClock(9 * MINUTE);
    await queue.send({ messageId: "a", body: "inside" });
    await server.advanceClock(61 * SECOND);
    await queue.send({ messageId: "a", body: "outside" });
    expect(bodies(await queue.peekAll())).toEqual(["outside"]);
  });

  test("scheduled and ordinary messages share one history", async () => {
    const queue = await bus.queue(detecting);
    const due = await fromNow(MINUTE);
    await queue.send({ messageId: "a", body: "sent first" });
    await queue.sender.scheduleMessages({ messageId: "a", body: "dropped" }, due);
    await queue.sender.scheduleMessages({ messageId: "b", body: "scheduled first" }, due);
    await queue.send({ messageId: "b", body: "dropped" });
    await server.advanceClock(MINUTE);
    expect(bodies(await queue.take(2))).toEqual(["sent first", "scheduled first"]);
    expect(await queue.counts()).toMatchObject({ totalMessageCount: 0 });
  });

  test("a topic drops a repeat for all its subscriptions, and a plain queue keeps it", async () => {
    const [topic, queue] = [await bus.topic(detecting), await bus.queue()];
    const subscription = await topic.subscription();
    for (const body of [1, 2]) await Promise.all([topic, queue].map((each) => each.send({ messageId: "a", body })));
    expect(bodies(await subscription.peekAll())).toEqual([1]);
    expect(bodies(await queue.peekAll())).toEqual([1, 2]);
  });
});

describe("auto-delete on idle", () => {
  const idle = { autoDeleteOnIdle: "PT10M" };
  const expectDeleted = (name: string) => eventually(async () => expect(await bus.admin.queueExists(name)).toBe(false));

  test("an idle queue is deleted with its messages; sends, receives, peeks, updates and schedules hold that off", async () => {
    const [unused, sent, received, peeked, updated, scheduled] = await Promise.all(range(6).map(() => bus.queue(idle)));
    await Promise.all([unused.send("lost"), received.send("taken")]);
    await scheduled.sender.scheduleMessages({ body: "far off" }, await fromNow(DAY));
    await server.advanceClock(6 * MINUTE);
    await Promise.all([sent.send("x"), received.take(1), peeked.peekAll(), updated.update({ maxDeliveryCount: 3 })]);
    await unused.counts();
    await server.advanceClock(6 * MINUTE);
    await expectDeleted(unused.name);
    for (const { name } of [sent, received, peeked, updated, scheduled]) await bus.admin.getQueue(name);
    await server.advanceClock(6 * MINUTE);
    for (const { name } of [sent, received, peeked, updated]) await expectDeleted(name);
    await bus.admin.getQueue(scheduled.name);
  });

  test("a receiver that is waiting keeps an empty queue", async () => {
    const [watched, unused] = [await bus.queue(idle), await bus.queue(idle)];
    const receiver = watched.receiver();
    await expectNothing(receiver);
    const waiting = receiver.receiveMessages(1, { maxWaitTimeInMs: 50 * SECOND });
    await watched.peekAll();
    await server.advanceClock(HOUR);
    await expectDeleted(unused.name);
    await watched.send("still here");
    expect(bodies(await waiting)).toEqual(["still here"]);
  });

  test("arriving messages do not keep a subscription, and a subscription in use keeps its topic", async () => {
    const [topic, quiet] = [await bus.topic(idle), await bus.topic(idle)];
    const [read, unread] = [await topic.subscription(idle), await topic.subscription(idle)];
    await server.advanceClock(6 * MINUTE);
    await topic.send("news");
    await read.peekAll();
    await server.advanceClock(6 * MINUTE);
    await read.take(1);
    await eventually(async () => expect(await bus.admin.subscriptionExists(topic.name, unread.name)).toBe(false));
    await eventually(async () => expect(await bus.admin.topicExists(quiet.name)).toBe(false));
    await server.advanceClock(6 * MINUTE);
    await bus.admin.getSubscription(topic.name, read.name);
  });
});
