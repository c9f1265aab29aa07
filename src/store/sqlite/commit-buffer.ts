/**
 * A commit's writes cross to the worker thread in one buffer. Every number is a double, and text and
 * bytes follow their length. The layout is not stored anywhere, and follows the fields of `ScopeWrites`.
 */

import { SpareBuffers } from "../../base/spare-buffers.ts";
import { chunkBytesOf, type ScopeWrites } from "../messaging-store.ts";

const NUMBER_BYTES = 8;
const MAX_BYTES_PER_CHARACTER = 3;
const MAX_SHARED_BUFFER_BYTES = 2 * 1024 * 1024;
const MAX_SHARED_BYTES = 8 * 1024 * 1024;

/**
 * V8 counts a transferred buffer as newly allocated each time it arrives, so ordinary commits use shared memory. That
 * it does not count at all, and so is slow to free: what is shared is bounded and kept for good, and the rest is moved.
 */
export class CommitEncoder {
  private readonly spares = new SpareBuffers(MAX_SHARED_BYTES, (bytes) => this.allocate(bytes));
  private sharedBytes = 0;
  private buffer: Buffer = Buffer.alloc(0);
  private offset = 0;

  encode(writes: readonly ScopeWrites[]): ArrayBufferLike {
    const memory = this.spares.take(sizeLimit(writes));
    this.buffer = Buffer.from(memory);
    this.offset = 0;
    this.number(writes.length);
    for (const scope of writes) this.scope(scope);
    return memory;
  }

  recycle(memory: ArrayBufferLike): void {
    if (memory instanceof SharedArrayBuffer) this.spares.giveBack(memory);
  }

  private allocate(bytes: number): ArrayBufferLike {
    if (bytes > MAX_SHARED_BUFFER_BYTES || this.sharedBytes + bytes > MAX_SHARED_BYTES) return new ArrayBuffer(bytes);
    this.sharedBytes += bytes;
    return new SharedArrayBuffer(bytes);
  }

  private scope(writes: ScopeWrites): void {
    this.text(writes.namespace);
    this.text(writes.fragment);
    this.number(Number(writes.drop));
    this.number(Number(writes.shed));
    this.number(writes.putChunks.length);
    for (const { pack, chunk, pieces } of writes.putChunks) {
      this.number(pack);
      this.number(chunk);
      this.bytes(pieces);
    }
    this.number(writes.deletePacks.length);
    for (const pack of writes.deletePacks) this.number(pack);
    this.number(writes.putRecords.length);
    for (const { kind, key, value } of writes.putRecords) {
      this.text(kind);
      this.text(key);
      this.bytes([value]);
    }
    this.number(writes.deleteRecords.length);
    for (const { kind, key } of writes.deleteRecords) {
      this.text(kind);
      this.text(key);
    }
    this.number(writes.forgetIdsBeforeMs ?? Number.NaN);
    this.number(writes.rememberIds.length);
    for (const [id, seenAtMs] of writes.rememberIds) {
      this.text(id);
      this.number(seenAtMs);
    }
  }

  private number(value: number): void {
    this.offset = this.buffer.writeDoubleLE(value, this.offset);
  }

  private text(value: string): void {
    const length = this.buffer.write(value, this.offset + NUMBER_BYTES);
    this.number(length);
    this.offset += length;
  }

  private bytes(pieces: readonly Buffer[]): void {
    const start = this.offset + NUMBER_BYTES;
    let end = start;
    for (const piece of pieces) {
      // `set` and `copy` move bytes into shared memory one at a time, and `fill` all at once.
      if (piece.length > 0) this.buffer.fill(piece, end, end + piece.length);
      end += piece.length;
    }
    this.number(end - start);
    this.offset = end;
  }
}

function sizeLimit(writes: readonly ScopeWrites[]): number {
  let numbers = 1;
  let characters = 0;
  let bytes = 0;
  for (const scope of writes) {
    numbers += 10 + scope.deletePacks.length + 3 * (scope.putChunks.length + scope.putRecords.length);
    numbers += 2 * (scope.deleteRecords.length + scope.rememberIds.length);
    characters += scope.namespace.length + scope.fragment.length;
    bytes += chunkBytesOf(scope.putChunks);
    for (const { kind, key, value } of scope.putRecords) {
      characters += kind.length + key.length;
      bytes += value.length;
    }
    for (const { kind, key } of scope.deleteRecords) characters += kind.length + key.length;
    for (const [id] of scope.rememberIds) characters += id.length;
  }
  return numbers * NUMBER_BYTES + characters * MAX_BYTES_PER_CHARACTER + bytes;
}

export class CommitReader {
  private readonly buffer: Buffer;
  private offset = 0;

  constructor(private readonly memory: ArrayBufferLike) {
    this.buffer = Buffer.from(memory);
  }

  number(): number {
    this.offset += NUMBER_BYTES;
    return this.buffer.readDoubleLE(this.offset - NUMBER_BYTES);
  }

  text(): string {
    const length = this.number();
    this.offset += length;
    return this.buffer.toString("utf8", this.offset - length, this.offset);
  }

  /** A view, not a copy. Text can be read this way too, as UTF-8. */
  bytes(): Uint8Array {
    const length = this.number();
    this.offset += length;
    return new Uint8Array(this.memory, this.offset - length, length);
  }
}
