/** How long a quiet namespace waits while another, with no limit set, sends all that it can. */

import { ServiceBusAdministrationClient } from "@azure/service-bus";
import { startFlood } from "../load/flood.js";
import { MessageTemplate } from "../load/messages.js";
import { flow } from "../load/traffic.js";
import { percentile, spread, table, withServers } from "../report.js";
import { queuesNamed, ROOMY, startOn } from "../servers/busway.js";

const CONNECTIONS = 30;
const FLOOD = { bodyBytes: 200_000, inFlight: 100 };
/** Twice as many as containers, so some share each of the flood's. */
const QUIET = Array.from({ length: 64 }, (_, index) => `quiet${index}`);

const FLOODS = {
  None: null,
  "To one queue": { queueCount: 1, isReceived: false },
  [`To ${CONNECTIONS} queues`]: { queueCount: CONNECTIONS, isReceived: false },
  [`To ${CONNECTIONS} queues, and received`]: { queueCount: CONNECTIONS, isReceived: true },
};

/** Makes the namespace and its queues, and starts to flood them. */
async function floodAnotherNamespace(server, { queueCount, isReceived }) {
  const reply = await fetch(`http://127.0.0.1:${server.port}/$dev/namespaces`, { method: "POST" });
  const { name, connectionString } = await reply.json();
  const administration = new ServiceBusAdministrationClient(connectionString);
  const queues = Array.from({ length: CONNECTIONS }, (_, index) => `flooded${index % queueCount}`);
  for (const queue of new Set(queues)) {
    await administration.createQueue(queue, { maxSizeInMegabytes: ROOMY.MaxSizeInMegabytes });
  }
  return startFlood({ ...server, user: `${server.user}@${name}` }, { ...FLOOD, queues, isReceived });
}

/** Each round has a new server, so that its peak of memory is its own. */
function measure(store, kind, seconds) {
  return withServers([() => startOn(store, queuesNamed(QUIET))], async (server) => {
    const flood = kind && (await floodAnotherNamespace(server, kind));
    const template = new MessageTemplate({ bodyBytes: 64 });
    const { latenciesMs } = await flow(server, QUIET, { inFlight: 10, perSecond: 200, timed: true, template, seconds });
    const { count, elapsedMs } = flood ? await flood.stop() : { count: 0, elapsedMs: 1 };
    return {
      "p50 of quiet sends, ms": percentile(latenciesMs, 0.5),
      "p99, ms": percentile(latenciesMs, 0.99),
      "Slowest, ms": percentile(latenciesMs, 1),
      "Flood, MB a second": (count * FLOOD.bodyBytes) / elapsedMs / 1000,
      "Peak memory, MiB": server.memoryMiB("VmHWM"),
    };
  });
}

export async function tenants({ store, rounds, seconds }) {
  const rows = [];
  for (const [name, kind] of Object.entries(FLOODS)) {
    const results = [];
    for (let round = 0; round < rounds; round++) results.push(await measure(store, kind, seconds));
    const columns = Object.keys(results[0]).map((column) => [column, spread(results.map((each) => each[column]))]);
    rows.push({ Flood: name, ...Object.fromEntries(columns) });
  }
  table(`Beside another namespace's flood on ${store}`, rows);
}
