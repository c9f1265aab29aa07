/** `busway bridge --once` between two embedded servers, with the time of its start and of its last look. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { MessageTemplate } from "../load/messages.js";
import { produce } from "../load/traffic.js";
import { table, withServers } from "../report.js";
import { MAIN, ROOMY, startEmbedded } from "../servers/busway.js";
import { memoryMiB } from "../servers/processes.js";

const MESSAGES_PER_SESSION = 100;
const ENTITIES = {
  Queues: [
    { Name: "plain", Properties: ROOMY },
    { Name: "partitioned", Properties: { LockDuration: "PT5M", EnablePartitioning: true } },
    { Name: "sessions", Properties: { ...ROOMY, RequiresSession: true } },
    { Name: "scheduled", Properties: ROOMY },
  ],
};

async function move(source, target, queue, count) {
  const ends = ["--from", source.connectionString, "--to", target.connectionString];
  const startedAtMs = performance.now();
  const child = spawn(process.execPath, [MAIN, "bridge", "--once", "--json", ...ends, queue]);
  let peakMiB = 0;
  const watch = setInterval(() => {
    try {
      peakMiB = memoryMiB(child.pid, "VmHWM");
    } catch {
      // It has just ended.
    }
  }, 200);
  child.once("exit", () => clearInterval(watch));
  const [report, remarks] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  if (child.exitCode !== 0 || JSON.parse(report).entities[0].atTarget !== count) throw new Error(remarks + report);
  return { "Messages a second": (1_000 * count) / (performance.now() - startedAtMs), "Bridge's peak MiB": peakMiB };
}

export function bridge({ messages: count = 100_000 }) {
  const templates = {
    plain: {},
    partitioned: {},
    sessions: { session: (number) => Math.floor(number / MESSAGES_PER_SESSION) },
    scheduled: { scheduledAtMs: () => Date.now() + 86_400_000 },
  };
  const start = () => startEmbedded(ENTITIES);
  return withServers([start, start], async (source, target) => {
    const rows = [];
    for (const [queue, template] of Object.entries(templates)) {
      await produce(source, [queue], { count, template: new MessageTemplate(template) });
      rows.push({ Queue: queue, ...(await move(source, target, queue, count)) });
    }
    table(`A bridge moves ${count.toLocaleString("en-US")} messages`, rows);
  });
}
