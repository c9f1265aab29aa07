import type { LinkRequest } from "../../amqp/attach.ts";
import { asInteger, long } from "../../amqp/codec/values.ts";
import type { ErrorCondition } from "../../amqp/errors.ts";
import type { OutgoingHandler, OutgoingLink } from "../../amqp/outgoing-link.ts";
import type { Receiver, ReceiverListener, ReceiverOptions } from "../../entity-client/index.ts";
import { ticksOf } from "../../message/index.ts";
import type { SessionLock, StoredMessage } from "../../model/commands.ts";
import { type Refusal, RefusalError } from "../../model/errors.ts";
import { holderOn } from "../../model/holders.ts";
import { excerpt } from "../../model/names.ts";
import type { Located } from "../../model/partitioning.ts";
import type { Address } from "../../model/paths.ts";
import { identifierOf } from "./connection-summary.ts";
import type { ClientContext } from "./context.ts";
import { ENTITY_DELETED, NO_SESSION, toAmqpRefusal } from "./errors.ts";
import { LastAnswer } from "./last-answer.ts";
import { linkProperty, sessionFilterInForce, sessionFilterOf, sourceTermsOf } from "./link-terms.ts";
import { type DeliveryOrigin, LockedDelivery } from "./locked-delivery.ts";
import { ReceivePattern } from "./receive-pattern.ts";
import type { StoppableReceiver } from "./receivers.ts";

const LOCKED_UNTIL = "com.microsoft:locked-until-utc";
const TIMEOUT = "com.microsoft:timeout";
const DEFAULT_SESSION_WAIT_MS = 60_000;
/**
 * A settlement that crosses our detach is never answered, and the JavaScript SDK then waits a whole minute for it. And
 * a receiver that waits for as long as its session's lock lasts finds its link still open on Azure.
 */
const DETACH_GRACE_MS = 1_000;
/**
 * How long a link whose session lock is lost stays open for a client that is not asking for messages. Its settlements
 * and renewals are refused meanwhile. If the link ends while a handler is at work, the session processor of .NET's 7.21
 * never learns that the lock is lost, and that one of its calls takes no session again.
 */
const LOST_SESSION_LINGER_MS = 15 * 60_000;

/** The attach of a session receiver is withheld until it has a session. */
export async function attachReceiver(
  client: ClientContext,
  link: OutgoingLink,
  address: Address,
  request: LinkRequest,
): Promise<void> {
  const { entities, runtime } = client.front;
  const namespace = client.access.guard(link, address, "Listen");
  const filter = sessionFilterOf(request);
  const terms = sourceTermsOf(request);
  const name = identifierOf(link.attach, request) ?? link.attach.name;
  const holder = holderOn(client.id, `${excerpt(name)} at ${client.remoteAddress}`);
  const waitMs = filter?.sessionId === null ? linkProperty(request, TIMEOUT, asInteger) : null;
  const deadlineMs = runtime.steadyClock.nowMs() + (waitMs ?? DEFAULT_SESSION_WAIT_MS);
  const source = await entities.openSource(namespace, address, filter !== null);
  if (request.capabilities.includes("topic") && source.definition.kind === "queue") {
    const message = `The source's capability is 'topic', but '${address.path}' is a queue, whose receivers compete.`;
    throw new RefusalError("notAllowed", message);
  }

  const origin = { client, link, source, path: address.path, lastAnswer: new LastAnswer() };
  const mode = link.sendsSettled ? "receiveAndDelete" : "peekLock";
  if (filter === null) {
    link.accept(new ReceiverLink(origin, { mode, holder, session: null }), { source: terms });
    return;
  }
  const session = await acceptSession(origin, filter.sessionId, holder, deadlineMs);
  if (session === null) return;
  const handler = new ReceiverLink(origin, { mode, holder, session });
  link.onClose(client.heldSessions.hold(address.path, link.attach.name, session));
  link.accept(handler, {
    source: { ...terms, ...sessionFilterInForce(filter, session.sessionId) },
    properties: { [LOCKED_UNTIL]: long(ticksOf(session.lockedUntilMs)) },
  });
}

/** Null if the link has closed instead. */
async function acceptSession(
  { client, link, source }: DeliveryOrigin,
  sessionId: string | null,
  holder: string,
  deadlineMs: number,
): Promise<Located<SessionLock> | null> {
  const { steadyClock } = client.front.runtime;
  const remainingMs = (): number => Math.max(0, deadlineMs - steadyClock.nowMs());
  const unwanted = new AbortController();
  link.onClose(() => unwanted.abort());
  const forget = sessionId === null ? client.receivers.addSessionWait(link, () => unwanted.abort()) : null;
  try {
    const { signal } = unwanted;
    const session = await source.sessions.accept({ sessionId, holder, timeoutMs: remainingMs(), signal });
    forget?.();
    return session;
  } catch (error) {
    // Session processors wait in vain all day, which is not worth a line in the log.
    if (sessionId === null && error instanceof RefusalError && error.kind === "timeout")
      link.close(toAmqpRefusal(error));
    if (link.isClosed) return null;
    if (!unwanted.signal.aborted) throw error;
    // The connection is about to close. Refused now, the client would only ask here again.
    const timer = steadyClock.after(remainingMs(), () => link.close(NO_SESSION));
    link.onClose(() => timer.cancel());
    return null;
  }
}

