/**
 * Takes a message out of a history for good. Its names go last, so that an erasure which is cut short can find the rest,
 * and its bytes are overwritten only once nothing refers to them.
 */

import { readMessageId } from "../../message/index.ts";
import type { Exchanges } from "../../model/commands.ts";
import { RefusalError } from "../../model/errors.ts";
import type { Slice } from "../storage/pack.ts";
import type { PackSet } from "../storage/pack-set.ts";
import type { Tap } from "../tail/tap.ts";
import { type Entry, placeKey } from "./entries.ts";
import { eachWith } from "./key-index.ts";
import { keyOfId, keyOfPack } from "./keys.ts";
import type { LateNames } from "./late-names.ts";
import { type HistoryLog, type LogState, numbersFrom } from "./log.ts";
import { type Reading, whenReady } from "./reading.ts";
import { eachWaiting, eachWaitingWithId, type WaitingFragment } from "./waiting.ts";

/** The places of all of them are held in memory. */
const MOST_BODIES = 100_000;

/** By `placeKey`. */
type Bodies = Map<string, Slice>;

export interface ErasingFragment extends WaitingFragment {
  readonly history: { readonly log: HistoryLog | null; readonly lateNames: LateNames | null };
  queues(): Iterable<{ readonly taps: ReadonlyMap<unknown, Tap> | null }>;
}

export function* erase(fragment: ErasingFragment, id: string): Reading<Exchanges["erase"]["reply"]> {
  const idKeys = new Set([keyOfId(id)]);
  const bodies: Bodies = new Map();
  const early = fragment.history.log;
  if (early !== null) yield* findNamed(early, id, bodies);
  const isUnnamed = (pack: number): boolean => early === null || pack < early.state.firstNamedPack;
  yield* eachWaitingWithId(fragment, id, isUnnamed, (body) => addBody(bodies, body));
  const { log } = fragment.history;
  if (log === null) return { events: 0, kept: 0, waiting: yield* leaveOutWaiting(fragment, bodies) };
  // While those that wait were read, some may have finished or moved.
  yield* findUnnamed(log, fragment.packSet, yield* findNamed(log, id, bodies), id, bodies);
  yield* log.settle();
  const waiting = yield* leaveOutWaiting(fragment, bodies);
  for (const tap of [...fragment.queues()].flatMap(({ taps }) => [...(taps?.values() ?? [])]))
    yield* tap.erase(({ body }) => bodies.has(placeKey(body)));
  // No name may be read from bytes that are blank, or be written after the others have gone.
  yield* fragment.history.lateNames?.caughtUp() ?? [];

  const state = yield* closeAndSettle(log);
  const keys = new Set([...idKeys, ...[...bodies.values()].map(({ pack }) => keyOfPack(pack))]);
  const slices = [...bodies.values()];
  const erased = { events: 0, kept: 0 };
  const isItsEvent = (entry: Entry): boolean =>
    entry.form === "unstored" ? entry.ids.messageId === id : "event" in entry && bodies.has(placeKey(entry.body));
  yield* eachWith(log, state, keys, (chunk) => {
    for (const entry of log.erase(chunk, isItsEvent)) {
      erased.events++;
      if (entry.form !== "kept") continue;
      erased.kept++;
      slices.push(...entry.message.patches);
    }
  });
  yield* log.settle();
  for (const slice of slices) {
    yield* whenReady(() => fragment.packSet.blank(slice));
    yield;
  }
  yield* eachWith(log, state, idKeys, (chunk) => {
    log.erase(chunk, (entry) => entry.form === "name" && bodies.has(placeKey(entry.body)));
  });
  return { ...erased, waiting };
}

function addBody(bodies: Bodies, body: Slice): void {
  if (bodies.set(placeKey(body), body).size <= MOST_BODIES) return;
  const message = `More than ${MOST_BODIES} messages have this id, so none was erased. Turn history off to drop them all.`;
  throw new RefusalError("quotaExceeded", message);
}

function closeAndSettle(log: HistoryLog): Reading<LogState> {
  log.close();
  return log.settle();
}

/** Gives the state that it searched. */
function* findNamed(log: HistoryLog, id: string, bodies: Bodies): Reading<LogState> {
  const state = yield* closeAndSettle(log);
  yield* eachWith(log, state, new Set([keyOfId(id)]), (chunk) => {
    for (const entry of log.entriesOf(chunk))
      if (entry.form === "name" && entry.ids.messageId === id) addBody(bodies, entry.body);
  });
  return state;
}

/** A message that was stored before the history begins, and was never delivered, is known only by its bytes. */
function* findUnnamed(log: HistoryLog, packSet: PackSet, state: LogState, id: string, bodies: Bodies): Reading<void> {
  const isUnnamed = (pack: number): boolean => pack < log.state.firstNamedPack;
  if (!(yield* whenReady(() => isUnnamed(packSet.usage.firstKept())))) return;
  for (const number of numbersFrom(state.firstChunk, state.nextChunk)) {
    const [chunk] = yield* log.read([number]);
    const { changes } = log;
    for (const entry of chunk?.hasKey(isUnnamed) ? log.entriesOf(chunk) : []) {
      if (entry.form !== "kept" || !isUnnamed(entry.body.pack)) continue;
      const { body } = entry.message;
      const bytes = yield* whenReady(() => {
        if (changes !== log.changes) throw new RefusalError("serverBusy", "Another erasure is under way. Try again.");
        if (number < log.state.firstChunk) return null;
        packSet.require([body]);
        return packSet.read(body);
      });
      if (bytes !== null && readMessageId(bytes) === id) {
        addBody(bodies, body);
        log.context.history?.name(body, bytes);
      }
      yield;
    }
    yield;
  }
}

/** Says how many rows still use these bytes. Nothing says which rows use a pack, so all are read if any does. */
function* leaveOutWaiting(fragment: ErasingFragment, bodies: Bodies): Reading<number> {
  const packs = new Set<number>();
  for (const { pack } of bodies.values()) {
    const [use] = yield* whenReady(() => fragment.packSet.usage.of([pack]));
    if (use !== undefined && use.usedBytes > 0) packs.add(pack);
    yield;
  }
  const inUse: string[] = [];
  if (packs.size > 0) {
    yield* eachWaiting(fragment, (rows) => {
      for (const { body } of rows) if (packs.has(body.pack) && bodies.has(placeKey(body))) inUse.push(placeKey(body));
      return rows.at(-1);
    });
  }
  for (const place of inUse) bodies.delete(place);
  return inUse.length;
}
