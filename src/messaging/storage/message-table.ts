import type { SubQueue } from "../../model/commands.ts";
import type { Context } from "../context.ts";
import { type Message, STATUS_COUNT, type StoredState, statusOf } from "./message.ts";
import { readMessage, writeMessage } from "./message-fields.ts";
import type { Slice } from "./pack.ts";
import type { PackSet } from "./pack-set.ts";
import { Table, type TableFormat, type Totals } from "./table.ts";

/** These field names are part of the stored format. */
interface MessageTotals extends Totals {
  nextSequence: number;
  /** By status. */
  readonly counts: number[];
}

const ACTIVE = statusOf("main", "active");

const FORMAT: TableFormat<Message, MessageTotals, never> = {
  name: "messages",
  write: writeMessage,
  read: readMessage,
  summaryOf: (message) => message,
  newTotals: () => ({ bytes: 0, nextSequence: 1, counts: new Array<number>(STATUS_COUNT).fill(0) }),
};

/** The messages of one queue, subscription, outbox or fan-out, by sequence number. */
export class MessageTable extends Table<Message, MessageTotals> {
  constructor(
    owner: string,
    context: Context,
    private readonly packSet: PackSet,
  ) {
    super(owner, context, FORMAT);
  }

  get nextSequence(): number {
    return Math.max(this.totals.nextSequence, this.context.firstNumber);
  }

  get size(): number {
    return this.totals.counts.reduce((sum, count) => sum + count);
  }

  get activeCount(): number {
    return this.totals.counts[ACTIVE] as number;
  }

  count(subQueue: SubQueue, ...states: readonly StoredState[]): number {
    return states.reduce((sum, state) => sum + (this.totals.counts[statusOf(subQueue, state)] as number), 0);
  }

  /** Gives the first. */
  takeSequences(count: number): number {
    this.flushLater();
    this.totals.nextSequence = this.nextSequence + count;
    return this.totals.nextSequence - count;
  }

  /** Of the messages that have one of these tags, ascending. Fewer than the limit means that there are no more. */
  sequencesFrom(from: number, tags: number, limit: number): number[] {
    return this.searchKeys({ from, tags, limit }) as number[];
  }

  /** Those of them that exist, in the order asked. */
  getAll(sequences: readonly number[]): Message[] {
    return this.getEach(sequences).filter((message) => message !== undefined);
  }

  /** Adds, changes or removes a message. `before` must be its row as it now is. */
  replace(before: Message | null, after: Message | null): void {
    if (after !== null) this.account(after, 1);
    if (before !== null) this.account(before, -1);
    this.put(((after ?? before) as Message).sequence, after);
  }

  private account({ status, body, patches }: Message, sign: 1 | -1): void {
    (this.totals.counts[status] as number) += sign;
    this.use(body, sign);
    for (const patch of patches) this.use(patch, sign);
  }

  private use({ pack, length }: Slice, sign: 1 | -1): void {
    this.grow(sign * length);
    this.packSet.usage.use(pack, sign * length);
  }
}
