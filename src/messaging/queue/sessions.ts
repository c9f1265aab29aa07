import { newLockNonce } from "../../base/runtime.ts";
import type { SessionLock, SessionRef } from "../../model/commands.ts";
import { sessionLocked, sessionLockLost } from "../../model/errors.ts";
import type { ReceiveSettings } from "../../model/setting-table.ts";
import type { Context } from "../context.ts";
import type { Job } from "../job.ts";
import { type Message, tagsOf } from "../storage/message.ts";
import { SessionIndex } from "../storage/session-index.ts";
import { DeliveryQueue, type DeliveryQueueOwner } from "./delivery-queue.ts";
import { lapseJob, type TimedLock } from "./lapses.ts";
import { Session, type Unsettled } from "./session.ts";
import type { StoredLocks } from "./stored-locks.ts";

const ACTIVE_TAGS = tagsOf("main", "active");
const SESSIONS_READ_AHEAD = 32;

/** What sessions use of their queue. */
export interface SessionQueue extends DeliveryQueueOwner {
  readonly id: string;
  readonly settings: ReceiveSettings;
  readonly storedLocks: StoredLocks;
  isLocked(sequence: number): boolean;
  giveBack(message: Message): void;
  lapse(lock: Unsettled): void;
}

/** Who holds the sessions of one queue or subscription, and which is to be accepted next. */
export class Sessions {
  readonly index: SessionIndex;
  /** The listings of the sessions that can be accepted. Its receivers only watch. */
  readonly free: DeliveryQueue;
  /** One whose lock has ended stays until all its unsettled messages are back. */
  readonly locked = new Map<string, Session>();
  private readonly byNonce = new Map<number, Session>();
  private readonly lapses: Job;

  constructor(
    private readonly queue: SessionQueue,
    private readonly context: Context,
  ) {
    this.index = new SessionIndex(queue.id, context, {
      listed: (sequence) => this.free.add(sequence),
      unlisted: (sequence) => this.free.remove(sequence),
    });
    this.free = new DeliveryQueue(queue, {
      sequencesFrom: (from, limit) => this.index.listedFrom(from, limit),
      isTaken: (sequence) => this.passOver(sequence),
    });
    this.lapses = lapseJob(
      context,
      () => this.locked.values(),
      (session) => this.unlockSome(session),
    );
  }

  /** Follows the addition, change or removal of a message. */
  update(before: Message | null, after: Message | null): void {
    this.index.update(before, after, this.locked.has((after ?? before)?.sessionId ?? ""));
  }

  accept(id: string | null, holder: string, nonce = newLockNonce(this.context.host.random)): SessionLock | null {
    const { host, budget } = this.context;
    const granted = this.byNonce.get(nonce);
    if (granted !== undefined) return { sessionId: granted.id, lockNonce: nonce, lockedUntilMs: this.renew(granted) };
    const chosenId = id ?? this.longestWaiting();
    if (chosenId === null) return null;
    const current = this.locked.get(chosenId);
    if (current !== undefined && host.nowMs() < current.untilMs) throw sessionLocked(chosenId);
    if (current !== undefined) budget.finish(() => this.unlockSome(current));
    const untilMs = host.nowMs() + this.queue.settings.lockDurationMs;
    this.queue.storedLocks.storeSession(this.lock(chosenId, { nonce, holder, untilMs }));
    return { sessionId: chosenId, lockNonce: nonce, lockedUntilMs: untilMs };
  }

  /**
   * Locks a session with no moment in which it is free. The last holder's message locks end with its own, and those
   * messages come back when this lock ends.
   */
  takeOver(id: string, holder: string): void {
    const { host } = this.context;
    const last = this.locked.get(id);
    if (last !== undefined) {
      last.untilMs = 0;
      this.shutOut(last);
    }
    const untilMs = host.nowMs() + this.queue.settings.lockDurationMs;
    const session = this.lock(id, { nonce: newLockNonce(host.random), holder, untilMs }, last?.inFlight);
    session.isUncounted = true;
    session.passedOverAt = last?.passedOverAt ?? null;
    this.queue.storedLocks.storeSession(session);
  }

