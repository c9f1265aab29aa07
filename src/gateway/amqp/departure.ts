/** Closing connections so that their clients go to another gateway without an error, a long wait or a repeat. */

import type { Connection } from "../../amqp/connection.ts";
import { Condition } from "../../amqp/errors.ts";
import { type Clock, delay } from "../../base/runtime.ts";
import type { LinkSetUp } from "./link-set-up.ts";
import type { Receivers, StoppableReceiver } from "./receivers.ts";
import type { Sdk } from "./sdks.ts";
import type { Transactions } from "./transactions.ts";

export interface DepartingClient {
  readonly product: string | null;
  readonly sdk: Sdk | null;
  readonly connection: Connection;
  readonly receivers: Receivers;
  readonly transactions: Transactions;
  readonly setUp: LinkSetUp;
  isDeparting: boolean;
  readonly isClosing: boolean;
  closeGracefully(description: string): void;
}

export interface DepartureTerms {
  readonly graceMs: number;
  readonly description: string;
  /** The gateway works, so a client loses nothing by staying until a better moment. */
  readonly mayServeOn: boolean;
}

const TICK_MS = 20;
const FEWEST_STARTS_PER_TICK = 4;
/** A client that is not quiet within this time is taken to open a link for each message. */
const SET_UP_MS = 1_000;
/** For each exchange that takes a live client only a round trip. */
const EXCHANGE_MS = 1_000;
/** What is kept of the grace, beyond a handler's time, when a client is served on. */
const WIND_DOWN_MS = 5_000;
/** How long a settlement stays unconfirmed while another call of its connection goes on waiting. */
const KEEP_ANSWER_MS = 1_000;
/** A call that is cut short costs this much, so keeping an answer for longer gains nothing. */
const RETRY_DELAY_MS = 30_000;
/** How long the receive calls of one connection get to come near their ends together. */
const GATHER_MS = 3_000;
/** A call that ends this soon is waited for after the announcement, while the client's new calls are held up. */
const CALL_WAIT_MS = 2_000;
const CALL_MARGIN_MS = 400;
/** Time for a quick handler to start settling its last message. Later, it would settle on the dead link. */
const LAST_MESSAGE_MS = 1_000;
/** How long a .NET client gets to use up what it has prefetched, and to let go of idle sessions. */
const LETTING_GO_MS = 1_500;
/** Handlers that take less have all come to their settlements by then. */
const HOLD_MS = 600;

/** Starts them over half the time, so that the other gateways do not get all the handshakes at once. */
export async function sendAway(
  clients: readonly DepartingClient[],
  clock: Clock,
  terms: DepartureTerms,
): Promise<void> {
  const { graceMs } = terms;
  const deadlineMs = clock.nowMs() + graceMs;
  const perTick = Math.max(FEWEST_STARTS_PER_TICK, Math.ceil((clients.length * 2 * TICK_MS) / graceMs));
  const waiting = [...clients];
  let running: Steps[] = [];
  for (;;) {
    for (const client of waiting.splice(0, clock.nowMs() < deadlineMs ? perTick : waiting.length)) {
      if (!client.isDeparting) running.push(new Departure(client, clock, deadlineMs, terms).run());
      client.isDeparting = true;
    }
    running = running.filter((steps) => !steps.next().done);
    if (running.length + waiting.length === 0) return;
    await delay(clock, TICK_MS);
  }
}

/** Yields to wait for the next tick, so that one timer serves any number of connections. */
type Steps = Generator<void, void, void>;

class Departure {
  private stoppedAtMs = 0;

  constructor(
    private readonly client: DepartingClient,
    private readonly clock: Clock,
    private readonly deadlineMs: number,
    private readonly terms: DepartureTerms,
  ) {}

  /** A send that crosses the close is never read, so its retry does not double it. */
  *run(): Steps {
    const { client } = this;
    if (this.terms.mayServeOn && client.sdk === "javascript") yield* this.serveWaitingCalls();
    client.receivers.stop();
    this.stoppedAtMs = this.clock.nowMs();
    yield* this.until(this.deadlineMs, () => client.product !== null || this.isSetUp());
    if (client.sdk === "javascript") yield* this.announce();
    else if (client.sdk === "dotnet") yield* this.recallPrefetched();
    else yield* this.finishWork(holdsNothing);
    client.closeGracefully(this.terms.description);
  }

