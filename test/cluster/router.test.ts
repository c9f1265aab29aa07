import { describe, expect, test } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { MAX_PENDING_BYTES, MAX_PENDING_COMMANDS_PER_CONTAINER } from "../../src/cluster/routing/backlog.ts";
import { ContainerRouter } from "../../src/cluster/routing/container-router.ts";
import { DEFAULT_TIMING } from "../../src/cluster/timing.ts";
import type { FromBroker, ToBroker } from "../../src/model/broker-port.ts";
import type { StoredMessage } from "../../src/model/commands.ts";
import { ManualRuntime } from "./manual-runtime.ts";

const container = 7;
const entity = { namespace: "default", entityId: "orders", version: 1, fragment: 0 };
const target = { entity, source: { subscription: null, subQueue: "main" }, wants: "messages", holder: "me" } as const;

/** A router, and brokers that say only what the test has them say. */
function setUp(outage: string | null = null) {
  const runtime = new ManualRuntime();
  const router = new ContainerRouter({ runtime, logger: silentLogger, timing: DEFAULT_TIMING }, () => outage);
  const outcomes: string[] = [];
  const events: string[] = [];

  function broker(epoch: number, stated: { format?: number } = { format: 2 }) {
    const heard: ToBroker[] = [];
    const travelling: Array<() => void> = [];
    let receive: (message: FromBroker) => void;
    const fallSilent = router.attach(`broker-${epoch}`, {
      connect(callback) {
        receive = callback;
        return { send: (message) => heard.push(message), sendAhead: (_, gone) => travelling.push(gone), close() {} };
      },
    });
    const commands = () => heard.filter((message) => message.kind === "command");
    const demands = () => heard.filter((message) => message.kind === "demand");
    const say = (message: object) =>
      receive({ container, epoch, senderId: commands().at(-1)?.senderId, ...message } as never);
    say({ kind: "serving", ...stated });
    return {
      heard,
      commands,
      demands,
      say,
      fallSilent,
      carry: () => travelling.shift()?.(),
      numbered: () =>
        commands().map(
          ({ number, command }) => `${number} ${command.kind === "send" ? command.messages[0] : command.kind}`,
        ),
      reply: (number: number) => say({ kind: "reply", number, result: { ok: true, value: null } }),
      push: (...sequences: number[]) =>
        say({
          kind: "push",
          demandId: demands().at(-1)?.demandId,
          messages: sequences.map((sequence) => ({ sequence, lockNonce: 9, bytes: Buffer.alloc(10) }) as StoredMessage),
        }),
    };
  }

  function send(...bodies: string[]) {
    for (const body of bodies) {
      router.submit(container, { kind: "send", entity, messages: [Buffer.from(body)] }, (result) =>
        outcomes.push(`${body} ${result.ok ? "ok" : result.error.kind}`),
      );
    }
  }

  function sendLarge(body: string, entityId: string) {
    const messages = [Buffer.from(body), Buffer.alloc(3_000_000)];
    router.submit(container, { kind: "send", entity: { ...entity, entityId }, messages }, (result) =>
      outcomes.push(`${body} ${result.ok ? "ok" : result.error.kind}`),
    );
  }

  const openDemand = () =>
    router.openDemand(container, target, {
      messages: (messages) => events.push(...messages.map(({ sequence }) => `message ${sequence}`)),
      available: () => events.push("available"),
      ended: (reason) => events.push(reason.kind),
    });

  return { runtime, router, outcomes, events, broker, send, sendLarge, openDemand };
}

