/** The promises of docs/guarantees.md, as demands on a history. Each yields a sentence for every breach. */

import { isThrottling } from "../../../src/model/errors.ts";
import { type Copy, deliveriesAfter, Evidence, follows, mayHaveHad, removalsOf, type Stored } from "./evidence.ts";
import {
  type Delivery,
  groupBy,
  type History,
  mayHaveHappened,
  ofKind,
  SCHEDULED,
  succeeded,
  type Timed,
} from "./history.ts";
import { idleTimeLasts, noEarlyDeletion } from "./idleness.ts";
import { locksLast, wasOldEnough } from "./lasting-locks.ts";

const DEMANDS = {
  nothingLost,
  nothingInvented,
  storedOnce,
  removedForGood,
  settlementsHold,
  editsHold,
  nothingEarly,
  nothingLate,
  oneMessageLock,
  oneSessionLock,
  locksLast,
  storedInOrder,
  sessionsInOrder,
  sessionStateHolds,
  settlingIsFree,
  leavesNoDoubt,
  noEarlyDeletion,
  idleTimeLasts,
  recovers,
};

export interface Violation {
  readonly demand: keyof typeof DEMANDS;
  readonly finding: string;
}

export function check(history: History): Violation[] {
  const evidence = new Evidence(history);
  return Object.entries(DEMANDS).flatMap(([demand, breaches]) =>
    [...breaches(evidence)].map((finding) => ({ demand, finding }) as Violation),
  );
}

/** This is also what keeps batches, fan-out, forwards and transactions whole: if any part was seen, all are owed. */
function* nothingLost(evidence: Evidence) {
  const { operations } = evidence.history;
  const isOwed = (copy: Copy) => copy.sends.some((send) => evidence.outcomeOf(send) === "succeeded");
  const lastRemovals = ({ stored }: Copy) => stored.slice(-1).flatMap(removalsOf);
  for (const [path, copies] of groupBy(evidence.copies, ({ place }) => place.path)) {
    const purges = ofKind(operations, "purge").filter(({ place }) => place === path);
    if (copies[0]!.place.atMostOnce || purges.some(({ outcome }) => outcome === "unknown")) continue;
    const purged = purges.reduce((sum, { count }) => sum + count, 0);
    const missing = copies.filter((copy) => isOwed(copy) && !lastRemovals(copy).some(mayHaveHappened));
    if (missing.length <= purged) continue;
    const names = missing.slice(0, 10).map(({ token }) => token);
    yield `${missing.length} messages are missing from ${path}, where ${purged} were purged: ${names.join(", ")}`;
  }
}

function* nothingInvented({ copies }: Evidence) {
  for (const { name, sends, stored } of copies) {
    if (stored.length === 0 || sends.some(mayHaveHappened)) continue;
    yield `${name} was seen, but ${sends.length === 0 ? "nobody sent it there" : "its send was refused"}`;
  }
}

/** A resent command, a repeated forward and a detected duplicate all leave one message. */
function* storedOnce({ copies }: Evidence) {
  for (const { name, stored } of copies) {
    const wasReplaced = (each: Stored) =>
      each.sequence === SCHEDULED ? !removalsOf(each).some(succeeded) : mayHaveHad(each, "resubmit");
    if (stored.slice(0, -1).every(wasReplaced)) continue;
    yield `${name} was stored as each of ${stored.map(({ sequence }) => sequence).join(", ")}`;
  }
}

function* removedForGood(evidence: Evidence) {
  for (const [{ name }, stored] of evidence.eachStored()) {
    const resubmissions = stored.interventions.filter(({ action }) => action === "resubmit");
    const removals = [...removalsOf(stored), ...resubmissions].filter(succeeded);
    const cameBack =
      stored.deliveries.some((delivery) => removals.some(({ endMs }) => delivery.startMs > endMs)) ||
      !deliveriesAfter(stored, "complete").next().done;
    if (removals.length > 1) yield `${name} was removed ${removals.length} times`;
    else if (cameBack) yield `${name} was delivered after its removal`;
  }
  const purges = ofKind(evidence.history.operations, "purge");
  for (const [path, own] of groupBy(purges, ({ place }) => place)) {
    const purged = own.reduce((sum, { count }) => sum + count, 0);
    const candidates = evidence.copies.filter(
      ({ place, sends, stored }) =>
        place.path === path && sends.some(mayHaveHappened) && !stored.flatMap(removalsOf).some(succeeded),
    );
    if (purged > candidates.length) yield `${purged} were purged from ${path}, but at most ${candidates.length} went`;
  }
}

