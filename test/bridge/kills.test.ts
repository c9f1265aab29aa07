import { expect, it } from "vitest";
import { PUT_BRIDGED } from "../../src/model/bridging.ts";
import { bodies, HOUR, MINUTE, Readable, range } from "../support/bus.ts";
import { ServerProcess } from "../support/server.ts";
import { contentsOf, createEntities, fill, killUntilDone } from "./load.ts";
import { bridgeOnce, clientsOf, queuesOn, startBridge, startSide, startTap } from "./support.ts";

it.each([20_270_102, 7_654_321])(
  "loses and doubles nothing when it is killed at the moments of seed %i",
  { timeout: 180_000 },
  async (seed) => {
    const [source, target] = [await startSide(), await startSide()];
    const [from, to] = [await createEntities(source), await createEntities(target)];
    await fill(from);
    const before = await contentsOf(from);

    await killUntilDone(source, target, seed);

    expect(await contentsOf(to)).toEqual(before);
  },
);

/** The target has the copies, and has not heard that they are about to be cancelled. */
async function killAfterCopying(source, tapOfTarget, name: string) {
  const bridge = startBridge(source, tapOfTarget, "--once", name);
  let putCount = 0;
  tapOfTarget.passes = (chunk: Buffer) => {
    if (chunk.includes(PUT_BRIDGED) && ++putCount > 1) bridge.child.kill("SIGKILL");
    return putCount <= 1;
  };
  expect(await bridge.exited).toBe(null);
}

it("doubles no scheduled message that falls due at the source after it was copied, though they are all alike", async () => {
  const [source, target] = [await startSide(), await startSide()];
  const [from, to] = await queuesOn(source, target, { enablePartitioning: true });
  const [topic, copy] = [await source.topic({}, "events"), await target.topic({}, "events")];
  const [originals, subscriptions] = [[], []];
  for (const name of ["a", "b"]) {
    originals.push(await topic.subscription({}, name));
    subscriptions.push(await copy.subscription({}, name));
  }
  const tap = await startTap(target);
  const dueAt = new Date(Date.now() + HOUR);
  for (const entity of [from, topic]) {
    const schedule = (count: number) =>
      entity.sender.scheduleMessages(
        range(count).map(() => ({ body: "twin", messageId: "same" })),
        dueAt,
      );
    await schedule(3);
    await killAfterCopying(source, tap, entity.name);
    await schedule(1);
  }
  await source.running.advanceClock(HOUR + MINUTE);
  for (const entity of [from, ...originals]) await entity.expectCounts({ activeMessageCount: 4 });

  const { entities } = await bridgeOnce(source, target);

  expect(entities.map(({ alreadyThere }) => alreadyThere)).toEqual([3, 0, 3, 3]);
  await target.running.advanceClock(HOUR + MINUTE);
  for (const entity of [to, ...subscriptions])
    await entity.expectCounts({ activeMessageCount: 4, totalMessageCount: 4 });
});

it.for([true, false])(
  "takes no later message for one at whose cancellation it was killed (landed: %s)",
  async (hasLanded) => {
    const [source, target] = [await startSide(), await startSide()];
    const [from, to] = await queuesOn(source, target);
    const dueAt = new Date(Date.now() + HOUR);
    const schedule = () => from.sender.scheduleMessages({ body: "twin", messageId: "same" }, dueAt);
    await schedule();
    const tap = await startTap(source);
    const bridge = startBridge(tap, target, "--once");
    tap.passes = (chunk) => {
      const isCancelling = chunk.includes("cancel-scheduled-message");
      if (isCancelling) bridge.child.kill("SIGKILL");
      return !isCancelling;
    };
    expect(await bridge.exited).toBe(null);
    // The request names the message and its witness.
    const numbers = (await from.peekAll()).map(({ sequenceNumber }) => sequenceNumber!);
    if (hasLanded) await from.sender.cancelScheduledMessages(numbers);
    await schedule();
    // One that is still scheduled is known by its number, long after a completed one would be forgotten.
    if (hasLanded) await source.running.advanceClock(HOUR + MINUTE);
    else await target.running.advanceClock(30 * MINUTE);
    await from.expectCounts({ activeMessageCount: Number(hasLanded) });

    await bridgeOnce(source, target);

    await to.expectCounts({ totalMessageCount: 2 });
  },
);

it("does not take a scheduled message for a copied one that a filter tells from it", async () => {
  const [source, target] = [await startSide(), await startSide()];
  const [topic, copy] = [await source.topic({}, "events"), await target.topic({}, "events")];
  const texts = { defaultRuleOptions: { name: "texts", filter: { sqlExpression: "channel = 'text'" } } };
  const [from, to] = [await topic.subscription(texts, "texts"), await copy.subscription(texts, "texts")];
  const dueAt = new Date(Date.now() + HOUR);
  const schedule = (channel: string) =>
    topic.sender.scheduleMessages({ body: "remind", messageId: "order", applicationProperties: { channel } }, dueAt);
  await schedule("mail");
  await killAfterCopying(source, await startTap(target), "events");
  await schedule("text");
  await source.running.advanceClock(HOUR + MINUTE);
  await from.expectCounts({ activeMessageCount: 1 });

  await bridgeOnce(source, target);

  await to.expectCounts({ activeMessageCount: 1 });
});

it("completes nothing that the target does not have, and carries on when either server is killed", {
  timeout: 180_000,
}, async () => {
  const servers = [await ServerProcess.start(), await ServerProcess.start()];
  const [source, target] = servers.map(clientsOf);
  const [from] = await queuesOn(source, target, { lockDuration: "PT5S", maxDeliveryCount: 1000 });
  await from.send(...range(2000).map((body) => ({ body, messageId: "same" })));
  await source.close();
  const taps = [await startTap(source), await startTap(target)];
  const restarts = taps.map((tap, side) =>
    new Promise<void>((resolve) => {
      let bytesLeft = side === 0 ? 25_000 : 40_000;
      tap.passes = (chunk, isToServer) => {
        if (isToServer) bytesLeft -= chunk.length;
        if (bytesLeft < 0) resolve();
        return true;
      };
    }).then(() => servers[side].restart()),
  );

  const [{ stderr }] = await Promise.all([bridgeOnce(taps[0], taps[1]), ...restarts]);

  expect(stderr).toMatch(/tried again/);
  expect(bodies(await new Readable(target, "orders").peekAll()).sort((a, b) => a - b)).toEqual(range(2000));
});
