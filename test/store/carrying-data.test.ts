import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ServiceBusAdministrationClient, ServiceBusClient, type ServiceBusReceiver } from "@azure/service-bus";
import { expect, onTestFinished, test } from "vitest";
import { openEmbeddedStores } from "../../src/store/open.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { runBusway, ServerProcess, temporaryDirectory } from "../support/server.ts";
import { namespaceNamed } from "./definitions.ts";
import { firstStore, openUnit, own, pack } from "./support.ts";

const ROOT_KEY = ["--root-key", randomBytes(32).toString("base64")];
const LARGE_BODY = randomBytes(1_500_000);
const SPREAD_BODIES = Array.from({ length: 32 }, (_, index) => `spread ${index}`);
const NEXT_YEAR = new Date(Date.now() + 365 * 86_400_000);

function connect({ connectionString }: { connectionString: string }) {
  const client = new ServiceBusClient(connectionString);
  onTestFinished(() => client.close());
  return { client, admin: new ServiceBusAdministrationClient(connectionString) };
}

async function receive(receiver: ServiceBusReceiver, count: number) {
  const messages = [];
  while (messages.length < count) messages.push(...(await receiver.receiveMessages(count - messages.length)));
  return messages;
}

/** Leaves messages in every state. The result checks that another server holds all of it. */
async function fill(server: ServerProcess) {
  const { client, admin } = connect(server);
  await admin.createQueue("orders", { requiresDuplicateDetection: true, maxMessageSizeInKilobytes: 2048 });
  await admin.createQueue("carts", { requiresSession: true });
  await admin.createQueue("spread", { enablePartitioning: true });
  await admin.createTopic("events");
  await admin.createSubscription("events", "red", {
    defaultRuleOptions: { name: "red", filter: { sqlExpression: "colour = 'red'" } },
  });

  const orders = client.createSender("orders");
  await orders.sendMessages(
    ["done", "deferred", "dead", "retried", "waiting"].map((id) => ({ messageId: id, body: id })),
  );
  const receiver = client.createReceiver("orders");
  const [done, deferred, dead, retried] = await receive(receiver, 4);
  await receiver.completeMessage(done!);
  await receiver.deferMessage(deferred!);
  await receiver.deadLetterMessage(dead!, { deadLetterReason: "why", deadLetterErrorDescription: "because" });
  await receiver.abandonMessage(retried!);
  await orders.sendMessages({ messageId: "large", body: LARGE_BODY });
  await orders.scheduleMessages({ messageId: "later", body: "later" }, NEXT_YEAR);
  await (await client.acceptSession("carts", "alice")).setSessionState({ items: 3 });
  const spread = client.createSender("spread");
  await Promise.all(SPREAD_BODIES.map((body) => spread.sendMessages({ body, partitionKey: body })));
  await client.createSender("events").sendMessages({ body: "before", applicationProperties: { colour: "red" } });
  await client.close();

  return async function expectAllOn(copy: ServerProcess) {
    const { client, admin } = connect({
      connectionString: server.connectionString.replace(`:${server.port}`, `:${copy.port}`),
    });
    await client.createSender("orders").sendMessages(["done", "new"].map((id) => ({ messageId: id, body: id })));
    const counts = { activeMessageCount: 5, deadLetterMessageCount: 1, scheduledMessageCount: 1 };
    expect(await admin.getQueueRuntimeProperties("orders")).toMatchObject(counts);

    const receiver = client.createReceiver("orders");
    const messages = await receive(receiver, 4);
    expect(messages.map(({ messageId }) => messageId)).toEqual(["retried", "waiting", "large", "new"]);
    expect(messages[0]!.deliveryCount).toBe(messages[1]!.deliveryCount! + 1);
    expect(LARGE_BODY.equals(messages[2]!.body)).toBe(true);
    expect(await receiver.receiveDeferredMessages(deferred!.sequenceNumber!)).toMatchObject([{ body: "deferred" }]);
    const deadLetters = await receive(client.createReceiver("orders", { subQueueType: "deadLetter" }), 1);
    expect(deadLetters).toMatchObject([{ body: "dead", deadLetterReason: "why" }]);
    expect(await (await client.acceptSession("carts", "alice")).getSessionState()).toEqual({ items: 3 });
    const spread = await receive(client.createReceiver("spread"), SPREAD_BODIES.length);
    expect(spread.map(({ body }) => body).sort()).toEqual(SPREAD_BODIES.toSorted());

    const colours = ["blue", "red"].map((colour) => ({ body: colour, applicationProperties: { colour } }));
    await client.createSender("events").sendMessages(colours);
    expect(await receive(client.createReceiver("events", "red"), 2)).toMatchObject([
      { body: "before" },
      { body: "red" },
    ]);
    await client.close();
  };
}

