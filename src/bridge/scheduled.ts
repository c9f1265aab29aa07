import { array, long } from "../amqp/codec/values.ts";
import type { Received } from "../message/resending.ts";
import type { HandOver } from "./hand-over.ts";
import { isRefusal, MESSAGE_NOT_FOUND } from "./refusals.ts";
import type { RemoteQueue } from "./remote-queue.ts";

/** A cancellation may lose to an activation that is this near, and a server does not say so. */
const MARGIN_MS = 5_000;
/** Copies that fall due sooner than this do not wait for the others. */
const SOON_MS = 120_000;
const MOST_UNCANCELLED = 100_000;
const CANCELLED_AT_ONCE = 100;

interface Copy {
  readonly sequenceNumber: bigint;
  readonly receipt: string;
  readonly dueAtMs: number;
}

/**
 * Scheduled messages cannot be locked, so they are peeked, copied and then cancelled. If a kill comes between, one may
 * fall due at the source under a new number, and Busway then knows it by its schedule key. Busway is told before each
 * cancellation: were it told after, a kill could leave it waiting for one that has gone, and it would drop the next alike.
 */
export class ScheduledMessages {
  private copies: Copy[] = [];

  constructor(
    private readonly queue: RemoteQueue,
    private readonly handOver: HandOver,
  ) {}

  /** Says how many are so nearly due that they are left to fall due, and move as active messages. */
  async copy(messages: readonly Received[]): Promise<number> {
    const { handOver } = this;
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
    const { target, tally } = this.handOver.ends;
    const { copies } = this;
    this.copies = [];
    while (copies.length > 0) {
      const some = copies
        .splice(0, CANCELLED_AT_ONCE)
        .filter(({ dueAtMs }) => !target.keepsReceipts || dueAtMs > Date.now() + MARGIN_MS);
      if (some.length === 0) continue;
      let cancelled: Copy[] = [];
      try {
        await target.confirm(some.map(({ receipt }) => receipt));
        const found = await this.cancelFound(some);
        cancelled = found.filter(({ dueAtMs }) => dueAtMs > Date.now() + MARGIN_MS / 2);
      } finally {
        tally.mayBeDoubled += some.length - cancelled.length;
      }
    }
  }

  /** One that has gone may fail the whole request. */
  private async cancelFound(copies: readonly Copy[]): Promise<Copy[]> {
    const asked = {
      "sequence-numbers": array(
        "long",
        copies.map(({ sequenceNumber }) => long(sequenceNumber)),
      ),
    };
    try {
      await this.queue.server.backoff.whileInterrupted(() => this.queue.call("cancel-scheduled-message", asked));
      return [...copies];
    } catch (error) {
      if (!isRefusal(error, MESSAGE_NOT_FOUND)) throw error;
      const found: Copy[] = [];
      for (const copy of copies.length > 1 ? copies : []) found.push(...(await this.cancelFound([copy])));
      return found;
    }
  }
}
