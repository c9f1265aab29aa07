import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { MessageTemplate } from "../../../bench/load/messages.js";
import { consume, produce } from "../../../bench/load/traffic.js";
import { LocalUnit, waitFor } from "../../../scripts/local-unit.js";
import { apiFor, finish } from "../../gateway/operations/api.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { buildVersion1, hasHistory, upgrade } from "../../support/released-build.ts";
import { ServerProcess, temporaryDirectory } from "../../support/server.ts";
import { administer, connect, receive, statusOf, Traffic } from "../clients.ts";

const MESSAGES = 1_000_000;
const DEAD_LETTERS = 100_000;

describe.runIf(hasHistory)("from a real build of version 1", () => {
  let version1 = "";
  beforeAll(() => {
    version1 = buildVersion1();
  }, 600_000);

  test("a million messages are converted in a small heap, and kills on the way lose none", async () => {
    const data = ["--data", temporaryDirectory()];
    const loadOn = ({ port }: ServerProcess) => ({
      port,
      user: "RootManageSharedAccessKey",
      password: "SAS_KEY_VALUE",
      address: (path: string) => path,
    });
    const countsOn = async (server: ServerProcess) =>
      (await (await fetch(server.url("/$api/entities/deep"))).json()).counts;
    const old = await ServerProcess.start(data, { command: [process.execPath, version1, "serve"] });
    await administer(old).createQueue("deep", { lockDuration: "PT5M" });
    await produce(loadOn(old), ["deep"], { count: MESSAGES, template: new MessageTemplate({ bodyBytes: 64 }) });
    const settle = (client, deliveryId: number) => client.deadLetter(deliveryId, "A description. ".repeat(20));
    const rejecting = await consume(loadOn(old), ["deep"], { limit: DEAD_LETTERS, settle });
    await rejecting.until(DEAD_LETTERS);
    await waitFor("the dead letters", async () => (await countsOn(old)).deadLetter === DEAD_LETTERS);
    await rejecting.client.close();
    await old.stop();

    const recordsLeft = (kind: string) => {
      const database = new DatabaseSync(join(data[1]!, "messaging.db"), { readOnly: true });
      const [{ count }] = database.prepare("SELECT count(*) AS count FROM records WHERE kind = ?").all(kind);
      database.close();
      return count as number;
    };
    const before = { run: recordsLeft("run"), note: recordsLeft("note") };
    const server = await ServerProcess.start(data, { env: { NODE_OPTIONS: "--max-old-space-size=64" } });
    for (const kind of ["run", "note"] as const) {
      await expect.poll(() => recordsLeft(kind), { interval: 5, timeout: 60_000 }).toBeLessThan(before[kind]);
      await server.kill();
      expect(recordsLeft(kind)).toBeGreaterThan(0);
      await server.restart();
    }

    const counts = await waitFor("the conversion", () => countsOn(server));
    expect(counts).toMatchObject({ active: MESSAGES - DEAD_LETTERS, deadLetter: DEAD_LETTERS });
    const [first] = await connect(server).createReceiver("deep", { subQueueType: "deadLetter" }).peekMessages(1);
    expect(first!.deadLetterErrorDescription).toBe("A description. ".repeat(20));
    const seen = new Uint8Array(MESSAGES);
    const note = (client, deliveryId: number, number: number) => {
      seen[number]!++;
      client.accept(deliveryId);
    };
    const consumer = await consume(loadOn(server), ["deep", "deep/$DeadLetterQueue"], { settle: note });
    await consumer.until(MESSAGES);
    await consumer.client.close();
    expect(seen.every((count) => count === 1)).toBe(true);
  });

  describeWithPostgres("a unit", () => {
    test("is upgraded one node at a time under load, and writes nothing new while an old broker serves", async () => {
      const unit = await LocalUnit.start({ program: version1, brokers: 2, proxy: false });
      onTestFinished(() => unit.destroy());
      const formatOf = async (schema: string, url: string) =>
        (await unit.postgres.query(`SELECT format FROM busway_${schema}.stamp`, url))[0].format;
      const formats = () =>
        Promise.all([
          formatOf("gateway", unit.gatewayStore),
          ...[...unit.stores.values()].map((url) => formatOf("messaging", url)),
        ]);
      const [newGateway, oldGateway] = unit.gateways;
      const [firstBroker, lastBroker] = unit.brokers;
      const throughOld = new Traffic(connect(oldGateway), await unit.createQueues(8));
      await throughOld.flows();

      await upgrade(newGateway);
      const client = connect(newGateway);
      const throughNew = new Traffic(client, await unit.createQueues(8));
      const [held] = await unit.createQueues(1, { requiresSession: true, lockDurationMs: 300_000 });
      await client.createSender(held.name).sendMessages({ body: "held", sessionId: "s" });
      const session = await client.acceptNextSession(held.name);
      const [locked] = await receive(session, 1);

      await upgrade(firstBroker);
      await Promise.all([throughOld.flows(), throughNew.flows()]);
      expect(await formats()).toEqual([1, 1, 1]);
      const { nodes, containers } = await statusOf(unit, newGateway.port);
      expect(nodes.map(({ id, format }) => `${id} ${format}`)).toEqual([
        "broker-1 2",
        "broker-2 1",
        "gateway-1 2",
        "gateway-2 1",
      ]);
      expect(new Set(containers.map(({ owner }) => owner))).toEqual(new Set([lastBroker.id]));

      const limit = apiFor(newGateway.connectionString).call(
        "updateNamespace",
        { name: "default" },
        { maxSizeInMegabytes: 1 },
      );
      await expect(limit).rejects.toThrow("a limit on its rate or size, which version 1 cannot run");

      const api = apiFor(newGateway.connectionString);
      // A broker of version 1 cannot count a whole container, so each entity is asked.
      expect(await api.call("listEntities", { where: "locked>0", contains: held.name })).toMatchObject({
        items: [{ path: held.name, counts: { active: 1 } }],
        warnings: [],
      });
      const [path, subscription] = ["once", "topic/Subscriptions/own"];
      await api.call("createEntity", { path }, { kind: "queue", settings: { requiresDuplicateDetection: true } });
      await api.call("createEntity", { path: "topic" }, { kind: "topic" });
      await api.call("createEntity", { path: subscription }, { kind: "subscription" });
      const messages = [{ body: "", messageId: "same", scheduledAtMs: Date.now() + 3_600_000 }];
      expect(await api.call("send", { path }, { messages })).toMatchObject({ stored: null });
      const tooNew = "once every broker has been upgraded";
      await expect(api.call("send", { path: subscription }, { messages })).rejects.toThrow(tooNew);
      await expect(finish(api.stream("deadLetter", { path }, {}))).rejects.toThrow(tooNew);

      await upgrade(lastBroker);
      expect(await api.call("send", { path }, { messages })).toMatchObject({ stored: 0, duplicates: [0] });
      await session.completeMessage(locked!);
      await throughOld.expectNothingLostDoubledOrReordered();
      expect(await formats()).toEqual([1, 2, 2]);

      await upgrade(oldGateway);
      await throughNew.expectNothingLostDoubledOrReordered();
      await expect.poll(formats, { timeout: 20_000 }).toEqual([2, 2, 2]);
      await firstBroker.stop();
      firstBroker.program = version1;
      await expect(firstBroker.start()).rejects.toThrow("has format 2");
    });
  });
});
