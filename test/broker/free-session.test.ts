import { expect, test } from "vitest";
import type { FragmentAddress } from "../../src/model/commands.ts";
import { COMPLETE, DEAD_LETTERS, MAIN, message, nameOf, Rig } from "./rig.ts";

const ASKED = { source: MAIN, sessionId: "s", holder: "operator", onlyIfFree: false, deadLetter: null };
const ALL = { patch: [], beforeSequence: null };

const accept = (rig: Rig, queue: FragmentAddress, sessionId: string | null = null) =>
  rig.run(queue, "acceptSession", { source: MAIN, sessionId, holder: "worker" });
const stateOf = async (rig: Rig, queue: FragmentAddress) =>
  (
    await rig.run(queue, "getSessionState", {
      source: MAIN,
      session: { sessionId: "s", lockNonce: null },
      byOperator: true,
    })
  )?.toString();

/** A worker holds the session, with a bad state and some messages unsettled. All of that is stored. */
async function stuck(count: number, unsettled: number) {
  const rig = await Rig.start();
  const queue = rig.queue("q", { requiresSession: true });
  const messages = Array.from({ length: count }, (_, index) => message(`m${index}`, { sessionId: "s" }));
  for (let start = 0; start < count; start += 1000)
    await rig.run(queue, "send", { messages: messages.slice(start, start + 1000) });
  const session = (await accept(rig, queue))!;
  await rig.run(queue, "setSessionState", { source: MAIN, session, state: Buffer.from("bad") });
  const taken = await rig.take(queue, unsettled, { wants: session });
  await rig.age(queue);
  return { rig, queue, session, taken };
}

test("the lock's end, the state and the dead letters are one commit, and the next owner finds all three", async () => {
  const { rig, queue, session } = await stuck(1000, 10);
  const commitsBefore = rig.commits.length;
  const freed = await rig.run(queue, "freeSession", { ...ASKED, state: Buffer.from("good"), deadLetter: ALL });
  expect(freed).toEqual({ takenFrom: "worker", deadLettered: 1000, goOnBefore: null });
  const writesOf = (commit: Rig["commits"][number]) => JSON.stringify(commit.map(({ deleteRecords }) => deleteRecords));
  const withState = rig.commits
    .slice(commitsBefore)
    .filter((commit) => commit.some(({ putRecords }) => putRecords.some(({ kind }) => kind === "sessionState")));
  expect(withState.map(writesOf)).toEqual([expect.stringContaining("sessionLocks")]);

  await rig.load();
  await expect(rig.run(queue, "renewSession", { source: MAIN, session })).rejects.toMatchObject({
    kind: "sessionLockLost",
  });
  expect(await stateOf(rig, queue)).toBe("good");
  expect(await rig.stats(queue)).toMatchObject({ active: 0, locked: 0, deadLetter: 1000 });
  expect(rig.losses).toEqual([]);
});

test("a large session is dead-lettered in short steps, and nobody can accept it in between, even after a crash", async () => {
  const { rig, queue, taken } = await stuck(10_000, 2500);
  rig.steps.length = 0;
  let freed = (await rig.run(queue, "freeSession", { ...ASKED, state: null, deadLetter: ALL }))!;
  const late = await rig.run(queue, "settle", { source: MAIN, locks: taken.slice(-1), outcome: COMPLETE });
  expect(late).toMatchObject([[0, { kind: "sessionLockLost" }]]);
  await rig.run(queue, "send", { messages: [message("later", { sessionId: "s" })] });
  for (let round = 0; freed.goOnBefore !== null; round++) {
    if (round === 1) await rig.load();
    expect(await accept(rig, queue)).toBeNull();
    await expect(accept(rig, queue, "s")).rejects.toMatchObject({ kind: "sessionCannotBeLocked" });
    const deadLetter = { patch: [], beforeSequence: freed.goOnBefore };
    freed = (await rig.run(queue, "freeSession", { ...ASKED, deadLetter }))!;
  }
  expect(Math.max(...rig.steps)).toBeLessThanOrEqual(10_000);
  expect(await rig.stats(queue)).toMatchObject({ active: 1, locked: 0, deadLetter: 10_000 });
  expect((await rig.take(queue, 5, { wants: (await accept(rig, queue))! })).map(nameOf)).toEqual(["later"]);
  expect(await stateOf(rig, queue)).toBeUndefined();
  expect(rig.losses).toEqual([]);
});

test("if the operator never comes back, the rest of the session is delivered in order, uncounted", async () => {
  const { rig, queue } = await stuck(1500, 1200);
  await rig.run(queue, "freeSession", { ...ASKED, deadLetter: ALL });
  rig.advance(61_000);
  await rig.stats(queue);
  const rest = await rig.take(queue, 1000, { wants: (await accept(rig, queue, "s"))! });
  expect(rest.map(nameOf)).toEqual(Array.from({ length: 500 }, (_, index) => `m${1000 + index}`));
  expect(rest.filter(({ deliveryCount }) => deliveryCount > 0)).toEqual([]);
  expect(await rig.peekAll(queue, DEAD_LETTERS)).toHaveLength(1000);
});

test("a state that is refused leaves the holder its lock and its messages", async () => {
  const { rig, queue, session } = await stuck(2, 2);
  const freeing = rig.run(queue, "freeSession", { ...ASKED, state: Buffer.alloc(300 * 1024), deadLetter: ALL });
  await expect(freeing).rejects.toMatchObject({ kind: "messageTooLarge" });
  await rig.run(queue, "renewSession", { source: MAIN, session });
  expect(await rig.stats(queue)).toMatchObject({ locked: 2, deadLetter: 0 });
});
