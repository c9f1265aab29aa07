import { entityNotFound } from "../../model/errors.ts";
import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import { ANY_STATUS, tagsOf } from "../storage/message.ts";
import { closeTaps } from "../tail/taps.ts";
import type { Queue } from "./queue.ts";

const CLEARED_TAGS = ANY_STATUS & ~tagsOf("main", "transferring") & ~tagsOf("deadLetter", "transferring");

export function closeDeleted(queue: Queue): void {
  queue.settings = { ...queue.settings, forwardTo: null, forwardDeadLettersTo: null };
  queue.storedLocks.discard();
  queue.activity.close();
  closeTaps(queue);
  for (const deliveryQueue of queue.deliveryQueues())
    deliveryQueue.endReceivers(entityNotFound(queue.path).toRefusal());
}

/**
 * Empties deleted subscriptions. That takes a look at each message, since they share packs with the others. Transfers
 * that were already committed are left to drain.
 */
export class DeletionCleanup {
  readonly queues = new Map<string, Queue>();
  private readonly job: Job;

  constructor(private readonly context: Context) {
    this.job = new Job(context.host, () => this.clearSome());
  }

  add(queue: Queue): void {
    closeDeleted(queue);
    this.queues.set(queue.id, queue);
    this.job.soon();
  }

  /** A transfer has ended, which a queue may have been waiting for. */
  resume(): void {
    if (this.queues.size > 0) this.job.soon();
  }

  private clearSome(): boolean {
    for (const queue of this.queues.values()) {
      if (this.clearMessages(queue)) return true;
      if (queue.inTransfer > 0) continue;
      if (!this.clearSessions(queue)) this.erase(queue);
      return true;
    }
    return false;
  }

  private clearMessages(queue: Queue): boolean {
    const messages = queue.messages.search({ from: 0, tags: CLEARED_TAGS, limit: this.context.budget.shortBatch });
    for (const message of messages) queue.remove(message);
    return messages.length > 0;
  }

  private clearSessions({ sessions, sessionStates }: Queue): boolean {
    const { budget, host } = this.context;
    sessions.index.flush();
    const headers = sessions.index.headersAfter(null, budget.shortBatch);
    for (const { id, state } of headers) {
      host.wrote(state?.[0] ?? 0);
      sessionStates.set(id, null);
      if (budget.exhausted) break;
    }
    return headers.length > 0;
  }

  private erase({ id, messages, sessions, activity }: Queue): void {
    messages.requireCaughtUp();
    sessions.index.requireSettled();
    messages.erase();
    sessions.index.erase();
    activity.erase();
    this.queues.delete(id);
  }
}
