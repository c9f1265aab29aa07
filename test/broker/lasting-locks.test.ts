import { describe, expect, test, vi } from "vitest";
import { encodeValue } from "../../src/messaging/storage/records.ts";
import type { FragmentAddress, Outcome, StoredMessage } from "../../src/model/commands.ts";
import { ABANDON, COMPLETE, MAIN, message, nameOf, Rig } from "./rig.ts";

const MINUTE_MS = 60_000;
const LOCK_LOST = [[0, { kind: "messageLockLost" }]];

/** Its clock moves only when the test says so. */
async function startRig(options: Parameters<typeof Rig.start>[0] = {}) {
  const rig = await Rig.start(options);
  const startMs = rig.now();
  vi.spyOn(rig.runtime.messageClock, "nowMs").mockImplementation(() => startMs + rig.runtime.clockOffsetMs);
  return rig;
}

async function filled(rig: Rig, names: string[], sessionId?: string) {
  const queue = rig.queue("q", { requiresSession: sessionId !== undefined, lockDurationMs: MINUTE_MS });
  await rig.run(queue, "send", { messages: names.map((name) => message(name, { sessionId })) });
  return queue;
}

const settle = (rig: Rig, queue: FragmentAddress, locks: StoredMessage[], outcome: Outcome = COMPLETE) =>
  rig.run(queue, "settle", { source: MAIN, locks, outcome });

const lockRecords = async (rig: Rig) =>
  (await rig.store.load(0)).flatMap(({ records }) => records).filter(({ kind }) => kind.endsWith("Locks"));

const countsOf = (messages: StoredMessage[]) => messages.map((each) => [nameOf(each), each.deliveryCount]);

