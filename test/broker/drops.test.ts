import { expect, test } from "vitest";
import { range } from "../support/bus.ts";
import { message, Rig } from "./rig.ts";

test("a send that is resent reports what it dropped the first time, and one that does not ask is told nothing", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q", { requiresDuplicateDetection: true });
  expect(await rig.run(entity, "send", { messages: [message("a"), message("a")] })).toBeNull();
  const messages = ["a", "b", "b", "c"].map((name) => message(name));
  const command = { kind: "send", entity, messages, reportsDrops: true } as const;
  rig.aroundCommit = async (commit) => {
    await commit();
    throw new Error("The connection was cut.");
  };
  void rig.numbered(0, "gateway", 1, command);
  await expect.poll(() => rig.losses.length).toBe(1);
  rig.aroundCommit = (commit) => commit();
  await rig.load();

  const value = { duplicates: [0, 2], unrouted: [] };
  expect(await rig.numbered(0, "gateway", 1, command)).toEqual({ ok: true, value });
  expect((await rig.stats(entity)).active).toBe(3);
});

test("a scheduled message of a session becomes a dead letter, and its time does not bring it back", async () => {
  const rig = await Rig.start();
  const entity = rig.queue("q", { requiresSession: true });
  const later = { sessionId: "s", scheduledAtMs: rig.now() + 60_000 };
  const sequences = await rig.run(entity, "schedule", { messages: range(3).map((n) => message(`m${n}`, later)) });
  const source = { subscription: null, subQueue: "main" } as const;
  const intervention = { kind: "deadLetter", patch: [] } as const;
  expect(await rig.run(entity, "intervene", { source, sequences: sequences.slice(1), intervention })).toEqual([2, 3]);
  await rig.move();
  rig.advance(61_000);
  await expect.poll(() => rig.stats(entity)).toMatchObject({ active: 1, scheduled: 0, deadLetter: 2 });
});
