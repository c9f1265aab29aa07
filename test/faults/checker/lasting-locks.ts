import type { Evidence } from "./evidence.ts";
import { type Delivery, type LastingLocks, mayHaveHappened, type Operation, succeeded } from "./history.ts";

/** A lock of this age is in the next commit. */
export const STORED_AFTER_MS = 100;

const isLockLost = ({ outcome, error }: Operation) =>
  outcome === "failed" && /lock.* (has expired|is invalid)/i.test(error!);

export function wasOldEnough({ lockEpoch, endMs }: Delivery, lastingLocks: LastingLocks | undefined) {
  return endMs + STORED_AFTER_MS < (lastingLocks?.epochEndsMs.get(lockEpoch ?? "") ?? Number.NEGATIVE_INFINITY);
}

/** Whatever becomes of its broker, a lock that was stored is refused only once its time has run out or it was given up. */
export function* locksLast(evidence: Evidence) {
  const { lastingLocks, clockErrorMs = 0, operations } = evidence.history;
  if (lastingLocks === undefined) return;
  // One broker's clock set the lock's time, and another's may judge it.
  const isWithinTime = (lockedAtMs: number, { endMs }: Operation) =>
    endMs < Math.floor(lockedAtMs) + lastingLocks.durationMs - 2 * clockErrorMs;

  for (const [{ name }, { settlements }] of evidence.eachStored()) {
    for (const refused of settlements.filter(isLockLost)) {
      const { delivery } = refused;
      const uses = settlements.filter((each) => each.delivery === delivery && each.startMs < refused.endMs);
      if (delivery.session !== null || uses.some((use) => use.action !== "renew" && mayHaveHappened(use))) continue;
      const renewal = uses.findLast((use) => succeeded(use) && use.endMs < refused.startMs);
      const wasStored = renewal !== undefined || delivery.isByNumber || wasOldEnough(delivery, lastingLocks);
      if (wasStored && isWithinTime((renewal ?? delivery).startMs, refused))
        yield `The lock of ${name} was lost before its time, at ${refused.endMs}`;
    }
  }

  for (const refused of lastingLocks.judgesSessions ? operations.filter(isLockLost) : []) {
    const session =
      refused.kind === "settle" ? refused.delivery.session : "session" in refused ? refused.session : null;
    if (session !== null && isWithinTime(session.startMs, refused))
      yield `The session ${session.sessionId} of ${session.place} was lost before its time, at ${refused.endMs}`;
  }
}
