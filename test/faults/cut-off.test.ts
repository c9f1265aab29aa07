/** Which gateways are healthy when paths, brokers and stores fail, in the simulation. */

import { expect, test } from "vitest";
import { Scheduler } from "./simulation/scheduler.ts";
import { type SimulatedNode, SimulatedUnit } from "./simulation/unit.ts";
import { Dice } from "./workload/dice.ts";
import { SCENARIOS } from "./workload/scenarios.ts";

const SEEDS = 25;
const FAULT_MS = 12_000;

interface Stage {
  readonly unit: SimulatedUnit;
  readonly gateway: SimulatedNode;
  /** It holds containers. */
  readonly broker: SimulatedNode;
}

function cut({ network, dice }: SimulatedUnit, one: SimulatedNode, other: SimulatedNode) {
  const directions = dice.pick(["out", "in", "both"]);
  if (directions !== "in") network.stall(one.name, other.name, FAULT_MS);
  if (directions !== "out") network.stall(other.name, one.name, FAULT_MS);
  if (dice.chance(0.5)) network.cut(one.name, other.name);
}

/** For each seed whose unit fits: the nodes that ever shed their clients, and those that were unhealthy as the fault ended. */
async function* strike(fits: (unit: SimulatedUnit) => boolean, fault: (stage: Stage) => void) {
  for (let seed = 1, runs = 0; runs < SEEDS; seed++) {
    const [scheduler, dice] = [new Scheduler(), new Dice(seed)];
    const unit = new SimulatedUnit(scheduler, dice, () => {});
    const shedding = () => unit.gateways.filter(({ life }) => life?.node.isCutOff);
    const unhealthy = () => unit.gateways.filter(({ life }) => life?.node.isHealthy() === false);
    const detours = () =>
      (unit.gateways[0]!.life?.node.status().detours ?? []).map(({ from, to }) => `${from} to ${to}`);
    const story = async () => {
      await unit.start(Object.values(SCENARIOS)[0]!);
      await scheduler.sleep(6_000);
      const gateway = dice.pick(unit.gateways);
      const owners = gateway.life!.node.containerLoads().map(({ owner }) => owner);
      const broker = unit.brokers.find((node) => node !== gateway && owners.includes(node.name));
      if (broker === undefined) return null;
      fault({ unit, gateway, broker });
      const ever = new Set<SimulatedNode>();
      for (let passedMs = 0; passedMs < FAULT_MS - 500; passedMs += 100) {
        await scheduler.sleep(100);
        for (const node of shedding()) ever.add(node);
      }
      const atEnd = unhealthy();
      const unserved = unit.gateways.filter(({ life }) => life?.node.containerOwners().some(({ owner }) => !owner));
      const detoursAtEnd = detours();
      await scheduler.sleep(6_000);
      expect(
        unhealthy().map(({ name }) => name),
        `afterwards, with seed ${seed}`,
      ).toEqual([]);
      const names = (nodes: Iterable<SimulatedNode>) => [...nodes].map(({ name }) => name);
      const paths = { unserved: names(unserved), detours: detoursAtEnd, detoursAfterwards: detours() };
      return { seed, gateway: gateway.name, broker: broker.name, ever: names(ever), atEnd: names(atEnd), ...paths };
    };
    const run = await (fits(unit) ? scheduler.run(story(), 100_000) : Promise.resolve(null)).finally(() =>
      unit.gatewayDatabase.close(),
    );
    if (run === null) continue;
    runs++;
    yield run;
  }
}

const hasPureGateways = ({ gateways }: SimulatedUnit) => gateways.every(({ role }) => role === "gateway");

test("gateways that have each lost a different broker go round the cuts, and come back when the paths do", async () => {
  const cutBoth = ({ unit }: Stage) => {
    for (const [index, gateway] of unit.gateways.entries()) cut(unit, gateway, unit.brokers[index]!);
  };
  for await (const run of strike(hasPureGateways, cutBoth)) {
    expect(run).toMatchObject({ ever: [], atEnd: [], unserved: [], detoursAfterwards: [] });
    expect(run.detours).toEqual(expect.arrayContaining(["gateway-1 to broker-3", "gateway-2 to broker-4"]));
  }
});

test("a gateway that has no way to a live broker turns unhealthy, alone, until the path is back", async () => {
  const cutEveryWay = ({ unit, gateway, broker }: Stage) => {
    unit.network.allowsDetours = false;
    cut(unit, gateway, broker);
  };
  for await (const run of strike(hasPureGateways, cutEveryWay)) {
    expect(run).toMatchObject({ ever: [run.gateway], atEnd: [run.gateway] });
  }
});

test("so does one that is cut off from every node", async () => {
  const isolate = ({ unit, gateway }: Stage) => {
    for (const other of unit.nodes) if (other !== gateway) cut(unit, gateway, other);
  };
  for await (const run of strike(hasPureGateways, isolate)) expect(run.ever).toEqual([run.gateway]);
});

test("whichever paths to brokers are cut, some gateway keeps its clients throughout", async () => {
  let gatewayCount = 0;
  const cutSome = ({ unit }: Stage) => {
    gatewayCount = unit.gateways.length;
    unit.network.allowsDetours = unit.dice.chance(0.5);
    for (const gateway of unit.gateways)
      for (const broker of unit.brokers) if (broker !== gateway && unit.dice.chance(0.4)) cut(unit, gateway, broker);
  };
  for await (const run of strike(() => true, cutSome))
    expect(run.ever.length, `${run.seed}`).toBeLessThan(gatewayCount);
});

const SHARED_FAULTS: Record<string, (stage: Stage) => void> = {
  "a dead broker": ({ unit, broker }) => broker.crash(unit.dice.chance(0.5)),
  "a frozen broker": ({ unit, broker }) => {
    broker.process.pausedUntilMs = unit.scheduler.nowMs + FAULT_MS;
  },
  "an outage of every store": ({ unit }) => {
    for (const server of [unit.gatewayServer, ...unit.stores.map(([, server]) => server)])
      server.downUntilMs = unit.scheduler.nowMs + FAULT_MS;
  },
  "a broker that every node has lost": ({ unit, broker }) => {
    for (const other of unit.nodes) if (other !== broker) cut(unit, other, broker);
  },
};

test.each(Object.entries(SHARED_FAULTS))("%s makes no other gateway shed its clients", async (_name, fault) => {
  for await (const run of strike(() => true, fault)) {
    expect(
      run.ever.filter((name) => name !== run.broker),
      `seed ${run.seed}`,
    ).toEqual([]);
  }
});
