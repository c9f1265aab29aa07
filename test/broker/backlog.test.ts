import { describe, expect, test } from "vitest";
import { textPatch } from "../../src/message/index.ts";
import { STEP_LIMITS } from "../../src/messaging/budget.ts";
import type { Outcome } from "../../src/model/commands.ts";
import { unwrap } from "../../src/model/errors.ts";
import type { QueueSettings } from "../../src/model/setting-table.ts";
import { accept, fill, HOUR_MS, peekOf, range, scrambled } from "./backlogs.ts";
import { COMPLETE, DEAD_LETTERS, MAIN, message, nameOf, Rig } from "./rig.ts";

const KIB = 1024;
const DESCRIBED: Outcome = { kind: "deadLetter", patch: textPatch([["DeadLetterErrorDescription", "x".repeat(400)]]) };

async function readBytesOf(rig: Rig, work: () => Promise<unknown>) {
  const before = rig.readBytes;
  await work();
  return rig.readBytes - before;
}

interface Kind {
  readonly settings?: Partial<QueueSettings>;
  readonly optionsOf?: (index: number, nowMs: number) => object;
  readonly outcome?: Outcome;
}

const KINDS: Record<string, Kind> = {
  active: {},
  scheduled: { optionsOf: (index, nowMs) => ({ scheduledAtMs: nowMs + HOUR_MS + scrambled(index) }) },
  deferred: { outcome: { kind: "defer", patch: [] } },
  "dead-lettered": { outcome: DESCRIBED },
  "in 100 sessions": { settings: { requiresSession: true }, optionsOf: (index) => ({ sessionId: `s${index % 100}` }) },
  "in a session each": {
    settings: { requiresSession: true },
    optionsOf: (index) => ({ sessionId: `s${scrambled(index)}` }),
  },
};

test.each(Object.entries(KINDS))("a load reads a few kilobytes of 20,000 messages %s", async (_, kind) => {
  const rig = await Rig.start({ cacheBytes: 8_000_000 });
  const queue = rig.queue("q", kind.settings);
  await fill(rig, queue, 20_000, (index) => kind.optionsOf?.(index, rig.now()) ?? {});
  for (const _ of kind.outcome === undefined ? [] : range(20)) {
    await rig.run(queue, "settle", { source: MAIN, locks: await rig.take(queue, 1_000), outcome: kind.outcome! });
  }
  const { sizeBytes } = await rig.stats(queue);
  await rig.move();

  expect(await readBytesOf(rig, () => rig.load())).toBeLessThan(32 * KIB);
  const stats = await rig.stats(queue);
  expect([stats.active + stats.scheduled + stats.deadLetter, stats.sizeBytes]).toEqual([20_000, sizeBytes]);
});

describe("what is read follows the answer, and not the backlog", () => {
  test("for one of 250 interleaved sessions", async () => {
    const rig = await Rig.start();
    const queue = rig.queue("q", { requiresSession: true });
    await fill(rig, queue, 10_000, (index) => ({ sessionId: `s${index % 250}`, padTo: KIB }));
    await rig.load();
    const wants = await accept(rig, queue, "s7");

    const bytes = await readBytesOf(rig, async () => {
      expect((await rig.take(queue, 40, { wants })).map(nameOf)).toEqual(range(40).map((turn) => `m${7 + 250 * turn}`));
    });
    expect(bytes / 40).toBeLessThan(16 * KIB);
  });

  test("for a session's peek among scheduled messages", async () => {
    const rig = await Rig.start({ cacheBytes: 8_000_000 });
    const queue = rig.queue("q", { requiresSession: true });
    await fill(rig, queue, 20_000, (index) => ({
      sessionId: index < 19_999 ? "many" : "one",
      scheduledAtMs: rig.now() + HOUR_MS,
    }));
    await rig.load();

    const bytes = await readBytesOf(rig, async () => {
      expect((await rig.run(queue, "peek", peekOf({ sessionId: "one", count: 10 }))).map(nameOf)).toEqual(["m19999"]);
    });
    expect(bytes).toBeLessThan(64 * KIB);
  });

  test("for an active message behind dead letters", async () => {
    const rig = await Rig.start({ cacheBytes: 8_000_000 });
    const queue = rig.queue("q", { deadLetterOnExpiration: true });
    await fill(rig, queue, 20_000, (index) => (index < 19_999 ? { timeToLiveMs: HOUR_MS } : {}));
    rig.advance(HOUR_MS);
    await expect.poll(async () => (await rig.stats(queue)).active).toBe(1);
    await rig.load();

    const bytes = await readBytesOf(rig, async () =>
      expect((await rig.take(queue, 10)).map(nameOf)).toEqual(["m19999"]),
    );
    expect(bytes).toBeLessThan(32 * KIB);
  });
});

