/** What one namespace can take of a broker from the others, told by what each commit holds. */
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { MemoryCache } from "../../src/broker/memory-cache.ts";
import type { Cached } from "../../src/messaging/storage/cache.ts";
import type { FragmentAddress } from "../../src/model/commands.ts";
import { COMPLETE, MAIN, message, nameOf, Rig } from "./rig.ts";

const MIB = 1024 * 1024;
const LARGE = 200_000;

/** Two flooded queues in two containers, and a disk that the test can stop. */
async function setUp({ hasNeighbour = true } = {}) {
  const rig = await Rig.start();
  const flooded = [rig.queue("a", {}, 0, "flood"), rig.queue("b", { maxMessageSizeInKilobytes: 20_000 }, 1, "flood")];
  const quiet = rig.queue("quiet", {}, 0, "quiet");
  for (const entity of hasNeighbour ? [...flooded, quiet] : flooded) await rig.run(entity, "sync", {});
  rig.commits.length = 0;
  const bytesOf = (writes: Rig["commits"][number], namespace: string) =>
    writes
      .filter((scope) => scope.namespace === namespace)
      .flatMap(({ putChunks }) => putChunks.flatMap(({ pieces }) => pieces))
      .reduce((sum, { length }) => sum + length, 0);

  let stopped = Promise.resolve();
  let underWayBytes = 0;
  const seen = { mostUnderWayBytes: 0 };
  rig.aroundCommit = async (commit) => {
    const bytes = bytesOf(rig.commits.at(-1)!, "flood");
    underWayBytes += bytes;
    seen.mostUnderWayBytes = Math.max(seen.mostUnderWayBytes, underWayBytes);
    await stopped;
    return commit().finally(() => (underWayBytes -= bytes));
  };
  const stopDisk = () => {
    let start!: () => void;
    stopped = new Promise((resolve) => (start = resolve));
    return start;
  };
  const send = (entity: FragmentAddress, name: string, padTo = LARGE) =>
    rig.run(entity, "send", { messages: [message(name, { padTo })] });
  const flood = (entity: FragmentAddress, count = 40) =>
    Promise.all(Array.from({ length: count }, (_, index) => send(entity, String(index))));
  const commitWith = (namespace: string) => rig.commits.findIndex((writes) => bytesOf(writes, namespace) > 0);
  return { rig, flooded, quiet, seen, stopDisk, send, flood, commitWith };
}

test("a flood has about 512 KiB on its way to the disk, over all containers, and loses neither order nor a message", async () => {
  const { rig, flooded, seen, flood } = await setUp();
  await Promise.all(flooded.map((entity) => flood(entity)));
  expect(seen.mostUnderWayBytes).toBeGreaterThan(MIB / 2);
  expect(seen.mostUnderWayBytes).toBeLessThan(MIB / 2 + LARGE + 1_000);
  for (const entity of flooded) {
    expect((await rig.peekAll(entity)).map(nameOf)).toEqual(Array.from({ length: 40 }, (_, index) => String(index)));
  }
});

test("a namespace that has the store to itself is not held back", async () => {
  const { flooded, seen, flood } = await setUp({ hasNeighbour: false });
  await Promise.all(flooded.map((entity) => flood(entity)));
  expect(seen.mostUnderWayBytes).toBeGreaterThan(4 * MIB);
});

test("a quiet namespace's send is in the very next commit of a flooded container", async () => {
  const { flooded, quiet, stopDisk, send, flood, commitWith } = await setUp();
  const startDisk = stopDisk();
  const flooding = flood(flooded[0]!);
  await setImmediate();
  const sent = send(quiet, "quiet");
  startDisk();
  await Promise.all([flooding, sent]);
  expect([commitWith("flood"), commitWith("quiet")]).toEqual([0, 1]);
});

test("the flooded namespace's own queues take turns", async () => {
  const { flooded, send, flood } = await setUp();
  const order: string[] = [];
  await Promise.all([
    flood(flooded[0]!).then(() => order.push("flood")),
    send(flooded[1]!, "one").then(() => order.push("one")),
  ]);
  expect(order).toEqual(["one", "flood"]);
});

test("renewals, settlements and small sends do not wait for their namespace's share", async () => {
  const { rig, flooded, stopDisk, send, flood } = await setUp();
  const [busy, other] = flooded as [FragmentAddress, FragmentAddress];
  await send(other, "held", 0);
  const locks = await rig.take(other, 1);
  const startDisk = stopDisk();
  const flooding = flood(busy);
  await setImmediate();
  rig.aroundCommit = (commit) => commit();
  await rig.run(other, "renewLocks", { source: MAIN, locks });
  expect(await rig.run(other, "settle", { source: MAIN, locks, outcome: COMPLETE })).toBeNull();
  await send(other, "small", 1_000);
  startDisk();
  await flooding;
});

test("messages that take several commits are written one piece at a time", async () => {
  const { rig, flooded, seen, send } = await setUp();
  const second = rig.queue("c", { maxMessageSizeInKilobytes: 20_000 }, 0, "flood");
  await Promise.all([flooded[1]!, second].map((entity) => send(entity, "huge", 9 * MIB)));
  expect(seen.mostUnderWayBytes).toBeLessThan(2.1 * MIB);
});

test("a container that is lost gives its room back", async () => {
  const { rig, flooded, stopDisk, send, flood } = await setUp();
  stopDisk();
  void flood(flooded[0]!);
  await setImmediate();
  rig.aroundCommit = (commit) => commit();
  const sent = send(flooded[1]!, "waits");
  rig.broker.drop(0);
  await sent;
  expect((await rig.stats(flooded[1]!)).active).toBe(1);
});

test("the cache makes room at the cost of the namespace that holds most", () => {
  const cache = new MemoryCache(1_000);
  const evicted: string[] = [];
  const admit = (namespace: string, index: number) => {
    const cached = { isEvictable: true, evict: () => void evicted.push(`${namespace} ${index}`) } as Cached;
    cache.of(namespace).admit(cached, 100);
    cache.trim();
  };
  for (let index = 0; index < 3; index++) admit("quiet", index);
  for (let index = 0; index < 100; index++) admit("flood", index);
  expect(evicted).toEqual(Array.from({ length: 94 }, (_, index) => `flood ${index}`));
  expect(cache.bytes).toBe(900);
});
