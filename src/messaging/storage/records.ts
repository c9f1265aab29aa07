import { Packr } from "msgpackr";

/** The kinds of record that a container stores. docs/format.md gives the key and value of each. */
export type RecordKind =
  | "format"
  | "definition"
  | "subscription"
  | "rule"
  | "table"
  | "page"
  | "accessed"
  | "idle"
  | "messageLocks"
  | "sessionLocks"
  | "sessionState"
  | "history"
  | "historyState"
  | "stream"
  | "transfer"
  | "inbox"
  | "upload"
  | "tombstone"
  | "sender"
  | "generation"
  // Only format 1 has these.
  | "counter"
  | "run"
  | "gone"
  | "note"
  | "session";

export interface FragmentRecord {
  readonly kind: string;
  readonly key: string;
  readonly value: Buffer;
}

// Plain MessagePack, with none of the library's extensions, so that any reader of the standard can open a store.
const codec = new Packr({ useRecords: false, mapsAsObjects: true, variableMapSize: true, copyBuffers: true });

export function encodeValue(value: unknown): Buffer {
  return codec.pack(value);
}

/** The store has checked the bytes, and the kind of record fixes their shape. */
export function decodeValue<Value>(bytes: Buffer): Value {
  return codec.unpack(bytes) as Value;
}

/** The key of a record that belongs to a part of the fragment. The owner's id has no slash; the rest may. */
export function ownedKey(owner: string, rest: string | number): string {
  return `${owner}/${rest}`;
}

export function splitKey(key: string): [owner: string, rest: string] {
  const slash = key.indexOf("/");
  return slash < 0 ? [key, ""] : [key.slice(0, slash), key.slice(slash + 1)];
}

/** A fragment's records as they were loaded, by kind and by the part that owns them. */
export class LoadedRecords {
  private readonly byKind = new Map<string, Map<string, Map<string, Buffer>>>();

  constructor(records: readonly FragmentRecord[]) {
    for (const { kind, key, value } of records) {
      const [owner, rest] = splitKey(key);
      const owners = this.byKind.get(kind) ?? new Map<string, Map<string, Buffer>>();
      const owned = owners.get(owner) ?? new Map<string, Buffer>();
      this.byKind.set(kind, owners.set(owner, owned.set(rest, value)));
    }
  }

  owners(kind: RecordKind): Iterable<string> {
    return this.byKind.get(kind)?.keys() ?? [];
  }

  /** By the rest of their keys. */
  ownedBy(kind: RecordKind, owner: string): ReadonlyMap<string, Buffer> {
    return this.byKind.get(kind)?.get(owner) ?? new Map();
  }

  /** The decoded value of a record whose whole key is given. */
  value<Value>(kind: RecordKind, key: string): Value | undefined {
    const bytes = this.ownedBy(kind, key).get("");
    return bytes && decodeValue<Value>(bytes);
  }

  *values<Value>(kind: RecordKind): Generator<[key: string, value: Value]> {
    for (const key of this.owners(kind)) yield [key, this.value<Value>(kind, key) as Value];
  }
}
