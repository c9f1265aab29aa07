import type { Job, JobRunner } from "../messaging/job.ts";
import { NotReady } from "../messaging/not-ready.ts";
import type { ExecutionContext } from "./execution-context.ts";
import type { FragmentSite } from "./fetcher.ts";
import { Pins } from "./pins.ts";

const RETRY_MS = 500;

/** Says when a fragment's jobs get their turn. */
export interface JobSchedule {
  wantStep(): void;
  wakeAt(atMs: number): void;
}

/** Runs the jobs of one fragment in turn. Each waits by itself for what it lacks, and none holds up a command. */
export class BackgroundWork implements JobRunner {
  /** When the first timed job is due. */
  wakeAtMs = Number.POSITIVE_INFINITY;
  private readonly wanted = new Set<Job>();
  private readonly timed = new Set<Job>();
  private readonly waiting = new Set<Job>();
  /** Those whose time has come, until they have done all that there is. */
  private readonly overdue = new Set<Job>();
  private readonly pins = new Map<Job, Pins>();

  constructor(
    private readonly context: ExecutionContext,
    private readonly site: FragmentSite,
    private readonly schedule: JobSchedule,
  ) {}

  hasOverdueWork(nowMs: number): boolean {
    return this.overdue.size > 0 || [...this.timed].some(({ atMs }) => atMs <= nowMs);
  }

  runSoon(job: Job): void {
    if (this.wanted.has(job) || this.waiting.has(job)) return;
    this.wanted.add(job);
    this.schedule.wantStep();
  }

  runOnTime(job: Job): void {
    this.timed.add(job);
    if (job.atMs >= this.wakeAtMs) return;
    this.wakeAtMs = job.atMs;
    this.schedule.wakeAt(job.atMs);
  }

  /** As far as the step's budget goes. A job that has more to do goes behind the others. */
  runStep(): void {
    for (const job of [...this.wanted]) {
      if (this.context.budget.exhausted) break;
      if (this.mayRun(job)) this.attempt(job);
    }
    if ([...this.wanted].some((job) => this.mayRun(job))) this.schedule.wantStep();
  }

  /** A short step of what is due and at hand is done at once, so that the next command sees it done. */
  runDue(nowMs: number): void {
    const { budget, commits } = this.context;
    if (this.wakeAtMs > nowMs) return;
    budget.shorten();
    const due = [...this.timed].filter(({ atMs }) => atMs <= nowMs).sort((a, b) => a.atMs - b.atMs);
    for (const job of due) {
      this.timed.delete(job);
      this.overdue.add(job);
      job.atMs = Number.POSITIVE_INFINITY;
    }
    this.wakeAtMs = Number.POSITIVE_INFINITY;
    for (const { atMs } of this.timed) this.wakeAtMs = Math.min(this.wakeAtMs, atMs);
    this.schedule.wakeAt(this.wakeAtMs);
    for (const job of due) {
      const isIdle = !this.wanted.has(job) && !this.waiting.has(job);
      if (isIdle && commits.hasRoomForStep && this.mayRun(job)) this.attempt(job);
      else this.runSoon(job);
    }
  }

  /** The fragment is no longer served. */
  stop(): void {
    for (const [job, pins] of this.pins) if (!this.waiting.has(job)) pins.release();
    this.wanted.clear();
    this.timed.clear();
    this.overdue.clear();
  }

  private mayRun(job: Job): boolean {
    const { fragment } = this.site;
    return fragment !== null && job.stage <= fragment.stage && this.context.epoch.isActive;
  }

  private attempt(job: Job): void {
    let isHeldBack = false;
    const piece = (): boolean => {
      isHeldBack = !this.mayRun(job);
      return !isHeldBack && job.piece();
    };
    this.wanted.delete(job);
    try {
      if (this.context.budget.repeat(piece) || isHeldBack) this.runSoon(job);
      else this.overdue.delete(job);
      this.unpin(job);
    } catch (thrown) {
      if (thrown instanceof NotReady) this.wait(job, thrown);
      else this.site.crashed(thrown);
    }
  }

  private wait(job: Job, { need }: NotReady): void {
    const { epoch, fetcher, services } = this.context;
    const pins = this.pins.get(job) ?? new Pins();
    const goOn = (): void => {
      this.waiting.delete(job);
      if (this.site.fragment === null) this.unpin(job);
      else this.runSoon(job);
    };
    this.pins.set(job, pins);
    this.wanted.delete(job);
    this.waiting.add(job);
    fetcher.meet(need, this.site, pins).then(
      () => epoch.act(goOn),
      (cause: unknown) => {
        this.unpin(job);
        if (!epoch.isActive || this.site.setAsideIfDamaged(cause)) return;
        services.logger.warn({ err: cause, ...this.site.scope }, "Background work is waiting for a store");
        epoch.after(RETRY_MS, goOn);
      },
    );
  }

  private unpin(job: Job): void {
    this.pins.get(job)?.release();
    this.pins.delete(job);
  }
}
