import type { TraceEvent } from "../../../api/types.ts";
import { mayView, missingRight, viewable } from "../../../auth/grants.ts";
import type { Exchanges } from "../../../model/commands.ts";
import type { MessagingDefinition } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { type HistoryEvent, readSenderText } from "../../../model/history.ts";
import { publicSequence } from "../../../model/partitioning.ts";
import { parseAddress } from "../../../model/paths.ts";
import { request } from "../../../model/router.ts";
import type { Call, Handlers } from "../services.ts";
import { inOrder } from "../trace-order.ts";
import { requireUpgradedBrokers } from "../upgrade.ts";

type Found = HistoryEvent & { readonly fragment: number };

const ASKED_AT_ONCE = 16;

export const traceHandlers = {
  async trace(call) {
    const { services, grant, parameters, signal } = call;
    const { limit } = parameters;
    const query = { ...idOf(parameters), limit };
    requireUpgradedBrokers(services, "Tracing");
    const { entities: all } = await services.inventory.listings.entitiesOf(grant.namespace);
    const chosen = parameters.path === undefined ? viewable(grant, all) : [await entityAt(call, parameters.path)];
    const searched = chosen.filter(
      (each): each is MessagingDefinition => each.kind !== "relay" && services.entities.keepsHistory(each),
    );
    const parts = searched.flatMap((definition) =>
      services.entities.sender(definition).fragments.all.map((entity) => ({ entity, path: definition.name })),
    );
    const unreachable = new Map<string, string>();
    let found: Found[][] = [];
    let truncated = false;
    const left = parts.values();
    const askInTurn = async (): Promise<void> => {
      for (const { entity, path } of left) {
        if (signal.aborted) return;
        try {
          const reply = await request(services.router, entity.container, { kind: "trace", entity, ...query });
          const events = reply.events.filter((event) => mayView(grant, event.path));
          if (events.length > 0) found.push(events.map((event) => ({ ...event, fragment: entity.fragment })));
          truncated ||= reply.isTruncated;
        } catch (error) {
          if (!(error instanceof RefusalError)) throw error;
          if (error.kind !== "entityNotFound") unreachable.set(path, error.message);
        }
        if (found.reduce((count, { length }) => count + length, 0) <= 2 * limit) continue;
        const first = new Set(inOrder(found).slice(0, limit + 1));
        found = found.map((events) => events.filter((event) => first.has(event))).filter(({ length }) => length > 0);
      }
    };
    await Promise.all(Array.from({ length: ASKED_AT_ONCE }, askInTurn));
    const events = inOrder(found);
    const names = new Map(viewable(grant, all).map(({ id, name }) => [id, name]));
    return {
      items: events.slice(0, limit).map((event) => toJson(event, names)),
      truncated: truncated || events.length > limit,
      searched: searched.length,
      unreachable: Array.from(unreachable, ([path, reason]) => ({ path, reason })),
    };
  },
} satisfies Partial<Handlers>;

function idOf(parameters: Call<"trace">["parameters"]): Omit<Exchanges["trace"]["request"], "limit"> {
  const { id, messageId, correlationId } = parameters;
  const [only, ...others] = [id, messageId, correlationId].filter((each) => each !== undefined);
  if (only === undefined || others.length > 0)
    throw new RefusalError("badArgument", "Give one of messageId, correlationId and id, and only one.");
  if (id !== undefined) return { id, fields: ["messageId", "correlationId"] };
  return { id: only, fields: [messageId === undefined ? "correlationId" : "messageId"] };
}

async function entityAt({ services, grant }: Call<"trace">, path: string): Promise<MessagingDefinition> {
  const address = parseAddress(path);
  if (!mayView(grant, path)) throw missingRight(address, "View");
  return (await services.entities.resolve(grant.namespace, address)).definition;
}

function toJson(event: Found, names: ReadonlyMap<string, string>): TraceEvent {
  const { atMs, kind, path, messageId, correlationId, fragment, sequence } = event;
  const sequenceNumber = sequence === 0 ? null : String(publicSequence(fragment, sequence));
  return { atMs, kind, path, messageId: messageId || null, correlationId, sequenceNumber, ...detailsOf(event, names) };
}

function detailsOf({ kind, detail, amount }: HistoryEvent, names: ReadonlyMap<string, string>): Partial<TraceEvent> {
  switch (kind) {
    case "sent":
    case "duplicate":
    case "replayed":
      return readSenderText(detail);
    case "matched":
      return { rules: detail.split("\n") };
    case "forwarded":
      return { to: names.get(detail) };
    case "arrived":
      return { from: names.get(detail) };
    case "scheduled":
      return { dueAtMs: amount };
    case "delivered":
      return { client: detail, deliveryCount: amount };
    case "deadLettered":
      return { reason: detail || undefined };
    default:
      return {};
  }
}
