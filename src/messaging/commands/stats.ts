import type { FragmentStats, QueueStats } from "../../model/commands.ts";
import { nameKey } from "../../model/definitions.ts";
import type { Fragment } from "../fragment.ts";
import type { Queue } from "../queue/queue.ts";
import { QUEUED_STATES } from "../storage/message.ts";
import { NEVER } from "../storage/summary.ts";

export function fragmentStats(fragment: Fragment, wanted: readonly string[] | "all"): FragmentStats {
  const { root, schedule, outbox, subscriptions, context } = fragment;
  const own = queueStats(root);
  // A topic is in use while any of its subscriptions is, and so is any entity that holds scheduled messages.
  let idleSinceMs = schedule.size > 0 ? context.host.nowMs() : own.idleSinceMs;
  for (const queue of fragment.queues()) idleSinceMs = Math.max(idleSinceMs, queue.activity.idleSinceMs());
  const names = wanted === "all" ? [...subscriptions.byName.keys()] : wanted.map(nameKey);
  // Spreading it would take most of the time of counting a whole container.
  return Object.assign(own, {
    idleSinceMs,
    transfer: own.transfer + outbox.messages.size,
    scheduled: schedule.size,
    sizeBytes: context.sizeBytes,
    subscriptions: names.flatMap((name) => {
      const subscription = subscriptions.byName.get(name);
      return subscription === undefined ? [] : [[name, queueStats(subscription.queue)] as const];
    }),
  });
}

/** Null if all its counts are 0. Subscriptions of which that is true are left out. */
export function statsUnlessBlank(fragment: Fragment): FragmentStats | null {
  const { root, schedule, outbox, subscriptions } = fragment;
  const inUse: string[] = [];
  for (const [name, { queue }] of subscriptions.byName) if (!isBlank(queue)) inUse.push(name);
  const holdsAny = inUse.length + schedule.size + outbox.messages.size > 0 || !isBlank(root);
  return holdsAny ? fragmentStats(fragment, inUse) : null;
}

function isBlank({ messages, inTransfer, activity }: Queue): boolean {
  return messages.size + inTransfer + activity.receivers + activity.enqueuedTotal + activity.completedTotal === 0;
}

function queueStats(queue: Queue): QueueStats {
  const { activity, messages } = queue;
  const { oldestMs } = messages.summary;
  let locked = 0;
  let lockedDeferred = 0;
  for (const [, { message }] of queue.locks.bySequence) {
    if (message.subQueue !== "main") continue;
    locked++;
    if (message.state === "deferred") lockedDeferred++;
  }
  const active = messages.count("main", ...QUEUED_STATES);
  return {
    active,
    locked,
    deferred: messages.count("main", "deferred") - lockedDeferred,
    retrying: messages.count("main", "retrying"),
    deadLetter: messages.count("deadLetter", ...QUEUED_STATES),
    transfer: queue.inTransfer,
    transferDeadLetter: messages.count("transferDeadLetter", ...QUEUED_STATES),
    oldestEnqueuedAtMs: active === 0 || oldestMs === NEVER ? null : oldestMs,
    accessedAtMs: activity.accessedAtMs,
    idleSinceMs: activity.idleSinceMs(),
    receivers: activity.receivers,
    enqueuedTotal: activity.enqueuedTotal,
    completedTotal: activity.completedTotal,
  };
}
