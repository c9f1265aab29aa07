import { entityNotFound } from "../model/errors.ts";
import { Budget } from "./context.ts";
import type { Fragment } from "./fragment.ts";
import type { Queue } from "./queue.ts";

/**
 * Empties what has been deleted, a commit's worth at a time, so that deleting gigabytes holds nobody up. Transfers
 * that were already committed are left to drain.
 */
export class Retirement {
  readonly queues = new Map<string, Queue>();

  constructor(private readonly fragment: Fragment) {}

  retire(queue: Queue): void {
    queue.settings = { ...queue.settings, forwardTo: null, forwardDeadLettersTo: null };
    for (const outlet of queue.outlets()) outlet.endReceivers(entityNotFound(queue.path).toRefusal());
    this.queues.set(queue.id, queue);
    this.fragment.context.host.wantChores();
  }

  /** Says whether there is more to do at once. */
  clearSome(): boolean {
    const { fragment } = this;
    if (this.queues.size === 0 && !fragment.deleted) return false;
    const budget = new Budget();
    for (const queue of this.queues.values()) {
      if (!clear(queue, budget)) return true;
      // The entity's own queue stays to the end: a refused transfer may still come back to it.
      if (queue.inTransfer > 0 || queue === fragment.root) continue;
      queue.index.erase();
      queue.activity.erase();
      this.queues.delete(queue.id);
    }
    if (!fragment.deleted) return false;
    const { schedule } = fragment;
    for (const sequence of schedule.sequences.from(0)) {
      if (budget.exhausted) return true;
      budget.spend(schedule.index.lengthOf(schedule.entryOf(sequence)));
      schedule.remove(sequence);
    }
    if (fragment.outbox.close()) fragment.erase();
    return false;
  }
}

/** False if the budget ran out first. */
function clear(queue: Queue, budget: Budget): boolean {
  for (const lane of Object.values(queue.lanes)) {
    for (const sequence of lane.members.from(0)) {
      if (budget.exhausted) return false;
      budget.spend(queue.index.lengthOf(sequence));
      queue.remove(sequence);
    }
  }
  for (const session of queue.sessions.all()) {
    if (budget.exhausted) return false;
    budget.spend(session.state?.bytes ?? 0);
    if (session.state !== null) queue.sessions.setState(session, null);
    queue.sessions.unlock(session, "released");
  }
  return true;
}
