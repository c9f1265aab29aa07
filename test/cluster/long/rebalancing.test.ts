import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { DEFAULT_TIMING } from "../../../src/cluster/timing.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit, waitFor } from "../../support/unit.ts";
import { connect, movesSince, receive, statusOf, Traffic } from "../clients.ts";

describeWithPostgres("rebalancing", () => {
  const unit = useUnit();

  test("a skewed load ends within 25% of the best assignment, and then moves nothing", async () => {
    const all = await unit().createQueues(24);
    const on = (broker: string, count: number) => all.filter(({ owner }) => owner === broker).slice(0, count);
    const queues = [...on("broker-1", 6), ...on("broker-2", 2), ...on("broker-3", 1)];
    expect(new Set(queues.map(({ container }) => container)).size).toBe(9);

    // Each queue gets the same in each round, so the shares hold however fast the machine is.
    const client = connect(unit());
    const senders = queues.map(({ name }) => client.createSender(name));
    let isRunning = true;
    const load = (async () => {
      while (isRunning) {
        await Promise.all([sleep(200), ...senders.map((sender) => sender.sendMessages(Array(40).fill({ body: 0 })))]);
      }
    })();
    onTestFinished(() => {
      isRunning = false;
      return load;
    });

    const busiestShare = async () => {
      const owners = (await unit().locate(queues)).map(({ owner }) => owner);
      const counts = owners.map((owner) => owners.filter((other) => other === owner).length);
      return owners.includes(null) ? 1 : Math.max(...counts) / owners.length;
    };
    expect(await busiestShare()).toBe(2 / 3);
    await waitFor("the load to be evened out", async () => (await busiestShare()) <= 1.25 / 3);
    const recentMoves = () => movesSince(unit(), Date.now() - DEFAULT_TIMING.loadWindowMs);
    await waitFor("the plan to be carried out", async () => (await recentMoves()).length === 0);

    const steadySinceMs = Date.now();
    await sleep(2 * DEFAULT_TIMING.loadWindowMs);
    expect(await movesSince(unit(), steadySinceMs)).toEqual([]);
    expect((await statusOf(unit())).moves.map(({ reason }) => reason)).toContain("load");
  });

  test("a rolling restart of the brokers is invisible to senders, receivers, locks and forwarding", async () => {
    const client = connect(unit());
    const [held, streamed, target] = await unit().createQueues(3, { lockDurationMs: 300_000 });
    const [forwarder] = await unit().createQueues(1, { forwardTo: target.name });
    const [sessionQueue] = await unit().createQueues(1, { requiresSession: true, lockDurationMs: 300_000 });
    await client.createSender(held.name).sendMessages(Array(1_000).fill({ body: "held" }));
    const holder = client.createReceiver(held.name, { maxAutoLockRenewalDurationInMs: 0 });
    const locked = await receive(holder, 1_000);

    const seen = { [streamed.name]: [] as unknown[], [sessionQueue.name]: [], [target.name]: [] };
    const errors: unknown[] = [];
    const session = await client.acceptSession(sessionQueue.name, "mine");
    for (const receiver of [client.createReceiver(streamed.name), client.createReceiver(target.name), session]) {
      receiver.subscribe({
        processMessage: async ({ body, deliveryCount }) => void seen[receiver.entityPath]!.push([body, deliveryCount]),
        processError: async ({ error }) => void errors.push(error),
      });
    }
    const senders = [streamed, sessionQueue, forwarder].map(({ name }) => client.createSender(name));
    const traffic = new Traffic(client, await unit().createQueues(3));
    let isRestarting = true;
    let sent = 0;
    const sending = async () => {
      for (; isRestarting; sent += 1) {
        await Promise.all(senders.map((sender) => sender.sendMessages({ body: sent, sessionId: "mine" })));
      }
    };
    const restarting = async () => {
      for (const broker of unit().brokers) {
        expect(await broker.stop()).toBe(0);
        await broker.start();
        await waitFor("the broker to get containers", async () =>
          (await statusOf(unit())).containers.some(({ owner }) => owner === broker.id),
        );
      }
    };
    await Promise.all([sending(), restarting().finally(() => (isRestarting = false))]);

    await Promise.all(locked.map((message) => holder.completeMessage(message)));
    expect(locked).toHaveLength(1_000);
    await waitFor(
      "every message",
      () => errors.length > 0 || Object.values(seen).every(({ length }) => length >= sent),
    );
    expect(errors).toEqual([]);
    for (const messages of Object.values(seen))
      expect(messages).toEqual([...Array(sent).keys()].map((body) => [body, 0]));
    await traffic.expectNothingLostDoubledOrReordered();
  });

  test("a broker that joins is given its share while clients go on", async () => {
    const traffic = new Traffic(connect(unit()), await unit().createQueues(4));
    await traffic.flows();
    const startMs = Date.now();
    const broker = await unit().addNode("broker");
    await unit().settled();
    await traffic.expectNothingLostDoubledOrReordered();
    const moves = await movesSince(unit(), startMs);
    expect(moves.filter(({ to }) => to === broker.id).length).toBeGreaterThan(4);
    expect(moves.map(({ reason }) => reason)).not.toContain("failover");
  });

  test("with one gateway killed, new connections reach the other through HAProxy", async () => {
    const [queue] = await unit().createQueues(1);
    await connect(unit().gateways[0]).createSender(queue.name).sendMessages({ body: "through the first" });
    await unit().gateways[0].kill();
    for (const body of ["a", "b", "c"]) await connect(unit()).createSender(queue.name).sendMessages({ body });
    const messages = await receive(connect(unit()).createReceiver(queue.name, { receiveMode: "receiveAndDelete" }), 4);
    expect(messages.map(({ body }) => body)).toEqual(["through the first", "a", "b", "c"]);
  });
});
