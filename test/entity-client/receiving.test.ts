import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import {
  COMPLETE,
  lockFromText,
  lockFromUuid,
  lockTokenText,
  lockTokenUuid,
  RELEASE,
  writeDeliveryTag,
} from "../../src/entity-client/index.ts";
import { Rig } from "./rig.ts";

const lockOn = (sequence: number) => ({ fragment: 0, sequence, lockNonce: 1 });
const settling = (kind: string, ...sequences: number[]) => ({
  kind: "settle",
  outcome: { kind },
  locks: sequences.map((sequence) => ({ sequence })),
});

test("a lock token names its message as a UUID, as text, and as a tag in .NET's order", () => {
  const bits48 = fc.integer({ min: 0, max: 2 ** 48 - 1 });
  const locks = fc.record({ fragment: fc.nat(15), sequence: bits48, lockNonce: bits48 });
  const holds = fc.property(locks, (lock) => {
    const tag = Buffer.alloc(17);
    writeDeliveryTag(tag, 1, lock.fragment, lock);
    const reordered = Buffer.from([4, 3, 2, 1, 6, 5, 8, 7, 9, 10, 11, 12, 13, 14, 15, 16].map((index) => tag[index]));
    expect(reordered).toEqual(lockTokenUuid(lock));
    expect([lockFromUuid(reordered), lockFromText(lockTokenText(lock).toUpperCase())]).toEqual([lock, lock]);
  });
  fc.assert(holds, { seed: 1 });
});

describe("settling", () => {
  test("settlements of one turn share a command, and each hears its own answer", () => {
    const rig = new Rig();
    const { source } = rig.queue();
    const answers: unknown[] = [];
    for (const sequence of [1, 2, 3])
      source.settle(lockOn(sequence), COMPLETE, (refusal) => answers.push(refusal?.kind));
    rig.endTurn();
    expect(rig.commands).toMatchObject([settling("complete", 1, 2, 3)]);
    rig.submitted[0].answer([[1, { kind: "messageLockLost" }]]);
    expect(answers).toEqual([undefined, "messageLockLost", undefined]);
  });

  test("nothing overtakes a settlement that is waiting for the end of the turn", () => {
    const rig = new Rig();
    const { source, sender } = rig.queue();
    source.settle(lockOn(1), COMPLETE, () => {});
    source.settle(lockOn(2), RELEASE, () => {});
    sender.send([], () => {});
    expect(rig.commands).toMatchObject([settling("complete", 1), settling("release", 2), { kind: "send" }]);
  });
});

describe("a receiver", () => {
  test("gives back uncounted what was on its way when its credit was lowered", () => {
    const rig = new Rig();
    const { receiver, events, demand } = rig.receiver(3);
    receiver.setCredit(1);
    demand.push(1, 2, 3);
    expect([events, rig.commands]).toMatchObject([[1], [settling("release", 2, 3)]]);
  });

  test("keeps a session's surplus for the next credit, so that later messages cannot overtake it", () => {
    const rig = new Rig();
    const session = { sessionId: "a", lockNonce: 9, lockedUntilMs: 0, fragment: 0 };
    const { receiver, events, demand } = rig.receiver(3, { session });
    receiver.setCredit(0);
    demand.push(1, 2);
    receiver.setCredit(3);
    demand.push(3);
    receiver.close();
    expect([events, rig.commands]).toMatchObject([[1, 2, 3], [{ kind: "releaseSession", session: { lockNonce: 9 } }]]);
  });

  test("comes to rest while a session's surplus waits, even after a drain", () => {
    const rig = new Rig();
    const session = { sessionId: "a", lockNonce: 9, lockedUntilMs: 0, fragment: 0 };
    const { receiver, demand } = rig.receiver(3, { session });
    receiver.setCredit(0);
    demand.push(1, 2);
    receiver.drain(() => {});
    const defer = vi.spyOn(rig.runtime, "defer").mockImplementation(() => {});
    rig.endTurn();
    expect(defer).not.toHaveBeenCalled();
  });

  test("asks for nothing while its socket is full", () => {
    const rig = new Rig();
    const { receiver, demand } = rig.receiver(10);
    receiver.pause();
    demand.push(1, 2);
    rig.endTurn();
    expect(demand.credit).toBe(0);
    receiver.resume();
    rig.endTurn();
    expect(demand.credit).toBe(8);
  });

  test("is refused beyond 5,000 on one entity, until another closes", () => {
    const rig = new Rig();
    const { source } = rig.queue();
    const open = () => source.receive({ mode: "peekLock", holder: "", session: null }, { message() {}, ended() {} });
    const [first] = Array.from({ length: 5000 }, open);
    expect(open).toThrow(expect.objectContaining({ kind: "serverBusy" }));
    first.close();
    first.close();
    open();
    expect(open).toThrow(/5000 concurrent receivers/);
  });
});

