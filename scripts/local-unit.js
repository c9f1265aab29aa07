/** A whole scale unit of real processes on this machine, for tests, for benchmarks and for `npm run cluster`. */

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { delimiter, join, resolve as resolvePath } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort, startPostgres } from "./postgres.js";
import { ROOT } from "./project.js";

export const PROGRAM = join(ROOT, "dist/bundle/busway.js");
const HOST = "127.0.0.1";
const WAIT_DEADLINE_MS = 60_000;
const STILL_MS = 2_500;
const KEPT_LOG_LINES = 200;
const PROXY_PATH = [process.env.PATH, "/usr/sbin", "/usr/local/sbin"].join(delimiter);

const NO_HAPROXY =
  "HAProxy was not found. Install version 2.6 or later (apt-get install haproxy, or brew install haproxy).";

function hasHaproxy() {
  return spawnSync("haproxy", ["-v"], { env: { PATH: PROXY_PATH } }).status === 0;
}

/** Polls until `probe` gives something truthy, and gives that. A probe that throws is tried again. */
export async function waitFor(what, probe, deadlineMs = WAIT_DEADLINE_MS) {
  const endMs = Date.now() + deadlineMs;
  for (let cause; ; await sleep(50)) {
    try {
      const result = await probe();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > endMs) throw new Error(`Gave up waiting for ${what}.`, { cause });
  }
}

export function connectionStringFor(port) {
  const key = "SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE";
  return `Endpoint=sb://${HOST}:${port};${key};UseDevelopmentEmulator=true`;
}

/** A child process that does not outlive this one, and that Ctrl-C does not reach: its parent stops it in order. */
class Child {
  log = [];

  constructor(command, args, env, onLine = () => {}) {
    this.process = spawn(command, args, { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
    const kill = () => this.process.kill("SIGKILL");
    process.once("exit", kill);
    this.exited = once(this.process, "close").then(([code]) => {
      process.off("exit", kill);
      return code;
    });
    createInterface(this.process.stderr).on("line", (line) => {
      this.log = [...this.log.slice(1 - KEPT_LOG_LINES), line];
      onLine(line);
    });
  }

  get isRunning() {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  /** Gives the exit code. */
  end(signal) {
    this.process.kill(signal);
    this.process.kill("SIGCONT");
    return this.exited;
  }
}

/** One `busway serve`. It keeps its id and its port when it is started again. */
export class UnitNode {
  port = 0;
  #child = null;

  constructor(unit, id, role) {
    this.unit = unit;
    this.id = id;
    this.role = role;
    /** Which build it runs the next time that it starts. */
    this.program = unit.options.program ?? PROGRAM;
  }

  get connectionString() {
    return connectionStringFor(this.port);
  }

  get isRunning() {
    return this.#child?.isRunning ?? false;
  }

  get processId() {
    return this.#child.process.pid;
  }

  /** Its latest lines of standard error. */
  get log() {
    return this.#child.log;
  }

  async start() {
    const { gatewayStore, stores, options } = this.unit;
    this.port ||= await freePort();
    const args = [
      ...[this.program, "serve", "--dev", "--host", HOST, "--port", String(this.port)],
      ...["--role", this.role, "--node-id", this.id, "--store", gatewayStore, ...(options.flags ?? [])],
      ...[...stores].flatMap(([name, url]) => ["--messaging-store", `${name}=${url}`]),
    ];
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("BUSWAY_")));
    const child = new Child(process.execPath, args, env, options.onLog);
    this.#child = child;
    for await (const line of createInterface(child.process.stdout)) {
      if (!line.endsWith("is ready.")) continue;
      setImmediate(() => child.process.stdout.resume());
      return;
    }
    await child.exited;
    throw new Error(`The node ${this.id} did not start:\n${child.log.join("\n")}`);
  }

  /** SIGTERM: a broker drains first. Gives the exit code. */
  async stop() {
    return this.#child?.end("SIGTERM");
  }

  async kill() {
    await this.#child?.end("SIGKILL");
  }

  freeze() {
    this.#child.process.kill("SIGSTOP");
  }

  thaw() {
    this.#child.process.kill("SIGCONT");
  }
}

/** Runs one of the configurations in deploy/, or the one at an absolute path, with its variables set. */
export async function startHaproxy(configuration, variables, port = 0) {
  if (!hasHaproxy()) throw new Error(NO_HAPROXY);
  const boundPort = port || (await freePort());
  const env = {
    PATH: PROXY_PATH,
    BUSWAY_PROXY_BIND: `${HOST}:${boundPort}`,
    BUSWAY_PROXY_CONNECTIONS: "400",
    ...variables,
  };
  const child = new Child("haproxy", ["-db", "-f", resolvePath(ROOT, "deploy", configuration)], env);
  await waitFor("HAProxy", async () => !child.isRunning || (await isListening(boundPort)));
  if (!child.isRunning) throw new Error(`HAProxy did not start:\n${child.log.join("\n")}`);
  return { port: boundPort, stop: () => child.end("SIGKILL") };
}

export class LocalUnit {
  /** By node id: gateway-1, broker-1 and so on. */
  nodes = new Map();
  /** The URL of each messaging store by name. A node is given those that are here when it starts. */
  stores = new Map();
  proxy = null;
  #queueCount = 0;

