import { expect, test } from "vitest";
import { messageLockLost, sessionLockLost, throttled } from "../../src/model/errors.ts";
import { check, type Violation } from "./checker/checker.ts";
import {
  type Delivery,
  type Intervention,
  type Operation,
  SCHEDULED,
  type Send,
  type SessionLock,
  type Settlement,
} from "./checker/history.ts";

/** Writes a history in which each operation ends before the next starts. Messages are named by their numbers. */
class Story {
  readonly operations: Operation[] = [];
  private nowMs = 1_000;

  send(numbers: number[], more: Partial<Send> = {}) {
    const facts = { destinations: ["queue"], stream: null, notBeforeMs: null, completes: null };
    return this.add({ kind: "send", tokens: numbers.map(String), ...facts, ...more });
  }

  deliver(number: number, more: Partial<Delivery> = {}): Delivery {
    const facts = {
      isDeadLetter: false,
      deliveryCount: 0,
      edit: null,
      lockedUntilMs: 9_000,
      lockEpoch: null,
      session: null,
    };
    return this.add({ kind: "deliver", ...sighting(number), ...facts, ...more });
  }

  settle(delivery: Delivery, action: Settlement["action"], more: Partial<Settlement> = {}) {
    return this.add({ kind: "settle", delivery, action, ...more });
  }

  consume(number: number, more: Partial<Delivery> = {}) {
    return this.settle(this.deliver(number, more), "complete");
  }

  intervene(number: number, action: Intervention["action"], more: Partial<Intervention> = {}) {
    return this.add({ kind: "intervene", ...sighting(number), action, ...more });
  }

  accept(): SessionLock {
    return this.add({ kind: "accept", place: "queue", sessionId: "a" });
  }

  add<Facts extends Partial<Operation>>(facts: Facts) {
    const startMs = this.nowMs;
    const endMs = facts.outcome === "unknown" ? Number.POSITIVE_INFINITY : startMs + 1;
    const operation = { outcome: "succeeded", startMs, endMs, ...facts } as Operation & Facts;
    this.nowMs += 2;
    this.operations.push(operation);
    return operation;
  }
}

const LASTING_LOCKS = { durationMs: 5_000, judgesSessions: true, epochEndsMs: new Map() };
const DEPARTURE = { fromMs: 100_000, untilMs: 101_000 };

const sighting = (number: number) => ({ place: "queue", token: String(number), sequence: BigInt(number) });
const succeedsIf = (condition: boolean) => ({ outcome: condition ? "succeeded" : "failed" }) as const;

