/** The finished messages that an entity's history keeps. */

import { messageToJson } from "../../../api/messages/message-json.ts";
import type { Progress } from "../../../api/types.ts";
import { locate } from "../../../entity-client/fragments.ts";
import type { MessageSource } from "../../../entity-client/index.ts";
import type { FragmentAddress, ReplyTo } from "../../../model/commands.ts";
import { RefusalError } from "../../../model/errors.ts";
import { type KeptCursor, type KeptMessage, senderText } from "../../../model/history.ts";
import { END_OF_TIME_MS } from "../../../model/limits.ts";
import { type Located, sequenceNumberOf } from "../../../model/partitioning.ts";
import { entityResource } from "../../../model/paths.ts";
import { request } from "../../../model/router.ts";
import { compileSelection, matchFinder } from "../selection.ts";
import type { Call, EntityCall, Handlers } from "../services.ts";
import { requireUpgradedBrokers } from "../upgrade.ts";
import { entityAddress, findSource, requireManage } from "./lookup.ts";
import { clientOf } from "./sending.ts";

type Tally = Omit<Progress, "type">;

export const historyHandlers = {
  async getMessageHistory(call) {
    const parts = await Promise.all((await findHistory(call)).fragments.all.map((entity) => summaryOf(call, entity)));
    const oldest = parts.flatMap(({ oldestAtMs }) => oldestAtMs ?? []);
    return {
      retentionMs: Math.min(...parts.map(({ retentionMs }) => retentionMs)),
      bytes: sumOf(parts, "bytes"),
      maxBytes: sumOf(parts, "maxBytes"),
      oldestAtMs: oldest.length === 0 ? null : Math.min(...oldest),
    };
  },

  async *searchHistory(call) {
    const { limit, maxBodyBytes } = call.parameters;
    const matchIn = matchFinder(call.body);
    const tally = newTally();
    let shown = 0;
    for await (const { matches } of keptMatches(call, await findKeeper(call), tally)) {
      for (const kept of matches.slice(0, limit - shown)) {
        const { finishedAtMs, ending: outcome } = kept;
        const match = matchIn?.(kept) ?? undefined;
        yield { type: "message", message: messageToJson(kept, maxBodyBytes), match, finishedAtMs, outcome };
      }
      shown += matches.length;
      if (shown >= limit) break;
      yield { type: "progress", ...tally };
    }
    yield { type: "done", ...tally };
  },

  async *countHistory(call) {
    const tally = newTally();
    for await (const _ of keptMatches(call, await findKeeper(call), tally)) yield { type: "progress", ...tally };
    yield { type: "done", ...tally };
  },

  async *replay(call) {
    const { services, grant } = call;
    const source = await findKeeper(call);
    const { subscription } = source.source;
    const throttle = services.entities.throttleOf(grant.namespace);
    const sentBy = [senderText(clientOf(call), grant.principal)];
    const tally = newTally();
    for await (const { entity, matches } of keptMatches(call, source, tally)) {
      if (matches.length > 0) {
        await throttle?.turn();
        throttle?.spend(matches.length);
        // They go back to the partition that they came from, which is where their keys belong.
        const messages = matches.map(({ bytes }) => bytes);
        const command = { kind: "insert", entity, subscription, messages, sentBy, isReplay: true } as const;
        await request(services.router, entity.container, command);
        tally.changed += matches.length;
      }
      yield { type: "progress", ...tally };
    }
    yield { type: "done", ...tally };
  },

  async eraseHistory(call) {
    const source = await findHistory(call);
    // Subscriptions share their topic's history, and its bytes.
    requireManage(call, entityResource(source.definition.name));
    const { messageId } = call.body;
    const parts = await Promise.all(
      source.fragments.all.map((entity) =>
        request(call.services.router, entity.container, { kind: "erase", entity, messageId }),
      ),
    );
    return { erased: sumOf(parts, "kept"), events: sumOf(parts, "events"), waiting: sumOf(parts, "waiting") };
  },
} satisfies Partial<Handlers>;

function newTally(): Tally {
  return { scanned: 0, matched: 0, changed: 0, total: 0 };
}

function sumOf<Field extends string>(parts: ReadonlyArray<Readonly<Record<Field, number>>>, field: Field): number {
  return parts.reduce((sum, part) => sum + part[field], 0);
}

function summaryOf({ services }: EntityCall, entity: FragmentAddress): Promise<ReplyTo<"historySummary">> {
  return request(services.router, entity.container, { kind: "historySummary", entity });
}

function findHistory(call: EntityCall): Promise<MessageSource> {
  entityAddress(call);
  requireUpgradedBrokers(call.services, "History");
  return findSource(call);
}

/** A queue or subscription that keeps its finished messages. */
async function findKeeper(call: EntityCall): Promise<MessageSource> {
  const found = await findHistory(call);
  const { name, kind } = found.definition;
  if (kind === "topic" && found.source.subscription === null)
    throw new RefusalError("badArgument", `'${name}' is a topic, and its subscriptions keep the messages. Name one.`);
  const { retentionMs } = await summaryOf(call, found.fragments.at(0));
  if (retentionMs === 0) throw new RefusalError("notAllowed", `'${name}' keeps no history. Turn it on first.`);
  return found;
}

/** One partition after another, oldest first. Nothing counts kept messages beforehand, so the total grows as they are read. */
async function* keptMatches(
  { services, parameters, body }: Call<"replay" | "searchHistory" | "countHistory">,
  { fragments, source }: MessageSource,
  tally: Tally,
): AsyncGenerator<{ readonly entity: FragmentAddress; readonly matches: Array<Located<KeptMessage>> }> {
  const { sinceMs = 0, untilMs = END_OF_TIME_MS } = parameters;
  if (body.state !== undefined) throw new RefusalError("badArgument", "A finished message has no state to select by.");
  if (sinceMs >= untilMs) throw new RefusalError("badArgument", "The start of the time must be before its end.");
  const isSelected = compileSelection(body);
  const chosen = body.sequenceNumbers && new Set(body.sequenceNumbers.map(BigInt));
  for (const entity of fragments.all) {
    let cursor: KeptCursor | null = null;
    do {
      const command = { kind: "readKept", entity, source, sinceMs, untilMs } as const;
      const page: ReplyTo<"readKept"> = await request(services.router, entity.container, { ...command, cursor });
      const matches = locate(page.messages, entity).filter(
        (message) => (chosen?.has(sequenceNumberOf(message)) ?? true) && isSelected(message),
      );
      tally.total = tally.scanned += page.messages.length;
      tally.matched += matches.length;
      cursor = page.next;
      yield { entity, matches };
    } while (cursor !== null);
  }
}