  /**
   * A close makes a receive call of the JavaScript SDK start again 30 seconds later. So the connection is served as usual
   * until its waiting calls have each got a message or nearly run out.
   */
  private *serveWaitingCalls(): Steps {
    const turnMs = this.receivers().reduce((longest, { pattern }) => Math.max(longest, pattern.turnMs), 0);
    const endMs = this.deadlineMs - WIND_DOWN_MS - turnMs;
    const keptAtMs = new Map<StoppableReceiver, number>();
    yield* this.until(endMs, () => {
      const nowMs = this.clock.nowMs();
      const waiting = this.receivers().filter((receiver) => this.isWorthServing(receiver, nowMs, endMs));
      if (waiting.length === 0) return true;
      for (const receiver of this.receivers().filter(({ lastAnswer }) => lastAnswer.isKept)) {
        const sinceMs = keptAtMs.get(receiver) ?? nowMs;
        keptAtMs.set(receiver, sinceMs);
        if (nowMs - sinceMs >= KEEP_ANSWER_MS && keptAtMs.delete(receiver)) receiver.lastAnswer.send();
      }
      for (const { lastAnswer } of waiting) lastAnswer.keepWhenDue();
      return false;
    });
  }

  private isWorthServing(receiver: StoppableReceiver, nowMs: number, endMs: number): boolean {
    const { link, holdsSession, pattern } = receiver;
    const endsByMs = pattern.emptyCallEndsByMs(link.unsettledCount);
    if (holdsSession || endsByMs === null || (pattern.isBusy && needsLastMessage(receiver))) return false;
    const nearlyOutAtMs = endsByMs - GATHER_MS;
    const mayGetMessage = nowMs - pattern.servedAtMs < this.terms.graceMs;
    return nowMs < nearlyOutAtMs && (nearlyOutAtMs <= endMs || mayGetMessage);
  }

  private finishWork(isFinished: (receiver: StoppableReceiver) => boolean, endMs: number = this.deadlineMs): Steps {
    const isIdle = (): boolean => this.isSetUp() && this.client.transactions.openCount === 0;
    return this.until(endMs, () => isIdle() && this.receivers().every(isFinished));
  }

  /** A handler may need a kept answer before it settles on another link, so none is kept until its call times out. */
  private *catchLoopsBetweenCalls(): Steps {
    const isFinished = (receiver: StoppableReceiver): boolean => receiver.lastAnswer.isKept || holdsNothing(receiver);
    for (;;) {
      for (const { holdsSession, lastAnswer } of this.receivers()) if (!holdsSession) lastAnswer.keepWhenDue();
      const endMs = Math.min(this.deadlineMs, this.clock.nowMs() + RETRY_DELAY_MS);
      yield* this.finishWork(isFinished, endMs);
      if (endMs === this.deadlineMs || this.clock.nowMs() < endMs) return;
      this.client.receivers.sendLastAnswers();
    }
  }

  /**
   * The JavaScript SDK waits 60 seconds for an answer that a closed connection owes it, and 30 before any retry. After the
   * announcement it holds new calls back for its next connection, while those under way can still be answered.
   */
  private *announce(): Steps {
    const { clock, terms } = this;
    const { connection, receivers } = this.client;
    yield* this.catchLoopsBetweenCalls();
    yield* this.until(Math.min(this.deadlineMs, clock.nowMs() + GATHER_MS), () => {
      for (const receiver of this.receivers().filter(needsLastMessage)) receiver.fetchLastMessage();
      return (
        this.isSetUp() && this.receivers().every((receiver) => canReturnBy(receiver, clock.nowMs() + CALL_WAIT_MS))
      );
    });

    const lastEndMs = clock.nowMs() + CALL_WAIT_MS;
    const handledAtMs = clock.nowMs() + (this.receivers().some((each) => each.hasLastMessage) ? LAST_MESSAGE_MS : 0);
    for (const receiver of this.receivers()) receiver.sendLastMessage();
    connection.announceClose({ condition: Condition.connectionForced, description: terms.description });
    receivers.sendLastAnswers();
    const isAwaited = ({ pattern: { callEndsAtMs } }: StoppableReceiver): boolean =>
      callEndsAtMs !== null && callEndsAtMs <= lastEndMs && clock.nowMs() < callEndsAtMs + CALL_MARGIN_MS;
    yield* this.until(lastEndMs + CALL_MARGIN_MS, () => {
      receivers.refuseSessionWaits();
      // A call then returns no messages. A subscription would only fall silent, so it is left to hear of its lost lock.
      for (const { link, holdsSession, pattern } of this.receivers()) {
        if (holdsSession && pattern.hasDrained) link.close(null);
      }
      const isQuiet = connection.isAnnouncementAnswered && this.client.setUp.isQuiet;
      return isQuiet && clock.nowMs() >= handledAtMs && !this.receivers().some(isAwaited);
    });
    yield* this.until(this.deadlineMs, () => connection.isAnnouncementAnswered);
  }

