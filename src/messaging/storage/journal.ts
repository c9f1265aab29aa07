import { noWrites, type Writes } from "../../model/writes.ts";
import { encodeValue, type RecordKind } from "./records.ts";

/** A row costs a commit about as much time as this many bytes do. */
const ROW_BYTES = 256;

/** A container numbers its commits. Whatever is changed now goes into the open one. */
export interface CommitProgress {
  readonly open: number;
  readonly durable: number;
  /** The last commit that holds a write. */
  readonly written: number;
  /** The open commit takes nothing more that can wait. */
  readonly isFull: boolean;
  /** It has room for another step of background work. */
  readonly hasRoomForStep: boolean;
}

/** State that changes many times between commits and is written once. */
export interface Flushable {
  flush(): void;
}

/** Collects a fragment's writes until the container commits them. Of two writes to one record the later stands. */
export class Journal {
  private writes = noWrites();
  private records = new Map<string, { kind: RecordKind; key: string; value: Buffer | null }>();
  private ids = new Map<string, number>();
  private readonly flushables = new Set<Flushable>();

  /** `wrote` hears of every write, with roughly the bytes that it adds to the commit. */
  constructor(private readonly wrote: (bytes: number) => void) {}

  put(kind: RecordKind, key: string, value: unknown): void {
    this.putBytes(kind, key, encodeValue(value));
  }

  /** For a flush, whose bytes were counted as the changes were made. */
  putCounted(kind: RecordKind, key: string, value: Buffer): void {
    this.records.set(`${kind}:${key}`, { kind, key, value });
  }

  putBytes(kind: RecordKind, key: string, value: Buffer | null): void {
    this.records.set(`${kind}:${key}`, { kind, key, value });
    this.wrote(ROW_BYTES + key.length + (value?.length ?? 0));
  }

  delete(kind: RecordKind, key: string): void {
    this.putBytes(kind, key, null);
  }

  /** The caller counts its bytes, which it may have gathered over some time. */
  putChunk(pack: number, chunk: number, bytes: Buffer): void {
    this.writes.putChunks.push({ pack, chunk, pieces: [bytes] });
    this.wrote(0);
  }

  deletePack(pack: number): void {
    this.writes.deletePacks.push(pack);
    this.wrote(0);
  }

  rememberId(id: string, seenAtMs: number): void {
    this.ids.set(id, seenAtMs);
    this.wrote(ROW_BYTES + id.length);
  }

  forgetIds(beforeMs: number): void {
    this.writes.forgetIdsBeforeMs = beforeMs;
    this.wrote(0);
  }

  /** Removes a commit's worth of what the fragment has stored and a load does not read. */
  shed(): void {
    this.writes.shed = true;
    this.wrote(0);
  }

  /** Removes all that the fragment has stored, or was about to. */
  drop(): void {
    this.take();
    this.writes.drop = true;
    this.wrote(0);
  }

  flushLater(state: Flushable): void {
    this.flushables.add(state);
    this.wrote(0);
  }

  take(): Writes {
    for (const state of this.flushables) {
      this.flushables.delete(state);
      state.flush();
    }
    const { writes } = this;
    for (const { kind, key, value } of this.records.values()) {
      if (value === null) writes.deleteRecords.push({ kind, key });
      else writes.putRecords.push({ kind, key, value });
    }
    for (const entry of this.ids) writes.rememberIds.push(entry);
    this.writes = noWrites();
    this.records = new Map();
    this.ids = new Map();
    return writes;
  }
}
