import { describe, expect, test } from "vitest";
import { COMPLETE } from "../../src/entity-client/index.ts";
import type { RefusalKind } from "../../src/model/errors.ts";
import { fragmentForKey, publicSequence } from "../../src/model/partitioning.ts";
import { messageWith, Rig } from "./rig.ts";

const fragmentsAsked = (rig: Rig) => rig.commands.map(({ entity }) => entity.fragment);
const messagesByFragment = (rig: Rig, length: number) =>
  Array.from({ length }, (_, fragment) =>
    rig.commands.reduce((sum, each) => sum + (each.entity.fragment === fragment ? each.messages.length : 0), 0),
  );
const refused = (kind: RefusalKind, text: RegExp) =>
  expect.objectContaining({ kind, message: expect.stringMatching(text) });

test("a busy sender's messages without a key fill one partition's command after another, and each is answered", () => {
  const rig = new Rig();
  const { sender } = rig.queue(16);
  const answers: unknown[] = [];
  const send = (count: number) => {
    for (let sent = 0; sent < count; sent++) sender.send([messageWith()], (refusal) => answers.push(refusal));
    rig.endTurn();
  };
  send(64);
  expect(messagesByFragment(rig, 16)).toEqual(Array(16).fill(4));
  send(600);
  expect(rig.commands.slice(16).map(({ messages }) => messages.length)).toEqual([256, 256, 88]);
  expect(new Set(fragmentsAsked(rig).slice(16)).size).toBe(3);
  for (const submission of rig.submitted) submission.answer(null);
  expect(answers).toEqual(Array(664).fill(null));
});

describe("with a fragment down", () => {
  test("sends without a key go to the others in turn, and those with its key stay with it", () => {
    const rig = new Rig();
    const { sender } = rig.queue(4);
    const down = fragmentForKey("key", 4);
    rig.down.add(down);
    for (let sent = 0; sent < 6; sent++) sender.send([messageWith()], () => {});
    sender.send([messageWith({ partitionKey: "key" })], () => {});
    rig.endTurn();
    rig.submitted.find(({ command }) => command.entity.fragment === down)!.refuse("serverBusy");
    rig.endTurn();
    expect(messagesByFragment(rig, 4)).toEqual([0, 1, 2, 3].map((fragment) => (fragment === down ? 1 : 2)));
  });

  test.each<[RefusalKind, number]>([
    ["serverBusy", 4],
    ["timeout", 1],
    ["quotaExceeded", 1],
  ])("a send without a key that meets %s is tried in %i of four fragments", (kind, tries) => {
    const rig = new Rig();
    const answers: unknown[] = [];
    rig.queue(4).sender.send([messageWith()], (refusal) => answers.push(refusal?.kind));
    rig.endTurn();
    for (const submission of rig.submitted) {
      submission.refuse(kind);
      rig.endTurn();
    }
    expect([answers, rig.commands.length, new Set(fragmentsAsked(rig)).size]).toEqual([[kind], tries, tries]);
  });

  test("counts are those of the fragments that answer, and say that they are limited", async () => {
    const rig = new Rig();
    rig.down.add(0);
    const stats = rig.entities.stats(rig.queue(4).definition);
    rig.submitted[0].answer({ active: 2, oldestEnqueuedAtMs: 50, subscriptions: [["s", { active: 1 }]] });
    rig.submitted[1].answer({ active: 3, oldestEnqueuedAtMs: null, subscriptions: [["s", { active: 4 }]] });
    rig.submitted[2].refuse("timeout");
    expect(await stats).toMatchObject({ active: 5, oldestEnqueuedAtMs: 50, availability: "Limited" });
    expect((await stats).subscriptions.get("s")).toMatchObject({ active: 5 });
  });

  test("an entity that cannot be reached at all is not reported as empty", async () => {
    const rig = new Rig();
    rig.down.add(0);
    const stats = rig.entities.stats(rig.queue().definition);
    rig.submitted[0].refuse("serverBusy");
    await expect(stats).rejects.toMatchObject({ kind: "serverBusy" });
  });
});

describe("a transaction", () => {
  const lock = { fragment: 0, sequence: 1, lockNonce: 1 };

  test("is one command to the fragment that it settles in, and reaches the others from there", async () => {
    const rig = new Rig();
    const [input, output] = [rig.queue(4, "input"), rig.queue(1, "output")];
    const transaction = rig.entities.beginTransaction({ crossEntity: true });
    transaction.send(output.sender, [messageWith()]);
    transaction.cancelScheduled(output.sender, [7n]);
    transaction.settle(input.source, { ...lock, fragment: 2 }, COMPLETE);
    expect(rig.commands).toEqual([]);
    void transaction.commit();
    const target = { entityId: "output" };
    const steps = [
      { kind: "sendVia", target },
      { kind: "cancelScheduledVia", target, sequences: [7] },
      { kind: "settle" },
    ];
    expect(rig.commands).toMatchObject([{ kind: "transact", entity: { entityId: "input", fragment: 2 }, steps }]);
  });

  test("reserves the numbers of what it schedules, and a commit waits for them", async () => {
    const rig = new Rig();
    const transaction = rig.entities.beginTransaction({ crossEntity: false });
    const keyed = messageWith({ partitionKey: "key" });
    const numbers = transaction.schedule(rig.queue(4).sender, [keyed, keyed]);
    void transaction.commit();
    rig.submitted[0].answer(41);
    expect(await numbers).toEqual([41, 42].map((sequence) => publicSequence(fragmentForKey("key", 4), sequence)));
    await expect.poll(() => rig.commands[1]).toMatchObject({ steps: [{ kind: "send", reservedSequences: [41, 42] }] });
  });

  test("cannot settle in two entities or two partitions", () => {
    const rig = new Rig();
    const [first, second] = [rig.queue(4, "first"), rig.queue(1, "second")];
    const transaction = rig.entities.beginTransaction({ crossEntity: true });
    transaction.settle(first.source, lock, COMPLETE);
    expect(() => transaction.settle(second.source, lock, COMPLETE)).toThrow(refused("notAllowed", /top-level/));
    const elsewhere = { ...lock, fragment: 1 };
    expect(() => transaction.settle(first.source, elsewhere, COMPLETE)).toThrow(refused("notAllowed", /partitions/));
  });

  test("that is local sends to one entity, under one partition key", () => {
    const rig = new Rig();
    const { sender } = rig.queue(16);
    const transaction = rig.entities.beginTransaction({ crossEntity: false });
    const send = (partitionKey?: string) => () => transaction.send(sender, [messageWith({ partitionKey })]);
    expect(send()).toThrow(refused("notAllowed", /partition key/));
    send("a")();
    expect(send("b")).toThrow(refused("notAllowed", /partition key/));
    expect(() => transaction.send(rig.queue(1, "other").sender, [messageWith()])).toThrow(/top-level/);
    send("a")();
  });

  test("sends at most 100 messages, and after a rollback commits nothing", async () => {
    const rig = new Rig();
    const { sender, source } = rig.queue();
    const transaction = rig.entities.beginTransaction({ crossEntity: false });
    transaction.send(sender, Array(100).fill(messageWith()));
    expect(() => transaction.send(sender, [messageWith()])).toThrow(refused("quotaExceeded", /100 messages/));
    transaction.settle(source, lock, COMPLETE);
    transaction.rollback();
    await expect(transaction.commit()).rejects.toThrow(/already ended/);
    expect(rig.commands).toEqual([]);
  });
});
