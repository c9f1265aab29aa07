import { mapParts, TURN_BYTES } from "./frames.ts";
import type { PeerMessage } from "./messages.ts";

export const SMALLEST_ATTACHMENT_BYTES = 32 * 1024;

export interface Piece {
  readonly attachmentBytes: number;
  readonly bytes: Buffer;
}

/** The large buffers within some plain data. They travel in pieces, ahead of the message that names them. */
export class Attachments {
  private readonly attachments = new Map<object, number>();
  readonly pieces: Iterator<Piece>;

  constructor(
    readonly id: number,
    content: unknown,
  ) {
    const buffers = [...collect(content, new Set())];
    for (const [index, buffer] of buffers.entries()) this.attachments.set(buffer, index);
    this.pieces = piecesOf(buffers);
  }

  get isEmpty(): boolean {
    return this.attachments.size === 0;
  }

  /** The message with a name in the place of each attachment. */
  strip(message: PeerMessage): unknown {
    return mapParts(message, (part) => {
      const $attachment = this.attachments.get(part);
      return $attachment === undefined ? null : { $attachment };
    });
  }
}

function collect(value: unknown, found: Set<Buffer>): Set<Buffer> {
  if (typeof value !== "object" || value === null) return found;
  if (!ArrayBuffer.isView(value)) for (const part of Object.values(value)) collect(part, found);
  else if (Buffer.isBuffer(value) && value.length >= SMALLEST_ATTACHMENT_BYTES) found.add(value);
  return found;
}

function* piecesOf(attachments: readonly Buffer[]): Iterator<Piece> {
  for (const attachment of attachments) {
    for (let offset = 0; offset < attachment.length; offset += TURN_BYTES) {
      yield { attachmentBytes: attachment.length, bytes: attachment.subarray(offset, offset + TURN_BYTES) };
    }
  }
}
