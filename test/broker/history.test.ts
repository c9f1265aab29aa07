import { expect, test } from "vitest";
import type { FragmentAddress } from "../../src/model/commands.ts";
import type { KeptCursor } from "../../src/model/history.ts";
import { END_OF_TIME_MS } from "../../src/model/limits.ts";
import { HOUR, range } from "../support/bus.ts";
import { COMPLETE, MAIN, message, nameOf, Rig } from "./rig.ts";

const ON = { historyMs: HOUR };
const SMALL_STEPS = { rows: 100, bytes: 65_536, pageBytes: 400 };

const send = (rig: Rig, entity: FragmentAddress, names: string[], padTo = 0) =>
  rig.run(entity, "send", { messages: names.map((name) => message(name, { padTo })) });

async function story(rig: Rig, entity: FragmentAddress, id: string) {
  return (await rig.run(entity, "trace", { id, fields: ["messageId"], limit: 100 })).events.map(({ kind }) => kind);
}

async function consume(rig: Rig, entity: FragmentAddress, count: number) {
  for (let left = count; left > 0; ) {
    const locks = await rig.take(entity, Math.min(left, 200));
    await rig.run(entity, "settle", { source: MAIN, locks, outcome: COMPLETE });
    left -= locks.length;
  }
}

async function keptNames(rig: Rig, entity: FragmentAddress, sinceMs = 0) {
  const names: string[] = [];
  let cursor = null as KeptCursor | null;
  do {
    const page = await rig.run(entity, "readKept", { source: MAIN, sinceMs, untilMs: END_OF_TIME_MS, cursor });
    names.push(...page.messages.map(nameOf));
    cursor = page.next;
  } while (cursor !== null);
  return names;
}

/** All that the store has of an entity's packs and history. */
async function stored({ store }: Rig, { namespace, entityId }: FragmentAddress) {
  const scope = { namespace, fragment: `${entityId}.0` };
  const packs = (await store.readChunks(0, scope, range(200), 0)).filter((bytes) => bytes !== null);
  const history = (await store.readRange(0, scope, "history", "")).map(({ value }) => value);
  return { packs, history, has: (text: string) => [...packs, ...history].some((bytes) => bytes.includes(text)) };
}

test("with history off, nothing of it is written", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  await send(rig, queue, ["a"]);
  await consume(rig, queue, 1);
  const kinds = rig.commits.flat().flatMap(({ putRecords }) => putRecords.map(({ kind }) => kind));
  expect(kinds.filter((kind) => kind.startsWith("history"))).toEqual([]);
  expect((await stored(rig, queue)).packs).toEqual([]);
});

test("events outlive a kill and a move, and tell of a lock that ran out", async () => {
  const rig = await Rig.start({ defaultHistoryMs: HOUR });
  const queue = rig.queue("q", { lockDurationMs: 5_000 });
  await send(rig, queue, ["a"]);
  await rig.load();
  await rig.take(queue, 1);
  await rig.move();
  rig.advance(6_000);
  await rig.age(queue);
  await consume(rig, queue, 1);
  await rig.load();
  expect(await story(rig, queue, "a")).toEqual(["sent", "delivered", "lockLost", "delivered", "completed"]);
});

test("a lock that ended with its process is told as lost", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q", ON);
  await send(rig, queue, ["a"]);
  await rig.take(queue, 1);
  await send(rig, queue, ["b"]);
  await rig.load();
  await consume(rig, queue, 1);
  expect(await story(rig, queue, "a")).toEqual(["sent", "delivered", "lockLost", "delivered", "completed"]);
});

test("a request for a deferred message that is repeated is one delivery", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q", ON);
  await send(rig, queue, ["a"]);
  const locks = await rig.take(queue, 1);
  await rig.run(queue, "settle", { source: MAIN, locks, outcome: { kind: "defer", patch: [] } });
  const asked = { source: MAIN, sequences: [locks[0]!.sequence], session: null, holder: "rig", lockNonce: 7 };
  for (const _ of range(2)) await rig.run(queue, "receiveDeferred", asked);
  expect(await story(rig, queue, "a")).toEqual(["sent", "delivered", "deferred", "delivered"]);
});

