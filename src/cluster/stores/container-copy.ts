import { within } from "../../base/scheduling.ts";
import type { CommitFollower, ContainerMoves, ScanPage, ScanPosition } from "../../store/container-moves.ts";
import type { Fence, ScopeWrites } from "../../store/messaging-store.ts";
import type { ClusterContext } from "../context.ts";
import { CommitBacklog, sizeOf, snapshotOf } from "./commit-backlog.ts";

/** While the copy is further behind than this, the container's answers wait for it. */
const MOST_BEHIND_BYTES = { scanning: 4 * 1024 * 1024, catchingUp: 256 * 1024, switching: Number.POSITIVE_INFINITY };
const LONGEST_HOLD_MS = 250;
const GIVE_UP_BYTES = 64 * 1024 * 1024;
/** The scan gets this many times the bytes of new commits, so it overtakes an entity however fast that grows. */
const SCAN_SHARE = 2;

/**
 * Makes a copy of a container that is at work: scans it, and repeats each commit since. A commit is repeated only once
 * the source has it, and never between reading a page and writing it, so the last write of every row is the latest.
 */
export class ContainerCopy {
  copiedBytes = 0;
  /** How many of the source's commits it has heard of. */
  commitsHeard = 0;
  private readonly backlog = new CommitBacklog();
  private phase: keyof typeof MOST_BEHIND_BYTES = "scanning";
  private releaseHold: (() => void) | null = null;
  private failure: Error | null = null;

  constructor(
    private readonly context: ClusterContext,
    private readonly source: Pick<ContainerMoves, "scan">,
    private readonly target: Pick<ContainerMoves, "write">,
    /** Of the copy's row. */
    public fence: Fence,
  ) {}

  readonly follower: CommitFollower = (writes) => {
    const snapshot = snapshotOf(writes);
    return async () => {
      this.commitsHeard++;
      if (this.backlog.bytes > GIVE_UP_BYTES) this.end(new Error("The copy cannot keep up with the container."));
      if (this.failure !== null) return;
      this.backlog.add(snapshot);
      if (this.backlog.bytes > MOST_BEHIND_BYTES[this.phase]) await this.hold();
    };
  };

  /** `check` throws if the move should not go on. */
  async scan(check: () => void): Promise<void> {
    let allowance = 0;
    for (let position: ScanPosition | null = []; position !== null; ) {
      check();
      const page: ScanPage = await this.patiently(this.source.scan(this.fence.container, position));
      await this.write(page.writes);
      position = page.next;
      allowance = Math.min(allowance, 0) + sizeOf(page.writes) / SCAN_SHARE;
      if (allowance > 0 && this.backlog.bytes > 0) allowance -= await this.repeatCommits();
    }
  }

  /** Until so little is left that the container can pause for it. */
  async catchUp(check: () => void): Promise<void> {
    this.phase = "catchingUp";
    while (this.backlog.bytes > MOST_BEHIND_BYTES.catchingUp) {
      check();
      await this.repeatCommits();
    }
    check();
  }

  /** The container is about to stop, so its last commits must not wait. */
  stopHolding(): void {
    this.phase = "switching";
    this.releaseHold?.();
  }

  /** For a container that has stopped. */
  async finish(): Promise<void> {
    while (this.backlog.bytes > 0) await this.repeatCommits();
    if (this.failure !== null) throw this.failure;
  }

  /** Nothing more is written. */
  end(reason: Error): void {
    this.failure ??= reason;
    this.stopHolding();
  }

  private async repeatCommits(): Promise<number> {
    const writes = this.backlog.take();
    await this.write(writes);
    if (this.backlog.bytes <= MOST_BEHIND_BYTES[this.phase]) this.releaseHold?.();
    return sizeOf(writes);
  }

  private async write(writes: readonly ScopeWrites[]): Promise<void> {
    if (this.failure !== null) throw this.failure;
    if (writes.length === 0) return;
    if ((await this.patiently(this.target.write(this.fence, writes))) === "fenced")
      throw new Error("The copy was discarded while it was being made.");
    this.fence = { ...this.fence, commitCounter: this.fence.commitCounter + 1 };
    this.copiedBytes += sizeOf(writes);
  }

  private hold(): Promise<void> {
    return new Promise((resolve) => {
      const release = (): void => {
        this.releaseHold = null;
        timer.cancel();
        resolve();
      };
      const timer = this.context.runtime.steadyClock.after(LONGEST_HOLD_MS, release);
      this.releaseHold = release;
    });
  }

  private patiently<T>(work: Promise<T>): Promise<T> {
    return within(this.context.runtime.steadyClock, this.context.timing.callTimeoutMs, work);
  }
}
