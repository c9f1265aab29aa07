import type { Timer } from "../base/runtime.ts";
import { DRAIN_WAIT_MS } from "../cluster/routing/standing-demand.ts";
import type { FragmentAddress, LockRef, SessionLock, StoredMessage } from "../model/commands.ts";
import { type Refusal, sessionLockLost } from "../model/errors.ts";
import type { Located } from "../model/partitioning.ts";
import { COMPLETE, type CommandBatcher } from "./command-batcher.ts";
import { openDemandOn } from "./credit-lender.ts";
import { lockRefOf } from "./lock-token.ts";
import { MeteredDemand } from "./metered-demand.ts";
import type { QueueFragments } from "./queue-fragments.ts";

export type ReceiveMode = "peekLock" | "receiveAndDelete";

export interface ReceiverOptions {
  readonly mode: ReceiveMode;
  /** Shown to operators as the holder of its locks. */
  readonly holder: string;
  /** From `acceptSession`. The receiver takes the lock over and releases it when it closes. */
  readonly session: Located<SessionLock> | null;
}

export interface ReceiverListener {
  /** Uses up one credit. In receive-and-delete mode the message's removal is already stored. */
  message(message: StoredMessage, fragment: number): void;
  /** The receiver has closed by itself: the entity is gone or disabled, or the session lock is lost. */
  ended(reason: Refusal): void;
}

interface Drain {
  readonly callbacks: Array<() => void>;
  readonly timer: Timer | null;
  isAnswered: boolean;
  isOverdue: boolean;
}

/** A client that receives in a loop asks again at once. For one that does not, others should not wait long. */
const KEEP_REMOVED_MS = 5_000;

const NONE: readonly StoredMessage[] = [];

/** A standing receiver. It alone counts the client's credit, and never hands over more messages than that. */
export class Receiver {
  private readonly batcher: CommandBatcher;
  private readonly demand: MeteredDemand;
  private credit = 0;
  /** Receive-and-delete sets credit aside for messages whose removal is under way, or done but not handed over. */
  private removingCount = 0;
  private readonly removed: Array<readonly [StoredMessage, number]> = [];
  private putBackTimer: Timer | null = null;
  /** A session's surplus waits here: released, it could be overtaken by later messages already on their way. */
  private sessionSurplus = NONE;
  private pendingDrain: Drain | null = null;
  private endReason: Refusal | null = null;
  private hasGap = false;
  private isRestatementDue = false;
  private isPaused = false;
  private isClosed = false;

  constructor(
    private readonly queue: QueueFragments,
    private readonly options: ReceiverOptions,
    private readonly listener: ReceiverListener,
    private readonly onClose: () => void,
  ) {
    const { batcher, fragments, source } = queue;
    const { holder, session } = options;
    this.batcher = batcher;
    const wants = session === null ? "messages" : { sessionId: session.sessionId, lockNonce: session.lockNonce };
    const demand = openDemandOn(
      batcher,
      session === null ? fragments.all : [fragments.at(session.fragment)],
      { source, wants, holder },
      {
        messages: (messages, address) => {
          this.demand.arrived(messages.length);
          this.arrive(messages, address);
        },
        ended: (reason) => this.end(reason),
      },
    );
    this.demand = new MeteredDemand(demand, batcher.throttles, fragments.at(0).namespace);
    this.restateSoon();
  }

  /** Allows `count` more messages than the listener has had so far. */
  setCredit(count: number): void {
    if (count === this.credit) return;
    this.credit = count;
    this.restateSoon();
  }

  /** Hands over what the credit can get now, sets the credit to 0 and calls `done`, unless the receiver closes first. */
  drain(done: () => void): void {
    if (this.isClosed || this.endReason !== null) return;
    if (this.pendingDrain !== null) {
      this.pendingDrain.callbacks.push(done);
      return;
    }
    this.batcher.flush();
    this.restate();
    if (this.isClosed) return;
    const giveUpOnRemovals = (): void => {
      drain.isOverdue = true;
      this.finishDrain();
    };
    const { steadyClock } = this.batcher.runtime;
    const timer = this.options.mode === "peekLock" ? null : steadyClock.after(DRAIN_WAIT_MS, giveUpOnRemovals);
    const drain: Drain = { callbacks: [done], timer, isAnswered: false, isOverdue: false };
    this.pendingDrain = drain;
    this.demand.drain(() => {
      drain.isAnswered = true;
      this.finishDrain();
    });
  }

  /** For a full socket: asks for nothing more until `resume`. What is already on its way is still handed over. */
  pause(): void {
    if (this.isPaused) return;
    this.isPaused = true;
    this.restateSoon();
  }

  resume(): void {
    if (!this.isPaused) return;
    this.isPaused = false;
    this.restateSoon();
  }

