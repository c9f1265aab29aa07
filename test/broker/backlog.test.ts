import { describe, expect, test } from "vitest";
import { textPatch } from "../../src/message/index.ts";
import { STEP_LIMITS } from "../../src/messaging/budget.ts";
import type { FragmentAddress, Outcome } from "../../src/model/commands.ts";
import { unwrap } from "../../src/model/errors.ts";
import type { QueueSettings } from "../../src/model/setting-table.ts";
import { TINY_STEPS } from "../faults/simulation/step-watch.ts";
import { COMPLETE, DEAD_LETTERS, MAIN, message, nameOf, Rig } from "./rig.ts";

const HOUR_MS = 3_600_000;
const KIB = 1024;
const DESCRIBED: Outcome = { kind: "deadLetter", patch: textPatch([["DeadLetterErrorDescription", "x".repeat(400)]]) };

const range = (count: number) => Array.from({ length: count }, (_, index) => index);
/** A shuffle of the numbers below 10^6. */
const scrambled = (number: number) => (number * 618_033) % 1_000_000;

async function fill(
  rig: Rig,
  queue: FragmentAddress,
  count: number,
  optionsOf: (index: number) => object = () => ({}),
) {
  for (let first = 0; first < count; first += 1_000) {
    const messages = range(Math.min(1_000, count - first)).map((index) =>
      message(`m${first + index}`, optionsOf(first + index)),
    );
    await rig.run(queue, "send", { messages });
  }
}

async function readBytesOf(rig: Rig, work: () => Promise<unknown>) {
  const before = rig.readBytes;
  await work();
  return rig.readBytes - before;
}

const accept = async (rig: Rig, queue: FragmentAddress, sessionId: string | null) =>
  (await rig.run(queue, "acceptSession", { source: MAIN, sessionId, holder: "" }))!;

const peekOf = (more: object) =>
  ({ source: MAIN, fromSequence: 0, count: 1, sessionId: null, state: null, byOperator: false, ...more }) as const;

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

test("a backlog expires in steps of about a quarter of the budget", async () => {
  const rig = await Rig.start({ cacheBytes: 8_000_000 });
  const queue = rig.queue("q", { deadLetterOnExpiration: true });
  await fill(rig, queue, 10_000, () => ({ timeToLiveMs: HOUR_MS }));
  await rig.stats(queue);
  rig.advance(HOUR_MS);
  // What is due before a command is done in that command's step.
  await rig.stats(queue);
  rig.steps.length = 0;

  expect(await rig.take(queue, 1)).toEqual([]);
  expect((await rig.stats(queue)).deadLetter).toBe(10_000);
  expect(Math.max(...rig.steps)).toBeLessThan(STEP_LIMITS.rows / 2);
});

