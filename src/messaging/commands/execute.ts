import type { Command, CommandOf, Reply, ReplyTo } from "../../model/commands.ts";
import { entityNotFound, notUnderstood, type Refusal, RefusalError } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Fragment } from "../fragment.ts";
import { lockedUntilMs } from "../queue/locks.ts";
import { checkSettlement, lockLost, prepareSettlement, settle } from "../queue/settlement.ts";
import { type Arrival, arrivalOf, arrivalsSent } from "../sending/arrival.ts";
import { acceptAndReport } from "../sending/drops.ts";
import type { Message } from "../storage/message.ts";
import { slicesOf } from "../storage/message-bytes.ts";
import { tapOn } from "../tail/taps.ts";
import { arrivalsOf } from "../transfer/inbox.ts";
import { checkSessionUse, queueOf, queueToReceiveFrom, tapOf } from "./access.ts";
import { peek } from "./browse.ts";
import { freeSession } from "./free-session.ts";
import { runHistoryCommand } from "./history.ts";
import { insert } from "./insert.ts";
import { intervene, purge } from "./interventions.ts";
import { listSessions } from "./list-sessions.ts";
import { putBack } from "./put-back.ts";
import { putBridged } from "./put-bridged.ts";
import { fragmentStats } from "./stats.ts";
import { planOf, transact } from "./transaction.ts";

/** Runs a command. It throws RefusalError or NotReady only before it has changed anything. */
export function execute(fragment: Fragment, command: Command): Reply {
  if (command.kind === "sync") return null;
  if (fragment.deleted) throw entityNotFound(fragment.definition.name);
  switch (command.kind) {
    case "send":
      if (command.reportsDrops) return acceptAndReport(fragment, admit(fragment, command));
      for (const arrival of admit(fragment, command)) fragment.intake.accept(arrival);
      return null;
    case "insert":
      return insert(fragment, command);
    case "putBridged":
      return putBridged(fragment, command);
    case "sendEach":
      return sendEach(fragment, command);
    case "schedule":
      // A duplicate is acknowledged like any other message, so it needs a number too.
      return admit(fragment, command).map(
        (arrival) => fragment.intake.accept(arrival) ?? fragment.root.messages.takeSequences(1),
      );
    case "reserveSequences":
      return fragment.root.messages.takeSequences(command.count);
    case "cancelScheduled":
    case "setSessionState":
      transact(fragment, [command]);
      return null;
    case "transact":
      transact(fragment, command.steps);
      return null;
    case "checkSteps":
      planOf(fragment, command.steps);
      return null;
    case "settle":
      return settleEach(fragment, command);
    case "putBack":
      putBack(fragment, command);
      return null;
    case "renewLocks":
      return renewLocks(fragment, command);
    case "receiveDeferred":
      return receiveDeferred(fragment, command);
    case "peek":
      return peek(fragment, command);
    case "openTap":
      return tapOn(queueOf(fragment, command.source), command.source.subQueue).open(command.holder);
    case "readTap":
      return tapOf(fragment, command.source)?.read(command.holder, command.from) ?? null;
    case "closeTap":
      tapOf(fragment, command.source)?.close(command.holder);
      return null;
    case "acceptSession": {
      const { sessions } = queueToReceiveFrom(fragment, command.source, true);
      return sessions.accept(command.sessionId, command.holder, command.lockNonce);
    }
    case "releaseSession": {
      const { sessions } = queueOf(fragment, command.source);
      const session = sessions.findHeld(command.session);
      if (session !== undefined) sessions.release(session);
      return null;
    }
    case "freeSession":
      return freeSession(fragment, command);
    case "renewSession": {
      const { sessions } = queueOf(fragment, command.source);
      return sessions.renew(sessions.held(command.session));
    }
    case "getSessionState":
      return sessionState(fragment, command);
    case "listSessions": {
      const queue = queueOf(fragment, command.source);
      checkSessionUse(queue, command.source.subQueue, true);
      return listSessions(fragment.context, queue.sessions, command);
    }
    case "purge":
      return purge(fragment, command);
    case "intervene":
      return intervene(fragment, command);
    case "transfer":
      return fragment.inbox.receive(command.streamId, command.batches);
    case "stats":
      return fragmentStats(fragment, command.subscriptions);
    case "trace":
    case "readKept":
    case "erase":
      return runHistoryCommand(fragment, command);
    case "historySummary":
      return fragment.history.summary();
    default:
      throw notUnderstood("command", command);
  }
}

/** Whether the command may be run twice: it changes nothing, or only a lock that it names by its nonce. */
export function isRepeatable(command: Command): boolean {
  switch (command.kind) {
    case "settle":
      return command.outcome.kind === "release";
    case "send":
    case "insert":
    case "putBridged":
    case "sendEach":
    case "schedule":
    case "reserveSequences":
    case "cancelScheduled":
    case "setSessionState":
    case "transact":
    case "freeSession":
    case "putBack":
    case "purge":
    case "intervene":
    case "erase":
    case "transfer":
      return false;
    case "checkSteps":
    case "renewLocks":
    case "receiveDeferred":
    case "peek":
    case "openTap":
    case "readTap":
    case "closeTap":
    case "acceptSession":
    case "releaseSession":
    case "renewSession":
    case "getSessionState":
    case "listSessions":
    case "stats":
    case "trace":
    case "readKept":
    case "historySummary":
    case "sync":
      return true;
    default:
      // Its refusal must be kept: a later owner that knows the command would take it for done.
      command satisfies never;
      return false;
  }
}

