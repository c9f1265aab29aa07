import { expect, test, vi } from "vitest";
import type { FromBroker } from "../../src/model/broker-port.ts";
import { ABANDON, COMPLETE, MAIN, message, nameOf, Rig } from "./rig.ts";

function holdCommits(rig: Rig) {
  const { promise, resolve } = gate();
  let reached = false;
  rig.aroundCommit = async (commit) => {
    reached = true;
    await promise;
    return commit();
  };
  return { release: resolve, reached: () => expect.poll(() => reached).toBe(true) };
}

function gate() {
  let resolve = () => {};
  const promise = new Promise<void>((done) => {
    resolve = done;
  });
  return { promise, resolve };
}

test("neither the acknowledgement nor the delivery of a send leaves before its commit", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  await rig.stats(queue);
  const commits = holdCommits(rig);
  let acknowledged = false;
  const sending = rig.run(queue, "send", { messages: [message("a")] }).then(() => {
    acknowledged = true;
  });
  await commits.reached();

  expect(await rig.take(queue, 10)).toEqual([]);
  expect(acknowledged).toBe(false);
  commits.release();
  await sending;
  expect((await rig.take(queue, 10)).map(nameOf)).toEqual(["a"]);
});

test("a command that is sent again after a commit of unknown outcome acts once and gets its first answer", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q");
  const command = {
    kind: "schedule",
    entity,
    messages: [message("a", { scheduledAtMs: rig.now() + 60_000 })],
  } as const;
  await rig.stats(entity);
  rig.aroundCommit = async (commit) => {
    await commit();
    throw new Error("The connection was cut.");
  };
  const firstAnswer = rig.numbered(0, "gateway", 1, command);
  await expect.poll(() => rig.losses.length).toBe(1);
  rig.aroundCommit = (commit) => commit();
  await rig.load();

  expect(await rig.numbered(0, "gateway", 1, command)).toEqual({ ok: true, value: [1] });
  expect(await firstAnswer).toEqual({ ok: true, value: [1] });
  expect((await rig.stats(entity)).scheduled).toBe(1);
});

test("a refusal is remembered, so that a resent command cannot succeed where it was refused", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q", { maxSizeInMegabytes: 1, maxMessageSizeInKilobytes: 1024 });
  await rig.run(entity, "send", { messages: [message("filler", { padTo: 1_000_000 })] });
  const command = { kind: "send", entity, messages: [message("late", { padTo: 100_000 })] } as const;
  const refusal = await rig.numbered(0, "gateway", 1, command);
  expect(refusal).toMatchObject({ error: { kind: "quotaExceeded" } });

  await rig.run(entity, "settle", { source: MAIN, locks: await rig.take(entity, 1), outcome: COMPLETE });
  await rig.load();
  expect(await rig.numbered(0, "gateway", 1, command)).toEqual(refusal);
  expect((await rig.stats(entity)).active).toBe(0);
});

test("a command out of turn is not applied, nor is one from a sender that was forgotten", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q");
  const command = { kind: "send", entity, messages: [message("a")] } as const;
  const answer = (kind: FromBroker["kind"]) => rig.next((m): m is FromBroker => m.kind === kind);
  const answers = Promise.all([answer("gap"), answer("senderForgotten")]);
  rig.send({ kind: "command", container: 0, senderId: "early", number: 2, confirmed: 0, command });
  rig.send({ kind: "command", container: 0, senderId: "old", number: 8, confirmed: 7, command });

  expect(await answers).toMatchObject([{ senderId: "early" }, { senderId: "old" }]);
  expect((await rig.stats(entity)).active).toBe(0);
});

test("a withheld command lets later ones pass, and acts once when it comes, also to the next owner", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q");
  const send = (name: string) => ({ kind: "send", entity, messages: [message(name)] }) as const;
  rig.send({ kind: "withheld", container: 0, senderId: "gateway", number: 1, confirmed: 0 });
  await rig.numbered(0, "gateway", 2, send("passes"));
  await rig.load();
  for (const _ of [1, 2]) await rig.numbered(0, "gateway", 1, send("withheld"));

  expect((await rig.peekAll(entity)).map(nameOf)).toEqual(["passes", "withheld"]);
});

test("an owner that has been fenced out answers nothing and unloads", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q");
  await rig.stats(entity);
  await rig.store.claim(0, "rival");
  const unloaded = rig.next((m): m is FromBroker => m.kind === "notServing");
  void rig.numbered(0, "gateway", 1, { kind: "send", entity, messages: [message("a")] });
  await unloaded;

  expect(rig.losses).toEqual(["fenced"]);
  expect(rig.heard.filter((m) => m.kind === "reply" && m.senderId === "gateway")).toEqual([]);
});

test("a command that crashes its container is refused when it comes again", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q");
  const command = { kind: "send", entity, messages: [null as never] } as const;
  await rig.stats(entity);
  void rig.numbered(0, "gateway", 1, command);
  await expect.poll(() => rig.losses.length).toBe(1);
  await rig.load();

  expect(await rig.numbered(0, "gateway", 1, command)).toMatchObject({ error: { kind: "internal" } });
  expect(rig.losses).toHaveLength(1);
});

