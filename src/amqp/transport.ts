import { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { Condition, ProtocolError } from "./errors.ts";
import { FrameReader } from "./frame-reader.ts";
import { FrameWriter } from "./frame-writer.ts";
import { ConnectionShare, type InputShares } from "./input-shares.ts";
import { CONNECTION_LIMITS } from "./limits.ts";
import type { Scheduler } from "./scheduler.ts";

export interface TransportListener {
  /** Takes one header or frame from the reader and returns its size, or 0 if none is complete. */
  readNext(reader: FrameReader): number;
  failed(error: unknown): void;
  disconnected(): void;
}

/**
 * A connection's byte stream. It writes once in each turn of the event loop, reads only its share of each turn, and
 * stops reading while too much is waiting in either direction.
 */
export class Transport {
  readonly frames: FrameWriter;
  readonly share: ConnectionShare;
  /** Deliveries sent on any session and not yet settled. */
  unsettledCount = 0;
  /**
   * For a peer that leaves Nagle's algorithm on. After a frame that needs no answer, its next waits for TCP's
   * acknowledgement, which the kernel holds back for 40 ms. An empty frame carries that at once.
   */
  acknowledgesAtOnce = false;
  /**
   * For Microsoft.Azure.Amqp. If a delivery is settled before the thread that sent it has moved on, that thread calls it
   * accepted, whatever the answer was. So any other outcome is stated once without settling, which the library heeds.
   */
  statesOutcomesFirst = false;
  lastHeardAtMs: number;
  private discardedBytes = 0;
  private readonly reader = new FrameReader();
  private readonly writableWaiters = new Set<() => void>();
  private state: "open" | "suspended" | "ended" = "open";
  private isTurnEndScheduled = false;
  private isReading = false;
  private isOutputHeld = false;
  private hasHeardSinceWriting = false;
  private costThisTurnBytes = 0;
  private unansweredBytes = 0;
  private whenAllAnswered: (() => void) | null = null;
  /** What the stream had yet to write when we last looked. */
  private streamBacklogBytes = 0;

  constructor(
    private readonly stream: Duplex,
    private readonly scheduler: Scheduler,
    shares: InputShares,
    private readonly listener: TransportListener,
  ) {
    this.share = new ConnectionShare(shares);
    this.lastHeardAtMs = scheduler.steadyClock.nowMs();
    this.frames = new FrameWriter({
      started: () => this.scheduleTurnEnd(),
      oversized: () =>
        scheduler.defer(() =>
          listener.failed(new ProtocolError(Condition.frameSizeTooSmall, "An answer does not fit the max-frame-size.")),
        ),
    });
    stream.on("data", (chunk: Buffer) => this.receive(chunk));
    stream.on("error", () => stream.destroy());
    stream.once("end", () => this.scheduleTurnEnd());
    stream.once("close", () => this.scheduleTurnEnd());
    stream.resume();
    if (stream.destroyed) this.scheduleTurnEnd();
  }

  get hasRoomForDeliveries(): boolean {
    return this.state !== "ended" && this.backlogBytes < CONNECTION_LIMITS.deliveryBacklogBytes;
  }

  get owesAnswers(): boolean {
    return this.unansweredBytes > 0;
  }

  whenWritable(callback: () => void): void {
    this.writableWaiters.add(callback);
    this.scheduleTurnEnd();
  }

  /** Counts work, in frames' worth, that the size of the frame which caused it does not show. */
  charge(frameCount: number): void {
    this.costThisTurnBytes += frameCount * CONNECTION_LIMITS.frameCostBytes;
  }

  /** The peer has asked for something. Each call is followed by one of `answered` with the same size. */
  awaitAnswer(sizeBytes: number): void {
    this.unansweredBytes += sizeBytes + CONNECTION_LIMITS.frameCostBytes;
    this.share.setUnanswered(this.unansweredBytes);
  }

  answered(sizeBytes: number): void {
    this.unansweredBytes -= sizeBytes + CONNECTION_LIMITS.frameCostBytes;
    this.share.setUnanswered(this.unansweredBytes);
    this.scheduleTurnEnd();
  }

  suspendReading(): void {
    if (this.state === "open") this.state = "suspended";
  }

  resumeReading(): void {
    if (this.state === "suspended" && this.whenAllAnswered === null) this.state = "open";
    this.scheduleTurnEnd();
  }

  /** Writes what is waiting. While held, nothing more is written before the end, though reading goes on. */
  holdOutput(isHeld: boolean): void {
    this.flush();
    this.isOutputHeld = isHeld;
    this.scheduleTurnEnd();
  }

  /** Reads no more, and calls back when all that was read has been answered. */
  quiesce(callback: () => void): void {
    this.suspendReading();
    this.whenAllAnswered = callback;
    this.scheduleTurnEnd();
  }

  /** Input is discarded for a while, because closing with unread input would reset the socket and lose our error. */
  end(): void {
    if (this.state === "ended") return;
    this.flush();
    this.state = "ended";
    this.share.close();
    if (this.stream.destroyed) return;
    const linger = this.scheduler.steadyClock.after(CONNECTION_LIMITS.lingerMs, () => this.stream.destroy());
    this.stream.once("close", () => linger.cancel());
    this.stream.end();
    this.stream.resume();
  }

  private get backlogBytes(): number {
    return this.frames.writer.length + this.streamBacklogBytes;
  }

  private get hasHungUp(): boolean {
    return this.stream.destroyed || this.stream.readableEnded;
  }

  private get mayRead(): boolean {
    return (
      this.state === "open" &&
      this.costThisTurnBytes < this.share.turnBytes &&
      (this.share.mayAskMore || (this.hasHungUp && this.unansweredBytes < CONNECTION_LIMITS.unansweredBytes)) &&
      this.backlogBytes < CONNECTION_LIMITS.answerBacklogBytes
    );
  }

  private receive(chunk: Buffer): void {
    if (this.state === "ended") {
      this.discardedBytes += chunk.length;
      if (this.discardedBytes > CONNECTION_LIMITS.unansweredBytes) this.stream.pause();
      return;
    }
    this.lastHeardAtMs = this.scheduler.steadyClock.nowMs();
    this.hasHeardSinceWriting = true;
    this.reader.push(chunk);
    this.read();
  }

  /** Returns whether it ran out of input, rather than being held back. */
  private read(): boolean {
    if (this.isReading) return false;
    this.isReading = true;
    this.share.setReading(true);
    let isExhausted = false;
    try {
      while (!isExhausted && this.mayRead) {
        const size = this.listener.readNext(this.reader);
        if (size === 0) isExhausted = true;
        else this.costThisTurnBytes += Math.max(size, CONNECTION_LIMITS.frameCostBytes);
      }
    } catch (error) {
      this.listener.failed(error);
    }
    this.isReading = false;
    if (this.costThisTurnBytes > 0) this.scheduleTurnEnd();
    else this.share.setReading(false);
    if (isExhausted) this.stream.resume();
    else if (this.state !== "ended") this.stream.pause();
    return isExhausted;
  }

  private readonly scheduleTurnEnd = (): void => {
    if (this.isTurnEndScheduled) return;
    this.isTurnEndScheduled = true;
    this.scheduler.defer(this.endTurn);
  };

  private readonly endTurn = (): void => {
    if (!this.isOutputHeld) {
      this.flush();
      if (this.acknowledgesAtOnce) this.acknowledge();
    }
    this.isTurnEndScheduled = false;
    if (this.state === "ended") return;
    this.costThisTurnBytes = 0;
    this.streamBacklogBytes = this.stream.writableLength;
    const isExhausted = this.read();
    // What a peer sent before it hung up still counts, such as the settlements of one that does not wait for answers.
    if (this.hasHungUp && (isExhausted || this.costThisTurnBytes === 0)) this.listener.disconnected();
    else if (this.unansweredBytes === 0 && this.whenAllAnswered !== null) this.whenAllAnswered();
    else if (this.writableWaiters.size > 0) this.wakeWriters();
  };

  /** Sessions take turns: one that is blocked again goes to the back. */
  private wakeWriters(): void {
    try {
      for (const waiter of [...this.writableWaiters]) {
        if (!this.hasRoomForDeliveries) break;
        this.writableWaiters.delete(waiter);
        waiter();
      }
    } catch (error) {
      this.listener.failed(error);
    }
  }

  private acknowledge(): void {
    if (!this.hasHeardSinceWriting || this.owesAnswers || this.hasHungUp || !this.hasRoomForDeliveries) return;
    this.frames.heartbeat();
    this.flush();
  }

  private flush(): void {
    const bytes = this.frames.take();
    if (bytes.length === 0 || !this.stream.writable) return;
    this.hasHeardSinceWriting = false;
    this.stream.write(bytes, (error) => this.written(bytes, error));
  }

  private written(bytes: Buffer, error?: Error | null): void {
    // Any other kind of stream may have passed the bytes on without copying them.
    if (!error && this.stream instanceof Socket) this.frames.writer.recycle(bytes);
    if (this.streamBacklogBytes > 0) this.scheduleTurnEnd();
  }
}
