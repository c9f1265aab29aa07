import type { Attach } from "./attach.ts";
import type { AmqpValue } from "./codec/values.ts";
import { Writer } from "./codec/writer.ts";
import { ACCEPTED, readState } from "./delivery-state.ts";
import { Condition } from "./errors.ts";
import { type Fields, invalidField } from "./fields.ts";
import { type Acceptance, Link, type LinkFlow, type LinkSession } from "./link.ts";

export interface IncomingHandler {
  /** The handler must settle every delivery, once, even if its link closes first. */
  message(delivery: IncomingDelivery, bytes: Buffer): void;
  /** The message was thrown away as it came: it is over the link's limit, there was no memory for it, or it was resumed. */
  discarded(delivery: IncomingDelivery, reason: DiscardReason): void;
}

export type DiscardReason = "tooLarge" | "noRoom" | "resumed";

export interface IncomingAcceptance extends Acceptance {
  readonly maxMessageBytes: number;
  /** How many messages the peer may have unsettled. */
  readonly window: number;
}

export class IncomingDelivery {
  sizeBytes = 0;
  transactionId: Buffer | null = null;
  isSettledByPeer = false;

  constructor(
    readonly link: IncomingLink,
    readonly id: number,
    readonly format: number,
  ) {}

  settle(state: AmqpValue): void {
    this.link.settle(this, state);
  }
}

/** Up to this size a message's buffer doubles. Copying a larger one would stall the process. */
const MOST_COPIED_BYTES = 4 * 1024 * 1024;

interface Unfinished {
  readonly delivery: IncomingDelivery;
  content: Writer | DiscardReason;
}

/** A link on which the peer sends. */
export class IncomingLink extends Link {
  /** May be changed while the link is open. */
  maxMessageBytes = 0;
  private handler: IncomingHandler | null = null;
  private window = 0;
  private credit = 0;
  private unsettledCount = 0;
  private deliveryCount: number;
  private unfinished: Unfinished | null = null;

  constructor(session: LinkSession, attach: Attach) {
    super(session, attach);
    this.deliveryCount = attach.initialDeliveryCount;
    this.onClose(() => this.dropUnfinished());
  }

  /** Credit leaves in the same write as the attach: the JavaScript SDK sleeps for a second if it finds none. */
  accept(handler: IncomingHandler, acceptance: IncomingAcceptance): void {
    this.handler = handler;
    this.window = acceptance.window;
    this.maxMessageBytes = acceptance.maxMessageBytes;
    this.open(acceptance);
    this.replenish();
  }

  receiveFlow(flow: LinkFlow): void {
    if (flow.echo && this.isOpen) this.session.writeFlow(this, this.deliveryCount, this.credit, false);
  }

  /** `fields` has been read as far as the handle. */
  receiveTransfer(fields: Fields, frameEnd: number): void {
    if (this.isClosed) return;
    const id = fields.uint("delivery-id");
    fields.skip(1);
    const format = fields.uint("message-format") ?? 0;
    const delivery = this.unfinished?.delivery ?? this.begin(id, format);
    if (delivery === null) return;
    if (id !== null && id !== delivery.id) throw invalidField("delivery-id", "that of the unfinished delivery");
    if (fields.boolean()) delivery.isSettledByPeer = true;
    const hasMore = fields.boolean();
    fields.skip(1);
    const { transactionId } = readState(fields.composite());
    if (transactionId !== null) delivery.transactionId = Buffer.from(transactionId);
    // No delivery outlives its link, so this one may have been stored already, and may be only a part.
    if (fields.boolean()) this.unfinished ??= { delivery, content: "resumed" };
    const isAborted = fields.boolean();
    const payload = fields.bytes.subarray(fields.end, frameEnd);

    if (isAborted) {
      this.dropUnfinished();
      this.unsettledCount--;
      this.replenish();
    } else if (hasMore || this.unfinished !== null) {
      this.unfinished ??= { delivery, content: new Writer() };
      const content = this.append(this.unfinished, payload);
      if (hasMore) return;
      this.dropUnfinished();
      this.finish(delivery, content instanceof Writer ? content.written() : content);
    } else {
      delivery.sizeBytes = payload.length;
      this.finish(delivery, payload.length > this.maxMessageBytes ? "tooLarge" : payload);
    }
  }

  settle(delivery: IncomingDelivery, state: AmqpValue): void {
    const { session } = this;
    if (this.isOpen && !delivery.isSettledByPeer) {
      if (state !== ACCEPTED && session.transport.statesOutcomesFirst)
        session.writeDisposition(true, delivery.id, false, state);
      session.writeDisposition(true, delivery.id, true, state);
    }
    this.unsettledCount--;
    this.replenish();
    session.transport.answered(delivery.sizeBytes);
  }

  private begin(id: number | null, format: number): IncomingDelivery | null {
    if (id === null) throw invalidField("delivery-id", "present in the first transfer of a delivery");
    if (this.credit === 0) {
      this.close({ condition: Condition.transferLimitExceeded, description: "A message was sent without credit." });
      return null;
    }
    this.credit--;
    this.unsettledCount++;
    this.deliveryCount = (this.deliveryCount + 1) >>> 0;
    return new IncomingDelivery(this, id, format);
  }

  /** Copies, because a slice would keep alive the whole chunk that it came in. */
  private append(unfinished: Unfinished, payload: Buffer): Writer | DiscardReason {
    const { delivery, content } = unfinished;
    const { share } = this.session.transport;
    delivery.sizeBytes += payload.length;
    if (!(content instanceof Writer)) return content;
    const isTooLarge = delivery.sizeBytes > this.maxMessageBytes;
    if (!isTooLarge && share.tryHold(payload.length)) {
      const outgrows = delivery.sizeBytes > content.buffer.length && content.length >= MOST_COPIED_BYTES;
      // The system gives memory only for the pages that are written.
      if (outgrows) content.growTo(this.maxMessageBytes);
      content.raw(payload);
    } else {
      share.release(content.length);
      unfinished.content = isTooLarge ? "tooLarge" : "noRoom";
    }
    return unfinished.content;
  }

  private dropUnfinished(): void {
    const content = this.unfinished?.content;
    if (content instanceof Writer) this.session.transport.share.release(content.length);
    this.unfinished = null;
  }

  private finish(delivery: IncomingDelivery, content: Buffer | DiscardReason): void {
    this.session.transport.awaitAnswer(delivery.sizeBytes);
    if (typeof content === "string") this.handler?.discarded(delivery, content);
    else this.handler?.message(delivery, content);
  }

  private replenish(): void {
    const allowed = this.window - this.unsettledCount;
    const isWorthAFrame = allowed - this.credit >= this.window / 8 || (this.credit === 0 && allowed > 0);
    if (!isWorthAFrame || !this.isOpen) return;
    this.credit = allowed;
    this.session.writeFlow(this, this.deliveryCount, allowed, false);
  }
}
