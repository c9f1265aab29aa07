import { expect, test } from "vitest";
import { describeWithPostgres } from "../support/postgres.ts";
import { useUnit, waitFor } from "../support/unit.ts";
import { connect, movesSince, receive, statusOf, Traffic } from "./clients.ts";

describeWithPostgres("a unit of two gateways, three brokers and two messaging stores", () => {
  const unit = useUnit();

  test("a handful of new queues spread over all brokers and stores, and every gateway sees the same owners", async () => {
    const queues = await unit().createQueues(6);
    expect(new Set(queues.map(({ owner }) => owner))).toEqual(new Set(["broker-1", "broker-2", "broker-3"]));
    expect(new Set(queues.map(({ store }) => store))).toEqual(new Set(["store-1", "store-2"]));

    const [first, second] = await Promise.all(unit().gateways.map(({ port }) => statusOf(unit(), port)));
    const owners = ({ containers } = first!) =>
      containers.map(({ id, store, owner, epoch }) => [id, store, owner, epoch]);
    expect(first?.containers.length).toBeGreaterThanOrEqual(32);
    expect(owners(second)).toEqual(owners(first));
    expect(first?.nodes.map(({ id, state }) => `${id} ${state}`)).toEqual(
      [...unit().nodes.keys()].sort().map((id) => `${id} up`),
    );
  });

  test("a broker that gets SIGTERM hands over its containers with their message and session locks", async () => {
    const client = connect(unit());
    const queues = await unit().createQueues(3);
    const sessionQueues = await unit().createQueues(6, { requiresSession: true });
    const [queue] = queues;
    const sessionQueue = sessionQueues.find(({ owner }) => owner === queue!.owner)!;
    await client.createSender(queue!.name).sendMessages({ body: "locked" });
    const sessionSender = client.createSender(sessionQueue.name);
    await sessionSender.sendMessages({ body: "before", sessionId: "mine" });
    const receiver = client.createReceiver(queue!.name);
    const session = await client.acceptSession(sessionQueue.name, "mine");
    const [[locked], [lockedInSession]] = await Promise.all([receive(receiver, 1), receive(session, 1)]);
    const traffic = new Traffic(client, await unit().createQueues(3));
    await traffic.flows();

    const startMs = Date.now();
    const broker = unit().nodes.get(queue!.owner);
    expect(await broker.stop()).toBe(0);

    await receiver.renewMessageLock(locked!);
    await receiver.completeMessage(locked!);
    await session.completeMessage(lockedInSession!);
    await expect(client.acceptSession(sessionQueue.name, "mine")).rejects.toMatchObject({
      code: "SessionCannotBeLocked",
    });
    await sessionSender.sendMessages({ body: "after", sessionId: "mine" });
    expect(await receive(session, 1)).toMatchObject([{ body: "after", deliveryCount: 0 }]);
    await traffic.expectNothingLostDoubledOrReordered();
    const moves = await movesSince(unit(), startMs);
    expect(moves).toContainEqual(expect.objectContaining({ container: queue!.container, reason: "drain" }));

    await broker.start();
    await unit().settled();
  });

  test("a killed broker's clients see a pause, and keep their message and session locks", async () => {
    const client = connect(unit());
    const [queue] = await unit().createQueues(1, { requiresSession: true });
    const plain = (await unit().createQueues(6)).find(({ owner }) => owner === queue!.owner)!;
    const sender = client.createSender(queue!.name);
    await client.createSender(plain.name).sendMessages({ body: "renewed" });
    await sender.sendMessages({ body: "first", sessionId: "mine" });
    const traffic = new Traffic(client, await unit().createQueues(6));
    await traffic.flows();
    const receiver = client.createReceiver(plain.name);
    const [renewed] = await receive(receiver, 1);
    await receiver.renewMessageLock(renewed!);
    const session = await client.acceptSession(queue!.name, "mine");
    const [first] = await receive(session, 1);

    const startMs = Date.now();
    await unit().nodes.get(queue!.owner).kill();

    await receiver.completeMessage(renewed!);
    await session.completeMessage(first!);
    await sender.sendMessages({ body: "second", sessionId: "mine" });
    expect(await receive(session, 1)).toMatchObject([{ body: "second", deliveryCount: 0 }]);
    await traffic.expectNothingLostDoubledOrReordered();
    expect(await movesSince(unit(), startMs)).toContainEqual(
      expect.objectContaining({ container: queue!.container, from: queue!.owner, reason: "failover" }),
    );
  });

  test("a frozen broker's clients see a pause and keep their locks, and when it wakes it changes nothing", async () => {
    await unit().settled();
    const client = connect(unit());
    const [queue] = await unit().createQueues(1);
    const sender = client.createSender(queue!.name);
    await sender.sendMessages([{ body: "locked" }]);
    const receiver = client.createReceiver(queue!.name);
    const [locked] = await receive(receiver, 1);
    const traffic = new Traffic(client, await unit().createQueues(6));
    await traffic.flows();
    await sender.sendMessages({ body: "sent after the lock was stored" });

    const broker = unit().nodes.get(queue!.owner);
    broker.freeze();
    // This send waits in the frozen broker's socket, and it will read it when it wakes.
    await sender.sendMessages({ body: "sent meanwhile" });
    await traffic.flows();
    broker.thaw();
    await waitFor("the broker to be back", async () =>
      (await statusOf(unit())).nodes.some(({ id, state }) => id === broker.id && state === "up"),
    );

    await receiver.completeMessage(locked!);
    const messages = await receive(receiver, 2);
    expect(messages.map(({ body }) => body)).toEqual(["sent after the lock was stored", "sent meanwhile"]);
    for (const message of messages) await receiver.completeMessage(message);
    expect(await receiver.peekMessages(5, { fromSequenceNumber: locked!.sequenceNumber })).toEqual([]);
    await traffic.expectNothingLostDoubledOrReordered();
  });
});
