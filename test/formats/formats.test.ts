import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Long from "long";
import { expect, onTestFinished, test } from "vitest";
import * as postgresSchemas from "../../src/store/postgres/migrations/index.ts";
import * as sqliteSchemas from "../../src/store/sqlite/migrations/index.ts";
import { apiFor, finish } from "../gateway/operations/api.ts";
import { Bus, bodies, Queue, Readable, range, take } from "../support/bus.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { ServerProcess, temporaryDirectory } from "../support/server.ts";
import {
  connectionStringFor,
  DAY_MS,
  FIXTURES,
  inspectDatabase,
  inspectDirectory,
  largeBody,
  MADE_AT_MS,
  MINUTE_MS,
  moveClockTo,
  SENDER_KEY,
  survey,
  unpackDirectory,
  unpackDump,
} from "./fixture.js";

const VERSIONS = readdirSync(FIXTURES).sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
const NEWEST = join(FIXTURES, VERSIONS.at(-1)!);
const HOW_TO_ADD = "The format has changed and needs a new fixture: see docs/storage.md";

function completeFor({ GATEWAY_MIGRATIONS, MESSAGING_MIGRATIONS }: typeof sqliteSchemas) {
  return { formats: { gateway: GATEWAY_MIGRATIONS.length, messaging: MESSAGING_MIGRATIONS.length }, lacks: [] };
}

test("the newest embedded fixture has the present format, and every kind of record", async () => {
  const found = await inspectDirectory(unpackDirectory(NEWEST, temporaryDirectory()));
  expect(found, HOW_TO_ADD).toEqual(completeFor(sqliteSchemas));
});

test.each(VERSIONS)("a data directory of %s opens whole", async (version) => {
  const directory = unpackDirectory(join(FIXTURES, version), temporaryDirectory());
  await expectWhole(["--data", directory], version, "embedded.json");
});

describeWithPostgres("stored formats on PostgreSQL", () => {
  const postgres = usePostgres({ fsync: "off" });

  test.each(VERSIONS)("a dump of %s opens whole, and the newest has the present format", async (version) => {
    const fixture = join(FIXTURES, version);
    const url = await unpackDump(fixture, postgres());
    if (fixture === NEWEST)
      expect(await inspectDatabase(postgres(), url), HOW_TO_ADD).toEqual(completeFor(postgresSchemas));
    await expectWhole(["--store", url], version, "postgres.json");
  });
});

async function expectWhole(storeFlags: string[], version: string, surveyFile: string) {
  const { port } = await ServerProcess.start(["--dev", ...storeFlags]);
  const bus = new Bus({ connectionString: connectionStringFor(port) });
  onTestFinished(() => bus.close());
  const containers = async () => (await apiFor(connectionStringFor(port)).call("getStatus", {})).containers;
  await expect.poll(async () => (await containers()).every(({ owner }) => owner !== null)).toBe(true);
  await moveClockTo(port, MADE_AT_MS + 15 * MINUTE_MS);

  // A later release may show more fields, but must show these as the release that wrote them did.
  expect(await survey(apiFor, port)).toMatchObject(
    JSON.parse(
      readFileSync(join(FIXTURES, version, surveyFile), "utf8"),
      version === "version-1" ? withPatches : undefined,
    ),
  );
  for (const check of [checkQueue, checkSessions, checkTopic, checkPartitions, checkTransfers, checkOperated])
    await check(bus, port);
  if (version !== "version-1" && storeFlags[0] === "--store") await checkLocks(bus, port);
  await moveClockTo(port, MADE_AT_MS + 2 * DAY_MS);
  await checkWhatFellDue(bus);
  if (version !== "version-1") await checkFormat2(bus, port);
}

/** Version 1 left the properties that settlements changed out of an entity's size. */
function withPatches(key: string, value: unknown) {
  if (key !== "sizeBytes" || typeof value !== "number") return value;
  return expect.toSatisfy((bytes: number) => bytes >= value && bytes < value + 1_024);
}

async function checkQueue(bus: Bus, port: number) {
  const orders = new Queue(bus, "orders");
  const shop = bus.newClient({}, connectionStringFor(port, "shop", SENDER_KEY)).createSender("orders");
  await shop.sendMessages(["completed", "new"].map((name) => ({ messageId: name, body: name })));
  await orders.sender.cancelScheduledMessages(Long.fromNumber(9));
  const receiver = orders.receiver();
  const [typed, large, expiring, added] = await take(receiver, 4);
  expect(typed).toMatchObject({
    body: { total: 12.5 },
    subject: "subject",
    applicationProperties: { text: "žluť", whole: -7, real: 0.25, flag: true, time: 86_400_000 },
  });
  expect(largeBody(3).equals(large!.body)).toBe(true);
  expect([expiring!.body, added!.body, Number(added!.sequenceNumber)]).toEqual(["expiring", "new", 10]);
  const [deferred] = await receiver.receiveDeferredMessages(Long.fromNumber(2));
  expect(deferred).toMatchObject({ body: "deferred", applicationProperties: { until: "paid" } });
  for (const message of [typed, large, added, deferred]) await receiver.completeMessage(message!);
  await receiver.close();
  expect(await orders.takeDeadLetters(1)).toMatchObject([{ body: "dead", deadLetterReason: "why" }]);

  const emptied = new Queue(bus, "emptied");
  await emptied.send("4");
  expect(Number((await emptied.take(1))[0]!.sequenceNumber)).toBe(4);
  const merged = range(12).flatMap((index) => [`drop ${index}`, `drop ${index}, again`]);
  expect(bodies(await new Queue(bus, "trickle").peekAll())).toEqual(merged);
}

