import type { FragmentHost } from "../context.ts";
import { Job } from "../job.ts";

const FIRST_WAIT_MS = 1_000;
const LONGEST_WAIT_MS = 30_000;

/**
 * How fast a queue forwards its dead letters once their target has been full. One is tried after each wait, and every
 * batch that gets in doubles the next, so that a large backlog is never sent just to be refused.
 */
export class DeadLetterPace {
  private batchSize = Number.POSITIVE_INFINITY;
  private waitMs = 0;
  private isWaiting = false;
  private readonly endOfWait: Job;

  constructor(
    private readonly host: FragmentHost,
    goOn: () => void,
  ) {
    this.endOfWait = new Job(host, () => {
      this.isWaiting = false;
      goOn();
      return false;
    });
  }

  /** How many may be bound to the target now, with so many on their way. */
  allowance(inTransfer: number): number {
    const isHeldBack = this.isWaiting || (inTransfer > 0 && Number.isFinite(this.batchSize));
    return isHeldBack ? 0 : this.batchSize;
  }

  targetWasFull(): void {
    if (this.isWaiting) return;
    this.batchSize = 1;
    this.waitMs = Math.min(Math.max(FIRST_WAIT_MS, this.waitMs * 2), LONGEST_WAIT_MS);
    this.isWaiting = true;
    this.endOfWait.at(this.host.nowMs() + this.waitMs);
  }

  targetTookOne(): void {
    if (this.isWaiting) return;
    this.batchSize++;
    this.waitMs = 0;
  }
}
