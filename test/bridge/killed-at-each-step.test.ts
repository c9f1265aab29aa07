import { expect, it } from "vitest";
import { encode } from "../../src/amqp/codec/encode.ts";
import { int } from "../../src/amqp/codec/values.ts";
import { PUT_BRIDGED } from "../../src/model/bridging.ts";
import { bodies, HOUR, MINUTE, range, takeOne } from "../support/bus.ts";
import { bridgeOnce, queuesOn, startBridge, startSide, startTap } from "./support.ts";

type Step = readonly [side: "source" | "target", word: string];

/** As against the 204 of a peek that finds nothing, which other entities get meanwhile. */
const DONE = Buffer.concat([Buffer.from("statusCode"), encode(int(200))]);
const COPY: Step = ["target", PUT_BRIDGED];
const CANCELLING: readonly Step[] = [
  COPY,
  ["source", "com.microsoft:schedule-message"],
  ["target", "busway-bridge-witness"],
  ["source", "com.microsoft:cancel-scheduled-message"],
];

async function startBoth() {
  const [source, target] = [await startSide(), await startSide()];
  /** Follows the requests, and kills the bridge in place of the last one, or of its answer. */
  const killAt = async (steps: readonly Step[], hasLanded: boolean, ...entities: string[]) => {
    const taps = { source: await startTap(source), target: await startTap(target) };
    const bridge = startBridge(taps.source, taps.target, "--once", ...entities);
    const ahead = [...steps];
    let isDead = false;
    for (const [side, tap] of Object.entries(taps)) {
      tap.passes = (chunk, isToServer) => {
        if (isToServer && ahead[0]?.[0] === side && chunk.includes(ahead[0][1])) ahead.shift();
        const isAnswer = side === steps.at(-1)![0] && !isToServer && chunk.includes(DONE);
        isDead ||= ahead.length === 0 && (!hasLanded || isAnswer);
        if (isDead) bridge.child.kill("SIGKILL");
        return !isDead;
      };
    }
    expect(await bridge.exited, bridge.stderr).toBe(null);
  };
  return { source, target, killAt };
}

const TWIN = { body: "twin", messageId: "same", sessionId: "s" };

it("moves each of a set of twins once, though they fall due after a kill at any step, and one was scheduled after it", {
  timeout: 180_000,
}, async () => {
  const { source, target, killAt } = await startBoth();
  const dueAt = new Date(Date.now() + HOUR);
  const pairs = [];
  for (const stepCount of [1, 2, 3, 4]) {
    for (const hasLanded of [false, true]) {
      const [from, to] = await queuesOn(source, target, {}, `step-${stepCount}-${hasLanded}`);
      await from.sender.scheduleMessages([TWIN, TWIN], dueAt);
      await killAt(CANCELLING.slice(0, stepCount), hasLanded, from.name);
      await from.sender.scheduleMessages(TWIN, dueAt);
      pairs.push({ from, to, isCancelled: stepCount === 4 && hasLanded });
    }
  }
  await source.running.advanceClock(HOUR + MINUTE);
  for (const { from, isCancelled } of pairs) await from.expectCounts({ activeMessageCount: isCancelled ? 1 : 3 });

  await bridgeOnce(source, target);

  for (const { from, to } of pairs) {
    expect(bodies(await to.peekAll()), to.name).toEqual(["twin", "twin", "twin"]);
    expect(await from.peekAll(), from.name).toEqual([]);
  }
});

it.for([false, true])(
  "does the same with partitions, sessions, topics and forwarding (the cancellation has landed: %s)",
  { timeout: 180_000 },
  async (hasLanded) => {
    const { source, target, killAt } = await startBoth();
    const [from, to] = await Promise.all(
      [source, target].map(async (bus) => {
        const sessions = await bus.queue({ enablePartitioning: true, requiresSession: true }, "sessions");
        const end = await bus.queue({}, "end");
        const topic = await bus.topic({}, "events");
        const subscription = await topic.subscription({}, "direct");
        await topic.subscription({ forwardTo: "end" }, "onward");
        const front = await bus.queue({ forwardTo: "events" }, "front");
        return { senders: [sessions, topic, front], holders: [sessions, subscription, end] };
      }),
    );
    const dueAt = new Date(Date.now() + HOUR);
    for (const { sender, name } of from.senders) {
      await sender.scheduleMessages([TWIN, TWIN], dueAt);
      await killAt(CANCELLING, hasLanded, name);
      await sender.scheduleMessages(TWIN, dueAt);
    }
    const expectEach = async ({ holders }, count: number) => {
      // The topic's subscriptions get both its own and what is forwarded to it.
      for (const [index, holder] of holders.entries())
        await holder.expectCounts({ totalMessageCount: index === 0 ? count : 2 * count });
    };
    await source.running.advanceClock(HOUR + MINUTE);
    await from.holders[0].expectCounts({ activeMessageCount: hasLanded ? 1 : 3 });
    for (const holder of from.holders.slice(1)) await holder.expectCounts({ activeMessageCount: hasLanded ? 2 : 6 });

    const { entities } = await bridgeOnce(source, target);

    expect(entities.reduce((sum, { atTarget }) => sum + atTarget, 0)).toBe(11);
    await target.running.advanceClock(HOUR + MINUTE);
    await expectEach(to, 3);
  },
);

