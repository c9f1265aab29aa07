/** The ways of holding a source's messages. Locks are renewed for as long as the target takes. */

import { type Arrived, ClientReceiver } from "../amqp/client/links.ts";
import { type AmqpValue, array, asDescribed, asText, long, uint, uuid } from "../amqp/codec/values.ts";
import { ACCEPTED, RELEASED } from "../amqp/delivery-state.ts";
import { type Received, readReceived } from "../message/resending.ts";
import { isRefusal, MESSAGE_NOT_FOUND, SESSION_IS_HELD, TIMEOUT } from "./refusals.ts";
import { entriesOf, messageOf, type RemoteQueue } from "./remote-queue.ts";
import type { Members } from "./requests.ts";

const SESSION_FILTER = "com.microsoft:session-filter";
const PEEK_LOCK = 1;
const RENEWALS_PER_LOCK = 3;
/** No more is asked for once this much has come. */
const MOST_TAKEN_BYTES = 8 * 1024 * 1024;
/** How long a receiver waits for a message, or for a session, before it looks whether it should go on. */
export const RECEIVE_WAIT_MS = 1_000;

export interface Locks {
  /** Gives those that the source has let go. It will offer the others again. */
  complete(messages: readonly Received[]): Promise<Received[]>;
}

/** A renewal that fails shows when the message is completed. */
function keepRenewing(queue: RemoteQueue, renew: () => Promise<unknown> | null): NodeJS.Timeout {
  return setInterval(() => renew()?.catch(() => {}), queue.lockDurationMs / RENEWALS_PER_LOCK);
}

function renewLocks(queue: RemoteQueue, tokens: readonly AmqpValue[]): Promise<unknown> | null {
  return tokens.length === 0 ? null : queue.call("renew-lock", { "lock-tokens": array("uuid", tokens) });
}

/** A delivery's tag is its lock token, with the first three groups reversed. */
function tokenOf({ tag }: Arrived): AmqpValue {
  const token = Buffer.from(tag);
  for (const [start, end] of [
    [0, 4],
    [4, 6],
    [6, 8],
  ])
    token.subarray(start, end).reverse();
  return uuid(token);
}

/** A receiver's link. In a session, it is the session's lock. */
export class Receiver implements Locks {
  sessionId: string | null = null;
  private readonly held = new Map<Received, Arrived>();
  private arrived: Arrived[] = [];
  private arrivedBytes = 0;
  private link!: ClientReceiver;
  private renewal: NodeJS.Timeout | undefined;

  private constructor(readonly queue: RemoteQueue) {}

  static open(queue: RemoteQueue): Promise<Receiver> {
    return new Receiver(queue).attach();
  }

  /** With no id, the next that has messages. Null if there is none, or if another client holds the one named. */
  static async acceptSession(queue: RemoteQueue, sessionId: string | null): Promise<Receiver | null> {
    try {
      return await new Receiver(queue).attach({ [SESSION_FILTER]: sessionId });
    } catch (error) {
      if (isRefusal(error, SESSION_IS_HELD) || (sessionId === null && isRefusal(error, TIMEOUT))) return null;
      throw error;
    }
  }

  /** Up to `count`, in order. It waits only for the first. */
  async take(count: number, waitMs: number): Promise<Received[]> {
    const { link } = this;
    if (this.arrived.length === 0) {
      link.setCredit(count);
      if (waitMs > 0) await link.session.until(() => this.arrived.length > 0, waitMs);
      link.drain();
      await link.session.until(() => !link.hasCredit);
    }
    const taken = this.arrived.map((delivery) => [readReceived(delivery.bytes), delivery] as const);
    this.arrived = [];
    this.arrivedBytes = 0;
    for (const [message, delivery] of taken) this.held.set(message, delivery);
    return taken.map(([message]) => message);
  }

  async complete(messages: readonly Received[]): Promise<Received[]> {
    const ids = messages.map((message) => (this.held.get(message) as Arrived).id);
    for (const message of messages) this.held.delete(message);
    const outcomes = await this.link.settle(ids, ACCEPTED);
    return messages.filter((_, position) => outcomes[position]?.kind === "accepted");
  }

