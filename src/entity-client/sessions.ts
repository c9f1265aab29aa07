import { newLockNonce } from "../base/runtime.ts";
import type { SessionLock, SessionRef, SessionSummary } from "../model/commands.ts";
import type { MessagingDefinition } from "../model/definitions.ts";
import { RefusalError, type Result, unwrap } from "../model/errors.ts";
import type { Located } from "../model/partitioning.ts";
import { locate } from "./fragments.ts";
import type { PendingReceives } from "./pending-receives.ts";
import type { QueueFragments } from "./queue-fragments.ts";
import { type Released, releaseByOperator, type SessionRelease } from "./session-release.ts";
import type { SessionWaiter } from "./session-watch.ts";

export interface SessionRequest {
  /** Null asks for the next session that has messages and is free. */
  readonly sessionId: string | null;
  readonly holder: string;
  /** How long to wait for a free session before refusing with `timeout`. */
  readonly timeoutMs: number;
  /** Gives up, rejecting with the signal's reason. A lock that is granted all the same is released. */
  readonly signal: AbortSignal;
}

export interface SessionQuery {
  /** Null lists the sessions that have messages, state or a lock. */
  readonly updatedAfterMs: number | null;
  readonly skip: number;
  readonly top: number;
}

/** The sessions of one queue or subscription. A session lives in the fragment that its id hashes to. */
export class SessionClient {
  /** `ownerId` is the id of the subscription, or else of the queue. */
  constructor(
    private readonly queue: QueueFragments,
    private readonly pending: PendingReceives,
    private readonly definition: MessagingDefinition,
    private readonly ownerId: string,
  ) {}

  /** Pass the lock to `receive`, or else to `release`. */
  async accept(request: SessionRequest): Promise<Located<SessionLock>> {
    request.signal.throwIfAborted();
    const leave = this.pending.admit(this.definition);
    try {
      const { sessionId, holder, signal } = request;
      const session = await (sessionId === null ? this.acceptNext(request) : this.acceptById(sessionId, holder));
      if (session !== null && !signal.aborted) return session;
      if (session !== null) this.release(session);
      throw signal.aborted ? signal.reason : new RefusalError("timeout", "No session became available in time.");
    } finally {
      leave();
    }
  }

  release(session: Located<SessionLock>): void {
    this.queue.releaseSession(session);
  }

  /** For an operator, who holds no lock. */
  free(request: SessionRelease): Promise<Released | null> {
    return releaseByOperator(this.queue, request);
  }

  /** Answers with the lock's new expiry. */
  renew(session: SessionRef): Promise<number> {
    const { batcher, fragments, source } = this.queue;
    return batcher.request(fragments.forKey(session.sessionId), "renewSession", { source, session });
  }

  /** An operator reads without holding the session. */
  getState(session: SessionRef, byOperator = false): Promise<Buffer | null> {
    const { batcher, fragments, source } = this.queue;
    return batcher.request(fragments.forKey(session.sessionId), "getSessionState", { source, session, byOperator });
  }

  async setState(session: SessionRef, state: Buffer | null): Promise<void> {
    const { batcher, fragments, source } = this.queue;
    await batcher.request(fragments.forKey(session.sessionId), "setSessionState", { source, session, state });
  }

  /** In order of id. */
  async list({ updatedAfterMs, skip, top }: SessionQuery): Promise<Located<SessionSummary>[]> {
    const { batcher, fragments, source } = this.queue;
    // Any one fragment could hold all that comes before the page, so with several the skipping is done here.
    const skipHere = fragments.isPartitioned ? skip : 0;
    const query = { source, updatedAfterMs, skip: skip - skipHere, top: top + skipHere };
    const pages = await Promise.all(
      fragments
        .reachable()
        .map(async (address) => locate(await batcher.request(address, "listSessions", query), address)),
    );
    return pages
      .flat()
      .sort((left, right) => (left.sessionId < right.sessionId ? -1 : 1))
      .slice(skipHere, skipHere + top);
  }

  private async acceptById(sessionId: string, holder: string): Promise<Located<SessionLock> | null> {
    const { batcher, fragments, source } = this.queue;
    const address = fragments.forKey(sessionId);
    const lockNonce = newLockNonce(batcher.runtime.random);
    const lock = await batcher.request(address, "acceptSession", { source, sessionId, holder, lockNonce });
    return lock && { ...lock, fragment: address.fragment };
  }

  /** Null if the time ran out or the caller gave up. */
  private async acceptNext({ holder, timeoutMs, signal }: SessionRequest): Promise<Located<SessionLock> | null> {
    const watch = this.pending.sessionWatch(this.ownerId, this.queue);
    const result = await new Promise<Result<Located<SessionLock> | null>>((resolve) => {
      const finish = (outcome: Result<Located<SessionLock> | null>): void => {
        timer.cancel();
        signal.removeEventListener("abort", giveUp);
        watch.remove(waiter);
        resolve(outcome);
      };
      const giveUp = (): void => finish({ ok: true, value: null });
      const waiter: SessionWaiter = { holder, answer: finish };
      const timer = this.queue.batcher.runtime.steadyClock.after(timeoutMs, giveUp);
      signal.addEventListener("abort", giveUp);
      watch.add(waiter);
    });
    return unwrap(result);
  }
}
