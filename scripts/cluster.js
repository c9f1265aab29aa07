/** `npm run cluster`: a scale unit on this machine, and a prompt from which to break it. */

import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { ensureBuilt, ensureInstalled } from "./project.js";

const { values } = parseArgs({ options: { port: { type: "string", default: "5672" } } });
ensureInstalled({ development: false });
ensureBuilt();
const { LocalUnit } = await import("./local-unit.js");

const HELP = `Type one of these, while your program sends and receives:
  status                  which broker has how many containers
  kill NODE, stop NODE    SIGKILL, or SIGTERM with a drain; start NODE brings it back
  freeze NODE, thaw NODE  SIGSTOP and SIGCONT
  add                     start one more broker
  down STORE, up STORE    cut off a database, or let it back: gateway, store-1, store-2
  quit                    stop everything and delete the data`;

function printTrouble(line) {
  const {
    level = "error",
    node = "",
    msg = line,
    store = "",
    peer = "",
  } = line.startsWith("{") ? JSON.parse(line) : {};
  if (level === "warn" || level === "error") console.log(`  [${node}] ${msg} ${store}${peer}`.trimEnd());
}

async function printStatus(unit) {
  const { nodes, stores } = await unit.status();
  for (const { id, name = id, state, containers, load } of [...nodes, ...stores]) {
    const node = unit.nodes.get(name);
    const where = node?.isRunning ? `port ${node.port}, process ${node.processId}` : "";
    const work = node?.role === "gateway" ? "" : `${containers} containers, ${load} operations/s`;
    console.log(`  ${name.padEnd(11)}${state.padEnd(13)}${work.padEnd(37)}${where}`.trimEnd());
  }
}

function commandsFor(unit) {
  const node = (id, mustRun = true) => {
    const found = unit.nodes.get(id);
    if (found === undefined) throw new Error(`Name one of the nodes: ${[...unit.nodes.keys()].join(", ")}.`);
    if (found.isRunning !== mustRun) throw new Error(`${id} is ${mustRun ? "not" : "already"} running.`);
    return found;
  };
  const store = (name) => {
    if (name === "gateway" || unit.stores.has(name)) return name;
    throw new Error(`Name one of the stores: gateway, ${[...unit.stores.keys()].join(", ")}.`);
  };
  return new Map([
    ["status", () => printStatus(unit)],
    ["kill", (id) => node(id).kill()],
    ["stop", (id) => node(id).stop()],
    ["start", (id) => node(id, false).start()],
    ["freeze", (id) => node(id).freeze()],
    ["thaw", (id) => node(id).thaw()],
    ["add", () => unit.addNode("broker")],
    ["down", (name) => unit.postgres.takeDown(store(name))],
    ["up", (name) => unit.postgres.bringUp(store(name))],
  ]);
}

console.log("Starting PostgreSQL, two gateways and three brokers...");
const starting = LocalUnit.start({ port: Number(values.port), onLog: printTrouble }).catch((error) => {
  console.error(`${error.message}\nIf port ${values.port} is taken, try: npm run cluster -- --port 0`);
  process.exit(1);
});
const quit = async () => {
  await (await starting).destroy();
  process.exit(0);
};
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, quit);

const unit = await starting;
const commands = commandsFor(unit);
await printStatus(unit);
console.log(
  `\nConnection string: ${unit.connectionString}\nPostgreSQL: ${unit.gatewayStore}\n\n${HELP}\nThe unit is ready.`,
);

// Without a terminal the input ends at once, and the unit runs until it gets a signal.
const prompt = createInterface({ input: process.stdin, terminal: false });
for await (const line of prompt) {
  const [name, argument] = line.trim().split(/\s+/);
  if (name === "quit") await quit();
  try {
    await (commands.get(name) ?? (() => console.log(HELP)))(argument);
    if (commands.has(name) && name !== "status") console.log("  Done.");
  } catch (error) {
    console.log(`  ${error.message}`);
  }
}
