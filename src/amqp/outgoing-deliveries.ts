import { SerialMap } from "../base/serial-map.ts";
import { Code } from "./codec/codes.ts";
import { Descriptor } from "./codec/descriptors.ts";
import type { Writer } from "./codec/writer.ts";
import { NO_STATE, type PeerOutcome, type PeerState } from "./delivery-state.ts";
import { Condition } from "./errors.ts";
import { CONNECTION_LIMITS } from "./limits.ts";
import type { Link } from "./link.ts";
import type { Transport } from "./transport.ts";

/** The fields of a transfer after `more`: rcv-settle-mode, state, resume, aborted and batchable. */
const TRANSFER_ENDING = Buffer.from([Code.null, Code.null, Code.false, Code.false, Code.false]);
const TRANSFER_FIELD_COUNT = 11;
/** Finding the oldest delivery is slow after many removals, so room is made for many at once. */
const EVICTION_COUNT = 1_000;

/** What sending uses of a link. */
export interface SendingLink extends Pick<Link, "attach" | "close" | "isDetaching"> {
  readonly sendsSettled: boolean;
  readonly peerMaxMessageBytes: number;
  readonly defaultOutcome: PeerOutcome | null;
  unsettledCount: number;
  resume(): void;
}

/** What sending uses of a delivery. */
export interface Transferable {
  readonly link: SendingLink;
  id: number;
  isBeingDecided: boolean;
  isSettled: boolean;
  writeTag(writer: Writer): void;
  writeMessage(writer: Writer): Buffer;
  decided(outcome: PeerOutcome, transactionId: Buffer | null): void;
  undelivered(): void;
  settle(state: null): void;
}

interface Unwritten {
  readonly delivery: Transferable;
  readonly parts: Buffer[];
}

/** The sending half of a session: its window, the transfers that it writes, and the deliveries not yet settled. */
export class OutgoingDeliveries {
  nextTransferId = 0;
  private nextDeliveryId = 0;
  /** Frames of two messages are never interleaved, since not every client can take that. */
  private unwritten: Unwritten | null = null;
  private readonly waitingLinks = new Set<SendingLink>();
  private readonly unsettled = new SerialMap<Transferable>();

  constructor(
    private readonly transport: Transport,
    private readonly channel: number,
    private peerWindow: number,
  ) {}

  isMidTransferOn(link: SendingLink): boolean {
    return this.unwritten?.delivery.link === link;
  }

  get isClear(): boolean {
    return this.unwritten === null && this.mayWriteFrame();
  }

  /** The peer's window counts from the transfer that it expects next. */
  setPeerWindow(nextIncomingId: number, window: number): void {
    this.peerWindow = window - Math.max(0, (this.nextTransferId - nextIncomingId) | 0);
    if (this.unwritten !== null || this.waitingLinks.size > 0) this.resume();
  }

  /** Resumes the link when the way is clear. */
  wake(link: SendingLink): void {
    this.waitingLinks.add(link);
    this.awaitSocket();
  }

  /** Links take turns: one that is blocked again goes to the back. */
  readonly resume = (): void => {
    const sending = this.unwritten?.delivery.link;
    this.writeUnwritten();
    // A drain is answered after the last frame of its link's message, even if that frame shut the window.
    if (sending !== undefined && this.unwritten === null && !this.isClear) sending.resume();
    for (const link of [...this.waitingLinks]) {
      if (!this.isClear) break;
      if (this.waitingLinks.delete(link)) link.resume();
    }
    if (this.unwritten !== null || this.waitingLinks.size > 0) this.awaitSocket();
  };

  transfer(delivery: Transferable): void {
    const { frames } = this.transport;
    const { writer } = frames;
    delivery.id = this.nextDeliveryId;
    if (!delivery.link.sendsSettled) this.makeRoom();

    const frame = this.beginTransfer(delivery);
    const payload = writer.length;
    const rest = delivery.writeMessage(writer);
    const sizeBytes = writer.length - payload + rest.length;
    if (sizeBytes > delivery.link.peerMaxMessageBytes) {
      writer.length = frame;
      refuseOversized(delivery, sizeBytes);
      return;
    }
    this.nextDeliveryId = (this.nextDeliveryId + 1) >>> 0;
    if (delivery.link.sendsSettled) delivery.isSettled = true;
    else this.remember(delivery);
    if (writer.length - frame + rest.length <= frames.maxFrameBytes) {
      writer.raw(rest);
      this.endTransfer(frame);
      return;
    }
    this.unwritten = { delivery, parts: [Buffer.from(writer.buffer.subarray(payload, writer.length)), rest] };
    writer.length = frame;
    this.writeUnwritten();
    if (this.unwritten !== null) this.awaitSocket();
  }

