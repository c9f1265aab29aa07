import type { StoredMessage, SubQueue } from "../model/commands.ts";
import type { Refusal } from "../model/errors.ts";
import type { Queue } from "./queue.ts";
import { SequenceSet } from "./sequence-set.ts";

/** A standing demand, as a queue sees it. */
export interface Receiver {
  readonly holder: string;
  hasCredit(): boolean;
  push(message: StoredMessage): void;
  /** A round of dispatch is over. */
  endPush(): void;
  /** It has been given all that it can have for now. `more` says whether something is left to take. True if that is news to it. */
  served(more: boolean): boolean;
  ended(reason: Refusal): void;
}

/** Messages that can be handed out now, and who is waiting for them: a sub-queue's, or one session's. */
export class Outlet {
  readonly available = new SequenceSet();
  readonly receivers: Receiver[] = [];
  /** Whose turn is next, so that receivers share the messages evenly. */
  turn = 0;

  constructor(
    readonly queue: Queue,
    readonly subQueue: SubQueue = "main",
  ) {}

  add(sequence: number): void {
    this.available.add(sequence);
    if (this.receivers.length > 0) this.offer();
  }

  offer(): void {
    this.queue.context.host.offer(this);
  }

  attach(receiver: Receiver): void {
    this.receivers.push(receiver);
    this.queue.activity.receiverAttached();
  }

  detach(receiver: Receiver): void {
    const position = this.receivers.indexOf(receiver);
    if (position < 0) return;
    this.receivers.splice(position, 1);
    this.queue.activity.receiverDetached();
  }

  endReceivers(reason: Refusal): void {
    for (const receiver of [...this.receivers]) {
      this.detach(receiver);
      receiver.ended(reason);
    }
  }
}
