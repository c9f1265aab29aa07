/** A namespace's rate, on a clock that moves only when told to. */
import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import type { Peers } from "../../src/cluster/peers/peers.ts";
import { COMPLETE } from "../../src/entity-client/index.ts";
import { ManualRuntime } from "../cluster/manual-runtime.ts";
import { messageWith, Rig } from "./rig.ts";

const MESSAGE = messageWith();
const LOCK = { fragment: 0, sequence: 1, lockNonce: 1 };

function limited(perSecond: number, rig = new Rig()) {
  rig.limitRate(perSecond);
  const { sender, source } = rig.queue();
  const refusals: string[] = [];
  const send = (count: number, messages = [MESSAGE]) => {
    for (let sent = 0; sent < count; sent++)
      sender.send(messages, (refusal) => refusal && refusals.push(refusal.message));
    rig.endTurn();
  };
  const passed = () => rig.commands.flatMap((command) => ("messages" in command ? [...command.messages] : []));
  return { rig, sender, source, refusals, send, passed };
}

describe("sends", () => {
  test("a second's worth goes at once, a second's worth waits in order, and the rest is refused and never leaves", () => {
    const { rig, refusals, send, passed } = limited(10);
    const messages = Array.from({ length: 30 }, (_, index) => messageWith({ messageId: String(index) }));
    for (const message of messages) send(1, [message]);
    expect(passed()).toHaveLength(10);
    expect(refusals).toEqual(Array(10).fill(expect.stringMatching(/being throttled\. Error code: 50009\..*'default'/)));
    rig.runtime.advance(500);
    expect(passed()).toHaveLength(15);
    rig.runtime.advance(60_000);
    expect(passed()).toEqual(messages.slice(0, 20));
  });

  test("a batch larger than the rate passes, and is paid for before anything else does", () => {
    const { rig, refusals, send, passed } = limited(10);
    send(1, Array(100).fill(MESSAGE));
    rig.runtime.advance(7_000);
    send(1);
    expect([passed().length, refusals.length]).toEqual([100, 1]);
    rig.runtime.advance(2_200);
    send(1);
    expect(passed()).toHaveLength(101);
  });

  test("no more than 8 MiB wait", () => {
    const { refusals, send } = limited(100);
    send(100);
    send(20, [Buffer.alloc(1024 * 1024)]);
    expect(refusals).toHaveLength(12);
  });

  test("taking the limit off lets those that wait go first, and leaves no timer", () => {
    const { rig, refusals, send, passed } = limited(10);
    send(20);
    rig.limitRate(undefined);
    const later = messageWith({ messageId: "later" });
    send(1_000, [later]);
    expect([passed().length, passed().indexOf(later), refusals.length]).toEqual([1_020, 20, 0]);
    expect(rig.runtime.pendingTimers).toBe(0);
  });
});

test("past the rate, settlements, renewals, commits and an operator's peek go at once, and the rest is refused", async () => {
  const { rig, sender, source, send } = limited(1);
  const transaction = rig.entities.beginTransaction({ crossEntity: false });
  transaction.send(sender, [MESSAGE]);
  send(1, Array(100).fill(MESSAGE));
  const session = { sessionId: "a", lockNonce: 1 };
  const peek = { fromSequenceNumber: 0n, count: 1 };
  source.settle(LOCK, COMPLETE, () => {});
  void source.renewLocks([LOCK]);
  void source.sessions.renew(session);
  void source.peek({ ...peek, byOperator: true });
  expect(() => transaction.send(sender, [MESSAGE])).toThrow(/50009/);
  void transaction.commit();
  await expect(source.peek(peek)).rejects.toThrow(/50009/);
  await expect(sender.schedule([MESSAGE])).rejects.toThrow(/50009/);
  const deferred = { sequenceNumbers: [1n], mode: "peekLock", session: null, holder: "" } as const;
  await expect(source.receiveDeferred(deferred)).rejects.toThrow(/50009/);
  expect(rig.commands.map(({ kind }) => kind)).toEqual(["settle", "renewLocks", "renewSession", "peek", "transact"]);
  expect(rig.commands.at(-1)).toMatchObject({ steps: [{ kind: "send" }] });
});

