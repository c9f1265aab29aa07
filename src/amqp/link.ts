import { type Attach, ReceiverSettleMode } from "./attach.ts";
import { Descriptor } from "./codec/descriptors.ts";
import { type AmqpValue, symbolMap, ubyte, uint, ulong } from "./codec/values.ts";
import { errorValue } from "./delivery-state.ts";
import type { ErrorCondition } from "./errors.ts";
import { type SourceTerms, sourceValue, targetValue } from "./terminus.ts";
import type { Transport } from "./transport.ts";

/** What our attach states, which is only what is honoured. */
export interface Acceptance {
  readonly properties?: Readonly<Record<string, AmqpValue>>;
  readonly source?: SourceTerms;
  readonly maxMessageBytes?: number;
}

export interface LinkFlow {
  readonly deliveryCount: number | null;
  readonly credit: number | null;
  readonly drain: boolean;
  readonly echo: boolean;
  /** The peer wants messages to be acquired under a transaction (section 4.4.3). */
  readonly hasTransaction: boolean;
}

/** What a link uses of its session. */
export interface LinkSession {
  readonly transport: Transport;
  write(descriptor: number, fields: readonly AmqpValue[]): void;
  writeDisposition(asReceiver: boolean, deliveryId: number, settled: boolean, state: AmqpValue): void;
  writeFlow(link: Link, deliveryCount: number, credit: number, drain: boolean): void;
}

/** A link that a peer has asked for. It waits, for as long as need be, until it is accepted or closed. */
export abstract class Link {
  private state: "requested" | "open" | "detaching" | "closed" = "requested";
  private readonly closeListeners: Array<() => void> = [];

  constructor(
    readonly session: LinkSession,
    readonly attach: Attach,
  ) {}

  get isOpen(): boolean {
    return this.state === "open";
  }

  get isClosed(): boolean {
    return this.state === "closed";
  }

  get isDetaching(): boolean {
    return this.state === "detaching";
  }

  /** Calls back once, whichever side ends the link and however; at once if it has ended already. */
  onClose(listener: () => void): void {
    if (this.isClosed) listener();
    else this.closeListeners.push(listener);
  }

  /** Detaches the link. One that was never accepted is refused: an attach without termini comes first. */
  close(error: ErrorCondition | null): void {
    if (this.isClosed) return;
    if (this.state === "requested") this.writeAttach(null);
    if (this.state !== "detaching") this.writeDetach(error);
    this.abandon();
  }

  /** Writes nothing after its detach, but ends only with the peer's, so that what the peer gives back is heard. */
  startDetaching(error: ErrorCondition): void {
    if (this.state !== "open") return;
    this.state = "detaching";
    this.writeDetach(error);
  }

  /** Ends the link without a frame, as when its session has gone. */
  abandon(): void {
    if (this.isClosed) return;
    this.state = "closed";
    for (const listener of this.closeListeners.splice(0)) listener();
  }

  abstract receiveFlow(flow: LinkFlow): void;

  protected open(acceptance: Acceptance): void {
    if (this.state !== "requested") return;
    this.state = "open";
    this.writeAttach(acceptance);
  }

  private writeDetach(error: ErrorCondition | null): void {
    this.session.write(Descriptor.detach, [uint(this.attach.handle), true, errorValue(error)]);
  }

  private writeAttach(acceptance: Acceptance | null): void {
    const { name, handle, peerIsReceiver, senderSettleMode, receiverSettleMode, source, target } = this.attach;
    this.session.write(Descriptor.attach, [
      name,
      uint(handle),
      !peerIsReceiver,
      ubyte(senderSettleMode),
      // As a receiver we settle at once: the Python SDK asks for the other mode, yet hears only a settled answer.
      ubyte(peerIsReceiver ? receiverSettleMode : ReceiverSettleMode.first),
      acceptance && source && sourceValue(source, peerIsReceiver ? (acceptance.source ?? {}) : null),
      acceptance && target && targetValue(target, !peerIsReceiver),
      null, // unsettled
      null, // incomplete-unsettled
      peerIsReceiver ? uint(0) : null, // initial-delivery-count
      acceptance?.maxMessageBytes === undefined ? null : ulong(acceptance.maxMessageBytes),
      null, // offered-capabilities
      null, // desired-capabilities
      acceptance?.properties ? symbolMap(acceptance.properties) : null,
    ]);
  }
}