test("a receiver adds one piece at a time to the expiry of a backlog", async () => {
  const deliverySteps: number[] = [];
  const onStep = (kind: string, rows: number) => void (kind === "deliveries" && deliverySteps.push(rows));
  const rig = await Rig.start({ cacheBytes: 8_000_000, onStep });
  const queue = rig.queue("q", { deadLetterOnExpiration: true });
  await fill(rig, queue, 10_000, () => ({ timeToLiveMs: HOUR_MS }));
  await rig.stats(queue);
  rig.advance(HOUR_MS);

  expect(await rig.take(queue, 1)).toEqual([]);
  expect(Math.max(...deliverySteps)).toBeGreaterThan(0);
  expect(Math.max(...deliverySteps)).toBeLessThan(STEP_LIMITS.rows / 4);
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

describe("in steps of a few rows", () => {
  const start = () => Rig.start({ stepLimits: TINY_STEPS });
  const expectShortSteps = (rig: Rig) => expect(Math.max(...rig.steps)).toBeLessThanOrEqual(3 * TINY_STEPS.rows);

  test("a session's whole backlog expires with its first message, also across a crash and before a receiver", async () => {
    const rig = await start();
    const queue = rig.queue("q", { requiresSession: true, deadLetterOnExpiration: true });
    await fill(rig, queue, 301, (index) => ({
      sessionId: index < 300 ? "s" : "other",
      ...(index === 0 && { timeToLiveMs: HOUR_MS }),
    }));
    await rig.stats(queue);
    rig.steps.length = 0;
    rig.advance(HOUR_MS);
    await expect.poll(async () => (await rig.stats(queue)).deadLetter, { interval: 1 }).toBeGreaterThan(0);
    await rig.load();

    expect(await rig.take(queue, 10, { wants: await accept(rig, queue, "s") })).toEqual([]);
    expect(await rig.stats(queue)).toMatchObject({ active: 1, deadLetter: 300 });
    expectShortSteps(rig);
  });

  test("a message that is sent while its session is expiring does not go with it", async () => {
    const rig = await start();
    const queue = rig.queue("q", { requiresSession: true });
    await fill(rig, queue, 300, () => ({ sessionId: "s", timeToLiveMs: HOUR_MS }));
    rig.advance(HOUR_MS);
    await expect.poll(async () => (await rig.stats(queue)).active, { interval: 1 }).toBeLessThan(300);
    await rig.run(queue, "send", { messages: [message("fresh", { sessionId: "s" })] });

    expect((await rig.take(queue, 10, { wants: await accept(rig, queue, "s") })).map(nameOf)).toEqual(["fresh"]);
  });

  test("a send passes a search of its own queue", async () => {
    const rig = await start();
    const queue = rig.queue("q");
    await fill(rig, queue, 500);
    const search = rig.run(queue, "peek", peekOf({ sessionId: "none" }));
    const send = rig.run(queue, "send", { messages: [message("a")] });

    expect(await Promise.race([search.then(() => "search"), send.then(() => "send")])).toBe("send");
    expect(await search).toEqual([]);
  });

  test("a neighbour's schedule falls due while every commit is full of sends", async () => {
    const rig = await start();
    const [flooded, quiet] = [rig.queue("flooded"), rig.queue("quiet")];
    await rig.run(quiet, "send", { messages: [message("due", { scheduledAtMs: rig.now() + HOUR_MS })] });
    await rig.stats(flooded);
    let stored = 0;
    const messages = [message("filler", { padTo: 2 * TINY_STEPS.bytes })];
    const flood = range(300).map(() => rig.run(flooded, "send", { messages }).then(() => stored++));
    rig.advance(HOUR_MS);

    await expect.poll(async () => (await rig.stats(quiet)).active, { interval: 1 }).toBe(1);
    expect(stored).toBeLessThan(250);
    await Promise.all(flood);
  });

  test("scheduled messages become active in the order of their times", async () => {
    const rig = await start();
    const queue = rig.queue("q");
    const fromMs = Math.ceil(rig.now()) + HOUR_MS;
    await fill(rig, queue, 300, (index) => ({ scheduledAtMs: fromMs + (scrambled(index) % 100) }));
    await rig.stats(queue);
    rig.steps.length = 0;
    rig.advance(2 * HOUR_MS);

    await expect.poll(async () => (await rig.stats(queue)).active).toBe(300);
    expectShortSteps(rig);
    const byTime = range(300).sort((a, b) => (scrambled(a) % 100) - (scrambled(b) % 100));
    expect((await rig.peekAll(queue)).map(nameOf)).toEqual(byTime.map((index) => `m${index}`));
  });

  test("the next session is the free one whose oldest message has waited longest", async () => {
    const rig = await start();
    const queue = rig.queue("q", { requiresSession: true });
    await fill(rig, queue, 120, (index) => ({ sessionId: `s${index % 40}` }));
    const held = await accept(rig, queue, "s1");
    const order: string[] = [];
    for (const _ of range(60)) {
      const wants = await accept(rig, queue, null);
      const locks = await rig.take(queue, 1, { wants });
      await rig.run(queue, "settle", { source: MAIN, locks, outcome: COMPLETE });
      await rig.run(queue, "releaseSession", { source: MAIN, session: wants });
      order.push(nameOf(locks[0]!));
    }

    expect(order).toEqual(
      range(62)
        .filter((index) => index % 40 !== 1)
        .map((index) => `m${index}`),
    );
    await rig.run(queue, "releaseSession", { source: MAIN, session: held });
    expect((await accept(rig, queue, null)).sessionId).toBe("s1");
  });

  test("sessions are listed from far in, and a peek finds one session among the messages of a plain queue", async () => {
    const rig = await start();
    const [sessions, plain] = [rig.queue("sessions", { requiresSession: true }), rig.queue("plain")];
    const idOf = (index: number) => `s${String(index).padStart(3, "0")}`;
    for (const queue of [sessions, plain]) await fill(rig, queue, 200, (index) => ({ sessionId: idOf(index) }));
    await accept(rig, sessions, "s150-only-locked");
    rig.steps.length = 0;

    const page = await rig.run(sessions, "listSessions", { source: MAIN, updatedAfterMs: null, skip: 150, top: 3 });
    expect(page.map(({ sessionId }) => sessionId)).toEqual(["s150", "s150-only-locked", "s151"]);
    expect((await rig.run(plain, "peek", peekOf({ sessionId: "s199", count: 5 }))).map(nameOf)).toEqual(["m199"]);
    expectShortSteps(rig);
  });

  test("old message ids are forgotten, and leave the entity's size", async () => {
    const rig = await start();
    const queue = rig.queue("q", { requiresDuplicateDetection: true, duplicateDetectionWindowMs: HOUR_MS });
    await fill(rig, queue, 100);
    await rig.run(queue, "purge", {
      source: MAIN,
      state: "active",
      count: 100,
      enqueuedBeforeMs: 1e15,
      sessionId: null,
    });
    expect((await rig.stats(queue)).sizeBytes).toBe(range(100).reduce((sum, index) => sum + `m${index}`.length, 0));
    rig.steps.length = 0;
    rig.advance(2 * HOUR_MS);

    await expect.poll(async () => (await rig.stats(queue)).sizeBytes).toBe(0);
    expectShortSteps(rig);
  });

  test("a quiet queue is answered while its neighbour's backlog is still expiring", async () => {
    const rig = await start();
    const [deep, quiet] = [rig.queue("deep"), rig.queue("quiet")];
    await fill(rig, deep, 2_000, () => ({ timeToLiveMs: HOUR_MS }));
    await rig.stats(quiet);
    rig.advance(HOUR_MS);
    await rig.run(quiet, "send", { messages: [message("a")] });

    expect((await rig.take(quiet, 1)).map(nameOf)).toEqual(["a"]);
    expect((await rig.stats(deep)).active).toBeGreaterThan(1_000);
  });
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

test("a quiet queue's send waits for one step of a neighbour's expiry, and neither shares nor waits for the next", async () => {
  const rig = await Rig.start({ cacheBytes: 64_000_000 });
  const [expiring, quiet] = [rig.queue("expiring", { deadLetterOnExpiration: true }), rig.queue("quiet")];
  const send = () => rig.run(quiet, "send", { messages: [message("quiet")] });
  await fill(rig, expiring, 20_000, () => ({ timeToLiveMs: HOUR_MS }));
  await send();
  const before = rig.commits.length;
  const sent = new Promise((resolve) => {
    rig.aroundCommit = async (commit) => {
      // By the second commit, a whole step has run.
      if (rig.commits.length === before + 2) await Promise.resolve().then(() => resolve(send()));
      return commit();
    };
  });
  rig.advance(2 * HOUR_MS);
  await sent;
  expect(rig.commits.length).toBe(before + 3);
  await expect.poll(async () => (await rig.stats(expiring)).deadLetter, { timeout: 30_000 }).toBe(20_000);

  const writers = rig.commits
    .slice(before + 1, before + 4)
    .map((writes) =>
      [expiring, quiet].filter(({ entityId }) => writes.some(({ fragment }) => fragment.startsWith(`${entityId}.`))),
    );
  expect(writers).toEqual([[expiring], [quiet], [expiring]]);
});