describe("in no order", () => {
  const sessionOf = (index: number) => ({ sessionId: `s${scrambled(index)}` });

  async function readsOf(rig: Rig, work: () => Promise<unknown>) {
    let reads = 0;
    rig.beforeRead = async () => void reads++;
    await work();
    return reads;
  }

  test("a burst of peeks shares its reads, and commits nothing", async () => {
    const rig = await Rig.start();
    const queue = rig.queue("q");
    await fill(rig, queue, 5_000);
    await rig.numbered(0, "gateway", 1, { kind: "stats", entity: queue, subscriptions: "all" });
    await rig.load();
    await rig.run(queue, "peek", peekOf({}));
    const commits = rig.commits.length;

    const reads = await readsOf(rig, async () => {
      const peek = (index: number) =>
        rig.numbered(
          0,
          "gateway",
          index + 2,
          { kind: "peek", entity: queue, ...peekOf({ fromSequence: 4_900 - 200 * index }) },
          1,
        );
      const names = (await Promise.all(range(20).map(peek))).map((reply) => nameOf(unwrap(reply)[0]));
      expect(names).toEqual(range(20).map((index) => `m${4_899 - 200 * index}`));
    });
    expect(reads).toBeLessThanOrEqual(3);
    expect(rig.commits.length).toBe(commits);
  });

  test("a send to a new session writes one page of the index", async () => {
    const rig = await Rig.start({ stepLimits: { ...STEP_LIMITS, pageBytes: 400 } });
    const queue = rig.queue("q", { requiresSession: true });
    await fill(rig, queue, 2_000, sessionOf);
    await accept(rig, queue, null);
    await rig.load();
    rig.commits.length = 0;

    for (const index of range(50)) await fill(rig, queue, 1, () => sessionOf(2_000 + index));
    await accept(rig, queue, null);
    const written = rig.commits.flat().flatMap(({ putRecords }) => putRecords);
    // A few split, which writes both halves and their parent.
    const pages = written.filter(({ key }) => key.startsWith("main/sessions/")).length;
    expect(pages).toBeGreaterThanOrEqual(50);
    expect(pages).toBeLessThan(90);
  });

  test("sessions that are accepted in turn share their reads", async () => {
    const rig = await Rig.start({ cacheBytes: 8_000_000 });
    const queue = rig.queue("q", { requiresSession: true });
    await fill(rig, queue, 5_000, sessionOf);
    await rig.load();

    const reads = await readsOf(rig, async () => {
      for (const index of range(30)) expect(await accept(rig, queue, null)).toMatchObject(sessionOf(index));
    });
    expect(reads).toBeLessThan(6);
  });
});

test("the packs that activation reads stay in the cache only if their schedule is short", async () => {
  const cachedAfterTen = async (cacheBytes: number) => {
    const rig = await Rig.start({ cacheBytes });
    const queue = rig.queue("q");
    const atMs = rig.now() + HOUR_MS;
    await fill(rig, queue, 3_000, (index) => ({ padTo: KIB, scheduledAtMs: index % 300 ? atMs + HOUR_MS : atMs }));
    await rig.load();
    rig.advance(HOUR_MS);
    await expect.poll(async () => (await rig.stats(queue)).active).toBe(10);
    return rig.broker.cachedBytes;
  };

  expect(await cachedAfterTen(300 * KIB)).toBeLessThan((await cachedAfterTen(8_000 * KIB)) - 10 * 7 * KIB);
});

test("a dead letter keeps its description through compaction and a restart", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  await fill(rig, queue, 1_000, () => ({ padTo: KIB }));
  await rig.run(queue, "settle", { source: MAIN, locks: await rig.take(queue, 1_000), outcome: DESCRIBED });
  const dead = await rig.take(queue, 1_000, { source: DEAD_LETTERS });
  await rig.run(queue, "settle", {
    source: DEAD_LETTERS,
    locks: dead.filter((_, index) => index % 100 > 0),
    outcome: COMPLETE,
  });
  rig.advance(5_000);

  await expect.poll(() => rig.storedBytes).toBe((await rig.stats(queue)).sizeBytes);
  await rig.load();
  const kept = dead.filter((_, index) => index % 100 === 0);
  expect((await rig.peekAll(queue, DEAD_LETTERS)).map(({ bytes }) => bytes)).toEqual(kept.map(({ bytes }) => bytes));
});

test("tiny patches are not compacted again and again", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  await fill(rig, queue, 4_000);
  const outcome = { kind: "defer", patch: textPatch([["n", "1"]]) } as const;
  await rig.run(queue, "settle", { source: MAIN, locks: await rig.take(queue, 4_000), outcome });
  const packs = [...rig.packBytes.keys()];
  rig.advance(5_000);

  expect(await rig.peekAll(queue)).toHaveLength(4_000);
  expect([...rig.packBytes.keys()]).toEqual(packs);
});

test("what is being read when its container goes does not stay in the cache", async () => {
  const rig = await Rig.start({ cacheBytes: 8_000_000 });
  const queue = rig.queue("q");
  await fill(rig, queue, 1);
  await rig.load();
  rig.beforeRead = async () => rig.broker.drop(0);
  const bytesBefore = rig.readBytes;
  void rig.take(queue, 1);

  await expect.poll(() => rig.readBytes).toBeGreaterThan(bytesBefore);
  expect(rig.broker.cachedBytes).toBe(0);
});

test("messages that arrive behind more than the cache holds do not push out those that are next", async () => {
  const rig = await Rig.start({ cacheBytes: 2_048 * KIB });
  const queue = rig.queue("q");
  const send = (round: number) =>
    rig.run(queue, "send", { messages: range(10).map((index) => message(`m${round}.${index}`, { padTo: 10 * KIB })) });
  for (const round of range(100)) await send(round);
  expect(rig.broker.cachedBytes).toBeLessThan(2_048 * KIB);

  const names: string[] = [];
  const take = async (count: number) => names.push(...(await rig.take(queue, count)).map(nameOf));
  expect(await readBytesOf(rig, () => take(100))).toBe(0);
  while (names.length < 1_000) await take(100);
  expect(names).toEqual(range(1_000).map((index) => `m${Math.floor(index / 10)}.${index % 10}`));
});
