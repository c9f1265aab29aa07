import type { Clock } from "../../base/runtime.ts";
import { DamagedStoreError } from "../../store/messaging-store.ts";

interface RecentFailure {
  readonly failures: number;
  readonly retryAtMs: number;
  readonly isDamaged: boolean;
}

export const FIRST_RETRY_MS = 50;
const LONGEST_RETRY_MS = 2_000;
const DAMAGE_RETRY_MS = 30_000;
/** A failure this long after the last one is a new trouble, and is retried at once. */
const FAILURE_MEMORY_MS = 10_000;
/** After this many failures in a row, commands are refused rather than kept waiting. */
const FAILURES_OF_AN_OUTAGE = 4;

/** The containers of one store that have lately failed, and when each may be loaded again. */
export class LoadFailures {
  private readonly recent = new Map<number, RecentFailure>();

  constructor(
    private readonly clock: Clock,
    private readonly store: string,
  ) {}

  note(container: number, cause: unknown): void {
    const atMs = this.clock.nowMs();
    const last = this.recent.get(container);
    const failures = last !== undefined && atMs - last.retryAtMs < FAILURE_MEMORY_MS ? last.failures + 1 : 1;
    const isDamaged = cause instanceof DamagedStoreError;
    const backoffMs = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * (2 ** (failures - 1) - 1));
    const retryAtMs = atMs + (isDamaged && failures > 1 ? DAMAGE_RETRY_MS : backoffMs);
    this.recent.set(container, { failures, retryAtMs, isDamaged });
  }

  mayRetry(container: number): boolean {
    return this.clock.nowMs() >= (this.recent.get(container)?.retryAtMs ?? Number.NEGATIVE_INFINITY);
  }

  /** Why this broker keeps failing to load a container, if it does. */
  troubleWith(container: number): string | null {
    const failure = this.recent.get(container);
    if (failure === undefined || this.clock.nowMs() - failure.retryAtMs > FAILURE_MEMORY_MS) return null;
    if (failure.isDamaged) return `The messaging store '${this.store}' is damaged. The server's log says where.`;
    if (failure.failures < FAILURES_OF_AN_OUTAGE) return null;
    return `The messaging store '${this.store}' is failing. The server's log says why.`;
  }
}
