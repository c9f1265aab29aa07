import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { freePort, startPostgres } from "../../scripts/postgres.js";
import { makeCertificate } from "./certificate.js";
import { cpuMicros, folderMiB, launch, memoryMiB, removeFolder, scratchFolder, stop, waitUntil } from "./processes.js";

export const MAIN = fileURLToPath(new URL("../../dist/bundle/busway.js", import.meta.url));
const USER = "RootManageSharedAccessKey";
const PASSWORD = "SAS_KEY_VALUE";
/** Options for the servers' Node, such as --cpu-prof. */
const NODE_OPTIONS = process.env.BENCH_NODE_OPTIONS?.split(" ") ?? [];

const [KEPT_LOG_MIB, LOG_FILE_MIB] = [2_048, 16];
const KEPT_LOG = { min_wal_size: `${KEPT_LOG_MIB}MB`, max_wal_size: `${KEPT_LOG_MIB}MB` };

export const ROOMY = { MaxSizeInMegabytes: 81_920, LockDuration: "PT5M" };

/** Entities in the form of a config file, from the names of plain queues. */
export const queuesNamed = (names) => ({ Queues: names.map((Name) => ({ Name, Properties: ROOMY })) });

class Node {
  constructor(program = MAIN) {
    this.program = program;
  }

  async start(flags) {
    this.flags = flags;
    this.port ??= await freePort();
    const startedAtMs = performance.now();
    this.child = launch(process.execPath, [
      ...NODE_OPTIONS,
      this.program,
      "serve",
      "--port",
      String(this.port),
      ...flags,
    ]);
    const isHealthy = () =>
      fetch(`http://127.0.0.1:${this.port}/health`).then(
        (reply) => reply.ok,
        () => false,
      );
    await waitUntil(this.child, isHealthy);
    this.readyMs = performance.now() - startedAtMs;
    return this;
  }
}

/** What the cases know of any server, and a little more. */
function describe(name, nodes, extras) {
  const front = Object.values(nodes)[0];
  const api = async (path) => (await fetch(`http://127.0.0.1:${front.port}/$api/${path}`)).json();
  return {
    name,
    port: front.port,
    user: USER,
    password: PASSWORD,
    connectionString: `Endpoint=sb://127.0.0.1:${front.port};SharedAccessKeyName=${USER};SharedAccessKey=${PASSWORD};UseDevelopmentEmulator=true`,
    address: (queue) => queue,
    api,
    memoryMiB: (field) => Object.values(nodes).reduce((sum, { child }) => sum + memoryMiB(child.pid, field), 0),
    ...extras,
    cpuMicros: () => ({
      ...Object.fromEntries(Object.entries(nodes).map(([part, { child }]) => [part, cpuMicros(child.pid)])),
      ...extras.cpuMicros?.(),
    }),
  };
}

function configFlags(folder, entities) {
  const file = join(folder, "Config.json");
  writeFileSync(file, JSON.stringify({ UserConfig: { Namespaces: [{ Name: "bench", ...entities }] } }));
  return ["--config", file];
}

export async function startEmbedded(entities, { tls = false, flags = [] } = {}) {
  const folder = scratchFolder();
  const data = ["--data", join(folder, "data"), ...flags];
  const certificate = tls ? makeCertificate(folder) : null;
  const tlsFlags = tls ? ["--tls-cert", certificate.certFile, "--tls-key", certificate.keyFile] : [];
  const node = await new Node().start([...data, ...tlsFlags, ...configFlags(folder, entities)]);
  return describe(
    "Busway",
    { server: node },
    {
      tls: { ca: certificate?.ca },
      diskMiB: () => folderMiB(join(folder, "data")),
      /** Gives the time from the start of the new process until it was healthy. */
      async restart(signal) {
        await stop(node.child, signal);
        return (await node.start(data)).readyMs;
      },
      async stop() {
        await stop(node.child);
        removeFolder(folder);
      },
    },
  );
}

/** A database that has run for a while has these, and uses them again. Making one holds up every commit. */
async function makeLogFiles(postgres) {
  await postgres.query(`SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()
    FROM generate_series(1, ${KEPT_LOG_MIB / LOG_FILE_MIB})`);
  await postgres.query("CHECKPOINT");
}

/** One node, or with `split` a gateway and a broker. PostgreSQL keeps its durable defaults. */
export async function startOnPostgres(entities, { split = false, program, flags = [], keepsLog = false } = {}) {
  const postgres = await startPostgres({ settings: { shared_buffers: "512MB", ...(keepsLog && KEPT_LOG) } });
  if (keepsLog) await makeLogFiles(postgres);
  const url = await postgres.createDatabase();
  const store = ["--dev", "--store", url, ...flags];
  const config = configFlags(scratchFolder(), entities);
  const broker = split && (await new Node(program).start([...store, "--role", "broker"]));
  const front = await new Node(program).start([...store, ...config, "--role", split ? "gateway" : "all"]);
  const nodes = split ? { gateway: front, broker } : { server: front };
  const postmaster = Number.parseInt(readFileSync(join(postgres.directory, "postmaster.pid"), "utf8"), 10);
  return describe(split ? "Busway, gateway and broker on PostgreSQL" : "Busway, one node on PostgreSQL", nodes, {
    cpuMicros: () => ({ database: cpuMicros(postmaster) }),
    diskMiB: async () =>
      Number((await postgres.query("SELECT pg_database_size(current_database()) AS size", url))[0].size) / 2 ** 20,
    /** Gives the time from the start of the new process, which takes the containers over, until it was healthy. */
    async restart(signal) {
      await stop(front.child, signal);
      return (await front.start([...store, "--role", split ? "gateway" : "all"])).readyMs;
    },
    async stop() {
      for (const { child } of Object.values(nodes)) await stop(child);
      await postgres.destroy();
    },
  });
}

/** `store` is as the command line gives it. */
export function startOn(store, entities, flags = [], postgresOptions = {}) {
  if (store === "sqlite") return startEmbedded(entities, { flags });
  return startOnPostgres(entities, { split: store === "split", flags, ...postgresOptions });
}

/** Gives what the clock then says. */
export async function advanceClock({ port }, advanceMs) {
  const body = JSON.stringify({ advanceMs: Math.round(advanceMs) });
  const reply = await fetch(`http://127.0.0.1:${port}/$dev/clock`, { method: "POST", body });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}
