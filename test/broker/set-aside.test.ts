import { expect, test, vi } from "vitest";
import { type FragmentAddress, fragmentKey } from "../../src/model/commands.ts";
import type { SqliteMessagingStore } from "../../src/store/sqlite/messaging-store.ts";
import { COMPLETE, MAIN, message, nameOf, Rig } from "./rig.ts";

const names = (count: number) => Array.from({ length: count }, (_, index) => `m${index}`);
const setAsideIn = (rig: Rig) => rig.broker.usage().flatMap(({ setAside }) => setAside);

function damage(rig: Rig, entity: FragmentAddress, table: "records" | "chunks", condition = "TRUE") {
  const scope = "SELECT id FROM scopes WHERE fragment = $1";
  const sql = `UPDATE ${table} SET checksum = checksum + 1 WHERE scope = (${scope}) AND ${condition}`;
  return (rig.store as SqliteMessagingStore).database.query(sql, [fragmentKey(entity)]);
}

async function expectSetAsideAndDeletable(rig: Rig, entity: FragmentAddress, reason: RegExp) {
  await expect
    .poll(() => setAsideIn(rig))
    .toMatchObject([{ namespace: "default", reason: expect.stringMatching(reason) }]);
  const refusal = { kind: "internal", message: expect.stringMatching(/^'bad' has been set aside/) };
  await expect(rig.run(entity, "send", { messages: [message("late")] })).rejects.toMatchObject(refusal);
  expect(setAsideIn(rig)[0]!.entity).toBe("bad");
  expect(rig.logged.map(({ message }) => message)).toContain("An entity has been set aside");

  await rig.delete(entity);
  const fragments = async () => (await rig.store.load(0)).map(({ fragment }) => fragment);
  await expect.poll(fragments).not.toContain(fragmentKey(entity));
  expect(await rig.store.hasBulk(0, { namespace: "default", fragment: fragmentKey(entity) })).toBe(false);
  expect(setAsideIn(rig)).toEqual([]);
}

test.each([
  ["definition", "records", "kind = 'definition'"],
  ["table", "records", "kind = 'table'"],
  ["page", "records", "kind = 'page'"],
  ["pack", "chunks", "TRUE"],
] as const)("a damaged %s sets its entity aside, and its neighbour keeps its locks", async (_, table, condition) => {
  const rig = await Rig.start();
  const [bad, good] = [rig.queue("bad"), rig.queue("good")];
  for (const queue of [bad, good]) await rig.run(queue, "send", { messages: names(500).map((name) => message(name)) });
  const locks = await rig.take(good, 1);
  await damage(rig, bad, table, condition);
  await rig.move();

  await expect(rig.take(bad, 1)).rejects.toMatchObject({
    kind: "internal",
    message: expect.stringContaining("is damaged"),
  });
  await expectSetAsideAndDeletable(rig, bad, /is damaged/);
  expect(await rig.run(good, "settle", { source: MAIN, locks, outcome: COMPLETE })).toBeNull();
  expect(rig.losses).toEqual([]);
});

test("a damaged pack in a pending fan-out sets its topic aside", async () => {
  const rig = await Rig.start();
  const topic = rig.topic("bad", Object.fromEntries(names(200).map((id) => [id, {}])));
  await rig.stats(topic);
  rig.aroundCommit = (commit) => {
    rig.aroundCommit = () => new Promise(() => {});
    return commit();
  };
  await rig.run(topic, "send", { messages: names(100).map((name) => message(name)) });
  await damage(rig, topic, "chunks");
  rig.aroundCommit = (commit) => commit();
  await rig.load();

  await expectSetAsideAndDeletable(rig, topic, /pack \d+ .* fails its checksum/);
});

test("background work that throws costs its container one reload, and then only its own entity", async () => {
  const rig = await Rig.start();
  const [bad, good] = [rig.queue("bad", { forwardTo: "good" }), rig.queue("good")];
  vi.spyOn(rig, "findTarget").mockResolvedValue({ fragments: [], requiresDuplicateDetection: false });
  void rig.run(bad, "send", { messages: [message("a")] });
  await expect.poll(() => rig.losses.length).toBe(1);
  await rig.load();

  await expectSetAsideAndDeletable(rig, bad, /^The broker failed on it: /);
  await rig.run(good, "send", { messages: [message("b")] });
  expect([(await rig.take(good, 1)).map(nameOf), rig.losses.length]).toEqual([["b"], 1]);
});
