/** What history costs while it is on, and how long a trace takes in a large one. */

import { BODY_BYTES, keyText, MessageTemplate } from "../load/messages.js";
import { flow } from "../load/traffic.js";
import { alternate, figure, table, withServers } from "../report.js";
import { ROOMY, startOn } from "../servers/busway.js";

const QUEUE = "orders";
const TRACES = 20;
const MIB = 1024 * 1024;

/** The machine's speed drifts within seconds, so the two servers take many short turns. */
const TURN = { count: 50_000, perRound: 6 };
const BOUND_MIB = 256;

const start = (store, properties) => () =>
  startOn(store, { Queues: [{ Name: QUEUE, Properties: { ...ROOMY, ...properties } }] });

/** Of all the turns together, so that the slow ones count. */
const overallRate = (turns) => turns.length / turns.reduce((sum, { rate }) => sum + 1 / rate, 0);

function compare({ store, rounds }, size, awaits) {
  return withServers([start(store, size), start(store, { ...size, History: "PT1H" })], async (...servers) => {
    for (const server of servers) await flow(server, [QUEUE], { count: (BOUND_MIB * MIB) / BODY_BYTES, awaits });
    const turn = (server) => flow(server, [QUEUE], { count: TURN.count, awaits });
    const [off, on] = (await alternate(servers, rounds * TURN.perRound, turn)).map(overallRate);
    return { "History off": off, "History on": on, "Rate ratio": `${figure(on / off)}x` };
  });
}

async function rates(settings) {
  const rows = [];
  for (const [History, size] of Object.entries({ Growing: {}, "At its bound": { MaxSizeInMegabytes: BOUND_MIB } }))
    for (const awaits of [true, false])
      rows.push({
        History,
        Completions: awaits ? "Awaited" : "Not awaited",
        ...(await compare(settings, size, awaits)),
      });
  table(`Messages a second on ${settings.store}`, rows);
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

function traces({ store, messages = 10_000_000 }) {
  return withServers([start(store, { History: "P1D" })], async (server) => {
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
