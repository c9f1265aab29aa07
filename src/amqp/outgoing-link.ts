import { type Attach, SenderSettleMode } from "./attach.ts";
import type { AmqpValue } from "./codec/values.ts";
import type { Writer } from "./codec/writer.ts";
import { type PeerOutcome, rejected } from "./delivery-state.ts";
import { Condition, type ErrorCondition } from "./errors.ts";
import { type Acceptance, Link, type LinkFlow, type LinkSession } from "./link.ts";
import type { OutgoingDeliveries, SendingLink, Transferable } from "./outgoing-deliveries.ts";

const DEFAULT_OUTCOMES: Readonly<Record<"released" | "modified", PeerOutcome>> = {
  released: { kind: "released" },
  modified: { kind: "modified", undeliverableHere: false, annotations: new Map() },
};

const NO_TRANSACTIONAL_ACQUISITION: ErrorCondition = {
  condition: Condition.notImplemented,
  description: "A txn-id in a flow is not supported. Receive outside the transaction, and settle inside it.",
};

export interface OutgoingHandler {
  /** `link.room` or `link.isBackedUp` may have changed. */
  roomChanged(): void;
  /** Send what there is now, then call `link.finishDrain()`. */
  drain(): void;
}

/** A message on its way to the peer, and then the record that the peer's disposition finds. */
export abstract class OutgoingDelivery implements Transferable {
  id = 0;
  /** Until a disposition has been answered, or its transaction has ended, others for the same delivery are repeats. */
  isBeingDecided = false;
  isSettled = false;

  constructor(readonly link: OutgoingLink) {}

  /** Writes a binary value of at most 32 bytes. */
  abstract writeTag(writer: Writer): void;
  /** Writes the start of the message and returns the rest, which is sent as it is. Called once. */
  abstract writeMessage(writer: Writer): Buffer;
  /** The peer has chosen an outcome. Answer with `answer`, once. */
  abstract decided(outcome: PeerOutcome, transactionId: Buffer | null): void;
  /** The link closed before the whole message was written, or because of its size. */
  abstract undelivered(): void;

  /** An answer that does not settle leaves the delivery to a later `settle` or `reopen`. */
  answer(state: AmqpValue, settles: boolean): void {
    const { session } = this.link;
    if (settles) this.settle(state);
    else if (!this.isSettled && this.link.isOpen) session.writeDisposition(false, this.id, false, state);
    session.transport.answered(0);
  }

  /** A peer that has settled hears nothing more: the Python SDK would take the id for one of its own sends. */
  settle(state: AmqpValue): void {
    if (this.isSettled) return;
    this.link.forget(this);
    if (this.link.isOpen) this.link.session.writeDisposition(false, this.id, true, state);
  }

  reopen(): void {
    this.isBeingDecided = false;
  }
}

/** A link on which the peer receives. Messages wait in it for credit, the session's window and the socket. */
export class OutgoingLink extends Link implements SendingLink {
  readonly sendsSettled: boolean;
  /** Kept by the session's outbox. */
  unsettledCount = 0;
  /** A larger message is not sent, and ends the link (section 2.7.3). */
  peerMaxMessageBytes = Number.POSITIVE_INFINITY;
  defaultOutcome: PeerOutcome | null = null;
  private handler: OutgoingHandler | null = null;
  private credit = 0;
  private deliveryCount = 0;
  private drain: "none" | "asked" | "finishing" = "none";
  private waiting: OutgoingDelivery[] = [];

  constructor(
    session: LinkSession,
    private readonly outgoing: OutgoingDeliveries,
    attach: Attach,
  ) {
    super(session, attach);
    this.sendsSettled = attach.senderSettleMode === SenderSettleMode.settled;
    this.onClose(() => {
      outgoing.removeLink(this);
      for (const delivery of this.waiting.splice(0)) delivery.undelivered();
    });
  }

  /** How many more messages the peer has asked for. */
  get room(): number {
    return this.drain === "finishing" ? 0 : Math.max(0, this.credit - this.waiting.length);
  }