test("a transaction with one lost lock changes nothing", async () => {
  const rig = await Rig.start();
  const queue = rig.queue("q");
  await rig.run(queue, "send", { messages: [message("a")] });
  const locks = await rig.take(queue, 1);
  const complete = { kind: "settle", source: MAIN, locks, outcome: COMPLETE } as const;
  const steps = [{ kind: "send", messages: [message("b")] }, complete, complete] as const;

  await expect(rig.run(queue, "transact", { steps })).rejects.toMatchObject({ kind: "messageLockLost" });
  expect((await rig.peekAll(queue)).map((m) => [nameOf(m), m.state])).toEqual([["a", "locked"]]);
});

test("a completion that nobody waits for shares the next commit, and is stored even if none comes", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q");
  await rig.run(entity, "send", { messages: [message("a"), message("b")] });
  const [a, b] = await rig.take(entity, 2);
  const outcome = { kind: "complete", unawaited: true } as const;
  await rig.numbered(0, "gateway", 1, { kind: "sync", entity });
  const commitsBefore = rig.broker.usage().find(({ container }) => container === 0)!.commits;

  const timers = vi.spyOn(rig.runtime.steadyClock, "after").mockReturnValue({ cancel() {} });
  const completing = rig.numbered(0, "gateway", 2, { kind: "settle", entity, source: MAIN, locks: [a!], outcome });
  await new Promise(setImmediate);
  const sending = rig.numbered(0, "gateway", 3, { kind: "send", entity, messages: [message("c")] });
  await Promise.all([completing, sending]);
  timers.mockRestore();
  expect(rig.broker.usage().find(({ container }) => container === 0)!.commits).toBe(commitsBefore + 1);

  await rig.numbered(0, "gateway", 4, { kind: "settle", entity, source: MAIN, locks: [b!], outcome });
  await rig.load();
  expect((await rig.peekAll(entity)).map(nameOf)).toEqual(["c"]);
});

test.each(["same owner", "planned move", "crash"])(
  "a command that takes a lock gets its first answer again: %s",
  async (when) => {
    const rig = await Rig.start();
    const sessions = rig.queue("sessions", { requiresSession: true });
    const plain = rig.queue("plain");
    await rig.run(sessions, "send", { messages: ["a", "b", "c"].map((id) => message(id, { sessionId: id })) });
    await rig.run(plain, "send", { messages: [message("deferred")] });
    await rig.run(plain, "settle", {
      source: MAIN,
      locks: await rig.take(plain, 1),
      outcome: { ...ABANDON, kind: "defer" },
    });
    const taking = { source: MAIN, holder: "gateway" };
    const commands = [
      { kind: "acceptSession", entity: sessions, sessionId: "a", lockNonce: 11, ...taking },
      { kind: "acceptSession", entity: sessions, sessionId: null, lockNonce: 12, ...taking },
      { kind: "receiveDeferred", entity: plain, sequences: [1], session: null, lockNonce: 13, ...taking },
    ] as const;
    const sendAll = () => Promise.all(commands.map((command, index) => rig.numbered(0, "gateway", index + 1, command)));
    const answers = [
      { value: { sessionId: "a", lockNonce: 11 } },
      { value: { sessionId: "b", lockNonce: 12 } },
      { value: [{ sequence: 1, lockNonce: 13 }] },
    ];
    expect(await sendAll()).toMatchObject(answers);
    if (when === "planned move") await rig.move();
    if (when === "crash") await rig.load();
    expect(await sendAll()).toMatchObject(answers);

    await expect(rig.run(sessions, "acceptSession", { ...commands[0], lockNonce: 14 })).rejects.toMatchObject({
      kind: "sessionCannotBeLocked",
    });
    await expect(rig.run(plain, "receiveDeferred", { ...commands[2], lockNonce: 15 })).rejects.toMatchObject({
      kind: "messageNotFound",
    });
  },
);

test("what only a later release would understand is refused by name, and changes nothing", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q");
  await rig.run(entity, "send", { messages: [message("kept")] });
  const locks = await rig.take(entity, 1);
  const novel = { kind: "teleport" } as never;
  const refusal = { kind: "notImplemented", message: expect.stringContaining("'teleport'") };

  expect(await rig.run(entity, "settle", { source: MAIN, locks, outcome: novel })).toEqual([[0, refusal]]);
  const steps = [{ kind: "settle", source: MAIN, locks, outcome: COMPLETE }, novel] as const;
  await expect(rig.run(entity, "transact", { steps })).rejects.toMatchObject(refusal);
  const intervention = { source: MAIN, sequences: [1], intervention: novel };
  await expect(rig.run(entity, "intervene", intervention)).rejects.toMatchObject(refusal);
  const command = { kind: "teleport", entity } as never;
  expect(await rig.numbered(0, "gateway", 1, command)).toEqual({ ok: false, error: refusal });
  await rig.load();
  expect(await rig.numbered(0, "gateway", 1, command)).toEqual({ ok: false, error: refusal });
  expect([(await rig.peekAll(entity)).map(nameOf), rig.losses]).toEqual([["kept"], []]);
});
