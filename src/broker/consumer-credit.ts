import type { Conduit, Consumer, DeliveryQueue } from "../messaging/queue/delivery-queue.ts";
import type { ToBroker } from "../model/broker-port.ts";
import type { StoredMessage } from "../model/commands.ts";
import type { Refusal } from "../model/errors.ts";
import type { Epoch } from "./epoch.ts";
import type { OutgoingQueue, Recipient } from "./outgoing.ts";
import type { WorkCounter } from "./work-counter.ts";

/** What a demand uses of its container. */
export interface DemandContext {
  readonly epoch: Epoch;
  readonly outgoing: OutgoingQueue;
  readonly work: WorkCounter;
}

/** The router that a demand comes from, with all that it has open. */
export interface DemandSource extends Recipient, Conduit {
  readonly demands: Map<number, ConsumerCredit>;
}

/** A delivery queue, or a tail's place in a tap. */
type Supply = Pick<DeliveryQueue, "attach" | "detach" | "offer">;

/** A gateway's standing demand for messages. Its limits are totals, so restating them is harmless. */
export class ConsumerCredit implements Consumer {
  readonly epoch: Epoch;
  keptFrom: number | null = null;
  private readonly outgoing: OutgoingQueue;
  private readonly work: WorkCounter;
  private deliveryQueue: Supply | null = null;
  private closed = false;
  private messageLimit = 0;
  private byteLimit = 0;
  private pushedMessages = 0;
  private pushedBytes = 0;
  private drainsAsked = 0;
  /** Credit that was stated after a drain is not the drain's to drop. */
  private dropsCredit = false;
  private announced = false;
  /** The push that is still being filled. */
  private batch: StoredMessage[] | null = null;

  constructor(
    { epoch, outgoing, work }: DemandContext,
    private readonly channel: DemandSource,
    private readonly demandId: number,
    readonly holder: string,
  ) {
    this.epoch = epoch;
    this.outgoing = outgoing;
    this.work = work;
    channel.demands.set(demandId, this);
  }

  get isOpen(): boolean {
    return !this.closed;
  }

  attach(deliveryQueue: Supply): void {
    this.deliveryQueue = deliveryQueue;
    deliveryQueue.attach(this);
    deliveryQueue.offer();
  }

  restate({ messageLimit, byteLimit, drain, keptFrom }: ToBroker & { kind: "demand" }): void {
    this.messageLimit = messageLimit;
    this.byteLimit = byteLimit;
    this.drainsAsked += Number(drain);
    this.dropsCredit = drain;
    this.keptFrom = keptFrom ?? null;
    this.announced = false;
    this.deliveryQueue?.offer();
  }

  close(): void {
    this.closed = true;
    this.deliveryQueue?.detach(this);
    if (this.channel.demands.get(this.demandId) === this) this.channel.demands.delete(this.demandId);
  }

  get conduit(): Conduit {
    return this.channel;
  }

  get credit(): number {
    return this.pushedBytes < this.byteLimit ? Math.max(0, this.messageLimit - this.pushedMessages) : 0;
  }

  push(message: StoredMessage, storedCount: number | null): void {
    if (this.batch === null) {
      const { container, number: epoch } = this.epoch;
      this.batch = [];
      this.outgoing.tell(this.channel, {
        kind: "push",
        container,
        epoch,
        demandId: this.demandId,
        messages: this.batch,
        ...(storedCount !== null && { storedCount }),
      });
    }
    this.batch.push(message);
    this.pushedMessages++;
    this.pushedBytes += message.bytes.length;
    this.work.count(1, message.bytes.length);
  }

  endPush(): void {
    this.batch = null;
  }

  served(more: boolean): boolean {
    if (this.dropsCredit) this.messageLimit = this.pushedMessages;
    for (; this.drainsAsked > 0; this.drainsAsked--) this.say("drained");
    if (!more || this.announced || this.credit > 0) return false;
    this.announced = true;
    this.say("available");
    return true;
  }

  ended(reason: Refusal): void {
    const { container, number: epoch } = this.epoch;
    this.close();
    this.outgoing.tell(this.channel, { kind: "demandEnded", container, epoch, demandId: this.demandId, reason });
  }

  private say(kind: "available" | "drained"): void {
    const { container, number: epoch } = this.epoch;
    this.outgoing.tell(this.channel, { kind, container, epoch, demandId: this.demandId });
  }
}
