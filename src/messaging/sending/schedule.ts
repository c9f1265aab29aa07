import { END_OF_TIME_MS } from "../../model/limits.ts";
import type { Queue } from "../queue/queue.ts";
import { Message, statusOf } from "../storage/message.ts";
import { type Arrival, enter, factsWhileKeptBack, store } from "./arrival.ts";

const SCHEDULED = statusOf("main", "scheduled");

/**
 * Messages that wait for their time. They are rows of the entity's own queue, under the number that clients know them
 * by. A transaction reserves that number early, so they can come out of order.
 */
export class Schedule {
  constructor(private readonly root: Queue) {}

  get size(): number {
    return this.root.messages.count("main", "scheduled");
  }

  /** Gives the message's number. */
  add(arrival: Arrival, atMs: number): number {
    const { root } = this;
    const sequence = arrival.reservedSequence ?? root.messages.takeSequences(1);
    const facts = factsWhileKeptBack(root.context, arrival, sequence);
    const body = store(root.packSet, arrival, "scattered");
    const message = new Message(sequence, facts, body, SCHEDULED, Math.min(atMs, END_OF_TIME_MS));
    enter(root, message, arrival);
    if (arrival.reservedSequence !== null) this.cancellable().set(sequence, message);
    return sequence;
  }

  /** Throws NotReady until these can be cancelled, and gives those of them that are scheduled. */
  prepareToCancel(sequences: readonly number[]): ReadonlyMap<number, Message> {
    const cancellable = this.cancellable();
    for (const sequence of sequences) cancellable.delete(sequence);
    for (const message of this.root.messages.getAll(sequences))
      if (message.state === "scheduled") cancellable.set(message.sequence, message);
    return cancellable;
  }

  /** Of those that were prepared, or that this command has scheduled. Others are passed over. */
  cancel(sequences: readonly number[]): void {
    const cancellable = this.cancellable();
    for (const sequence of sequences) {
      const message = cancellable.get(sequence);
      if (message === undefined) continue;
      this.root.context.history?.record("cancelled", this.root, message);
      this.root.remove(message);
      cancellable.delete(sequence);
    }
  }

  private cancellable(): Map<number, Message> {
    return this.root.context.scratch.keep(this, () => new Map());
  }
}
