import { FragmentTail } from "../../../src/gateway/operations/tail/fragment-tail.ts";
import { readMessageId } from "../../../src/message/index.ts";
import { DEFAULT_NAMESPACE, type MessagingDefinition } from "../../../src/model/definitions.ts";
import { request } from "../../../src/model/router.ts";
import { type Operation, ofKind, succeeded } from "../checker/history.ts";
import type { Scenario } from "../workload/scenarios.ts";
import type { SimulatedUnit } from "./unit.ts";

/** With tiny steps a tail can be far behind, so it is waited for as long as it gets on. */
const STUCK_AFTER_S = 20;

/** Tails every place through one gateway. The result checks, if that gateway has lived, that each send was shown once. */
export async function startTails(unit: SimulatedUnit, { entities }: Scenario) {
  const life = unit.gateways[0]!.life!;
  const shown = new Set<string>();
  const numbers = new Set<string>();
  const tails = [];
  let isOver = false;
  const follow = async (path: string, entity, news: ReturnType<FragmentTail["follow"]>) => {
    for await (const each of news) {
      if (each.type === "missed") unit.errors.push(`The tail of ${path} missed ${each.count}.`);
      for (const { sequence, bytes } of each.type === "messages" ? each.items : []) {
        const number = `${sequence} of ${path} in fragment ${entity.fragment}`;
        if (numbers.size === numbers.add(number).size) unit.errors.push(`A tail showed ${number} twice.`);
        shown.add(`${readMessageId(bytes)} in ${path}`);
      }
    }
  };
  const definitions = await life.catalog.entities.list(DEFAULT_NAMESPACE, null, { skip: 0, top: 100 });
  for (const definition of definitions as MessagingDefinition[]) {
    const { subscriptions } = entities.find(({ name }) => name === definition.name)!;
    for (const subscription of [null, ...subscriptions.map(([name]) => name)]) {
      const path = subscription === null ? definition.name : `${definition.name}/Subscriptions/${subscription}`;
      const source = { subscription, subQueue: "main" } as const;
      for (const entity of life.entities.sender(definition).fragments.all) {
        const tail = new FragmentTail({ router: life.node.router, runtime: life.process }, entity, source);
        tails.push({ tail, entity, source });
        follow(path, entity, tail.follow(await begin(unit, tail), 0)).catch((error) => {
          if (!isOver && unit.gateways[0]!.life === life) unit.errors.push(`The tail of ${path} ended: ${error}`);
        });
      }
    }
  }

  return async (operations: readonly Operation[]) => {
    const due = ofKind(operations, "send")
      .filter(succeeded)
      .flatMap(({ tokens, destinations }) => tokens.flatMap((token) => destinations.map((to) => `${token} in ${to}`)));
    const { node } = unit.gateways[0]!.life!;
    const lacking = () => (node === life.node ? due.filter((each) => !shown.has(each)) : []);
    for (let idleSeconds = 0; idleSeconds < STUCK_AFTER_S && lacking().length > 0; ) {
      const before = numbers.size;
      await unit.scheduler.sleep(1_000);
      idleSeconds = numbers.size > before ? 0 : idleSeconds + 1;
    }
    if (lacking().length > 0) unit.errors.push(`No tail showed ${lacking()}.`);
    isOver = true;
    for (const { tail, entity, source } of tails) {
      if (node === life.node) tail.close();
      // A run is too short for the lease of a dead gateway's tail.
      else await request(node.router, entity.container, { kind: "closeTap", entity, source, holder: tail.holder });
    }
  };
}

/** A container may have no owner yet. */
async function begin(unit: SimulatedUnit, tail: FragmentTail) {
  for (;;) {
    const opening = await tail.begin().catch(() => null);
    if (opening !== null) return opening;
    await unit.scheduler.sleep(500);
  }
}
