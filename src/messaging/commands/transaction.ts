import type { TransactionStep } from "../../model/commands.ts";
import { notUnderstood, RefusalError } from "../../model/errors.ts";
import type { Fragment } from "../fragment.ts";
import type { Queue } from "../queue/queue.ts";
import { checkSettlement, lockLost, prepareSettlement, settle } from "../queue/settlement.ts";
import { type Arrival, arrivalsSent } from "../sending/arrival.ts";
import { queueOf } from "./access.ts";

/** What the steps so far will do, once all of them have passed. */
interface Plan {
  readonly actions: Array<() => void>;
  readonly arrivals: Arrival[];
  readonly viaMessages: Buffer[];
  addedBytes: number;
  /** Settled messages, as queue id and number: each can be settled only once. */
  readonly usedUp: Set<string>;
  /** Scheduled by this very transaction, which may also cancel them. */
  readonly reserved: Set<number>;
}

/** Checks every step before changing anything, so that all of them happen or none does. */
export function transact(fragment: Fragment, steps: readonly TransactionStep[]): void {
  const plan = planOf(fragment, steps);
  for (const bytes of plan.viaMessages) fragment.packSet.requireUploaded(bytes);
  fragment.intake.prepare(plan.arrivals);
  for (const action of plan.actions) action();
}

/** Throws the refusal of the first step that cannot be taken. */
export function planOf(fragment: Fragment, steps: readonly TransactionStep[]): Plan {
  const plan: Plan = {
    actions: [],
    arrivals: [],
    viaMessages: [],
    addedBytes: 0,
    usedUp: new Set(),
    reserved: new Set(),
  };
  for (const step of steps) plan.actions.push(check(fragment, step, plan));
  return plan;
}

function check(fragment: Fragment, step: TransactionStep, plan: Plan): () => void {
  const { intake, outbox, schedule } = fragment;
  switch (step.kind) {
    case "send": {
      const arrivals = arrivalsSent(step, step.reservedSequences);
      plan.addedBytes = intake.checkAfter(arrivals, plan.addedBytes);
      plan.arrivals.push(...arrivals);
      for (const sequence of step.reservedSequences ?? []) plan.reserved.add(sequence);
      return () => {
        for (const arrival of arrivals) intake.accept(arrival);
      };
    }
    case "sendVia":
      grow(fragment, plan, totalBytes(step.messages));
      outbox.checkRoomFor(step.target);
      plan.viaMessages.push(...step.messages);
      return () => {
        const { history } = fragment.context;
        for (const bytes of history === null ? [] : step.messages) {
          history?.recordUnstored("sent", fragment.root, { bytes, hops: 0 }, 0, step.sentBy?.[0]);
          history?.recordUnstored("forwarded", fragment.root, { bytes, hops: 0 }, 0, step.target.entityId);
        }
        outbox.sendVia(step.target, step.messages, step.reservedSequences ?? null);
      };
    case "settle": {
      const queue = queueOf(fragment, step.source);
      prepareSettlement(queue, step.locks, step.outcome);
      for (const lock of step.locks) {
        const refusal = useUp(plan, `${queue.id}/${lock.sequence}`)
          ? checkSettlement(queue, step.source.subQueue, lock, step.outcome)
          : lockLost(queue, step.source.subQueue);
        if (refusal !== null) throw RefusalError.from(refusal);
      }
      return () => {
        for (const { sequence } of step.locks) settle(queue, sequence, step.outcome);
      };
    }
    case "cancelScheduled": {
      const scheduled = schedule.prepareToCancel(step.sequences);
      if (!step.sequences.every((sequence) => scheduled.has(sequence) || plan.reserved.has(sequence))) {
        throw new RefusalError("messageNotFound", "A message to cancel is not scheduled: it may have become active.");
      }
      return () => {
        schedule.cancel(step.sequences);
        fragment.root.activity.accessed();
      };
    }
    case "cancelScheduledVia":
      outbox.checkRoomFor(step.target);
      return () => outbox.cancelVia(step.target, step.sequences);
    case "setSessionState": {
      const queue = queueOf(fragment, step.source);
      const { id } = queue.sessions.held(step.session);
      if (step.state !== null) grow(fragment, plan, growthByState(fragment, queue, id, step.state));
      return () => queue.sessionStates.set(id, step.state);
    }
    default:
      throw notUnderstood("step of a transaction", step);
  }
}

/** Refuses a state that is too large, or one too many. */
export function growthByState({ intake }: Fragment, queue: Queue, sessionId: string, state: Buffer): number {
  const tooLarge = intake.refusalOfSize("session state", state.length);
  if (tooLarge !== null) throw tooLarge;
  return queue.sessionStates.growthBy(sessionId, state);
}

function grow(fragment: Fragment, plan: Plan, bytes: number): void {
  plan.addedBytes += bytes;
  const refusal = fragment.intake.refusalOfGrowth(plan.addedBytes);
  if (refusal !== null) throw refusal;
}

function useUp(plan: Plan, key: string): boolean {
  return plan.usedUp.size < plan.usedUp.add(key).size;
}

function totalBytes(messages: readonly Buffer[]): number {
  return messages.reduce((bytes, message) => bytes + message.length, 0);
}