test("a delivery does not wait for the commit of its event", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q", ON);
  await send(rig, queue, ["a"]);
  await rig.peekAll(queue);
  rig.aroundCommit = () => new Promise(() => {});
  expect((await rig.take(queue, 1)).map(nameOf)).toEqual(["a"]);
});

test("a load reads nothing of a long history and a trace little, and it all goes with age", async () => {
  const rig = await Rig.start({ stepLimits: SMALL_STEPS });
  const queue = rig.queue("q", ON);
  await send(rig, queue, ["first"]);
  const [first] = await rig.take(queue, 1);
  await rig.run(queue, "settle", { source: MAIN, locks: [first!], outcome: { kind: "defer", patch: [] } });
  let halfwayMs = 0;
  for (const round of range(24)) {
    rig.advance(1_000);
    if (round === 12) halfwayMs = Math.floor(rig.now());
    await send(
      rig,
      queue,
      range(100).map((n) => `m-${round}-${n}`),
    );
    await consume(rig, queue, 100);
  }
  await rig.run(queue, "intervene", { source: MAIN, sequences: [1], intervention: { kind: "delete" } });
  const { bytes } = await rig.run(queue, "historySummary", {});
  rig.readBytes = 0;
  await rig.load();
  expect(rig.readBytes).toBeLessThan(bytes / 20);
  expect(await story(rig, queue, "first")).toEqual(["sent", "delivered", "deferred", "purged"]);
  expect(rig.readBytes).toBeLessThan(bytes / 3);
  expect(await story(rig, queue, "m-17-42")).toEqual(["sent", "delivered", "completed"]);
  expect(await keptNames(rig, queue, halfwayMs)).toHaveLength(1_201);

  rig.advance(2 * HOUR);
  expect(await story(rig, queue, "m-17-42")).toEqual([]);
  await expect.poll(() => stored(rig, queue), { timeout: 10_000 }).toMatchObject({ packs: [], history: [] });
  expect(rig.losses).toEqual([]);
});

test("a history whose every message has a pack of its own is dropped in bounded steps", async () => {
  const rig = await Rig.start({ stepLimits: SMALL_STEPS, cacheBytes: 2 ** 24 });
  const queue = rig.queue("q", ON);
  for (const n of range(1_000)) await send(rig, queue, [`m-${n}`]);
  await consume(rig, queue, 1_000);
  await story(rig, queue, "m-0");
  rig.steps.length = 0;

  rig.advance(2 * HOUR);
  await expect.poll(() => stored(rig, queue), { timeout: 10_000 }).toMatchObject({ packs: [], history: [] });
  expect(Math.max(...rig.steps)).toBeLessThan(3 * SMALL_STEPS.rows);
});

test.each([
  ["expired", false],
  ["deadLettered", true],
])(
  "messages that outlive their first events are still traced when they are %s",
  async (kind, deadLetterOnExpiration) => {
    const rig = await Rig.start({ stepLimits: SMALL_STEPS });
    const queue = rig.queue("q", { ...ON, defaultTimeToLiveMs: 3 * HOUR, deadLetterOnExpiration });
    await send(
      rig,
      queue,
      range(1_000).map((n) => `m-${n}`),
    );
    rig.advance(2 * HOUR);
    await expect.poll(async () => (await stored(rig, queue)).history).toEqual([]);
    await rig.load();
    rig.steps.length = 0;

    rig.advance(HOUR);
    await expect.poll(() => story(rig, queue, "m-999"), { timeout: 10_000 }).toEqual([kind]);
    expect(await story(rig, queue, "m-0")).toEqual([kind]);
    expect(Math.max(...rig.steps)).toBeLessThan(3 * SMALL_STEPS.rows);
    expect(rig.losses).toEqual([]);
  },
);

