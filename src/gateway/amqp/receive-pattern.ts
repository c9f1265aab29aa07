import type { Clock } from "../../base/runtime.ts";

/** Until a receive call has been seen to run out, it is taken to wait as long as is usual, or as the SDK's default. */
const USUAL_WAIT_MS = 5_000;
const DEFAULT_WAIT_MS = 60_000;
/** How long a batch of the JavaScript SDK waits for more after its first message. */
const BATCH_WAIT_MS = 1_000;
const QUICK_TURN_MS = 500;
const BUSY_WAIT_MS = 1_000;

/**
 * What a link's credit shows of the program behind it. Nothing else tells a loop of receive calls, one of which may be
 * waiting, from a subscription to which messages are pushed.
 */
export class ReceivePattern {
  /** Only a receive call takes its credit back. */
  hasDrained = false;
  /** It used up its credit, settled everything and soon asked again, as a loop does that takes one message at a time. */
  isQuickLoop = false;
  highestCredit = 0;
  /** How long it last took from the end of one call to the next. */
  turnMs = 0;
  /** When the latest call that got a message got its first. */
  servedAtMs = Number.NEGATIVE_INFINITY;
  private servedAfterMs = Number.POSITIVE_INFINITY;
  private returnedAtMs: number | null = null;
  private waitMs: number | null = null;
  /** Null while it has no credit. */
  private askedAtMs: number | null = null;
  private firstMessageAtMs: number | null = null;

  constructor(private readonly clock: Clock) {}

  /** When the call that has given the present credit can be expected to return, if it is one. */
  get callEndsAtMs(): number | null {
    if (this.askedAtMs === null) return null;
    if (this.firstMessageAtMs !== null) return this.firstMessageAtMs + BATCH_WAIT_MS;
    const isNearDefault = this.clock.nowMs() - this.askedAtMs >= DEFAULT_WAIT_MS - USUAL_WAIT_MS;
    return this.askedAtMs + (this.waitMs ?? (isNearDefault ? DEFAULT_WAIT_MS : USUAL_WAIT_MS));
  }

  /** Its calls do not wait long for a message. */
  get isBusy(): boolean {
    return this.servedAfterMs < BUSY_WAIT_MS && this.clock.nowMs() - this.servedAtMs < this.turnMs + BUSY_WAIT_MS;
  }

  /** When a call that has no message yet will have run out, be it waiting or about to be made. Null if there is none. */
  emptyCallEndsByMs(unsettledCount: number): number | null {
    const waitMs = this.waitMs ?? DEFAULT_WAIT_MS;
    if (this.askedAtMs !== null) return this.firstMessageAtMs === null ? this.askedAtMs + waitMs : null;
    return unsettledCount === 0 ? this.clock.nowMs() + waitMs : null;
  }

  creditChanged(credit: number, unsettledCount: number): void {
    if (credit > this.highestCredit) this.highestCredit = credit;
    if (credit === 0) this.askedAtMs = null;
    if (credit === 0 || this.askedAtMs !== null) return;
    const nowMs = this.clock.nowMs();
    this.isQuickLoop =
      unsettledCount === 0 && this.firstMessageAtMs !== null && nowMs - this.firstMessageAtMs < QUICK_TURN_MS;
    if (this.returnedAtMs !== null) this.turnMs = nowMs - this.returnedAtMs;
    this.askedAtMs = nowMs;
    this.firstMessageAtMs = null;
    this.returnedAtMs = null;
  }

  delivered(creditLeft: number): void {
    if (this.firstMessageAtMs === null) {
      this.servedAtMs = this.clock.nowMs();
      this.servedAfterMs = this.servedAtMs - (this.askedAtMs ?? this.servedAtMs);
      this.firstMessageAtMs = this.servedAtMs;
    }
    if (creditLeft > 0) return;
    this.askedAtMs = null;
    this.returnedAtMs = this.clock.nowMs();
  }

  drained(): void {
    this.hasDrained = true;
    if (this.askedAtMs === null) return;
    this.returnedAtMs = this.clock.nowMs();
    if (this.firstMessageAtMs === null) this.waitMs = this.returnedAtMs - this.askedAtMs;
  }
}
