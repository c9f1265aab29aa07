import { check } from "../checker/checker.ts";
import { Dice } from "../workload/dice.ts";
import { combine, LOCK_DURATION_MS, SCENARIOS, SIMULATED_SCENARIOS } from "../workload/scenarios.ts";
import { Workload } from "../workload/workload.ts";
import { SimulatedClient } from "./client.ts";
import { FAULTS, type FaultName, injectFaults, stopGatewayAlone } from "./faults.ts";
import { Scheduler } from "./scheduler.ts";
import { TINY_STEPS } from "./step-watch.ts";
import { startTails } from "./tails.ts";
import { checkTraces } from "./traces.ts";
import { SimulatedUnit } from "./unit.ts";

const FAULTS_LAST_MS = 8_000;
const RECOVERY_PATIENCE_MS = 40_000;
/** With tiny steps, a round trip to the store moves two messages. */
const TINY_STEPS_PATIENCE_MS = 200_000;
const LONGEST_RUN_MS = 400_000;
/** Every other run keeps a history, of all that happens in it. */
const HISTORY_MS = 2 * LONGEST_RUN_MS;

export interface Choices {
  readonly faults?: readonly FaultName[];
  /** Before any other fault, a gateway stops politely. Unless faults are chosen, every fourth run begins so. */
  readonly beginsWithStop?: boolean;
}

/**
 * One run: a unit, a workload and faults, all chosen by the seed; then healing, draining and the checker. Each run has
 * only some kinds of fault and of work, since a kind that is always present hides what needs its absence.
 */
export async function simulate(seed: number, choices: Choices = {}) {
  const dice = new Dice(seed);
  const scheduler = new Scheduler();
  const log: Array<{ atMs: number; line: string }> = [];
  const unit = new SimulatedUnit(
    scheduler,
    dice,
    (line) => log.push({ atMs: scheduler.nowMs, line }),
    seed % 2 === 0 ? HISTORY_MS : 0,
  );
  const scenario = combine(
    dice.shuffled(Object.values({ ...SCENARIOS, ...SIMULATED_SCENARIOS })).slice(0, dice.whole(1, 2)),
  );
  const kinds = choices.faults ?? dice.shuffled(Object.keys(FAULTS) as FaultName[]).slice(0, dice.whole(0, 7));
  const { beginsWithStop = choices.faults === undefined && seed % 4 === 1 } = choices;
  const surroundings = {
    dice,
    clockErrorMs: unit.clockErrorMs,
    paceMs: dice.pick([300, 600, 900]),
    nowMs: () => scheduler.tick(),
    sleep: (durationMs: number) => scheduler.sleep(durationMs),
    connect: () => new SimulatedClient(unit),
  };
  const story = async () => {
    await unit.start(scenario);
    const checkTails = seed % 3 === 0 ? await startTails(unit, scenario) : null;
    const workload = new Workload(surroundings, scenario);
    const departure = beginsWithStop ? await stopGatewayAlone(unit) : undefined;
    const faults = await injectFaults(unit, kinds, FAULTS_LAST_MS);
    unit.trace("HEALED");
    const recorded = await workload.finish(
      unit.watch.limits === TINY_STEPS ? TINY_STEPS_PATIENCE_MS : RECOVERY_PATIENCE_MS,
    );
    await checkTails?.(recorded.operations);
    if (unit.defaultHistoryMs > 0) await checkTraces(unit, recorded.operations);
    await unit.moves.checkAllHaveEnded();
    await unit.checkNothingIsLeft();
    const lastingLocks = { durationMs: LOCK_DURATION_MS, judgesSessions: true, epochEndsMs: unit.epochs.lasting() };
    const staged = beginsWithStop ? ["politeStop alone"] : [];
    return { faults: [...staged, ...faults, ...unit.moves.made], history: { ...recorded, lastingLocks, departure } };
  };
  try {
    const { faults, history } = await scheduler.run(story(), LONGEST_RUN_MS);
    return { faults, history, log, violations: check(history), errors: [...unit.errors, ...unit.watch.findings] };
  } finally {
    unit.gatewayDatabase.close();
  }
}

export type Run = Awaited<ReturnType<typeof simulate>>;

export function findingsOf({ violations, errors }: Pick<Run, "violations" | "errors">) {
  return [...violations.map(({ demand, finding }) => `${demand}: ${finding}`), ...errors];
}