describe("a message's lock", () => {
  test("outlives a crash once it is 100 ms old, and a younger one ends without counting a delivery", async () => {
    const rig = await startRig();
    const queue = await filled(rig, ["old", "young"]);
    const old = await rig.take(queue, 1);
    await rig.age(queue);
    const young = await rig.take(queue, 1);

    await rig.load();
    expect(countsOf(await rig.take(queue, 2))).toEqual([["young", 0]]);
    expect(await settle(rig, queue, young)).toMatchObject(LOCK_LOST);
    expect(await settle(rig, queue, old)).toBeNull();
  });

  test("outlives a planned move at any age, and counts a delivery if it then runs out", async () => {
    const rig = await startRig();
    const queue = await filled(rig, ["a", "b"]);
    const [a] = await rig.take(queue, 2);

    await rig.move();
    expect(await rig.take(queue, 2)).toEqual([]);
    expect(await settle(rig, queue, [a!])).toBeNull();
    rig.advance(MINUTE_MS);
    await rig.stats(queue);
    expect(countsOf(await rig.take(queue, 2))).toEqual([["b", 1]]);
  });

  test("keeps its renewed time through a crash that follows at once", async () => {
    const rig = await startRig();
    const queue = await filled(rig, ["a"]);
    const locks = await rig.take(queue, 1);
    await rig.run(queue, "renewLocks", { source: MAIN, locks });
    await rig.load();
    rig.advance(MINUTE_MS - 1);
    await rig.run(queue, "renewLocks", { source: MAIN, locks });

    await rig.load();
    rig.advance(MINUTE_MS - 1);
    expect(await rig.take(queue, 1)).toEqual([]);
    await rig.age(queue);
    expect(countsOf(await rig.take(queue, 1))).toEqual([["a", 0]]);
  });

  test.each<Outcome>([ABANDON, { kind: "release" }, { ...ABANDON, kind: "defer" }, { ...ABANDON, kind: "deadLetter" }])(
    "does not come back after a $kind",
    async (outcome) => {
      const rig = await startRig();
      const queue = await filled(rig, [..."abcdefgh"]);
      const [a] = await rig.take(queue, 8);
      await rig.age(queue);
      await settle(rig, queue, [a!], outcome);

      await rig.load();
      expect(await settle(rig, queue, [a!])).toMatchObject(LOCK_LOST);
      expect((await rig.stats(queue)).locked).toBe(7);
    },
  );

  test("does not come back with a message that was received, deleted and put back", async () => {
    const rig = await startRig();
    const queue = await filled(rig, [..."abcdefgh"]);
    const [a] = await rig.take(queue, 8);
    await rig.age(queue);
    await settle(rig, queue, [a!]);
    await rig.run(queue, "putBack", { source: MAIN, messages: [a!] });

    await rig.load();
    expect((await rig.take(queue, 8)).map(nameOf)).toEqual(["a"]);
  });

  test("costs no write if it is settled soon", async () => {
    const rig = await startRig();
    const queue = await filled(rig, ["a", "b"]);
    await settle(rig, queue, await rig.take(queue, 2));
    await rig.age(queue);
    const kinds = rig.commits.flat().flatMap(({ putRecords }) => putRecords.map(({ kind }) => kind));
    expect(kinds).toContain("table");
    expect(kinds).not.toContain("messageLocks");
  });

  test("is one of 50,000 that are stored, recovered in short steps, and gone from the store once settled", async () => {
    const rig = await startRig({ cacheBytes: 16_000_000 });
    const queue = await filled(rig, ["first"]);
    const batch = Array.from({ length: 1_000 }, () => message("m"));
    for (let sent = 0; sent < 50; sent++) await rig.run(queue, "send", { messages: batch });
    const locks = await rig.take(queue, 50_001);
    await rig.move();

    await rig.load();
    expect((await rig.stats(queue)).locked).toBe(50_001);
    expect(Math.max(...rig.steps)).toBeLessThan(15_000);
    while (locks.length > 0) expect(await settle(rig, queue, locks.splice(0, 1_000))).toBeNull();
    expect(await lockRecords(rig)).toEqual([]);
  });

  test.each([
    ["an embedded server stops", { isEmbedded: true }, (rig: Rig) => rig.load()],
    ["the last node of a unit stops", {}, (rig: Rig) => rig.move(0, false)],
  ])("ends with all connections when %s", async (_, options, stop) => {
    const rig = await startRig(options);
    const queue = await filled(rig, ["a"]);
    await rig.take(queue, 1);
    await rig.age(queue);
    await stop(rig);
    expect(await lockRecords(rig)).toEqual([]);
    expect(countsOf(await rig.take(queue, 1))).toEqual([["a", 0]]);
  });

  test("is taken once by a gateway of version 1 that asks again for a deferred message after a crash", async () => {
    const rig = await startRig();
    const entity = await filled(rig, ["a"]);
    await settle(rig, entity, await rig.take(entity, 1), { ...ABANDON, kind: "defer" });
    const command = {
      kind: "receiveDeferred",
      entity,
      source: MAIN,
      sequences: [1],
      session: null,
      holder: "old",
    } as const;
    const first = await rig.numbered(0, "gateway", 1, command);
    await rig.load();
    expect(first.ok).toBe(true);
    expect(await rig.numbered(0, "gateway", 1, command)).toEqual(first);
  });

  test("is renewed by writing a few kilobytes, however long the names of its neighbours' holders are", async () => {
    const rig = await startRig();
    const queue = await filled(rig, Array(300).fill("m"));
    const locks = [];
    for (let holder = 0; holder < 100; holder++)
      locks.push(...(await rig.take(queue, 3, { holder: `${holder}`.repeat(150) })));
    await rig.age(queue);
    await rig.run(queue, "renewLocks", { source: MAIN, locks: locks.slice(100, 101) });
    const written = rig.commits
      .at(-1)!
      .flatMap(({ putRecords }) => putRecords)
      .filter(({ kind }) => kind === "messageLocks");
    expect(written.map(({ value }) => value.length < 5_000)).toEqual([true]);
    await rig.load();
    expect((await rig.peekAll(queue)).at(-1)).toMatchObject({ lockHolder: "99".repeat(150) });
  });

  test("is passed over in short steps by the next owner's receivers, however many there are", async () => {
    const rig = await startRig({ cacheBytes: 2 ** 24, stepLimits: { rows: 100, bytes: 65_536, pageBytes: 3_800 } });
    const names = Array.from({ length: 1_001 }, (_, index) => `m${index}`);
    const queue = await filled(rig, names);
    for (let held = 0; held < 1_000; ) held += (await rig.take(queue, 1_000 - held)).length;
    await rig.move();
    await rig.peekAll(queue);
    rig.steps.length = 0;
    expect((await rig.take(queue, 1)).map(nameOf)).toEqual(["m1000"]);
    expect(Math.max(...rig.steps)).toBeLessThan(300);
  });

  test("that version 1 handed over outlives a crash that follows", async () => {
    const rig = await startRig();
    const queue = await filled(rig, ["a"]);
    const [a] = await rig.take(queue, 1);
    const locks = { queueId: "main", sessions: [], messages: [[a!.sequence, a!.lockNonce, "old", a!.lockedUntilMs]] };
    vi.spyOn(rig.broker, "handOver").mockResolvedValue(encodeValue([[`${queue.entityId}.0`, [locks]]]));
    await rig.move();
    await rig.stats(queue);

    await rig.load();
    expect(await settle(rig, queue, [a!])).toBeNull();
  });
});

