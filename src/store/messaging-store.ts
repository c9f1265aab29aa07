import type { Claim } from "../model/broker-port.ts";
import type { ContainerMoves, Residence } from "./container-moves.ts";

/** Whose rows: one fragment of an entity, or, with both fields empty, the container itself. */
export interface Scope {
  readonly namespace: string;
  readonly fragment: string;
}

export function scopeNameOf({ namespace, fragment }: Scope): string {
  return `${namespace}\0${fragment}`;
}

/** A key can hold any text, NUL included. The broker alone knows what the values mean. */
export interface RecordKey {
  readonly kind: string;
  readonly key: string;
}

export interface StoredRecord extends RecordKey {
  readonly value: Buffer;
}

/** Records of these kinds grow with the backlog, so `load` leaves them out. The last four are format 1's. */
export const ON_DEMAND_RECORD_KINDS: readonly string[] = [
  "page",
  "sessionState",
  "history",
  "run",
  "gone",
  "note",
  "session",
];

/** The same as SQL. Both engines have an index of the other records, which is used only for just these words. */
export const IS_LOADED_SQL = `kind NOT IN (${ON_DEMAND_RECORD_KINDS.map((kind) => `'${kind}'`).join(", ")})`;

/** What one commit sheds of a scope, or one `readRange` gives, at most. A larger row goes by itself. */
export const BULK_LIMITS = { rows: 2_000, shedBytes: 512 * 1024, readBytes: 1024 * 1024 } as const;
export const MOST_IDS_FORGOTTEN = 4_000;

/** A pack is one chunk, numbered 0, unless it holds a single large message. A chunk is at most 1 MiB. */
export interface PackChunk {
  readonly pack: number;
  readonly chunk: number;
  /** To be stored end to end. The store must leave these buffers usable. */
  readonly pieces: readonly Buffer[];
}

/** One scope's share of a commit, applied in the order of these fields. No record key appears twice. */
export interface ScopeWrites extends Scope {
  /** Removes every pack, record and message id of the scope. */
  readonly drop: boolean;
  /** Removes some of its bulk, so that a later drop is small. */
  readonly shed: boolean;
  readonly putChunks: readonly PackChunk[];
  readonly deletePacks: readonly number[];
  readonly putRecords: readonly StoredRecord[];
  readonly deleteRecords: readonly RecordKey[];
  /** Removes the oldest of the message ids that were seen before this time, `MOST_IDS_FORGOTTEN` at most. */
  readonly forgetIdsBeforeMs: number | null;
  /** For duplicate detection. Each is distinct, and replaces any earlier entry for the id. */
  readonly rememberIds: ReadonlyArray<readonly [id: string, seenAtMs: number]>;
}

export function chunkBytesOf(chunks: readonly PackChunk[]): number {
  let bytes = 0;
  for (const { pieces } of chunks) for (const piece of pieces) bytes += piece.length;
  return bytes;
}

/** A commit lands only if the container's row still says all of this. It then raises the counter by one. */
export type Fence = Pick<Claim, "container" | "owner" | "epoch" | "commitCounter">;

export interface LoadedScope extends Scope {
  readonly records: readonly StoredRecord[];
  /** What is wrong, if one of them fails its checksum. It is then left out. */
  readonly damage?: string;
}

export interface Ownership {
  readonly container: number;
  /** Null if it was released or never claimed. */
  readonly owner: string | null;
  readonly epoch: number;
  readonly leaseExpired: boolean;
  readonly residence?: Residence | null;
}

/** Stored bytes fail their checksum, or something that must be there is missing. The message names the store. */
export class DamagedStoreError extends Error {
  override readonly name = "DamagedStoreError";
}

/** The state of some containers, and the only authority on who owns them. An owner is one broker process. */
export interface MessagingStore {
  readonly name: string;
  /** One process has the store to itself, so leases never run out and any claim succeeds. */
  readonly exclusive: boolean;
  /** Its disk is down to a reserve, which is kept for receiving and deleting. */
  readonly isFull: boolean;
  /** Its disk is full or soon will be, so history gives way. */
  readonly isShortOfRoom: boolean;
  /** An exclusive store is its unit's only one, and has none. */
  readonly moves?: ContainerMoves;

  /**
   * True once the store has this release's format. One in an earlier format is raised if that is allowed and no broker
   * of an earlier release has a lease on it. Until then no lease may be begun.
   */
  upgrade(isAllowed: boolean): Promise<boolean>;
  /** Starts a lease, or starts it afresh after it ran out. Containers held before that must be claimed again. */
  beginLease(owner: string, durationMs: number): Promise<void>;
  /** False if the lease had run out by the database's clock, or the store has begun a generation; it is then not renewed. */
  renewLease(owner: string, durationMs: number): Promise<boolean>;
  endLease(owner: string): Promise<void>;
  /**
   * Leaves a lease no more than `graceMs`, if the connection over which it was last begun or renewed has closed. Says
   * whether that is so. Its owner may still renew it.
   */
  shortenLeaseIfDisconnected(owner: string, graceMs: number): Promise<boolean>;
  /** The listener hears when the connection of this process's leases closes, so that others can shorten them. */
  onLeaseDisconnected(listener: () => void): void;
  /**
   * Raises the epoch if the container is new, released, ours, or its owner's lease has run out. Null otherwise, and unless
   * it is resident here after at least `leastMoves` moves.
   */
  claim(container: number, owner: string, leastMoves?: number): Promise<Claim | null>;
  /** Gives the container up if the claim still stands, leaving `handover` for the next epoch alone. */
  release(claim: Pick<Claim, "container" | "owner" | "epoch">, handover: Buffer | null): Promise<void>;
  /** Of every container that was ever claimed. */
  ownerships(): Promise<readonly Ownership[]>;

  /**
   * Resolves once synced. A rejection means that the outcome is unknown. One at a time for each container. The values of
   * records are copied before it returns, since their memory is used again.
   */
  commit(fence: Fence, writes: readonly ScopeWrites[]): Promise<"committed" | "fenced">;
  load(container: number): Promise<readonly LoadedScope[]>;
  /** The chunk of that number of each pack, or null if there is none. A buffer shares its memory with nothing larger. */
  readChunks(container: number, scope: Scope, packs: readonly number[], chunk: number): Promise<Array<Buffer | null>>;
  readRecords(container: number, scope: Scope, kind: string, keys: readonly string[]): Promise<Array<Buffer | null>>;
  /** The next records of a kind, in the order of their keys' bytes. None means that there are no more. */
  readRange(container: number, scope: Scope, kind: string, afterKey: string): Promise<readonly StoredRecord[]>;
  /** Whether the scope has a chunk, a message id or a record that is read on demand. */
  hasBulk(container: number, scope: Scope): Promise<boolean>;
  /** Those of the ids that are remembered, with when each was seen. */
  readIds(container: number, scope: Scope, ids: readonly string[]): Promise<ReadonlyMap<string, number>>;
  close(): Promise<void>;
}
