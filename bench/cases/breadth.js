/** How Busway behaves with many subscriptions, rules, sessions, entities and connections, and with a huge message. */

import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../load/client.js";
import { prepareLargeMessage } from "../load/large-message.js";
import { keyText, MessageTemplate } from "../load/messages.js";
import { consume, deferred, flow, guard, produce } from "../load/traffic.js";
import { alternate, figure, median, spread, table, withServers } from "../report.js";
import { queuesNamed, ROOMY, startEmbedded, startOnPostgres } from "../servers/busway.js";

const range = (count) => Array.from({ length: count }, (_, index) => index);
const topicOf = (Name, Subscriptions) => ({ Name, Properties: { MaxSizeInMegabytes: 81_920 }, Subscriptions });
const subscriptionPaths = (topic) => topic.Subscriptions.map(({ Name }) => `${topic.Name}/Subscriptions/${Name}`);
const totalCpu = (server) => Object.values(server.cpuMicros()).reduce((sum, micros) => sum + micros, 0);

export function footprint({ rounds }) {
  return withServers([() => startEmbedded({})], async (server) => {
    const [starts] = await alternate([server], rounds, async () => {
      const readyMs = await server.restart("SIGTERM");
      await sleep(2_000);
      return { readyMs, memory: server.memoryMiB() };
    });
    table("Start", [
      {
        "Ready, ms": spread(starts.map((start) => start.readyMs)),
        "Idle memory, MiB": spread(starts.map((start) => start.memory)),
      },
    ]);
  });
}

export function topic({ rounds, seconds }) {
  const fanOut = topicOf(
    "fan",
    range(100).map((index) => ({ Name: `s${index}` })),
  );
  return withServers([() => startEmbedded({ ...queuesNamed(["plain"]), Topics: [fanOut] })], async (server) => {
    const sources = subscriptionPaths(fanOut);
    const count = 20_000;
    const emptyMiB = server.diskMiB();
    await produce(server, ["fan"], { count });
    const storedMiB = server.diskMiB() - emptyMiB;
    const consumer = await consume(server, sources, { credit: 100 });
    await consumer.until(count * 100);
    await consumer.client.close();

    const shapes = [
      ["plain", {}],
      ["fan", { sources, copies: 100, inFlight: 20, credit: 100, maxLead: 200 }],
    ];
    const results = await alternate(shapes, rounds, ([name, options]) => flow(server, [name], { seconds, ...options }));
    table("A topic with 100 subscriptions", [
      {
        "Plain queue, deliveries a second": spread(results[0].map((run) => run.rate)),
        "Topic, deliveries a second": spread(results[1].map((run) => run.rate)),
        "Disk for 20,000 messages of 1 KiB, MiB": storedMiB,
      },
    ]);
  });
}

function costTable(title, sizes, results) {
  const costs = results.map((runs) => runs.map((run) => run.cpu));
  const cells = sizes.map((size, position) => [`CPU µs a message with ${figure(size)}`, spread(costs[position])]);
  table(title, [{ ...Object.fromEntries(cells), Ratio: `${figure(median(costs[1]) / median(costs[0]))}x` }]);
}

export function filters({ rounds, seconds }) {
  const sizes = [10_000, 100_000];
  const rule = (key) => ({
    Name: `r${key}`,
    Properties: { FilterType: "Correlation", CorrelationFilter: { CorrelationId: keyText(key) } },
  });
  const topics = sizes.map((size) =>
    topicOf(
      `t${size}`,
      range(100).map((index) => ({
        Name: `s${index}`,
        Rules: range(size / 100).map((nth) => rule(nth * 100 + index)),
      })),
    ),
  );
  return withServers([() => startEmbedded({ Topics: topics })], async (server) => {
    const results = await alternate([0, 1], rounds, (position) => {
      const template = new MessageTemplate({ correlation: (number) => (number * 7_919) % sizes[position] });
      return flow(server, [topics[position].Name], { seconds, template, sources: subscriptionPaths(topics[position]) });
    });
    costTable("Correlation filters", sizes, results);
  });
}

/** Each subscription has one SQL filter, and a message matches one of them. */
export function sqlFilters({ rounds, seconds }) {
  const sizes = [20, 2_000];
  const expressionFor = (key) =>
    key % 2 === 0 ? `type = '${keyText(key * 10)}' AND amount > 5` : `type LIKE '${keyText(key * 10).slice(0, -1)}%'`;
  const subscriptionFor = (key) => ({
    Name: `s${key}`,
    Rules: [{ Name: "r", Properties: { FilterType: "Sql", SqlFilter: { SqlExpression: expressionFor(key) } } }],
  });
  const topics = sizes.map((size) => topicOf(`t${size}`, range(size).map(subscriptionFor)));
  return withServers([() => startEmbedded({ Topics: topics })], async (server) => {
    for (const inFlight of [1, 1_000]) {
      const results = await alternate([0, 1], rounds, (position) => {
        const template = new MessageTemplate({ type: (number) => ((number * 7_919) % sizes[position]) * 10 });
        const sources = subscriptionPaths(topics[position]);
        return flow(server, [topics[position].Name], { seconds, inFlight, template, sources, checksRepeats: false });
      });
      costTable(`Subscriptions with SQL filters, ${figure(inFlight)} in flight`, sizes, results);
    }
  });
}

