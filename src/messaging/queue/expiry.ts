import { END_OF_TIME_MS } from "../../model/limits.ts";
import type { PropertyPatch } from "../../model/properties.ts";
import type { ReceiveSettings } from "../../model/setting-table.ts";
import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import { ANY_STATUS, type Message, tagsOf } from "../storage/message.ts";
import type { MessageTable } from "../storage/message-table.ts";
import { EXPIRED } from "./dead-letter-reasons.ts";
import type { Sessions } from "./sessions.ts";

/** Delivery checks the exact time, so the sweep only has to keep counts and dead-letter queues roughly current. */
const SWEEP_INTERVAL_MS = 250;
const ACTIVE_TAGS = tagsOf("main", "active");

export function expiryTime(enqueuedAtMs: number, timeToLiveMs: number): number {
  return Math.min(enqueuedAtMs + Math.ceil(timeToLiveMs), END_OF_TIME_MS);
}

/** What expiry uses of its queue. */
export interface ExpiringQueue {
  readonly settings: ReceiveSettings;
  readonly messages: MessageTable;
  readonly sessions: Sessions;
  isLocked(sequence: number): boolean;
  deadLetter(message: Message, patch: PropertyPatch): void;
  finish(message: Message, ending: "expired"): void;
}

/** Time to live, for one queue. Dead letters never expire; a locked or deferred message waits until it is free. */
export class Expiry {
  private readonly sweep: Job;
  private fromSequence = 0;
  /** For each message whose session is part way through expiring with it: where to go on, and what came too late to. */
  private readonly underWay = new Map<number, { from: number; cutOff: number }>();

  constructor(
    private readonly queue: ExpiringQueue,
    private readonly context: Context,
  ) {
    this.sweep = new Job(context.host, () => this.sweepSome());
  }

  watch(expiresAtMs: number): void {
    this.sweep.at(expiresAtMs);
  }

  isDue({ expiresAtMs, subQueue }: Message): boolean {
    return expiresAtMs <= this.context.host.nowMs() && subQueue === "main";
  }

  /** For a message that has just become free. It never waits: what needs a read is left to the sweep. */
  applyIfDue(message: Message): void {
    if (message.expiryMs <= this.context.host.nowMs() && !this.queue.settings.requiresSession) this.expire(message);
  }

  /**
   * Expires those of some free messages that are due, as far as the budget goes, and says whether there were any. The
   * other rows may be out of date afterwards.
   */
  applyToDue(messages: readonly Message[]): boolean {
    const { queue, context } = this;
    const due = messages.filter((message) => this.isDue(message));
    if (!queue.settings.requiresSession) for (const message of due) this.expire(message);
    else if (due.length > 0) {
      const triggers = [...new Map(due.toReversed().map((each) => [each.sessionId ?? "", each])).values()].reverse();
      queue.sessions.index.require(triggers.map(({ sessionId }) => sessionId ?? ""));
      let done = 0;
      const expireNext = (): boolean => this.expireSession(triggers[done] as Message) || ++done < triggers.length;
      if (expireNext()) context.budget.repeat(expireNext);
    }
    return due.length > 0;
  }

  expire(message: Message): void {
    if (this.queue.settings.deadLetterOnExpiration) this.queue.deadLetter(message, EXPIRED);
    else this.queue.finish(message, "expired");
    this.context.host.count("expired");
  }

  /**
   * As on Azure, the rest of its session goes with a message. It goes last itself, so that the next step, or the next
   * owner, finds the work unfinished. Says whether it is.
   */
  private expireSession(trigger: Message): boolean {
    const { messages, sessions } = this.queue;
    const batch = this.context.budget.shortBatch;
    const { from, cutOff } = this.underWay.get(trigger.sequence) ?? { from: 0, cutOff: messages.nextSequence };
    const found = sessions.index
      .sequencesOf(trigger.sessionId ?? "", from, ACTIVE_TAGS, batch + 1)
      .filter((sequence) => sequence < cutOff && sequence !== trigger.sequence);
    // The trigger counts toward the last piece's batch.
    const last = found[batch - 1];
    const others = found.slice(0, batch).filter((sequence) => !this.queue.isLocked(sequence));
    const isUnfinished = last !== undefined;
    const sequences = isUnfinished ? others : [...others, trigger.sequence].sort((a, b) => a - b);
    for (const message of messages.getAll(sequences)) this.expire(message);
    if (isUnfinished) this.underWay.set(trigger.sequence, { from: last + 1, cutOff });
    else this.underWay.delete(trigger.sequence);
    return isUnfinished;
  }

  private sweepSome(): boolean {
    const { queue, fromSequence: from } = this;
    const { host, budget } = this.context;
    const expiredByMs = host.nowMs();
    const due = queue.messages.search({ from, tags: ANY_STATUS, expiredByMs, limit: budget.shortBatch });
    const last = due.at(-1);
    if (last === undefined) {
      this.fromSequence = 0;
      this.watch(Math.max(queue.messages.summary.expiryMs, expiredByMs + SWEEP_INTERVAL_MS));
      return false;
    }
    const isFree = ({ sequence, sessionId }: Message): boolean =>
      !queue.isLocked(sequence) && !queue.sessions.locked.get(sessionId ?? "")?.awaitsReceipts;
    if (!this.applyToDue(due.filter(isFree))) this.fromSequence = last.sequence + 1;
    return true;
  }
}