async function checkSessions(bus: Bus) {
  const carts = new Queue(bus, "carts");
  const [alice, bob, carol] = [await carts.nextSession(), await carts.nextSession(), await carts.session("carol")];
  expect([await alice.getSessionState(), await carol.getSessionState()]).toEqual([{ items: 2 }, "only state"]);
  expect(await take(alice, 2)).toMatchObject([
    { body: "alice 1", deliveryCount: 1 },
    { body: "alice 2", deliveryCount: 0 },
  ]);
  expect(await take(bob, 1)).toMatchObject([{ body: "bob 1", sessionId: "bob/é" }]);
  await Promise.all([alice, bob, carol].map((session) => session.close()));
}

async function checkTopic(bus: Bus) {
  const subscription = (name: string) => new Readable(bus, name, "shop/events");
  await bus.client.createSender("shop/events").sendMessages([
    { body: "bigger", sessionId: "s", applicationProperties: { size: 11 } },
    { body: "redder", sessionId: "s", subject: "paint", applicationProperties: { size: 9, colour: "red" } },
  ]);
  const changed = { applicationProperties: { big: true } };
  expect(await subscription("sql").take(2)).toMatchObject([
    { body: "big", ...changed },
    { body: "bigger", ...changed },
  ]);
  expect(bodies(await subscription("correlation").take(2))).toEqual(["red", "redder"]);
  expect(bodies(await subscription("all").take(4))).toEqual(["big", "red", "bigger", "redder"]);
  expect(await subscription("none").peekAll()).toEqual([]);
  expect(bodies(await subscription("sessions").takeDeadLetters(1))).toEqual(["red"]);
}

/** A repeat is recognised only if its key still leads to the same partition. */
async function checkPartitions(bus: Bus) {
  const spread = new Queue(bus, "spread");
  const keys = range(8).map((index) => `key ${index}`);
  await Promise.all(keys.map((partitionKey) => spread.send({ messageId: "same", partitionKey, body: "repeat" })));
  expect(bodies(await spread.peekAll()).sort()).toEqual(keys);
}

async function checkTransfers(bus: Bus) {
  await new Queue(bus, "crash/source").expectCounts({ totalMessageCount: 0, transferMessageCount: 0 });
  const target = new Queue(bus, "crash/target");
  await target.expectCounts({ activeMessageCount: 2 });
  const arrived = new Map((await target.take(2)).map(({ messageId, body }) => [messageId, body]));
  expect([largeBody(48).equals(arrived.get("sent via")), String(arrived.get("forwarded"))]).toEqual([
    true,
    "forwarded",
  ]);
  expect(await bus.admin.queueExists("crash/via")).toBe(false);

  // The stream goes on from its stored number. From any other, the target would take this for a repeat.
  await new Queue(bus, "relayed").send({ body: "forwarded later", partitionKey: "key 0" });
  expect(bodies(await new Queue(bus, "archive").take(2))).toEqual(["forwarded", "forwarded later"]);
}

async function checkOperated(bus: Bus, port: number) {
  const [operated, refusing] = [new Queue(bus, "operated"), new Queue(bus, "refusing")];
  for (const path of ["operated/$DeadLetterQueue", "operated/$Transfer/$DeadLetterQueue"])
    await finish(apiFor(connectionStringFor(port)).stream("resubmit", { path }, {}));
  const texts = bodies(await operated.take(4)).map(String);
  expect(texts).toEqual(["resubmitted", "edited", "hurried", "set aside"]);
  expect(bodies(await refusing.take(1))).toEqual(["turned away"]);
}

async function checkWhatFellDue(bus: Bus) {
  const orders = new Queue(bus, "orders");
  await orders.expectCounts({ activeMessageCount: 2, scheduledMessageCount: 0, deadLetterMessageCount: 1 });
  await orders.send({ messageId: "completed", body: "no longer a duplicate" });
  expect(await orders.take(3)).toMatchObject([
    { body: "retrying", deliveryCount: 1, applicationProperties: { attempt: 1 } },
    { body: "scheduled" },
    { body: "no longer a duplicate" },
  ]);
  expect(await orders.takeDeadLetters(1)).toMatchObject([
    { body: "expiring", deadLetterReason: "TTLExpiredException" },
  ]);
  expect(bodies(await new Readable(bus, "all", "shop/events").take(1))).toEqual(["later"]);
}

async function checkLocks(bus: Bus, port: number) {
  await expect(new Queue(bus, "crash/locked").session("held")).rejects.toMatchObject({ code: "SessionCannotBeLocked" });
  const entity = await apiFor(connectionStringFor(port)).call("getEntity", { path: "crash/locked" });
  expect(entity).toMatchObject({ counts: { locked: 1 } });
}

async function checkFormat2(bus: Bus, port: number) {
  const api = apiFor(connectionStringFor(port));
  const { items } = await api.call("trace", { messageId: "dead", path: "remembered" });
  expect(items.map(({ kind }) => kind)).toEqual(["sent", "delivered", "deadLettered"]);
  expect((await finish(api.stream("searchHistory", { path: "remembered" }, {}))).bodies).toEqual(['"finished"']);
  const session = await new Queue(bus, "paged").session("paged 39".padEnd(120, "."));
  expect(bodies(await take(session, 1))).toEqual(["paged 39"]);
  const asWritten = { forwardTo: "https://localhost/archive", autoDeleteOnIdle: "PT10M" };
  expect(await bus.admin.getQueue("by-url")).toMatchObject(asWritten);
  expect(bodies(await new Readable(bus, "tomorrow", "delays").take(1))).toEqual(["delayed"]);
}
