import type { AmqpValue } from "../../amqp/codec/values.ts";
import type { OutgoingDelivery } from "../../amqp/outgoing-link.ts";

/**
 * Keeps a loop of receive calls between two calls, by not yet confirming the settlement of the last message that it
 * holds. The settlement itself is made as usual.
 */
export class LastAnswer {
  private isWanted = false;
  private kept: { readonly delivery: OutgoingDelivery; readonly state: AmqpValue } | null = null;

  get isKept(): boolean {
    return this.kept !== null;
  }

  keepWhenDue(): void {
    this.isWanted = true;
  }

  /** Answers a settlement, unless it is the one to keep. */
  give(delivery: OutgoingDelivery, state: AmqpValue): void {
    const { link } = delivery;
    if (this.isWanted && !delivery.isSettled && link.unsettledCount === 1 && link.room === 0) {
      this.kept = { delivery, state };
      link.session.transport.answered(0);
    } else {
      delivery.answer(state, true);
    }
  }

  send(): void {
    this.kept?.delivery.settle(this.kept.state);
    this.kept = null;
    this.isWanted = false;
  }
}
