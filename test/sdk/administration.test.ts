import { randomBytes } from "node:crypto";
import type { AuthorizationRule, EntityStatus } from "@azure/service-bus";
import { describe, expect, test } from "vitest";
import {
  bodies,
  eventually,
  expectNothing,
  expectRefusal,
  HOUR,
  Queue,
  range,
  SECOND,
  take,
  takeOne,
  uniqueName,
  useBus,
} from "../support/bus.ts";

const { bus, fromNow } = useBus();

const KIB = 1024;
const FOREVER = "P10675199DT2H48M5.4775807S";

describe.concurrent("queues and their counts", () => {
  test("a queue is created with Azure's defaults, updated, listed and deleted", async () => {
    const { name } = await bus.queue();
    const created = await bus.admin.getQueue(name);
    expect(created).toMatchObject({
      lockDuration: "PT1M",
      maxDeliveryCount: 10,
      maxSizeInMegabytes: 1024,
      defaultMessageTimeToLive: FOREVER,
      autoDeleteOnIdle: FOREVER,
      requiresSession: false,
      status: "Active",
      availabilityStatus: "Available",
    });
    await expect(bus.admin.createTopic(name)).rejects.toMatchObject({ code: "MessageEntityAlreadyExistsError" });
    await bus.admin.updateQueue({ ...created, lockDuration: "PT45S", userMetadata: "<mine>" });
    expect(await bus.admin.getQueue(name)).toMatchObject({ lockDuration: "PT45S", userMetadata: "<mine>" });
    const names: string[] = [];
    for await (const queue of bus.admin.listQueues()) names.push(queue.name);
    expect(names).toContain(name);
    await bus.admin.deleteQueue(name);
    await expect(bus.admin.getQueue(name)).rejects.toMatchObject({ code: "MessageEntityNotFoundError" });
  });

  test("counts are true as soon as each operation has returned", async () => {
    const queue = await bus.queue();
    await queue.send(...range(5).map(() => ({ body: Buffer.alloc(KIB) })));
    await queue.sender.scheduleMessages({ body: Buffer.alloc(KIB) }, await fromNow(HOUR));
    const receiver = queue.receiver();
    const [completed, deferred, dead] = await take(receiver, 4);
    await receiver.completeMessage(completed);
    await receiver.deferMessage(deferred);
    await receiver.deadLetterMessage(dead);
    const counts = await bus.admin.getQueueRuntimeProperties(queue.name);
    expect(counts).toMatchObject({
      activeMessageCount: 3,
      deadLetterMessageCount: 1,
      scheduledMessageCount: 1,
      transferMessageCount: 0,
      transferDeadLetterMessageCount: 0,
      totalMessageCount: 5,
    });
    expect(Math.floor(Number(counts.sizeInBytes) / KIB)).toBe(5);
    expect(Number(counts.accessedAt)).toBeGreaterThanOrEqual(Number(counts.createdAt));
  });

  test("a changed setting holds for links that are already open", async () => {
    const queue = await bus.queue();
    const receiver = queue.receiver();
    await queue.send("opens the links");
    await receiver.completeMessage(await takeOne(receiver));
    await queue.update({ maxDeliveryCount: 1, defaultMessageTimeToLive: "PT1H" });
    await queue.send("after");
    const message = await takeOne(receiver);
    await receiver.abandonMessage(message);
    expect(message.timeToLive).toBe(HOUR);
    expect(await queue.counts()).toMatchObject({ deadLetterMessageCount: 1 });
  });

  test("deleting a queue ends its waiting receivers and refuses its senders", async () => {
    const queue = await bus.queue();
    const receiver = queue.receiver();
    await queue.send("opens the links");
    await takeOne(receiver);
    const ended = expect(receiver.receiveMessages(1, { maxWaitTimeInMs: 30 * SECOND })).rejects.toThrow();
    await bus.admin.deleteQueue(queue.name);
    await ended;
    await eventually(() => expectRefusal(queue.send("too late"), "MessagingEntityNotFound"));
  });

  test("a queue made again under its old name starts afresh, and its old clients reach it", async () => {
    const queue = await bus.queue();
    await queue.send("old");
    await queue.peekAll();
    await bus.admin.deleteQueue(queue.name);
    await bus.admin.createQueue(queue.name);
    await eventually(() => queue.send("new"));
    expect((await queue.peekAll()).map(({ body, sequenceNumber }) => [body, Number(sequenceNumber)])).toEqual([
      ["new", 1],
    ]);
  });
});

describe.concurrent("size quotas", () => {
  const quarter = { body: Buffer.alloc(250 * KIB) };

  test("a full queue refuses sends until messages leave it, and dead letters still take room", async () => {
    const queue = await bus.queue({ maxSizeInMegabytes: 1 });
    for (const _ of range(4)) await queue.send(quarter);
    await expectRefusal(queue.send(quarter), "QuotaExceeded");
    await expectRefusal(queue.sender.scheduleMessages(quarter, await fromNow(HOUR)), "QuotaExceeded");
    const receiver = queue.receiver();
    await receiver.deadLetterMessage(await takeOne(receiver));
    await expectRefusal(queue.send(quarter), "QuotaExceeded");
    await queue.takeDeadLetters(1);
    await queue.send(quarter);
    expect(await queue.counts()).toMatchObject({ totalMessageCount: 4 });
  });

  test("a topic is full of what its slowest subscription has not taken", async () => {
    const topic = await bus.topic({ maxSizeInMegabytes: 1 });
    const [quick, slow] = [await topic.subscription(), await topic.subscription()];
    for (const _ of range(3)) {
      await topic.send(quarter);
      await quick.take(1);
    }
    await expectRefusal(
      topic.send(quarter).then(() => topic.send(quarter)),
      "QuotaExceeded",
    );
    await bus.admin.deleteSubscription(topic.name, slow.name);
    await topic.send(quarter);
  });

  test("a message forwarded to a full queue goes to the source's dead-letter queue", async () => {
    const target = await bus.queue({ maxSizeInMegabytes: 1 });
    const source = await bus.queue({ forwardTo: target.name });
    for (const _ of range(5)) await source.send(quarter);
    await source.expectCounts({ deadLetterMessageCount: 1, totalMessageCount: 1 });
    expect(await target.counts()).toMatchObject({ activeMessageCount: 4 });
  });
});