describe("receive-and-delete", () => {
  const deleting = { mode: "receiveAndDelete" } as const;

  test("hands over only what is stored as removed, and sets its credit aside meanwhile", () => {
    const rig = new Rig();
    const { receiver, events, demand } = rig.receiver(3, deleting);
    demand.push(1, 2);
    receiver.setCredit(4);
    rig.endTurn();
    expect([events, demand.credit, rig.commands]).toMatchObject([[], 2, [settling("complete", 1, 2)]]);
    rig.submitted[0].answer([[0, { kind: "messageLockLost" }]]);
    demand.push(3);
    rig.submitted[1].refuse("timeout");
    rig.endTurn();
    expect([events, demand.credit]).toEqual([[2], 3]);
  });

  test("answers a drain after the removals that are under way", () => {
    const rig = new Rig();
    const { events, demand, drain } = rig.receiver(5, deleting);
    drain();
    demand.push(1);
    demand.answerDrains();
    rig.submitted[0].answer();
    expect(events).toEqual([1, "drained"]);
  });

  test("answers a drain in time though a removal is slow, and gives that message to the next credit", () => {
    const rig = new Rig();
    const { receiver, events, demand, drain } = rig.receiver(5, deleting);
    demand.push(1);
    drain();
    demand.answerDrains();
    rig.runtime.advance(150);
    rig.submitted[0].answer();
    expect(events).toEqual(["drained"]);
    receiver.setCredit(1);
    rig.endTurn();
    expect([events, demand.credit]).toEqual([["drained", 1], 0]);
  });

  test("puts a removed message back if no credit comes for it", () => {
    const rig = new Rig();
    const { receiver, events, demand, drain } = rig.receiver(5, deleting);
    demand.push(1);
    drain();
    demand.answerDrains();
    rig.runtime.advance(150);
    rig.submitted[0].answer();
    rig.runtime.advance(5_000);
    receiver.setCredit(1);
    rig.endTurn();
    expect([events, demand.credit]).toEqual([["drained"], 1]);
    expect(rig.commands.slice(1)).toMatchObject([{ kind: "putBack", messages: [{ sequence: 1 }] }]);
  });

  test("puts back what it was removing when it closed, and only then releases its session", () => {
    const rig = new Rig();
    const session = { sessionId: "a", lockNonce: 9, lockedUntilMs: 0, fragment: 0 };
    const { receiver, demand } = rig.receiver(5, { ...deleting, session });
    demand.push(1, 2, 3);
    receiver.close();
    rig.submitted[0].answer([[1, { kind: "messageLockLost" }]]);
    expect(rig.commands.slice(1)).toMatchObject([
      { kind: "putBack", messages: [{ sequence: 1 }, { sequence: 3 }] },
      { kind: "releaseSession" },
    ]);
  });

  test("ends its session when a removal fails, and puts back the later messages, which would overtake it", () => {
    const rig = new Rig();
    const session = { sessionId: "a", lockNonce: 9, lockedUntilMs: 0, fragment: 0 };
    const { events, demand } = rig.receiver(5, { ...deleting, session });
    for (const sequence of [1, 2, 3]) demand.push(sequence);
    rig.submitted[0].answer();
    rig.submitted[1].refuse("timeout");
    rig.submitted[2].answer();
    expect(events).toEqual([1, "sessionLockLost"]);
    expect(rig.commands.slice(3)).toMatchObject([
      { kind: "putBack", messages: [{ sequence: 3 }] },
      { kind: "releaseSession" },
    ]);
  });

  test("hands over what it has removed before it reports its end", () => {
    const rig = new Rig();
    const { events, demand } = rig.receiver(5, deleting);
    demand.push(1);
    demand.listener.ended({ kind: "entityDisabled", message: "" });
    rig.submitted[0].answer();
    expect(events).toEqual([1, "entityDisabled"]);
  });
});

