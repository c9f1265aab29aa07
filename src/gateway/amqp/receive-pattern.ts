import type { Clock } from "../../base/runtime.ts";

/** Taken for the wait of a receive call until one has been seen to run out. */
const USUAL_WAIT_MS = 5_000;
/** How long a batch of the JavaScript SDK waits for more after its first message. */
const BATCH_WAIT_MS = 1_000;
const QUICK_TURN_MS = 500;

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
  private waitMs = USUAL_WAIT_MS;
  /** Null while it has no credit. */
  private askedAtMs: number | null = null;
  private firstMessageAtMs: number | null = null;

  constructor(private readonly clock: Clock) {}

  /** When the call that has given the present credit can be expected to return, if it is one. */
  get callEndsAtMs(): number | null {
    if (this.askedAtMs === null) return null;
    return this.firstMessageAtMs === null ? this.askedAtMs + this.waitMs : this.firstMessageAtMs + BATCH_WAIT_MS;
  }

  creditChanged(credit: number, unsettledCount: number): void {
    if (credit > this.highestCredit) this.highestCredit = credit;
    if (credit === 0) this.askedAtMs = null;
    if (credit === 0 || this.askedAtMs !== null) return;
    const nowMs = this.clock.nowMs();
    this.isQuickLoop =
      unsettledCount === 0 && this.firstMessageAtMs !== null && nowMs - this.firstMessageAtMs < QUICK_TURN_MS;
    this.askedAtMs = nowMs;
    this.firstMessageAtMs = null;
  }

  delivered(creditLeft: number): void {
    this.firstMessageAtMs ??= this.clock.nowMs();
    if (creditLeft === 0) this.askedAtMs = null;
  }

  drained(): void {
    this.hasDrained = true;
    if (this.askedAtMs !== null && this.firstMessageAtMs === null) this.waitMs = this.clock.nowMs() - this.askedAtMs;
  }
}
