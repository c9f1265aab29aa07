import type { Move, MoveReason } from "../../cluster/status.ts";

export const COMMIT_BUCKETS_MS = [0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 1000, 5000, Number.POSITIVE_INFINITY];

/** What a node counts as it happens. It is kept from the start, before anybody has asked for metrics. */
export class Measurements {
  /** By the first bucket that each commit fits. */
  readonly commits = COMMIT_BUCKETS_MS.map(() => 0);
  commitsTotalMs = 0;
  readonly moves: Record<MoveReason, number> = { failover: 0, drain: 0, load: 0, spread: 0, isolation: 0 };

  readonly onCommit = (durationMs: number): void => {
    const bucket = COMMIT_BUCKETS_MS.findIndex((limitMs) => durationMs <= limitMs);
    this.commits[bucket] = (this.commits[bucket] ?? 0) + 1;
    this.commitsTotalMs += durationMs;
  };

  readonly onMove = ({ reason }: Move): void => {
    this.moves[reason]++;
  };
}
