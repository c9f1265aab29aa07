/** Times failover, planned moves and rebalancing on a local unit with default settings. See docs/cluster.md. */

import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { ensureBuilt, ensureInstalled } from "../scripts/project.js";

const CASES = ["rebalance", "move", "kill", "freeze", "store"];
const { values, positionals } = parseArgs({
  options: { messages: { type: "string", default: "100000" }, runs: { type: "string", default: "3" } },
  allowPositionals: true,
});
const chosen = positionals.length > 0 ? positionals : CASES;
if (!chosen.every((name) => CASES.includes(name))) throw new Error(`Choose from: ${CASES.join(", ")}`);
ensureInstalled({ development: true });
ensureBuilt();
const { ServiceBusClient } = await import("@azure/service-bus");
const { LocalUnit, waitFor } = await import("../scripts/local-unit.js");
const { createSignature } = await import("../dist/auth/signature.js");

const WAITING_MESSAGES = Number(values.messages);
const RUNS = Number(values.runs);
const LOCKS = 1_000;
const LOCK_AGE_MS = 100;
const BATCH = 500;
const BODY = "x".repeat(64);
const STEADY_MS = 30_000;
const SMALL_CONTAINER_MESSAGES = 2_000;
/** Of the messages that the other cases put in each container. */
const LARGE_CONTAINER_FACTOR = 10;

