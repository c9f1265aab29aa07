import type { SessionReceipts } from "../../model/broker-port.ts";
import type { LockRef } from "../../model/commands.ts";
import { sessionLockLost } from "../../model/errors.ts";
import type { Queue } from "./queue.ts";
import type { Session, Unsettled } from "./session.ts";

/**
 * Brings a session into line with what its gateway has received, after a change of owner or of connection. If that cannot
 * be done the lock ends, so that order is kept.
 */
export function resumeSession(queue: Queue, session: Session, received: SessionReceipts): void {
  // An earlier demand under this lock belongs to a connection that its gateway has given up.
  session.endReceivers(sessionLockLost().toRefusal());
  if (session.pushed !== received.sessionReceived) bringIntoLine(queue, session, received);
  session.awaitsReceipts = false;
}

function bringIntoLine(queue: Queue, session: Session, { sessionReceived, sessionLocks = [] }: SessionReceipts): void {
  const isInLine =
    session.pushed > sessionReceived
      ? takeBackLost(queue, session, sessionReceived)
      : lockReceived(queue, session, sessionReceived, sessionLocks);
  if (!isInLine) {
    queue.sessions.release(session);
    throw sessionLockLost();
  }
  queue.storedLocks.storeSession(session);
  // A later owner must not find the old count, and take new pushes for those that it counted.
  session.heldUntilCommit = queue.context.commits.written;
}

/** For pushes that never arrived. */
function takeBackLost(queue: Queue, session: Session, received: number): boolean {
  const lost = [...session.inFlight].filter(({ pushNumber }) => pushNumber > received);
  if (lost.length !== session.pushed - received) return false;
  queue.context.budget.finish(() => {
    session.pushed--;
    queue.giveBack((lost.pop() as Unsettled).message);
    return lost.length > 0;
  });
  return true;
}

/** For pushes that the last owner made and did not live to store. */
function lockReceived(queue: Queue, session: Session, received: number, latest: readonly LockRef[]): boolean {
  const { budget, history } = queue.context;
  if (latest.length < received - session.pushed) return false;
  budget.finish(() => {
    const refs = latest.slice(session.pushed - received).slice(0, budget.batch);
    queue.messages.require(refs.map(({ sequence }) => sequence));
    for (const { sequence, lockNonce } of refs) {
      const message = queue.messages.get(sequence);
      session.pushed++;
      if (message?.subQueue !== "main" || message.state !== "active" || queue.isLocked(sequence)) continue;
      queue.lock(message, session.holder, null, lockNonce).pushNumber = session.pushed;
      history?.reported(queue, message, session.holder);
    }
    return session.pushed < received;
  });
  return true;
}
