import { SpareBuffers } from "../../base/spare-buffers.ts";
import { FieldReader, FieldWriter } from "./fields.ts";
import { MutableSummary, NEVER, type Summary } from "./summary.ts";

/** All the keys of one table are numbers, or all are text. */
export type Key = number | string;

// A cell is its length (3 bytes), its tags (2), its flags (1), the times that the flags name (6 each), a key and fields.
const TAGS_AT = 3;
const FLAGS_AT = 5;
const TIMES_AT = 6;
const TIME_BYTES = 6;
const FLAGS = { expiry: 1, due: 2, oldest: 4, textKey: 8 } as const;
const LEAST_CAPACITY_BYTES = 256;
/** Pages come and go by the thousand, faster than the collector frees their memory. So that of this size is used again. */
const USUAL_CAPACITY_BYTES = 4_096;
const MOST_SPARE_BYTES = 4 * 1024 * 1024;
const NO_BYTES = Buffer.alloc(0);

// Nothing here waits, so one of each serves all pages.
const writer = new FieldWriter();
const reader = new FieldReader();
const summary = new MutableSummary();
const spares = new SpareBuffers(MOST_SPARE_BYTES, (bytes) => new ArrayBuffer(bytes));

/**
 * The contents of a page, in order of key. They stay as they are stored, and only what is asked for is decoded: a page
 * is mostly read and written for the sake of one row.
 */
export class Cells {
  private bytes: Buffer = NO_BYTES;
  private end = 0;
  private starts: number[] = [];
  /** Those that have been decoded. */
  private keys: Array<Key | undefined> = [];
  /** What `positionOf` last gave. */
  private recent = 0;

  static of(record: Buffer): Cells {
    const cells = new Cells();
    cells.bytes = allocate(record.length);
    cells.end = record.copy(cells.bytes);
    for (let start = 0; start < record.length; start += lengthAt(record, start)) cells.starts.push(start);
    cells.keys = new Array(cells.starts.length);
    return cells;
  }

  get count(): number {
    return this.starts.length;
  }

  get size(): number {
    return this.end - (this.starts[0] ?? this.end);
  }

  get memoryBytes(): number {
    return this.bytes.length + 16 * this.count;
  }

  keyAt(position: number): Key {
    let key = this.keys[position];
    if (key === undefined) {
      const start = this.starts[position] as number;
      const fields = reader.at(this.bytes, this.keyStart(start));
      key = (this.bytes[start + FLAGS_AT] as number) & FLAGS.textKey ? fields.text() : fields.number();
      this.keys[position] = key;
    }
    return key;
  }

  /** Valid until the next call on any page. */
  summaryAt(position: number): Summary {
    const { bytes } = this;
    const start = this.starts[position] as number;
    const flags = bytes[start + FLAGS_AT] as number;
    const dueAt = start + TIMES_AT + (flags & FLAGS.expiry ? TIME_BYTES : 0);
    const oldestAt = dueAt + (flags & FLAGS.due ? TIME_BYTES : 0);
    summary.tags = (bytes[start + TAGS_AT] as number) | ((bytes[start + TAGS_AT + 1] as number) << 8);
    summary.expiryMs = flags & FLAGS.expiry ? timeAt(bytes, start + TIMES_AT) : NEVER;
    summary.dueMs = flags & FLAGS.due ? timeAt(bytes, dueAt) : NEVER;
    summary.oldestMs = flags & FLAGS.oldest ? timeAt(bytes, oldestAt) : NEVER;
    return summary;
  }

  /** Valid until the next call on any page. */
  fieldsAt(position: number): FieldReader {
    const start = this.starts[position] as number;
    const keyOrLength = reader.at(this.bytes, this.keyStart(start)).number();
    if ((this.bytes[start + FLAGS_AT] as number) & FLAGS.textKey) reader.position += keyOrLength;
    return reader;
  }