describe("receivers", () => {
  /** Each is given whatever its credit allows, every 10 ms. */
  function feed(rig: Rig, durationMs: number, meanwhile = () => {}) {
    for (let elapsedMs = 0; elapsedMs < durationMs; elapsedMs += 10) {
      for (const demand of rig.demands) if (demand.credit > 0) demand.push(...Array(demand.credit).fill(1));
      meanwhile();
      rig.runtime.advance(10);
    }
  }

  test("are slowed to the rate with no error, in equal parts, and leave some of it to a sender", () => {
    const { rig, refusals, send, passed } = limited(100);
    const receivers = Array.from({ length: 5 }, () => rig.receiver(1_000_000));
    let ticks = 0;
    feed(rig, 20_000, () => send(Number(++ticks % 5 === 0)));
    const counts = receivers.map(({ events }) => events.length);
    expect(receivers.flatMap(({ events }) => events).every((event) => event === 1)).toBe(true);
    expect(counts.reduce((sum, count) => sum + count, passed().length) / 2_100).toBeCloseTo(1, 1);
    expect(Math.max(...counts) - Math.min(...counts)).toBeLessThan(30);
    expect(refusals).toEqual([]);
  });

  test("cost nothing while nothing comes", () => {
    const { rig, send, passed } = limited(10);
    for (let count = 0; count < 50; count++) rig.receiver(1_000);
    send(10);
    expect(passed()).toHaveLength(10);
  });

  test("follow a limit that is set and taken off while they are open", () => {
    const rig = new Rig();
    const { demand } = rig.receiver(1_000);
    rig.limitRate(40);
    expect(demand.credit).toBe(10);
    rig.limitRate(undefined);
    expect(demand.credit).toBe(1_000);
  });

  test("gain nothing by being opened anew", () => {
    const { rig, send } = limited(10);
    send(1, Array(50).fill(MESSAGE));
    const { demand } = rig.receiver(1);
    rig.runtime.advance(4_000);
    expect(demand.credit).toBe(0);
    rig.runtime.advance(200);
    expect(demand.credit).toBe(1);
  });
});

describe("the gateways of a unit", () => {
  /** Gives what each passed a second, after a few seconds to agree. */
  async function ratesOf(offeredPerSecond: readonly number[], { hearEachOther = true } = {}) {
    const runtime = new ManualRuntime();
    const handlers = new Map<string, (payload: unknown) => unknown>();
    const nodes = offeredPerSecond.map((_, index) => ({ id: `gateway-${index}`, role: "gateway" }) as const);
    const gateways = nodes.map((self) => {
      const peers: Peers = {
        self,
        nodes: () => [...nodes, { id: "broker", role: "broker" }],
        handle: (_, handler) => handlers.set(self.id, handler),
        call: async (id, _, payload) => (hearEachOther ? handlers.get(id)?.(payload) : Promise.reject(new Error())),
      };
      return limited(400, new Rig(runtime, peers));
    });
    const run = async (seconds: number) => {
      for (let tick = 0; tick < seconds * 20; tick++) {
        for (const [index, { send }] of gateways.entries()) send(offeredPerSecond[index]! / 20);
        runtime.advance(50);
        await setImmediate();
      }
      return gateways.map(({ passed }) => passed().length);
    };
    const before = await run(15);
    return (await run(10)).map((count, index) => Math.round((count - before[index]!) / 100) * 10);
  }

  test.each([
    ["divide the rate when all want more", [800, 800, 800, 800], [100, 100, 100, 100]],
    ["leave nearly all of it to the only one with clients", [800, 0], [390, 0]],
    ["give one with few clients all that it asks", [800, 800, 40], [180, 180, 40]],
    ["refuse nothing below the rate, however it is spread", [300, 60, 0], [300, 60, 0]],
  ])("%s", async (_, offered, passed) => {
    expect(await ratesOf(offered)).toEqual(passed);
  });

  test("take equal parts while they cannot tell each other", async () => {
    expect(await ratesOf([800, 800], { hearEachOther: false })).toEqual([200, 200]);
  });
});
