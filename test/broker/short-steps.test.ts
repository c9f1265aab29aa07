import { describe, expect, test } from "vitest";
import { STEP_LIMITS } from "../../src/messaging/budget.ts";
import { TINY_STEPS } from "../faults/simulation/step-watch.ts";
import { accept, fill, HOUR_MS, peekOf, range, scrambled } from "./backlogs.ts";
import { COMPLETE, MAIN, message, nameOf, Rig } from "./rig.ts";

test("a backlog expires in steps of about a quarter of the budget", async () => {
  const rig = await Rig.start({ cacheBytes: 8_000_000 });
  const queue = rig.queue("q", { deadLetterOnExpiration: true });
  await fill(rig, queue, 10_000, () => ({ timeToLiveMs: HOUR_MS }));
  await rig.stats(queue);
  rig.steps.length = 0;
  rig.advance(HOUR_MS);
  // What is due before a command is done in that command's step, and the next step is long enough to keep up with it.
  await rig.stats(queue);
  expect(rig.steps.find((rows) => rows > 0)).toBeLessThan(STEP_LIMITS.rows / 2);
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
