import type { Exchanges } from "../../model/commands.ts";
import type { Ending, KeptCursor } from "../../model/history.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Queue } from "../queue/queue.ts";
import { readableTogether, slicesOf } from "../storage/message-bytes.ts";
import type { Entry } from "./entries.ts";
import { type HistoryLog, numbersFrom } from "./log.ts";
import { type Reading, whenReady } from "./reading.ts";

type Request = Exchanges["readKept"]["request"];
type Page = Exchanges["readKept"]["reply"];
type Found = Entry & { readonly form: "kept"; readonly chunk: number; readonly position: number };

const CHUNKS_PER_PAGE = 4;

/** The next of a queue's finished messages, in the order in which they finished. A page may be empty before the end. */
export function* readKept(log: HistoryLog, queue: Queue, request: Request): Reading<Page> {
  const { budget, host } = log.context;
  const sinceMs = Math.max(request.sinceMs, host.nowMs() - log.retentionMs + 1);
  const cursor = request.cursor ?? (yield* firstCursor(log, sinceMs));
  const [from, fromPosition, end] = cursor;
  const first = Math.max(from, log.state.firstChunk);
  const pageEnd = Math.min(end, first + CHUNKS_PER_PAGE);
  const chunks = yield* log.read([...numbersFrom(first, pageEnd)]);
  const { changes } = log;
  const found = chunks.flatMap((chunk) =>
    log.entriesOf(chunk).flatMap((entry, position): Found[] => {
      if (entry.form !== "kept" || (chunk.number === from && position < fromPosition)) return [];
      const { atMs, queue: label } = entry.event;
      const isWanted = label === queue.label && atMs >= sinceMs && atMs < request.untilMs;
      return isWanted ? [{ ...entry, chunk: chunk.number, position }] : [];
    }),
  );
  const rows = found.slice(0, Math.min(LIMITS.messagesPerPeek, budget.batch)).map(({ message }) => message);
  const page = found.slice(0, readableTogether(rows, budget.limits.bytes).length);
  const isCurrent = yield* whenReady(() => {
    // What has been dropped or erased meanwhile may have lost its bytes.
    if (changes !== log.changes || first < log.state.firstChunk) return false;
    queue.packSet.require(slicesOf(page.map(({ message }) => message)));
    return true;
  });
  if (!isCurrent) return { messages: [], next: cursor };
  const messages = page.map(({ message, event }) => ({
    ...queue.read(message, null),
    deliveryCount: message.deliveryCount,
    lockHolder: null,
    dueAtMs: null,
    finishedAtMs: event.atMs,
    ending: event.kind === "taken" ? "forwarded" : (event.kind as Ending),
  }));
  const rest = found[page.length];
  if (rest !== undefined) return { messages, next: [rest.chunk, rest.position, end] };
  const isOver = pageEnd >= end || chunks.some(({ firstAtMs }) => firstAtMs >= request.untilMs);
  return { messages, next: isOver ? null : [pageEnd, 0, end] };
}

function* firstCursor(log: HistoryLog, sinceMs: number): Reading<KeptCursor> {
  log.close();
  const { firstChunk, nextChunk, oldestAtMs } = yield* log.settle();
  let [low, high] = [firstChunk, sinceMs <= oldestAtMs ? firstChunk : nextChunk];
  while (high - low > CHUNKS_PER_PAGE) {
    const middle = Math.floor((low + high) / 2);
    const [chunk] = yield* log.read([middle]);
    if (chunk === undefined || chunk.lastAtMs < sinceMs) low = middle + 1;
    else high = middle;
    yield;
  }
  return [low, 0, nextChunk];
}
