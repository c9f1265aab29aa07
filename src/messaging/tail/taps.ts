import type { Exchanges, SubQueue } from "../../model/commands.ts";
import type { TapPage } from "../../model/tail.ts";
import type { Queue } from "../queue/queue.ts";
import { type Facts, Message } from "../storage/message.ts";
import { Tap, type TapRoom } from "./tap.ts";

/** The taps on one queue, subscription or topic. It exists only while there is one. */
export class Taps {
  readonly byHolder = new Map<string, Tap>();

  constructor(private nextSequence: number) {}

  /** Before the change is made, while the bytes of a message that goes can still be read. */
  replacing(before: Message | null, after: Message | null): void {
    if (after === null) for (const tap of this.byHolder.values()) tap.leaving(before as Message);
    else if (before === null ? this.isNew(after) : before.subQueue !== after.subQueue) this.arrived(after);
  }

  /** A topic's own message, which is stored only as its subscriptions' copies. */
  published(sequence: number, facts: Facts, bytes: Buffer): void {
    this.arrived(new Message(sequence, facts, { pack: 0, offset: 0, length: bytes.length, packBytes: 0 }), bytes);
  }

  private arrived(message: Message, bytes?: Buffer): void {
    this.nextSequence = Math.max(this.nextSequence, message.sequence + 1);
    for (const tap of this.byHolder.values()) if (tap.subQueue === message.subQueue) tap.arrived(message, bytes);
  }

  /** One that is put back has an old number. So may a new one that a transaction has scheduled. */
  private isNew({ sequence, state }: Message): boolean {
    return sequence >= this.nextSequence || state === "scheduled";
  }
}

export function openTap(queue: Queue, subQueue: SubQueue, holder: string, room: TapRoom): Tap {
  queue.taps ??= new Taps(queue.messages.nextSequence);
  const { byHolder } = queue.taps;
  const tap: Tap = new Tap(queue, subQueue, room, () => {
    // A gateway that has reconnected may have opened another before its old link is seen to close.
    if (byHolder.get(holder) === tap) byHolder.delete(holder);
    if (byHolder.size === 0 && queue.taps?.byHolder === byHolder) queue.taps = null;
  });
  byHolder.set(holder, tap);
  return tap;
}

export function readTap(queue: Queue, { holder, after }: Exchanges["readTap"]["request"]): TapPage | null {
  return queue.taps?.byHolder.get(holder)?.read(after) ?? null;
}