  /** Where the first key stands that is not less than this one. */
  positionOf(key: Key): number {
    // Messages come, are read and go in order, so it is mostly the same position as before, or the next.
    let low = 0;
    let high = this.starts.length;
    const near = Math.min(this.recent, high);
    if (near > 0 && this.keyAt(near - 1) >= key) high = near - 1;
    else if (near + 1 < high && this.keyAt(near + 1) < key) low = near + 2;
    else {
      low = near;
      high = Math.min(near + 1, high);
    }
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.keyAt(middle) < key) low = middle + 1;
      else high = middle;
    }
    this.recent = low;
    return low;
  }

  holds(position: number, key: Key): boolean {
    return position < this.starts.length && this.keyAt(position) === key;
  }

  /** Begins a cell. Write its fields to the result, and then `insert` or `replace`. */
  static begin(key: Key, { tags, expiryMs, dueMs, oldestMs }: Summary): FieldWriter {
    writer.length = TIMES_AT;
    const flags = writeTime(expiryMs, FLAGS.expiry) | writeTime(dueMs, FLAGS.due) | writeTime(oldestMs, FLAGS.oldest);
    writer.bytes[TAGS_AT] = tags;
    writer.bytes[TAGS_AT + 1] = tags >> 8;
    writer.bytes[FLAGS_AT] = typeof key === "string" ? flags | FLAGS.textKey : flags;
    if (typeof key === "string") writer.text(key);
    else writer.number(key);
    return writer;
  }

  insert(position: number, key: Key): void {
    const start = this.resize(position, 0, writer.length);
    insertAt(this.starts, position, start);
    insertAt(this.keys, position, key);
    this.write(start);
  }

  replace(position: number, key: Key): void {
    this.keys[position] = key;
    this.write(this.resize(position, 1, writer.length));
  }

  remove(position: number): void {
    if (position > 0) this.resize(position, 1, 0);
    removeAt(this.starts, position);
    removeAt(this.keys, position);
  }

  /** Takes those from a position on into cells of their own. */
  splitOff(position: number): Cells {
    const cut = this.starts[position] as number;
    const rest = new Cells();
    rest.bytes = allocate(Math.max(this.end - cut, Math.min(this.bytes.length, USUAL_CAPACITY_BYTES)));
    rest.end = this.bytes.copy(rest.bytes, 0, cut, this.end);
    rest.starts = this.starts.splice(position).map((start) => start - cut);
    rest.keys = this.keys.splice(position);
    this.end = cut;
    return rest;
  }

  /** Valid until the next change. */
  toRecord(): Buffer {
    return this.bytes.subarray(this.end - this.size, this.end);
  }

  /** They must not be used again. */
  release(): void {
    recycle(this.bytes);
    this.bytes = NO_BYTES;
  }

  private keyStart(start: number): number {
    const flags = this.bytes[start + FLAGS_AT] as number;
    return start + TIMES_AT + TIME_BYTES * ((flags & 1) + ((flags >> 1) & 1) + ((flags >> 2) & 1));
  }

  /** Gives the place of so many cells at a position another length, and says where it starts. */
  private resize(position: number, count: number, length: number): number {
    const { starts } = this;
    const growth = length - ((starts[position + count] ?? this.end) - (starts[position] ?? this.end));
    if (this.end + growth > this.bytes.length) this.makeRoom(growth);
    const start = starts[position] ?? this.end;
    const next = starts[position + count];
    if (next !== undefined && growth !== 0) {
      this.bytes.copyWithin(next + growth, next, this.end);
      for (let later = position + count; later < starts.length; later++) (starts[later] as number) += growth;
    }
    this.end += growth;
    return start;
  }

  private makeRoom(growth: number): void {
    const { bytes, starts, size } = this;
    const first = this.end - size;
    if (size + growth > bytes.length) this.bytes = allocate(size + growth, 2 * bytes.length);
    this.end = bytes.copy(this.bytes, 0, first, this.end);
    for (let position = 0; position < starts.length; position++) (starts[position] as number) -= first;
    if (this.bytes !== bytes) recycle(bytes);
  }

  private write(start: number): void {
    const { bytes: cell, length } = writer;
    const { bytes } = this;
    cell[0] = length;
    cell[1] = length >> 8;
    cell[2] = length >> 16;
    // For so few bytes, this is faster than a call of `copy`.
    for (let offset = 0; offset < length; offset++) bytes[start + offset] = cell[offset] as number;
  }
}

/** Not from Node's pool, where one long-lived page would keep a whole slab alive. */
function allocate(leastBytes: number, wishedBytes = leastBytes): Buffer {
  const bytes = Math.max(leastBytes, LEAST_CAPACITY_BYTES, Math.min(wishedBytes, USUAL_CAPACITY_BYTES));
  const isUsual = bytes > USUAL_CAPACITY_BYTES / 4 && bytes <= USUAL_CAPACITY_BYTES;
  return isUsual ? Buffer.from(spares.take(USUAL_CAPACITY_BYTES)) : Buffer.allocUnsafeSlow(bytes);
}

function recycle(bytes: Buffer): void {
  if (bytes.length === USUAL_CAPACITY_BYTES) spares.giveBack(bytes.buffer);
}

function lengthAt(bytes: Buffer, start: number): number {
  return (bytes[start] as number) | ((bytes[start + 1] as number) << 8) | ((bytes[start + 2] as number) << 16);
}

function timeAt(bytes: Buffer, at: number): number {
  return lengthAt(bytes, at) + lengthAt(bytes, at + 3) * 0x100_0000;
}

/** Gives the flag, if there is a time. */
function writeTime(atMs: number, flag: number): number {
  if (atMs === NEVER) return 0;
  writer.length = writer.bytes.writeUIntLE(atMs, writer.length, TIME_BYTES);
  return flag;
}

// Most changes are at the ends, where these are several times as fast as `splice`.
export function insertAt<Item>(items: Item[], position: number, item: Item): void {
  if (position === items.length) items.push(item);
  else items.splice(position, 0, item);
}

export function removeAt<Item>(items: Item[], position: number): void {
  if (position === 0) items.shift();
  else items.splice(position, 1);
}
