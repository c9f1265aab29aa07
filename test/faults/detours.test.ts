/** How a link takes a detour and leaves it, in the simulation. */

import { expect, onTestFinished, test, vi } from "vitest";
import { MemoryStore } from "./simulation/memory-store.ts";
import { Scheduler } from "./simulation/scheduler.ts";
import { findingsOf, simulate } from "./simulation/simulate.ts";
import { SimulatedUnit } from "./simulation/unit.ts";
import { Dice } from "./workload/dice.ts";
import { SCENARIOS } from "./workload/scenarios.ts";

/** Tells a story on five units of two gateways and two brokers, and gives it the log from its start. */
async function onUnits(story: (unit: SimulatedUnit, log: string[]) => Promise<void>) {
  for (let seed = 1, runs = 0; runs < 5; seed++) {
    const [scheduler, log] = [new Scheduler(), [] as string[]];
    const unit = new SimulatedUnit(scheduler, new Dice(seed), (line) => log.push(line));
    const run = async () => {
      await unit.start(Object.values(SCENARIOS)[0]!);
      await scheduler.sleep(6_000);
      log.length = 0;
      await story(unit, log);
      runs++;
    };
    try {
      if (unit.nodes.length === 4) await scheduler.run(run(), 300_000);
    } finally {
      unit.gatewayDatabase.close();
    }
  }
}

function cutFor({ network }: SimulatedUnit, one: string, other: string, durationMs: number) {
  network.stall(one, other, durationMs);
  network.stall(other, one, durationMs);
}

const detourOf = ({ nodes }: SimulatedUnit, name: string) =>
  nodes
    .find((node) => node.name === name)!
    .life!.node.status()
    .detours?.find(({ from }) => from === name);
const count = (log: string[], words: string) => log.filter((line) => line.includes(words)).length;

test("a unit's only gateway reaches one broker through the other", () =>
  onUnits(async (unit) => {
    await unit.gateways[1]!.stop();
    cutFor(unit, "gateway-1", "broker-3", 20_000);
    await unit.scheduler.sleep(5_000);
    expect(detourOf(unit, "gateway-1")).toEqual({ from: "gateway-1", to: "broker-3", via: "broker-4" });
    const owners = unit.gateways[0]!.life!.node.containerOwners().map(({ owner }) => owner);
    expect(new Set(owners)).toEqual(new Set(["broker-3", "broker-4"]));
  }));

test("a path that keeps failing is not gone back to, and one that relapses must prove itself for longer", () =>
  onUnits(async (unit, log) => {
    const cutAndWait = (cutMs: number, wholeMs: number) => {
      cutFor(unit, "gateway-1", "broker-3", cutMs);
      return unit.scheduler.sleep(cutMs + wholeMs);
    };
    for (const _ of [1, 2, 3, 4]) await cutAndWait(5_000, 1_500);
    expect([count(log, "through another"), count(log, "directly again")]).toEqual([2, 0]);
    await unit.scheduler.sleep(4_000);
    expect(count(log, "directly again")).toBe(2);
    await cutAndWait(5_000, 5_500);
    expect(detourOf(unit, "gateway-1")).toBeDefined();
    await unit.scheduler.sleep(3_000);
    expect(detourOf(unit, "gateway-1")).toBeUndefined();
    // Once at each end for each of the two detours, and never on the way back.
    expect(count(log, "Connected to a node")).toBe(4);
  }));

test("the death of the node in between is not taken for that of the broker behind it", async () => {
  const shortenLease = vi.spyOn(MemoryStore.prototype, "shortenLeaseIfDisconnected");
  onTestFinished(() => shortenLease.mockRestore());
  await onUnits(async (unit) => {
    await unit.gateways[1]!.stop();
    cutFor(unit, "broker-3", "broker-4", 20_000);
    await unit.scheduler.sleep(5_000);
    expect(detourOf(unit, "broker-3")).toMatchObject({ via: "gateway-1" });
    unit.gateways[0]!.crash(true);
    await unit.scheduler.sleep(5_000);
  });
  expect(shortenLease).not.toHaveBeenCalled();
});

test("every promise holds while links take detours and move back under load", async () => {
  let movesBack = 0;
  for (let seed = 1; seed <= 8; seed++) {
    const run = await simulate(seed, { faults: ["stallLink"] });
    expect(findingsOf(run), `seed ${seed}`).toEqual([]);
    movesBack += run.log.filter(({ line }) => line.includes("directly again")).length;
  }
  expect(movesBack).toBeGreaterThan(0);
});