/** The ids that a command will look up among the duplicates, so that one read can serve many commands. */
export function messageIdsOf(fragment: Fragment, command: Command): string[] {
  let arrivals: Arrival[] = [];
  if (command.kind === "send" || command.kind === "sendEach" || command.kind === "schedule")
    arrivals = command.messages.map((bytes) => arrivalOf(bytes));
  else if (command.kind === "transfer") arrivals = command.batches.flatMap((batch) => arrivalsOf(batch));
  return arrivals.map((arrival) => fragment.intake.duplicateKey(arrival));
}

function admit({ intake }: Fragment, command: CommandOf<"send" | "schedule">): Arrival[] {
  const arrivals = arrivalsSent(command);
  intake.check(arrivals);
  intake.prepare(arrivals);
  return arrivals;
}

function sendEach({ intake }: Fragment, command: CommandOf<"sendEach">): ReplyTo<"sendEach"> {
  const arrivals = arrivalsSent(command);
  const refused = intake.prepareEach(arrivals)(arrivals);
  return refused.length === 0 ? null : refused;
}

function settleEach(fragment: Fragment, { source, locks, outcome }: CommandOf<"settle">): ReplyTo<"settle"> {
  const queue = queueOf(fragment, source);
  prepareSettlement(queue, locks, outcome);
  let refused: Array<[number, Refusal]> | null = null;
  let position = 0;
  for (const lock of locks) {
    const refusal = checkSettlement(queue, source.subQueue, lock, outcome);
    if (refusal === null) settle(queue, lock.sequence, outcome);
    else {
      refused ??= [];
      refused.push([position, refusal]);
    }
    position++;
  }
  return refused;
}

function renewLocks(fragment: Fragment, { source, locks }: CommandOf<"renewLocks">): ReplyTo<"renewLocks"> {
  const queue = queueOf(fragment, source);
  const held = locks.map((ref) => {
    const lock = queue.locks.held(ref, source.subQueue);
    if (lock === undefined) throw RefusalError.from(lockLost(queue, source.subQueue));
    return lock;
  });
  return held.map((lock) => {
    queue.renew(lock);
    return lockedUntilMs(lock);
  });
}

function receiveDeferred(fragment: Fragment, command: CommandOf<"receiveDeferred">): ReplyTo<"receiveDeferred"> {
  const { source, holder, lockNonce } = command;
  const queue = queueToReceiveFrom(fragment, source, command.session !== null);
  const session = command.session && queue.sessions.held(command.session);
  const sequences = [...new Set(command.sequences)];
  const notFound = new RefusalError(
    "messageNotFound",
    "A message with one of these sequence numbers is not deferred, is locked, or has expired.",
  );
  const isWanted = ({ sequence, subQueue, state, sessionId }: Message): boolean => {
    const lock = queue.locks.bySequence.get(sequence);
    const isFree = lock === undefined || lock.nonce === lockNonce;
    const isInSession = session === null || (sessionId ?? "") === session.id;
    return isFree && isInSession && state === "deferred" && subQueue === source.subQueue;
  };
  const messages = queue.messages.getAll(sequences).filter(isWanted);
  if (messages.length < sequences.length) throw notFound;
  // As on Azure, a deferred message is examined only when it is asked for. Expiring it is right whatever the answer.
  const expired = messages.filter((message) => queue.expiry.isDue(message));
  for (const message of expired) queue.expiry.expire(message);
  if (expired.length > 0) throw notFound;
  const bytes = messages.reduce((sum, { body }) => sum + body.length, 0);
  if (sequences.length > 1 && bytes > LIMITS.messageBytes) {
    const message = `These messages have ${bytes} bytes, and one reply holds ${LIMITS.messageBytes}. Ask for fewer.`;
    throw new RefusalError("quotaExceeded", message);
  }
  queue.packSet.require(slicesOf(messages));
  return messages.map((message) => {
    // A command that is sent again finds its own lock, and is no new delivery.
    const isRepeat = queue.locks.bySequence.has(message.sequence);
    const lock = queue.lock(message, holder, null, lockNonce);
    queue.storedLocks.storeMessage(lock);
    return isRepeat ? queue.read(lock.message, lock) : queue.handOut(lock);
  });
}

function sessionState(fragment: Fragment, command: CommandOf<"getSessionState">): Buffer | null {
  const { sessions, sessionStates } = queueOf(fragment, command.source);
  return sessionStates.get(command.byOperator ? command.session.sessionId : sessions.held(command.session).id);
}
