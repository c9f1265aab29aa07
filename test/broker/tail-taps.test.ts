import { expect, test } from "vitest";
import { TAPS } from "../../src/messaging/tail/tap.ts";
import type { FragmentAddress, Source } from "../../src/model/commands.ts";
import { END_OF_TIME_MS } from "../../src/model/limits.ts";
import { HOUR, range } from "../support/bus.ts";
import { COMPLETE, DEAD_LETTERS, MAIN, message, nameOf, Rig } from "./rig.ts";

const SMALL_STEPS = { rows: 100, bytes: 65_536, pageBytes: 400 };
const EVERYTHING = { state: "active", enqueuedBeforeMs: END_OF_TIME_MS, sessionId: null } as const;

const numbered = (count: number) => range(count).map(String);
const send = (rig: Rig, entity: FragmentAddress, names: string[], padTo = 0) =>
  rig.run(entity, "send", { messages: names.map((name) => message(name, { padTo })) });

async function consume(rig: Rig, entity: FragmentAddress, source: Source = MAIN) {
  for (;;) {
    const locks = await rig.take(entity, 200, { source });
    if (locks.length === 0) return;
    await rig.run(entity, "settle", { source, locks, outcome: COMPLETE });
  }
}

async function openTail(rig: Rig, entity: FragmentAddress, source: Source = MAIN, holder = "tail") {
  let { start: from } = await rig.run(entity, "openTap", { source, holder });
  return {
    /** As its gateway does, while it is there. */
    attach() {
      const target = { entity, source, wants: "arrivals", holder } as const;
      const limits = { messageLimit: 0, byteLimit: 0, drain: false, sessionReceived: 0 };
      rig.send({ kind: "demand", container: entity.container, demandId: 1_000_000, target, ...limits });
    },
    close: () => rig.run(entity, "closeTap", { source, holder }),
    async read() {
      const seen = { names: [] as string[], missed: 0 };
      for (;;) {
        const page = await rig.run(entity, "readTap", { source, holder, from });
        if (page === null) return null;
        seen.names.push(...page.messages.map(nameOf));
        seen.missed += page.missed;
        from = page.end;
        if (page.isAtEnd) return seen;
        await new Promise((resolve) => setImmediate(resolve));
      }
    },
  };
}

async function outlastLease(rig: Rig, entity: FragmentAddress) {
  for (const _ of range(TAPS.leaseChecks + 2)) {
    rig.advance(TAPS.checkMs);
    await rig.stats(entity);
    await rig.stats(entity);
  }
}

async function tapRecords({ store }: Rig, { namespace, entityId }: FragmentAddress) {
  const scope = { namespace, fragment: `${entityId}.0` };
  const records = await Promise.all(["table", "page"].map((kind) => store.readRange(0, scope, kind, "")));
  return records.flat().flatMap(({ key }) => (key.includes("/tap-") ? key : []));
}

async function expectNothingLeft(rig: Rig, entity: FragmentAddress) {
  await expect.poll(async () => [await tapRecords(rig, entity), rig.storedBytes]).toEqual([[], 0]);
  expect([(await rig.stats(entity)).sizeBytes, rig.losses]).toEqual([0, []]);
}

test("without a tail nothing is written for one", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  await send(rig, queue, ["a"]);
  await consume(rig, queue);
  expect(rig.commits.flat().flatMap(({ putRecords }) => putRecords.filter(({ key }) => key.includes("tap")))).toEqual(
    [],
  );
});

test.each(["load", "move"] as const)(
  "what has finished is read after a %s, by each tail, and then let go",
  async (how) => {
    const rig = await Rig.start({ stepLimits: SMALL_STEPS });
    const queue = rig.queue("q");
    const tails = [await openTail(rig, queue), await openTail(rig, queue, MAIN, "other")];
    await send(rig, queue, numbered(600));
    await consume(rig, queue);
    await rig[how]();
    // The new owner stores for them before it has heard from them.
    await send(rig, queue, ["later"]);
    await consume(rig, queue);
    expect((await rig.stats(queue)).sizeBytes).toBe(0);
    for (const tail of tails) {
      expect(await tail.read()).toEqual({ names: [...numbered(600), "later"], missed: 0 });
      expect(await tail.read()).toEqual({ names: [], missed: 0 });
      await rig[how]();
    }
    for (const tail of tails) await tail.close();
    await expectNothingLeft(rig, queue);
  },
);

test("a topic's messages outlive a crash though no subscription took them, and so do dead letters", async () => {
  const rig = await Rig.start();
  const [topic, queue] = [rig.topic("t", {}, { maxMessageSizeInKilobytes: 4096 }), rig.queue("q")];
  const [published, dead] = [await openTail(rig, topic), await openTail(rig, queue, DEAD_LETTERS)];
  await send(rig, topic, ["small"]);
  await send(rig, topic, ["large"], 3_000_000);
  await send(rig, queue, ["a", "b"]);
  const locks = (await rig.take(queue, 2)).reverse();
  await rig.run(queue, "settle", { source: MAIN, locks, outcome: { kind: "deadLetter", patch: [] } });
  await consume(rig, queue, DEAD_LETTERS);
  await rig.load();
  expect(await published.read()).toEqual({ names: ["small", "large"], missed: 0 });
  expect(await dead.read()).toEqual({ names: ["b", "a"], missed: 0 });
  await Promise.all([published.close(), dead.close()]);
  await expectNothingLeft(rig, topic);
});

