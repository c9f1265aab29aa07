/**
 * What a fragment must have caught up with, in order. A job waits while the fragment is at an earlier stage than its
 * own, and commands run only at the last.
 */
export const STAGE = { applyingChanges: 0, converting: 1, recoveringLocks: 2, fanningOut: 3, serving: 4 } as const;

export type Stage = (typeof STAGE)[keyof typeof STAGE];

export interface JobRunner {
  runSoon(job: Job): void;
  /** Its `atMs` has become earlier. */
  runOnTime(job: Job): void;
}

/** Background work of a fragment. It is run a step at a time, in turn with all other jobs of its container. */
export class Job {
  /** By the message clock. The runner clears it when the time has come. */
  atMs = Number.POSITIVE_INFINITY;

  /** `piece` does a batch at most, and says whether there is more to do at once. It may throw NotReady. */
  constructor(
    private readonly runner: JobRunner,
    readonly piece: () => boolean,
    readonly stage: Stage = STAGE.serving,
  ) {}

  soon(): void {
    this.runner.runSoon(this);
  }

  /** No later than this. */
  at(atMs: number): void {
    if (atMs >= this.atMs) return;
    this.atMs = atMs;
    this.runner.runOnTime(this);
  }
}
