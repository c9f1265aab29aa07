import {
  type AmqpValue,
  array,
  asItems,
  asMembers,
  asText,
  int,
  long,
  stringMap,
  timestamp,
} from "../amqp/codec/values.ts";
import { type Received, readReceived } from "../message/resending.ts";
import { LIMITS } from "../model/limits.ts";
import { isRefusal, MESSAGE_NOT_FOUND } from "./refusals.ts";
import type { RemoteServer } from "./remote-server.ts";
import { type Members, RequestLinks } from "./requests.ts";

const SESSIONS_PER_PAGE = 100;

/** A queue, subscription, dead-letter queue or topic, and the requests that Azure takes for it. */
export class RemoteQueue {
  private links: RequestLinks | null = null;

  constructor(
    readonly server: RemoteServer,
    readonly path: string,
    readonly lockDurationMs: number,
  ) {}

  /** One of Microsoft's operations, asked again for as long as the server is busy. */
  call(operation: string, members: Members, properties: Members = {}): Promise<Map<string, AmqpValue>> {
    return this.server.backoff.whileBusy(() => this.request(`com.microsoft:${operation}`, members, properties));
  }

  async request(operation: string, members: Members, properties: Members = {}): Promise<Map<string, AmqpValue>> {
    const { connection } = await this.server.signIn();
    if (this.links === null || this.links.hasEnded)
      this.links = new RequestLinks(connection, `${this.path}/$management`);
    return this.links.request({ operation, ...properties }, stringMap(members));
  }

  /** All its messages, whatever their state, a page at a time. */
  async *peek(): AsyncGenerator<Received[]> {
    for (let from = 0n; ; ) {
      const asked = { "from-sequence-number": long(from), "message-count": int(LIMITS.messagesPerPeek) };
      const page = entriesOf(await this.call("peek-message", asked)).map(messageOf);
      if (page.length === 0) return;
      yield page;
      for (const { sequenceNumber } of page) if (sequenceNumber >= from) from = sequenceNumber + 1n;
    }
  }

  /** Gives those that were found. One that has gone may fail the whole request, and they are then asked for in turn. */
  async cancelScheduled(numbers: readonly bigint[]): Promise<bigint[]> {
    const asked = { "sequence-numbers": array("long", numbers.map(long)) };
    try {
      await this.server.backoff.whileInterrupted(() => this.call("cancel-scheduled-message", asked));
      return [...numbers];
    } catch (error) {
      if (!isRefusal(error, MESSAGE_NOT_FOUND)) throw error;
      const found: bigint[] = [];
      for (const number of numbers.length > 1 ? numbers : []) found.push(...(await this.cancelScheduled([number])));
      return found;
    }
  }

  /** All at once, because to clear a state would move the pages that follow. */
  async sessionsWithStateSince(sinceMs: number): Promise<string[]> {
    const ids: string[] = [];
    for (;;) {
      const asked = { "last-updated-time": timestamp(sinceMs), skip: int(ids.length), top: int(SESSIONS_PER_PAGE) };
      const page = asItems((await this.call("get-message-sessions", asked)).get("sessions-ids")) ?? [];
      ids.push(...page.map((id) => asText(id) ?? ""));
      if (page.length < SESSIONS_PER_PAGE) return ids;
    }
  }

  async close(): Promise<void> {
    await this.links?.close();
  }
}

export function entriesOf(reply: ReadonlyMap<string, AmqpValue>): Array<Map<string, AmqpValue>> {
  return (asItems(reply.get("messages")) ?? []).map(asMembers);
}

export function messageOf(entry: ReadonlyMap<string, AmqpValue>): Received {
  const bytes = entry.get("message");
  if (!Buffer.isBuffer(bytes)) throw new Error("The server's reply lacks a message.");
  return readReceived(bytes);
}