test.each([true, false])("erasing leaves no byte in a shared pack (history was on when it came: %s)", async (wasOn) => {
  const rig = await Rig.start();
  const settings = { historyMs: wasOn ? HOUR : 0 };
  const queue = rig.queue("q", settings);
  await send(rig, queue, ["before", "top-secret", "after", "waits"]);
  const { entity } = (await rig.changesSince("default", queue.entityId)) as { entity: { settings: object } };
  Object.assign(entity, { version: 2, settings: { ...entity.settings, ...ON } });
  await rig.run({ ...queue, version: 2 }, "sync", {});
  const everything = { state: "active", enqueuedBeforeMs: END_OF_TIME_MS, sessionId: null } as const;
  await rig.run(queue, "purge", { source: MAIN, count: 3, ...everything });
  expect((await stored(rig, queue)).has("top-secret")).toBe(true);

  expect(await rig.run(queue, "erase", { messageId: "top-secret" })).toMatchObject({ kept: 1, waiting: 0 });
  await rig.load();
  expect((await stored(rig, queue)).has("top-secret")).toBe(false);
  expect(await keptNames(rig, queue)).toEqual(["before", "after"]);
  expect((await rig.peekAll(queue)).map(nameOf)).toEqual(["waits"]);
});

test.each([5, 15, 25])("erasing spares a message that a new subscription takes at its read number %i", async (read) => {
  const rig = await Rig.start({ stepLimits: SMALL_STEPS });
  const topic = rig.topic("t", { late: {} }, ON);
  const { entity, changes } = (await rig.changesSince("default", topic.entityId)) as {
    entity: object;
    changes: object[];
  };
  const heldBack = changes.splice(0);
  const later = range(1_000).map(() => message("later", { scheduledAtMs: rig.now() + HOUR }));
  await rig.run(topic, "send", {
    messages: [...later, message("due", { padTo: 20_000, scheduledAtMs: rig.now() + 60_000 })],
  });
  let reads = 0;
  rig.beforeRead = async () => {
    if (++reads !== read) return;
    changes.push(...heldBack);
    Object.assign(entity, { version: 2 });
    void rig.run({ ...topic, version: 2 }, "sync", {}).then(() => rig.advance(60_000));
  };

  expect(await rig.run(topic, "erase", { messageId: "due" })).toMatchObject({ waiting: 1 });
  await expect
    .poll(async () => (await rig.peekAll(topic, { ...MAIN, subscription: "late" })).map(nameOf))
    .toEqual(["due"]);
});

test("an id that too many messages share is refused before anything is erased", async () => {
  const rig = await Rig.start({ cacheBytes: 16_000_000 });
  const queue = rig.queue("q", ON);
  const messages = Array(1_001).fill(message("same"));
  for (const _ of range(100)) await rig.run(queue, "send", { messages });
  await expect(rig.run(queue, "erase", { messageId: "same" })).rejects.toMatchObject({ kind: "quotaExceeded" });
  expect(await story(rig, queue, "same")).toHaveLength(100);
});

test("a large kept message does not count toward the size, and gives way when the disk is short of room", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q", { ...ON, maxMessageSizeInKilobytes: 4096 });
  await send(rig, queue, ["large"], 3_000_000);
  await consume(rig, queue, 1);
  expect(await keptNames(rig, queue)).toEqual(["large"]);
  expect((await rig.stats(queue)).sizeBytes).toBe(0);
  Object.defineProperty(rig.store, "isShortOfRoom", { value: true });
  rig.advance(5_000);
  await expect.poll(() => stored(rig, queue)).toMatchObject({ packs: [], history: [] });
  expect((await rig.stats(queue)).sizeBytes).toBe(0);
});
