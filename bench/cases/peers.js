/** Busway beside other brokers. The ratios are to RabbitMQ in the same run. */

import { setTimeout as sleep } from "node:timers/promises";
import { keyText, MessageTemplate } from "../load/messages.js";
import { flow } from "../load/traffic.js";
import { alternate, figure, median, percentile, spread, table, withServers } from "../report.js";
import { startArtemis } from "../servers/artemis.js";
import { queuesNamed, ROOMY, startEmbedded, startOn, startOnPostgres } from "../servers/busway.js";
import { startRabbitMq } from "../servers/rabbitmq.js";

const ONE = ["bench"];
const HUNDRED = Array.from({ length: 100 }, (_, index) => `bench${index}`);
const rabbit = (queues) => () => startRabbitMq(queues);
const embedded = (queues, options) => () => startEmbedded(queuesNamed(queues), options);
const overTls = (server) => ({ ...server, ...server.tls });

function measure(servers, queues, { rounds, seconds }, options) {
  return alternate(servers, rounds, async (server) => {
    const result = await flow(server, queues, { seconds, ...options });
    // What a server leaves to do in the background is not charged to the next one.
    await sleep(300);
    return result;
  });
}

async function compare(title, servers, queues, settings, options) {
  const results = await measure(servers, queues, settings, options);
  rateTable(title, servers, results);
  return results;
}

function rateTable(title, contestants, results) {
  const ratio = (runs, key) =>
    `${figure(median(runs.map((run) => run[key])) / median(results[0].map((run) => run[key])))}x`;
  const rows = results.map((runs, position) => ({
    Name: contestants[position].name,
    "Messages a second": spread(runs.map((run) => run.rate)),
    "Rate ratio": ratio(runs, "rate"),
    "CPU µs a message": spread(runs.map((run) => run.cpu)),
    "CPU ratio": ratio(runs, "cpu"),
  }));
  table(title, rows);
}

function latencyTable(title, servers, results) {
  const column = (runs, fraction) => spread(runs.map((run) => percentile(run.latenciesMs, fraction)));
  const rows = results.map((runs, position) => ({
    Server: servers[position].name,
    "p50 ms": column(runs, 0.5),
    "p99 ms": column(runs, 0.99),
  }));
  table(title, rows);
}

export function throughput(settings) {
  const artemis = settings.artemis ? [() => startArtemis(ONE)] : [];
  return withServers([rabbit(ONE), ...artemis, embedded(ONE)], (...servers) =>
    compare("1,000 in flight", servers, ONE, settings),
  );
}

/** As SDKs work: each message is completed by a frame of its own, and counts once that has been answered. */
export function awaited(settings) {
  return withServers([rabbit(ONE), embedded(ONE, { tls: true })], async (...servers) => {
    await compare("1,000 in flight, each completion awaited", servers, ONE, settings, { awaits: true });
    await compare("The same over TLS", servers.map(overTls), ONE, settings, { awaits: true });
  });
}

export function delivery({ rounds, seconds, perSecond = 10_000 }) {
  const timeDeliveries = async (server) => {
    const template = new MessageTemplate();
    // Lists that grow would make this process pause to collect their old copies.
    const timesMs = new Float64Array(perSecond * seconds);
    const stamp = (number) => {
      timesMs[number] = performance.now();
      return template.stamp(number);
    };
    const arrived = (number) => {
      timesMs[number] = performance.now() - timesMs[number];
    };
    const pace = { count: timesMs.length, perSecond, tickMs: 1 };
    await flow(server, ONE, { ...pace, awaits: true, template: { stamp }, arrived });
    await sleep(300);
    return { latenciesMs: timesMs };
  };
  return withServers([rabbit(ONE), embedded(ONE)], async (...servers) => {
    const title = `${figure(perSecond)} a second: time from send to delivery`;
    latencyTable(title, servers, await alternate(servers, rounds, timeDeliveries));
  });
}

/** Queues with more to do, beside a plain one on the same server. */
export function features({ rounds, seconds, store, only }) {
  const sessions = Array.from({ length: 100 }, (_, index) => keyText(index));
  let lastId = 0;
  const shapes = [
    { name: "plain" },
    { name: "partitioned", properties: { EnablePartitioning: true } },
    {
      name: "sessions",
      properties: { RequiresSession: true },
      template: new MessageTemplate({ session: (number) => number % sessions.length }),
      sources: sessions.map(() => "sessions"),
      sessions,
      credit: 100,
    },
    {
      name: "duplicates",
      properties: { RequiresDuplicateDetection: true },
      // Each id is new, and in no order, as random ones are.
      template: new MessageTemplate({ id: () => (++lastId * 61_803_399) % 100_000_000 }),
    },
  ].filter(({ name }) => only?.includes(name) ?? true);
  const Queues = shapes.map(({ name, properties }) => ({ Name: name, Properties: { ...ROOMY, ...properties } }));
  return withServers([() => startOn(store, { Queues })], async (server) => {
    const results = await alternate(shapes, rounds, (shape) => flow(server, [shape.name], { seconds, ...shape }));
    rateTable("Beside a plain queue, 1,000 in flight", shapes, results);
  });
}

export function smallWindows(settings) {
  const all = [...ONE, ...HUNDRED];
  return withServers([rabbit(all), embedded(all)], async (...servers) => {
    await compare("100 in flight", servers, ONE, settings, { inFlight: 100 });
    await compare("100 queues with 10 in flight each", servers, HUNDRED, settings, { inFlight: 10 });
  });
}

export function latency(settings) {
  return withServers([rabbit(ONE), embedded(ONE)], async (...servers) => {
    const results = await measure(servers, ONE, settings, { inFlight: 1, timed: true });
    latencyTable("One in flight: time to acknowledgement", servers, results);
  });
}

export function postgres(settings) {
  const onPostgres = (split) => () => startOnPostgres(queuesNamed(ONE), { split });
  return withServers([rabbit(ONE), onPostgres(false), onPostgres(true)], async (...servers) => {
    const runs = (await compare("On PostgreSQL, 1,000 in flight", servers, ONE, settings)).at(-1);
    const rows = Object.keys(runs[0].cpuByPart).map((part) => {
      const micros = runs.map((run) => run.cpuByPart[part]);
      return {
        Part: part,
        "CPU µs a message": spread(micros),
        "Busy cores at a million a second (estimate)": median(micros),
      };
    });
    table("What bounds a scale unit", rows);
  });
}

/** Busway alone, for profiling. */
export function alone(settings) {
  const { queues = 1, inFlight = 1_000, store, awaits } = settings;
  const names = HUNDRED.slice(0, queues);
  const start = () => startOn(store, queuesNamed(names));
  return withServers([start], (server) => compare("Busway alone", [server], names, settings, { inFlight, awaits }));
}
