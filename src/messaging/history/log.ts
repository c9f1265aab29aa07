import type { Context } from "../context.ts";
import type { Flushable } from "../storage/journal.ts";
import type { Message } from "../storage/message.ts";
import type { PackUsage } from "../storage/pack-usage.ts";
import { encodeValue } from "../storage/records.ts";
import { ChunkWriter } from "./chunk-writer.ts";
import { Chunk, type Entry, type Hold } from "./entries.ts";
import type { Reading } from "./reading.ts";

/** All that a load reads of a history. These field names are part of the stored format. */
export interface LogState {
  firstChunk: number;
  /** The chunk that is being filled has this number less one. */
  nextChunk: number;
  firstSegment: number;
  nextSegment: number;
  /** Chunks from this one on are in no segment of the index. */
  firstUnindexed: number;
  unindexedKeys: number;
  /** Of the chunks, the index and the kept messages. */
  bytes: number;
  oldestAtMs: number;
  /** Every message in this pack or a later one has its name in the log. */
  firstNamedPack: number;
}

export const CHUNKS_PER_READ = 32;
const PAGES_PER_CHUNK = 8;
/** A chunk goes whole, so it spans no more than this part of the retention. */
const CHUNKS_PER_RETENTION = 60;

/** A fragment's history as numbered chunks. A small chunk is written again by each commit until it is worth a row. */
export class HistoryLog implements Flushable {
  /** 0 while history is off. */
  retentionMs = 0;
  /** Counts changes to chunks that were complete, so that a reader can tell that what it has is stale. */
  changes = 0;
  private changedInCommit = 0;
  private open: ChunkWriter | null = null;
  /** Of the open chunk: what the state counts, and how much the commits have been told of. */
  private counted = { bytes: 0, keys: 0 };
  private announcedBytes = 0;
  private storedLength = 0;

  constructor(
    readonly context: Context,
    private readonly usage: PackUsage,
    readonly state: LogState,
    private readonly grew: () => void,
  ) {}

  get isEmpty(): boolean {
    return this.state.firstChunk === this.state.nextChunk;
  }

  get firstOpenChunk(): number {
    return this.state.nextChunk - Number(this.open !== null);
  }

  /** For the next entry. It is stored only after `storeSoon`. */
  writer(nowMs: number): ChunkWriter {
    const { open } = this;
    if (open !== null) {
      const { pageBytes, rows } = this.context.budget.limits;
      // A chunk is dropped in one step, which changes a row for each pack that it holds.
      const isFull = open.length >= PAGES_PER_CHUNK * pageBytes || open.holdCount >= rows;
      if (!isFull && nowMs - open.firstAtMs <= this.retentionMs / CHUNKS_PER_RETENTION) {
        open.lastAtMs = nowMs;
        return open;
      }
      this.close();
    }
    if (this.isEmpty) this.state.oldestAtMs = nowMs;
    this.state.nextChunk++;
    this.open = new ChunkWriter(nowMs);
    return this.open;
  }

  /** Puts the entries so far into the open commit. */
  storeSoon(): void {
    const length = this.open?.length ?? 0;
    if (length === this.announcedBytes) return;
    this.context.host.wrote(length - this.announcedBytes);
    if (this.announcedBytes === this.storedLength) this.context.journal.flushLater(this);
    this.announcedBytes = length;
  }

  stateChanged(): void {
    this.context.journal.flushLater(this);
  }

  flush(): void {
    const { journal, budget } = this.context;
    this.storeOpen();
    if ((this.open?.length ?? 0) >= budget.limits.pageBytes / 2) this.forgetOpen();
    journal.putCounted("historyState", "", encodeValue(this.state));
    this.grew();
  }

  /** Nothing more is added to the chunks so far. */
  close(): void {
    if (this.open === null) return;
    this.storeSoon();
    this.storeOpen();
    this.forgetOpen();
    this.stateChanged();
  }

  /** The packs of a kept message stay for as long as its entry does. */
  hold({ body, patches }: Message, sign: 1 | -1): void {
    this.keep(body, sign);
    for (const patch of patches) this.keep(patch, sign);
  }

  /** Waits until the store has every entry so far, and gives the state as it was. */
  *settle(): Reading<LogState> {
    const { commits } = this.context;
    this.storeSoon();
    const [state, commit] = [{ ...this.state }, commits.written];
    while (commits.durable < commit) yield { kind: "commit" };
    return state;
  }

