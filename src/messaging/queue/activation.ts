import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import type { Message } from "../storage/message.ts";
import { readableTogether, slicesOf } from "../storage/message-bytes.ts";
import type { MessageTable } from "../storage/message-table.ts";
import type { PackSet } from "../storage/pack-set.ts";

/** In a queue of so many times the cache's size, a pack's other messages seldom fall due while it is there. */
const CACHES_TO_A_LONG_SCHEDULE = 8;

/** What activation uses of its queue. */
export interface ActivatingQueue {
  readonly messages: MessageTable;
  readonly packSet: PackSet;
  makeActive(message: Message): void;
}

/** Makes a queue's scheduled and retrying messages active, in the order in which they fall due. */
export class Activation {
  private readonly job: Job;

  constructor(
    private readonly queue: ActivatingQueue,
    private readonly context: Context,
    private readonly activateScheduled: (message: Message) => void,
  ) {
    this.job = new Job(context.host, () => this.activateSome());
  }

  watch(dueAtMs: number): void {
    this.job.at(dueAtMs);
  }

  private activateSome(): boolean {
    const { messages, packSet } = this.queue;
    const { host, budget } = this.context;
    const due = messages.dueBy(host.nowMs(), budget.shortBatch);
    // A scheduled message is read, since it enters the entity as if it had just been sent.
    const scheduled = due.filter(({ state }) => state === "scheduled");
    const readable = readableTogether(scheduled, budget.limits.bytes);
    packSet.require(slicesOf(readable));
    const isLong = messages.totals.bytes > CACHES_TO_A_LONG_SCHEDULE * host.cache.budgetBytes;
    for (const message of due) {
      if (message === scheduled[readable.length]) break;
      if (message.state === "scheduled") {
        if (isLong) packSet.letGoSoon(message.body);
        this.activateScheduled(message);
      } else this.queue.makeActive(message);
      if (budget.exhausted) break;
    }
    if (due.length === 0) this.watch(messages.summary.dueMs);
    return due.length > 0;
  }
}
