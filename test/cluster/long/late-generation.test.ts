import { expect, onTestFinished, test } from "vitest";
import { firstNumberOf, nextGeneration } from "../../../src/model/generation.ts";
import { Bus, bodies, HOUR, takeOne } from "../../support/bus.ts";
import { describeWithPostgres, usePostgres } from "../../support/postgres.ts";
import { ServerProcess } from "../../support/server.ts";

const LAST_GENERATION = Date.UTC(2094, 0);

test("no generation begins by a clock that would put its numbers past 48 bits", () => {
  expect(2 ** 48 - firstNumberOf(nextGeneration(0, LAST_GENERATION))).toBeGreaterThan(1e12);
  expect(() => nextGeneration(0, Date.UTC(2127, 0))).toThrow(/clock says 2127/);
});

describeWithPostgres("the last generation", () => {
  const postgres = usePostgres();

  test("has numbers by which messages are locked, deferred, cancelled, forwarded and shown", async () => {
    const server = await ServerProcess.start(["--dev", "--store", postgres().url(), "--stop-notice-ms", "0"]);
    await server.stop();
    for (const schema of ["busway_gateway", "busway_messaging"])
      await postgres().query(`UPDATE ${schema}.lineage SET place = '', generation = ${LAST_GENERATION}`);
    await server.restart();
    const bus = new Bus(server);
    onTestFinished(() => bus.close());
    const queue = await bus.queue({ enablePartitioning: true, requiresSession: true });
    const source = await bus.queue({ forwardTo: queue.name });

    await source.send({ body: "first", sessionId: "s" }, { body: "second", sessionId: "s" });
    const later = await queue.sender.scheduleMessages({ body: "never", sessionId: "s" }, new Date(Date.now() + HOUR));
    await queue.sender.cancelScheduledMessages(later);
    const session = await queue.session("s");
    const first = await takeOne(session);
    await session.deferMessage(first);
    await session.deadLetterMessage(await takeOne(session));

    const number = BigInt(String(first.sequenceNumber));
    expect(Number(BigInt.asUintN(48, number))).toBeGreaterThan(firstNumberOf(LAST_GENERATION));
    expect(await (await fetch(server.url(`/$api/entities/${queue.name}/messages`))).text()).toContain(`"${number}"`);
    const deferred = await session.receiveDeferredMessages(first.sequenceNumber!);
    await session.completeMessage(deferred[0]!);
    expect(bodies([...deferred, ...(await queue.takeDeadLetters(1))])).toEqual(["first", "second"]);
    await queue.expectCounts({ totalMessageCount: 0 });
  });
});
