/** The idle time of auto-delete while containers move, in the simulation. */

import { afterEach, describe, expect, test, vi } from "vitest";
import { Activity } from "../../src/messaging/queue/activity.ts";
import { IdleTimes } from "../../src/messaging/queue/idle-times.ts";
import type { Violation } from "./checker/checker.ts";
import { PLANNED_MOVES, simulateIdleness } from "./simulation/idleness.ts";
import { findingsOf } from "./simulation/simulate.ts";

const SEEDS = [1, 2, 3, 4];

test.for([
  { faults: "planned moves", kinds: PLANNED_MOVES },
  { faults: "moves and crashes", kinds: ["move", "restart", "crash"] },
] as const)("an idle entity is deleted when its time is up, through $faults", async ({ kinds }) => {
  for (const seed of SEEDS) expect(findingsOf(await simulateIdleness(seed, kinds)), `seed ${seed}`).toEqual([]);
});

describe("the checker notices the loss of", () => {
  afterEach(() => vi.restoreAllMocks());

  async function expectToBreak(demand: Violation["demand"]) {
    for (const seed of SEEDS) {
      const { violations } = await simulateIdleness(seed, PLANNED_MOVES);
      if (violations.some((violation) => violation.demand === demand)) return;
    }
    expect.fail(`No seed broke the demand ${demand}.`);
  }

  test("the idle times that a broker stores as it hands over", () => {
    vi.spyOn(IdleTimes.prototype, "storeAll").mockReturnValue();
    return expectToBreak("idleTimeLasts");
  });

  test("the rule that a use starts the idle time afresh", () => {
    vi.spyOn(Activity.prototype, "keepAlive").mockReturnValue();
    return expectToBreak("noEarlyDeletion");
  });
});
