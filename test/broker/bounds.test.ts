import { expect, test } from "vitest";
import type { FromBroker } from "../../src/model/broker-port.ts";
import { fragmentKey } from "../../src/model/commands.ts";
import { MAIN, message, nameOf, Rig } from "./rig.ts";

const MIB = 1024 * 1024;
const DAY_MS = 86_400_000;

const names = (count: number) => Array.from({ length: count }, (_, index) => `m${index}`);
const subscriptions = (count: number, settings = {}) => Object.fromEntries(names(count).map((id) => [id, settings]));
const recordsByCommit = (rig: Rig) => rig.commits.map((writes) => writes.flatMap(({ putRecords }) => putRecords));

test("small messages to a topic with many subscriptions do not make one huge commit", async () => {
  const rig = await Rig.start();
  const topic = rig.topic("t", subscriptions(500));
  await rig.stats(topic);
  const batch = names(50).map((name) => message(name));
  await Promise.all(names(24).map(() => rig.run(topic, "send", { messages: batch })));

  const sizes = recordsByCommit(rig).map((records) => records.reduce((sum, { value }) => sum + value.length, 0));
  expect(Math.max(...sizes)).toBeLessThan(10 * MIB);
  expect((await rig.stats(topic)).subscriptions[0]![1].active).toBe(1_200);
});

test("messages that expire in many subscriptions at once are dead-lettered a few thousand in a commit", async () => {
  const rig = await Rig.start();
  const topic = rig.topic("t", subscriptions(30, { deadLetterOnExpiration: true }));
  await rig.run(topic, "send", { messages: names(1_000).map((name) => message(name, { timeToLiveMs: 600_000 })) });
  await rig.stats(topic);
  rig.steps.length = 0;
  rig.advance(600_000);

  const deadLetters = async () => (await rig.stats(topic)).subscriptions.map(([, { deadLetter }]) => deadLetter);
  await expect.poll(deadLetters).toEqual(Array(30).fill(1_000));
  expect(Math.max(...rig.steps)).toBeLessThanOrEqual(10_000);
});

test("old message ids are forgotten even if the container never stays loaded for a whole window", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q", { requiresDuplicateDetection: true, duplicateDetectionWindowMs: 2.5 * DAY_MS });
  for (const name of names(5)) {
    rig.advance(DAY_MS);
    await rig.load();
    await rig.run(queue, "send", { messages: [message(name)] });
  }

  const remembered = await rig.store.readIds(0, { namespace: "default", fragment: fragmentKey(queue) }, names(5));
  expect([...remembered.keys()].sort()).toEqual(["m2", "m3", "m4"]);
});

test("a request for more deferred messages than fit in one reply is refused, and locks none", async () => {
  const rig = await Rig.start();
  const topic = rig.topic("t", { a: {} }, { maxMessageSizeInKilobytes: 102_400 });
  const source = { subscription: "a", subQueue: "main" } as const;
  const large = message("large", { padTo: 6 * MIB });
  await rig.run(topic, "send", { messages: Array(17).fill(large) });
  await rig.run(topic, "settle", {
    source,
    locks: await rig.take(topic, 17, { source }),
    outcome: { kind: "defer", patch: [] },
  });
  const ask = (count: number) => {
    const sequences = Array.from({ length: count }, (_, index) => index + 1);
    return rig
      .run(topic, "receiveDeferred", { source, sequences, session: null, holder: "" })
      .then(({ length }) => length);
  };

  await expect(ask(17)).rejects.toMatchObject({ kind: "quotaExceeded" });
  expect(await ask(16)).toBe(16);
});

test("sessions that set and read their state do not wait for one another's commits", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q", { requiresSession: true });
  const accept = (sessionId: string) => rig.run(queue, "acceptSession", { source: MAIN, sessionId, holder: "" });
  const sessions = await Promise.all(names(20).map(accept));
  const commitsBefore = rig.commits.length;
  const states = sessions.map((session) => {
    void rig.run(queue, "setSessionState", { source: MAIN, session: session!, state: Buffer.from(session!.sessionId) });
    return rig.run(queue, "getSessionState", { source: MAIN, session: session!, byOperator: false });
  });

  expect((await Promise.all(states)).map(String)).toEqual(names(20));
  expect(rig.commits.length - commitsBefore).toBe(1);
});

test("a state too large to keep in memory is read back as it was last set, though that is not yet stored", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q", { requiresSession: true });
  const session = (await rig.run(queue, "acceptSession", { source: MAIN, sessionId: "s", holder: "" }))!;
  const large = Buffer.alloc(100_000, "large");
  await rig.run(queue, "setSessionState", { source: MAIN, session, state: Buffer.from("small") });
  void rig.run(queue, "setSessionState", { source: MAIN, session, state: large });

  const state = await rig.run(queue, "getSessionState", { source: MAIN, session, byOperator: false });
  expect(state!.equals(large)).toBe(true);
});

test("a message larger than the cache reaches a receiver that lends credit for less time than a read takes", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  await rig.run(queue, "send", { messages: [message("large", { padTo: 200_000 })] });
  const target = { entity: queue, source: MAIN, wants: "messages", holder: "" } as const;
  const lend = (messageLimit: number) => {
    const limits = { messageLimit, byteLimit: MIB, drain: false, sessionReceived: 0 };
    rig.send({ kind: "demand", container: 0, demandId: 99, target, ...limits });
    return rig.next((m): m is FromBroker => m.kind === "push" || m.kind === "available");
  };
  rig.beforeRead = async () => void lend(0);

  expect(await lend(1)).toMatchObject({ kind: "available" });
  const answer = await lend(1);
  expect(answer.kind === "push" && answer.messages.map(nameOf)).toEqual(["large"]);
});

test("one message wakes a few of many idle receivers, and the others only while it is left waiting", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  const target = { entity: queue, source: MAIN, wants: "messages", holder: "" } as const;
  const limits = { messageLimit: 0, byteLimit: MIB, drain: false, sessionReceived: 0 };
  for (let demandId = 1_000; demandId < 1_200; demandId++)
    rig.send({ kind: "demand", container: 0, demandId, target, ...limits });
  const wakeUps = () => rig.heard.filter(({ kind }) => kind === "available").length;
  const first = rig.next((m): m is FromBroker => m.kind === "available");
  void rig.run(queue, "send", { messages: [message("a")] });

  await first;
  expect(wakeUps()).toBeLessThan(10);
  await expect.poll(wakeUps, { timeout: 10_000 }).toBe(200);
});