/** Each story is told twice: once as it may happen, and once with one thing wrong. */
const STORIES: Array<[Violation["demand"], string, (story: Story, wrong: boolean) => unknown]> = [
  [
    "nothingLost",
    "an acknowledged send never arrives",
    (story, wrong) => story.send([1], { outcome: wrong ? "succeeded" : "unknown" }),
  ],
  [
    "nothingLost",
    "half of an unknown batch arrives",
    (story, wrong) => {
      story.send([1, 2], { outcome: "unknown" });
      for (const number of wrong ? [1] : [1, 2]) story.consume(number);
    },
  ],
  [
    "nothingLost",
    "one subscription misses a message that another got",
    (story, wrong) => {
      story.send([1], { outcome: "unknown", destinations: ["queue", "other"] });
      for (const place of wrong ? ["queue"] : ["queue", "other"]) story.consume(1, { place });
    },
  ],
  [
    "nothingLost",
    "a message whose completion was refused never returns",
    (story, wrong) => {
      story.send([1]);
      story.settle(story.deliver(1), "complete", { outcome: wrong ? "failed" : "unknown" });
    },
  ],
  [
    "nothingLost",
    "a transaction completes a message without sending",
    (story, wrong) => {
      story.send([1]);
      story.send([2], { outcome: "unknown", completes: story.deliver(1) });
      if (!wrong) story.consume(2);
    },
  ],
  [
    "nothingLost",
    "more messages go than were purged",
    (story, wrong) => {
      story.send([1, 2]);
      story.add({ kind: "purge", place: "queue", count: wrong ? 1 : 2 });
    },
  ],
  [
    "nothingLost",
    "a resubmitted message vanishes",
    (story, wrong) => {
      story.send([1]);
      story.intervene(1, "resubmit");
      if (!wrong) story.consume(1, { sequence: 2n });
    },
  ],
  [
    "nothingInvented",
    "a refused send is delivered",
    (story, wrong) => {
      story.send([1], succeedsIf(!wrong));
      story.consume(1);
    },
  ],
  [
    "nothingInvented",
    "a message turns up in another entity",
    (story, wrong) => {
      story.send([1], { outcome: "unknown", destinations: wrong ? [] : ["queue"] });
      story.consume(1);
    },
  ],
  [
    "storedOnce",
    "a send is applied twice",
    (story, wrong) => {
      story.send([1]);
      story.consume(1);
      if (wrong) story.consume(1, { sequence: 2n });
    },
  ],
  [
    "removedForGood",
    "a confirmed completion is redelivered",
    (story, wrong) => {
      story.send([1]);
      story.settle(story.deliver(1), "complete", { outcome: wrong ? "succeeded" : "unknown" });
      story.deliver(1);
    },
  ],
  [
    "removedForGood",
    "a transaction sends without completing",
    (story, wrong) => {
      story.send([1]);
      story.send([2], { outcome: "unknown", completes: story.deliver(1) });
      story.consume(1);
      if (wrong) story.consume(2);
    },
  ],
  [
    "removedForGood",
    "a deleted message is delivered",
    (story, wrong) => {
      story.send([1]);
      story.intervene(1, "delete", succeedsIf(wrong));
      story.consume(1);
    },
  ],
  [
    "removedForGood",
    "a purged message is delivered",
    (story, wrong) => {
      story.send([1]);
      story.add({ kind: "purge", place: "queue", count: Number(wrong) });
      story.consume(1);
    },
  ],
  [
    "removedForGood",
    "receive-and-delete repeats a message",
    (story, wrong) => {
      story.send([1]);
      for (const _ of wrong ? [1, 2] : [1]) story.deliver(1, { lockedUntilMs: null });
    },
  ],
  [
    "settlementsHold",
    "a receiver's dead letter returns to its queue",
    (story, wrong) => {
      story.send([1]);
      story.settle(story.deliver(1), "deadLetter");
      story.consume(1, { isDeadLetter: !wrong });
    },
  ],
  [
    "settlementsHold",
    "an operator's dead letter returns to its queue",
    (story, wrong) => {
      story.send([1]);
      story.intervene(1, "deadLetter");
      story.consume(1, { isDeadLetter: !wrong });
    },
  ],
  [
    "settlementsHold",
    "a deferred message is delivered unasked",
    (story, wrong) => {
      story.send([1]);
      story.settle(story.deliver(1), "defer");
      story.intervene(1, "deliverNow", succeedsIf(!wrong));
      story.consume(1);
    },
  ],
  [
    "settlementsHold",
    "an abandon is not counted",
    (story, wrong) => {
      story.send([1]);
      story.settle(story.deliver(1), "abandon");
      story.consume(1, { deliveryCount: wrong ? 0 : 1 });
    },
  ],
  [
    "nothingEarly",
    "a scheduled message comes early",
    (story, wrong) => {
      story.send([1], { notBeforeMs: 5_000 });
      story.intervene(1, "deliverNow", { sequence: -1n, ...succeedsIf(!wrong) });
      story.consume(1);
    },
  ],
  [
    "nothingEarly",
    "a retry comes before its delay",
    (story, wrong) => {
      story.send([1], { destinations: ["patient"] });
      story.settle(story.deliver(1, { place: "patient" }), "abandon");
      story.consume(1, { place: "patient", deliveryCount: 1, ...(wrong ? {} : { endMs: 1_600 }) });
    },
  ],
  [
    "nothingLate",
    "a message comes after it has expired",
    (story, wrong) => {
      story.send([1], { destinations: ["hasty"] });
      const delivery = story.deliver(1, { place: "hasty", startMs: 1_600, endMs: 1_601, isDeadLetter: !wrong });
      story.settle(delivery, "complete", { startMs: 1_602, endMs: 1_603 });
    },
  ],
  [
    "settlementsHold",
    "a message that was never deferred is received by its number",
    (story, wrong) => {
      story.send([1]);
      story.settle(story.deliver(1), wrong ? "renew" : "defer");
      story.consume(1, { isByNumber: true });
    },
  ],
  [
    "oneMessageLock",
    "a lock works after the message went to another receiver",
    (story, wrong) => {
      story.send([1]);
      const [first, second] = [story.deliver(1), story.deliver(1)];
      story.settle(first, "renew", succeedsIf(wrong));
      story.settle(second, "complete");
    },
  ],
  [
    "oneMessageLock",
    "a lock ends early, although its epoch goes on or handed it over",
    (story, wrong) => {
      story.send([1]);
      story.deliver(1, { lockEpoch: "first" });
      story.consume(1, { lockEpoch: wrong ? "first" : "second" });
    },
  ],
  [
    "oneSessionLock",
    "a session lock works after the session went to another receiver",
    (story, wrong) => {
      const [session] = [story.accept(), story.accept()];
      story.add({ kind: "writeState", session, value: "x", ...succeedsIf(wrong) });
    },
  ],
  [
    "storedInOrder",
    "a send overtakes one that was confirmed",
    (story, wrong) => {
      story.send([2], { stream: "s", outcome: wrong ? "succeeded" : "unknown" });
      story.send([1], { stream: "s" });
      for (const number of [1, 2]) story.consume(number);
    },
  ],
  [
    "sessionsInOrder",
    "a session's next holder is not given an unsettled message first",
    (story, wrong) => {
      story.send([1, 2]);
      story.deliver(1, { session: story.accept() });
      const session = story.accept();
      for (const number of wrong ? [2, 1] : [1, 2]) story.consume(number, { session });
    },
  ],
  [
    "sessionStateHolds",
    "a session's state goes back",
    (story, wrong) => {
      const session = story.accept();
      story.add({ kind: "writeState", session, value: "old" });
      story.add({ kind: "writeState", session, value: "new", outcome: wrong ? "succeeded" : "unknown" });
      story.add({ kind: "readState", session, value: "old" });
    },
  ],
  [
    "editsHold",
    "a resubmitted message comes back without its edit",
    (story, wrong) => {
      story.send([1]);
      story.intervene(1, "resubmit", { edit: "mended" });
      story.consume(1, { sequence: 2n, edit: wrong ? null : "mended" });
    },
  ],
  [
    "editsHold",
    "an edit that was refused shows",
    (story, wrong) => {
      story.send([1]);
      story.intervene(1, "resubmit", { edit: "refused", outcome: wrong ? "failed" : "unknown" });
      story.intervene(1, "resubmit", { outcome: "unknown" });
      story.consume(1, { sequence: 2n, edit: "refused" });
    },
  ],
  [
    "nothingEarly",
    "a scheduled message is a dead letter before its time, though no operator made it one",
    (story, wrong) => {
      story.send([1], { notBeforeMs: 1_000_000 });
      story.intervene(1, "deadLetter", { sequence: SCHEDULED, outcome: wrong ? "failed" : "succeeded" });
      story.consume(1, { isDeadLetter: true });
    },
  ],
  [
    "locksLast",
    "a renewed lock is lost",
    (story, wrong) => {
      story.send([1]);
      const delivery = story.deliver(1);
      story.add({ kind: "settle", delivery, action: "renew", outcome: wrong ? "succeeded" : "unknown" });
      story.add({ kind: "settle", delivery, action: "complete", outcome: "failed", error: messageLockLost().message });
      story.consume(1);
    },
  ],
  [
    "locksLast",
    "a session is lost before its time",
    (story, wrong) => {
      const session = story.accept();
      if (!wrong) story.nowMs += LASTING_LOCKS.durationMs;
      story.add({ kind: "writeState", session, value: "x", outcome: "failed", error: sessionLockLost().message });
    },
  ],
  [
    "settlingIsFree",
    "a completion is throttled",
    (story, wrong) => {
      story.send([1]);
      const error = wrong ? throttled("shop", 1).message : "No broker took it.";
      story.settle(story.deliver(1), "complete", { outcome: "failed", error });
      story.consume(1);
    },
  ],
  [
    "leavesNoDoubt",
    "a stopping gateway stores a send and does not answer it",
    (story, wrong) => {
      if (wrong) story.nowMs = DEPARTURE.fromMs + 1;
      story.send([1], { outcome: "unknown" });
      story.consume(1);
    },
  ],
  [
    "leavesNoDoubt",
    "a stopping gateway completes a message and does not say so",
    (story, wrong) => {
      story.nowMs = DEPARTURE.fromMs;
      story.send([1]);
      story.add({ kind: "settle", delivery: story.deliver(1), action: "complete", outcome: "unknown" });
      if (!wrong) story.consume(1);
    },
  ],
  ["recovers", "the system does not recover", (story, wrong) => story.add({ kind: "recover", ...succeedsIf(!wrong) })],
];

test.for(STORIES)("%s fails when %s, and not otherwise", ([demand, , tell]) => {
  const demandsBroken = (wrong: boolean) => {
    const story = new Story();
    story.add({ kind: "recover" });
    tell(story, wrong);
    const places = [
      { path: "patient", retryDelayMs: 500 },
      { path: "hasty", timeToLiveMs: 500 },
    ];
    return check({ places, operations: story.operations, lastingLocks: LASTING_LOCKS, departure: DEPARTURE }).map(
      (violation) => violation.demand,
    );
  };
  expect([demandsBroken(false), demandsBroken(true)]).toEqual([[], [demand]]);
});
