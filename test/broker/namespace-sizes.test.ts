import { expect, test } from "vitest";
import { NamespaceSizes } from "../../src/broker/namespace-sizes.ts";
import { COMPLETE, MAIN, message, Rig } from "./rig.ts";

const LIMIT = 10_000_000;

test("a namespace's room follows its entities' sizes through settling, expiry, a crash, a move and a deletion", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("queue", { requiresDuplicateDetection: true }, 1);
  const topic = rig.topic("topic", { a: {}, b: {} });
  const entities = new Set([queue, topic]);
  const send = async (name: string, timeToLiveMs?: number) => {
    for (const entity of entities)
      await rig.run(entity, "send", { messages: [message(name, { padTo: 5_000, timeToLiveMs })] });
  };
  const rooms = new Set<number>();
  const expectAgreement = async () => {
    const stats = await Promise.all([...entities].map((entity) => rig.stats(entity)));
    const room = stats.reduce((left, { sizeBytes }) => left - sizeBytes, LIMIT);
    expect(rig.broker.sizes.roomOf("default")).toBe(room);
    rooms.add(room);
  };
  await send("before the limit");
  rig.broker.sizes.setLimits([["default", LIMIT]]);
  await expectAgreement();
  await send("brief", 1_000);
  await expectAgreement();
  await rig.run(queue, "settle", { source: MAIN, locks: await rig.take(queue, 1), outcome: COMPLETE });
  await expectAgreement();
  rig.advance(2_000);
  await expect.poll(async () => (await rig.stats(queue)).active).toBe(0);
  await Promise.all([rig.load(0), rig.move(1)]);
  await expectAgreement();
  await rig.delete(topic);
  entities.delete(topic);
  await expectAgreement();
  expect(rooms.size).toBe(5);
});

test("a container counts once on every broker, while it has no owner and after it has a new one", () => {
  const brokers = [1, 2, 3].map(() => new NamespaceSizes());
  const [first, second, third] = brokers as [NamespaceSizes, NamespaceSizes, NamespaceSizes];
  for (const broker of brokers) {
    broker.setLimits([["shop", 1_000]]);
    broker.onNotableChange = () => brokers.map((other) => other.learn(broker.report()));
  }
  const rooms = () => brokers.map((broker) => broker.roomOf("shop"));
  first.load(1, () => [
    ["shop", 100],
    ["shop", 200],
    ["unlimited", 5_000],
  ]);
  second.load(2, () => [["shop", 50]]);
  expect(rooms()).toEqual([650, 650, 650]);
  first.grew(1, "shop", 9);
  expect(rooms()).toEqual([641, 650, 650]);
  first.grew(1, "shop", 1);
  expect(rooms()).toEqual([640, 640, 640]);
  first.unload(1);
  first.onNotableChange();
  expect(rooms()).toEqual([640, 640, 640]);
  third.load(1, () => [["shop", 310]]);
  expect(rooms()).toEqual([640, 640, 640]);
  expect(third.roomOf("unlimited")).toBe(Number.POSITIVE_INFINITY);
});
