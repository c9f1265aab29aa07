/** What it costs to sort and filter 10,000 entities by their counts, and to keep their history. */

import { setTimeout as sleep } from "node:timers/promises";
import { alternate, figure, spread, table, withServers } from "../report.js";
import { startOn } from "../servers/busway.js";

const SETTLING_MS = 40_000;
const IDLE_SECONDS = 30;
const REQUESTS = {
  "By name": "entities?top=60",
  "Deepest first": "entities?top=60&subscriptions=true&sort=active",
  "Fastest first": "entities?top=60&subscriptions=true&sort=inPerSecond&trend=true",
  Filtered: "entities?top=60&subscriptions=true&where=active>2,oldestAge>1s",
  "Go to": "entities?top=8&subscriptions=true&sort=match&contains=q1",
  Overview: "overview",
  "A day's history": "entities/q1/history?spanMs=24h",
};

const named = (count, prefix) => Array.from({ length: count }, (_, index) => ({ Name: `${prefix}${index}` }));
const totalCpu = (server) => Object.values(server.cpuMicros()).reduce((sum, micros) => sum + micros, 0);

export function lists({ rounds, store }) {
  const Queues = named(9_000, "q");
  const Topics = named(100, "t").map((topic) => ({ ...topic, Subscriptions: named(9, "s") }));
  return withServers([() => startOn(store, { Queues, Topics })], async (server) => {
    const ask = async (path, init) => {
      const response = await fetch(`http://127.0.0.1:${server.port}/$api/${path}`, init);
      const text = await response.text();
      if (!response.ok) throw new Error(`${path} answered ${response.status}: ${text}`);
    };
    const unfilled = [...Queues, ...Topics];
    const fill = async () => {
      for (let entity = unfilled.pop(); entity !== undefined; entity = unfilled.pop()) {
        const messages = Array(1 + (unfilled.length % 5)).fill({ body: "x" });
        await ask(`entities/${entity.Name}/messages`, { method: "POST", body: JSON.stringify({ messages }) });
      }
    };
    await Promise.all(Array.from({ length: 50 }, fill));
    const times = await alternate(Object.values(REQUESTS), rounds, async (path) => {
      const startMs = performance.now();
      await ask(path);
      return performance.now() - startMs;
    });
    table(
      "Lists of 10,000 entities that all hold messages",
      Object.keys(REQUESTS).map((Request, index) => ({ Request, ms: spread(times[index]) })),
    );
    await sleep(SETTLING_MS);
    const before = totalCpu(server);
    await sleep(IDLE_SECONDS * 1000);
    const percent = (totalCpu(server) - before) / (IDLE_SECONDS * 10_000);
    table("The same server left alone", [{ "CPU, % of a core": figure(percent), "Memory, MiB": server.memoryMiB() }]);
  });
}