function* settlementsHold(evidence: Evidence) {
  for (const [{ name }, stored] of evidence.eachStored()) {
    const deadLettered = stored.interventions.filter((each) => each.action === "deadLetter" && succeeded(each));
    const afterDeath = [
      ...[...deliveriesAfter(stored, "deadLetter")].map(({ delivery }) => delivery),
      ...stored.deliveries.filter(({ startMs }) => deadLettered.some(({ endMs }) => startMs > endMs)),
    ];
    if (afterDeath.some(({ isDeadLetter }) => !isDeadLetter)) yield `${name} left the dead-letter queue by itself`;
    for (const { delivery } of deliveriesAfter(stored, "defer")) {
      if (delivery.isDeadLetter || delivery.isByNumber) continue;
      if (!mayHaveHad(stored, "deliverNow")) yield `${name} was delivered while deferred`;
    }
    const wasDeferred = stored.settlements.some((each) => each.action === "defer" && mayHaveHappened(each));
    if (!wasDeferred && stored.deliveries.some(({ isByNumber }) => isByNumber))
      yield `${name} came by its number undeferred`;
    for (const { settlement, delivery } of deliveriesAfter(stored, "abandon")) {
      if (delivery.isDeadLetter || delivery.deliveryCount > settlement.delivery.deliveryCount) continue;
      yield `${name} was abandoned, and its delivery count did not rise`;
    }
  }
}

/** A message comes back with the edit of the resubmission that moved it, or else with what it had. */
function* editsHold({ copies }: Evidence) {
  for (const { name, stored } of copies) {
    let possible: Array<string | null> = [null];
    for (const { deliveries, interventions } of stored) {
      const wrong = deliveries.find(({ edit }) => !possible.includes(edit));
      if (wrong !== undefined) yield `${name} came with the edit ${wrong.edit}`;
      const tried = interventions.filter((each) => each.action === "resubmit" && mayHaveHappened(each));
      const movers = tried.some(succeeded) ? tried.filter(succeeded) : tried;
      if (movers.length > 0) possible = movers.flatMap(({ edit }) => edit ?? possible);
    }
  }
}

function* nothingEarly(evidence: Evidence) {
  const { clockErrorMs = 0 } = evidence.history;
  for (const [copy, stored] of evidence.eachStored()) {
    if (copy.stored.some((each) => mayHaveHad(each, "deliverNow"))) continue;
    const wasUnscheduled = copy.stored.some((each) => each.sequence === SCHEDULED && mayHaveHad(each, "deadLetter"));
    const notBeforeMs = wasUnscheduled ? 0 : (copy.sends[0]?.notBeforeMs ?? 0) - clockErrorMs;
    if (stored.deliveries.some(({ endMs }) => endMs < notBeforeMs)) yield `${copy.name} came before its scheduled time`;
    for (const { settlement, delivery } of deliveriesAfter(stored, "abandon")) {
      const retryAtMs =
        Math.floor(settlement.startMs) - 2 * clockErrorMs + (copy.place.retryDelayMs ?? Number.NEGATIVE_INFINITY);
      if (!delivery.isDeadLetter && delivery.endMs < retryAtMs) yield `${copy.name} was retried before its delay`;
    }
  }
}

function* nothingLate(evidence: Evidence) {
  const { clockErrorMs = 0 } = evidence.history;
  for (const [{ name, place, sends }, { deliveries }] of evidence.eachStored()) {
    const expiredByMs = Math.max(...sends.map(({ endMs }) => endMs)) + (place.timeToLiveMs ?? Number.POSITIVE_INFINITY);
    const isLate = ({ isDeadLetter, startMs }: Delivery) =>
      !isDeadLetter && startMs > expiredByMs + 2 * clockErrorMs + 1;
    if (deliveries.some(isLate)) yield `${name} was delivered after it had expired`;
  }
}

/** A lock that has ended never works again, so one that works was valid all along. */
function* oneMessageLock(evidence: Evidence) {
  for (const [{ name }, { deliveries, settlements }] of evidence.eachStored()) {
    for (const first of deliveries) {
      const uses = settlements.filter(({ delivery }) => delivery === first);
      const givingUp = uses.filter((use) => use.action !== "renew" && mayHaveHappened(use));
      for (const second of deliveries.filter((each) => follows(each, first))) {
        const stillWorked = uses.some((use) => succeeded(use) && use.startMs > second.endMs);
        const hadNoReasonToEnd =
          first.lockEpoch !== null &&
          (first.lockEpoch === second.lockEpoch || wasOldEnough(first, evidence.history.lastingLocks)) &&
          second.endMs < (first.lockedUntilMs ?? 0) - (evidence.history.clockErrorMs ?? 0) &&
          !givingUp.some(({ startMs }) => startMs < second.endMs);
        if (stillWorked || hadNoReasonToEnd) yield `${name} was under two locks at ${second.endMs}`;
      }
    }
  }
}