  /** Messages handed over stay locked, except those of a session, which return with it. */
  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.pendingDrain?.timer?.cancel();
    this.pendingDrain = null;
    this.demand.close();
    this.letGo();
    this.onClose();
  }

  /** A session is released only after its removed messages are back, or its next holder would overtake them. */
  private letGo(): void {
    if (this.removingCount > 0) return;
    this.putBack();
    if (this.options.session !== null) this.queue.releaseSession(this.options.session);
  }

  private room(): number {
    return this.isClosed ? 0 : Math.max(0, this.credit - this.removingCount - this.removed.length);
  }

  private restateSoon(): void {
    if (this.isRestatementDue) return;
    this.isRestatementDue = true;
    this.batcher.atEndOfTurn(this.restate);
  }

  private readonly restate = (): void => {
    const { session } = this.options;
    // Whoever called, what is handed over below must not ask for another restatement, which would ask for the next.
    this.isRestatementDue = true;
    this.handOverRemoved();
    if (session !== null && this.sessionSurplus.length > 0) {
      this.arrive(NONE, this.queue.fragments.at(session.fragment));
    }
    this.isRestatementDue = false;
    if (this.isClosed || this.endReason !== null || this.pendingDrain !== null) return;
    this.demand.setCredit(this.isPaused ? 0 : this.room(), this.sessionSurplus[0]?.sequence);
  };

  private arrive(pushed: readonly StoredMessage[], address: FragmentAddress): void {
    const messages = this.sessionSurplus.length > 0 ? this.sessionSurplus.concat(pushed) : pushed;
    this.sessionSurplus = NONE;
    const taken = this.options.mode === "peekLock" ? this.handOver(messages, address) : this.remove(messages, address);
    if (taken === messages.length) return;
    if (this.options.session === null) this.queue.releaseMessages(address, messages.slice(taken));
    else this.sessionSurplus = messages.slice(taken);
  }

  private handOver(messages: readonly StoredMessage[], address: FragmentAddress): number {
    let taken = 0;
    for (const message of messages) {
      if (this.credit <= 0 || this.isClosed) break;
      this.credit--;
      taken++;
      this.listener.message(message, address.fragment);
    }
    this.restateSoon();
    return taken;
  }

  /** A message whose removal is refused, or in doubt, is not handed over: this mode promises at most one delivery. */
  private remove(messages: readonly StoredMessage[], entity: FragmentAddress): number {
    const taken = messages.slice(0, this.endReason === null ? this.room() : 0);
    if (taken.length === 0) return 0;
    this.removingCount += taken.length;
    const { source } = this.queue;
    const locks = taken.map(lockRefOf);
    this.batcher.submit(entity, { kind: "settle", entity, source, locks, outcome: COMPLETE }, (result) => {
      this.removingCount -= taken.length;
      if (result.ok) {
        const refused = new Map(result.value);
        for (const [position, message] of taken.entries()) {
          if (!refused.has(position)) this.removed.push([message, entity.fragment]);
        }
      } else this.removalFailed(entity, locks);
      if (this.isClosed) this.letGo();
      else this.afterRemoval();
    });
    return taken.length;
  }

  /** The messages may still be locked, and a session's later ones must not overtake them. */
  private removalFailed(entity: FragmentAddress, locks: readonly LockRef[]): void {
    if (this.options.session === null) {
      this.queue.releaseMessages(entity, locks);
      return;
    }
    this.hasGap = true;
    this.endReason ??= sessionLockLost().toRefusal();
  }

  private afterRemoval(): void {
    this.handOverRemoved();
    this.restateSoon();
    this.finishDrain();
    if (this.endReason !== null) this.end(this.endReason);
    // Nobody else can have a session's messages, so they wait here until the receiver closes.
    if (this.removed.length === 0 || this.removingCount > 0 || this.options.session !== null) return;
    this.putBackTimer?.cancel();
    this.putBackTimer = this.batcher.runtime.steadyClock.after(KEEP_REMOVED_MS, () => this.putBack());
  }

  private handOverRemoved(): void {
    while (this.credit > 0 && !this.isClosed && !this.hasGap) {
      const next = this.removed.shift();
      if (next === undefined) return;
      this.credit--;
      this.listener.message(next[0], next[1]);
    }
  }

  private putBack(): void {
    this.putBackTimer?.cancel();
    this.queue.putBack(this.removed.splice(0).map(([message, fragment]) => ({ ...message, fragment })));
  }

  /** A removal that outlasts the client's patience is not lost: its message uses the next credit, or is put back. */
  private finishDrain(): void {
    const drain = this.pendingDrain;
    if (drain === null || !drain.isAnswered || (this.removingCount > 0 && !drain.isOverdue)) return;
    this.pendingDrain = null;
    this.credit = 0;
    drain.timer?.cancel();
    for (const done of drain.callbacks) done();
  }

  /** Messages that are being removed reach the client first. */
  private end(reason: Refusal): void {
    this.endReason = reason;
    if (this.isClosed || this.removingCount > 0) return;
    this.close();
    this.listener.ended(reason);
  }
}
