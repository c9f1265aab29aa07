import type { LinkProperties } from "../../amqp/attach.ts";
import { type AmqpValue, asDescribed, asInteger, asText, long } from "../../amqp/codec/values.ts";
import type { Acceptance } from "../../amqp/link.ts";
import type { OutgoingHandler, OutgoingLink } from "../../amqp/outgoing-link.ts";
import type { SessionLock, StoredMessage } from "../../model/commands.ts";
import { type Refusal, RefusalError } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import { ticksOf } from "../../model/message/index.ts";
import { excerpt } from "../../model/names.ts";
import type { Address } from "../../model/paths.ts";
import type { Located, Receiver, ReceiverListener, ReceiverOptions } from "../entities/index.ts";
import type { ClientContext } from "./context.ts";
import { ENTITY_DELETED, toAmqpRefusal } from "./errors.ts";
import { type DeliveryOrigin, LockedDelivery } from "./locked-delivery.ts";

const SESSION_FILTER = "com.microsoft:session-filter";
const SHARED_SESSION_DESCRIPTOR = 0x13_7000_000e;
const LOCKED_UNTIL = "com.microsoft:locked-until-utc";
const RECEIVER_NAME = "com.microsoft:receiver-name";
const TIMEOUT = "com.microsoft:timeout";
const DEFAULT_SESSION_WAIT_MS = 60_000;
/** A settlement that crosses our detach is never answered, and the JavaScript SDK then waits a whole minute for it. */
const SETTLEMENT_GRACE_MS = 1_000;

interface SessionFilter {
  /** Null asks for the next session that is free. */
  readonly sessionId: string | null;
  /** The Go SDK describes its filter, and needs the answer described too. The others need it bare. */
  readonly descriptor: AmqpValue;
}

/** The attach of a session receiver is withheld until it has a session. */
export async function attachReceiver(
  client: ClientContext,
  link: OutgoingLink,
  address: Address,
  properties: LinkProperties,
): Promise<void> {
  const { entities, runtime } = client.front;
  const namespace = client.access.guard(link, address, "Listen");
  const filter = sessionFilterOf(link);
  const name = asText(properties.get(RECEIVER_NAME)) ?? link.attach.target?.address ?? link.attach.name;
  const holder = `${excerpt(name)} at ${client.remoteAddress}`;
  const deadlineMs = runtime.steadyClock.nowMs() + (asInteger(properties.get(TIMEOUT)) ?? DEFAULT_SESSION_WAIT_MS);
  const source = await entities.openSource(namespace, address, filter !== null);

  const origin = { client, link, source, path: address.path };
  const mode = link.sendsSettled ? "receiveAndDelete" : "peekLock";
  if (filter === null) {
    link.accept(new ReceiverLink(origin, { mode, holder, session: null }), {});
    return;
  }
  const session = await acceptSession(origin, filter.sessionId, holder, deadlineMs);
  if (session === null) return;
  const handler = new ReceiverLink(origin, { mode, holder, session });
  link.onClose(client.heldSessions.hold(address.path, link.attach.name, session));
  link.accept(handler, sessionAcceptance(filter, session));
}

function sessionFilterOf(link: OutgoingLink): SessionFilter | null {
  const filters = link.attach.source?.filters() ?? new Map<string, AmqpValue>();
  if ([...filters.values()].some((value) => asInteger(asDescribed(value)?.descriptor) === SHARED_SESSION_DESCRIPTOR)) {
    throw new RefusalError("notImplemented", "A session can be locked only exclusively.");
  }
  const filter = filters.get(SESSION_FILTER);
  if (filter === undefined) return null;
  const { descriptor, value } = asDescribed(filter) ?? { descriptor: null, value: filter };
  const sessionId = asText(value);
  if (value !== null && (sessionId === null || sessionId.length > LIMITS.identifierLength)) {
    throw new RefusalError("badArgument", `A session id is a string of at most ${LIMITS.identifierLength} characters.`);
  }
  return { sessionId, descriptor };
}

/** Null if the link has closed instead. */
async function acceptSession(
  { client, link, source }: DeliveryOrigin,
  sessionId: string | null,
  holder: string,
  deadlineMs: number,
): Promise<Located<SessionLock> | null> {
  const detached = new AbortController();
  link.onClose(() => detached.abort());
  const timeoutMs = Math.max(0, deadlineMs - client.front.runtime.steadyClock.nowMs());
  try {
    return await source.sessions.accept({ sessionId, holder, timeoutMs, signal: detached.signal });
  } catch (error) {
    // Session processors wait in vain all day, which is not worth a line in the log.
    if (sessionId === null && error instanceof RefusalError && error.kind === "timeout")
      link.close(toAmqpRefusal(error));
    if (link.isClosed) return null;
    throw error;
  }
}

function sessionAcceptance({ descriptor }: SessionFilter, { sessionId, lockedUntilMs }: SessionLock): Acceptance {
  return {
    filters: {
      [SESSION_FILTER]: descriptor === null ? sessionId : { type: "described", descriptor, value: sessionId },
    },
    properties: { [LOCKED_UNTIL]: long(ticksOf(lockedUntilMs)) },
  };
}

/** A client's receiver: link credit goes to the entity, and messages come back. */
class ReceiverLink implements OutgoingHandler, ReceiverListener {
  private readonly receiver: Receiver;
  /** A session's messages cannot be given back singly without losing their order. */
  private readonly mayReturnSurplus: boolean;
  private hasEnded = false;

  constructor(
    private readonly origin: DeliveryOrigin,
    options: ReceiverOptions,
  ) {
    this.receiver = origin.source.receive(options, this);
    this.mayReturnSurplus = options.session === null;
    origin.link.onClose(() => this.receiver.close());
  }

  message(message: StoredMessage, fragment: number): void {
    const { link, client } = this.origin;
    link.send(new LockedDelivery(this.origin, message, fragment));
    if (link.isBackedUp || client.isClosing) this.receiver.pause();
  }

  ended(reason: Refusal): void {
    const { link, client, path } = this.origin;
    const error = reason.kind === "entityNotFound" ? ENTITY_DELETED : client.log.refused("receive", path, reason);
    if (link.unsettledCount === 0 && !link.isBackedUp) {
      link.close(error);
      return;
    }
    this.hasEnded = true;
    link.finishDrain();
    const grace = client.front.runtime.steadyClock.after(SETTLEMENT_GRACE_MS, () => link.close(error));
    link.onClose(() => grace.cancel());
  }

  roomChanged(): void {
    const { link, client } = this.origin;
    if (this.mayReturnSurplus) for (const delivery of link.takeSurplus()) delivery.undelivered();
    this.receiver.setCredit(link.room);
    if (link.isBackedUp || client.isClosing) this.receiver.pause();
    else this.receiver.resume();
  }

  drain(): void {
    if (this.hasEnded) this.origin.link.finishDrain();
    this.receiver.drain(() => {
      this.origin.link.finishDrain();
      this.roomChanged();
    });
  }
}
