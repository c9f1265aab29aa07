import type { Context } from "../context.ts";
import type { Message } from "../storage/message.ts";
import { slicesOf } from "../storage/message-bytes.ts";
import { readMessage, writeMessage } from "../storage/message-fields.ts";
import type { PackUsage } from "../storage/pack-usage.ts";
import { tagged } from "../storage/summary.ts";
import { Table, type TableFormat, type Totals } from "../storage/table.ts";

export interface Arrived {
  readonly number: number;
  /** As it was then. */
  readonly message: Message;
}

/** These field names are part of the stored format. */
interface LogTotals extends Totals {
  nextNumber: number;
  /** Unlike `bytes`, they count toward no quota. */
  keptBytes: number;
  holders: string[];
}

const ROW = tagged(1);

const FORMAT: Omit<TableFormat<Arrived, LogTotals, never>, "name"> = {
  newTotals: () => ({ bytes: 0, nextNumber: 0, keptBytes: 0, holders: [] }),
  write: ({ message }, fields) => {
    fields.number(message.sequence);
    writeMessage(message, fields);
  },
  read: (fields, number) => ({ number: number as number, message: readMessage(fields, fields.number()) }),
  summaryOf: () => ROW,
};

/** Arrivals, numbered without gaps, so a row that is lacking was missed. Each keeps its packs, as history does. */
export class ArrivalLog extends Table<Arrived, LogTotals> {
  constructor(
    queueId: string,
    name: string,
    context: Context,
    private readonly usage: PackUsage,
  ) {
    super(queueId, context, { ...FORMAT, name });
  }

  append(message: Message): void {
    const number = this.totals.nextNumber++;
    this.keep(message, 1);
    this.put(number, { number, message });
  }

  drop({ number, message }: Arrived): void {
    this.keep(message, -1);
    this.put(number, null);
  }

  /** Fewer than the limit means that there are no more. */
  between(from: number, before: number | undefined, limit: number): Arrived[] {
    return this.search({ from, before, tags: ROW.tags, limit });
  }

  storeHolders(holders: Iterable<string>): void {
    this.totals.holders = [...holders];
    this.flushLater();
  }

  private keep(message: Message, sign: 1 | -1): void {
    for (const { pack, length } of slicesOf([message])) {
      this.usage.keep(pack, sign * length);
      this.totals.keptBytes += sign * length;
    }
  }
}
