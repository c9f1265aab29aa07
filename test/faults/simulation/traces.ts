import { DEFAULT_NAMESPACE, type MessagingDefinition } from "../../../src/model/definitions.ts";
import type { HistoryEvent } from "../../../src/model/history.ts";
import { publicSequence } from "../../../src/model/partitioning.ts";
import { request } from "../../../src/model/router.ts";
import { mayHaveHappened, type Operation, ofKind, succeeded } from "../checker/history.ts";
import type { Life, SimulatedUnit } from "./unit.ts";

const TRACED_MESSAGES = 12;
const EVENTS = { complete: "completed", abandon: "abandoned", defer: "deferred", deadLetter: "deadLettered" } as const;

type Traced = HistoryEvent & { readonly number: bigint };

/** Holds some messages' traces to what their clients saw, and then turns history off so that it must leave nothing. */
export async function checkTraces(unit: SimulatedUnit, operations: readonly Operation[]) {
  const life = unit.gateways[0]!.life!;
  const entities = (await life.catalog.entities.list(DEFAULT_NAMESPACE, null, {
    skip: 0,
    top: 100,
  })) as MessagingDefinition[];
  const tokens = [...new Set(ofKind(operations, "send").flatMap((send) => send.tokens))];
  for (const token of unit.dice.shuffled(tokens).slice(0, TRACED_MESSAGES)) {
    const events = await traceOf(life, entities, token);
    for (const finding of disagreements(token, events, operations))
      unit.errors.push(`The trace of ${token} ${finding}: ${events.map(({ kind, path }) => `${kind} in ${path}`)}`);
  }
  for (const { kind, name } of entities)
    await life.catalog.entities.update(DEFAULT_NAMESPACE, kind, name, (settings) => ({ ...settings, historyMs: 0 }));
}

async function traceOf({ node, entities }: Life, definitions: readonly MessagingDefinition[], id: string) {
  const fragments = definitions.flatMap((definition) => entities.sender(definition).fragments.all);
  const parts = fragments.map(async (entity): Promise<Traced[]> => {
    const command = { kind: "trace", entity, id, fields: ["messageId"], limit: 1000 } as const;
    const { events } = await request(node.router, entity.container, command);
    return events.map((event) => ({ ...event, number: publicSequence(entity.fragment, event.sequence) }));
  });
  return (await Promise.all(parts)).flat();
}

function* disagreements(token: string, events: readonly Traced[], operations: readonly Operation[]) {
  const sends = ofKind(operations, "send").filter(({ tokens }) => tokens.includes(token));
  const taken = events.filter(({ kind }) => kind === "sent" || kind === "duplicate").length;
  if (taken < sends.filter(succeeded).length) yield "lacks an acknowledged send";
  if (taken > sends.filter(mayHaveHappened).length) yield "has a send that did not happen";

  const settlements = ofKind(operations, "settle").filter(({ delivery }) => delivery.token === token);
  for (const settlement of settlements.filter(succeeded)) {
    const { action, delivery } = settlement;
    if (action === "renew") continue;
    const here = events.filter(({ path, number }) => path.startsWith(delivery.place) && number === delivery.sequence);
    const alike = settlements.filter(
      (each) =>
        each.action === action &&
        each.delivery.place === delivery.place &&
        each.delivery.sequence === delivery.sequence,
    );
    const told = here.filter(({ kind }) => kind === EVENTS[action]).length;
    if (told < alike.filter(succeeded).length) yield `lacks a confirmed ${action}`;
    if (action === "abandon" && told > alike.filter(mayHaveHappened).length) yield "has an abandon that did not happen";
    const before = here.slice(
      0,
      here.findIndex(({ kind }) => kind === EVENTS[action]),
    );
    if (told > 0 && !before.some(({ kind }) => kind === "delivered")) yield `lacks the delivery before a ${action}`;
  }
}
