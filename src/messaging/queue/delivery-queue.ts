import { SequenceSet } from "../../base/sequence-set.ts";
import type { StoredMessage, SubQueue } from "../../model/commands.ts";
import type { Refusal } from "../../model/errors.ts";
import type { Context } from "../context.ts";
import { NotReady } from "../not-ready.ts";

/** Past this many, it is cheaper to look again from the first of them than to remember each. */
const MOST_RETURNED = 4_096;
/** While receivers keep up to within this many, arrivals are remembered as they come, and the backlog is not searched. */
const MOST_FOLLOWED = 64;

/** The way from a broker to a gateway. What was pushed along one that has closed may never have arrived. */
export interface Conduit {
  readonly open: boolean;
  hasRoomFor(messageBytes: number): boolean;
}

/** A standing demand, as a queue sees it. */
export interface Consumer {
  readonly holder: string;
  readonly conduit: Conduit;
  /** How many more messages it takes now. */
  readonly credit: number;
  /** Of a session: the first message that its gateway has, and has not passed on. */
  readonly keptFrom: number | null;
  /** `storedCount` is for its gateway: see `Push`. */
  push(message: StoredMessage, storedCount: number | null): void;
  /** A round of dispatch is over. */
  endPush(): void;
  /** It has been given all that it can have for now. `more` says whether something is left to take. True if that is news to it. */
  served(more: boolean): boolean;
  ended(reason: Refusal): void;
}

/** What a delivery queue tells the queue that it is part of. */
export interface DeliveryQueueOwner {
  readonly context: Pick<Context, "budget">;
  /** The delivery queue may have something for its receivers. */
  offer(deliveryQueue: DeliveryQueue): void;
  receiverAttached(): void;
  receiverDetached(): void;
}

/** The stored sequence numbers that a delivery queue hands out. Either call may throw NotReady. */
export interface Backlog {
  /** Ascending. Fewer than the limit means that there are no more. */
  sequencesFrom(from: number, limit: number): number[];
  /** Locks are kept apart from messages, so a backlog includes what is locked. */
  isTaken(sequence: number): boolean;
}

/** What can be handed out now, and who is waiting for it: a sub-queue's messages, one session's, or the free sessions. */
export class DeliveryQueue {
  readonly receivers: Consumer[] = [];
  /** Whose turn is next, so that receivers share the messages evenly. */
  turn = 0;
  /** Nothing is handed out until this commit is durable. */
  heldUntilCommit = 0;
  /** All of the backlog before this number is taken, or else among the returned. */
  private cursor = 0;
  private returned = new SequenceSet();
  /** The backlog has nothing from the cursor on. */
  private isAtEnd = false;

  constructor(
    private readonly owner: DeliveryQueueOwner,
    private readonly backlog: Backlog,
    readonly subQueue: SubQueue = "main",
  ) {}

  /** The oldest that are available. Passing over those that are taken, as after a change of owner, may take several steps. */
  upcoming(limit: number): number[] {
    const { backlog, returned } = this;
    const available: number[] = [];
    for (let sequence = returned.first(); sequence !== undefined; sequence = returned.ceiling(sequence + 1)) {
      if (backlog.isTaken(sequence)) returned.delete(sequence);
      else if (available.push(sequence) === limit) return available;
    }
    for (let from = this.cursor; available.length < limit && !this.isAtEnd; ) {
      const wanted = limit - available.length;
      const sequences = backlog.sequencesFrom(from, wanted);
      for (const sequence of sequences) {
        if (!backlog.isTaken(sequence)) available.push(sequence);
        else if (from === this.cursor) this.cursor = sequence + 1;
        from = sequence + 1;
      }
      if (sequences.length < wanted) {
        if (available.length <= MOST_FOLLOWED) this.followFrom(from, available);
        break;
      }
      if (!this.owner.context.budget.exhausted) continue;
      if (available.length > 0) break;
      throw new NotReady({ kind: "turn" });
    }
    return available;
  }

  /** The first of the upcoming has been taken. */
  took(sequence: number): void {
    if (sequence >= this.cursor) this.cursor = sequence + 1;
    else this.returned.delete(sequence);
  }

  /** It is new, or is available again. */
  add(sequence: number): void {
    if (sequence >= this.cursor) {
      this.isAtEnd &&= this.returned.size < MOST_FOLLOWED;
      if (this.isAtEnd) this.cursor = sequence + 1;
    }
    if (sequence < this.cursor) this.returned.add(sequence);
    if (this.returned.size > MOST_RETURNED) {
      this.cursor = this.returned.first() as number;
      this.returned = new SequenceSet();
      this.isAtEnd = false;
    }
    if (this.receivers.length > 0) this.offer();
  }

  /** It has left the backlog. */
  remove(sequence: number): void {
    if (this.returned.size > 0) this.returned.delete(sequence);
  }

  offer(): void {
    this.owner.offer(this);
  }

  attach(receiver: Consumer): void {
    this.receivers.push(receiver);
    this.owner.receiverAttached();
  }

  detach(receiver: Consumer): void {
    const position = this.receivers.indexOf(receiver);
    if (position < 0) return;
    this.receivers.splice(position, 1);
    this.owner.receiverDetached();
  }

  endReceivers(reason: Refusal): void {
    for (const receiver of [...this.receivers]) {
      this.detach(receiver);
      receiver.ended(reason);
    }
  }

  private followFrom(end: number, available: readonly number[]): void {
    for (const sequence of available) this.returned.add(sequence);
    this.cursor = end;
    this.isAtEnd = true;
  }
}
