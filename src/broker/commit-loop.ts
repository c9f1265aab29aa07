import type { Clock, Timer } from "../base/runtime.ts";
import type { CommitProgress } from "../messaging/storage/journal.ts";
import type { Claim } from "../model/broker-port.ts";
import type { Writes } from "../model/writes.ts";
import type { CommitFollower } from "../store/container-moves.ts";
import type { Fence, MessagingStore, Scope, ScopeWrites } from "../store/messaging-store.ts";

/** Commands wait once so many steps' bytes are ready for the next commit, which bounds memory and the time it takes. */
const STEPS_PER_COMMIT = 2;
const SMALL_PART_OF_STEP = 1 / 32;

/** How long writes that nobody is waiting for may wait for others, rather than make the next send wait for their sync. */
const DELAY_MS = 5;

export interface Writer {
  readonly scope: Scope;
  takeWrites(): Writes;
}

export interface CommitListener {
  /** There is something to commit, and no commit is under way. */
  due(): void;
  committed(durationMs: number): void;
  lost(why: "fenced" | "failed", cause?: unknown): void;
}

/** Group commit: whatever is written while one commit is under way forms the next. Nothing awaited ever waits for a timer. */
export class CommitLoop implements CommitProgress {
  open = 1;
  durable = 0;
  /** The last commit that holds a write. Whatever is decided now may be told once it is durable. */
  written = 0;
  /** The work now running has written something, or has an answer that waits for what is written. */
  private isNeeded = false;
  private isWanted = false;
  private delay: Timer | null = null;
  private openBytes = 0;
  private underWay = false;
  private writers = new Set<Writer>();
  private lastWriter: Writer | null = null;
  private follower: CommitFollower | null = null;
  private waiters: Array<{ readonly commit: number; readonly resolve: () => void }> = [];

  constructor(
    private readonly store: MessagingStore,
    private readonly claim: Claim,
    private readonly steadyClock: Clock,
    private readonly stepBytes: number,
    private readonly listener: CommitListener,
  ) {}

  get idle(): boolean {
    return !this.underWay;
  }

  get isDue(): boolean {
    return this.isWanted && !this.underWay;
  }

  get isFull(): boolean {
    return this.openBytes >= STEPS_PER_COMMIT * this.stepBytes;
  }

  get isSmall(): boolean {
    return this.openBytes < SMALL_PART_OF_STEP * this.stepBytes;
  }

  get hasRoomForStep(): boolean {
    return this.openBytes < this.stepBytes;
  }

  wrote(writer: Writer, bytes: number): void {
    this.written = this.open;
    this.openBytes += bytes;
    this.isNeeded = true;
    if (writer === this.lastWriter) return;
    this.lastWriter = writer;
    this.writers.add(writer);
  }

  /** Something is going to wait for all that is written so far. */
  awaited(): void {
    this.isNeeded = true;
  }

  /** Must follow each piece of work, to have what it needs committed. It may be delayed if no client waits for it. */
  request(mayDelay: boolean): void {
    if (!this.isNeeded) return;
    this.isNeeded = false;
    if (!mayDelay) this.want();
    else if (!this.isWanted && this.written === this.open)
      this.delay ??= this.steadyClock.after(DELAY_MS, () => this.want());
  }

  /** Resolves once all that is written so far is durable, or the loop has been abandoned. */
  settled(): Promise<void> {
    if (this.written <= this.durable) return Promise.resolve();
    this.want();
    return this.synced(this.written);
  }

  /** Gives the store's commit counter after the commits that the follower does not hear of, once those have ended. */
  async follow(follower: CommitFollower | null): Promise<number> {
    const lastUnheard = this.open - 1;
    this.follower = follower;
    if (this.underWay) await this.synced(lastUnheard);
    return this.claim.commitCounter + lastUnheard;
  }

  abandon(): void {
    this.delay?.cancel();
    this.wake(Number.POSITIVE_INFINITY);
  }

  /** Starts a commit, if one is wanted and none is under way. */
  start(): void {
    if (!this.isDue) return;
    // Spreading both into a new object would give each a shape of its own, which slows all that reads them.
    const writes: ScopeWrites[] = [...this.writers].map((writer) => Object.assign(writer.takeWrites(), writer.scope));
    const { container, owner, epoch, commitCounter } = this.claim;
    const commit = this.open++;
    const startedAtMs = this.steadyClock.nowMs();
    this.writers = new Set();
    this.lastWriter = null;
    this.openBytes = 0;
    this.isNeeded = false;
    this.isWanted = false;
    this.delay?.cancel();
    this.delay = null;
    this.underWay = true;
    const fence = { container, owner, epoch, commitCounter: commitCounter + this.durable };
    this.commit(fence, writes).then(
      (outcome) => {
        if (outcome === "fenced") return this.listener.lost("fenced");
        this.underWay = false;
        this.durable = commit;
        this.wake(commit);
        this.listener.committed(this.steadyClock.nowMs() - startedAtMs);
      },
      (cause: unknown) => this.listener.lost("failed", cause),
    );
  }

  private commit(fence: Fence, writes: readonly ScopeWrites[]): Promise<"committed" | "fenced"> {
    const tellFollower = this.follower?.(writes);
    const commit = this.store.commit(fence, writes);
    if (tellFollower === undefined) return commit;
    return commit.then(async (outcome) => {
      if (outcome === "committed") await tellFollower();
      return outcome;
    });
  }

  private synced(commit: number): Promise<void> {
    return new Promise((resolve) => this.waiters.push({ commit, resolve }));
  }

  private want(): void {
    if (this.isWanted || this.written < this.open) return;
    this.isWanted = true;
    if (!this.underWay) this.listener.due();
  }

  private wake(upToCommit: number): void {
    if (this.waiters.length === 0) return;
    for (const { commit, resolve } of this.waiters) if (commit <= upToCommit) resolve();
    this.waiters = this.waiters.filter(({ commit }) => commit > upToCommit);
  }
}
