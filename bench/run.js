import { cpus, totalmem } from "node:os";
import { Argument, Command, Option } from "commander";
import { ensureBuilt } from "../scripts/project.js";
import { BACKLOG_KINDS, backlog } from "./cases/backlog.js";
import * as breadth from "./cases/breadth.js";
import { bridge } from "./cases/bridge.js";
import * as depth from "./cases/depth.js";
import { dotnet } from "./cases/dotnet.js";
import { history } from "./cases/history.js";
import { lists } from "./cases/lists.js";
import { locks } from "./cases/locks.js";
import { neighbour } from "./cases/neighbour.js";
import * as peers from "./cases/peers.js";
import { sdk } from "./cases/sdk.js";
import { tenants } from "./cases/tenants.js";

const CASES = {
  throughput: peers.throughput,
  awaited: peers.awaited,
  delivery: peers.delivery,
  features: peers.features,
  windows: peers.smallWindows,
  latency: peers.latency,
  postgres: peers.postgres,
  start: breadth.footprint,
  backlog,
  neighbour,
  tenants,
  locks,
  history,
  bridge,
  trickle: depth.trickle,
  random: depth.randomOrder,
  topic: breadth.topic,
  filters: breadth.filters,
  sql: breadth.sqlFilters,
  sessions: breadth.sessionsAndSchedules,
  idle: breadth.idle,
  lists,
  large: breadth.largeMessage,
  soak: depth.soak,
  sdk,
  dotnet,
  alone: peers.alone,
};

await new Command("npm run bench --")
  .description("Measures Busway on loopback and prints Markdown tables. docs/performance.md explains each case.")
  .addArgument(new Argument("[cases...]").choices(Object.keys(CASES)).default(["throughput"]))
  .option("--rounds <count>", "measured rounds, after one to warm up", Number, 5)
  .option("--seconds <count>", "how long a round sends", Number, 3)
  .option("--artemis", "throughput: also run ActiveMQ Artemis, which needs Java and Maven")
  .option("--minutes <count>", "soak: how long", Number, 10)
  .option("--per-second <count>", "soak, delivery: messages a second (default: 5,000 and 10,000)", Number)
  .option("--messages <count>", "backlog, bridge, neighbour: how many wait; history: how many are kept", Number)
  .addOption(new Option("--kinds <kinds...>", "backlog: how they wait").choices(BACKLOG_KINDS).default(BACKLOG_KINDS))
  .option("--only <names...>", "features: which queues, among plain, partitioned, sessions and duplicates")
  .option("--awaits", "alone: complete each message singly, and wait for the answer")
  .option("--queues <count>", "alone: how many queues", Number, 1)
  .option("--in-flight <count>", "alone: unacknowledged sends on each queue", Number, 1_000)
  .addOption(
    new Option("--store <kind>", "alone, backlog, features, history, lists, neighbour, tenants: what to run on")
      .choices(["sqlite", "postgres", "split"])
      .default("sqlite"),
  )
  .action(async (names, settings) => {
    await ensureBuilt();
    console.log(
      `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
    );
    for (const name of names) await CASES[name](settings);
  })
  .parseAsync();