describe("across fragments", () => {
  test("no more is ever lent than the client has granted, and every message gets through", () => {
    const steps = fc.array(fc.record({ kind: fc.constantFrom("credit", "arrive", "serve"), value: fc.nat(3) }), {
      maxLength: 60,
    });
    const holds = fc.property(steps, (script) => {
      const rig = new Rig();
      const { receiver, events } = rig.receiver(0, {}, 4);
      const waiting: number[][] = [[], [], [], []];
      let [granted, sent] = [0, 0];
      const grant = (count: number) => {
        granted += count;
        receiver.setCredit(granted - events.length);
      };
      const serve = (fragment: number) => {
        const demand = rig.demandOn(fragment);
        if (demand.credit > 0 && waiting[fragment].length > 0)
          demand.push(...waiting[fragment].splice(0, demand.credit));
        demand.answerDrains();
        if (demand.credit === 0 && waiting[fragment].length > 0) demand.listener.available();
        rig.endTurn();
        expect(rig.demands.reduce((sum, { credit }) => sum + credit, events.length)).toBeLessThanOrEqual(granted);
      };
      for (const { kind, value } of script) {
        if (kind === "credit") grant(value);
        else if (kind === "arrive") waiting[value].push(sent++);
        else serve(value);
      }
      grant(sent);
      for (let turn = 0; turn < 8 * (sent + 2); turn++) serve(turn % 4);
      expect([new Set(events).size, rig.commands]).toEqual([sent, []]);
    });
    fc.assert(holds, { seed: 1 });
  });

  test("a drain asks every fragment that serves, and does not wait for one that is slow", () => {
    const rig = new Rig();
    rig.down.add(3);
    const { events, drain } = rig.receiver(8, {}, 4);
    drain();
    expect(rig.demandOn(3).credit).toBe(0);
    rig.demandOn(1).push(7);
    for (const fragment of [1, 2]) rig.demandOn(fragment).answerDrains();
    rig.runtime.advance(150);
    rig.demandOn(0).push(8);
    expect([events, rig.commands]).toMatchObject([[7, "drained"], [settling("release", 8)]]);
  });
});

describe("waiting for a session", () => {
  const granted = (sessionId: string) => ({ sessionId, lockNonce: 5, lockedUntilMs: 0 });
  const wait = (rig: Rig, holder: string, signal = new AbortController().signal) =>
    rig.queue().source.sessions.accept({ sessionId: null, holder, timeoutMs: 1000, signal });

  test("waiters share one watch and are served in order; the last to leave ends it", async () => {
    const rig = new Rig();
    const [first, second] = [wait(rig, "first"), wait(rig, "second")];
    expect([rig.demands.length, rig.commands]).toEqual([1, []]);
    rig.demandOn(0).listener.available();
    rig.submitted[0].answer(granted("a"));
    rig.submitted[1].answer(null);
    expect(rig.commands).toMatchObject([{ holder: "first" }, { holder: "second" }]);
    rig.runtime.advance(999);
    expect(rig.demandOn(0).isClosed).toBe(false);
    rig.runtime.advance(1);
    expect(await first).toMatchObject({ sessionId: "a" });
    await expect(second).rejects.toMatchObject({ kind: "timeout" });
    expect([rig.demandOn(0).isClosed, rig.runtime.pendingTimers]).toEqual([true, 0]);
  });

  test.each([null, "a"])(
    "a lock that is granted after the client gave up on session %s is released",
    async (sessionId) => {
      const rig = new Rig();
      const leaving = new AbortController();
      const accepting = rig
        .queue()
        .source.sessions.accept({ sessionId, holder: "", timeoutMs: 1000, signal: leaving.signal });
      rig.demands[0]?.listener.available();
      leaving.abort();
      rig.submitted[0].answer(granted("a"));
      await expect(accepting).rejects.toMatchObject({ name: "AbortError" });
      expect(rig.commands[1]).toMatchObject({ kind: "releaseSession", session: { sessionId: "a", lockNonce: 5 } });
    },
  );
});