  *readRecords(keys: readonly string[]): Reading<ReadonlyArray<Buffer | null>> {
    for (;;) {
      const { changes, changedInCommit: writtenInCommit } = this;
      let values = null as ReadonlyArray<Buffer | null> | null;
      const supply = (read: ReadonlyArray<Buffer | null>): void => {
        values = read;
      };
      yield { kind: "records", recordKind: "history", keys, writtenInCommit, supply };
      if (values === null || changes !== this.changes) continue;
      for (const value of values) this.context.budget.bytes += value?.length ?? 0;
      return values;
    }
  }

  /** Those of them that have not been dropped, as they now are. They must have been settled. */
  *read(numbers: readonly number[]): Reading<Chunk[]> {
    const values = yield* this.readRecords(numbers.map(chunkKey));
    return numbers.flatMap((number, position) => {
      const bytes = values[position];
      return bytes && number >= this.state.firstChunk ? [new Chunk(number, bytes)] : [];
    });
  }

  /** Shows `visit` each chunk in turn, until it returns false. Others run in between. */
  *each(numbers: Iterable<number>, visit: (chunk: Chunk) => unknown, perRead = CHUNKS_PER_READ): Reading<void> {
    for (const some of inGroups(numbers, perRead)) {
      let left = some;
      while (left.length > 0) {
        const chunks = yield* this.read(left);
        const { changes } = this;
        left = [];
        for (const [position, chunk] of chunks.entries()) {
          if (changes !== this.changes) {
            left = chunks.slice(position).map(({ number }) => number);
            break;
          }
          if (chunk.number >= this.state.firstChunk && visit(chunk) === false) return;
          yield;
        }
      }
    }
  }

  /** Work on entries counts toward the step, as work on rows does. */
  entriesOf(chunk: Chunk): Entry[] {
    const entries = chunk.entries();
    this.context.budget.rows += entries.length >> 2;
    return entries;
  }

  /** Takes some entries out of a complete chunk, and gives them. */
  erase(chunk: Chunk, isErased: (entry: Entry) => boolean): Entry[] {
    const entries = this.entriesOf(chunk);
    const erased = entries.filter(isErased);
    if (erased.length === 0) return erased;
    const writer = new ChunkWriter(chunk.firstAtMs, chunk.lastAtMs);
    for (const entry of entries) {
      const isGone = isErased(entry);
      writer.copy(isGone ? { form: "erased" } : entry);
      if (isGone && entry.form === "kept") this.hold(entry.message, -1);
    }
    const bytes = writer.toBytes(chunk.nextPack);
    this.context.journal.putBytes("history", chunkKey(chunk.number), bytes);
    this.state.bytes += bytes.length - chunk.bytes.length;
    this.changes++;
    this.changedInCommit = this.context.commits.open;
    this.stateChanged();
    return erased;
  }

  /** It must be complete, and the first that the store has. */
  drop(chunk: Chunk): void {
    const { state } = this;
    for (const hold of chunk.holds) this.keep(hold, -1);
    this.context.budget.rows += chunk.holds.length;
    this.context.journal.delete("history", chunkKey(chunk.number));
    state.firstChunk = chunk.number + 1;
    state.bytes -= chunk.bytes.length;
    state.oldestAtMs = chunk.lastAtMs;
    state.firstNamedPack = Math.max(state.firstNamedPack, chunk.nextPack);
    if (chunk.number >= state.firstUnindexed) {
      state.firstUnindexed = state.firstChunk;
      state.unindexedKeys = Math.max(0, state.unindexedKeys - chunk.keyCount);
    }
    this.stateChanged();
  }

  private keep({ pack, length }: Hold, sign: 1 | -1): void {
    this.usage.keep(pack, sign * length);
    this.state.bytes += sign * length;
  }

  private storeOpen(): void {
    const { open, state } = this;
    if (open === null || open.length === this.storedLength) return;
    const bytes = open.toBytes(this.usage.nextId);
    this.context.journal.putCounted("history", chunkKey(state.nextChunk - 1), bytes);
    state.bytes += bytes.length - this.counted.bytes;
    state.unindexedKeys += open.keys.size - this.counted.keys;
    this.counted = { bytes: bytes.length, keys: open.keys.size };
    this.announcedBytes = this.storedLength = open.length;
  }

  private forgetOpen(): void {
    this.open = null;
    this.counted = { bytes: 0, keys: 0 };
    this.announcedBytes = this.storedLength = 0;
  }
}

function chunkKey(number: number): string {
  return `chunk/${number}`;
}

export function* numbersFrom(first: number, end: number): Generator<number> {
  for (let number = first; number < end; number++) yield number;
}

export function* inGroups<Item>(items: Iterable<Item>, size: number): Generator<Item[]> {
  let group: Item[] = [];
  for (const item of items) {
    if (group.push(item) < size) continue;
    yield group;
    group = [];
  }
  if (group.length > 0) yield group;
}
