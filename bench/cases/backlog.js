/** Memory, the time to start and the cost of each operation, with 100,000 messages waiting and with 10,000,000. */

import { Backlog, entitiesFor, KINDS } from "../load/backlog.js";
import { alternate, figure, median, table, withServers } from "../report.js";
import { startOn } from "../servers/busway.js";

const SMALL = 100_000;
/** The default cache holds all of the smaller backlog, and this one holds little of it. */
const LEAST_CACHE = ["--cache-mb", "1"];
const ONE_AT_A_TIME = { count: 500, atOnce: 1 };
/** More would use up the smaller backlog. */
const MOST_ROUNDS = 3;

export const BACKLOG_KINDS = Object.keys(KINDS);

const totalCpu = (server) => Object.values(server.cpuMicros()).reduce((sum, micros) => sum + micros, 0);

async function costOf(operation, backlog) {
  const before = totalCpu(backlog.server);
  const count = await operation(backlog);
  return (totalCpu(backlog.server) - before) / count;
}

async function lonePeekMicros({ operations }, backlog) {
  const startedAtMs = performance.now();
  const count = await operations.Peek(backlog, ONE_AT_A_TIME);
  return ((performance.now() - startedAtMs) * 1000) / count;
}

/** The large backlog's figure, and its ratio to each small one's in the same round. */
function compare([cached, uncached, large]) {
  const ratioTo = (small) => `${figure(median(large.map((value, round) => value / small[round])))}x`;
  return `${figure(median(large))}, ${ratioTo(cached)} (${ratioTo(uncached)})`;
}

/** A process that has both filled a backlog and worked on it has more memory than one that has done either. */
async function fill(backlog, { prepare, operations }) {
  await backlog.send(backlog.size);
  await prepare?.(backlog);
  for (const operation of Object.values(operations)) await operation(backlog);
}

function measure(store, kind, size, rounds) {
  const fields = kind.fields?.(Date.now());
  const starters = [[], LEAST_CACHE, []].map((flags) => () => startOn(store, entitiesFor(fields), flags));
  return withServers(starters, async (...servers) => {
    const large = servers.at(-1);
    const backlogs = servers.map((server) => new Backlog(server, server === large ? size : SMALL, fields));
    for (const backlog of backlogs) await fill(backlog, kind);
    const filledMiB = large.memoryMiB("VmHWM");
    let startMs = 0;
    for (const server of servers) startMs = await server.restart("SIGKILL");
    const columns = [
      ...Object.entries(kind.operations).map(([name, operation]) => [`${name}, CPU µs`, (it) => costOf(operation, it)]),
      ["Wait for a lone peek, µs", (it) => lonePeekMicros(kind, it)],
    ];
    const turns = columns.flatMap(([, take]) => backlogs.map((backlog) => () => take(backlog)));
    const results = await alternate(turns, rounds, (turn) => turn());
    const compared = columns.map(([name]) => [name, compare(results.splice(0, backlogs.length))]);
    const peakMiB = Math.max(filledMiB, large.memoryMiB("VmHWM"));
    return { "Peak MiB": peakMiB, "Serving after, ms": startMs, ...Object.fromEntries(compared) };
  });
}

export async function backlog({ store, kinds, messages = 10_000_000, rounds }) {
  for (const kind of kinds) {
    const figures = await measure(store, KINDS[kind], messages, Math.min(rounds, MOST_ROUNDS));
    table(`${figure(messages)} waiting on ${store}, against ${figure(SMALL)} (and with a cache of 1 MiB)`, [
      { Kind: kind, ...figures },
    ]);
  }
}