  /** A request in the name of its session, if it has one. */
  call(operation: string, members: Members = {}): Promise<Map<string, AmqpValue>> {
    const session: Members = this.sessionId === null ? {} : { "session-id": this.sessionId };
    return this.queue.call(operation, { ...members, ...session }, { "associated-link-name": this.link.name });
  }

  async getState(): Promise<Buffer | null> {
    const state = (await this.call("get-session-state")).get("session-state");
    return Buffer.isBuffer(state) && state.length > 0 ? state : null;
  }

  async setState(state: Buffer | null): Promise<void> {
    await this.call("set-session-state", { "session-state": state });
  }

  /** What it still holds goes back with no delivery counted. */
  async close(): Promise<void> {
    clearInterval(this.renewal);
    if (this.sessionId === null)
      this.link.settleAtOnce(
        this.unsettled().map(({ id }) => id),
        RELEASED,
      );
    await this.link.session.close();
  }

  private unsettled(): Arrived[] {
    return [...this.held.values(), ...this.arrived];
  }

  private async attach(filters?: Members): Promise<this> {
    const { server, path } = this.queue;
    const properties = filters?.[SESSION_FILTER] === null ? { [TIMEOUT]: uint(RECEIVE_WAIT_MS) } : undefined;
    this.link = await server.backoff.whileBusy(async () => {
      const session = (await server.signIn()).connection.beginSession();
      return new ClientReceiver(session, { address: path, filters, properties }, (each) => this.keep(each)).ready();
    });
    const granted = this.link.filters.get(SESSION_FILTER);
    if (filters !== undefined) this.sessionId = asText(asDescribed(granted)?.value ?? granted) ?? "";
    this.renewal = keepRenewing(this.queue, () =>
      filters === undefined ? renewLocks(this.queue, this.unsettled().map(tokenOf)) : this.call("renew-session-lock"),
    );
    return this;
  }

  private keep(delivery: Arrived): void {
    this.arrived.push(delivery);
    this.arrivedBytes += delivery.bytes.length;
    if (this.arrivedBytes >= MOST_TAKEN_BYTES && this.link.hasCredit) this.link.setCredit(0);
  }
}

/** Deferred messages, which are locked and settled by requests. In a session, its receiver makes those. */
export class DeferredLocks implements Locks {
  private readonly held = new Map<Received, AmqpValue>();
  private readonly renewal: NodeJS.Timeout;
  private readonly caller: Pick<Receiver, "call">;

  constructor(queue: RemoteQueue, session: Receiver | null) {
    this.caller = session ?? { call: (operation, members = {}) => queue.call(operation, members) };
    this.renewal = keepRenewing(queue, () => renewLocks(queue, session === null ? [...this.held.values()] : []));
  }

  /** Those that are locked, gone or expired are left out. One of them fails a whole request, which is then halved. */
  async take(numbers: readonly bigint[]): Promise<Received[]> {
    try {
      const asked = { "sequence-numbers": array("long", numbers.map(long)), "receiver-settle-mode": uint(PEEK_LOCK) };
      return entriesOf(await this.caller.call("receive-by-sequence-number", asked)).map((entry) => {
        const message = messageOf(entry);
        this.held.set(message, entry.get("lock-token") ?? null);
        return message;
      });
    } catch (error) {
      if (!isRefusal(error, MESSAGE_NOT_FOUND)) throw error;
      const half = numbers.length >> 1;
      return half === 0
        ? []
        : [...(await this.take(numbers.slice(0, half))), ...(await this.take(numbers.slice(half)))];
    }
  }

  async complete(messages: readonly Received[]): Promise<Received[]> {
    return (await this.settle(messages, "completed")) ? [...messages] : [];
  }

  /** To abandon what it still holds could make dead letters of them. */
  async close(): Promise<void> {
    clearInterval(this.renewal);
    if (this.held.size > 0) await this.settle([...this.held.keys()], "defered");
  }

  private settle(messages: readonly Received[], status: string): Promise<boolean> {
    const tokens = messages.map((message) => this.held.get(message) ?? null);
    for (const message of messages) this.held.delete(message);
    return this.caller
      .call("update-disposition", { "lock-tokens": array("uuid", tokens), "disposition-status": status })
      .then(
        () => true,
        () => false,
      );
  }
}
