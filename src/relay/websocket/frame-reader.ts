import {
  CLOSE_CODE,
  type ControlType,
  FINAL_BIT,
  LENGTH_IN_16_BITS,
  LENGTH_IN_64_BITS,
  MASK_BIT,
  MASK_BYTES,
  MAX_CONTROL_BYTES,
  type MessageType,
  OPCODE,
  ProtocolError,
} from "./frames.ts";
import { applyMask } from "./mask.ts";

export interface FrameSink {
  /** The next part of a message, as much as has arrived. It is empty only where the peer sent an empty frame. */
  onPart(type: MessageType, part: Buffer, last: boolean): void;
  onControl(type: ControlType, payload: Buffer): void;
}

const RESERVED_BITS = 0x70;
const MAX_HIGH_LENGTH_WORD = 2 ** 21 - 1;

/** Turns bytes into parts of messages. It unmasks in place, and holds back at most a header and a control frame. */
export class FrameReader {
  private held: Buffer | null = null;
  private messageType: MessageType | null = null;
  private unreadBytes = 0;
  private finalFrame = false;
  private maskKey = 0;
  private maskOffset = 0;

  constructor(
    private readonly masked: boolean,
    private readonly sink: FrameSink,
  ) {}

  /** Throws a ProtocolError, after which the reader is of no more use. */
  push(chunk: Buffer): void {
    const bytes = this.held ? Buffer.concat([this.held, chunk]) : chunk;
    this.held = null;
    let position = 0;
    while (position < bytes.length) {
      const next = this.unreadBytes > 0 ? this.readPayload(bytes, position) : this.readFrameStart(bytes, position);
      if (next === position) {
        // A copy, so that a few bytes do not keep a whole chunk alive.
        this.held = Buffer.from(bytes.subarray(position));
        return;
      }
      position = next;
    }
  }

  /** Gives the position after what it consumed, which is `start` if too little has arrived. */
  private readFrameStart(bytes: Buffer, start: number): number {
    if (bytes.length - start < 2) return start;
    const first = bytes[start] as number;
    const second = bytes[start + 1] as number;
    const opcode = first & 0x0f;
    const final = (first & FINAL_BIT) !== 0;
    const shortLength = second & 0x7f;
    if (first & RESERVED_BITS) throw new ProtocolError("A frame has reserved bits set, but no extension was agreed.");
    if (((second & MASK_BIT) !== 0) !== this.masked) throw new ProtocolError("Clients mask frames and servers do not.");

    const lengthBytes = shortLength === LENGTH_IN_64_BITS ? 8 : shortLength === LENGTH_IN_16_BITS ? 2 : 0;
    const payloadStart = start + 2 + lengthBytes + (this.masked ? MASK_BYTES : 0);
    if (payloadStart > bytes.length) return start;
    this.maskKey = this.masked ? bytes.readInt32BE(payloadStart - MASK_BYTES) : 0;
    this.maskOffset = 0;

    if (opcode === OPCODE.close || opcode === OPCODE.ping || opcode === OPCODE.pong) {
      if (!final || shortLength > MAX_CONTROL_BYTES) throw new ProtocolError("A control frame is split or too long.");
      const end = payloadStart + shortLength;
      if (end > bytes.length) return start;
      if (opcode === OPCODE.close && shortLength === 1) throw new ProtocolError("A close frame has half a code.");
      this.sink.onControl(opcode, this.unmasked(bytes, payloadStart, end));
      return end;
    }

    this.beginDataFrame(opcode);
    this.finalFrame = final;
    this.unreadBytes = lengthBytes === 0 ? shortLength : readLongLength(bytes, start + 2, lengthBytes);
    return this.unreadBytes === 0 ? this.readPayload(bytes, payloadStart) : payloadStart;
  }

  private beginDataFrame(opcode: number): void {
    if (opcode === OPCODE.text || opcode === OPCODE.binary) {
      if (this.messageType !== null) throw new ProtocolError("A message began before the previous one ended.");
      this.messageType = opcode;
    } else if (opcode !== OPCODE.continuation) {
      throw new ProtocolError(`Opcode ${opcode} is not known.`);
    } else if (this.messageType === null) {
      throw new ProtocolError("A continuation frame has no message to continue.");
    }
  }

  private readPayload(bytes: Buffer, start: number): number {
    const end = Math.min(bytes.length, start + this.unreadBytes);
    const type = this.messageType as MessageType;
    this.unreadBytes -= end - start;
    const last = this.finalFrame && this.unreadBytes === 0;
    if (last) this.messageType = null;
    this.sink.onPart(type, this.unmasked(bytes, start, end), last);
    return end;
  }

  private unmasked(bytes: Buffer, start: number, end: number): Buffer {
    const payload = bytes.subarray(start, end);
    if (this.maskKey !== 0) applyMask(payload, this.maskKey, this.maskOffset);
    this.maskOffset = (this.maskOffset + payload.length) & 3;
    return payload;
  }
}

function readLongLength(bytes: Buffer, position: number, lengthBytes: number): number {
  if (lengthBytes === 2) return bytes.readUInt16BE(position);
  const high = bytes.readUInt32BE(position);
  if (high > MAX_HIGH_LENGTH_WORD) throw new ProtocolError("A frame is longer than 2^53 bytes.", CLOSE_CODE.tooLarge);
  return high * 2 ** 32 + bytes.readUInt32BE(position + 4);
}