/** Fifty workers each accept the next session, complete its message, send it another and let it go. */
async function cycleSessions(server, queue, template, seconds) {
  const client = await Client.open(server);
  const endAtMs = performance.now() + seconds * 1000;
  const sender = await guard(client, client.attachSender(queue, { ready() {}, accepted: (sent) => sent.resolve() }));
  let count = 0;
  const work = async () => {
    while (performance.now() < endAtMs) {
      const [arrived, sent] = [deferred(), deferred()];
      const link = await client.attachReceiver(
        queue,
        { message: (...message) => arrived.resolve(message) },
        { nextSession: true },
      );
      client.grant(link, 1);
      const [number, deliveryId] = await arrived.promise;
      client.accept(deliveryId);
      client.detach(link);
      client.send(sender, template.stamp(number), sent);
      await sent.promise;
      count++;
    }
  };
  const before = totalCpu(server);
  await guard(client, Promise.all(range(50).map(work)), () => count);
  await client.close();
  return { cpu: (totalCpu(server) - before) / count };
}

export function sessionsAndSchedules({ rounds, seconds }) {
  const sizes = [1_000, 100_000];
  const sessionQueues = sizes.map((size) => ({
    Name: `sessions${size}`,
    Properties: { ...ROOMY, RequiresSession: true },
  }));
  const Queues = [...sessionQueues, ...queuesNamed(sizes.map((size) => `scheduled${size}`)).Queues];
  return withServers([() => startEmbedded({ Queues })], async (server) => {
    const inSession = new MessageTemplate({ session: (number) => number });
    const tomorrow = new MessageTemplate({
      scheduledAtMs: (number) => Date.now() + 86_400_000 + ((number * 7_919) % 100_000),
    });
    const shortly = new MessageTemplate({ scheduledAtMs: () => Date.now() + 200 });
    for (const count of sizes) {
      await produce(server, [`sessions${count}`], { count, template: inSession });
      await produce(server, [`scheduled${count}`], { count, template: tomorrow });
    }
    const cycle = (size) => cycleSessions(server, `sessions${size}`, inSession, seconds);
    costTable("Waiting sessions", sizes, await alternate(sizes, rounds, cycle));
    const schedule = (size) => flow(server, [`scheduled${size}`], { seconds, template: shortly });
    costTable("Waiting scheduled messages", sizes, await alternate(sizes, rounds, schedule));
  });
}

export function idle() {
  const names = range(10_000).map((index) => `q${index}`);
  const seconds = 65;
  return withServers([() => startEmbedded(queuesNamed(names))], async (server) => {
    const clients = [];
    for (const name of names.slice(0, 5_000)) {
      const client = await Client.open(server);
      client.grant(await guard(client, client.attachReceiver(name, {})), 10);
      clients.push(client);
    }
    await sleep(10_000);
    const before = totalCpu(server);
    await Promise.race([sleep(seconds * 1000), ...clients.map((client) => client.failure)]);
    const percent = (totalCpu(server) - before) / (seconds * 10_000);
    table("10,000 queues and 5,000 waiting receivers, idle", [
      { "Percent of a core": percent, "Memory MiB": server.memoryMiB() },
    ]);
    await Promise.all(clients.map((client) => client.close()));
  });
}

export function largeMessage({ rounds }) {
  const neighbours = range(64).map((index) => `small${index}`);
  const large = { Name: "large", Properties: { ...ROOMY, MaxMessageSizeInKilobytes: 102_400 } };
  const entities = { Queues: [large, ...queuesNamed(neighbours).Queues] };
  const epochs = async (server) => (await server.api("status")).containers.reduce((sum, { epoch }) => sum + epoch, 0);
  return withServers(
    [() => startEmbedded(entities), () => startOnPostgres(entities, { split: true })],
    async (...servers) => {
      const results = await alternate(servers, rounds, async (server) => {
        const before = await epochs(server);
        const passLarge = await prepareLargeMessage(server, "large", 100 * 2 ** 20 - 1_024);
        const stop = new AbortController();
        // There are more queues than containers, so some share the large message's.
        const others = flow(server, neighbours, { inFlight: 1, perSecond: 1_000, timed: true, signal: stop.signal });
        await sleep(300);
        const seconds = await passLarge();
        await sleep(500);
        stop.abort();
        return {
          seconds,
          stallMs: Math.max(...(await others).latenciesMs),
          takeovers: (await epochs(server)) - before,
        };
      });
      const rows = results.map((runs, position) => ({
        Server: servers[position].name,
        "Sent and received in, s": spread(runs.map((run) => run.seconds)),
        "Slowest send on other queues, ms": spread(runs.map((run) => run.stallMs)),
        "Containers lost": runs.reduce((sum, run) => sum + run.takeovers, 0),
      }));
      table("A 100 MB message", rows);
    },
  );
}
