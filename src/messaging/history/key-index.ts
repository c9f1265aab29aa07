/**
 * Says which chunks mention a key. Some tens of thousands of keys make a segment, which is written once, in buckets. So
 * nothing is inserted anywhere, and a look-up reads one small record of each segment.
 */

import { BUCKETS, bucketOf, KEY_BYTES } from "./keys.ts";
import { type HistoryLog, inGroups, type LogState, numbersFrom } from "./log.ts";
import type { Reading } from "./reading.ts";

const KEYS_PER_STEP_ROW = 6;
const MOST_CHUNKS_PER_SEGMENT = 1024;
const BUCKETS_PER_READ = 256;
/** A bucket starts with its segment's first chunk, its number of chunks and its size. */
const HEADER_BYTES = 12;
/** A key, and its chunk's place in the segment. */
const ROW_BYTES = 6;

function bucketKey(segment: number, bucket: number): string {
  return `index/${segment}/${bucket}`;
}

function keysPerSegment({ context }: HistoryLog): number {
  return KEYS_PER_STEP_ROW * context.budget.limits.rows;
}

export function isSegmentDue(log: HistoryLog): boolean {
  const chunks = log.firstOpenChunk - log.state.firstUnindexed;
  return chunks >= MOST_CHUNKS_PER_SEGMENT || (chunks > 0 && log.state.unindexedKeys >= keysPerSegment(log));
}

export function* addSegment(log: HistoryLog): Reading<void> {
  const { state, context } = log;
  const first = state.firstUnindexed;
  const most = Math.min(log.firstOpenChunk, first + MOST_CHUNKS_PER_SEGMENT);
  const buckets = Array.from({ length: BUCKETS }, (): number[] => []);
  let [end, keyCount] = [most, 0];
  yield* log.settle();
  yield* log.each(numbersFrom(first, most), (chunk) => {
    const { number } = chunk;
    for (let each = 0; each < chunk.keyCount; each++) {
      // Signed, it is a small integer, which an array holds as it is.
      const key = chunk.keyAt(each) | 0;
      buckets[bucketOf(key)]?.push(key, number - first);
    }
    keyCount += chunk.keyCount;
    if (keyCount >= keysPerSegment(log)) end = number + 1;
    return number + 1 < end;
  });
  // The first is always written, since it tells when the segment can go.
  const written = [...buckets.entries()].filter(([bucket, rows]) => bucket === 0 || rows.length > 0);
  const segmentBytes = written.length * HEADER_BYTES + keyCount * ROW_BYTES;
  for (const [bucket, rows] of written) {
    const bytes = Buffer.allocUnsafe(HEADER_BYTES + (rows.length / 2) * ROW_BYTES);
    let position = bytes.writeUInt32LE(segmentBytes, bytes.writeUInt16LE(end - first, bytes.writeUIntLE(first, 0, 6)));
    for (let row = 0; row < rows.length; row += 2)
      position = bytes.writeUInt16LE(rows[row + 1] as number, bytes.writeInt32LE(rows[row] as number, position));
    context.journal.putBytes("history", bucketKey(state.nextSegment, bucket), bytes);
  }
  state.nextSegment++;
  state.firstUnindexed = end;
  state.unindexedKeys = end === state.nextChunk ? 0 : Math.max(0, state.unindexedKeys - keyCount);
  state.bytes += segmentBytes;
  log.stateChanged();
}

/** Those whose chunks have all been dropped. */
export function* dropSegments(log: HistoryLog): Reading<void> {
  const { state, context } = log;
  while (state.firstSegment < state.nextSegment) {
    yield* log.settle();
    const [header] = yield* log.readRecords([bucketKey(state.firstSegment, 0)]);
    if (header && header.readUIntLE(0, 6) + header.readUInt16LE(6) > state.firstChunk) return;
    for (let bucket = 0; bucket < BUCKETS; bucket++)
      context.journal.delete("history", bucketKey(state.firstSegment, bucket));
    state.firstSegment++;
    state.bytes -= header?.readUInt32LE(8) ?? 0;
    log.stateChanged();
    yield;
  }
}

/** The chunks that may mention one of these keys, in order. `state` is one that has been settled. */
function* chunksWith(log: HistoryLog, state: LogState, keys: ReadonlySet<number>): Reading<number[]> {
  const buckets = new Set([...keys].map(bucketOf));
  function* recordKeys(): Generator<string> {
    for (const segment of numbersFrom(state.firstSegment, state.nextSegment))
      for (const bucket of buckets) yield bucketKey(segment, bucket);
  }
  const found = new Set(keys.size === 0 ? [] : numbersFrom(state.firstUnindexed, state.nextChunk));
  for (const some of inGroups(recordKeys(), BUCKETS_PER_READ)) {
    for (const bytes of yield* log.readRecords(some)) {
      for (let position = HEADER_BYTES; bytes !== null && position < bytes.length; position += ROW_BYTES)
        if (keys.has(bytes.readUInt32LE(position)))
          found.add(bytes.readUIntLE(0, 6) + bytes.readUInt16LE(position + KEY_BYTES));
    }
    yield;
  }
  return [...found].sort((a, b) => a - b);
}

/** Shows `visit` the chunks that have one of these keys, until it returns false. */
export function* eachWith(
  log: HistoryLog,
  state: LogState,
  keys: ReadonlySet<number>,
  visit: Parameters<HistoryLog["each"]>[1],
): Reading<void> {
  const numbers = yield* chunksWith(log, state, keys);
  yield* log.each(numbers, (chunk) => !chunk.hasKey((key) => keys.has(key)) || visit(chunk));
}
