import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { UnitNode, waitFor } from "../../../scripts/local-unit.js";
import { freePort } from "../../../scripts/postgres.js";
import { ServerProcess } from "../../support/server.ts";
import type { Dice } from "../workload/dice.ts";
import { DatabasePair } from "./database-pair.ts";
import { limitFileSize } from "./disk.ts";
import { TcpProxy } from "./proxy.ts";
import { limitNamespace } from "./run.ts";

/** A third of the default, so that a fault of a second or two ends in a takeover. */
const LEASE_MS = 1_000;
const STORES = ["store-1", "store-2"];

/** The faults of a lane take turns, and those of different lanes overlap. Each resolves when it is over. */
export interface Lane {
  readonly restMs: number;
  readonly faults: Readonly<Record<string, (durationMs: number) => Promise<unknown>>>;
}

export interface Deployment {
  /** Where clients connect. */
  readonly ports: readonly number[];
  readonly lanes: readonly Lane[];
  readonly storesLocks: boolean;
  /** What the servers have logged. */
  log(): string;
}

async function proxyTo(targetPort: () => number) {
  const proxy = await TcpProxy.start(targetPort);
  onTestFinished(() => proxy.close());
  return proxy;
}

function networkFaults(dice: Dice, paths: Record<string, readonly TcpProxy[]>): Lane["faults"] {
  return Object.fromEntries(
    Object.entries(paths).flatMap(([name, proxies]) => [
      [`cut ${name}`, (durationMs: number) => dice.pick(proxies).cut(durationMs / 2)],
      [`delay ${name}`, (durationMs: number) => dice.pick(proxies).delay(durationMs, dice.pick([100, durationMs]))],
    ]),
  );
}

/** For a while the workload is over its rate. */
function limitsLane(dice: Dice, ports: readonly number[]): Lane {
  const limit = (maxOperationsPerSecond: number | null) =>
    waitFor("the limit to change", () => limitNamespace(dice.pick(ports), { maxOperationsPerSecond }));
  const faults = {
    async "limit the rate"(durationMs: number) {
      await limit(dice.pick([5, 20]));
      await sleep(durationMs);
      await limit(null);
    },
  };
  return { restMs: 8_000, faults };
}

export async function startEmbedded(dice: Dice): Promise<Deployment> {
  const server = await ServerProcess.start();
  const proxy = await proxyTo(() => server.port);
  let earlierLog = "";
  const restart = async () => {
    earlierLog += server.program.stderr;
    await waitFor("the server to start", () => server.restart().then(() => true));
  };
  const faults = {
    "kill embedded server": restart,
    "restart embedded server": () => server.stop().then(restart),
    async "freeze embedded server"(durationMs: number) {
      server.program.child.kill("SIGSTOP");
      await sleep(durationMs);
      server.program.child.kill("SIGCONT");
    },
    async "fill embedded disk"(durationMs: number) {
      const { program, directory } = server;
      const logged = program.stderr.length;
      await limitFileSize(directory, program.child.pid!, 0);
      await expect.poll(() => program.stderr.slice(logged), { timeout: 30_000 }).toMatch(/messaging store.* failed/);
      await sleep(durationMs);
      await limitFileSize(directory, program.child.pid!, "unlimited");
    },
  };
  const lanes = [
    { restMs: 1_500, faults },
    { restMs: 3_000, faults: networkFaults(dice, { clients: [proxy] }) },
  ];
  return { ports: [proxy.port], lanes, storesLocks: false, log: () => earlierLog + server.program.stderr };
}

/** Two gateways, three brokers and two messaging stores. Each connection passes a proxy. */
export async function startUnit(dice: Dice): Promise<Deployment> {
  const databases = await DatabasePair.start();
  onTestFinished(() => databases.destroy());
  for (const name of ["gateway", ...STORES]) await databases.primary.createDatabase(name);
  const log: string[] = [];
  // A node does not start while the gateway store is down.
  const start = (node: UnitNode) => waitFor(`${node.id} to start`, () => node.start().then(() => true));
  const addNode = async (role: string, number: number) => {
    const peerPort = await freePort();
    const [peers, database] = [await proxyTo(() => peerPort), await proxyTo(() => databases.primary.port)];
    const urlOf = (name: string) => `postgres://postgres@127.0.0.1:${database.port}/${name}`;
    const flags = ["--lease-ms", LEASE_MS, "--peer-port", peerPort, "--peer-address", `127.0.0.1:${peers.port}`];
    const stopFlags = ["--stop-notice-ms", "100", "--stop-grace-ms", "1000"];
    const options = {
      flags: [...flags.map(String), ...stopFlags],
      onLog: (line: string) => log.push(`${node.id} ${line}`),
    };
    const stores = new Map(STORES.map((name) => [name, urlOf(name)]));
    const node: UnitNode = new UnitNode({ gatewayStore: urlOf("gateway"), stores, options }, `${role}-${number}`, role);
    onTestFinished(() => node.kill());
    await start(node);
    return { node, peers, database };
  };
  const brokers = await Promise.all([1, 2, 3].map((number) => addNode("broker", number)));
  const gateways = await Promise.all([1, 2].map((number) => addNode("gateway", number)));
  const entrances = await Promise.all(gateways.map(({ node }) => proxyTo(() => node.port)));

  const processFaults = (role: string, members: typeof brokers) => {
    const strike = (fault: (node: UnitNode, durationMs: number) => Promise<unknown>) => (durationMs: number) =>
      fault(dice.pick(members).node, durationMs);
    return {
      [`kill ${role}`]: strike((node) => node.kill().then(() => start(node))),
      [`restart ${role}`]: strike((node) => node.stop().then(() => start(node))),
      [`freeze ${role}`]: strike(async (node, durationMs) => {
        node.freeze();
        await sleep(durationMs);
        node.thaw();
      }),
    };
  };
  const paths = {
    clients: entrances,
    "links to a broker": brokers.map(({ peers }) => peers),
    "a broker's database links": brokers.map(({ database }) => database),
    "a gateway's database links": gateways.map(({ database }) => database),
  };
  const databaseFaults = {
    "restart PostgreSQL": () => databases.restart("stop"),
    "crash PostgreSQL": () => databases.restart("kill"),
    "promote the standby": () => databases.promote(),
    "fill PostgreSQL's disk": (durationMs: number) => databases.fillDisk(durationMs),
  };
  const lanes = [
    { restMs: 1_500, faults: { ...processFaults("broker", brokers), ...processFaults("gateway", gateways) } },
    { restMs: 1_500, faults: networkFaults(dice, paths) },
    { restMs: 5_000, faults: databaseFaults },
    limitsLane(
      dice,
      gateways.map(({ node }) => node.port),
    ),
  ];
  return { ports: entrances.map(({ port }) => port), lanes, storesLocks: true, log: () => log.join("\n") };
}
