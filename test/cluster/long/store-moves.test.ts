import { randomBytes } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { LocalUnit } from "../../../scripts/local-unit.js";
import { describeWithChromium, textOf, useBrowser } from "../../support/browser.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { buildVersion1, hasHistory, upgrade } from "../../support/released-build.ts";
import { useUnit, waitFor } from "../../support/unit.ts";
import { connect, receive, statusOf, Traffic } from "../clients.ts";
import { blockStep, busway, expectRefusal, rowsIn, statusWhen } from "./support/store-moves.ts";

describeWithPostgres("a store that is drained", () => {
  const unit = useUnit({ gateways: 1, brokers: 2, stores: ["old", "new"], proxy: false });

  async function queueInOldStore(settings: object) {
    return (await unit().createQueues(2, { lockDurationMs: 300_000, ...settings })).find(
      ({ store }) => store === "old",
    );
  }

  test("gives up its containers whole while clients work, through a kill at each step, and is then forgotten", async () => {
    const client = connect(unit());
    const orders = await queueInOldStore({
      requiresDuplicateDetection: true,
      historyMs: 3_600_000,
      maxMessageSizeInKilobytes: 4_096,
    });
    const chats = await queueInOldStore({ requiresSession: true });
    const large = randomBytes(3_000_000);
    const sender = client.createSender(orders.name);
    for (const [messageId, body] of Object.entries({ finished: 1, locked: 2, large }))
      await sender.sendMessages({ messageId, body });
    const receiver = client.createReceiver(orders.name);
    const [finished, locked] = await receive(receiver, 2);
    await receiver.completeMessage(finished);
    await receiver.renewMessageLock(locked);
    await client.createSender(chats.name).sendMessages({ sessionId: "s", body: "hello" });
    const session = await client.acceptSession(chats.name, "s");
    await session.setSessionState("state");
    const traffic = new Traffic(client, await unit().createQueues(6));
    await traffic.flows();
    await statusWhen(unit(), "the counts", ({ containers }) =>
      containers.some(({ id, entities }) => id === orders.container && entities > 0),
    );

    await expectRefusal(
      unit(),
      ["store", "drain", "older"],
      "There is no messaging store 'older'. The unit has: new, old.",
    );
    await expectRefusal(unit(), ["store", "remove", "old"], "still has 32 of the unit's containers. Drain it first.");
    const steps = [
      ["new", "copied"],
      ["old", "departed"],
      ["new", "resident"],
      ["old", "vacated"],
    ] as const;
    let block = await blockStep(unit(), ...steps[0]);
    expect((await busway(unit(), "store", "drain", "old", "--no-wait")).stdout).toContain("Moving 32 containers");
    await expectRefusal(
      unit(),
      ["store", "drain", "new"],
      "No other messaging store can take the containers of 'new'.",
    );
    for (const next of [...steps.slice(1), null]) {
      await block.reached();
      await Promise.all(unit().brokers.map((broker) => broker.kill()));
      await block.lift();
      if (next !== null) block = await blockStep(unit(), ...next);
      await Promise.all(unit().brokers.map((broker) => broker.start()));
    }
    expect(await busway(unit(), "store", "drain", "old")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("can now be removed"),
    });
    expect(await rowsIn(unit(), "old")).toBe(0);
    expect(await busway(unit(), "store", "remove", "old")).toMatchObject({ code: 0 });

    // The brokers let go of it by themselves, and one that is still given it starts without it.
    await waitFor("the database to be free", () => unit().postgres.query("DROP DATABASE old"));
    await unit().brokers[0].stop();
    await unit().brokers[0].start();
    const { stores, storeMoves, copyFaults } = await statusOf(unit());
    expect({ stores, storeMoves, copyFaults }).toMatchObject({
      stores: [{ name: "new", containers: 64 }],
      storeMoves: [],
      copyFaults: [],
    });

    await traffic.expectNothingLostDoubledOrReordered();
    await receiver.completeMessage(locked);
    expect(await session.getSessionState()).toBe("state");
    expect(await receive(session, 1)).toMatchObject([{ body: "hello" }]);
    for (const messageId of ["finished", "later"]) await sender.sendMessages({ messageId, body: 0 });
    const left = await receive(receiver, 2);
    expect(left.map(({ messageId, sequenceNumber }) => [messageId, Number(sequenceNumber)])).toEqual([
      ["large", 3],
      ["later", 4],
    ]);
    expect(large.equals(left[0].body)).toBe(true);
    expect((await busway(unit(), "trace", "finished")).stdout).toMatch(/completed/i);
    const audited = (await unit().api("unit-audit")).items.filter(({ outcome }) => outcome === "done");
    for (const action of ["drainStore", "removeStore"])
      expect(audited).toContainEqual(
        expect.objectContaining({ action, details: expect.objectContaining({ store: "old" }) }),
      );
  }, 400_000);
});