test("a backup of a running server restores every message, its state and the keys", async () => {
  const server = await ServerProcess.start(ROOT_KEY);
  const expectAllOn = await fill(server);
  const [backup, restored] = [join(temporaryDirectory(), "backup"), temporaryDirectory()];
  const made = await runBusway(["backup", backup, "--json"], { cwd: server.directory });
  expect([made.stderr, JSON.parse(made.stdout).directory]).toEqual(["", backup]);

  expect(await runBusway(["restore", backup, "--data", restored])).toMatchObject({ code: 0, stderr: "" });
  await expectAllOn(await ServerProcess.start(["--data", restored]));
});

test("backup and restore overwrite nothing, and make no store out of nothing", async () => {
  const [data, absent] = [temporaryDirectory(), join(temporaryDirectory(), "absent")];
  await (await openEmbeddedStores({ directory: data })).close();
  expect(await runBusway(["restore", data, "--data", data])).toMatchObject({
    code: 1,
    stderr: `error: ${data} already holds a Busway store. Move it aside, or name another directory.\n`,
  });
  expect(await runBusway(["backup", temporaryDirectory(), "--data", absent])).toMatchObject({
    code: 1,
    stderr: `error: There is no Busway store in ${absent}.\n`,
  });
  expect(existsSync(absent)).toBe(false);
});

describeWithPostgres("carrying data to and within PostgreSQL", () => {
  const postgres = usePostgres();
  const runTool = (tool: string, ...args: string[]) => promisify(execFile)(join(postgres().binaries, tool), args);

  test("migrate carries a stopped server's messages, state and keys into a unit, once", async () => {
    const server = await ServerProcess.start(ROOT_KEY);
    const expectAllOn = await fill(server);
    const [a, b] = [await postgres().createDatabase(), await postgres().createDatabase()];
    const unit = ["--store", a, "--messaging-store", `a=${a}`, "--messaging-store", `b=${b}`];
    const migrate = () => runBusway(["migrate", "--data", server.dataDirectory, ...unit, "--json"]);
    expect((await migrate()).stderr).toContain("is in use by another Busway process");

    await server.stop();
    const { stdout, stderr } = await migrate();
    expect(stderr).toBe("");
    expect(JSON.parse(stdout)).toMatchObject({ namespaces: 1, entities: 4 });
    for (const url of [a, b])
      expect(await postgres().query("SELECT 1 FROM busway_messaging.chunks", url)).not.toEqual([]);
    expect((await migrate()).stderr).toContain("is already in use");
    await expectAllOn(await ServerProcess.start(unit));
  });

  test("a migration that stops part of the way keeps nodes out until it is run again", async () => {
    const directory = temporaryDirectory();
    const stores = await openEmbeddedStores({ directory });
    await stores.gatewayStore.definitions.putNamespace(namespaceNamed("default"), null);
    await (await own(firstStore(stores), 0)).commit({ putChunks: [pack(1, "first")] });
    await (await own(firstStore(stores), 1)).commit({ putChunks: [pack(1, "second")] });
    await stores.close();
    const file = join(directory, "messaging.db");
    const sound = readFileSync(file);
    writeFileSync(file, sound.toString("latin1").replace("second", "secund"), "latin1");
    const url = await postgres().createDatabase();
    const migrate = () => runBusway(["migrate", "--data", directory, "--store", url]);

    expect((await migrate()).stderr).toContain("messaging.db is damaged");
    await expect(openUnit(url)).rejects.toThrow("unfinished import");
    writeFileSync(file, sound);
    expect((await migrate()).stdout).toContain("Message bytes: 11.");
    expect(await firstStore(await openUnit(url)).claim(1, "broker")).toMatchObject({ epoch: 2 });
  });

  test("pg_dump of a running unit on one database restores all of it", async () => {
    const [live, restored] = [await postgres().createDatabase(), await postgres().createDatabase()];
    const server = await ServerProcess.start(["--store", live, ...ROOT_KEY]);
    const expectAllOn = await fill(server);
    const dump = join(temporaryDirectory(), "busway.dump");
    await runTool("pg_dump", "--format=custom", `--file=${dump}`, live);
    await server.kill();

    await runTool("pg_restore", "--single-transaction", "--no-owner", `--dbname=${restored}`, dump);
    await expectAllOn(await ServerProcess.start(["--store", restored]));
  });

  test("pg_dump of each database of a stopped unit restores all of it", async () => {
    const databases = async () => [await postgres().createDatabase(), await postgres().createDatabase()];
    const flags = ([a, b]: string[]) => ["--store", a!, "--messaging-store", `a=${a}`, "--messaging-store", `b=${b}`];
    const [live, restored] = [await databases(), await databases()];
    const server = await ServerProcess.start([...flags(live), ...ROOT_KEY]);
    const expectAllOn = await fill(server);
    await server.stop();

    for (const [index, url] of live.entries()) {
      const dump = join(temporaryDirectory(), "busway.dump");
      await runTool("pg_dump", "--format=custom", `--file=${dump}`, url);
      await runTool("pg_restore", "--single-transaction", "--no-owner", `--dbname=${restored[index]}`, dump);
    }
    await expectAllOn(await ServerProcess.start(flags(restored)));
  });
});
