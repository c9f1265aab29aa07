import { expect, onTestFinished, test } from "vitest";
import { SimulatedClient } from "./simulation/client.ts";
import { Scheduler } from "./simulation/scheduler.ts";
import { SimulatedUnit } from "./simulation/unit.ts";
import { bodyOf } from "./workload/client.ts";
import { Dice } from "./workload/dice.ts";

test("a session that is closed during an outage of its store is free afterwards, long before its lock runs out", async () => {
  const scheduler = new Scheduler();
  const unit = new SimulatedUnit(scheduler, new Dice(1), () => {});
  onTestFinished(() => unit.gatewayDatabase.close());
  const client = new SimulatedClient(unit);
  const story = async () => {
    const settings = { requiresSession: true, lockDurationMs: 300_000 };
    await unit.start({
      entities: [{ kind: "queue", name: "q", settings, subscriptions: [] }],
      producers: [],
      places: [],
    });
    await scheduler.sleep(5_000);
    const holder = await client.acceptSession("q", "s");
    await client.send("q", [{ messageId: "a", sessionId: "s", body: bodyOf("a") }]);
    expect(await holder.receive(1, 1_000)).toHaveLength(1);

    for (const [, server] of unit.stores) server.downUntilMs = scheduler.nowMs + 10_000;
    await scheduler.sleep(5_000);
    await holder.close();
    await scheduler.sleep(20_000);
    return (await client.acceptSession("q", "s")).receive(1, 1_000);
  };
  expect(await scheduler.run(story(), 100_000)).toMatchObject([{ deliveryCount: 0 }]);
});
