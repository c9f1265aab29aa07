import { type IdRanges, idRanges } from "../../message/index.ts";
import { FieldWriter } from "../storage/fields.ts";
import type { Message } from "../storage/message.ts";
import { writeMessage, writeSlice } from "../storage/message-fields.ts";
import type { Slice } from "../storage/pack.ts";
import {
  type BodyPlace,
  ENTRY_KINDS,
  type Entry,
  type EntryKind,
  FOLLOWS,
  FORM,
  type Happening,
  type Hold,
  type Ids,
} from "./entries.ts";
import { KEY_BYTES, keyOfBytes, keyOfId, keyOfPack } from "./keys.ts";

const KIND_NUMBERS = Object.fromEntries(ENTRY_KINDS.map((kind, number) => [kind, number])) as Record<EntryKind, number>;
/** About. */
const HOLD_BYTES = 6;
const HEADER = new FieldWriter();
const RANGES: IdRanges = { bytes: Buffer.alloc(0), start: 0, middle: 0, correlationStart: 0, end: 0 };

/** A chunk while entries are added to it. */
export class ChunkWriter {
  readonly keys = new Set<number>();
  private readonly fields = new FieldWriter();
  /** Paths, senders and the like are written once in a chunk. */
  private readonly texts = new Map([["", 0]]);
  private readonly holds: Hold[] = [];
  private lastPack = -1;
  private last: Happening | null = null;

  constructor(
    readonly firstAtMs: number,
    public lastAtMs = firstAtMs,
  ) {}

  get length(): number {
    return this.fields.length + KEY_BYTES * this.keys.size + HOLD_BYTES * this.holds.length;
  }

  get holdCount(): number {
    return this.holds.length;
  }

  name(body: Slice, source: Buffer | Ids): void {
    this.fields.number(FORM.name);
    writeSlice(body, this.fields);
    this.ids(source);
  }

  stored(event: Happening, { pack, offset }: BodyPlace): void {
    this.happening(FORM.stored, event);
    this.fields.number(pack);
    this.fields.number(offset);
    this.mention(pack);
  }

  kept(event: Happening, message: Message): void {
    this.happening(FORM.kept, event);
    writeMessage(message, this.fields);
    this.mention(message.body.pack);
    this.hold(message.body);
    for (const patch of message.patches) this.hold(patch);
  }

  unstored(event: Happening, source: Buffer | Ids): void {
    this.happening(FORM.unstored, event);
    this.ids(source);
  }

  copy(entry: Entry): void {
    if (entry.form === "erased") this.fields.number(FORM.erased);
    else if (entry.form === "name") this.name(entry.body, entry.ids);
    else if (entry.form === "stored") this.stored(entry.event, entry.body);
    else if (entry.form === "kept") this.kept(entry.event, entry.message);
    else this.unstored(entry.event, entry.ids);
  }

  toBytes(nextPack: number): Buffer {
    HEADER.length = 0;
    for (const value of [this.firstAtMs, this.lastAtMs, nextPack, this.holds.length]) HEADER.number(value);
    for (const { pack, length } of this.holds) {
      HEADER.number(pack);
      HEADER.number(length);
    }
    HEADER.number(this.keys.size);
    const bytes = Buffer.allocUnsafe(HEADER.length + KEY_BYTES * this.keys.size + this.fields.length);
    let position = HEADER.bytes.copy(bytes, 0, 0, HEADER.length);
    for (const key of this.keys) position = bytes.writeInt32LE(key, position);
    this.fields.bytes.copy(bytes, position, 0, this.fields.length);
    return bytes;
  }

  private happening(form: number, event: Happening): void {
    const { fields, last } = this;
    this.last = event;
    if (last !== null && follows(event, last)) {
      fields.number(form + FOLLOWS);
      return;
    }
    fields.number(form);
    fields.number(KIND_NUMBERS[event.kind]);
    fields.number(event.atMs - this.firstAtMs);
    this.shared(event.queue);
    fields.number(event.subQueue);
    fields.number(event.hops);
    fields.number(event.sequence);
    this.shared(event.detail);
    fields.number(event.amount);
  }

  private shared(text: string): void {
    const known = text === "" ? 0 : this.texts.get(text);
    this.fields.number(known ?? this.texts.size);
    if (known !== undefined) return;
    this.texts.set(text, this.texts.size);
    this.fields.text(text);
  }

  private hold({ pack, length }: Slice): void {
    const last = this.holds.at(-1);
    if (last?.pack === pack) last.length += length;
    else this.holds.push({ pack, length });
  }

  private mention(pack: number): void {
    if (pack !== this.lastPack) this.keys.add(keyOfPack(pack) | 0);
    this.lastPack = pack;
  }

  /** From a message, they are copied without being made into strings. */
  private ids(source: Buffer | Ids): void {
    if (Buffer.isBuffer(source)) {
      const { bytes, start, middle, correlationStart, end } = idRanges(source, RANGES);
      this.id(bytes, start, middle);
      this.id(bytes, correlationStart, end);
      return;
    }
    for (const id of [source.messageId, source.correlationId ?? ""]) {
      this.fields.text(id);
      if (id !== "") this.keys.add(keyOfId(id) | 0);
    }
  }

  private id(source: Buffer, start: number, end: number): void {
    const { fields } = this;
    fields.number(end - start);
    if (end === start) return;
    const bytes = fields.withRoom(end - start);
    let { length } = fields;
    for (let position = start; position < end; position++) bytes[length++] = source[position] as number;
    fields.length = length;
    // Signed, it is a small integer, which a set holds without allocating.
    this.keys.add(keyOfBytes(source, start, end) | 0);
  }
}

function follows(event: Happening, last: Happening): boolean {
  return (
    event.sequence === last.sequence + 1 &&
    event.kind === last.kind &&
    event.atMs === last.atMs &&
    event.queue === last.queue &&
    event.subQueue === last.subQueue &&
    event.hops === last.hops &&
    event.detail === last.detail &&
    event.amount === last.amount
  );
}
