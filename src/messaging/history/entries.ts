/** The entries of a history, and the chunks that hold them. docs/format.md has the layout. */

import { EVENT_KINDS } from "../../model/history.ts";
import { FieldReader } from "../storage/fields.ts";
import type { Message } from "../storage/message.ts";
import { readMessage, readSlice } from "../storage/message-fields.ts";
import type { Slice } from "../storage/pack.ts";
import { KEY_BYTES } from "./keys.ts";

/**
 * Their order is part of the stored format. A message is `taken` when the entity that it was forwarded to has it. A delivery
 * is `reported` by a gateway to the next owner, who cannot tell whether its own event was stored.
 */
export const ENTRY_KINDS = ["taken", ...EVENT_KINDS, "reported"] as const;

export type EntryKind = (typeof ENTRY_KINDS)[number];

/** The first number of an entry. */
export const FORM = { erased: 0, name: 1, stored: 2, kept: 3, unstored: 4 } as const;
/** Added to it if the event is left out, being the last one again with the next sequence number. */
export const FOLLOWS = 8;

/** So many bytes of a pack are kept. */
export interface Hold {
  readonly pack: number;
  length: number;
}

export interface Ids {
  readonly messageId: string;
  readonly correlationId: string | null;
}

/** Where a message's bytes are, which is how most entries say what they are about. */
export type BodyPlace = Pick<Slice, "pack" | "offset">;

export interface Happening {
  readonly kind: EntryKind;
  readonly atMs: number;
  /** The queue's id, a space, and its path. */
  readonly queue: string;
  /** Its place in the stored order of sub-queues. */
  readonly subQueue: number;
  readonly hops: number;
  readonly sequence: number;
  readonly detail: string;
  readonly amount: number;
}

export type Entry =
  /** It keeps the positions of those that follow. */
  | { readonly form: "erased" }
  /** Says which message some bytes are. */
  | { readonly form: "name"; readonly body: Slice; readonly ids: Ids }
  | { readonly form: "stored"; readonly event: Happening; readonly body: BodyPlace }
  /** The message has finished, and this holds its bytes. */
  | { readonly form: "kept"; readonly event: Happening; readonly body: BodyPlace; readonly message: Message }
  /** The message has no bytes in a pack, as a duplicate has not. */
  | { readonly form: "unstored"; readonly event: Happening; readonly ids: Ids };

export class Chunk {
  readonly firstAtMs: number;
  readonly lastAtMs: number;
  /** Packs from this one on have their names in later chunks. */
  readonly nextPack: number;
  /** Hashes of the ids and the packs that its entries mention. */
  private readonly keys: DataView;
  /** What its finished messages keep, so that dropping it need not read them. */
  readonly holds: Hold[] = [];
  private readonly entriesStart: number;

  constructor(
    readonly number: number,
    readonly bytes: Buffer,
  ) {
    const fields = new FieldReader().at(bytes, 0);
    this.firstAtMs = fields.number();
    this.lastAtMs = fields.number();
    this.nextPack = fields.number();
    for (let left = fields.number(); left > 0; left--)
      this.holds.push({ pack: fields.number(), length: fields.number() });
    const keyBytes = KEY_BYTES * fields.number();
    this.keys = new DataView(bytes.buffer, bytes.byteOffset + fields.position, keyBytes);
    this.entriesStart = fields.position + keyBytes;
  }

  get keyCount(): number {
    return this.keys.byteLength / KEY_BYTES;
  }

  keyAt(position: number): number {
    return this.keys.getUint32(KEY_BYTES * position, true);
  }

  hasKey(isWanted: (key: number) => boolean): boolean {
    for (let position = 0; position < this.keyCount; position++) if (isWanted(this.keyAt(position))) return true;
    return false;
  }

  entries(): Entry[] {
    const fields = new FieldReader().at(this.bytes, this.entriesStart);
    const texts = [""];
    const shared = (): string => {
      const position = fields.number();
      if (position === texts.length) texts.push(fields.text());
      return texts[position] as string;
    };
    const ids = (): Ids => ({ messageId: fields.text(), correlationId: fields.text() || null });
    const readHappening = (): Happening => ({
      kind: ENTRY_KINDS[fields.number()] as EntryKind,
      atMs: this.firstAtMs + fields.number(),
      queue: shared(),
      subQueue: fields.number(),
      hops: fields.number(),
      sequence: fields.number(),
      detail: shared(),
      amount: fields.number(),
    });
    const entries: Entry[] = [];
    let last: Happening | null = null;
    while (fields.position < this.bytes.length) {
      const first = fields.number();
      const form = first % FOLLOWS;
      const happening = (): Happening => {
        last = first >= FOLLOWS && last !== null ? { ...last, sequence: last.sequence + 1 } : readHappening();
        return last;
      };
      if (form === FORM.erased) entries.push({ form: "erased" });
      else if (form === FORM.name) entries.push({ form: "name", body: readSlice(fields), ids: ids() });
      else if (form === FORM.unstored) entries.push({ form: "unstored", event: happening(), ids: ids() });
      else if (form === FORM.stored)
        entries.push({ form: "stored", event: happening(), body: { pack: fields.number(), offset: fields.number() } });
      else {
        const event = happening();
        const message = readMessage(fields, event.sequence);
        entries.push({ form: "kept", event, body: message.body, message });
      }
    }
    return entries;
  }
}

export function placeKey({ pack, offset }: BodyPlace): string {
  return `${pack}/${offset}`;
}

export function queueLabel(id: string, path: string): string {
  return `${id} ${path}`;
}

export function pathIn(label: string): string {
  return label.slice(label.indexOf(" ") + 1);
}
