import type { FragmentStats, QueueStats } from "../model/commands.ts";
import type { CommandBatcher } from "./command-batcher.ts";
import { type Fragments, isOutage } from "./fragments.ts";

export interface EntityStats extends QueueStats {
  readonly scheduled: number;
  readonly sizeBytes: number;
  /** By name in lower case. */
  readonly subscriptions: ReadonlyMap<string, QueueStats>;
  /** "Limited" means that some fragments did not answer, and their messages are not counted. */
  readonly availability: "Available" | "Limited";
}

/** Rejects if no fragment answers: a count of 0 would be believed. */
export async function gatherStats(
  batcher: CommandBatcher,
  fragments: Fragments,
  subscriptions: readonly string[] | "all",
): Promise<EntityStats> {
  const results = await Promise.allSettled(
    fragments.reachable().map((address) => batcher.request(address, "stats", { subscriptions })),
  );
  const answers = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
  for (const result of results) {
    if (result.status === "rejected" && (answers.length === 0 || !isOutage(result.reason))) throw result.reason;
  }
  return sumFragments(answers, answers.length === fragments.all.length);
}

export const NO_STATS: EntityStats = {
  active: 0,
  locked: 0,
  deferred: 0,
  retrying: 0,
  deadLetter: 0,
  transfer: 0,
  transferDeadLetter: 0,
  oldestEnqueuedAtMs: null,
  accessedAtMs: null,
  idleSinceMs: 0,
  receivers: 0,
  enqueuedTotal: 0,
  completedTotal: 0,
  scheduled: 0,
  sizeBytes: 0,
  subscriptions: new Map(),
  availability: "Available",
};

/** `isWhole` says that any other fragments are known to be empty. */
export function sumFragments(answers: readonly FragmentStats[], isWhole: boolean): EntityStats {
  const availability = isWhole ? "Available" : "Limited";
  if (answers.length === 0) return isWhole ? NO_STATS : { ...NO_STATS, availability };
  const sum = answers.reduce(addFragments);
  const subscriptions = answers.some((answer) => answer.subscriptions.length > 0)
    ? mergeSubscriptions(answers)
    : NO_STATS.subscriptions;
  return Object.assign(addQueues(sum, NO_STATS), {
    scheduled: sum.scheduled,
    sizeBytes: sum.sizeBytes,
    subscriptions,
    availability,
  } as const);
}

function addFragments(sum: FragmentStats, next: FragmentStats): FragmentStats {
  const scheduled = sum.scheduled + next.scheduled;
  return { ...addQueues(sum, next), scheduled, sizeBytes: sum.sizeBytes + next.sizeBytes, subscriptions: [] };
}

function mergeSubscriptions(answers: readonly FragmentStats[]): Map<string, QueueStats> {
  const merged = new Map<string, QueueStats>();
  for (const [name, stats] of answers.flatMap((answer) => answer.subscriptions)) {
    const sum = merged.get(name);
    merged.set(name, sum === undefined ? stats : addQueues(sum, stats));
  }
  return merged;
}

function addQueues(sum: QueueStats, next: QueueStats): QueueStats {
  return {
    active: sum.active + next.active,
    locked: sum.locked + next.locked,
    deferred: sum.deferred + next.deferred,
    retrying: sum.retrying + next.retrying,
    deadLetter: sum.deadLetter + next.deadLetter,
    transfer: sum.transfer + next.transfer,
    transferDeadLetter: sum.transferDeadLetter + next.transferDeadLetter,
    oldestEnqueuedAtMs: pick(Math.min, sum.oldestEnqueuedAtMs, next.oldestEnqueuedAtMs),
    accessedAtMs: pick(Math.max, sum.accessedAtMs, next.accessedAtMs),
    idleSinceMs: Math.max(sum.idleSinceMs, next.idleSinceMs),
    // A plain receiver stands at every fragment.
    receivers: Math.max(sum.receivers, next.receivers),
    enqueuedTotal: sum.enqueuedTotal + next.enqueuedTotal,
    completedTotal: sum.completedTotal + next.completedTotal,
  };
}

function pick(choose: (a: number, b: number) => number, left: number | null, right: number | null): number | null {
  return left === null || right === null ? (left ?? right) : choose(left, right);
}