  /**
   * The .NET SDK settles a message on its next connection, and gives back what it has prefetched if the link closes first.
   * A session's link must not: the receive that this ends would wait 60 seconds for a drain. It gets a moment to fall idle.
   */
  private *recallPrefetched(): Steps {
    const { clock, terms } = this;
    const { transport } = this.client.connection;
    const maySettleLater = ({ link, holdsSession }: StoppableReceiver): boolean =>
      !holdsSession && link.unsettledCount > 0;
    yield* this.until(Math.min(this.deadlineMs, clock.nowMs() + LETTING_GO_MS), () =>
      this.receivers().every((receiver) => !receiver.holdsSession && holdsNothing(receiver)),
    );
    do {
      transport.holdOutput(false);
      yield* this.finishWork((receiver) => maySettleLater(receiver) || holdsNothing(receiver));
      if (!this.receivers().some(maySettleLater)) return;
      // A settlement that starts while it reads the detach fails. So its handlers are left waiting for their answers.
      transport.holdOutput(true);
      yield* this.until(clock.nowMs() + HOLD_MS, () => false);
      yield* this.until(clock.nowMs() + EXCHANGE_MS, () => !transport.owesAnswers);
    } while (this.client.transactions.openCount > 0 && clock.nowMs() < this.deadlineMs && !this.client.isClosing);

    const links = this.receivers().flatMap((receiver) => (maySettleLater(receiver) ? receiver.link : []));
    for (const link of links)
      link.startDetaching({ condition: Condition.detachForced, description: terms.description });
    // The answers leave with the detaches. Nothing follows until the close, so it opens no new link here.
    transport.holdOutput(true);
    yield* this.until(clock.nowMs() + EXCHANGE_MS, () => links.every(({ isClosed }) => isClosed));
  }

  private *until(endMs: number, isDone: () => boolean): Steps {
    while (!this.client.isClosing && !isDone() && this.clock.nowMs() < endMs) yield;
  }

  private receivers(): StoppableReceiver[] {
    return [...this.client.receivers.open];
  }

  /** One that keeps opening links is caught while it waits for a send, when it is not about to open the next. */
  private isSetUp(): boolean {
    const { setUp, connection } = this.client;
    const keepsOpening = this.clock.nowMs() - this.stoppedAtMs >= SET_UP_MS;
    return setUp.isQuiet || (keepsOpening && setUp.isBetweenLinks && connection.transport.owesAnswers);
  }
}

function holdsNothing({ link, holdsSession, pattern }: StoppableReceiver): boolean {
  if (link.unsettledCount > 0 || link.isBackedUp) return false;
  // Messages that were deleted as they were prefetched have been read when the credit is whole again.
  const isPrefetching = link.sendsSettled && pattern.highestCredit > 1 && !pattern.hasDrained;
  if (isPrefetching) return link.room >= pattern.highestCredit;
  // The holder of a session has finished its work when it asks for more.
  return !holdsSession || link.room > 0;
}

/** Nothing but a message or its own timer ends a receive call of the JavaScript SDK without a retry. */
function needsLastMessage({ link, holdsSession, lastAnswer, pattern }: StoppableReceiver): boolean {
  return !holdsSession && !lastAnswer.isKept && (pattern.hasDrained || pattern.isQuickLoop || link.sendsSettled);
}

function canReturnBy(receiver: StoppableReceiver, timeMs: number): boolean {
  const { holdsSession, hasLastMessage, lastAnswer, pattern } = receiver;
  // Between two calls, the next may be on its way.
  if (pattern.callEndsAtMs === null) return lastAnswer.isKept;
  return holdsSession ? pattern.hasDrained : hasLastMessage || pattern.callEndsAtMs <= timeMs;
}