/** Over HTTP, because the SDK would take many minutes. */
async function sendBatch(unit, queue, count) {
  const resource = `http://127.0.0.1:${unit.port}/`;
  const key = { keyName: "RootManageSharedAccessKey", key: "SAS_KEY_VALUE" };
  const response = await fetch(`${resource}${queue.name}/messages`, {
    method: "POST",
    headers: {
      Authorization: createSignature({ resource, ...key, expiresAtMs: Date.now() + 600_000 }),
      "Content-Type": "application/vnd.microsoft.servicebus.json",
    },
    body: JSON.stringify(Array(count).fill({ Body: BODY })),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`A send was refused with ${response.status}: ${text}`);
}

async function fill(unit, queues) {
  console.log(`Filling ${queues.length} containers with ${WAITING_MESSAGES} messages each...`);
  for (let sent = 0; sent < WAITING_MESSAGES; sent += BATCH) {
    await Promise.all(queues.map((queue) => sendBatch(unit, queue, Math.min(BATCH, WAITING_MESSAGES - sent))));
  }
}

/** Does `work` over and over, until the function that it gives is called. */
function keepDoing(work) {
  let isRunning = true;
  const ended = (async () => {
    while (isRunning) await work();
  })();
  return () => {
    isRunning = false;
    return ended;
  };
}

/** The longest that any send to the queues takes while `disturb` runs. A send that fails ends the benchmark. */
async function longestSendMs(client, queues, pauseMs, disturb) {
  const senders = queues.map(({ name }) => client.createSender(name));
  await Promise.all(senders.map((sender) => sender.sendMessages({ body: BODY })));
  let longestMs = 0;
  const stops = senders.map((sender) =>
    keepDoing(async () => {
      await sleep(pauseMs);
      const startMs = performance.now();
      await sender.sendMessages({ body: BODY });
      longestMs = Math.max(longestMs, performance.now() - startMs);
    }),
  );
  await disturb();
  await Promise.all(stops.map((stop) => stop()));
  await Promise.all(senders.map((sender) => sender.close()));
  return longestMs;
}

async function failoverMs(unit, client, queues, broker, fault) {
  const owned = (await unit.locate(queues)).filter(({ owner }) => owner === broker.id);
  const disturb = async () => {
    await broker[fault]();
    await waitFor("the failover", async () =>
      (await unit.locate(owned)).every(({ owner }) => owner && owner !== broker.id),
    );
  };
  const waitedMs = await holdingLocks(unit, client, owned[0], () => longestSendMs(client, owned, 50, disturb));
  await broker.kill();
  return waitedMs;
}

async function plannedMoveMs(unit, client, queues, broker) {
  const queue = (await unit.locate(queues)).find(({ owner }) => owner === broker.id);
  return holdingLocks(unit, client, queue, () => longestSendMs(client, [queue], 0, () => broker.stop()));
}

/** A lock that does not settle after `work` ends the benchmark. */
async function holdingLocks(unit, client, queue, work) {
  const receiver = client.createReceiver(queue.name, { maxAutoLockRenewalDurationInMs: 0 });
  const locked = [];
  while (locked.length < LOCKS) locked.push(...(await receiver.receiveMessages(LOCKS - locked.length)));
  await sleep(LOCK_AGE_MS);
  const result = await work();
  await Promise.all(locked.map((message) => receiver.completeMessage(message)));
  await receiver.close();
  await sendBatch(unit, queue, LOCKS);
  return result;
}

/** Twelve queues with weights that allow an even split, two thirds of the weight starting on one broker. */
async function rebalance(unit, queues) {
  const weights = { "broker-1": [6, 5, 4, 3, 2, 2, 1, 1], "broker-2": [4, 3], "broker-3": [3, 2] };
  const located = await unit.locate(queues);
  const loaded = Object.entries(weights).flatMap(([broker, list]) =>
    list.map((weight, index) => ({ ...located.filter(({ owner }) => owner === broker)[index], weight })),
  );
  const sum = (list) => list.reduce((total, { weight }) => total + weight, 0);
  const busiestOverBest = async () => {
    const now = await unit.locate(loaded);
    const loads = unit.brokers.map(({ id }) => sum(now.filter(({ owner }) => owner === id)));
    return Math.max(...loads) / (sum(loaded) / unit.brokers.length);
  };
  const startMs = Date.now();
  const before = await busiestOverBest();
  const stop = keepDoing(() =>
    Promise.all([sleep(200), ...loaded.map((queue) => sendBatch(unit, queue, 10 * queue.weight))]),
  );
  const movesSince = async (sinceMs) => (await unit.status()).moves.filter(({ atMs }) => atMs >= sinceMs);
  await sleep(STEADY_MS);
  const moves = await movesSince(startMs);
  const after = await busiestOverBest();
  await sleep(STEADY_MS);
  const later = await movesSince(startMs + STEADY_MS);
  await stop();
  const tookSeconds = ((moves.at(-1)?.atMs ?? startMs) - startMs) / 1000;
  console.log(`Busiest broker against the best assignment: ${before.toFixed(2)}x, then ${after.toFixed(2)}x`);
  console.log(
    `  ${moves.length} moves within ${tookSeconds.toFixed(0)} s; ${later.length} in a further ${STEADY_MS / 1000} s`,
  );
}

/** One container gets a backlog, and its store is drained while a client sends to it as fast as it can. */
async function storeMoves(unit, client, queue) {
  let waiting = 0;
  for (const messages of [SMALL_CONTAINER_MESSAGES, LARGE_CONTAINER_FACTOR * WAITING_MESSAGES]) {
    for (; waiting < messages; waiting += 4 * BATCH)
      await Promise.all(Array.from({ length: 4 }, () => sendBatch(unit, queue, BATCH)));
    const results = [];
    for (let run = 0; run < RUNS; run += 1) {
      await waitForStores(unit);
      const [{ store }] = await unit.locate([queue]);
      let pauseMs;
      const drain = async () => {
        const startMs = Date.now();
        await unit.api(`stores/${store}/drain`, { method: "POST" });
        const isOurs = (move) => move.container === queue.container && move.fromStore === store && move.atMs >= startMs;
        ({ pauseMs } = await waitFor("the move", async () => (await unit.status()).moves.find(isOurs), 600_000));
      };
      const sendMs = await holdingLocks(unit, client, queue, () => longestSendMs(client, [queue], 0, drain));
      results.push(`${pauseMs} (${Math.round(sendMs)})`);
      await unit.api("store-moves", { method: "DELETE" });
    }
    const title = `Move to another store of at least ${waiting} messages, with ${LOCKS} locks kept`;
    console.log(`${title}: the pause (and the longest send) took ${results.join(", ")} ms`);
  }
  await waitForStores(unit);
  await unit.api("store-moves", { method: "POST" });
  await waitForStores(unit);
}

function waitForStores(unit) {
  const isStill = ({ storeMoves, stores }) =>
    storeMoves.length === 0 && stores.every(({ oldCopies }) => oldCopies === 0);
  return waitFor("the stores to be still", () => sleep(1_500).then(() => unit.status().then(isStill)), 600_000);
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
const unit = await LocalUnit.start();
const client = new ServiceBusClient(unit.connectionString, { retryOptions: { maxRetries: 0 } });
try {
  const { containers } = await unit.status();
  const queues = await unit.createQueues(containers.length, { lockDurationMs: 300_000 });
  if (new Set(queues.map(({ container }) => container)).size < queues.length)
    throw new Error("Queues share a container.");
  console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.version}`);
  if (chosen.includes("rebalance")) await rebalance(unit, queues);
  if (chosen.includes("store")) await storeMoves(unit, client, queues.at(-1));

  const disturbances = [
    ["move", "Planned move", (broker) => plannedMoveMs(unit, client, queues, broker)],
    ["kill", "Killed broker", (broker) => failoverMs(unit, client, queues, broker, "kill")],
    ["freeze", "Frozen broker", (broker) => failoverMs(unit, client, queues, broker, "freeze")],
  ].filter(([name]) => chosen.includes(name));
  if (disturbances.length > 0) await fill(unit, queues);
  for (const [, title, measure] of disturbances) {
    const times = [];
    for (let run = 0; run < RUNS; run += 1) {
      const broker = unit.brokers[run % unit.brokers.length];
      await unit.settled();
      times.push(Math.round(await measure(broker)));
      await broker.start();
    }
    console.log(
      `${title}, with ${LOCKS} locks kept: the longest send took ${times.sort((a, b) => a - b).join(", ")} ms`,
    );
  }
} finally {
  await client.close();
  await unit.destroy();
}
