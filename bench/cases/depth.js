/** How Busway behaves as messages pile up, and over time. */

import { setTimeout as sleep } from "node:timers/promises";
import { BODY_BYTES } from "../load/messages.js";
import { consume, flow, produce } from "../load/traffic.js";
import { alternate, figure, median, spread, table, withServers } from "../report.js";
import { queuesNamed, startEmbedded, startOnPostgres } from "../servers/busway.js";
import { waitForCount } from "./counts.js";

const SAMPLE = 100_000;
const rateOf = ({ count, elapsedMs }) => (count * 1000) / elapsedMs;
const embedded = (...names) => [() => startEmbedded(queuesNamed(names))];

/** Receives `count` and waits until their completions are stored, leaving `left` in the queue. */
async function drain(server, queue, count, left, options = {}) {
  const startedAtMs = performance.now();
  const consumer = await consume(server, [queue], { limit: count, ...options });
  await consumer.until(count);
  options.finish?.(consumer.client);
  await waitForCount(server, queue, left);
  const elapsedMs = performance.now() - startedAtMs;
  await consumer.client.close();
  return { count, elapsedMs };
}

/** The worst way to build a backlog: every message is a commit and a pack of its own. */
export function trickle() {
  const count = 500_000;
  return withServers(embedded("deep", "empty"), async (server) => {
    await produce(server, ["deep"], { count, inFlight: 1, seconds: 1_800 });
    const [memory, peak] = [server.memoryMiB(), server.memoryMiB("VmHWM")];
    const restartMs = await server.restart("SIGKILL");
    await produce(server, ["empty"], { count: SAMPLE });
    await drain(server, "empty", SAMPLE, 0);
    await produce(server, ["empty"], { count: SAMPLE });
    const short = rateOf(await drain(server, "empty", SAMPLE, 0));
    const deep = rateOf(await drain(server, "deep", count, 0));
    table("500,000 messages sent one per commit", [
      {
        "Memory MiB": memory,
        "Peak MiB": peak,
        "Serving after SIGKILL, ms": restartMs,
        "Receives a second": deep,
        "From a short queue": short,
      },
    ]);
  });
}

/** Holds 1,000 locks, and settles a random one of them for each message that arrives. */
function outOfOrder() {
  const held = [];
  const finish = (client, { deliveryId, number }) =>
    number % 100 === 0 ? client.defer(deliveryId) : client.accept(deliveryId);
  return {
    settle(client, deliveryId, number) {
      if (held.push({ deliveryId, number }) <= 1_000) return;
      const position = Math.floor(Math.random() * (held.length - 1));
      finish(client, held[position]);
      held[position] = held.pop();
    },
    finish(client) {
      for (const delivery of held) finish(client, delivery);
    },
  };
}

export function randomOrder({ rounds }) {
  return withServers(embedded("ordered", "random"), async (server) => {
    let deferred = 0;
    let fullMiB = 0;
    const [ordered, random] = await alternate(["ordered", "random"], rounds, async (queue) => {
      await produce(server, [queue], { count: SAMPLE });
      fullMiB = Math.max(fullMiB, server.diskMiB());
      if (queue === "ordered") return rateOf(await drain(server, queue, SAMPLE, 0));
      deferred += SAMPLE / 100;
      return rateOf(await drain(server, queue, SAMPLE, deferred, outOfOrder()));
    });
    await sleep(30_000);
    table("Settling in random order, with 1% deferred and left", [
      {
        "In order, a second": spread(ordered),
        "At random, a second": spread(random),
        Ratio: `${figure(median(random) / median(ordered))}x`,
        "Disk at most, MiB": fullMiB,
        "Disk 30 s later, MiB": server.diskMiB(),
        "Live bodies, MiB": (deferred * BODY_BYTES) / 2 ** 20,
      },
    ]);
  });
}

/** Both engines at once, each at a fixed rate that leaves the machine room. */
export function soak({ minutes, perSecond = 5_000 }) {
  const entities = queuesNamed(["steady"]);
  return withServers([() => startEmbedded(entities), () => startOnPostgres(entities)], async (...servers) => {
    const runs = servers.map((server) => ({ server, progress: { sent: 0, received: 0 }, rows: [], counted: 0 }));
    const traffic = Promise.all(
      runs.map(({ server, progress }) => flow(server, ["steady"], { seconds: minutes * 60, perSecond, progress })),
    );
    const startedAtMs = performance.now();
    for (let minute = 1; minute <= minutes; minute++) {
      await Promise.race([sleep(startedAtMs + minute * 60_000 - performance.now()), traffic]);
      for (const run of runs) {
        const { server, progress } = run;
        const rate = (progress.received - run.counted) / 60;
        run.counted = progress.received;
        run.rows.push({
          Minute: minute,
          "Messages a second": rate,
          "Memory MiB": server.memoryMiB(),
          "Disk MiB": await server.diskMiB(),
        });
      }
    }
    await traffic;
    for (const { server, rows } of runs) table(`Steady load: ${server.name}`, rows);
  });
}