describe("a session's lock", () => {
  async function held() {
    const rig = await startRig();
    const queue = await filled(rig, [..."abcd"], "s");
    const wants = (await rig.run(queue, "acceptSession", { source: MAIN, sessionId: null, holder: "rig" }))!;
    const take = (count: number, received: StoredMessage[]) =>
      rig.take(queue, count, { wants }, { sessionReceived: received.length, sessionLocks: received });
    return { rig, queue, wants, take };
  }

  test("outlives a crash, with the locks of all that its gateway has received, stored or not", async () => {
    const { rig, queue, take } = await held();
    const stored = await take(1, []);
    await rig.age(queue);
    const received = [...stored, ...(await take(2, stored))];

    await rig.load();
    await expect(rig.run(queue, "acceptSession", { source: MAIN, sessionId: "s", holder: "" })).rejects.toMatchObject({
      kind: "sessionCannotBeLocked",
    });
    expect((await take(5, received)).map(nameOf)).toEqual(["d"]);
    expect(await settle(rig, queue, received)).toBeNull();
  });

  test.each([
    ["was lost", []],
    ["was stored", ["b"]],
  ])("leaves one delivery in the trace of a message that its gateway reports, whose event %s", async (_, later) => {
    const rig = await startRig({ defaultHistoryMs: MINUTE_MS });
    const queue = await filled(rig, ["a"], "s");
    const wants = (await rig.run(queue, "acceptSession", { source: MAIN, sessionId: null, holder: "rig" }))!;
    const received = await rig.take(queue, 1, { wants });
    for (const name of later) await rig.run(queue, "send", { messages: [message(name, { sessionId: "other" })] });
    const story = async () =>
      (await rig.run(queue, "trace", { id: "a", fields: ["messageId"], limit: 9 })).events.map(({ kind }) => kind);

    await rig.load();
    expect(await story()).toEqual(later.length === 0 ? ["sent"] : ["sent", "delivered"]);
    await rig.take(queue, 0, { wants }, { sessionReceived: 1, sessionLocks: received });
    expect(await settle(rig, queue, received)).toBeNull();
    expect(await story()).toEqual(["sent", "delivered", "completed"]);
  });

  test("does not take its gateway's word for a message that was abandoned since", async () => {
    const { rig, queue, take } = await held();
    const received = await take(2, []);
    await settle(rig, queue, [received[0]!], ABANDON);

    await rig.load();
    expect(countsOf(await take(2, received))).toEqual([
      ["a", 1],
      ["c", 0],
    ]);
  });

  test.each(["a crash", "a new connection"])("repeats in order the pushes that were lost before %s", async (when) => {
    const { rig, queue, take } = await held();
    const [a] = await take(3, []);
    await rig.age(queue);
    if (when === "a crash") await rig.load();
    expect(countsOf(await take(5, [a!]))).toEqual([..."bcd"].map((name) => [name, 0]));
  });

  test("ends, so that order is kept, if its gateway cannot name what it has received", async () => {
    const { rig, queue, wants, take } = await held();
    await take(2, []);
    await rig.load();
    await expect(rig.take(queue, 1, { wants }, { sessionReceived: 2 })).rejects.toMatchObject({
      kind: "sessionLockLost",
    });
    const next = (await rig.run(queue, "acceptSession", { source: MAIN, sessionId: "s", holder: "rig" }))!;
    expect((await rig.take(queue, 5, { wants: next })).map(nameOf)).toEqual([..."abcd"]);
  });

  test("is gone from the store once it is released, or its queue is deleted", async () => {
    const { rig, queue, wants, take } = await held();
    await take(2, []);
    await rig.age(queue);
    expect(await lockRecords(rig)).toHaveLength(2);
    await rig.run(queue, "releaseSession", { source: MAIN, session: wants });
    expect(await lockRecords(rig)).toEqual([]);

    await rig.run(queue, "acceptSession", { source: MAIN, sessionId: "s", holder: "rig" });
    await rig.delete(queue);
    expect(await lockRecords(rig)).toEqual([]);
  });

  test("keeps a message that it holds from expiring before its gateway has reported it", async () => {
    const rig = await startRig();
    const queue = rig.queue("q", { requiresSession: true });
    const messages = [message("a", { sessionId: "s", timeToLiveMs: 2_000 }), message("b", { sessionId: "s" })];
    await rig.run(queue, "send", { messages });
    const wants = (await rig.run(queue, "acceptSession", { source: MAIN, sessionId: "s", holder: "rig" }))!;
    const received = await rig.take(queue, 1, { wants });
    rig.broker.drop(0);
    rig.advance(3_000);
    await rig.load();
    await rig.age(queue);

    expect((await rig.take(queue, 5, { wants }, { sessionReceived: 1, sessionLocks: received })).map(nameOf)).toEqual([
      "b",
    ]);
    expect(await settle(rig, queue, received)).toBeNull();
  });

  test("is taken once by a gateway of version 1 that sends its request again after a crash", async () => {
    const rig = await startRig();
    const entity = await filled(rig, ["a"], "s");
    const accept = { kind: "acceptSession", entity, source: MAIN, sessionId: "s", holder: "old" } as const;
    const first = await rig.numbered(0, "gateway", 1, accept);
    await rig.load();
    expect(first.ok).toBe(true);
    expect(await rig.numbered(0, "gateway", 1, accept)).toEqual(first);
  });
});

