/**
 * JavaScript clients with default settings: default-clients.js CONNECTION_STRING QUEUE_PREFIX
 * They send until a line comes on standard input, and each thing that happens to them is printed as a line of JSON.
 */

import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { ServiceBusClient } from "@azure/service-bus";

const [connectionString, prefix] = process.argv.slice(2);
const senders = [];
let isSending = true;

function print(what, queue, detail) {
  process.stdout.write(`${JSON.stringify({ what, queue, detail: `${detail}` })}\n`);
}

async function call(name, queue, work, expectedCode) {
  const startMs = performance.now();
  try {
    return await work();
  } catch (error) {
    if (expectedCode === undefined || error.code !== expectedCode) print("error", queue, `${name}: ${error.message}`);
  } finally {
    const tookMs = Math.round(performance.now() - startMs);
    if (tookMs > 500) print("slow", queue, `${tookMs} ${name}`);
  }
}

async function send(sender, hasSessions, pauseMs) {
  for (let body = 0; isSending; body++) {
    const message = { body, sessionId: hasSessions ? `s${body % 3}` : undefined };
    await call("send", sender.entityPath, () => sender.sendMessages(message));
    print("sent", sender.entityPath, body);
    await sleep(pauseMs);
  }
}

async function handle(queue, { body }, workMs = 10) {
  await sleep(workMs);
  print("received", queue, body);
}

function subscribe(receiver, workMs, options) {
  const queue = receiver.entityPath;
  const processError = async ({ errorSource, error }) => print("error", queue, `${errorSource}: ${error.message}`);
  receiver.subscribe({ processMessage: (message) => handle(queue, message, workMs), processError }, options);
}

/** Says how many there were. */
async function receiveOnce(receiver, count, options, workMs) {
  const queue = receiver.entityPath;
  const messages = (await call("receive", queue, () => receiver.receiveMessages(count, options))) ?? [];
  for (const message of messages) {
    await handle(queue, message, workMs);
    await call("complete", queue, () => receiver.completeMessage(message));
  }
  return messages.length;
}

async function receive(receiver, count, options, workMs) {
  for (;;) await receiveOnce(receiver, count, options, workMs);
}

/** Takes the next session, and keeps it until it has no more messages. */
async function receiveSessions(client, queue) {
  for (;;) {
    const session = await call("accept", queue, () => client.acceptNextSession(queue), "ServiceTimeout");
    if (session === undefined) continue;
    while ((await receiveOnce(session, 10)) > 0);
    await call("close", queue, () => session.close());
  }
}

// One connection has a little of everything, and then each kind has one to itself.
const shared = new ServiceBusClient(connectionString);
for (const [group, connect] of [
  ["shared", () => shared],
  ["own", () => new ServiceBusClient(connectionString)],
]) {
  const queueOf = (kind, pauseMs = 50) => {
    const queue = `${prefix}-${group}-${kind}`;
    senders.push(send(connect().createSender(queue), kind === "sessions", pauseMs));
    return queue;
  };
  subscribe(connect().createReceiver(queueOf("pushed")), 10);
  subscribe(connect().createReceiver(queueOf("slow", 300)), 1_500, { maxConcurrentCalls: 10 });
  void receive(connect().createReceiver(queueOf("single")), 1);
  void receive(connect().createReceiver(queueOf("unhurried", 700)), 1, {}, 700);
  void receive(connect().createReceiver(queueOf("batches")), 100);
  void receive(connect().createReceiver(`${prefix}-empty`), 10, { maxWaitTimeInMs: 2_000 });
  const sessions = queueOf("sessions");
  for (const client of [connect(), connect(), connect()]) void receiveSessions(client, sessions);
}

// This one opens a link for each message.
const careless = new ServiceBusClient(connectionString);
const entityPath = `${prefix}-careless`;
async function sendMessages(message) {
  const sender = careless.createSender(entityPath);
  await sender.sendMessages(message);
  await sender.close();
}
senders.push(send({ entityPath, sendMessages }, false, 20));
subscribe(new ServiceBusClient(connectionString).createReceiver(entityPath), 0);

await once(process.stdin, "data");
isSending = false;
await Promise.all(senders);
print("stopped", "", "");
await once(process.stdin, "end");
process.exit(0);