  constructor(postgres, options) {
    this.postgres = postgres;
    this.options = options;
  }

  /**
   * By default two gateways behind HAProxy, three brokers and two messaging stores. `flags` go to every node,
   * `onLog` hears their standard error, `program` is another build for them to run, and `port` is HAProxy's.
   * Resolves when the containers are evenly spread.
   */
  static async start(options = {}) {
    const { gateways = 2, brokers = 3, stores = ["store-1", "store-2"], proxy = true, port = 0 } = options;
    const unit = new LocalUnit(await startPostgres(), options);
    try {
      unit.gatewayStore = await unit.postgres.createDatabase("gateway");
      for (const name of stores) await unit.addStore(name);
      const roles = [...Array(gateways).fill("gateway"), ...Array(brokers).fill("broker")];
      await Promise.all(roles.map((role) => unit.addNode(role)));
      await unit.settled();
      if (proxy && !hasHaproxy() && process.env.CI !== "true") {
        console.error(`\nWARNING: this unit has NO LOAD BALANCER, and clients use one gateway. ${NO_HAPROXY}\n`);
      } else if (proxy) {
        const addresses = unit.gateways.map((node, index) => [`BUSWAY_GATEWAY_${index + 1}`, `${HOST}:${node.port}`]);
        unit.proxy = await startHaproxy("haproxy.cfg", Object.fromEntries(addresses), port);
      }
      return unit;
    } catch (error) {
      await unit.destroy();
      throw error;
    }
  }

  get gateways() {
    return [...this.nodes.values()].filter(({ role }) => role === "gateway");
  }

  get brokers() {
    return [...this.nodes.values()].filter(({ role }) => role === "broker");
  }

  /** HAProxy's, or without it the first running gateway's. */
  get port() {
    return (this.proxy ?? this.gateways.find(({ isRunning }) => isRunning)).port;
  }

  get connectionString() {
    return connectionStringFor(this.port);
  }

  async addStore(name) {
    this.stores.set(name, await this.postgres.createDatabase(name));
  }

  async addNode(role) {
    const number = [...this.nodes.values()].filter((node) => node.role === role).length + 1;
    const node = new UnitNode(this, `${role}-${number}`, role);
    this.nodes.set(node.id, node);
    await node.start();
    return node;
  }

  /** Calls the operations API, which needs no token in development mode. */
  async api(path, { method = "GET", body = undefined, port = this.port } = {}) {
    const response = await fetch(`http://${HOST}:${port}/$api/${path}`, {
      method,
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(WAIT_DEADLINE_MS),
    });
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return response.status === 204 ? null : response.json();
  }

  /** What `busway status --json` prints. */
  status(port = this.port) {
    return this.api("status", { port });
  }

  /** Creates queues, and gives each one's name, container, store and owner. */
  async createQueues(count, settings = {}, namespace = "default") {
    const queues = [];
    while (queues.length < count) {
      const name = `queue-${++this.#queueCount}`;
      const body = { kind: "queue", settings };
      const { containers } = await this.api(`entities/${name}?namespace=${namespace}`, { method: "PUT", body });
      queues.push({ name, container: containers[0] });
    }
    return this.locate(queues);
  }

  /** The same queues, with the owners that they have now. */
  async locate(queues) {
    const { containers } = await this.status();
    return queues.map((queue) => {
      const { store, owner } = containers.find(({ id }) => id === queue.container);
      return { ...queue, store, owner };
    });
  }

  /** Resolves when each running gateway finds all containers served, fairly shared, and no longer moving. */
  async settled() {
    const brokers = this.brokers.filter(({ isRunning }) => isRunning).map(({ id }) => id);
    let last = { epochs: "", sinceMs: 0 };
    for (const { port } of this.gateways.filter(({ isRunning }) => isRunning)) {
      await waitFor("the containers to be spread", async () => {
        const { containers } = await this.status(port);
        const epochs = containers.map(({ epoch }) => epoch).join();
        if (epochs !== last.epochs) last = { epochs, sinceMs: Date.now() };
        const shares = brokers.map((id) => containers.filter(({ owner }) => owner === id).length);
        const spread = Math.max(...shares) - Math.min(...shares);
        // Placement evens the shares out to within one, but tolerates a difference of a quarter.
        const isTolerated = spread <= containers.length / brokers.length / 4 && Date.now() - last.sinceMs > STILL_MS;
        const hasAllStores = new Set(containers.map(({ store }) => store)).size === this.stores.size;
        return hasAllStores && containers.every(({ owner }) => brokers.includes(owner)) && (spread <= 1 || isTolerated);
      });
    }
  }

  async destroy() {
    await Promise.all([this.proxy?.stop(), ...[...this.nodes.values()].map((node) => node.kill())]);
    await this.postgres.destroy();
  }
}

async function isListening(port) {
  const socket = connect(port, HOST);
  await once(socket, "connect");
  socket.destroy();
  return true;
}
