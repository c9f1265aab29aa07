import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { check } from "../checker/checker.ts";
import { Tally } from "../checker/tally.ts";
import { Dice } from "../workload/dice.ts";
import { combine, LOCK_DURATION_MS, SCENARIOS } from "../workload/scenarios.ts";
import { type Deployment, type Lane, startEmbedded, startUnit } from "./deployments.ts";
import { create, keepEvidence, nowMs, RECOVERY_PATIENCE_MS, startWorkload } from "./run.ts";

const FAULTS = Number(process.env.CHAOS_FAULTS);
/** A client sees no epochs, and its sessions end with its connection, so only renewed locks can be judged here. */
const LASTING_LOCKS = { durationMs: LOCK_DURATION_MS, judgesSessions: false, epochEndsMs: new Map() };

/** The JavaScript SDK has no transactions. */
const scenario = combine(Object.values(SCENARIOS).filter((each) => each !== SCENARIOS.transactions));

/** Goes on until there have been enough faults, and at least one of each kind. */
async function injectFaults(dice: Dice, lanes: readonly Lane[], count: number) {
  const struck: Array<{ name: string; atMs: number }> = [];
  const runLane = async ({ restMs, faults }: Lane) => {
    for (let round = 0; round === 0 || struck.length < count; round++) {
      for (const [name, strike] of dice.shuffled(Object.entries(faults))) {
        if (round > 0 && struck.length >= count) return;
        await sleep(restMs * dice.between(0.5, 1.5));
        struck.push({ name, atMs: nowMs() });
        await strike(dice.between(300, 2_500));
      }
    }
  };
  const results = await Promise.allSettled(lanes.map(runLane));
  for (const result of results) if (result.status === "rejected") throw result.reason;
  return struck;
}

test.for([
  { title: "an embedded server", start: startEmbedded, share: 0.2 },
  { title: "a scale unit", start: startUnit, share: 0.8 },
])("$title keeps its promises through faults", async ({ title, start, share }) => {
  const dice = new Dice(Date.now());
  const deployment: Deployment = await start(dice);
  await create(deployment.ports[0]!, scenario.entities);
  const workload = startWorkload(dice, scenario, () => dice.pick(deployment.ports));
  const faults = await injectFaults(dice, deployment.lanes, Math.ceil(share * FAULTS));
  const healedAtMs = nowMs();
  const history = await workload.finish(RECOVERY_PATIENCE_MS);

  const tally = new Tally();
  tally.add(
    faults.map(({ name }) => name),
    history,
  );
  console.log(`${title}:\n${tally}`);
  const violations = check(deployment.storesLocks ? { ...history, lastingLocks: LASTING_LOCKS } : history);
  if (violations.length > 0) keepEvidence(history, faults, deployment.log());
  expect(violations.slice(0, 20)).toEqual([]);
  // A run in which nothing got through would break no promise.
  expect(tally.counts.get("settle complete succeeded")).toBeGreaterThan(faults.length);
  // The drain at the end could meet that alone. How many more get through depends on the machine, so it is not judged.
  const amidFaults = history.operations.filter(({ startMs, endMs }) => startMs > faults[0]!.atMs && endMs < healedAtMs);
  expect(amidFaults).toContainEqual(expect.objectContaining({ action: "complete", outcome: "succeeded" }));
});