test("a send does not wait while a tail's page is read from the store", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  const tail = await openTail(rig, queue);
  await send(rig, queue, ["a"]);
  await consume(rig, queue);
  await rig.load();
  let answer = () => {};
  const asked = new Promise<void>((resolve) => {
    rig.beforeRead = () =>
      new Promise((goOn) => {
        rig.beforeRead = async () => {};
        answer = goOn;
        resolve();
      });
  });
  const sending = asked.then(() => send(rig, queue, ["b"])).then(() => answer());
  expect((await Promise.all([tail.read(), sending]))[0]).toEqual({ names: ["a", "b"], missed: 0 });
});

test.each([
  ["its entity's size", false, 2],
  ["a megabyte while the disk is short of room", true, 1],
])("no more is kept than %s, and the rest are counted across a crash", async (_, isShortOfRoom, megabytes) => {
  const rig = await Rig.start();
  const queue = rig.queue("q", { maxSizeInMegabytes: 2 });
  Object.defineProperty(rig.store, "isShortOfRoom", { value: isShortOfRoom });
  const tail = await openTail(rig, queue);
  for (const name of numbered(30)) {
    await send(rig, queue, [name], 200_000);
    await consume(rig, queue);
  }
  await expect.poll(() => rig.storedBytes).toBeLessThanOrEqual(megabytes * 2 ** 20);
  await rig.load();
  const missed = 30 - 5 * megabytes;
  expect(await tail.read()).toEqual({ names: numbered(30).slice(missed), missed });
});

test("a tail that stops reading holds nothing after its lease, and is then told how many it missed", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  const tail = await openTail(rig, queue);
  tail.attach();
  await send(rig, queue, numbered(7));
  await consume(rig, queue);
  await outlastLease(rig, queue);
  await expect.poll(() => rig.storedBytes).toBe(0);
  expect(await tail.read()).toEqual({ names: [], missed: 7 });
  await send(rig, queue, ["again"]);
  expect(await tail.read()).toEqual({ names: ["again"], missed: 0 });
});

test("a tail whose gateway has gone is forgotten after its lease, but not when the clock is advanced", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  const tail = await openTail(rig, queue);
  await send(rig, queue, ["a"]);
  await consume(rig, queue);
  rig.advance(24 * HOUR);
  await rig.age(queue);
  expect(await tail.read()).toEqual({ names: ["a"], missed: 0 });
  await outlastLease(rig, queue);
  await expectNothingLeft(rig, queue);
  expect(await tail.read()).toBeNull();
});

test("a deleted subscription leaves nothing for its tail", async () => {
  const rig = await Rig.start({ stepLimits: SMALL_STEPS });
  const topic = rig.topic("t", { one: {} });
  await openTail(rig, topic, { ...MAIN, subscription: "one" });
  await send(rig, topic, numbered(300));
  const { entity, changes } = (await rig.changesSince("default", topic.entityId)) as never;
  changes.splice(0, 2, { part: "subscription", subscriptionId: "one", definition: null });
  Object.assign(entity, { version: 2 });
  await rig.run({ ...topic, version: 2 }, "sync", {});
  await expectNothingLeft(rig, topic);
});

test("a sub-queue takes a bounded number of tails", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  for (const holder of numbered(TAPS.mostReaders)) await openTail(rig, queue, MAIN, holder);
  await expect(openTail(rig, queue)).rejects.toMatchObject({ kind: "quotaExceeded" });
});

test.each([0, 200_000])("a message that is erased is not kept for a tail either (%i bytes)", async (padTo) => {
  const rig = await Rig.start();
  const queue = rig.queue("q", { historyMs: HOUR });
  const tail = await openTail(rig, queue);
  await send(rig, queue, ["before", "secret", "after"], padTo);
  await consume(rig, queue);
  expect(await rig.run(queue, "erase", { messageId: "secret" })).toMatchObject({ kept: 1, waiting: 0 });
  const scope = { namespace: "default", fragment: `${queue.entityId}.0` };
  expect((await rig.store.readChunks(0, scope, range(20), 0)).filter((pack) => pack?.includes("secret"))).toEqual([]);
  expect(await tail.read()).toEqual({ names: ["before", "after"], missed: 1 });
});

test.each(["was off", "is off", "has aged", "has aged to nothing"])(
  "erasing counts a waiting message that history has no trace of, since history %s",
  async (why) => {
    const rig = await Rig.start({ stepLimits: SMALL_STEPS });
    const queue = rig.queue("q", { historyMs: why.endsWith("off") ? 0 : HOUR });
    for (const names of [numbered(300), ["secret"], numbered(300), ["secret"]]) await send(rig, queue, names);
    if (why === "was off") {
      const { entity } = (await rig.changesSince("default", queue.entityId)) as never;
      Object.assign(entity, { version: 2, settings: { ...entity.settings, historyMs: HOUR } });
      await rig.run({ ...queue, version: 2 }, "sync", {});
    }
    rig.advance(2 * HOUR);
    await expect.poll(async () => (await rig.run(queue, "historySummary", {})).oldestAtMs).toBeNull();
    if (why !== "has aged to nothing") await send(rig, queue, ["new"]);
    expect(await rig.run(queue, "erase", { messageId: "secret" })).toEqual({ events: 0, kept: 0, waiting: 2 });
    expect((await rig.peekAll(queue)).map(nameOf).filter((name) => name === "secret")).toHaveLength(2);

    while ((await rig.peekAll(queue)).length > 0)
      await rig.run(queue, "purge", { source: MAIN, count: 20, ...EVERYTHING });
    const kept = why === "is off" ? 0 : 2;
    expect(await rig.run(queue, "erase", { messageId: "secret" })).toMatchObject({ kept, waiting: 0 });
  },
);