describe.concurrent("status", () => {
  test.each<[EntityStatus, boolean, boolean]>([
    ["SendDisabled", false, true],
    ["ReceiveDisabled", true, false],
    ["Disabled", false, false],
  ])(
    "a queue that is %s refuses just that, on open and new links, and keeps its messages",
    async (status, sends, receives) => {
      const queue = await bus.queue();
      const receiver = queue.receiver();
      await expectNothing(receiver);
      await queue.send("kept", "kept");
      await queue.update({ status });
      for (const sender of [queue, new Queue(bus, queue.name)]) {
        await (sends ? sender.send("more") : expectRefusal(sender.send("no"), "MessagingEntityDisabled"));
      }
      if (receives) await take(receiver, 2);
      else await expectRefusal(queue.receiver().receiveMessages(1), "MessagingEntityDisabled");
      if (!receives) await expect(receiver.receiveMessages(1)).rejects.toThrow(/disabled/i);
      await queue.update({ status: "Active" });
      await queue.send("again");
      expect(await queue.counts()).toMatchObject({ activeMessageCount: sends ? 5 : 3 });
    },
  );

  test("a disabled topic can still be drained, and a disabled subscription still collects", async () => {
    const topic = await bus.topic();
    const [open, disabled] = [await topic.subscription(), await topic.subscription({ status: "Disabled" })];
    await topic.send("before");
    await topic.update({ status: "Disabled" });
    await expectRefusal(topic.send("refused"), "MessagingEntityDisabled");
    expect(bodies(await open.take(1))).toEqual(["before"]);
    await expectRefusal(disabled.receiver().receiveMessages(1), "MessagingEntityDisabled");
    await disabled.update({ status: "Active" });
    expect(bodies(await disabled.take(1))).toEqual(["before"]);
  });
});

describe.concurrent("keys and rights", () => {
  const newKey = () => randomBytes(32).toString("base64");
  const rule = (keyName: string, ...accessRights: Array<"Send" | "Listen">) =>
    ({
      claimType: "SharedAccessKey",
      keyName,
      accessRights,
      primaryKey: newKey(),
      secondaryKey: newKey(),
    }) satisfies AuthorizationRule;
  const clientOf = (keyName: string, key: string) => bus.newClient({}, bus.connectionStringFor(keyName, key));

  test("a wrong key is refused, and harms no other client", async () => {
    const queue = await bus.queue();
    await queue.send("safe");
    const wrong = bus.connectionStringFor("RootManageSharedAccessKey", newKey());
    await expectRefusal(bus.newClient({}, wrong).createReceiver(queue.name).receiveMessages(1), "UnauthorizedAccess");
    await expect(bus.newAdmin(wrong).deleteQueue(queue.name)).rejects.toMatchObject({ statusCode: 401 });
    expect(await takeOne(queue.receiver())).toMatchObject({ body: "safe", deliveryCount: 0 });
  });

  test("a queue's own rule gives its rights on that queue alone", async () => {
    const [sends, listens] = [rule("sends", "Send"), rule("listens", "Listen")];
    const [queue, other] = [await bus.queue({ authorizationRules: [sends, listens] }), await bus.queue()];
    const [sender, listener] = [clientOf("sends", sends.primaryKey), clientOf("listens", listens.secondaryKey)];
    await sender.createSender(queue.name).sendMessages({ body: "allowed" });
    await expectRefusal(sender.createReceiver(queue.name).receiveMessages(1), "UnauthorizedAccess");
    await expectRefusal(sender.createReceiver(queue.name).peekMessages(1), "UnauthorizedAccess");
    await expectRefusal(sender.createSender(other.name).sendMessages({ body: 1 }), "UnauthorizedAccess");
    await expectRefusal(listener.createSender(queue.name).sendMessages({ body: 1 }), "UnauthorizedAccess");
    expect((await takeOne(listener.createReceiver(queue.name))).body).toBe("allowed");
  });

  test("replacing one key shuts out its holders and leaves the other key working", async () => {
    const original = rule("app", "Send");
    const queue = await bus.queue({ authorizationRules: [original] }, uniqueName("rotated"));
    const [primary, secondary] = [original.primaryKey, original.secondaryKey].map((key) =>
      clientOf("app", key).createSender(queue.name),
    );
    await primary.sendMessages({ body: 1 });
    await queue.update({ authorizationRules: [{ ...original, primaryKey: newKey() }] });
    await eventually(() => expectRefusal(primary.sendMessages({ body: 2 }), "UnauthorizedAccess"));
    await secondary.sendMessages({ body: 3 });
  });
});
