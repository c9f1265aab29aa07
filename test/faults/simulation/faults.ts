import { HAND_OVER_TOPIC } from "../../../src/cluster/ownership/ownership-manager.ts";
import { DEFAULT_NAMESPACE } from "../../../src/model/definitions.ts";
import { RefusalError } from "../../../src/model/errors.ts";
import { bodyOf } from "../workload/client.ts";
import { SimulatedClient } from "./client.ts";
import { addNeighbour, limitNamespace } from "./tenants.ts";
import type { Life, SimulatedNode, SimulatedUnit } from "./unit.ts";

/** Strikes, and resolves when it is over. */
type Fault = (unit: SimulatedUnit, victim: SimulatedNode, durationMs: number) => Promise<unknown>;

function otherThan(unit: SimulatedUnit, victim: SimulatedNode) {
  return unit.dice.pick(unit.nodes.filter((node) => node !== victim)).name;
}

function anyServer(unit: SimulatedUnit) {
  const messaging = unit.stores.map(([, server]) => server);
  return unit.dice.pick([...messaging, ...messaging, unit.gatewayServer]);
}

/** Each path stalls in one direction or both, and they clear in any order. */
function stall({ network, dice, scheduler }: SimulatedUnit, name: string, others: string[], durationMs: number) {
  for (const other of others) {
    const directions = dice.pick(["out", "in", "both", "both"]);
    if (directions !== "in") network.stall(name, other, durationMs * dice.between(0.7, 1));
    if (directions !== "out") network.stall(other, name, durationMs * dice.between(0.7, 1));
  }
  return scheduler.sleep(durationMs);
}

/** Says whether the work was seen to succeed within a second. */
function tryOnAnyNode({ dice, nodes, scheduler }: SimulatedUnit, work: (life: Life) => Promise<unknown>) {
  return new Promise<boolean>((resolve) => {
    const { life } = dice.pick(nodes);
    life?.process.defer(() =>
      work(life).then(
        () => resolve(true),
        () => {},
      ),
    );
    scheduler.after(1_000, () => resolve(false));
  });
}

/** An earlier try, whose answer was lost, may have done it. */
function unlessFinal(error: unknown) {
  if (!(error instanceof RefusalError && (error.kind === "entityExists" || error.kind === "entityNotFound")))
    throw error;
}

