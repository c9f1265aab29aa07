import { expect, test } from "vitest";
import type { FragmentAddress } from "../../src/model/commands.ts";
import { message, nameOf, Rig } from "./rig.ts";

const MIB = 1024 * 1024;
const SUBSCRIPTIONS = 200;

const names = (count: number) => Array.from({ length: count }, (_, index) => `m${index}`);
const subscriptions = (count: number) => Object.fromEntries(names(count).map((id) => [id, {}]));
const mainOf = (subscription: string) => ({ subscription, subQueue: "main" }) as const;
const recordBytes = (writes: Rig["commits"][number]) =>
  writes.flatMap(({ putRecords }) => putRecords).reduce((sum, { value }) => sum + value.length, 0);
const activeCounts = async (rig: Rig, topic: FragmentAddress) =>
  new Set((await rig.stats(topic)).subscriptions.map(([, { active }]) => active));

test("a batch that makes 200,000 copies is spread over commits, and is whole and in order after a crash", async () => {
  const rig = await Rig.start();
  const topic = rig.topic("t", subscriptions(SUBSCRIPTIONS));
  await rig.stats(topic);
  rig.aroundCommit = (commit) => {
    rig.aroundCommit = () => new Promise(() => {});
    return commit();
  };
  await rig.run(topic, "send", { messages: names(1_000).map((name) => message(name)) });
  rig.aroundCommit = (commit) => commit();
  await rig.load();
  const later = rig.run(topic, "send", { messages: [message("later")] });

  expect(await activeCounts(rig, topic)).toEqual(new Set([1_001]));
  await later;
  const copies = await rig.peekAll(topic, mainOf("m7"));
  expect(copies.map(nameOf)).toEqual([...names(1_000), "later"]);
  expect(copies.map(({ originSequence }) => originSequence)).toEqual(copies.map((_, index) => index + 1));
  expect(Math.max(...rig.commits.map(recordBytes))).toBeLessThan(5 * MIB);
  expect(rig.losses).toEqual([]);
});

test("scheduled messages that fall due together are edited a commit's worth at a time, and keep their order", async () => {
  const rig = await Rig.start();
  const topic = rig.topic("t", subscriptions(20), {}, "SET seen = 1");
  const options = { padTo: 100_000, scheduledAtMs: rig.now() + 60_000 };
  await rig.run(topic, "schedule", { messages: names(20).map((name) => message(name, options)) });
  rig.advance(60_000);

  await expect.poll(() => activeCounts(rig, topic)).toEqual(new Set([20]));
  expect((await rig.peekAll(topic, mainOf("m7"))).map(nameOf)).toEqual(names(20));
  expect(rig.largestCommitBytes).toBeLessThan(20 * MIB);
});

test("actions cannot multiply one message without limit: the copies past it are dead-lettered unchanged", async () => {
  const rig = await Rig.start();
  const topic = rig.topic("t", subscriptions(20), { maxMessageSizeInKilobytes: 102_400 }, "SET seen = 1");
  // Only the counts matter here, so the quarter of a gigabyte is not written.
  rig.aroundCommit = async () => "committed";
  await rig.run(topic, "send", { messages: [message("large", { padTo: 15 * MIB })] });

  const counts = (await rig.stats(topic)).subscriptions.map(([, { active, deadLetter }]) => `${active} ${deadLetter}`);
  expect(counts).toEqual([...Array(17).fill("1 0"), ...Array(3).fill("0 1")]);
});

test("a tiny pack that many subscriptions share stays one, and is not copied for each", async () => {
  const rig = await Rig.start();
  const topic = rig.topic("t", subscriptions(SUBSCRIPTIONS));
  const sent = message("m");
  for (let count = 0; count < 16; count++) await rig.run(topic, "send", { messages: [sent] });
  rig.advance(60_000);

  expect(await activeCounts(rig, topic)).toEqual(new Set([16]));
  await rig.stats(topic);
  expect(rig.storedBytes).toBe(16 * sent.length);
});
