import { DEFAULT_NAMESPACE } from "../../../src/model/definitions.ts";
import { check } from "../checker/checker.ts";
import { type IdleEntity, succeeded, type Timed } from "../checker/history.ts";
import { bodyOf } from "../workload/client.ts";
import { Dice } from "../workload/dice.ts";
import { Recorder } from "../workload/recorder.ts";
import { combine } from "../workload/scenarios.ts";
import { SimulatedClient } from "./client.ts";
import { FAULTS } from "./faults.ts";
import { Scheduler, SimulatedProcess } from "./scheduler.ts";
import { SimulatedUnit } from "./unit.ts";

const IDLE_MS = 600_000;
/** Less than a minute apart, so that a move comes before the idle time would be stored anyway. */
const ROUND_MS = 45_000;
const ROUNDS = 6;
/** For a move that was asked for to end. */
const SETTLING_MS = 1_500;
/** For a node to ask the owners and delete what is due. */
const SWEEP_MS = 5_000;
const CRASH_FORGETS_MS = 60_000;
const LOOK_EVERY_MS = 5_000;

export const PLANNED_MOVES = ["move", "restart", "politeStop", "drainStore"] as const;
type Disturbance = (typeof PLANNED_MOVES)[number] | "crash";

/**
 * Entities that delete themselves are used and then left alone, while their containers move, one fault at a time. The
 * least idle time is far longer than a run, so between faults their namespace's clock skips ahead.
 */
export async function simulateIdleness(seed: number, kinds: readonly Disturbance[]) {
  const [scheduler, dice] = [new Scheduler(), new Dice(seed)];
  const unit = new SimulatedUnit(scheduler, dice, () => {});
  const nowMs = () => scheduler.tick() + unit.leadMs;
  const { definitions } = unit.gatewayDatabase.storeFor(
    unit.gatewayServer,
    new SimulatedProcess("observer", scheduler, dice),
  );
  const entities: IdleEntity[] = [];
  const remaining = () => entities.filter(({ goneByMs }) => goneByMs === Number.POSITIVE_INFINITY);

  const create = async (kind: "queue" | "topic", name: string) => {
    const { catalog } = unit.nodes[0]!.life!;
    const startMs = nowMs();
    await catalog.entities.create(DEFAULT_NAMESPACE, kind, name, { autoDeleteOnIdleMs: IDLE_MS });
    if (kind === "topic")
      await catalog.subscriptions.create({ namespace: DEFAULT_NAMESPACE, topic: name, subscription: "a" }, {});
    const uses: Timed[] = [{ outcome: "succeeded", startMs, endMs: nowMs() }];
    const seen = { seenAtMs: startMs, goneByMs: Number.POSITIVE_INFINITY };
    entities.push({ name, idleMs: IDLE_MS, uses, excusedMs: SWEEP_MS, ...seen });
  };

  /** Until one is confirmed, since a send of unknown outcome puts no limit on the entity's life. */
  const use = async ({ name, uses }: IdleEntity) => {
    const client = new SimulatedClient(unit);
    const facts = { tokens: ["x"], destinations: [name], stream: null, notBeforeMs: null, completes: null };
    const send = () => client.send(name, [{ messageId: "x", body: bodyOf("x") }]);
    do uses.push(await new Recorder(nowMs).attempt({ kind: "send", ...facts }, send));
    while (!succeeded(uses.at(-1)!));
  };

  const excuse = (durationMs: number) => {
    for (const entity of entities) entity.excusedMs += durationMs;
  };

  /** The balancer moves containers too, whenever it likes. */
  let handOversEnded = 0;
  const untilServed = async () => {
    const client = new SimulatedClient(unit);
    const askAgain = ({ message }: Error) => {
      if (!/could not be found/.test(message)) handOversEnded = -1;
    };
    do {
      handOversEnded = unit.epochs.handOversBegun;
      await scheduler.sleep(SETTLING_MS);
      for (const { name } of remaining()) await client.countMessages(name).catch(askAgain);
    } while (handOversEnded !== unit.epochs.handOversBegun);
  };

  const disturb = async () => {
    const [kind, startMs] = [dice.pick(kinds), scheduler.nowMs];
    await FAULTS[kind](unit, dice.pick(unit.brokers), dice.between(0, 1_000));
    await unit.moves.checkAllHaveEnded();
    await untilServed();
    excuse(scheduler.nowMs - startMs + (kind === "crash" ? CRASH_FORGETS_MS : 0));
  };

  const skipAndLook = async (durationMs: number) => {
    // Time without an owner does not count, so the clock must not skip then.
    if (handOversEnded !== unit.epochs.handOversBegun) {
      const startMs = scheduler.nowMs;
      await untilServed();
      excuse(scheduler.nowMs - startMs);
    }
    unit.skipAhead(durationMs);
    await scheduler.sleep(300);
    const askedAtMs = nowMs();
    const names = (await definitions.listAutoDeleting()).map(({ name }) => name);
    for (const entity of remaining()) {
      if (names.includes(entity.name)) entity.seenAtMs = askedAtMs;
      else entity.goneByMs = nowMs();
    }
  };

  const story = async () => {
    await unit.start(combine([]));
    await create("queue", "unused");
    await create("queue", "queue");
    await create("topic", "topic");
    for (let round = 0; round < ROUNDS; round++) {
      await skipAndLook(ROUND_MS);
      for (const entity of entities.slice(1)) if (round < ROUNDS / 2 && dice.chance(0.6)) await use(entity);
      await disturb();
    }
    const recorder = new Recorder(nowMs);
    await recorder.attempt({ kind: "recover" }, async () => {
      const endMs = nowMs() + 2 * IDLE_MS;
      const dueAtMs = ({ uses }: IdleEntity) => uses.at(-1)!.startMs + IDLE_MS;
      while (remaining().length > 0) {
        if (nowMs() > endMs) throw new Error("An idle entity was never deleted.");
        const untilDueMs = Math.min(...remaining().map(dueAtMs)) - nowMs();
        await skipAndLook(Math.ceil(Math.max(LOOK_EVERY_MS, untilDueMs / 2)));
        await scheduler.sleep(700);
      }
    });
    return { places: [], operations: recorder.operations, idleEntities: entities, clockErrorMs: unit.clockErrorMs };
  };
  const history = await scheduler.run(story(), 600_000).finally(() => unit.gatewayDatabase.close());
  return { history, violations: check(history), errors: unit.errors };
}