describeWithPostgres("a store that is added", () => {
  const unit = useUnit({ gateways: 1, brokers: 2, stores: ["first"], proxy: false });

  async function restart(...brokers: Array<LocalUnit["brokers"][number]>) {
    for (const broker of brokers) {
      await broker.stop();
      await broker.start();
    }
  }

  test("is filled by a rebalance that outlasts a crash of the database and of the gateway", async () => {
    const queues = await unit().createQueues(8);
    const before = connect(unit());
    for (const { name } of queues) await before.createSender(name).sendMessages({ body: name });
    await before.close();
    await unit().addStore("second");
    await restart(unit().brokers[0]);
    const isServed = ({ containers }) => containers.length === 64 && containers.every(({ owner }) => owner !== null);
    await statusWhen(unit(), "the new store", isServed);
    await expectRefusal(unit(), ["store", "drain", "first"], "The store 'second' is not open to broker-2.");
    await restart(unit().brokers[1]);
    await unit().settled();
    await statusWhen(
      unit(),
      "the counts",
      ({ containers }) => containers.filter(({ entities }) => entities > 0).length === 8,
    );

    const block = await blockStep(unit(), "second", "resident");
    await expect
      .poll(() => unit().api("store-moves", { method: "POST" }), { timeout: 30_000 })
      .toHaveProperty("moves.length", 8);
    await block.reached();
    await Promise.all([unit().postgres.kill(), unit().gateways[0].kill()]);
    await unit().postgres.start();
    await block.lift();
    await unit().gateways[0].start();
    const { stores } = await statusWhen(
      unit(),
      "the moves",
      (status) => status.storeMoves.length === 0 && isServed(status),
    );
    expect(stores.map(({ containers }) => containers)).toEqual([32, 32]);
    expect((await unit().locate(queues)).filter(({ store }) => store === "second")).toHaveLength(4);
    const client = connect(unit());
    for (const { name } of queues)
      expect(await client.createReceiver(name).peekMessages(2)).toMatchObject([{ body: name }]);
    await expect
      .poll(async () => (await busway(unit(), "store", "rebalance")).stdout, { timeout: 30_000 })
      .toContain("as even as");
  });

  describeWithChromium("and drained again", () => {
    const openPage = useBrowser();

    test("is seen on the map, with why a move waits, until the drain is called off", async () => {
      const page = await openPage(`http://127.0.0.1:${unit().port}/#/map`);
      const block = await blockStep(unit(), "first", "copied");
      await unit().api("stores/second/drain", { method: "POST" });
      await textOf(page.getByRole("article", { name: "second" })).toContain("Draining");
      await textOf(page.getByRole("table", { name: "Moving between stores" })).toContain("blocked by the test");
      await expect.poll(() => page.locator("[data-move]").count(), { timeout: 30_000 }).toBe(32);
      await block.lift();
      await expect.poll(() => page.locator("[data-move]").count(), { timeout: 60_000 }).toBeLessThan(32);
      await textOf(page.getByRole("table", { name: "Moves", exact: true })).toContain("Store second first");
      expect((await busway(unit(), "store", "cancel")).stdout).toContain("No store is draining.");
      await expect.poll(() => page.locator("[data-move]").count(), { timeout: 30_000 }).toBe(0);
    });
  });

  test("can be removed in one command while it has no entity, within its premium namespace, and for good", async () => {
    for (const name of ["gold-1", "gold-2"]) await unit().addStore(name);
    await restart(...unit().brokers);
    await statusWhen(unit(), "the new stores", ({ containers }) => containers.length === 128);
    const reserve = (...stores: string[]) =>
      unit().api("namespaces/gold", { method: "PUT", body: { premium: { stores, brokers: ["broker-2"] } } });
    await reserve("gold-1");
    // At once, before the gateway's next look at the reservations.
    await expect(unit().api("stores/gold-1/drain", { method: "POST" })).rejects.toThrow("premium namespace 'gold'");
    await unit().api("namespaces/gold", { method: "DELETE" });
    await reserve("gold-1", "gold-2");
    await statusWhen(unit(), "the namespace to be isolated", ({ containers }) =>
      containers.every(({ store, owner }) => owner === (store.startsWith("gold") ? "broker-2" : "broker-1")),
    );
    expect(await busway(unit(), "store", "remove", "gold-1")).toMatchObject({ code: 0 });
    await expectRefusal(
      unit(),
      ["store", "drain", "gold-2"],
      "No other messaging store of the premium namespace 'gold'",
    );
    await restart(unit().brokers[0]);
    await expect.poll(() => unit().brokers[0].log.join("\n")).toContain("a messaging store that was removed");
    expect((await statusOf(unit())).stores).toMatchObject([
      { name: "first" },
      { name: "gold-2", containers: 64 },
      { name: "second" },
    ]);
    expect((await unit().api("namespaces/gold")).premium.stores).toEqual(["gold-2"]);
  });
});

describe.runIf(hasHistory)("while a unit has a node of version 1", () => {
  describeWithPostgres("moves between stores", () => {
    test("are refused, and work once it has gone", async () => {
      const unit = await LocalUnit.start({ program: buildVersion1(), brokers: 1, proxy: false });
      onTestFinished(() => unit.destroy());
      await upgrade(unit.gateways[0]);
      await upgrade(unit.brokers[0]);
      for (const args of [["drain", "store-1"], ["rebalance"]])
        await expectRefusal(unit, ["store", ...args], "while the unit has a node of version 1");
      await upgrade(unit.gateways[1]);
      await expect
        .poll(async () => (await busway(unit, "store", "drain", "store-1", "--no-wait")).code, { timeout: 60_000 })
        .toBe(0);
      await statusWhen(unit, "the moves", ({ containers }) => containers.every(({ store }) => store === "store-2"));
    }, 600_000);
  });
});
