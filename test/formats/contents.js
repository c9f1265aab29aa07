/** What a fixture holds. Add to it when the format grows; the fixtures that exist are never made again. */

import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import rhea from "rhea";
import {
  connectionStringFor,
  DAY_MS,
  largeBody,
  MADE_AT_MS,
  MINUTE_MS,
  moveClockTo,
  ROOT_KEY,
  SENDER_KEY,
} from "./fixture.js";

const NO_RENEWAL = { maxAutoLockRenewalDurationInMs: 0 };
const TOMORROW = new Date(MADE_AT_MS + DAY_MS);

const named = (...names) => names.map((name) => ({ messageId: name, body: name }));
const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix} ${index}`);

async function take(receiver, count) {
  const messages = [];
  while (messages.length < count) messages.push(...(await receiver.receiveMessages(count - messages.length)));
  return messages;
}

async function until(probe) {
  for (const deadline = Date.now() + MINUTE_MS; !(await probe()); ) {
    if (Date.now() > deadline) throw new Error(`This never came true: ${probe}`);
  }
}

/** The SDK for messages, and the operations API for definitions. */
function clientsOf(apiFor, connectionString) {
  const api = apiFor(connectionString);
  const client = new ServiceBusClient(connectionString);
  return {
    api,
    client,
    admin: new ServiceBusAdministrationClient(connectionString),
    create: (kind, path, settings = {}, rule = undefined) =>
      api.call("createEntity", { path }, { kind, settings, rule }),
    send: (path, messages) => client.createSender(path).sendMessages(messages),
    counts: async (path) => (await api.call("getEntity", { path })).counts,
  };
}

/** All that a server holds after a quiet stop. */
export async function fill(apiFor, port) {
  const bus = clientsOf(apiFor, connectionStringFor(port));
  for (const part of [fillQueue, fillSessions, fillTopic, fillPartitions, fillForwarding, fillTinyPacks, fillPages])
    await part(bus);
  await fillOperated(bus, port);
  await fillFormat2(bus);
  await bus.create("relay", "tunnel", { requiresClientAuthorization: true, userMetadata: "a relay" });
  await bus.api.call("putKey", { name: "watcher" }, { rights: ["Listen"] });
  await bus.api.call("putKey", { path: "orders", name: "shop" }, { rights: ["Send"], primaryKey: SENDER_KEY });
  await bus.create("queue", "deleted");
  await bus.api.call("deleteEntity", { path: "deleted" });

  const { connectionString } = await bus.api.call("createNamespace", { name: "second" }, { maxEntities: 50 });
  const second = clientsOf(apiFor, connectionString);
  await second.create("queue", "orders");
  await second.send("orders", named("in the second namespace"));
  await Promise.all([bus.client.close(), second.client.close()]);
  // Old enough to be merged.
  await moveClockTo(port, MADE_AT_MS + 5 * MINUTE_MS);
}

async function fillQueue({ client, create, send }) {
  await create("queue", "orders", {
    requiresDuplicateDetection: true,
    duplicateDetectionWindowMs: DAY_MS,
    deadLetterOnExpiration: true,
    maxMessageSizeInKilobytes: 4_096,
    retryBackoff: { initialDelayMs: DAY_MS, multiplier: 2, maxDelayMs: 2 * DAY_MS },
    userMetadata: "naïve ✓",
  });
  await send("orders", named("completed", "deferred", "dead", "retrying"));
  const receiver = client.createReceiver("orders", NO_RENEWAL);
  const [completed, deferred, dead, retrying] = await take(receiver, 4);
  await receiver.completeMessage(completed);
  await receiver.deferMessage(deferred, { until: "paid" });
  await receiver.deadLetterMessage(dead, { deadLetterReason: "why", deadLetterErrorDescription: "because" });
  await receiver.abandonMessage(retrying, { attempt: 1 });
  await receiver.close();
  await send("orders", {
    messageId: "typed",
    body: { total: 12.5 },
    subject: "subject",
    correlationId: "correlation",
    contentType: "application/json",
    to: "to",
    replyTo: "replies",
    applicationProperties: { text: "žluť", whole: -7, real: 0.25, flag: true, time: new Date(86_400_000) },
  });
  await send("orders", { messageId: "large", body: largeBody(3) });
  await send("orders", { messageId: "expiring", body: "expiring", timeToLive: DAY_MS });
  await client.createSender("orders").scheduleMessages(named("scheduled", "to cancel"), TOMORROW);

  await create("queue", "emptied");
  await send("emptied", named("1", "2", "3"));
  await take(client.createReceiver("emptied", { receiveMode: "receiveAndDelete" }), 3);
}

async function fillSessions({ client, create, send }) {
  await create("queue", "carts", { requiresSession: true });
  await send("carts", [
    { sessionId: "alice", body: "alice 1" },
    { sessionId: "bob/é", body: "bob 1" },
    { sessionId: "alice", body: "alice 2" },
  ]);
  for (const [sessionId, state] of [
    ["alice", { items: 2 }],
    ["carol", "only state"],
  ]) {
    const session = await client.acceptSession("carts", sessionId, NO_RENEWAL);
    await session.setSessionState(state);
    if (sessionId === "alice") await session.abandonMessage((await take(session, 1))[0]);
    await session.close();
  }
}

async function fillTopic({ api, client, create, send }) {
  const parameters = [["@least", { type: "int", value: 10 }]];
  const rules = {
    all: { filter: { kind: "true" } },
    none: { filter: { kind: "false" } },
    sql: {
      filter: { kind: "sql", expression: "size >= @least", parameters },
      action: { expression: "SET big = TRUE" },
    },
    correlation: {
      filter: {
        kind: "correlation",
        fields: { subject: "paint" },
        properties: [["colour", { type: "string", value: "red" }]],
      },
    },
  };
  await create("topic", "shop/events");
  for (const [name, rule] of Object.entries(rules))
    await create("subscription", `shop/events/Subscriptions/${name}`, {}, rule);
  await create("subscription", "shop/events/Subscriptions/sessions", { requiresSession: true });
  await api.call("putRule", { path: "shop/events/Subscriptions/none", name: "removed" }, rules.all);
  await api.call("deleteRule", { path: "shop/events/Subscriptions/none", name: "removed" });
  await send("shop/events", [
    { body: "big", sessionId: "s", applicationProperties: { size: 10 } },
    { body: "red", subject: "paint", applicationProperties: { size: 1, colour: "red" } },
  ]);
  await client.createSender("shop/events").scheduleMessages({ body: "later", sessionId: "s" }, TOMORROW);
}

async function fillPartitions({ create, send }) {
  await create("queue", "spread", {
    enablePartitioning: true,
    requiresDuplicateDetection: true,
    duplicateDetectionWindowMs: DAY_MS,
  });
  for (const key of numbered("key", 8)) await send("spread", { messageId: "same", partitionKey: key, body: key });
}

async function fillForwarding({ create, send, counts }) {
  await create("queue", "archive");
  await create("queue", "relayed", { enablePartitioning: true, forwardTo: "archive" });
  await send("relayed", { body: "forwarded", partitionKey: "key 0" });
  await create("queue", "closed", { requiresSession: true });
  await create("queue", "stuck", { forwardTo: "closed", forwardDeadLettersTo: "closed" });
  await send("stuck", named("refused twice"));
  await until(async () => (await counts("archive")).active === 1 && (await counts("relayed")).transfer === 0);
  await until(async () => (await counts("stuck")).transferDeadLetter === 1);
}

/** What format 2 added: a target's URL, an idle time beside forwarding, and a copy that an action has delayed. */
async function fillFormat2({ admin, client, create, send }) {
  await admin.createQueue("by-url", { forwardTo: "https://localhost/archive", autoDeleteOnIdle: "PT10M" });
  const expression = "SET sys.TimeToLive = '1.00:00:00'; SET sys.ScheduledEnqueueTimeUtc = sys.ExpiresAtUtc";
  const rule = { filter: { kind: "true" }, action: { expression: `${expression}; SET sys.TimeToLive = '9.00:00:00'` } };
  await create("topic", "delays");
  await create("subscription", "delays/Subscriptions/tomorrow", {}, rule);
  await send("delays", named("delayed"));
  await create("queue", "remembered", { historyMs: 365 * DAY_MS });
  await send("remembered", named("finished", "dead", "waiting"));
  const receiver = client.createReceiver("remembered", NO_RENEWAL);
  const [finished, dead] = await take(receiver, 2);
  await receiver.completeMessage(finished);
  await receiver.deadLetterMessage(dead);
}

/** What an operator leaves behind, and a message that waits for one. */
async function fillOperated({ api, create, send, counts }, port) {
  const operate = async (operation, path, selection) => {
    for await (const _ of api.stream(operation, { path }, selection));
  };
  await create("queue", "operated");
  await send("operated", named("purged", "resubmitted", "to edit", "set aside"));
  await send("operated", { ...named("hurried")[0], scheduledEnqueueTimeUtc: TOMORROW });
  await operate("purge", "operated", { text: "purged" });
  await operate("deadLetter", "operated", { state: "active" });
  await operate("resubmit", "operated", { text: "resubmitted" });
  await api.call("resubmitEdited", { path: "operated", sequenceNumber: "3" }, { message: { body: "edited" } });
  await operate("deliverNow", "operated", {});

  await create("queue", "refusing", { status: "SendDisabled" });
  const via = await openSenderVia(port, "operated", "refusing");
  via.send({ message_id: "turned away", body: "turned away" });
  await until(async () => (await counts("operated")).transferDeadLetter === 1);
  via.connection.close();
  await api.call("updateEntity", { path: "refusing" }, { settings: { status: "Active" } });
}

/** The JavaScript SDK has no send-via. */
async function openSenderVia(port, target, destination) {
  const credentials = { username: "RootManageSharedAccessKey", password: ROOT_KEY };
  const connection = rhea.create_container().connect({ host: "localhost", port, reconnect: false, ...credentials });
  connection.on("disconnected", () => {});
  const properties = { "com.microsoft:transfer-destination-address": destination };
  const via = connection.open_sender({ target, properties });
  // The link ends with its entity.
  via.on("sender_error", () => {});
  await once(via, "sendable");
  return via;
}

/** Enough for tables of more than one page. */
async function fillPages({ create, send }) {
  await create("queue", "paged", { requiresSession: true });
  await send(
    "paged",
    numbered("paged", 40).map((body) => ({ body, sessionId: body.padEnd(120, ".") })),
  );
}

async function fillTinyPacks({ client, create }) {
  await create("queue", "trickle");
  const sender = client.createSender("trickle");
  const receiver = client.createReceiver("trickle", NO_RENEWAL);
  for (const name of numbered("drop", 12)) {
    await sender.sendMessages(named(name, "gone", `${name}, again`));
    const [first, gone, last] = await take(receiver, 3);
    await receiver.completeMessage(gone);
    for (const kept of [first, last]) await receiver.deferMessage(kept);
  }
}

/** Leaves a session locked with its message until after the time at which a fixture is opened, and a queue idle. */
export async function holdLocks(apiFor, port) {
  const { client, create, send, counts } = clientsOf(apiFor, connectionStringFor(port));
  await create("queue", "crash/idle", { autoDeleteOnIdleMs: 30 * DAY_MS });
  await create("queue", "crash/locked", { requiresSession: true, lockDurationMs: 5 * MINUTE_MS });
  await send("crash/locked", { sessionId: "held", body: "locked" });
  await counts("crash/idle");
  await moveClockTo(port, MADE_AT_MS + 14 * MINUTE_MS);
  const session = await client.acceptSession("crash/locked", "held", NO_RENEWAL);
  await take(session, 1);
  await session.renewSessionLock();
}

/**
 * Starts what only a crash leaves behind: a large message, sent via an entity that has been deleted since, half way
 * into its target, and a forwarded one behind it. Kill the server when this resolves.
 */
export async function startTransfers(apiFor, port, pauseMs) {
  const { api, create, counts } = clientsOf(apiFor, connectionStringFor(port));
  await create("queue", "crash/target", { maxMessageSizeInKilobytes: 102_400 });
  await create("queue", "crash/source", { forwardTo: "crash/target" });
  await create("queue", "crash/via");

  const via = await openSenderVia(port, "crash/via", "crash/target");
  via.send({ message_id: "sent via", body: rhea.message.data_section(largeBody(48)) });
  await once(via, "accepted");
  const deleted = api.call("deleteEntity", { path: "crash/via" });
  await setTimeout(pauseMs);
  await api.call("send", { path: "crash/source" }, { messages: named("forwarded") });
  await until(async () => (await counts("crash/source")).active === 0);
  await deleted;
}
