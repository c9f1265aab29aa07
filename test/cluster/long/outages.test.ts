import { expect, onTestFinished, test } from "vitest";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit, waitFor } from "../../support/unit.ts";
import { administer, connect, receive, statusOf, Traffic } from "../clients.ts";

describeWithPostgres("outages of stores", () => {
  const unit = useUnit();

  async function takeDown(database: string) {
    await unit().postgres.takeDown(database);
    onTestFinished(() => unit().postgres.bringUp(database));
  }

  test("a messaging store that is down stops only its own entities, and they come back by themselves", async () => {
    const client = connect(unit());
    const queues = await unit().createQueues(6);
    const [partitioned] = await unit().createQueues(1, { enablePartitioning: true });
    const stranded = queues.find(({ store }) => store === "store-2");
    const strandedSender = client.createSender(stranded.name);
    await strandedSender.sendMessages({ body: "before" });
    const traffic = new Traffic(
      client,
      queues.filter(({ store }) => store === "store-1"),
    );
    await traffic.flows();

    await takeDown("store-2");
    for (const { port } of unit().gateways) {
      await waitFor("the outage to be seen", async () => {
        const { stores, containers } = await statusOf(unit(), port);
        const isSeen = containers.every(({ store, owner }) => (owner === null) === (store === "store-2"));
        return isSeen && stores.some(({ state }) => state === "down");
      });
    }
    await expect(strandedSender.sendMessages({ body: "refused" })).rejects.toMatchObject({
      code: "ServiceBusy",
      retryable: true,
      message: expect.stringContaining("'store-2'"),
    });
    const partitionedSender = client.createSender(partitioned.name);
    for (let body = 0; body < 32; body += 1) await partitionedSender.sendMessages({ body });
    expect(
      await receive(client.createReceiver(partitioned.name, { receiveMode: "receiveAndDelete" }), 32),
    ).toHaveLength(32);
    expect(await administer(unit()).getQueue(partitioned.name)).toMatchObject({ availabilityStatus: "Limited" });
    expect((await fetch(`http://127.0.0.1:${unit().port}/health`)).status).toBe(200);
    await traffic.flows();

    await unit().postgres.bringUp("store-2");
    await unit().settled();
    await strandedSender.sendMessages({ body: "after" });
    const messages = await receive(client.createReceiver(stranded.name, { receiveMode: "receiveAndDelete" }), 2);
    expect(messages.map(({ body }) => body)).toEqual(["before", "after"]);
    expect(await administer(unit()).getQueue(partitioned.name)).toMatchObject({ availabilityStatus: "Available" });
    await traffic.expectNothingLostDoubledOrReordered();
  });

  test("with the gateway store down, known entities work, brokers fail over and drain, and administration waits", async () => {
    const client = connect(unit());
    const traffic = new Traffic(client, await unit().createQueues(6));
    await traffic.flows();

    await takeDown("gateway");
    await expect(administer(unit()).createQueue("not-now")).rejects.toMatchObject({ statusCode: 503 });
    await unit().brokers[0].kill();
    await traffic.flows();
    expect(await unit().brokers[1].stop()).toBe(0);
    await traffic.expectNothingLostDoubledOrReordered();

    await unit().postgres.bringUp("gateway");
    await waitFor("administration", () => administer(unit()).createQueue("now"));
    await Promise.all(
      unit()
        .brokers.slice(0, 2)
        .map((broker) => broker.start()),
    );
    await unit().settled();
  });

  test("when PostgreSQL crashes and returns, a send that was under way is applied once", async () => {
    const client = connect(unit());
    const [queue] = await unit().createQueues(1);
    const sender = client.createSender(queue.name);
    await sender.sendMessages({ body: "before" });

    await unit().postgres.kill();
    const sending = sender.sendMessages({ body: "during" });
    await waitFor("the outage to be seen", async () =>
      (await statusOf(unit(), unit().gateways[0].port)).stores.every(({ state }) => state === "down"),
    );
    await unit().postgres.start();
    await sending;

    const receiver = client.createReceiver(queue.name, { receiveMode: "receiveAndDelete" });
    expect((await receive(receiver, 2)).map(({ body }) => body)).toEqual(["before", "during"]);
    expect(await receiver.peekMessages(1)).toEqual([]);
  });
});
