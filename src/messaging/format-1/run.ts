import { FRAGMENT_STRIDE } from "../../model/partitioning.ts";
import { Message } from "../storage/message.ts";
import { decodeValue } from "../storage/records.ts";

// All numbers are little-endian and unsigned.
const HEADER = { packId: 0, packSize: 12, count: 16, bytes: 20 } as const;
const ENTRY = {
  sequence: 0,
  enqueuedAt: 6,
  deadline: 12,
  origin: 18,
  offset: 24,
  /** The fragment of the origin in the high four bits, and the hops in the low four. */
  route: 27,
  length: 28,
  bytes: 32,
} as const;

/** Format 1's view of one pack from one queue. */
export interface Run {
  readonly pack: number;
  readonly packSize: number;
  readonly lastSequence: number;
  /** Those that are not gone, as if nothing had happened to them since they arrived. */
  readonly messages: readonly Message[];
}

export function readRun(record: Buffer, goneBits: Buffer | null): Run {
  const pack = record.readUIntLE(HEADER.packId, 6);
  const packSize = record.readUInt32LE(HEADER.packSize);
  const count = record.readUInt32LE(HEADER.count);
  const entryAt = (slot: number): number => HEADER.bytes + slot * ENTRY.bytes;
  const trailer = record.subarray(entryAt(count));
  const sessionIds = trailer.length === 0 ? [] : decodeValue<Array<string | null>>(trailer);
  const messages: Message[] = [];
  for (let slot = 0; slot < count; slot++) {
    if ((goneBits?.[slot >> 3] ?? 0) & (1 << (slot & 7))) continue;
    const field = (offset: number, bytes: number): number => record.readUIntLE(entryAt(slot) + offset, bytes);
    const route = field(ENTRY.route, 1);
    const facts = {
      enqueuedAtMs: field(ENTRY.enqueuedAt, 6),
      expiresAtMs: field(ENTRY.deadline, 6),
      originSequence: (route >> 4) * FRAGMENT_STRIDE + field(ENTRY.origin, 6),
      hops: route & 0xf,
      sessionId: sessionIds[slot] ?? null,
    };
    const body = { pack, offset: field(ENTRY.offset, 3), length: field(ENTRY.length, 4), packBytes: packSize };
    messages.push(new Message(field(ENTRY.sequence, 6), facts, body));
  }
  return { pack, packSize, lastSequence: record.readUIntLE(entryAt(count - 1) + ENTRY.sequence, 6), messages };
}
