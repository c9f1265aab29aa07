/** What history costs while it is on, and how long a trace takes in a large one. */

import { keyText, MessageTemplate } from "../load/messages.js";
import { flow } from "../load/traffic.js";
import { alternate, figure, median, spread, table, withServers } from "../report.js";
import { ROOMY, startEmbedded } from "../servers/busway.js";

const QUEUE = "orders";
const TRACES = 20;
const MIB = 1024 * 1024;

const start = (properties) => () =>
  startEmbedded({ Queues: [{ Name: QUEUE, Properties: { ...ROOMY, ...properties } }] });

/** The bound is small enough to be met, so the rate includes dropping the oldest. */
function rates({ rounds, seconds }) {
  const bounded = { MaxSizeInMegabytes: 1024 };
  return withServers([start(bounded), start({ ...bounded, History: "PT1H" })], async (...servers) => {
    const rows = [];
    for (const awaits of [false, true]) {
      const runs = await alternate(servers, rounds, (server) => flow(server, [QUEUE], { seconds, awaits }));
      const [off, on] = runs.map((each) => each.map(({ rate }) => rate));
      rows.push({
        Completions: awaits ? "Awaited" : "Not awaited",
        "History off": spread(off),
        "History on": spread(on),
        "Rate ratio": `${figure(median(on) / median(off))}x`,
      });
    }
    table("Messages a second", rows);
  });
}

async function slowestTraceMs(server, idOf) {
  let slowestMs = 0;
  for (let each = 0; each < TRACES; each++) {
    const startedAtMs = performance.now();
    const { items } = await server.api(`trace?correlationId=${idOf(each)}`);
    slowestMs = Math.max(slowestMs, performance.now() - startedAtMs);
    const kinds = items.map(({ kind }) => kind).join();
    if (kinds !== "sent,delivered,completed") throw new Error(`The trace of ${idOf(each)} was '${kinds}'.`);
  }
  return slowestMs;
}

function traces({ messages = 10_000_000 }) {
  return withServers([start({ History: "P1D" })], async (server) => {
    const rows = [];
    let done = 0;
    for (const size of [messages / 10, messages / 2, messages].map(Math.floor)) {
      const first = done;
      const template = new MessageTemplate({ bodyBytes: 100, correlation: (number) => first + number });
      await flow(server, [QUEUE], { count: size - done, template });
      done = size;
      const traceMs = await slowestTraceMs(server, (each) => keyText(Math.floor(((each + 0.5) * size) / TRACES)));
      rows.push({
        Messages: figure(size),
        "History, MiB": figure((await server.api(`entities/${QUEUE}/message-history`)).bytes / MIB),
        "Resident, MiB": figure(server.memoryMiB("VmRSS")),
        [`Slowest of ${TRACES} traces, ms`]: figure(traceMs),
      });
    }
    table("A growing history", rows);
  });
}

export async function history(settings) {
  await rates(settings);
  await traces(settings);
}