  /** The peer is not keeping up, so the source of messages should hold back. */
  get isBackedUp(): boolean {
    return this.waiting.length > 0 || !this.outgoing.isClear;
  }

  /** Credit and a drain that came while the attach was waiting count from here. */
  accept(handler: OutgoingHandler, acceptance: Acceptance): void {
    const defaultOutcome = acceptance.source?.defaultOutcome;
    this.handler = handler;
    this.defaultOutcome = defaultOutcome === undefined ? null : DEFAULT_OUTCOMES[defaultOutcome];
    this.open(acceptance);
    this.resume();
    if (this.isOpen && this.drain === "asked") handler.drain();
  }

  send(delivery: OutgoingDelivery): void {
    if (this.isClosed) {
      delivery.undelivered();
    } else if (this.waiting.length === 0 && this.canTransfer()) {
      this.transfer(delivery);
    } else {
      this.waiting.push(delivery);
    }
    if (this.isOpen && !this.outgoing.isClear) this.outgoing.wake(this);
  }

  forget(delivery: OutgoingDelivery): void {
    this.outgoing.forget(delivery);
  }

  /** A settlement that crosses the detach could not be answered, so each that may come is refused ahead of it. */
  override startDetaching(error: ErrorCondition): void {
    const refusal = rejected(error);
    for (const id of this.outgoing.undecidedOn(this)) this.session.writeDisposition(false, id, false, refusal);
    super.startDetaching(error);
  }

  finishDrain(): void {
    if (this.drain !== "asked") return;
    this.drain = "finishing";
    this.resume();
  }

  /** Removes the waiting messages that the peer no longer has credit for. */
  takeSurplus(): OutgoingDelivery[] {
    return this.waiting.splice(this.credit);
  }

  /** Credit is absolute, so a repeated flow changes nothing (section 2.6.7). */
  receiveFlow(flow: LinkFlow): void {
    if (flow.hasTransaction) this.close(NO_TRANSACTIONAL_ACQUISITION);
    if (this.isClosed) return;
    const inFlight = Math.max(0, (this.deliveryCount - (flow.deliveryCount ?? 0)) | 0);
    if (flow.credit !== null) this.credit = Math.max(0, flow.credit - inFlight);
    const startsDrain = flow.drain && this.drain === "none";
    if (startsDrain || !flow.drain) this.drain = flow.drain ? "asked" : "none";
    if (!this.isOpen) return;
    if (flow.echo && !flow.drain) this.session.writeFlow(this, this.deliveryCount, this.credit, false);
    this.resume();
    if (startsDrain && this.isOpen) this.handler?.drain();
  }

  /** Sends what is waiting, as far as it may. */
  resume(): void {
    let sent = 0;
    const { waiting } = this;
    this.waiting = [];
    while (sent < waiting.length && this.canTransfer()) this.transfer(waiting[sent++] as OutgoingDelivery);
    for (const delivery of waiting.slice(sent)) this.send(delivery);
    if (!this.isOpen) return;

    const { outgoing } = this;
    const hasMoreToWrite = (this.waiting.length > 0 && this.credit > 0) || outgoing.isMidTransferOn(this);
    if (this.drain === "finishing" && !hasMoreToWrite) this.answerDrain();
    if (!outgoing.isClear) outgoing.wake(this);
    this.handler?.roomChanged();
  }

  private answerDrain(): void {
    this.deliveryCount = (this.deliveryCount + this.credit) >>> 0;
    this.credit = 0;
    this.drain = "none";
    this.session.writeFlow(this, this.deliveryCount, 0, true);
  }

  private canTransfer(): boolean {
    return this.credit > 0 && this.isOpen && this.outgoing.isClear;
  }

  private transfer(delivery: OutgoingDelivery): void {
    this.credit--;
    this.deliveryCount = (this.deliveryCount + 1) >>> 0;
    this.outgoing.transfer(delivery);
  }
}
