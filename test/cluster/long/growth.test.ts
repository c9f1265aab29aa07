import { expect, test } from "vitest";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit, waitFor } from "../../support/unit.ts";
import { connect, receive, statusOf, Traffic } from "../clients.ts";

describeWithPostgres("a unit that grows", () => {
  const unit = useUnit({ gateways: 1, brokers: 2, stores: ["store-1"], proxy: false });

  async function addStore(name: string) {
    await unit().addStore(name);
    for (const broker of unit().brokers) {
      await broker.stop();
      await broker.start();
    }
    await unit().settled();
  }

  test("a store added by a rolling restart of the brokers takes new entities, and no client notices", async () => {
    const client = connect(unit());
    const traffic = new Traffic(client, await unit().createQueues(4));
    await traffic.flows();
    await addStore("store-2");
    const added = (await unit().createQueues(4)).filter(({ store }) => store === "store-2");
    expect(added).not.toEqual([]);
    await new Traffic(client, added).expectNothingLostDoubledOrReordered();
    await traffic.expectNothingLostDoubledOrReordered();
  });

  test("a store that only a new broker knows takes new entities, with no node restarted", async () => {
    await unit().addStore("store-3");
    const broker = await unit().addNode("broker");
    await waitFor("the store to be served", async () =>
      (await statusOf(unit())).containers.some(({ store, owner }) => store === "store-3" && owner === broker.id),
    );
    const added = (await unit().createQueues(4)).filter(({ store }) => store === "store-3");
    expect(added).not.toEqual([]);
    await new Traffic(connect(unit()), added).expectNothingLostDoubledOrReordered();
  });

  test("a premium namespace has its store and broker to itself, even when either side has lost a broker", async () => {
    await addStore("gold");
    const goldBroker = await unit().addNode("broker");
    await unit().settled();
    const premium = { stores: ["gold"], brokers: [goldBroker.id] };
    const gold = await unit().api("namespaces/gold", { method: "PUT", body: { premium } });
    const isSeparate = async () =>
      (await statusOf(unit())).containers.every(
        ({ store, owner }) => owner !== null && (store === "gold") === (owner === goldBroker.id),
      );
    await waitFor("the namespace to be isolated", isSeparate);

    const goldQueues = await unit().createQueues(4, {}, "gold");
    const sharedQueues = await unit().createQueues(8);
    expect(goldQueues.map(({ store }) => store)).toEqual(Array(4).fill("gold"));
    expect(sharedQueues.map(({ store }) => store)).not.toContain("gold");
    const goldClient = connect(gold);
    await goldClient.createSender(goldQueues[0].name).sendMessages({ body: "gold" });
    await expect(connect(unit()).createSender(goldQueues[0].name).sendMessages({ body: 0 })).rejects.toMatchObject({
      code: "MessagingEntityNotFound",
    });

    // The premium broker's lease ends at once, so the shared broker's runs out later, in the failover awaited here.
    await goldBroker.stop();
    await unit().brokers[0].kill();
    await new Traffic(connect(unit()), sharedQueues).expectNothingLostDoubledOrReordered();
    const { containers } = await statusOf(unit());
    expect(containers.filter(({ store, owner }) => store === "gold" && owner !== null)).toEqual([]);

    await goldBroker.start();
    await waitFor("the namespace to be served again", isSeparate);
    expect(await receive(goldClient.createReceiver(goldQueues[0].name), 1)).toMatchObject([{ body: "gold" }]);
  });
});
