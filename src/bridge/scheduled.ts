import type { Received } from "../message/resending.ts";
import type { HandOver } from "./hand-over.ts";
import type { RemoteQueue } from "./remote-queue.ts";
import { isWitness, recall, Witnesses } from "./witnesses.ts";

/** A cancellation may lose to an activation that is this near, and a server does not say so. */
const MARGIN_MS = 5_000;
/** Copies that fall due sooner than this do not wait for the others. */
const SOON_MS = 120_000;
const MOST_UNCANCELLED = 100_000;
/** A hundred with their witness. */
const CANCELLED_AT_ONCE = 99;

interface Copy {
  readonly sequenceNumber: bigint;
  readonly receipt: string;
  readonly dueAtMs: number;
}

/**
 * Scheduled messages cannot be locked, so they are peeked, copied and then cancelled. If a kill comes between, one may
 * fall due at the source under a new number, and Busway then knows it by its schedule key. Busway is told before each
 * cancellation: were it told after, a kill could leave it waiting for one that has gone, and it would drop the next alike.
 * A witness tells the next bridge whether a cancellation that Busway was told of took place.
 */
export class ScheduledMessages {
  private readonly copies: Copy[] = [];
  private readonly witnesses: Witnesses;

  constructor(
    private readonly queue: RemoteQueue,
    private readonly handOver: HandOver,
  ) {
    this.witnesses = new Witnesses(queue, handOver.ends.from, handOver.ends.tally);
  }

  /** Says how many are so nearly due that they are left to fall due, and move as active messages. */
  async copy(scheduled: readonly Received[]): Promise<number> {
    const { handOver } = this;
    for (const witness of scheduled.filter(isWitness)) {
      await recall(witness, handOver.ends.target);
      await this.queue.cancelScheduled([witness.sequenceNumber]);
    }
    const messages = scheduled.filter((message) => !isWitness(message));
    const distant = messages.filter(({ scheduledAtMs }) => (scheduledAtMs ?? 0) > Date.now() + MARGIN_MS);
    if (distant.length === 0) return messages.length;
    await handOver.copy(
      distant.map((message) => handOver.carry(message, "main")),
      async (batch) => {
        for (const { message, receipt } of batch)
          this.copies.push({ sequenceNumber: message.sequenceNumber, receipt, dueAtMs: message.scheduledAtMs ?? 0 });
        // A plain target gets again whatever is not cancelled.
        if (!handOver.ends.target.keepsReceipts) await this.cancel();
      },
    );
    const isUrgent = distant.some(({ scheduledAtMs }) => (scheduledAtMs ?? 0) < Date.now() + SOON_MS);
    if (isUrgent || this.copies.length >= MOST_UNCANCELLED) await this.cancel();
    return messages.length - distant.length;
  }

  /** All that have been copied, but for those that are too nearly due and that the target will know again. */
  async cancel(): Promise<void> {
    const { target } = this.handOver.ends;
    const byPartition = new Map<number, Copy[]>();
    for (const copy of this.copies.splice(0)) {
      const partition = this.witnesses.partitionOf(copy.sequenceNumber);
      if (byPartition.get(partition)?.push(copy) === undefined) byPartition.set(partition, [copy]);
    }
    const cancelled: Copy[] = [];
    for (const [partition, copies] of byPartition) {
      while (copies.length > 0) {
        const some = copies
          .splice(0, CANCELLED_AT_ONCE)
          .filter(({ dueAtMs }) => !target.keepsReceipts || dueAtMs > Date.now() + MARGIN_MS);
        if (some.length > 0) cancelled.push(...(await this.cancelTogether(some, partition)));
      }
    }
    // For good this time, in case another bridge has taken a witness in use for one left behind.
    await target.confirm(cancelled.map(({ receipt }) => receipt));
  }

  /** Gives those that are surely cancelled. */
  private async cancelTogether(copies: readonly Copy[], partition: number): Promise<Copy[]> {
    const { target, tally } = this.handOver.ends;
    const receipts = copies.map(({ receipt }) => receipt);
    const witness = target.keepsReceipts ? await this.witnesses.leave(receipts, partition) : null;
    let cancelled: Copy[] = [];
    try {
      await target.confirm(receipts, witness?.id);
      // The witness is first, so that a server which stops halfway cannot be left with it.
      const numbers = [witness?.sequenceNumber ?? [], copies.map(({ sequenceNumber }) => sequenceNumber)].flat();
      const found = new Set(await this.queue.cancelScheduled(numbers));
      cancelled = copies.filter((each) => found.has(each.sequenceNumber) && each.dueAtMs > Date.now() + MARGIN_MS / 2);
      return cancelled;
    } finally {
      tally.mayBeDoubled += copies.length - cancelled.length;
    }
  }
}
