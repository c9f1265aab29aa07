/** An entity's counts and rates, and what about them needs attention. */

import { type Concern, LONG_WAIT_MS, NEARLY_FULL } from "../../../api/entity-measures.ts";
import type { Counts, Queue, Rates } from "../../../api/types.ts";
import { type EntityStats, NO_STATS } from "../../../entity-client/index.ts";
import type { QueueStats } from "../../../model/commands.ts";
import { type MessagingDefinition, nameKey, type SubscriptionDefinition } from "../../../model/definitions.ts";
import type { History, Subject } from "../counts/history.ts";

export type Figures = Pick<Queue, "counts" | "rates" | "concerns">;

/** A queue, a topic, or one of a topic's subscriptions. */
export interface Counted {
  readonly definition: MessagingDefinition;
  readonly subscription: SubscriptionDefinition | null;
}

export function subjectOf({ definition: { id, containers }, subscription }: Counted): Subject {
  return { entityId: id, containers, subscription: subscription && nameKey(subscription.name) };
}

/** `stats` are those of the whole queue or topic. */
export function figuresOf(counted: Counted, stats: EntityStats | null, history: History, nowMs: number): Figures {
  if (stats === null) return { counts: null, rates: null, concerns: ["unavailable"] };
  const counts = countsOf(counted, stats);
  const rates = history.ratesOf(subjectOf(counted));
  // What waits in a subscription is that subscription's concern, and not its topic's too.
  const own = counted.subscription === null ? stats : counts;
  return { counts, rates, concerns: [...entityConcerns(counted, counts), ...messageConcerns(own, rates, nowMs)] };
}

function countsOf({ definition, subscription }: Counted, stats: EntityStats): Counts {
  const limited = stats.availability === "Limited";
  if (subscription !== null)
    return queueCounts(stats.subscriptions.get(nameKey(subscription.name)) ?? NO_STATS, 0, null, limited);
  const counts = queueCounts(stats, stats.scheduled, stats.sizeBytes, limited);
  if (definition.kind === "topic") for (const own of stats.subscriptions.values()) addSubscription(counts, own);
  return counts;
}

function queueCounts(stats: QueueStats, scheduled: number, sizeBytes: number | null, limited: boolean): Counts {
  return {
    active: stats.active,
    locked: stats.locked,
    deferred: stats.deferred,
    retrying: stats.retrying,
    deadLetter: stats.deadLetter,
    transfer: stats.transfer,
    transferDeadLetter: stats.transferDeadLetter,
    oldestEnqueuedAtMs: stats.oldestEnqueuedAtMs,
    receivers: stats.receivers,
    enqueuedTotal: stats.enqueuedTotal,
    completedTotal: stats.completedTotal,
    scheduled,
    sizeBytes,
    limited,
  };
}

const SUMMED = [
  "active",
  "locked",
  "deferred",
  "retrying",
  "deadLetter",
  "transfer",
  "transferDeadLetter",
  "receivers",
  "completedTotal",
] as const;

/** A topic counts what was sent to it, and what waits in all of its subscriptions. */
function addSubscription(counts: Counts, subscription: QueueStats): void {
  for (const name of SUMMED) counts[name] += subscription[name];
  const oldestMs = subscription.oldestEnqueuedAtMs;
  if (oldestMs !== null) counts.oldestEnqueuedAtMs = Math.min(oldestMs, counts.oldestEnqueuedAtMs ?? oldestMs);
}

function entityConcerns({ definition: { settings, containers } }: Counted, { limited, sizeBytes }: Counts): Concern[] {
  const concerns: Concern[] = limited ? ["unavailable"] : [];
  const limitBytes = settings.maxSizeInMegabytes * 2 ** 20 * containers.length;
  if ((sizeBytes ?? 0) >= NEARLY_FULL * limitBytes) concerns.push("nearlyFull");
  return concerns;
}

function messageConcerns(own: Counts | QueueStats, rates: Rates | null, nowMs: number): Concern[] {
  const concerns: Concern[] = [];
  const isWaiting = own.active > own.deferred + own.retrying;
  // One that polls over HTTP, or goes from session to session, is often not attached.
  const hasReceiver = own.receivers + own.locked + (rates?.outPerSecond ?? 0) > 0;
  if (isWaiting && nowMs - (own.oldestEnqueuedAtMs ?? nowMs) >= LONG_WAIT_MS)
    concerns.push(hasReceiver ? "behind" : "stalled");
  if (own.deadLetter + own.transferDeadLetter > 0) concerns.push("deadLetters");
  return concerns;
}
