import type { Context } from "../context.ts";
import { Job, STAGE } from "../job.ts";
import { LockGroups } from "../storage/lock-groups.ts";
import type { MessageLock } from "./locks.ts";
import type { Session, Unsettled } from "./session.ts";

/** A delivery's lock is stored when it is between one and two of these old. Most are settled by then, and cost nothing. */
const TICK_MS = 20;
const NEVER = Number.POSITIVE_INFINITY;
const MESSAGES_PER_GROUP = 128;
const SESSIONS_PER_GROUP = 32;

/** These two are part of the stored format. Version 1 hands locks over in the same form, with no `pushNumber`. */
export type SessionLockRow = readonly [id: string, nonce: number, holder: string, untilMs: number, pushed: number];
export type MessageLockRow = readonly [
  sequence: number,
  nonce: number,
  holder: string,
  untilMs: number,
  pushNumber?: number,
];

/** What was delivered between two ticks. Numbers stand for messages, so that settled ones can be collected. */
interface Generation {
  readonly sequences: number[];
  readonly sessions: Set<Session>;
}

/**
 * Keeps a queue's locks in its store, for the container's next owner. No delivery waits for that. The end of a stored
 * lock is committed with whatever ended it.
 */
export class StoredLocks {
  readonly messages: LockGroups<Unsettled>;
  readonly sessions: LockGroups<Session>;
  private isOn: boolean;
  private young = newGeneration();
  private old = newGeneration();
  private tickAtMs = NEVER;
  private readonly tick: Job;

  constructor(
    private readonly context: Context,
    queueId: string,
    private readonly lockOf: (sequence: number) => MessageLock | undefined,
  ) {
    const { host, budget } = context;
    const messagesPerGroup = Math.min(MESSAGES_PER_GROUP, budget.batch);
    const sessionsPerGroup = Math.min(SESSIONS_PER_GROUP, budget.batch);
    this.messages = new LockGroups(context, "messageLocks", queueId, messagesPerGroup, messageRowOf);
    this.sessions = new LockGroups(context, "sessionLocks", queueId, sessionsPerGroup, sessionRowOf);
    this.isOn = host.canMove;
    this.tick = new Job(host, () => this.storeOld(), STAGE.applyingChanges);
  }

  /** For a lock that a receiver is pushed. */
  storeSoon(lock: MessageLock): void {
    if (!this.isOn) return;
    if (lock.session === null) this.young.sequences.push(lock.message.sequence);
    else this.young.sessions.add(lock.session);
    if (this.tickAtMs === NEVER) this.tickLater();
  }

  storeMessage(lock: MessageLock): void {
    if (this.isOn) this.messages.store(lock);
  }

  /** With the locks of all that it has been pushed, so that its gateway need report only later ones. */
  storeSession(session: Session): void {
    if (!this.isOn || session.isShutOut) return;
    if (session.stored.pushed !== session.pushed)
      for (const lock of session.inFlight) if (lock.group === null) this.messages.store(lock);
    session.stored = { pushed: session.pushed, commit: this.context.commits.open, earlier: this.committedOf(session) };
    this.sessions.store(session);
  }

  /** How many of a session's pushes its next owner would find accounted for. Null if there can be no next owner. */
  committedPushes(session: Session): number | null {
    return this.isOn ? this.committedOf(session) : null;
  }

  /** Says whether that took a write. */
  ended(lock: MessageLock, isMessageGone: boolean): boolean {
    const { session } = lock;
    // Or the next owner would take its gateway's word that the lock stands.
    if (!isMessageGone && session !== null && lock.pushNumber > session.stored.pushed) this.storeSession(session);
    if (lock.group === null) return false;
    this.messages.remove(lock, isMessageGone);
    return true;
  }

  /** The container is about to move. */
  storeAll(): void {
    for (const generation of [this.old, this.young]) while (this.storeSome(generation));
  }

  /** Nobody can use these locks again. */
  discard(): void {
    this.isOn = false;
    this.messages.removeAll();
    this.sessions.removeAll();
  }

  private committedOf({ stored }: Session): number {
    return stored.commit <= this.context.commits.durable ? stored.pushed : stored.earlier;
  }

  private storeOld(): boolean {
    const isLate = this.context.host.nowMs() >= this.tickAtMs + TICK_MS;
    if (this.storeSome(this.old) || (isLate && this.storeSome(this.young))) return true;
    this.old = this.young;
    this.young = newGeneration();
    this.tickAtMs = NEVER;
    if (this.old.sequences.length + this.old.sessions.size > 0) this.tickLater();
    return false;
  }

  private storeSome({ sequences, sessions }: Generation): boolean {
    for (const session of sessions) {
      sessions.delete(session);
      if (session.stored.pushed !== session.pushed) this.storeSession(session);
      return true;
    }
    for (const sequence of sequences.splice(-this.context.budget.batch)) {
      const lock = this.lockOf(sequence);
      if (lock?.group === null) this.storeMessage(lock);
    }
    return sequences.length > 0;
  }

  private tickLater(): void {
    this.tickAtMs = this.context.host.nowMs() + TICK_MS;
    this.tick.at(this.tickAtMs);
  }
}

function newGeneration(): Generation {
  return { sequences: [], sessions: new Set() };
}

function sessionRowOf({ id, nonce, holder, untilMs, stored }: Session): SessionLockRow {
  return [id, nonce, holder, untilMs, stored.pushed];
}

function messageRowOf({ message, nonce, holder, untilMs, pushNumber }: Unsettled): MessageLockRow {
  return [message.sequence, nonce, holder, untilMs, pushNumber];
}
