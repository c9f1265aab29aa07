import { byteAt, uint32At } from "./codec/scan.ts";
import { Validator } from "./codec/validate.ts";
import { Writer } from "./codec/writer.ts";
import { Condition, ProtocolError } from "./errors.ts";
import { Fields } from "./fields.ts";
import { CONNECTION_LIMITS } from "./limits.ts";

/** The length of a protocol header, and of a frame's fixed header. */
export const HEADER_BYTES = 8;

export const FrameType = { amqp: 0, sasl: 1 } as const;

export interface Frame {
  readonly type: number;
  readonly channel: number;
  readonly size: number;
  /** Null in a heartbeat. A transfer's payload runs from the end of these fields to `end`. */
  readonly fields: Fields | null;
  readonly end: number;
}

/** Cuts a stream into frames (section 2.3). Only a frame that straddles two chunks is copied. */
export class FrameReader {
  consumedBytes = 0;
  private readonly chunks: Buffer[] = [];
  private offset = 0;
  private readonly straddling = new Writer();

  push(chunk: Buffer): void {
    this.chunks.push(chunk);
  }

  nextProtocolHeader(): Buffer | null {
    return this.gather(HEADER_BYTES) ? this.straddling.take() : null;
  }

  nextFrame(): Frame | null {
    const chunk = this.chunks[0];
    const start = this.offset;
    if (chunk !== undefined && this.straddling.length === 0 && start + HEADER_BYTES <= chunk.length) {
      const size = frameSize(chunk, start);
      if (start + size <= chunk.length) {
        this.advance(chunk, size);
        return parseFrame(chunk, start, size);
      }
    }
    if (!this.gather(HEADER_BYTES)) return null;
    const size = frameSize(this.straddling.buffer, 0);
    return this.gather(size) ? parseFrame(this.straddling.take(), 0, size) : null;
  }

  private gather(wantedBytes: number): boolean {
    while (this.straddling.length < wantedBytes) {
      const chunk = this.chunks[0];
      if (chunk === undefined) return false;
      const count = Math.min(wantedBytes - this.straddling.length, chunk.length - this.offset);
      this.straddling.raw(chunk, this.offset, this.offset + count);
      this.advance(chunk, count);
    }
    return true;
  }

  private advance(chunk: Buffer, count: number): void {
    this.consumedBytes += count;
    this.offset += count;
    if (this.offset < chunk.length) return;
    this.chunks.shift();
    this.offset = 0;
  }
}

function frameSize(bytes: Buffer, start: number): number {
  const size = uint32At(bytes, start);
  if (size >= HEADER_BYTES && size <= CONNECTION_LIMITS.frameBytes) return size;
  const description = `A frame claims ${size} bytes; frames have ${HEADER_BYTES} to ${CONNECTION_LIMITS.frameBytes}.`;
  throw new ProtocolError(Condition.framingError, description);
}

function parseFrame(bytes: Buffer, start: number, size: number): Frame {
  const end = start + size;
  const body = start + byteAt(bytes, start + 4) * 4;
  if (body < start + HEADER_BYTES || body > end) {
    throw new ProtocolError(Condition.framingError, "The data offset of a frame lies outside it.");
  }
  if (body < end) new Validator(bytes).value(body, end);
  const channel = (byteAt(bytes, start + 6) << 8) | byteAt(bytes, start + 7);
  return { type: byteAt(bytes, start + 5), channel, size, fields: body < end ? new Fields(bytes, body) : null, end };
}
