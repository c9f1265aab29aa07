import type { Readable, Writable } from "node:stream";
import { type FrameSocket, NO_BYTES } from "./websocket/frame-socket.ts";
import { OPCODE } from "./websocket/frames.ts";

/** Parts shorter than this are copied, so that a few waiting bytes do not each keep a whole chunk alive. */
const MAX_COPIED_BYTES = 1_024;

/** Sends a stream as one binary message. It pauses the stream when the socket is full: resume it in `onDrain`. */
export function sendAsMessage(body: Readable, socket: FrameSocket): void {
  const end = (): void => socket.send(OPCODE.binary, NO_BYTES, true);
  if (body.readableEnded) end();
  body.on("data", (chunk: Buffer) => {
    socket.send(OPCODE.binary, chunk, false);
    if (socket.congested) body.pause();
  });
  body.once("end", end).resume();
}

/** Writes what a socket delivered, and stops reading the socket until the target has room again. */
export function writePart(part: Buffer, socket: FrameSocket, target: Writable): void {
  if (part.length === 0) return;
  const wasFull = target.writableNeedDrain;
  if (target.write(part.length < MAX_COPIED_BYTES ? Buffer.from(part) : part) || wasFull) return;
  socket.pause();
  target.once("drain", () => socket.resume());
}