describe("the idle time of auto-delete", () => {
  const idleMs = async (rig: Rig, entity: FragmentAddress) => rig.now() - (await rig.stats(entity)).idleSinceMs;
  const settings = { autoDeleteOnIdleMs: 60 * MINUTE_MS };

  test.each(["queue", "topic"])("of a %s survives a move, and a crash to within a minute", async (kind) => {
    const rig = await startRig();
    const entity = kind === "queue" ? rig.queue("q", settings) : rig.topic("t", { a: {} }, settings);
    await rig.stats(entity);
    rig.advance(30_000);
    await rig.move();
    expect(await idleMs(rig, entity)).toBe(30_000);

    rig.advance(MINUTE_MS);
    await rig.stats(entity);
    rig.advance(10_000);
    await rig.load();
    expect(await idleMs(rig, entity)).toBe(90_000);
  });

  test("does not grow while there is no owner, and does not outlast a use", async () => {
    const rig = await startRig();
    const queue = rig.queue("q", settings);
    await rig.stats(queue);
    rig.advance(MINUTE_MS);
    await rig.stats(queue);
    rig.broker.drop(0);
    rig.advance(600 * MINUTE_MS);
    await rig.load();
    expect(await idleMs(rig, queue)).toBe(MINUTE_MS);

    await rig.run(queue, "send", { messages: [message("a")] });
    await rig.load();
    expect(await idleMs(rig, queue)).toBe(0);
  });
});

test("a container says nothing while its lease is in doubt, and goes on when it is renewed", async () => {
  const rig = await startRig();
  const queue = await filled(rig, ["a"]);
  const asked = vi.spyOn(rig, "leaseState", "get").mockReturnValue("inDoubt");
  const heardBefore = rig.heard.length;
  const taking = rig.take(queue, 1);
  await expect.poll(() => asked.mock.calls.length).toBeGreaterThan(3);
  expect(rig.heard).toHaveLength(heardBefore);

  asked.mockRestore();
  expect((await taking).map(nameOf)).toEqual(["a"]);
  expect(rig.losses).toEqual([]);
});
