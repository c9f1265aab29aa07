import type { FrameHandler, FrameSocket } from "./websocket/frame-socket.ts";
import { type MessageType, OPCODE } from "./websocket/frames.ts";

/** A sender joined to a listener. Nothing is held between them: when one stops reading, the other is not read. */
export class Channel {
  private ended = false;

  constructor(
    private readonly sender: FrameSocket,
    private readonly listener: FrameSocket,
    private readonly onEnded: () => void,
  ) {
    sender.start(new Direction(this, sender, listener), listener);
    listener.start(new Direction(this, listener, sender), sender);
  }

  /** Unasked pongs keep load balancers and the Java client from timing an idle channel out, and expose dead peers. */
  keepAlive(): void {
    if (!this.listener.heard) this.sender.sendHeartbeat(OPCODE.pong);
    if (!this.sender.heard) this.listener.sendHeartbeat(OPCODE.pong);
    this.sender.heard = false;
    this.listener.heard = false;
  }

  close(code: number, reason: string): void {
    this.end();
    this.sender.close(code, reason);
    this.listener.close(code, reason);
  }

  /** For a gateway that stops. A close frame would pass a broken transfer off as a whole one. */
  abort(): void {
    this.sender.abort();
    this.listener.abort();
  }

  onSideEnded(side: FrameSocket, other: FrameSocket): void {
    if (this.ended) return;
    this.end();
    // .NET reads any close frame as a clean end, so an abrupt loss is passed on as one.
    if (side.closeReceived) other.finish();
    else other.abort();
  }

  private end(): void {
    if (!this.ended) this.onEnded();
    this.ended = true;
  }
}

class Direction implements FrameHandler {
  constructor(
    private readonly channel: Channel,
    private readonly from: FrameSocket,
    private readonly to: FrameSocket,
  ) {}

  onPart(type: MessageType, part: Buffer, last: boolean): void {
    this.to.send(type, part, last);
    if (this.to.congested) this.from.pause();
  }

  onCloseFrame(payload: Buffer): void {
    this.to.sendCloseFrame(payload);
  }

  onDrain(): void {
    this.to.resume();
  }

  onEnd(): void {
    this.channel.onSideEnded(this.from, this.to);
  }
}