it("takes its witness away after a kill, and moves scheduled messages from a source that takes none", async () => {
  const { source, target, killAt } = await startBoth();
  const [from, to] = await queuesOn(source, target);
  await from.sender.scheduleMessages([TWIN, TWIN], new Date(Date.now() + HOUR));
  await killAt(CANCELLING, false);
  await from.expectCounts({ scheduledMessageCount: 3 });
  await from.update({ status: "SendDisabled" });

  const { entities } = await bridgeOnce(source, target);

  expect(entities).toMatchObject([{ alreadyThere: 2, mayBeDoubled: 0, atSource: 0 }]);
  expect(entities[0].changes).toContainEqual(expect.stringMatching(/takes no new messages/));
  expect(bodies(await to.peekAll())).toEqual(["twin", "twin"]);
});

it.for([false, true])(
  "makes no dead letters of messages on their last delivery (the copy has landed: %s)",
  { timeout: 180_000 },
  async (hasLanded) => {
    const { source, target, killAt } = await startBoth();
    const key = Buffer.alloc(32, 1).toString("base64");
    const rule = { claimType: "SharedAccessKey", keyName: "app", primaryKey: key, secondaryKey: key };
    const [from, to] = await Promise.all(
      [source, target].map(async (bus) => {
        const poison = await bus.queue({}, "poison");
        const last = { maxDeliveryCount: 1, forwardDeadLetteredMessagesTo: "poison", userMetadata: "<a & b>" };
        const topic = await bus.topic({}, "events");
        return {
          poison,
          topic,
          plain: await bus.queue({ ...last, authorizationRules: [{ ...rule, accessRights: ["Send"] }] }, "plain"),
          sessions: await bus.queue({ ...last, requiresSession: true, enablePartitioning: true }, "sessions"),
          deferred: await bus.queue(last, "deferred"),
          subscription: await topic.subscription(last, "all"),
        };
      }),
    );
    const settings = () =>
      Promise.all([
        ...["plain", "sessions", "deferred"].map((name) => source.admin.getQueue(name)),
        source.admin.getSubscription("events", "all"),
      ]).then((all) => all.map((each) => ({ ...each, _response: null })));
    const before = await settings();
    for (const entity of [from.plain, from.sessions, from.topic])
      await entity.send(...range(40).map((body) => ({ body, sessionId: "s" })));
    await from.deferred.send("deferred");
    const receiver = from.deferred.receiver();
    await receiver.deferMessage(await takeOne(receiver));
    for (const { path } of [from.plain, from.sessions, from.deferred, from.subscription])
      await killAt([COPY], hasLanded, path);
    await source.running.advanceClock(2 * MINUTE);

    await bridgeOnce(source, target);

    expect(bodies(await to.sessions.peekAll())).toEqual(range(40));
    for (const entity of [to.plain, to.subscription])
      expect(
        bodies(await entity.peekAll()).sort((a, b) => a - b),
        entity.path,
      ).toEqual(range(40));
    expect(await to.deferred.peekAll()).toMatchObject([{ state: "deferred" }]);
    expect(await to.poison.peekAll()).toEqual([]);
    expect(await settings()).toEqual(before);
  },
);

it("leaves MaxDeliveryCount raised, and says so, when it is stopped before a killed bridge's locks have lapsed", async () => {
  const { source, target, killAt } = await startBoth();
  const [from, to] = await queuesOn(source, target, { maxDeliveryCount: 1, lockDuration: "PT5M" });
  await from.send("locked");
  await killAt([COPY], false);
  await from.send("free");
  const bridge = startBridge(source, target);
  await to.expectCounts({ activeMessageCount: 1 });

  await bridge.end("SIGTERM");

  expect(bridge.stderr).toMatch(/orders: MaxDeliveryCount stays raised/);
  await source.running.advanceClock(6 * MINUTE);
  await bridgeOnce(source, target);
  expect(bodies(await to.peekAll())).toEqual(["free", "locked"]);
  expect(await source.admin.getQueue("orders")).toMatchObject({ maxDeliveryCount: 1 });
});

it("empties a source that will not have its MaxDeliveryCount raised, and names the risk", async () => {
  const { source, target } = await startBoth();
  const [from] = await queuesOn(source, target);
  await from.send("moves");
  const tap = await startTap(source);
  tap.passes = (chunk) => !chunk.includes("PUT /orders");

  const { entities } = await bridgeOnce(tap, target);

  expect(entities).toMatchObject([{ atTarget: 1, changes: [expect.stringMatching(/could not be raised/)] }]);
});