export const FAULTS = {
  async crash({ dice, scheduler }, victim, durationMs) {
    victim.crash(dice.chance(0.7));
    await scheduler.sleep(durationMs);
    await victim.start();
  },

  async restart({ scheduler }, victim, durationMs) {
    await victim.stop();
    await scheduler.sleep(durationMs / 4);
    await victim.start();
  },

  /** Gives the time at which the victim's clients had gone. */
  async politeStop({ dice, scheduler }, victim, durationMs) {
    const leftAtMs = await victim.stopPolitely(dice.between(0, 1_000));
    await scheduler.sleep(durationMs / 4);
    await victim.start();
    return leftAtMs;
  },

  pause({ scheduler }, { process }, durationMs) {
    process.pausedUntilMs = Math.max(process.pausedUntilMs, scheduler.nowMs + durationMs);
    return scheduler.sleep(durationMs);
  },

  stallLink: (unit, victim, durationMs) => stall(unit, victim.name, [otherThan(unit, victim)], durationMs),

  stallStoreLink: (unit, victim, durationMs) => stall(unit, victim.name, [anyServer(unit).name], durationMs),

  isolate(unit, victim, durationMs) {
    const everyone = [...unit.nodes, ...unit.stores.map(([store]) => store), unit.gatewayServer];
    return stall(
      unit,
      victim.name,
      everyone.map(({ name }) => name),
      durationMs,
    );
  },

  async cutLinks({ network }, victim) {
    network.cut(victim.name);
  },

  /** To everybody else the node looks dead, while it goes on serving the clients of its own gateway. */
  async feignDeath(unit, victim, durationMs) {
    victim.resetConnections();
    await FAULTS.isolate(unit, victim, durationMs);
  },

  async loseReplies(unit, victim, durationMs) {
    const other = otherThan(unit, victim);
    unit.network.stall(victim.name, other, durationMs / 3);
    await unit.scheduler.sleep(durationMs / 4);
    unit.network.cut(victim.name, other);
  },

  storeOutage(unit, _victim, durationMs) {
    anyServer(unit).downUntilMs = unit.scheduler.nowMs + durationMs;
    return unit.scheduler.sleep(durationMs);
  },

  unknownCommits(unit, _victim, durationMs) {
    anyServer(unit).unreliableUntilMs = unit.scheduler.nowMs + durationMs;
    return unit.scheduler.sleep(durationMs);
  },

  /** Brokers must then catch up on a definition, and remember their refusals for resent commands. */
  async disableSending(unit, _victim, durationMs) {
    const { dice, entrances, scheduler } = unit;
    const { kind, name } = dice.pick(entrances);
    // An update that lands late must not disable it again.
    let status: "SendDisabled" | "Active" = "SendDisabled";
    const update = () =>
      tryOnAnyNode(unit, ({ catalog }) =>
        catalog.entities.update(DEFAULT_NAMESPACE, kind, name, (settings) => ({
          ...settings,
          status,
          userMetadata: `${scheduler.tick()}`,
        })),
      );
    await update();
    await scheduler.sleep(durationMs / 4);
    status = "Active";
    while (!(await update()));
  },

  /** A topic with a backlog loses a subscription and is then deleted, beside the workload's entities. */
  async deletion(unit, _victim, durationMs) {
    const { dice, scheduler } = unit;
    const topic = `doomed-${dice.whole(0, 1e9)}`;
    const parts = ["a", "b"].map((subscription) => ({ namespace: DEFAULT_NAMESPACE, topic, subscription }));
    const untilAnswered = async (work: (life: Life) => Promise<unknown>) => {
      while (!(await tryOnAnyNode(unit, (life) => work(life).catch(unlessFinal))));
    };
    await untilAnswered(({ catalog }) => catalog.entities.create(DEFAULT_NAMESPACE, "topic", topic, {}));
    for (const part of parts)
      await untilAnswered(({ catalog }) => catalog.subscriptions.create(part, { requiresSession: dice.chance(0.5) }));
    const client = new SimulatedClient(unit);
    const messages = Array.from({ length: 20 }, (_, index) => ({
      messageId: "",
      body: bodyOf("x"),
      sessionId: `${index % 5}`,
    }));
    for (const _ of [1, 2, 3]) await client.send(topic, messages).catch(() => {});
    await untilAnswered(({ catalog }) => catalog.subscriptions.delete(parts[0]!));
    await scheduler.sleep(durationMs / 4);
    await untilAnswered(({ catalog }) => catalog.entities.delete(DEFAULT_NAMESPACE, topic));
  },

  limits: (unit, _victim, durationMs) => limitNamespace(unit, (work) => tryOnAnyNode(unit, work), durationMs),

  neighbour: (unit) => addNeighbour((work) => tryOnAnyNode(unit, (life) => work(life).catch(unlessFinal))),

  /** Containers leave a store, and some come back. */
  async drainStore(unit, _victim, durationMs) {
    const [{ name }] = unit.dice.pick(unit.stores);
    await tryOnAnyNode(unit, ({ node }) => node.stores.cancel().then(() => node.stores.drain(name)));
    await unit.scheduler.sleep(durationMs);
    if (unit.dice.chance(0.5))
      await tryOnAnyNode(unit, ({ node }) => node.stores.cancel().then(() => node.stores.rebalance()));
  },

  /** A step of a move lasts too short a time for other faults to meet it. */
  async interruptStoreMove(unit, victim, durationMs) {
    const { dice } = unit;
    const struck: Promise<unknown>[] = [];
    const step = dice.pick(["arriving", "copied", "departed", "resident", "discarded"] as const);
    const kind = dice.pick(["crash", "crash", "pause", "isolate", "storeOutage", "unknownCommits"] as const);
    const disarm = unit.moves.afterNext(step, (node) => {
      unit.trace(`FAULT ${kind} at ${node.name} after '${step}'`);
      struck.push((FAULTS[kind] as Fault)(unit, node, dice.between(0, durationMs)));
    });
    await FAULTS.drainStore(unit, victim, Math.max(durationMs, 3_000));
    disarm();
    await Promise.all(struck);
  },

  /** Asks for a move as the balancer does. */
  async move({ dice, brokers, scheduler }, { life }) {
    const { node, process } = life!;
    process.defer(() => {
      for (const { id: container, owner } of dice.shuffled(node.containerLoads()).slice(0, 3)) {
        const to = dice.pick(brokers.filter(({ name }) => name !== owner)).name;
        if (owner !== null) node.peers.call(owner, HAND_OVER_TOPIC, { container, to, reason: "load" }).catch(() => {});
      }
    });
    await scheduler.sleep(0);
  },
} satisfies Record<string, Fault>;

export type FaultName = keyof typeof FAULTS;

/** Only when no other fault can keep a broker from answering must a gateway that stops leave no call in doubt. */
export async function stopGatewayAlone(unit: SimulatedUnit) {
  const { scheduler, dice } = unit;
  const fromMs = scheduler.nowMs;
  await scheduler.sleep(dice.between(0, 1_500));
  const victim = dice.pick(unit.gateways);
  unit.trace(`FAULT politeStop at ${victim.name}, alone`);
  const untilMs = await FAULTS.politeStop(unit, victim, 0);
  // The next fault must not meet the calls that other gateways had begun by then.
  const begun = unit.nodes.flatMap(({ life }) => [...life!.front.calls].map((call) => ({ call, ...life! })));
  while (begun.some(({ call, front }) => front.calls.has(call))) await scheduler.sleep(100);
  return { fromMs, untilMs };
}

/** Faults of the kinds given, which may overlap. Resolves with those that struck, once all are over. */
export async function injectFaults(unit: SimulatedUnit, kinds: readonly FaultName[], durationMs: number) {
  const { scheduler, dice } = unit;
  const endMs = scheduler.nowMs + durationMs;
  const struck: Promise<FaultName>[] = [];
  while (scheduler.nowMs < endMs) {
    await scheduler.sleep(dice.between(0, 2_000));
    const victim = dice.pick(unit.nodes);
    if (kinds.length === 0 || victim.life === null) continue;
    const kind = dice.pick(kinds);
    // Shorter than a lease, about a lease, or longer than a command's deadline.
    const lastsMs = dice.pick([dice.between(0, 1_000), dice.between(2_000, 4_000), dice.between(4_000, 7_000)]);
    unit.trace(`FAULT ${kind} at ${victim.name} for ${Math.round(lastsMs)} ms`);
    struck.push((FAULTS[kind] as Fault)(unit, victim, lastsMs).then(() => kind));
  }
  return Promise.all(struck);
}
