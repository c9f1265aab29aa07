import type { Exchanges } from "../../model/commands.ts";
import type { HistoryEvent } from "../../model/history.ts";
import { formatAddress } from "../../model/paths.ts";
import { SUB_QUEUES } from "../storage/message.ts";
import { type Ids, pathIn, placeKey } from "./entries.ts";
import { eachWith } from "./key-index.ts";
import { keyOfId, keyOfPack } from "./keys.ts";
import type { HistoryLog } from "./log.ts";
import type { Reading } from "./reading.ts";

/** Finds where the messages with an id have had their bytes, and then what happened to the bytes in those places. */
export function* trace(log: HistoryLog, request: Exchanges["trace"]["request"]): Reading<Exchanges["trace"]["reply"]> {
  const { id, fields, limit } = request;
  const state = yield* log.settle();
  const sinceMs = log.context.host.nowMs() - log.retentionMs;
  const isWanted = (ids: Ids): boolean => fields.some((field) => ids[field] === id);
  const names = new Map<string, Ids>();
  const keys = new Set([keyOfId(id)]);
  yield* eachWith(log, state, new Set(keys), (chunk) => {
    for (const entry of log.entriesOf(chunk)) {
      if (entry.form !== "name" || !isWanted(entry.ids)) continue;
      names.set(placeKey(entry.body), entry.ids);
      keys.add(keyOfPack(entry.body.pack));
    }
    return names.size <= limit;
  });

  const events: HistoryEvent[] = [];
  yield* eachWith(log, state, keys, (chunk) => {
    for (const entry of log.entriesOf(chunk)) {
      if (!("event" in entry)) continue;
      const ids = entry.form === "unstored" ? entry.ids : names.get(placeKey(entry.body));
      const { kind, queue, subQueue, ...rest } = entry.event;
      if (ids === undefined || !isWanted(ids) || kind === "taken" || rest.atMs <= sinceMs) continue;
      const path = formatAddress(pathIn(queue), { subscription: null, subQueue: SUB_QUEUES[subQueue] ?? "main" });
      const event: HistoryEvent = { kind: kind === "reported" ? "delivered" : kind, path, ...ids, ...rest };
      const open = event.kind === "delivered" ? openDelivery(events, event) : undefined;
      if (kind === "reported" && open?.detail === event.detail) continue;
      // A lock that ended with its process had nobody to record that.
      if (open !== undefined) events.push({ ...event, kind: "lockLost", detail: "", amount: 0 });
      events.push(event);
    }
    return events.length <= limit;
  });
  return { events: events.slice(0, limit), isTruncated: events.length > limit || names.size > limit };
}

/** An earlier delivery of the same message, if nothing has happened to it since. */
function openDelivery(events: readonly HistoryEvent[], { path, sequence }: HistoryEvent): HistoryEvent | undefined {
  const last = events.findLast((event) => event.path === path && event.sequence === sequence);
  return last?.kind === "delivered" ? last : undefined;
}