  lock(id: string, lock: TimedLock, inFlight?: Set<Unsettled>): Session {
    const backlog = {
      sequencesFrom: (from: number, limit: number) => this.index.sequencesOf(id, from, ACTIVE_TAGS, limit),
      isTaken: (sequence: number) => this.queue.isLocked(sequence),
    };
    const session = new Session(this.queue, backlog, id, lock, inFlight);
    this.locked.set(id, session);
    this.byNonce.set(lock.nonce, session);
    this.lapses.at(lock.untilMs);
    return session;
  }

  findHeld(ref: SessionRef): Session | undefined {
    const session = this.locked.get(ref.sessionId);
    if (session === undefined || this.context.host.nowMs() >= session.untilMs) return undefined;
    return ref.lockNonce === null || ref.lockNonce === session.nonce ? session : undefined;
  }

  held(ref: SessionRef): Session {
    const session = this.findHeld(ref);
    if (session === undefined) throw sessionLockLost();
    return session;
  }

  renew(session: Session): number {
    session.untilMs = this.context.host.nowMs() + this.queue.settings.lockDurationMs;
    this.lapses.at(session.untilMs);
    this.queue.storedLocks.storeSession(session);
    return session.untilMs;
  }

  release(session: Session): void {
    session.isUncounted = true;
    session.untilMs = 0;
    this.shutOut(session);
    if (this.context.budget.repeat(() => this.unlockSome(session))) this.lapses.soon();
  }

  /** Takes back one unsettled message, or else frees the session. Only a lock that ran out counts against them. */
  private unlockSome(session: Session): boolean {
    this.shutOut(session);
    for (const lock of session.inFlight) {
      session.isUncounted ||= lock.message.sequence === session.unseenFrom;
      if (session.isUncounted) this.queue.giveBack(lock.message);
      else this.queue.lapse(lock);
      return true;
    }
    this.locked.delete(session.id);
    this.index.writeHeader(session.id);
    // A session that its receiver let go has no time left on it.
    if (session.untilMs > 0) this.context.host.count("sessionLockLapsed");
    if (session.passedOverAt !== null) this.free.add(session.passedOverAt);
    else if (this.free.receivers.length > 0) this.free.offer();
    return false;
  }

  private shutOut(session: Session): void {
    session.isShutOut = true;
    this.queue.storedLocks.sessions.remove(session, false);
    this.byNonce.delete(session.nonce);
    session.unseenFrom ??= session.receivers[0]?.keptFrom ?? null;
    if (session.receivers.length > 0) session.endReceivers(sessionLockLost().toRefusal());
  }

  /** Says whether a listing is no longer that of a free session. */
  private passOver(sequence: number): boolean {
    const listing = this.index.listingAt(sequence);
    const session = listing && this.locked.get(listing.id);
    if (session !== undefined) session.passedOverAt = sequence;
    return listing === undefined || session !== undefined;
  }

  /** Those that wait behind it lie anywhere in the index, and are about to be accepted too. One read serves them all. */
  private requireWithNext(id: string): void {
    const { index } = this;
    try {
      index.require([id]);
    } catch (thrown) {
      index.require(this.free.upcoming(SESSIONS_READ_AHEAD).flatMap((sequence) => index.listingAt(sequence)?.id ?? []));
      throw thrown;
    }
  }

  /** A listing is moved on only here, so that settling a message need not know which is its session's next. */
  private longestWaiting(): string | null {
    const { index } = this;
    let chosenId: string | null = null;
    this.context.budget.finish(() => {
      index.requireCaughtUp();
      const [listedAt] = this.free.upcoming(1);
      const listing = listedAt === undefined ? undefined : index.listingAt(listedAt);
      if (listing === undefined) return false;
      this.requireWithNext(listing.id);
      const [oldest = listing.sequence] = index.sequencesOf(listing.id, 0, ACTIVE_TAGS, 1);
      if (oldest === listing.sequence) chosenId = listing.id;
      else index.relist(listing, oldest);
      return chosenId === null;
    });
    return chosenId;
  }
}
