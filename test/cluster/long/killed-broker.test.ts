import { expect, test } from "vitest";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit, waitFor } from "../../support/unit.ts";
import { connect, receive, statusOf, Traffic } from "../clients.ts";

const MESSAGES = 400;

// No test outlasts this lease, so a takeover can only come from noticing a death.
describeWithPostgres("a unit whose lease is ten minutes", () => {
  const unit = useUnit({ flags: ["--lease-ms", "600000"] });

  test("a broker that is killed amid busy sessions is replaced, and no message is processed twice or out of order", async () => {
    const client = connect(unit());
    const [queue] = await unit().createQueues(1, { requiresSession: true });
    const numbers = [...Array(MESSAGES).keys()];
    const processed = new Map([..."abcd"].map((sessionId) => [sessionId, [] as number[]]));
    for (const sessionId of processed.keys())
      await client.createSender(queue!.name).sendMessages(numbers.map((body) => ({ body, sessionId })));
    const working = [...processed].map(async ([sessionId, bodies]) => {
      const session = await client.acceptSession(queue!.name, sessionId);
      while (bodies.length < MESSAGES) {
        const messages = await receive(session, 4);
        bodies.push(...messages.map(({ body }) => body));
        await Promise.all(messages.map((message) => session.completeMessage(message)));
      }
    });
    const broker = unit().nodes.get(queue!.owner);
    const killing = waitFor("some work", () => processed.get("a")!.length > 20).then(() => {
      expect(processed.get("a")!.length).toBeLessThan(MESSAGES);
      return broker.kill();
    });

    await Promise.all([killing, ...working]);
    expect([...processed.values()]).toEqual([...processed].map(() => numbers));
    await broker.start();
  });

  test("brokers that are all killed and start again need not wait for their own old leases", async () => {
    const traffic = new Traffic(connect(unit()), await unit().createQueues(3));
    await traffic.flows();
    await Promise.all(unit().brokers.map((broker) => broker.kill()));
    await Promise.all(unit().brokers.map((broker) => broker.start()));
    await traffic.expectNothingLostDoubledOrReordered();
  });

  test("a live broker whose lease loses its connection keeps its containers", async () => {
    const traffic = new Traffic(connect(unit()), await unit().createQueues(3));
    await traffic.flows();
    const failovers = async () => (await statusOf(unit())).moves.filter(({ reason }) => reason === "failover");
    const sinceMs = Date.now();
    const sql = "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1";
    expect((await unit().postgres.query(sql)).length).toBeGreaterThanOrEqual(unit().brokers.length);
    await traffic.expectNothingLostDoubledOrReordered();
    expect((await failovers()).filter(({ atMs }) => atMs >= sinceMs)).toEqual([]);
  });
});
