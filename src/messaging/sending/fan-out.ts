import type { Context } from "../context.ts";
import { Job, STAGE } from "../job.ts";
import { ANY_STATUS, Message } from "../storage/message.ts";
import { readableTogether, slicesOf } from "../storage/message-bytes.ts";
import { MessageTable } from "../storage/message-table.ts";
import type { LoadedRecords } from "../storage/records.ts";
import { type Arrival, arrivalOfStored, factsWhileKeptBack, store } from "./arrival.ts";
import { publish, type Topic } from "./publish.ts";

/** A commit writes a record for each subscription that gets a copy, which is too much to spend on one message. */
const FEWEST_COPIES_PER_SUBSCRIPTION = 8;
/** It is found, copied and removed. */
const ROWS_PER_KEPT_MESSAGE = 3;

/**
 * Paces a topic's copying, of which one batch can ask millions. What does not fit in a commit is stored as it came,
 * so the batch is still accepted whole, and is copied over the following commits.
 */
export class FanOut {
  /** By the topic's own numbers. */
  readonly waiting: MessageTable;
  private readonly context: Context;
  private readonly job: Job;
  private work = 0;
  private workInCommit = 0;

  constructor(private readonly topic: Topic) {
    this.context = topic.context;
    this.waiting = new MessageTable("fanOut", topic.context, topic.packSet);
    this.job = new Job(topic.context.host, () => this.copySome(), STAGE.fanningOut);
  }

  load(records: LoadedRecords): void {
    this.waiting.load(records);
    this.job.soon();
  }

  /** The topic's commands and changes of definition must wait, so that none of them meets a batch half copied. */
  get isBehind(): boolean {
    return this.waiting.totals.bytes > 0 && !this.context.isDeleted;
  }

  /** Gives the message's number in the topic. */
  add(arrival: Arrival): number {
    const { root, packSet, context } = this.topic;
    const sequence = root.messages.takeSequences(1);
    if (arrival.cause)
      context.history?.recordUnstored(arrival.cause.kind, root, arrival, sequence, arrival.cause.detail);
    if (!this.isBehind && this.hasRoom()) {
      this.work += publish(this.topic, arrival, sequence);
      return sequence;
    }
    const facts = factsWhileKeptBack(context, arrival, sequence);
    this.waiting.replace(null, new Message(sequence, facts, store(packSet, arrival, "inOrder")));
    this.job.soon();
    return sequence;
  }

  private copySome(): boolean {
    if (!this.isBehind) return false;
    const { budget } = this.context;
    const { packSet, subscriptions } = this.topic;
    const limit = Math.ceil(this.room() / Math.max(subscriptions.byId.size, ROWS_PER_KEPT_MESSAGE));
    const messages = readableTogether(this.waiting.search({ from: 0, tags: ANY_STATUS, limit }), budget.limits.bytes);
    packSet.require(slicesOf(messages));
    for (const message of messages) {
      if (!this.hasRoom()) break;
      const { originSequence, sequence } = message;
      this.work += publish(this.topic, { ...arrivalOfStored(packSet, message), originSequence }, sequence);
      this.waiting.replace(message, null);
    }
    if (!this.hasRoom()) budget.exhaust();
    return true;
  }

  /** In copies, or as much work of another kind. */
  private room(): number {
    return Math.max(
      this.context.budget.limits.rows,
      this.topic.subscriptions.byId.size * FEWEST_COPIES_PER_SUBSCRIPTION,
    );
  }

  private hasRoom(): boolean {
    const { open } = this.context.commits;
    if (this.workInCommit !== open) this.work = 0;
    this.workInCommit = open;
    return this.work < this.room();
  }
}
