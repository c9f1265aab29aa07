import type { Socket } from "node:net";
import type { Runtime } from "../../base/runtime.ts";
import type { Command } from "../../model/commands.ts";
import { FrameReader } from "./frame-reader.ts";
import { FrameWriter } from "./frame-writer.ts";
import { PeerProtocolError } from "./frames.ts";
import type { PeerMessage } from "./messages.ts";
import type { ConnectionListener, PeerConnection } from "./transport.ts";

/** What is written in one turn of the event loop, and the most that waits in the socket. */
const BURST_BYTES = 512 * 1024;
const CLOSE_WAIT_MS = 1_000;

/** A peer connection over a socket. What is sent in one turn of the event loop forms one batch. */
export class SocketConnection implements PeerConnection {
  private readonly writer = new FrameWriter();
  private listener: ConnectionListener;
  private isFlushDue = false;
  private isClosed = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly socket: Socket,
    listen: (connection: PeerConnection) => ConnectionListener,
  ) {
    this.listener = listen(this);
    const reader = new FrameReader((message) => {
      if (!this.isClosed) this.listener.message(message);
    }, this.writer);
    socket.setNoDelay(true);
    socket.on("data", (chunk: Buffer) => {
      if (this.isClosed) return;
      try {
        this.listener.heard();
        reader.push(chunk);
        if (this.writer.hasWork) this.flushSoon();
      } catch (error) {
        this.fail(error);
      }
    });
    socket.on("drain", () => this.flushSoon());
    socket.on("error", (error) => this.fail(error));
    socket.on("close", () => this.fail(new Error("The other node closed the connection.")));
  }

  send(message: PeerMessage): void {
    if (this.isClosed) return;
    this.writer.add(message);
    this.flushSoon();
  }

  sendAhead(command: Command, gone: () => void): void {
    if (this.isClosed) return;
    this.writer.addAhead(command, gone);
    this.flushSoon();
  }

  hasRoomToPush(messageBytes: number): boolean {
    return !this.isClosed && this.writer.hasRoomToPush(messageBytes);
  }

  redirect(listener: ConnectionListener): void {
    this.listener = listener;
  }

  close(): void {
    if (this.isClosed) return;
    this.flush();
    this.isClosed = true;
    closeSoon(this.runtime, this.socket);
  }

  private flushSoon(): void {
    if (this.isFlushDue) return;
    this.isFlushDue = true;
    this.runtime.defer(() => {
      this.isFlushDue = false;
      if (this.writer.isOverfull) this.fail(new PeerProtocolError("The other node is not reading what it is sent."));
      this.flush();
    });
  }

  /** Stopping short of the end leaves the socket over its high-water mark, so "drain" brings us back. */
  private flush(): void {
    if (this.isClosed) return;
    const { socket } = this;
    socket.cork();
    while (socket.writableLength < BURST_BYTES) {
      const frame = this.writer.next();
      if (frame === null) break;
      for (const part of frame) socket.write(part);
    }
    socket.uncork();
  }

  private fail(cause: unknown): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.socket.destroy();
    this.listener.closed(cause);
  }
}

/** Gives what has been written a moment to leave. */
export function closeSoon(runtime: Runtime, socket: Socket): void {
  if (socket.connecting || socket.destroyed) {
    socket.destroy();
    return;
  }
  const timer = runtime.steadyClock.after(CLOSE_WAIT_MS, () => socket.destroy());
  socket.once("close", () => timer.cancel());
  socket.end();
}
