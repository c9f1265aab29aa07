import { randomBytes } from "node:crypto";
import type Long from "long";
import { expect, onTestFinished, test } from "vitest";
import { Bus, bodies, expectRefusal, HOUR, Queue, Readable, range, Topic, take, takeOne } from "../support/bus.ts";
import { ServerProcess } from "../support/server.ts";

test.each(["SIGTERM", "SIGKILL"] as const)("everything that was acknowledged is there after %s", async (signal) => {
  const server = await ServerProcess.start();
  const before = new Bus(server);
  const key = randomBytes(32).toString("base64");
  const large = randomBytes(3 * 1024 * 1024);

  const work = await before.queue({ maxDeliveryCount: 7, maxMessageSizeInKilobytes: 4096 });
  await work.send("completed", "abandoned", "deferred", "dead", "locked", { body: "brief", timeToLive: HOUR });
  const receiver = work.receiver();
  const [completed, abandoned, deferred, dead, locked] = await take(receiver, 5);
  await receiver.completeMessage(completed);
  await receiver.abandonMessage(abandoned, { attempt: 1 });
  await receiver.deferMessage(deferred);
  await receiver.deadLetterMessage(dead, { deadLetterReason: "bad", deadLetterErrorDescription: "very" });
  const scheduled = [{ body: "scheduled" }, { body: "cancelled" }, { body: "cancelled later" }];
  const [, cancelled, cancelledLater] = await work.sender.scheduleMessages(scheduled, new Date(Date.now() + 2 * HOUR));
  await work.sender.cancelScheduledMessages(cancelled);
  await work.send({ body: large });

  const emptied = await before.queue({
    requiresDuplicateDetection: true,
    authorizationRules: [
      { claimType: "SharedAccessKey", keyName: "app", accessRights: ["Send"], primaryKey: key, secondaryKey: key },
    ],
  });
  await emptied.send({ body: "first", messageId: "seen" });
  await emptied.take(1);

  const sessions = await before.queue({ requiresSession: true, enablePartitioning: true });
  for (const body of range(8)) await sessions.send({ body, sessionId: `s${body % 4}` });
  await (await sessions.session("s1")).setSessionState({ step: 3 });

  const topic = await before.topic();
  const rule = { name: "big", filter: { sqlExpression: "n > 1" }, action: { sqlExpression: "SET big = TRUE" } };
  const [all, big] = [await topic.subscription(), await topic.subscription({ defaultRuleOptions: rule })];
  await topic.send(...range(3).map((n) => ({ body: n, applicationProperties: { n } })));
  await all.take(1);

  const deleted = await before.queue();
  await deleted.send("gone");
  await before.admin.deleteQueue(deleted.name);
  const countsBefore = await work.counts();
  await before.close();

  await server.stop(signal);
  await server.restart();
  const bus = new Bus(server);
  onTestFinished(() => bus.close());

  const queue = new Queue(bus, work.name);
  expect(await bus.admin.getQueue(work.name)).toMatchObject({ maxDeliveryCount: 7 });
  expect(await queue.counts()).toMatchObject({ ...countsBefore, accessedAt: expect.any(Date) });
  await expectRefusal(queue.receiver().renewMessageLock(locked), "MessageLockLost");
  expect(await queue.takeDeadLetters(1)).toMatchObject([{ body: "dead", deadLetterReason: "bad" }]);
  await queue.sender.cancelScheduledMessages(cancelledLater);

  const app = bus.newClient({}, bus.connectionStringFor("app", key)).createSender(emptied.name);
  await app.sendMessages([{ body: "repeat", messageId: "seen" }, { body: "second" }]);
  const [second, ...others] = await new Queue(bus, emptied.name).peekAll();
  expect([second.body, Number(second.sequenceNumber), others]).toEqual(["second", 2, []]);

  const session = await new Queue(bus, sessions.name).session("s1");
  expect([await session.getSessionState(), bodies(await take(session, 2))]).toEqual([{ step: 3 }, [1, 5]]);

  await new Topic(bus, topic.name).send({ body: 9, applicationProperties: { n: 9 } });
  expect(bodies(await new Readable(bus, all.name, topic.name).take(3))).toEqual([1, 2, 9]);
  expect(await new Readable(bus, big.name, topic.name).peekAll()).toMatchObject(
    [2, 9].map((body) => ({ body, applicationProperties: { big: true } })),
  );
  expect(await bus.admin.queueExists(deleted.name)).toBe(false);

  await fetch(server.url("/$dev/clock"), { method: "POST", body: JSON.stringify({ advanceMs: 3 * HOUR }) });
  const after = queue.receiver();
  expect(await take(after, 2)).toMatchObject([
    { body: "abandoned", deliveryCount: 1, applicationProperties: { attempt: 1 } },
    { body: "locked", deliveryCount: 0, sequenceNumber: locked.sequenceNumber },
  ]);
  expect(large.equals((await takeOne(after)).body)).toBe(true);
  expect((await takeOne(after)).body).toBe("scheduled");
  expect(bodies(await after.receiveDeferredMessages(deferred.sequenceNumber as Long))).toEqual(["deferred"]);
  await queue.expectCounts({ totalMessageCount: 5 });
});
