import { randomId } from "../../base/runtime.ts";
import type { BrowsedMessage, SubQueue } from "../../model/commands.ts";
import { LIMITS } from "../../model/limits.ts";
import type { TapOverflow, TapPage, TapPosition } from "../../model/tail.ts";
import type { Consumer } from "../queue/delivery-queue.ts";
import type { Queue } from "../queue/queue.ts";
import type { Message } from "../storage/message.ts";
import { bytesInMemory, bytesOf, readableTogether, slicesOf } from "../storage/message-bytes.ts";

const ENTRY_BYTES = 256;
const PAGE_BYTES = 1024 * 1024;

/** The memory that all the taps of a broker share. */
export class TapRoom {
  constructor(public freeBytes = 64 * 1024 * 1024) {}
}

interface Arrived {
  readonly message: Message;
  /** Null if they were not in memory, or there was no room. */
  bytes: Buffer | null;
}

type Overflow = { -readonly [Field in keyof TapOverflow]: TapOverflow[Field] };

/**
 * Collects what enters one sub-queue, until one tail has read it. Nothing waits for it: as it fills it keeps first
 * copies of messages, then only their rows, and then only a count.
 */
export class Tap {
  private readonly id: string;
  private readonly openedAtSequence: number;
  private entries: Array<Arrived | Overflow> = [];
  /** How many entries came before the first that is kept. */
  private forgotten = 0;
  private readonly withoutBytes = new Map<number, Arrived>();
  /** The last entry, if it is an overflow that has not been read. */
  private overflow: Overflow | null = null;
  private heldBytes = 0;
  /** The first entries, which were in the last page and may be asked for again. */
  private unconfirmed = 0;
  private wasRead = false;
  private consumer: Consumer | null = null;

  constructor(
    private readonly queue: Queue,
    readonly subQueue: SubQueue,
    private readonly room: TapRoom,
    private readonly closed: () => void,
  ) {
    this.id = randomId(queue.context.host.random);
    this.openedAtSequence = queue.messages.nextSequence;
  }

  attach(consumer: Consumer): void {
    this.consumer = consumer;
  }

  detach(): void {
    this.forget(this.entries.length);
    this.closed();
  }

  /** A new tap speaks up at once, so that its tail learns of a move. */
  offer(): void {
    this.consumer?.served(!this.wasRead || this.entries.length > this.unconfirmed);
  }

  /** `bytes` are given for a message that is not stored here. */
  arrived(message: Message, bytes?: Buffer): void {
    if (this.overflow === null && this.hasRoom(ENTRY_BYTES, 1)) {
      const entry = { message, bytes: null };
      this.entries.push(entry);
      this.hold(ENTRY_BYTES);
      if (!this.copy(entry, message, bytes)) this.withoutBytes.set(message.sequence, entry);
    } else this.count(message);
    this.offer();
  }

  /** The last chance to copy it. Whoever is finishing it has usually brought its bytes into memory. */
  leaving(message: Message): void {
    const entry = this.withoutBytes.get(message.sequence);
    if (entry !== undefined && this.copy(entry, message)) this.withoutBytes.delete(message.sequence);
  }

  /** May throw NotReady. */
  read(after: TapPosition | null): TapPage {
    if (after?.tapId === this.id) this.forget(Math.max(0, after.count - this.forgotten));
    const arrivals = this.nextArrivals();
    const { messages: table, packSet } = this.queue;
    const stored = table.getAll(arrivals.flatMap(({ message, bytes }) => (bytes === null ? [message.sequence] : [])));
    const readable = readableTogether(stored, PAGE_BYTES);
    packSet.require(slicesOf(readable));
    const rows = new Map(readable.map((row) => [row.sequence, row]));
    const unread = stored[readable.length]?.sequence;
    const page = unread === undefined ? arrivals : arrivals.slice(0, arrivals.findIndex(hasSequence(unread)));
    const messages = page.flatMap(({ message, bytes }) => {
      const row = rows.get(message.sequence);
      const known = bytes ?? (row && bytesOf(packSet, row));
      return known === undefined ? [] : [this.shown(message, known)];
    });
    const next = this.entries[page.length];
    const overflow = next === undefined || "message" in next ? null : next;
    if (overflow === this.overflow) this.overflow = null;
    this.wasRead = true;
    this.unconfirmed = page.length + Number(overflow !== null);
    return {
      end: { tapId: this.id, count: this.forgotten + this.unconfirmed },
      openedAtSequence: this.openedAtSequence,
      messages,
      gone: page.length - messages.length,
      overflow,
      nextSequence:
        this.unconfirmed === this.entries.length
          ? table.nextSequence
          : Math.max(overflow?.untilSequence ?? 0, ...page.map(({ message }) => message.sequence + 1)),
    };
  }

  private nextArrivals(): Arrived[] {
    const arrivals: Arrived[] = [];
    let bytes = 0;
    for (const entry of this.entries) {
      if (!("message" in entry) || arrivals.length === LIMITS.messagesPerPeek || bytes >= PAGE_BYTES) break;
      arrivals.push(entry);
      bytes += entry.message.body.length;
    }
    return arrivals;
  }

  private shown(message: Message, bytes: Buffer): BrowsedMessage {
    const { state, deliveryCount, dueAtMs } = message;
    return {
      ...this.queue.read(message, null, bytes),
      state: state === "transferring" ? "active" : state,
      deliveryCount,
      lockHolder: null,
      dueAtMs: dueAtMs || null,
    };
  }

  private count({ sequence }: Message): void {
    if (this.overflow === null) {
      this.overflow = { count: 0, fromSequence: sequence, untilSequence: 0 };
      this.entries.push(this.overflow);
    }
    this.overflow.count++;
    this.overflow.untilSequence = Math.max(this.overflow.untilSequence, sequence + 1);
  }

  private copy(entry: Arrived, row: Message, given?: Buffer): boolean {
    const bytes = this.hasRoom(row.body.length, 0.75) && (given ?? bytesInMemory(this.queue.packSet, row));
    if (!bytes) return false;
    // The original is part of a pack or of a socket's buffer, all of which it would keep.
    entry.bytes = Buffer.from(bytes);
    this.hold(bytes.length);
    return true;
  }

  /** A tap holds no more than it leaves free, so a tail that has stopped reading starves no other. */
  private hasRoom(bytes: number, share: number): boolean {
    return this.heldBytes + bytes <= (this.room.freeBytes - bytes) * share;
  }

  private hold(bytes: number): void {
    this.heldBytes += bytes;
    this.room.freeBytes -= bytes;
  }

  private forget(count: number): void {
    for (const entry of this.entries.splice(0, count)) {
      this.forgotten++;
      if (!("message" in entry)) continue;
      this.hold(-ENTRY_BYTES - (entry.bytes?.length ?? 0));
      this.withoutBytes.delete(entry.message.sequence);
    }
    this.unconfirmed = 0;
  }
}

function hasSequence(sequence: number): (entry: Arrived) => boolean {
  return ({ message }) => message.sequence === sequence;
}
