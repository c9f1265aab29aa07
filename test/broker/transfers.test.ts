import { expect, test, vi } from "vitest";
import { readProperties } from "../../src/message/index.ts";
import { COMPLETE, DEAD_LETTERS, MAIN, message, nameOf, Rig } from "./rig.ts";

const reasonOf = ({ bytes }: { bytes: Buffer }) => readProperties(bytes).application.get("DeadLetterReason");

test("a transfer that the target took and the source never heard of is neither doubled nor lost", async () => {
  const rig = await Rig.start();
  const target = rig.queue("target", { requiresSession: true }, 1);
  const source = rig.queue("source", { forwardTo: "target" });
  rig.aroundCommit = async (commit) => {
    const outcome = await commit();
    const taken = (await rig.store.load(1)).some(({ records }) => records.some(({ kind }) => kind === "inbox"));
    if (taken) rig.broker.drop(0);
    return outcome;
  };
  await rig.run(source, "send", {
    messages: [message("a", { sessionId: "s" }), message("no session"), message("b", { sessionId: "s" })],
  });
  await expect.poll(() => rig.broker.usage().length).toBe(1);
  rig.aroundCommit = (commit) => commit();
  await rig.load(0);

  await expect.poll(() => rig.stats(source)).toMatchObject({ active: 0, transfer: 0, deadLetter: 1 });
  expect((await rig.peekAll(target)).map(nameOf)).toEqual(["a", "b"]);
  expect((await rig.peekAll(source, DEAD_LETTERS)).map(nameOf)).toEqual(["no session"]);
});

test("what was sent via an entity still arrives after that entity is deleted", async () => {
  const rig = await Rig.start();
  const target = rig.queue("target", {}, 1);
  const via = rig.queue("via");
  rig.broker.drop(1);
  await rig.run(via, "transact", { steps: [{ kind: "sendVia", target, messages: [message("a")] }] });
  await rig.delete(via);
  await rig.load(1);
  await rig.load(0);

  await expect.poll(async () => (await rig.peekAll(target)).map(nameOf)).toEqual(["a"]);
});

test("a send-via that its target refuses ends in the transfer dead-letter queue", async () => {
  const rig = await Rig.start();
  const target = rig.queue("target", { status: "SendDisabled" }, 1);
  const via = rig.topic("via", {});
  await rig.run(via, "transact", { steps: [{ kind: "sendVia", target, messages: [message("a")] }] });

  await expect.poll(() => rig.stats(via)).toMatchObject({ transfer: 0, transferDeadLetter: 1 });
  const dead = await rig.peekAll(via, { subscription: null, subQueue: "transferDeadLetter" });
  expect(dead.map(reasonOf)).toEqual([{ type: "string", value: "MessagingEntityDisabled" }]);
});

test("forwarding follows the name when its target is deleted and made again", async () => {
  const rig = await Rig.start();
  const first = rig.queue("target", {}, 1);
  const source = rig.queue("source", { forwardTo: "target" });
  await rig.run(source, "send", { messages: [message("a")] });
  await expect.poll(async () => (await rig.stats(first)).active).toBe(1);
  await rig.delete(first);
  const second = rig.queue("target", {}, 1);
  await rig.run(source, "send", { messages: [message("b"), message("c")] });

  await expect.poll(async () => (await rig.peekAll(second)).map(nameOf)).toEqual(["b", "c"]);
});

test("a scheduled message that is delivered early is not scheduled again by the queue it is forwarded to", async () => {
  const rig = await Rig.start();
  const target = rig.queue("target", {}, 1);
  const source = rig.queue("source", { forwardTo: "target" });
  const sequences = await rig.run(source, "schedule", { messages: [message("a", { scheduledAtMs: rig.now() + 1e9 })] });
  await rig.run(source, "intervene", { source: MAIN, sequences, intervention: { kind: "deliverNow" } });

  await expect.poll(async () => (await rig.peekAll(target)).length).toBe(1);
  expect(await rig.stats(target)).toMatchObject({ active: 1, scheduled: 0 });
});

test("that a target was once missing is not held against later messages", async () => {
  const rig = await Rig.start();
  const source = rig.queue("source", { forwardTo: "target" });
  const findTarget = rig.findTarget;
  const emptied = new Promise((resolve) => {
    rig.findTarget = async () => {
      rig.findTarget = findTarget;
      resolve(await rig.run(source, "intervene", { source: MAIN, sequences: [1], intervention: { kind: "delete" } }));
      return null;
    };
  });
  await rig.run(source, "send", { messages: [message("a")] });
  await emptied;
  await rig.stats(source);
  const target = rig.queue("target", {}, 1);
  await rig.run(source, "send", { messages: [message("b")] });

  await expect.poll(() => rig.stats(source)).toMatchObject({ active: 0, transfer: 0 });
  expect((await rig.peekAll(target)).map(nameOf)).toEqual(["b"]);
});

