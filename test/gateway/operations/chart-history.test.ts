import { expect, test } from "vitest";
import { NO_STATS } from "../../../src/entity-client/index.ts";
import { History } from "../../../src/gateway/operations/counts/history.ts";
import { range } from "../../support/bus.ts";

const DAY = 17_280;
const subject = (entityId = "q", containers = [0]) => ({ entityId, containers, subscription: null });
const fragment = (entityId: string, stats: object) => [entityId, { ...NO_STATS, subscriptions: [], ...stats }] as const;
const counts = (stats: object, epoch = 1) => ({ epoch, mark: "", fragments: [fragment("q", stats)] });
const UNCHANGED = { epoch: 1, mark: "", fragments: null };

test("a busy day keeps its total and its one peak, and its last minutes in full", () => {
  const history = new History();
  let enqueuedTotal = 0;
  for (const tick of range(DAY + 1)) {
    enqueuedTotal += tick === 0 ? 0 : 5 + 5 * (tick % 2);
    history.record(0, tick, counts({ enqueuedTotal, active: tick === 1000 ? 9999 : 1 }));
  }
  const day = history.pointsOf(subject(), 0, DAY, 96);
  expect(day.reduce((sum, { inPerSecond }) => sum + inPerSecond * 96 * 5, 0)).toBeCloseTo(enqueuedTotal);
  expect(day.map(({ active }) => active).slice(0, 20)).toContain(9999);
  expect(day.slice(20).every(({ active }) => active === 1)).toBe(true);
  expect(history.pointsOf(subject(), DAY - 60, DAY, 1).map(({ inPerSecond }) => inPerSecond)).toEqual(
    range(60).map((index) => 2 - (index % 2)),
  );
  expect(history.bytes).toBeLessThanOrEqual(1024 * 24);
});

test("quiet time takes no room, an outage is a gap, and a move is no burst", () => {
  const history = new History();
  history.record(0, 0, counts({ active: 7, enqueuedTotal: 500 }));
  expect(history.ratesOf(subject())).toBeNull();
  for (const tick of range(100)) history.record(0, tick + 1, UNCHANGED);
  expect(history.bytes).toBe(0);
  history.record(0, 101, counts({ active: 17, enqueuedTotal: 10 }, 2));
  history.record(0, 102, null);
  expect(history.ratesOf(subject())).toBeNull();
  history.record(0, 103, counts({ active: 3, enqueuedTotal: 900 }, 2));
  history.record(0, 104, counts({ active: 8, enqueuedTotal: 905 }, 2));
  expect(
    history.pointsOf(subject(), 99, 104, 1).map(({ atMs, active, inPerSecond }) => [atMs / 5000, active, inPerSecond]),
  ).toEqual([
    [100, 7, 0],
    [101, 17, 2],
    [104, 8, 1],
  ]);
});

test("a partitioned entity is the sum of its containers, and has no point while one is missing", () => {
  const history = new History();
  for (const tick of range(3)) {
    history.record(0, tick, counts({ active: 1, completedTotal: 5 * tick }));
    history.record(1, tick, tick === 2 ? null : counts({ active: 2, completedTotal: 10 * tick }));
  }
  expect(history.pointsOf(subject("q", [0, 1, 1]), 0, 2, 1)).toMatchObject([{ active: 3, outPerSecond: 3 }]);
});

test("memory is bounded however many queues are busy, and those without room say that they are not known", () => {
  const history = new History();
  for (const tick of range(11)) {
    const busy = range(70_000).map((index) => fragment(`q${index}`, { enqueuedTotal: 5 * tick + 1 }));
    history.record(0, tick, { epoch: 1, mark: "", fragments: busy });
  }
  expect(history.bytes).toBeLessThanOrEqual(12 * 2 ** 20);
  expect(history.ratesOf(subject("q0"))).toEqual({ inPerSecond: 1, outPerSecond: 0 });
  expect(history.ratesOf(subject("q69999"))).toBeNull();
});
