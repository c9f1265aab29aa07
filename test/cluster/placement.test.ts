import fc from "fast-check";
import { expect, test } from "vitest";
import { type PlacedContainer, planEvacuation, planMoves, totalLoad } from "../../src/cluster/placement/plan.ts";

const brokersOf = (count: number) =>
  Array.from({ length: count }, (_, index) => ({ id: `b${index}`, stores: ["x", "y"] }));

const place = (loads: number[], ownerOf: (id: number) => number): PlacedContainer[] =>
  loads.map((load, id) => ({ id, store: id % 2 === 0 ? "x" : "y", owner: `b${ownerOf(id)}`, load }));

const ownedBy = (containers: PlacedContainer[], broker: string) => containers.filter(({ owner }) => owner === broker);

const peak = (containers: PlacedContainer[]) =>
  Math.max(...containers.map(({ owner }) => totalLoad(ownedBy(containers, owner))));

/** Plans and moves until nothing more is planned. */
function settle(brokers: ReturnType<typeof brokersOf>, start: PlacedContainer[]) {
  let containers = start;
  for (let round = 0; round < 6; round += 1) {
    const moves = planMoves(brokers, containers);
    if (moves.length === 0) return containers;
    containers = containers.map((placed) => ({
      ...placed,
      owner: moves.find(({ container }) => container === placed.id)?.to ?? placed.owner,
    }));
  }
  throw new Error("Placement did not come to rest.");
}

/** The lowest peak that any assignment has, by trying them all. */
function bestPeak(loads: number[], brokerCount: number) {
  const sorted = loads.toSorted((a, b) => b - a);
  let best = Number.POSITIVE_INFINITY;
  const assign = (index: number, totals: number[]) => {
    if (Math.max(...totals) >= best) return;
    if (index === sorted.length) best = Math.max(...totals);
    else
      for (const total of new Set(totals))
        assign(index + 1, totals.with(totals.indexOf(total), total + sorted[index]!));
  };
  assign(0, Array(brokerCount).fill(0));
  return best;
}

const units = (minLoad: number, maxLength: number) =>
  fc
    .record({
      brokerCount: fc.integer({ min: 2, max: 5 }),
      placed: fc.array(fc.tuple(fc.integer({ min: minLoad, max: 1_000 }), fc.nat(4)), { minLength: 8, maxLength }),
    })
    .map(({ brokerCount, placed }) => ({
      brokers: brokersOf(brokerCount),
      containers: place(
        placed.map(([load]) => load),
        (id) => placed[id]![1] % brokerCount,
      ),
    }));

test("with no container above a sixth of the load, the busiest broker ends within 25% of the best assignment", () => {
  const property = fc.property(units(100, 12), ({ brokers, containers }) => {
    const loads = containers.map(({ load }) => load);
    fc.pre(Math.max(...loads) <= totalLoad(containers) / 6);
    expect(peak(settle(brokers, containers))).toBeLessThanOrEqual(1.25 * bestPeak(loads, brokers.length));
  });
  fc.assert(property, { seed: 3, numRuns: 400 });
});

test("placement comes to rest, and never makes the busiest broker busier", () => {
  const property = fc.property(units(0, 64), ({ brokers, containers }) => {
    expect(peak(settle(brokers, containers))).toBeLessThanOrEqual(peak(containers));
  });
  fc.assert(property, { seed: 4, numRuns: 300 });
});

test("once an even load is balanced, a noise of 5% in each container moves nothing", () => {
  const noise = fc.array(fc.double({ min: 0.95, max: 1.05, noNaN: true }), { minLength: 32, maxLength: 32 });
  const property = fc.property(
    fc.integer({ min: 6, max: 32 }),
    fc.integer({ min: 2, max: 5 }),
    noise,
    (count, size, by) => {
      const brokers = brokersOf(size);
      const loads = Array.from({ length: 32 }, (_, id) => (id < count ? 1_000 : 0));
      const balanced = settle(
        brokers,
        place(loads, () => 0),
      );
      const noisy = balanced.map((placed) => ({ ...placed, load: Math.round(placed.load * by[placed.id]!) }));
      expect(planMoves(brokers, noisy)).toEqual([]);
    },
  );
  fc.assert(property, { seed: 5, numRuns: 200 });
});

test("a broker that joins an idle unit gets its share of each store, and no other container moves", () => {
  const moves = planMoves(
    brokersOf(3),
    place(Array(36).fill(0), (id) => (id < 18 ? 0 : 1)),
  );
  expect(moves.map(({ to, reason }) => `${to} ${reason}`)).toEqual(Array(12).fill("b2 spread"));
  expect(moves.filter(({ container }) => container % 2 === 0)).toHaveLength(6);
});

test("a trickle of load, or one hot container, moves nothing", () => {
  expect(
    planMoves(
      brokersOf(2),
      place([8, 0, 8, 0], (id) => id % 2),
    ),
  ).toEqual([]);
  expect(
    planMoves(
      brokersOf(2),
      place([9_000, 0, 100, 0], (id) => id % 2),
    ),
  ).toEqual([]);
});

test("no container goes to a broker that lacks its store", () => {
  const property = fc.property(units(0, 32), ({ brokers, containers }) => {
    const limited = brokers.map((broker, index) => (index % 2 === 0 ? broker : { ...broker, stores: ["x"] }));
    const moves = planMoves(limited, containers).map(({ container, to }) => [container, to] as const);
    for (const [container, to] of [
      ...moves,
      ...planEvacuation(limited.slice(1), containers, ownedBy(containers, "b0")),
    ]) {
      expect(limited.find(({ id }) => id === to)?.stores).toContain(containers[container]?.store);
    }
  });
  fc.assert(property, { seed: 6, numRuns: 200 });
});

test("a draining broker's busy containers go where the load is least, and its idle ones where there are fewest", () => {
  const containers = place([300, 200, 0, 400, 0, 0], (id) => [0, 0, 0, 1, 2, 2][id]!);
  const destinations = planEvacuation(brokersOf(3).slice(1), containers, ownedBy(containers, "b0"));
  expect(Object.fromEntries(destinations)).toEqual({ 0: "b2", 1: "b2", 2: "b1" });
});
