import { expect, test } from "vitest";
import { textPatch } from "../../src/message/index.ts";
import type { FromBroker } from "../../src/model/broker-port.ts";
import { COMPLETE, DEAD_LETTERS, MAIN, message, nameOf, Rig } from "./rig.ts";

const MIB = 1024 * 1024;
const LOCK_MS = 60_000;

const names = (count: number) => Array.from({ length: count }, (_, index) => `m${index}`);
const subscriptions = (count: number) => Object.fromEntries(names(count).map((id) => [id, {}]));
const demand = {
  kind: "demand",
  container: 0,
  demandId: 99,
  byteLimit: MIB,
  drain: false,
  sessionReceived: 0,
} as const;

test("changed properties count toward the size, and pile up nothing however often they are changed", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  const sent = message("m");
  const patch = textPatch([["StackTrace", "x".repeat(4_000)]]);
  await rig.run(queue, "send", { messages: [sent] });
  for (const kind of ["abandon", "abandon", "deadLetter"] as const)
    await rig.run(queue, "settle", { source: MAIN, locks: await rig.take(queue, 1), outcome: { kind, patch } });

  expect((await rig.stats(queue)).sizeBytes - sent.length).toBeCloseTo(4_020, -2);
  const locks = await rig.take(queue, 1, { source: DEAD_LETTERS });
  await rig.run(queue, "settle", { source: DEAD_LETTERS, locks, outcome: COMPLETE });
  expect([(await rig.stats(queue)).sizeBytes, rig.storedBytes]).toEqual([0, 0]);
});

test("a batch whose copies would pass a topic's size is refused whole, and single sends stop at the size", async () => {
  const rig = await Rig.start();
  const topic = rig.topic("t", subscriptions(20), { maxSizeInMegabytes: 1 });
  const messages = names(100).map((name) => message(name, { padTo: 1_000 }));

  await expect(rig.run(topic, "send", { messages })).rejects.toMatchObject({ kind: "quotaExceeded" });
  await expect(rig.run(topic, "transact", { steps: [{ kind: "send", messages }] })).rejects.toMatchObject({
    kind: "quotaExceeded",
  });
  expect((await rig.stats(topic)).sizeBytes).toBe(0);
  expect((await rig.run(topic, "sendEach", { messages }))!.length).toBeGreaterThan(40);
  const { sizeBytes } = await rig.stats(topic);
  expect(MIB - sizeBytes).toBeGreaterThanOrEqual(0);
  expect(MIB - sizeBytes).toBeLessThan(20 * messages[99]!.length);
});

test("a lock that runs out is not counted if the way to its gateway had closed", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q", { maxDeliveryCount: 1, lockDurationMs: LOCK_MS });
  await rig.run(entity, "send", { messages: [message("unseen")] });
  await new Promise<void>((resolve) => {
    const channel = rig.broker.connect(({ kind }) => {
      if (kind !== "push") return;
      channel.close();
      resolve();
    });
    channel.send({ ...demand, messageLimit: 1, target: { entity, source: MAIN, wants: "messages", holder: "" } });
  });
  rig.advance(LOCK_MS);
  await rig.stats(entity);

  expect(await rig.take(entity, 1)).toMatchObject([{ deliveryCount: 0 }]);
  rig.advance(LOCK_MS);
  expect(await rig.stats(entity)).toMatchObject({ active: 0, deadLetter: 1 });
});

test("a session's lock that runs out is not counted against the messages that its gateway kept back", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q", { requiresSession: true, lockDurationMs: LOCK_MS });
  await rig.run(entity, "send", { messages: names(3).map((name) => message(name, { sessionId: "s" })) });
  const wants = (await rig.run(entity, "acceptSession", { source: MAIN, sessionId: "s", holder: "" }))!;
  const pushed = rig.next((m): m is FromBroker => m.kind === "push");
  rig.send({ ...demand, messageLimit: 3, target: { entity, source: MAIN, wants, holder: "" } });
  await pushed;
  rig.send({ ...demand, messageLimit: 3, target: null, keptFrom: 2 });
  rig.advance(LOCK_MS);

  expect((await rig.peekAll(entity)).map((each) => `${nameOf(each)} ${each.deliveryCount}`)).toEqual([
    "m0 1",
    "m1 0",
    "m2 0",
  ]);
});

test("nothing is pushed, or locked, while the way to the gateway has no room", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q");
  await rig.run(entity, "send", { messages: [message("a")] });
  const heard: string[] = [];
  let refusals = 0;
  let hasRoom = false;
  const channel = rig.broker.connect(
    ({ kind }) => heard.push(kind),
    () => hasRoom || refusals++ < 0,
  );
  channel.send({ ...demand, messageLimit: 1, target: { entity, source: MAIN, wants: "messages", holder: "" } });
  await expect.poll(() => refusals).toBeGreaterThan(1);

  expect([heard.includes("push"), (await rig.stats(entity)).locked]).toEqual([false, 0]);
  hasRoom = true;
  await expect.poll(() => heard).toContain("push");
});
