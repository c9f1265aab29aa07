/** What it costs that locks outlive their broker: the same program on PostgreSQL, with and without storing them. */

import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { MessageTemplate } from "../load/messages.js";
import { consume, flow, produce } from "../load/traffic.js";
import { alternate, figure, median, spread, table, withServers } from "../report.js";
import { MAIN, ROOMY, startOnPostgres } from "../servers/busway.js";

const COPY = fileURLToPath(new URL("../../.cache/bench-without-stored-locks", import.meta.url));
const SWITCH = "this.isOn = host.canMove;";
const HELD_MS = 150;
const SESSIONS = 100;
const ENTITIES = {
  Queues: [
    { Name: "plain", Properties: ROOMY },
    { Name: "sessions", Properties: { ...ROOMY, RequiresSession: true } },
  ],
};

/** The product has no such setting, so a copy of the build is changed. */
function programWithoutStoredLocks() {
  rmSync(COPY, { recursive: true, force: true });
  cpSync(dirname(MAIN), COPY, { recursive: true });
  const scripts = readdirSync(COPY).flatMap((name) => (name.endsWith(".js") ? join(COPY, name) : []));
  const found = scripts.filter((file) => readFileSync(file, "utf8").includes(SWITCH));
  if (found.length === 0) throw new Error(`The build no longer has '${SWITCH}'.`);
  for (const file of found) writeFileSync(file, readFileSync(file, "utf8").replace(SWITCH, "this.isOn = false;"));
  return join(COPY, basename(MAIN));
}

/** Every lock is old enough to be stored. */
function settleLate() {
  let held = [];
  return (client, deliveryId) => {
    if (held.push(deliveryId) > 1) return;
    setImmediate(() => {
      const due = held;
      held = [];
      setTimeout(() => due.forEach((id) => void client.accept(id)), HELD_MS);
    });
  };
}

async function busySessions(server, count) {
  await produce(server, ["sessions"], { count, template: new MessageTemplate({ session: (n) => n % SESSIONS }) });
  const consumer = await consume(server, Array(SESSIONS).fill("sessions"), { credit: 10, nextSession: true });
  const { elapsedMs } = await consumer.until(count);
  await consumer.client.close();
  return { rate: (1_000 * count) / elapsedMs };
}

export function locks({ rounds, seconds }) {
  const loads = {
    "Settled at once": (server) => flow(server, ["plain"], { seconds }),
    [`Each held for ${HELD_MS} ms`]: (server) =>
      flow(server, ["plain"], { seconds, settle: settleLate(), settlesWithinMs: 2 * HELD_MS }),
    [`${SESSIONS} busy sessions, receiving`]: (server) => busySessions(server, 10_000 * seconds),
  };
  const starts = [programWithoutStoredLocks(), MAIN].map((program) => () => startOnPostgres(ENTITIES, { program }));
  return withServers(starts, async (...servers) => {
    const rows = [];
    for (const [name, load] of Object.entries(loads)) {
      const [without, stored] = (await alternate(servers, rounds, load)).map((runs) => runs.map(({ rate }) => rate));
      const ratio = `${figure(median(stored) / median(without))}x`;
      rows.push({ Load: name, "Locks not stored": spread(without), Stored: spread(stored), "Rate ratio": ratio });
    }
    table("Messages a second on PostgreSQL", rows);
  });
}
