import { Packr } from "msgpackr";
import { commandBytes, payloadBytes, pushBytes } from "../payload.ts";
import { FRAME_TYPES, HEADER_BYTES, laneOf, MAX_ATTACHED_BYTES, mapParts, WIRE_VERSION } from "./frames.ts";
import type { PeerMessage } from "./messages.ts";

/** What a batch aims for, what a piece is, and so about the longest that one lane keeps the others waiting. */
const TURN_BYTES = 256 * 1024;
const SMALLEST_ATTACHMENT_BYTES = 32 * 1024;
const ENVELOPE_BYTES = 128;

interface Queued {
  readonly message: PeerMessage;
  readonly bytes: number;
}

/** A lane that is sending a large message, and what waits behind it. */
interface Convoy {
  readonly frames: Iterator<Buffer[]>;
  readonly bytes: number;
  readonly followers: Queued[];
}

/** Turns messages into frames, only as fast as they are asked for. */
export class FrameWriter {
  private queuedBytes = 0;
  private readonly packr = new Packr({ sequential: true });
  private ready: Queued[] = [];
  private readonly convoys = new Map<number, Convoy>();
  private isConvoysTurn = false;

  add(message: PeerMessage): void {
    const bytes = ENVELOPE_BYTES + messageBytes(message);
    this.queuedBytes += bytes;
    this.enqueue({ message, bytes });
  }

  /** The next frame, in parts, or null if there is nothing to send. */
  next(): Buffer[] | null {
    this.isConvoysTurn = !this.isConvoysTurn;
    if (this.ready.length > 0 && (this.convoys.size === 0 || !this.isConvoysTurn)) return this.nextBatch();
    for (const [lane, convoy] of this.convoys) {
      const { done, value } = convoy.frames.next();
      // Entering it again puts it last, so that convoys take turns.
      this.convoys.delete(lane);
      if (!done) {
        this.convoys.set(lane, convoy);
        return value;
      }
      this.queuedBytes -= convoy.bytes;
      for (const follower of convoy.followers) this.enqueue(follower);
    }
    return this.ready.length > 0 ? this.nextBatch() : null;
  }

  private enqueue(queued: Queued): void {
    const { message, bytes } = queued;
    const lane = laneOf(message);
    const convoy = this.convoys.get(lane);
    if (convoy !== undefined) convoy.followers.push(queued);
    else if (bytes <= TURN_BYTES) this.ready.push(queued);
    else this.convoys.set(lane, { frames: this.framesOfLarge(lane, message), bytes, followers: [] });
  }

  private nextBatch(): Buffer[] {
    const messages: PeerMessage[] = [];
    let batchBytes = 0;
    for (const { message, bytes } of this.ready) {
      messages.push(message);
      batchBytes += bytes;
      if (batchBytes >= TURN_BYTES) break;
    }
    this.ready = this.ready.slice(messages.length);
    this.queuedBytes -= batchBytes;
    return frame(FRAME_TYPES.batch, [], this.packr.pack(messages));
  }

  private *framesOfLarge(lane: number, message: PeerMessage): Iterator<Buffer[]> {
    // What the lane sent before this message must not be overtaken by it.
    const lastAhead = this.ready.findLast((queued) => laneOf(queued.message) === lane);
    while (lastAhead !== undefined && this.ready.includes(lastAhead)) yield this.nextBatch();

    const attachments: Buffer[] = [];
    const stripped = mapParts(message, (part) =>
      Buffer.isBuffer(part) && part.length >= SMALLEST_ATTACHMENT_BYTES
        ? { $attachment: attachments.push(part) - 1 }
        : null,
    );
    for (const attachment of attachments) {
      for (let offset = 0; offset < attachment.length; offset += TURN_BYTES) {
        yield frame(FRAME_TYPES.piece, [lane, attachment.length], attachment.subarray(offset, offset + TURN_BYTES));
      }
    }
    yield frame(FRAME_TYPES.finale, [lane], this.packr.pack(stripped));
  }

  /** More than the other side would take means that it has stopped reading. */
  get isOverfull(): boolean {
    return this.queuedBytes > MAX_ATTACHED_BYTES;
  }
}

function messageBytes(message: PeerMessage): number {
  switch (message.kind) {
    case "command":
      return commandBytes(message.command);
    case "push":
      return pushBytes(message.messages);
    case "reply":
    case "answer":
      return message.result.ok ? payloadBytes(message.result.value) : 0;
    case "call":
      return payloadBytes(message.payload);
    default:
      return 0;
  }
}

function frame(type: number, fields: readonly number[], rest: Buffer): Buffer[] {
  const head = Buffer.allocUnsafe(HEADER_BYTES + 4 * fields.length);
  head.writeUInt8(WIRE_VERSION, 0);
  head.writeUInt8(type, 1);
  head.writeUInt32BE(4 * fields.length + rest.length, 2);
  for (const [index, field] of fields.entries()) head.writeUInt32BE(field, HEADER_BYTES + 4 * index);
  return [head, rest];
}
