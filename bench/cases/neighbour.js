/** How long quiet queues wait while a large backlog beside them is worked on. */

import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { MessageTemplate } from "../load/messages.js";
import { consume, produce } from "../load/traffic.js";
import { percentile, table, withServers } from "../report.js";
import { advanceClock, queuesNamed, ROOMY, startOn } from "../servers/busway.js";
import { slowestSyncMs } from "../servers/disk.js";
import { waitForCount } from "./counts.js";

const HOUR_MS = 3_600_000;
const SUBSCRIPTIONS = 200;
const PATIENT = { deadlineMs: 900_000, intervalMs: 100 };

const range = (count) => Array.from({ length: count }, (_, index) => index);
const small = (fields) => new MessageTemplate({ bodyBytes: 64, ...fields });
const queue = (Name, properties = {}) => ({ Name, Properties: { ...ROOMY, ...properties } });
/** There are more than containers, so one shares each backlog's. */
const QUIET = range(64).map((index) => `quiet${index}`);
const EXPIRING = { DefaultMessageTimeToLive: "PT1H", DeadLetteringOnMessageExpiration: true };

const ENTITIES = {
  Queues: [
    ...queuesNamed(QUIET).Queues,
    queue("expiring", { ...EXPIRING, RequiresSession: true }),
    queue("stale", EXPIRING),
    queue("scheduled"),
    queue("unique", { RequiresDuplicateDetection: true, DuplicateDetectionHistoryTimeWindow: "PT1H" }),
  ],
  Topics: [
    {
      Name: "wide",
      Properties: { MaxSizeInMegabytes: ROOMY.MaxSizeInMegabytes },
      Subscriptions: range(SUBSCRIPTIONS).map((index) => ({ Name: `s${index}` })),
    },
  ],
};

/** Each makes its backlog, and gives the work that is watched. */
const WORK = {
  async "One session's backlog expires into the dead-letter queue"(server, count) {
    await produce(server, ["expiring"], { count, template: small({ session: () => 1 }) });
    return async () => {
      await advanceClock(server, 2 * HOUR_MS);
      await waitForCount(server, "expiring", count, { field: "deadLetterMessageCount", ...PATIENT });
    };
  },

  async "A queue's backlog expires before a receiver"(server, count) {
    await produce(server, ["stale"], { count, template: small() });
    return async () => {
      await advanceClock(server, 2 * HOUR_MS);
      const { client } = await consume(server, ["stale"]);
      await waitForCount(server, "stale", count, { field: "deadLetterMessageCount", ...PATIENT });
      await client.close();
    };
  },

  async "Scheduled messages fall due together"(server, count) {
    const { now } = await advanceClock(server, 0);
    const template = small({ scheduledAtMs: () => Date.parse(now) + HOUR_MS });
    await produce(server, ["scheduled"], { count, template });
    return async () => {
      await advanceClock(server, 2 * HOUR_MS);
      await waitForCount(server, "scheduled", count, PATIENT);
    };
  },

  "A browse finds nothing in a whole backlog": (server) => async () => {
    const client = new ServiceBusClient(server.connectionString, { retryOptions: { timeoutInMs: PATIENT.deadlineMs } });
    const receiver = client.createReceiver("scheduled", { subQueueType: "deadLetter" });
    for (const _ of range(100)) await receiver.peekMessages(1);
    await client.close();
  },

  async "Message ids are forgotten"(server, count) {
    await produce(server, ["unique"], { count, template: small() });
    const size = async () => (await server.api("entities/unique")).counts.sizeBytes;
    const bodiesBytes = (await size()) - 8 * count;
    return async () => {
      await advanceClock(server, 2 * HOUR_MS);
      while ((await size()) > bodiesBytes) await sleep(100);
    };
  },

  [`Batches are copied to ${SUBSCRIPTIONS} subscriptions`]: (server, count) => async () => {
    await produce(server, ["wide"], { count: count / SUBSCRIPTIONS, template: small() });
    await server.api("entities/wide");
  },

  "Those backlogs are deleted": (server) => async () => {
    const administration = new ServiceBusAdministrationClient(server.connectionString);
    for (const name of ["expiring", "stale", "scheduled", "unique"]) await administration.deleteQueue(name);
    for (const index of range(SUBSCRIPTIONS)) await administration.deleteSubscription("wide", `s${index}`);
    await sleep(5_000);
  },
};

export function neighbour({ store, messages = 1_000_000 }) {
  return withServers([() => startOn(store, ENTITIES, [], { keepsLog: true })], async (server) => {
    // A first send reads its definition, and runs code that is not yet compiled.
    await produce(server, QUIET, { inFlight: 1, perSecond: 500, seconds: 3, template: small() });
    // These routes load their code when they are first used.
    await server.api("entities/wide");
    await advanceClock(server, 0);
    await waitForCount(server, "stale", 0);
    const rows = [];
    for (const [name, prepare] of Object.entries({ Nothing: () => () => sleep(5_000), ...WORK })) {
      const work = await prepare(server, messages);
      // Otherwise the system writes out the backlog's making during the work on it.
      execFileSync("sync");
      const stop = new AbortController();
      const bareSyncs = slowestSyncMs(stop.signal);
      const pace = { inFlight: 1, perSecond: 500, timed: true, template: small(), signal: stop.signal };
      const quiet = produce(server, QUIET, pace);
      const startedAtMs = performance.now();
      await work();
      const seconds = (performance.now() - startedAtMs) / 1000;
      stop.abort();
      const { latenciesMs } = await quiet;
      rows.push({
        Work: name,
        Seconds: seconds,
        "p99 of quiet sends, ms": percentile(latenciesMs, 0.99),
        "Slowest, ms": percentile(latenciesMs, 1),
        "Slowest bare sync, ms": await bareSyncs,
      });
    }
    table(`Beside ${messages.toLocaleString("en-US")} messages on ${store}`, rows);
  });
}