describe("commands", () => {
  test("unanswered ones go to the next owner in order, under the same numbers, and are answered once", () => {
    const { broker, send, outcomes } = setUp();
    const first = broker(1);
    send("a", "b", "c", "d");
    first.reply(1);
    first.reply(3);
    first.fallSilent();
    send("e");
    const second = broker(2);
    expect(second.numbered()).toEqual(["2 b", "3 sync", "4 d", "5 e"]);
    expect(second.commands()[0]).toMatchObject({ senderId: first.commands()[0]?.senderId, confirmed: 1 });
    for (const number of [1, 2, 2, 3, 4, 5]) second.reply(number);
    expect(outcomes).toEqual(["a ok", "c ok", "b ok", "d ok", "e ok"]);
  });

  test("only those that no owner saw are refused as busy; the others time out, later", () => {
    const { runtime, broker, send, outcomes } = setUp();
    const first = broker(1);
    send("handed");
    first.fallSilent();
    send("kept");
    runtime.advance(DEFAULT_TIMING.ownerWaitMs - 1);
    expect(outcomes).toEqual([]);
    runtime.advance(DEFAULT_TIMING.commandDeadlineMs - DEFAULT_TIMING.ownerWaitMs);
    expect(outcomes).toEqual(["kept serverBusy"]);
    runtime.advance(1);
    expect(outcomes).toEqual(["kept serverBusy", "handed timeout"]);

    const second = broker(2);
    send("next");
    expect(second.commands()).toMatchObject([{ number: 2, confirmed: 1 }]);
  });

  test("they are refused without the wait when the store is known to be down", () => {
    const { runtime, send, outcomes } = setUp("The store is down.");
    send("a");
    expect(outcomes).toEqual([]);
    runtime.advance(100);
    expect(outcomes).toEqual(["a serverBusy"]);
  });

  test("a gap brings one resend, however often it is reported", () => {
    const { runtime, broker, send } = setUp();
    const owner = broker(1);
    send("a", "b");
    owner.say({ kind: "gap" });
    owner.say({ kind: "gap" });
    runtime.advance(1_000);
    expect(owner.numbered()).toEqual(["1 a", "2 b", "1 a", "2 b"]);
  });

  test("a sender that the container has forgotten starts again under a new id", () => {
    const { broker, send, outcomes } = setUp();
    const owner = broker(1);
    send("a", "b");
    owner.reply(1);
    const senderId = owner.commands()[0]?.senderId;
    owner.say({ kind: "senderForgotten", senderId });
    owner.say({ kind: "senderForgotten", senderId });
    expect(owner.numbered()).toEqual(["1 a", "2 b", "1 b"]);
    expect(owner.commands()[2]?.senderId).not.toBe(senderId);
    owner.reply(1);
    expect(outcomes).toEqual(["a ok", "b ok"]);
  });

  test("past the bound on pending bytes they are refused, and accepted again once there is room", () => {
    const { runtime, router, broker, send, outcomes } = setUp();
    const owner = broker(1);
    const messages = Array(448).fill(Buffer.alloc(MAX_PENDING_BYTES / 512));
    router.submit(container, { kind: "send", entity, messages }, () => {});
    owner.carry();
    send("a");
    runtime.advance(0);
    owner.reply(1);
    send("b");
    owner.reply(2);
    expect(outcomes).toEqual(["a serverBusy", "b ok"]);
  });

  test.each([
    ["bytes", 512, [Buffer.alloc(MAX_PENDING_BYTES / 512)]],
    ["commands", MAX_PENDING_COMMANDS_PER_CONTAINER, []],
  ])("a namespace that is refused for its pending %s leaves room for another", (_, count, messages) => {
    const { router, broker, send } = setUp();
    broker(1);
    const flooded = { ...entity, namespace: "flood", entityId: "flooded" };
    for (let sent = 0; sent < count; sent++)
      router.submit(container, { kind: "send", entity: flooded, messages }, () => {});
    expect(router.pendingCommands).toBe((count * 7) / 8);
    send("a");
    expect(router.pendingCommands).toBe((count * 7) / 8 + 1);
  });

  test("an entity's sends of 32 KiB or more travel one at a time, and another entity's pass them", () => {
    const { router, broker, send } = setUp();
    const owner = broker(1);
    const flooded = { ...entity, namespace: "flood", entityId: "flooded" };
    const messages = [Buffer.alloc(32 * 1024)];
    for (let sent = 0; sent < 3; sent++)
      router.submit(container, { kind: "send", entity: flooded, messages }, () => {});
    owner.carry();
    send("a");
    owner.carry();
    owner.carry();
    expect(owner.commands().map(({ command }) => command.entity.namespace === "flood")).toEqual([
      true,
      false,
      true,
      true,
    ]);
  });

  test("an idle router keeps no timer", () => {
    const { runtime, broker, send } = setUp();
    const owner = broker(1);
    send("a");
    owner.reply(1);
    runtime.advance(100);
    expect(runtime.pendingTimers).toBe(0);
  });
});

