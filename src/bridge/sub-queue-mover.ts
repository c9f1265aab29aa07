import { Condition } from "../amqp/errors.ts";
import type { Received } from "../message/resending.ts";
import type { SubQueue } from "../model/commands.ts";
import type { HandOver } from "./hand-over.ts";
import { DeferredLocks, RECEIVE_WAIT_MS, Receiver } from "./locks.ts";
import { isRefusal } from "./refusals.ts";
import type { RemoteQueue } from "./remote-queue.ts";
import { ScheduledMessages } from "./scheduled.ts";
import { SESSIONS_AT_ONCE, SessionMover } from "./sessions.ts";
import { sideBySide } from "./side-by-side.ts";

/** Past this many active messages a sweep would only read what a receiver is about to take. */
const ENOUGH_ACTIVE = 250;

export interface Turn {
  readonly stop: AbortSignal;
  /** When others must have their turn. */
  readonly endsAtMs: number;
  /** It waits for new messages until then. */
  readonly listens: boolean;
  /** Deferred messages and dead letters go to a plain target as active messages. */
  readonly asActive: boolean;
}

/** Empties an entity's main queue, or one of its dead-letter queues. */
export class SubQueueMover {
  private readonly sessions: SessionMover | null;
  private readonly scheduled: ScheduledMessages;
  private hasActive = false;
  private hasHadTurn = false;

  constructor(
    readonly queue: RemoteQueue,
    private readonly subQueue: SubQueue,
    targetQueue: RemoteQueue,
    private readonly handOver: HandOver,
  ) {
    const usesSessions = subQueue === "main" && handOver.ends.from.settings.requiresSession === true;
    this.sessions = usesSessions && this.isReceivable ? new SessionMover(queue, targetQueue, handOver) : null;
    this.scheduled = new ScheduledMessages(queue, handOver);
  }

  /** A topic, or a queue that forwards, holds only what is scheduled. */
  private get isReceivable(): boolean {
    const { kind, settings } = this.handOver.ends.from;
    return this.subQueue !== "main" || (kind !== "topic" && !settings.forwardTo);
  }

  /** Moves what it can, and says how many it has seen that may move later: those that are locked, or new. */
  async takeTurn(turn: Turn): Promise<number> {
    const { tally } = this.handOver.ends;
    const countBefore = tally.messageCount;
    const listens = turn.listens && this.subQueue === "main";
    const goesOn = (): boolean => !turn.stop.aborted && Date.now() < turn.endsAtMs;
    const receives = this.isReceivable && (this.hasActive || listens);
    if (receives) await this.prepareToLock();
    if (receives) await (this.sessions?.moveActive(goesOn, listens) ?? this.moveActive(goesOn, listens));
    const mayStopShort = !this.hasHadTurn || tally.messageCount > countBefore || Number.isFinite(turn.endsAtMs);
    this.hasHadTurn = true;
    const waiting = await this.sweep(turn, mayStopShort, receives)
      .catch((error: unknown) => this.passOverUnseen(error))
      .finally(() => this.scheduled.cancel());
    // While there is a backlog, states go with their sessions' messages.
    const hasBacklog = this.hasActive && mayStopShort && !Number.isFinite(turn.endsAtMs);
    return this.sessions === null || hasBacklog ? waiting : waiting + (await this.sessions.moveStates(turn.stop));
  }

  /** Deliveries are not counted in a dead-letter queue. */
  private async prepareToLock(): Promise<void> {
    if (this.subQueue === "main") await this.handOver.ends.deliveryLimit.raise();
  }

  private async moveActive(goesOn: () => boolean, listens: boolean): Promise<void> {
    const receiver = await Receiver.open(this.queue);
    try {
      while (goesOn()) {
        const messages = await receiver.take(this.handOver.batchSize, RECEIVE_WAIT_MS);
        if (messages.length > 0) await this.handOver.move(messages, this.subQueue, receiver);
        else if (!listens) return;
      }
    } finally {
      await receiver.close();
    }
  }

  /** Peeks for what no receiver is given. */
  private async sweep(turn: Turn, mayStopShort: boolean, hasReceived: boolean): Promise<number> {
    const { handOver, subQueue } = this;
    const { target, tally } = handOver.ends;
    const keepsStates = target.keepsReceipts || turn.asActive;
    let activeCount = 0;
    let expiredCount = 0;
    let otherCount = 0;
    for await (const page of this.queue.peek()) {
      if (subQueue !== "main" && !keepsStates) {
        tally.left("Dead letters stay, because only Busway takes them as such. --as-active moves them.");
        break;
      }
      const movable = page.filter((message) => !handOver.mustStay(handOver.carry(message, subQueue)));
      const inState = (wanted: Received["state"]): Received[] => movable.filter(({ state }) => state === wanted);
      const deferred = inState("deferred");
      activeCount += inState("active").length;
      if (subQueue === "main" && hasReceived) expiredCount += inState("active").filter(hasExpired).length;
      otherCount += await this.scheduled.copy(inState("scheduled"));
      if (deferred.length > 0 && !keepsStates)
        tally.left("Deferred messages stay, because only Busway takes them as such. --as-active moves them.");
      else otherCount += await this.moveDeferred(deferred);
      if (turn.stop.aborted || (mayStopShort && activeCount - expiredCount >= ENOUGH_ACTIVE)) break;
    }
    this.hasActive = activeCount > 0;
    return activeCount - expiredCount + otherCount;
  }

  /** A server need not let anyone peek where nobody can receive. */
  private passOverUnseen(error: unknown): number {
    const { from, tally } = this.handOver.ends;
    if (this.isReceivable || !isRefusal(error, Condition.notAllowed, Condition.notImplemented)) throw error;
    if (from.scheduledCount > 0)
      tally.left("Scheduled messages stay until they fall due: the source does not show them.");
    return 0;
  }

  /** Says how many could not be had. */
  private async moveDeferred(messages: readonly Received[]): Promise<number> {
    if (messages.length > 0) await this.prepareToLock();
    const bySession = new Map<string | null, bigint[]>();
    for (const { sessionId, sequenceNumber } of messages) {
      const key = this.sessions === null ? null : (sessionId ?? "");
      bySession.set(key, [...(bySession.get(key) ?? []), sequenceNumber]);
    }
    let takenCount = 0;
    await sideBySide(bySession, SESSIONS_AT_ONCE, async ([sessionId, numbers]) => {
      const session = sessionId === null ? null : await Receiver.acceptSession(this.queue, sessionId);
      if (sessionId !== null && session === null) return;
      const locks = new DeferredLocks(this.queue, session);
      try {
        const taken = await locks.take(numbers);
        takenCount += taken.length;
        // Azure may call one active once it has been received.
        const deferred = taken.map((message) => Object.assign(message, { state: "deferred" } as const));
        await this.handOver.move(deferred, this.subQueue, locks);
      } finally {
        await locks.close();
        await session?.close();
      }
    });
    return messages.length - takenCount;
  }
}

/** Azure goes on showing such a message, and gives it to no receiver. */
function hasExpired({ enqueuedAtMs, timeToLiveMs }: Received): boolean {
  return timeToLiveMs !== null && enqueuedAtMs + timeToLiveMs <= Date.now();
}
