import { MessageChannel, type MessagePort } from "node:worker_threads";

/** A smaller chunk costs the collector less than freeing it would cost us. */
const MIN_FREED_BYTES = 16_384;

let closedPort: MessagePort | null = null;

/** Whether a chunk is large, and shares its memory with no other. */
export function isWorthFreeing(chunk: Buffer): boolean {
  return chunk.length >= MIN_FREED_BYTES && chunk.length === chunk.buffer.byteLength;
}

/**
 * Frees chunks that were read from a socket. No write that refers to them may be under way.
 *
 * Node allocates for every read. Left to the collector, that memory goes back to the system in bulk and each page of
 * the next reads faults anew, which costs more than relaying does. Freed at once, the same blocks are used again.
 */
export function freeChunks(chunks: readonly Buffer[]): void {
  if (closedPort === null) {
    closedPort = new MessageChannel().port1;
    closedPort.close();
  }
  // Node 20 has no `ArrayBuffer.transfer`, but what is transferred to a closed port is detached and dropped.
  closedPort.postMessage(
    null,
    chunks.map(({ buffer }) => buffer as ArrayBuffer),
  );
}