describe("large commands", () => {
  test("while one travels, only the later commands of its own entity wait, and no settlement does", () => {
    const { router, broker, send, sendLarge } = setUp();
    const owner = broker(1);
    sendLarge("OTHER", "invoices");
    send("a");
    sendLarge("B", "orders");
    send("c");
    sendLarge("D", "orders");
    send("e");
    const outcome = { kind: "release" } as const;
    router.submit(container, { kind: "settle", entity, source: target.source, locks: [], outcome }, () => {});
    expect(owner.numbered()).toEqual(["1 a", "2 settle"]);
    owner.carry();
    owner.carry();
    expect(owner.numbered().slice(2)).toEqual(["3 OTHER", "4 B", "5 c"]);
    owner.carry();
    expect(owner.numbered().slice(5)).toEqual(["6 D", "7 e"]);
  });

  test("one that is on its way when the owner changes goes to the next owner alone, in its turn", () => {
    const { broker, send, sendLarge, outcomes } = setUp();
    const first = broker(1);
    send("a");
    sendLarge("B", "orders");
    send("c");
    first.say({ kind: "notServing" });
    send("d");
    const second = broker(2);
    first.carry();
    expect([first.numbered(), second.numbered()]).toEqual([["1 a"], ["1 a"]]);
    second.carry();
    expect(second.numbered()).toEqual(["1 a", "2 B", "3 c", "4 d"]);
    for (const number of [1, 2, 3, 4]) second.reply(number);
    expect(outcomes).toEqual(["a ok", "B ok", "c ok", "d ok"]);
  });

  test("one that is sent again after a failover holds up only its own entity", () => {
    const { broker, send, sendLarge } = setUp();
    const first = broker(1);
    sendLarge("large", "photos");
    first.carry();
    send("a");
    first.fallSilent();

    const next = broker(2);
    expect(next.heard.map(({ kind }) => kind)).toEqual(["withheld", "command"]);
    send("b");
    expect(next.numbered()).toEqual(["2 a", "3 b"]);
    next.carry();
    expect(next.numbered()).toEqual(["2 a", "3 b", "1 large"]);
  });

  test("a broker of version 1 is sent nothing that it does not know", () => {
    const { broker, send, sendLarge, router } = setUp();
    const first = broker(1);
    sendLarge("large", "photos");
    first.carry();
    send("a");
    first.fallSilent();

    const old = broker(2, {});
    router.submit(container, { kind: "checkSteps", entity, steps: [] }, () => {});
    expect(old.heard).toHaveLength(3);
    expect(old.numbered()).toEqual(["1 large", "2 a", "3 sync"]);
  });

  test("one that has not arrived by its deadline is refused as busy and never numbered, and its entity goes on", () => {
    const { runtime, router, broker, send, sendLarge, outcomes } = setUp();
    const owner = broker(1);
    sendLarge("A", "orders");
    runtime.advance(1_000);
    send("b");
    runtime.advance(DEFAULT_TIMING.commandDeadlineMs - 1_000);
    owner.carry();
    owner.reply(1);
    expect(owner.numbered()).toEqual(["1 b"]);
    expect(outcomes).toEqual(["A serverBusy", "b ok"]);
    expect(router.pendingCommands).toBe(0);
  });
});

describe("demands", () => {
  test("what is left of the credit is stated to each new owner", () => {
    const { broker, openDemand } = setUp();
    const first = broker(1);
    const demand = openDemand();
    expect(first.heard).toEqual([]);
    demand.setCredit(5);
    first.push(1, 2);
    first.say({ kind: "notServing" });
    expect(broker(2).heard).toMatchObject([{ kind: "demand", target, messageLimit: 3, sessionReceived: 2 }]);
  });

  test("messages pushed to a closed demand are released", () => {
    const { broker, openDemand, events } = setUp();
    const owner = broker(1);
    const demand = openDemand();
    demand.setCredit(5);
    demand.close();
    owner.push(4);
    expect(events).toEqual([]);
    expect(owner.commands()).toMatchObject([
      { command: { kind: "settle", outcome: { kind: "release" }, locks: [{ sequence: 4, lockNonce: 9 }] } },
    ]);
  });

  test("a drain ends after the last message, or within 200 ms if the owner is silent or absent", () => {
    const { runtime, broker, openDemand, events } = setUp();
    const owner = broker(1);
    const demand = openDemand();
    const drained = () => owner.say({ kind: "drained", demandId: owner.demands()[0]?.demandId });
    demand.setCredit(5);
    demand.drain(() => events.push("silent"));
    runtime.advance(150);
    demand.setCredit(5);
    demand.drain(() => events.push("answered"));
    drained();
    owner.push(1);
    drained();
    owner.fallSilent();
    demand.drain(() => events.push("absent"));
    runtime.advance(150);
    expect(events).toEqual(["silent", "message 1", "answered", "absent"]);
    expect(broker(2).demands()).toMatchObject([{ messageLimit: 0 }]);
  });
});

describe("changes of owner", () => {
  test("in a planned move the old owner's last pushes count, even if the new owner is heard first", () => {
    const { router, broker, openDemand, events } = setUp();
    const first = broker(1);
    openDemand().setCredit(5);
    const second = broker(2);
    first.push(1);
    first.say({ kind: "notServing" });
    second.push(2);
    expect(events).toEqual(["message 1", "message 2"]);
    expect(router.ownership(container)).toEqual({ owner: "broker-2", epoch: 2 });
  });

  test("a deposed owner that never says so is not heard, nor followed again when it reconnects", () => {
    const { runtime, router, broker, openDemand, send, events, outcomes } = setUp();
    const first = broker(1);
    openDemand().setCredit(5);
    send("a");
    const second = broker(2);
    runtime.advance(1_000);
    first.push(1);
    first.reply(1);
    expect([...events, ...outcomes]).toEqual([]);
    second.fallSilent();
    broker(1);
    runtime.advance(DEFAULT_TIMING.leaseMs);
    expect(router.isServing(container)).toBe(false);
  });

  test("an owner with a lower epoch is followed once it has outlasted any lease, as after a restored database", () => {
    const { runtime, router, broker } = setUp();
    broker(9).fallSilent();
    broker(4);
    runtime.advance(2 * DEFAULT_TIMING.leaseMs);
    expect(router.ownership(container)).toEqual({ owner: "broker-4", epoch: 4 });
  });
});