  /** The range may be far wider than the deliveries in it. */
  receiveDisposition(first: number, last: number, settled: boolean, state: PeerState): void {
    const span = (last - first) >>> 0;
    this.transport.charge(Math.min(span, this.unsettled.size));
    if (span < this.unsettled.size) {
      for (let step = 0; step <= span; step++) {
        const delivery = this.unsettled.get((first + step) >>> 0);
        if (delivery !== undefined) this.dispose(delivery, settled, state);
      }
    } else {
      for (const [, delivery] of this.unsettled) {
        if ((delivery.id - first) >>> 0 <= span) this.dispose(delivery, settled, state);
      }
    }
  }

  forget(delivery: Transferable): void {
    delivery.isSettled = true;
    if (!this.unsettled.delete(delivery.id)) return;
    this.transport.unsettledCount--;
    delivery.link.unsettledCount--;
  }

  undecidedOn(link: SendingLink): number[] {
    const ids: number[] = [];
    for (const [id, delivery] of this.unsettled) if (delivery.link === link && !delivery.isBeingDecided) ids.push(id);
    return ids;
  }

  removeLink(link: SendingLink): void {
    this.waitingLinks.delete(link);
    if (link.unsettledCount > 0) {
      this.transport.charge(this.unsettled.size >> 4);
      for (const [, delivery] of this.unsettled) if (delivery.link === link) this.leave(delivery);
    }
    if (this.unwritten?.delivery.link !== link) return;
    const { delivery } = this.unwritten;
    this.unwritten = null;
    delivery.undelivered();
    this.awaitSocket();
  }

  /** Spares each link of an ending session the search for its own deliveries. */
  forgetAll(): void {
    for (const [, delivery] of this.unsettled) this.leave(delivery);
  }

  /** The delivery's link has ended. One that is only partly written will be given back as undelivered. */
  private leave(delivery: Transferable): void {
    if (delivery === this.unwritten?.delivery) this.forget(delivery);
    else this.dispose(delivery, true, NO_STATE);
  }

  private dispose(delivery: Transferable, settled: boolean, state: PeerState): void {
    const outcome = state.outcome ?? (settled ? delivery.link.defaultOutcome : null);
    if (settled) this.forget(delivery);
    if (outcome === null || delivery.isBeingDecided) return;
    // The peer was told with the detach that it has failed.
    if (!settled && delivery.link.isDetaching) return;
    delivery.isBeingDecided = true;
    this.transport.awaitAnswer(0);
    delivery.decided(outcome, state.transactionId);
  }

  private makeRoom(): void {
    if (this.transport.unsettledCount < CONNECTION_LIMITS.unsettledDeliveries) return;
    let count = 0;
    for (const [, oldest] of this.unsettled) {
      if (count++ === EVICTION_COUNT) break;
      if (!oldest.isBeingDecided) oldest.settle(null);
    }
  }

  private remember(delivery: Transferable): void {
    this.transport.unsettledCount++;
    delivery.link.unsettledCount++;
    this.unsettled.set(delivery.id, delivery);
  }

  private mayWriteFrame(): boolean {
    return this.peerWindow > 0 && this.transport.hasRoomForDeliveries;
  }

  /** While the peer's window is shut, its next flow is what resumes us. */
  private awaitSocket(): void {
    if (this.peerWindow > 0) this.transport.whenWritable(this.resume);
  }

  private writeUnwritten(): void {
    const { frames } = this.transport;
    const { writer } = frames;
    while (this.unwritten !== null && this.mayWriteFrame()) {
      const { delivery, parts } = this.unwritten;
      const frame = this.beginTransfer(delivery);
      const moreFlag = writer.length - TRANSFER_ENDING.length - 1;
      for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
        const count = Math.min(part.length, frames.maxFrameBytes - (writer.length - frame));
        writer.raw(part, 0, count);
        if (count === part.length) continue;
        parts.unshift(part.subarray(count));
        break;
      }
      if (parts.length > 0) writer.buffer[moreFlag] = Code.true;
      else this.unwritten = null;
      this.endTransfer(frame);
    }
  }

  private beginTransfer(delivery: Transferable): number {
    const { frames } = this.transport;
    const { writer } = frames;
    const frame = frames.beginFrame(this.channel);
    const list = writer.beginComposite(Descriptor.transfer);
    writer.uint(delivery.link.attach.handle);
    writer.uint(delivery.id);
    delivery.writeTag(writer);
    writer.uint(0); // message-format
    writer.boolean(delivery.link.sendsSettled);
    writer.boolean(false); // more
    writer.raw(TRANSFER_ENDING);
    writer.endCollection(list, TRANSFER_FIELD_COUNT);
    return frame;
  }

  private endTransfer(frame: number): void {
    this.transport.frames.endFrame(frame);
    this.nextTransferId = (this.nextTransferId + 1) >>> 0;
    this.peerWindow--;
  }
}

function refuseOversized(delivery: Transferable, sizeBytes: number): void {
  const { link } = delivery;
  const description = `The next message has ${sizeBytes} bytes; the link's max-message-size is ${link.peerMaxMessageBytes}.`;
  delivery.undelivered();
  link.close({ condition: Condition.messageSizeExceeded, description });
}