interface Ending {
  readonly error: ErrorCondition;
  isGraceOver: boolean;
  waitsForCredit: boolean;
}

/** A client's receiver: link credit goes to the entity, and messages come back. */
class ReceiverLink implements OutgoingHandler, ReceiverListener, StoppableReceiver {
  readonly link: OutgoingLink;
  readonly holdsSession: boolean;
  readonly pattern: ReceivePattern;
  readonly lastAnswer: LastAnswer;
  lockedSessionId: string | null;
  private readonly receiver: Receiver;
  private wantsLastMessage = false;
  private lastMessage: LockedDelivery | null = null;
  /** The receiver has ended, and the link will follow. */
  private ending: Ending | null = null;

  constructor(
    private readonly origin: DeliveryOrigin,
    options: ReceiverOptions,
  ) {
    const { link, client, source } = origin;
    this.link = link;
    this.lastAnswer = origin.lastAnswer;
    this.holdsSession = options.session !== null;
    this.lockedSessionId = options.session?.sessionId ?? null;
    this.pattern = new ReceivePattern(client.front.runtime.steadyClock);
    this.receiver = source.receive(options, this);
    client.receivers.add(this);
    link.onClose(() => {
      this.lastMessage?.undelivered();
      this.receiver.close();
    });
  }

  get hasLastMessage(): boolean {
    return this.lastMessage !== null;
  }

  fetchLastMessage(): void {
    this.wantsLastMessage = true;
    this.roomChanged();
  }

  sendLastMessage(): void {
    const delivery = this.lastMessage;
    this.wantsLastMessage = false;
    this.lastMessage = null;
    if (delivery !== null) this.send(delivery);
    this.roomChanged();
  }

  message(message: StoredMessage, fragment: number): void {
    const delivery = new LockedDelivery(this.origin, message, fragment);
    if (this.wantsLastMessage) this.lastMessage = delivery;
    else this.send(delivery);
  }

  ended(reason: Refusal): void {
    const { link, client, path } = this.origin;
    this.lockedSessionId = null;
    const error = reason.kind === "entityNotFound" ? ENTITY_DELETED : client.log.refused("receive", path, reason);
    if (link.unsettledCount === 0 && !link.isBackedUp && reason.kind !== "sessionLockLost") {
      link.close(error);
      return;
    }
    const ending = { error, isGraceOver: false, waitsForCredit: reason.kind === "sessionLockLost" && link.room === 0 };
    this.ending = ending;
    link.finishDrain();
    const { steadyClock } = client.front.runtime;
    const grace = steadyClock.after(DETACH_GRACE_MS, () => {
      ending.isGraceOver = true;
      this.closeIfDue(ending);
    });
    const linger = steadyClock.after(LOST_SESSION_LINGER_MS, () => link.close(error));
    link.onClose(() => {
      grace.cancel();
      linger.cancel();
    });
  }

  roomChanged(): void {
    const { link, client } = this.origin;
    // A session's messages cannot be given back singly without losing their order.
    if (!this.holdsSession) for (const delivery of link.takeSurplus()) delivery.undelivered();
    this.pattern.creditChanged(link.room, link.unsettledCount);
    const lastCredit = this.wantsLastMessage && this.lastMessage === null ? Math.min(1, link.room) : 0;
    this.receiver.setCredit(client.receivers.areStopped ? lastCredit : link.room);
    if (link.isBackedUp) this.receiver.pause();
    else this.receiver.resume();
    if (this.ending !== null) this.closeIfDue(this.ending);
  }

  drain(): void {
    if (this.wantsLastMessage) this.sendLastMessage();
    this.pattern.drained();
    if (this.ending !== null) this.origin.link.finishDrain();
    this.receiver.drain(() => {
      this.origin.link.finishDrain();
      this.roomChanged();
    });
  }

  private send(delivery: LockedDelivery): void {
    const { link } = this;
    link.send(delivery);
    this.pattern.delivered(link.room);
    if (link.isBackedUp) this.receiver.pause();
  }

  private closeIfDue(ending: Ending): void {
    const { link } = this.origin;
    if (link.room > 0) ending.waitsForCredit = false;
    if (ending.isGraceOver && !ending.waitsForCredit) link.close(ending.error);
  }
}
