import { SerialMap } from "../../base/serial-map.ts";
import type { LockRef, SubQueue } from "../../model/commands.ts";
import type { Context } from "../context.ts";
import type { Job } from "../job.ts";
import type { Groupable } from "../storage/lock-groups.ts";
import type { Message } from "../storage/message.ts";
import type { Conduit } from "./delivery-queue.ts";
import { lapseJob, type TimedLock } from "./lapses.ts";
import type { Session } from "./session.ts";

export interface MessageLock extends TimedLock, Groupable {
  /** Its row as it now is, so that settling it reads nothing. */
  message: Message;
  /** A session's message is held for as long as its session is, whatever `untilMs` says. */
  readonly session: Session | null;
  /** Null if it is known to have reached its gateway. */
  readonly conduit: Conduit | null;
  /** Its place among the messages pushed under its session's lock, from 1. Otherwise 0. */
  pushNumber: number;
}

/** The message locks of one queue. */
export class LockTable {
  readonly bySequence = new SerialMap<MessageLock>();
  private readonly lapses: Job;

  constructor(
    private readonly context: Context,
    lapse: (lock: MessageLock) => void,
  ) {
    this.lapses = lapseJob(
      context,
      () => this.outsideSessions(),
      (lock) => {
        lapse(lock);
        context.host.count("messageLockLapsed");
        return false;
      },
    );
  }

  add(lock: MessageLock): void {
    this.bySequence.set(lock.message.sequence, lock);
    if (lock.session === null) this.lapses.at(lock.untilMs);
    else lock.session.inFlight.add(lock);
  }

  remove(lock: MessageLock): void {
    lock.session?.inFlight.delete(lock);
    this.bySequence.delete(lock.message.sequence);
  }

  extend(lock: MessageLock, untilMs: number): void {
    lock.untilMs = untilMs;
    this.lapses.at(untilMs);
  }

  /** Expiry is judged here too, because lapses may be seen to late. */
  held(ref: LockRef, subQueue: SubQueue): MessageLock | undefined {
    const lock = this.bySequence.get(ref.sequence);
    if (lock === undefined || lock.nonce !== ref.lockNonce || lock.message.subQueue !== subQueue) return undefined;
    return this.context.host.nowMs() < lockedUntilMs(lock) ? lock : undefined;
  }

  private *outsideSessions(): Generator<MessageLock> {
    for (const [, lock] of this.bySequence) if (lock.session === null) yield lock;
  }
}

export function lockedUntilMs(lock: MessageLock): number {
  return (lock.session ?? lock).untilMs;
}