function* oneSessionLock({ history: { operations } }: Evidence) {
  const locks = groupBy(ofKind(operations, "accept"), ({ place, sessionId }) => `${sessionId} of ${place}`);
  for (const use of operations.filter(succeeded)) {
    const held = use.kind === "settle" ? use.delivery.session : use.kind === "writeState" ? use.session : null;
    if (held === null) continue;
    const name = `${held.sessionId} of ${held.place}`;
    const rival = locks.get(name)?.find(({ startMs, endMs }) => startMs > held.endMs && endMs < use.startMs);
    if (rival !== undefined) yield `The session ${name} was under two locks at ${rival.endMs}`;
  }
}

/** An unknown send may be overtaken by its sender's later ones, but it cannot overtake those confirmed before it. */
function* storedInOrder(evidence: Evidence) {
  for (const [stream, sends] of groupBy(evidence.sends, (send) => send.stream)) {
    if (stream === null) continue;
    for (const path of sends[0]!.destinations) {
      let confirmed = { token: "", sequence: SCHEDULED };
      for (const send of sends) {
        let previous = confirmed;
        for (const token of send.tokens) {
          const sequence = evidence.copy(path, token).stored[0]?.sequence;
          if (sequence === undefined) continue;
          if (sequence <= previous.sequence) yield `${token} was stored ahead of ${previous.token} in ${path}`;
          previous = { token, sequence };
        }
        if (succeeded(send)) confirmed = previous;
      }
    }
  }
}

/** The holder of a session is given no message until it has been given each earlier one that is still there. */
function* sessionsInOrder({ history }: Evidence) {
  const deliveries = ofKind(history.operations, "deliver").filter(({ session }) => session !== null);
  for (const ofSession of groupBy(deliveries, ({ place, session }) => `${place}/${session!.sessionId}`).values()) {
    for (const underLock of groupBy(ofSession, ({ session }) => session).values()) {
      const given = new Set<bigint>();
      for (const delivery of underLock) {
        given.add(delivery.sequence);
        const skipped = ofSession.find(
          (other) => other.sequence < delivery.sequence && !given.has(other.sequence) && follows(other, delivery),
        );
        if (skipped !== undefined) yield `${delivery.token} overtook ${skipped.token} in ${delivery.place}`;
      }
    }
  }
}

function* sessionStateHolds({ history: { operations } }: Evidence) {
  const nameOf = ({ session }: { session: { place: string; sessionId: string } }) =>
    `${session.sessionId} of ${session.place}`;
  const writes = groupBy(ofKind(operations, "writeState").filter(mayHaveHappened), nameOf);
  for (const read of ofKind(operations, "readState").filter(succeeded)) {
    const own = writes.get(nameOf(read)) ?? [];
    const writtenAtMs = read.value === null ? 0 : own.find(({ value }) => value === read.value)?.endMs;
    const isStale = own.some((write) => succeeded(write) && write.startMs > writtenAtMs! && write.endMs < read.startMs);
    if (writtenAtMs === undefined || isStale) yield `The session ${nameOf(read)} had the wrong state: ${read.value}`;
  }
}

function* settlingIsFree({ history }: Evidence) {
  for (const { action, delivery, error = "" } of ofKind(history.operations, "settle"))
    if (isThrottling(error)) yield `The ${action} of ${delivery.token} in ${delivery.place} was throttled`;
}

/** A gateway that stops politely answers every call that it carries out. */
function* leavesNoDoubt(evidence: Evidence) {
  const { departure } = evidence.history;
  if (departure === undefined) return;
  const isUnanswered = ({ outcome, startMs }: Timed) =>
    outcome === "unknown" && startMs > departure.fromMs && startMs < departure.untilMs;
  // An import that is refused partway is recorded as unknown, although each of its sends was answered.
  for (const send of evidence.sends.filter((each) => isUnanswered(each) && !each.isImport))
    if (evidence.outcomeOf(send) === "succeeded") yield `${send.tokens} was stored, but its send was not answered`;
  for (const [{ name }, { deliveries, settlements }] of evidence.eachStored()) {
    const last = settlements.find(({ action, delivery }) => action === "complete" && delivery === deliveries.at(-1));
    if (last !== undefined && isUnanswered(last)) yield `${name} was completed, but its completion was not answered`;
  }
}

function* recovers({ history }: Evidence) {
  const recovery = ofKind(history.operations, "recover").at(-1);
  if (recovery?.outcome !== "succeeded") yield `There was no recovery after the faults ended. ${recovery?.error ?? ""}`;
}
