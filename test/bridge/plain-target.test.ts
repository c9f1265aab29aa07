/** Version 1 has none of the bridge's own operations, so it is plain Service Bus. */

import { describe, expect, it } from "vitest";
import { bodies, DAY, HOUR, take } from "../support/bus.ts";
import { buildVersion1, hasHistory } from "../support/released-build.ts";
import { ServerProcess } from "../support/server.ts";
import { contentsOf, createEntities, fill, killUntilDone } from "./load.ts";
import { bridgeOnce, clientsOf, queuesOn, startSide } from "./support.ts";

const startPlain = async () =>
  clientsOf(await ServerProcess.start([], { command: [process.execPath, buildVersion1(), "serve"] }));

describe.skipIf(!hasHistory)("with a target that is plain Service Bus", { timeout: 240_000 }, () => {
  it("moves what it can keep, leaves and names the rest, and brings all back", async () => {
    const [source, target] = [await startSide(), await startPlain()];
    const [from, to] = [await createEntities(source), await createEntities(target)];
    await fill(from);
    const before = await contentsOf(from);

    const { entities, stderr } = await bridgeOnce(source, target, [], 2);

    expect(stderr).toMatch(/The target is plain Service Bus, so a kill may double/);
    expect(entities.find(({ from }) => from === "plain")).toMatchObject({
      moved: { active: 520, scheduled: 60, deferred: 0, deadLetters: 0 },
      atSource: 80,
      atTarget: 580,
      problems: [expect.stringMatching(/^Deferred messages stay/), expect.stringMatching(/^Dead letters stay/)],
    });
    const kept = (lines: string[]) => lines.filter((line) => /^(active|scheduled)/.test(line));
    const { plain, partitioned, subscription } = before;
    expect(await contentsOf(to)).toEqual({
      ...before,
      plain: kept(plain),
      partitioned: kept(partitioned),
      subscription: kept(subscription),
    });

    await bridgeOnce(target, source);
    expect(await contentsOf(from)).toEqual(before);
  });

  it("loses nothing when it is killed, and sessions keep their order but for repeats", async () => {
    const [source, target] = [await startSide(), await startPlain()];
    const [from, to] = [await createEntities(source), await createEntities(target)];
    await fill(from);
    const before = await contentsOf(from);

    await killUntilDone(source, target, 31_337_001, "--as-active");

    const after = await contentsOf(to);
    for (const name of ["plain", "partitioned", "subscription"])
      expect(new Set(after[name])).toEqual(
        new Set(before[name].map((line) => line.replace(/dead|deferred/, "active"))),
      );
    expect(after.sessions.map((each) => [...new Set(each)])).toEqual(before.sessions);
    expect(after.states).toEqual(before.states);
    expect(after.scheduledInTopic).toBeGreaterThanOrEqual(60);
  });

  it("does what could lose, change or misdirect a message only when it is told to, and then says so", async () => {
    const [source, target] = [await startSide(), await startPlain()];
    const [from, to] = await queuesOn(source, target, { requiresDuplicateDetection: true });
    await from.send({ body: "dead" }, { body: "timed", timeToLive: HOUR });
    const receiver = from.receiver();
    const [dead, timed] = await take(receiver, 2);
    await receiver.deadLetterMessage(dead);
    await receiver.abandonMessage(timed);
    await from.sender.scheduleMessages({ body: "later", timeToLive: HOUR }, new Date(Date.now() + DAY));
    const [topic, copy] = [await source.topic({}, "events"), await target.topic({}, "events")];
    await topic.subscription({}, "a");
    const subscriptions = [await copy.subscription({}, "a"), await copy.subscription({}, "b")];
    const holding = await target.queue({}, "holding");
    await topic.send("for a");

    const refused = await bridgeOnce(source, target, [], 2);
    expect(refused.entities).toMatchObject([
      { atSource: 3, atTarget: 0, problems: [expect.stringMatching(/--allow-duplicate-detection/)] },
      { problems: [] },
      {
        atSource: 1,
        atTarget: 0,
        problems: [expect.stringMatching(/Only Busway takes messages for one subscription/)],
      },
    ]);

    const told = ["--allow-duplicate-detection", "--as-active", "orders", "events/Subscriptions/a=holding"];
    const { stderr } = await bridgeOnce(source, target, told);
    for (const change of [/drops any message whose id/, /Dead letters arrive as active/, /Delivery counts start again/])
      expect(stderr).toMatch(change);
    const arrived = await to.peekAll();
    expect(bodies(arrived).sort()).toEqual(["dead", "later", "timed"]);
    expect(arrived.find(({ body }) => body === "timed")!.timeToLive).toBeLessThan(HOUR);
    expect(bodies(await holding.peekAll())).toEqual(["for a"]);
    for (const subscription of subscriptions) expect(await subscription.peekAll()).toEqual([]);
  });
});