test("an owner that misses a pack after it was deposed does not call the store damaged", async () => {
  const rig = await Rig.start();
  rig.queue("target", {}, 1);
  const source = rig.queue("source", { forwardTo: "target" });
  const readChunk = vi.spyOn(rig.store, "readChunks").mockImplementation(async () => {
    await new Promise(setImmediate);
    rig.broker.drop(0);
    return [null];
  });
  // The pack is out of the cache by the time that its transfer can leave.
  await rig.run(source, "send", { messages: [message("a")] });
  await expect.poll(() => readChunk.mock.settledResults[0]?.type).toBe("fulfilled");
  expect(rig.logged).toEqual([]);
});

async function recordCount(rig: Rig, container: number, wanted: string) {
  return (await rig.store.load(container)).flatMap(({ records }) => records).filter(({ kind }) => kind === wanted)
    .length;
}

test("a target forgets a deleted source, a day after its last batch", async () => {
  const rig = await Rig.start();
  const target = rig.queue("target", {}, 1);
  const [gone, staying] = [rig.queue("gone", { forwardTo: "target" }), rig.queue("staying", { forwardTo: "target" })];
  for (const source of [gone, staying]) await rig.run(source, "send", { messages: [message("a")] });
  await expect.poll(async () => (await rig.stats(target)).active).toBe(2);
  await rig.delete(gone);
  await expect.poll(() => recordCount(rig, 0, "stream")).toBe(1);
  await rig.load(1);
  await rig.stats(target);
  expect(await recordCount(rig, 1, "inbox")).toBe(2);

  rig.advance(86_400_000);
  await expect.poll(() => recordCount(rig, 1, "inbox")).toBe(1);
});

test("a source forgets deleted targets as it meets new ones, and goes on with those that stay", async () => {
  const rig = await Rig.start();
  const via = rig.queue("via");
  const staying = rig.queue("staying", {}, 1);
  const sendTo = async (target: typeof via, expected: number) => {
    await rig.run(via, "transact", { steps: [{ kind: "sendVia", target, messages: [message("a")] }] });
    await expect.poll(async () => (await rig.stats(via)).transfer, { interval: 1 }).toBe(0);
    expect((await rig.stats(target)).active).toBe(expected);
  };
  await sendTo(staying, 1);
  for (let count = 0; count < 33; count++) {
    const target = rig.queue(`temporary-${count}`, {}, 1);
    await sendTo(target, 1);
    await rig.delete(target);
  }

  await expect.poll(() => recordCount(rig, 0, "stream")).toBeLessThan(5);
  await sendTo(staying, 2);
});

test("dead letters wait for room in a full target, are not sent again and again meanwhile, and keep their order", async () => {
  const rig = await Rig.start();
  const morgue = rig.queue("morgue", { maxSizeInMegabytes: 1, maxMessageSizeInKilobytes: 1024 }, 1);
  const source = rig.queue("source", { forwardDeadLettersTo: "morgue" });
  await rig.run(morgue, "send", { messages: [message("filler", { padTo: 1_040_000 })] });
  const names = Array.from({ length: 80 }, (_, index) => `dead-${index}`);
  await rig.run(source, "send", { messages: names.map((name) => message(name, { padTo: 10_000 })) });
  const locks = await rig.take(source, names.length);
  await rig.run(source, "settle", { source: MAIN, locks, outcome: { kind: "deadLetter", patch: [] } });
  const transferred = () =>
    rig.asked.flatMap((command) => (command.kind === "transfer" ? command.batches.flatMap((b) => b.messages) : []));
  const hasComeBack = async (count: number) => {
    await expect.poll(() => transferred().length).toBeGreaterThanOrEqual(count);
    await expect.poll(() => rig.stats(source)).toMatchObject({ deadLetter: 80, transfer: 0, transferDeadLetter: 0 });
  };
  await hasComeBack(80);
  rig.advance(30_000);
  await hasComeBack(81);
  await rig.load();
  await hasComeBack(161);
  expect(transferred().length).toBeLessThan(175);

  await rig.run(morgue, "settle", { source: MAIN, locks: await rig.take(morgue, 1), outcome: COMPLETE });
  rig.advance(30_000);
  await expect.poll(() => rig.stats(source), { timeout: 30_000 }).toMatchObject({ deadLetter: 0, transfer: 0 });
  expect((await rig.peekAll(morgue)).map(nameOf)).toEqual(names);
});
