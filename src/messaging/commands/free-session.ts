import type { Exchanges, FreedSession } from "../../model/commands.ts";
import { sessionLocked } from "../../model/errors.ts";
import type { Fragment } from "../fragment.ts";
import { tagsOf } from "../storage/message.ts";
import { checkSessionUse, queueOf } from "./access.ts";
import { growthByState } from "./transaction.ts";

const WAITING_TAGS = tagsOf("main", "active", "deferred");

/** An operator's command, so the entity's status does not matter and it is no use of the entity. */
export function freeSession(fragment: Fragment, request: Exchanges["freeSession"]["request"]): FreedSession {
  const { source, sessionId, state, deadLetter } = request;
  const queue = queueOf(fragment, source);
  checkSessionUse(queue, source.subQueue, true);
  const { sessions, sessionStates, messages } = queue;
  const held = sessions.findHeld({ sessionId, lockNonce: null });
  if (held !== undefined && request.onlyIfFree) throw sessionLocked(sessionId);
  const refusal = state && fragment.intake.refusalOfGrowth(growthByState(fragment, queue, sessionId, state));
  if (refusal) throw refusal;

  const { batch } = fragment.context.budget;
  const beforeSequence = deadLetter?.beforeSequence ?? messages.nextSequence;
  const found = deadLetter === null ? [] : sessions.index.sequencesOf(sessionId, 0, WAITING_TAGS, batch + 1);
  const sequences = found.filter((sequence) => sequence < beforeSequence);
  const chosen = messages.getAll(sequences.slice(0, batch));
  const isFinished = sequences.length <= batch;

  if (state !== undefined) sessionStates.set(sessionId, state);
  for (const message of chosen) queue.deadLetter(message, deadLetter?.patch ?? []);
  if (!isFinished) sessions.takeOver(sessionId, request.holder);
  else if (held !== undefined) sessions.release(held);
  return {
    takenFrom: held?.holder ?? null,
    deadLettered: chosen.length,
    goOnBefore: isFinished ? null : beforeSequence,
  };
}
