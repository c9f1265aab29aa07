/**
 * The peer wire format. A frame is a version (1 byte), a type (1), the length of its body (4, big-endian) and the body.
 *
 * - A batch is a MessagePack array of messages. Record shapes are stated once on each connection.
 * - A piece is a lane (4), the length of an attachment (4) and the next bytes of that attachment.
 * - A finale is a lane (4) and one message, in which `{ $attachment: n }` stands for the lane's nth attachment.
 *
 * Each container has a lane. A large buffer travels as an attachment, in pieces, while other lanes overtake it.
 * A release must read a new version before any release writes it, so that neighbouring releases work together.
 */

import type { PeerMessage } from "./messages.ts";

export const WIRE_VERSION = 1;
export const HEADER_BYTES = 6;
export const FRAME_TYPES = { batch: 1, piece: 2, finale: 3 } as const;
export const MAX_FRAME_BYTES = 256 * 1024 * 1024;
/** Of all the attachments that one connection is receiving at a time. */
export const MAX_ATTACHED_BYTES = 1024 * 1024 * 1024;

/** Lane 0 is for messages about no container. */
export function laneOf(message: PeerMessage): number {
  return "container" in message ? message.container + 1 : 0;
}

export class PeerProtocolError extends Error {
  override readonly name = "PeerProtocolError";
}

/** A copy of plain data in which `replace` has had its say on each object. It gives null to leave one be. */
export function mapParts(value: unknown, replace: (part: object) => object | null): unknown {
  if (typeof value !== "object" || value === null) return value;
  const replacement = replace(value);
  if (replacement !== null) return replacement;
  if (Array.isArray(value)) return value.map((part) => mapParts(part, replace));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, mapParts(part, replace)]));
}
