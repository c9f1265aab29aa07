import { disabledForReceiving } from "../../model/access.ts";
import type { BrowsedMessage, Exchanges, MessageState, Source } from "../../model/commands.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Fragment } from "../fragment.ts";
import { NotReady } from "../not-ready.ts";
import { lockedUntilMs } from "../queue/locks.ts";
import type { Queue } from "../queue/queue.ts";
import { type Message, QUEUED_STATES, tagsOf } from "../storage/message.ts";
import { readableTogether, slicesOf } from "../storage/message-bytes.ts";
import { queueOf } from "./access.ts";

const MAX_PAGE_BYTES = 4 * 1024 * 1024;

export interface Selection {
  readonly source: Source;
  readonly fromSequence: number;
  readonly sessionId: string | null;
  readonly state: MessageState | null;
}

interface Progress {
  found: number[];
  from: number;
  /** How many candidates to look at next. It grows while they turn out not to be selected. */
  stride: number;
  isAtEnd: boolean;
}

/** The first messages selected, ascending. None means that there are none. Scheduled ones are in the main sub-queue. */
export function select(queue: Queue, selection: Selection, limit: number): Message[] {
  const { budget, scratch } = queue.context;
  const { source, state, sessionId, fromSequence } = selection;
  const progress = scratch.keep<Progress>(select, () => ({
    found: [],
    from: fromSequence,
    stride: limit,
    isAtEnd: false,
  }));
  const isSelected = (message: Message): boolean =>
    message.subQueue === source.subQueue &&
    (state === null ? message.state !== "transferring" : queue.stateOf(message) === state) &&
    (sessionId === null || message.sessionId === sessionId);
  const wantsMore = (): boolean => !progress.isAtEnd && progress.found.length < limit;
  if (wantsMore()) {
    budget.finish(() => {
      const count = Math.min(progress.stride, budget.batch);
      const sequences = candidates(queue, selection, progress.from, count);
      for (const message of queue.messages.getAll(sequences))
        if (isSelected(message)) progress.found.push(message.sequence);
      progress.from = (sequences.at(-1) ?? 0) + 1;
      progress.stride = count * 2;
      progress.isAtEnd = sequences.length < count;
      return wantsMore();
    });
  }
  // Between attempts, some may have gone.
  const messages = queue.messages.getAll(progress.found).filter(isSelected);
  progress.found = messages.map(({ sequence }) => sequence);
  if (wantsMore()) throw new NotReady({ kind: "turn" });
  return messages.slice(0, limit);
}

function candidates(queue: Queue, { source, state, sessionId }: Selection, from: number, limit: number): number[] {
  if (state === "locked") {
    const locked = Array.from(queue.locks.bySequence, ([sequence]) => sequence).filter((sequence) => sequence >= from);
    return locked.sort((a, b) => a - b).slice(0, limit);
  }
  const tags = state === null ? tagsOf(source.subQueue, ...QUEUED_STATES, "scheduled") : tagsOf(source.subQueue, state);
  if (sessionId !== null && queue.settings.requiresSession)
    return queue.sessions.index.sequencesOf(sessionId, from, tags, limit);
  return queue.messages.sequencesFrom(from, tags, limit);
}

export function peek(fragment: Fragment, request: Exchanges["peek"]["request"]): BrowsedMessage[] {
  const queue = queueOf(fragment, request.source);
  if (!request.byOperator) {
    const refusal = disabledForReceiving(queue.path, queue.settings.status);
    if (refusal !== null) throw refusal;
    queue.activity.accessed();
  }
  const selected = select(queue, request, Math.min(request.count, LIMITS.messagesPerPeek));
  const page = readableTogether(selected, MAX_PAGE_BYTES);
  fragment.packSet.require(slicesOf(page));
  return page.map((message) => browse(queue, message, request.byOperator));
}

/** To a client, a deferred message is deferred even while it is locked. To an operator, a deferral is no failed delivery. */
function browse(queue: Queue, message: Message, byOperator: boolean): BrowsedMessage {
  const lock = queue.locks.bySequence.get(message.sequence);
  const read = queue.read(message, null);
  return {
    ...read,
    state: (byOperator && queue.stateOf(message)) || read.state,
    deliveryCount: byOperator ? message.deliveryCount : read.deliveryCount,
    lockedUntilMs: lock === undefined ? 0 : lockedUntilMs(lock),
    lockHolder: lock?.holder ?? null,
    dueAtMs: message.dueAtMs || null,
  };
}
