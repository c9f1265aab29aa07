import type { BridgedBatch, BridgedMessage } from "../../model/bridging.ts";
import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import type { LoadedRecords } from "../storage/records.ts";
import { tagged } from "../storage/summary.ts";
import { Table, type TableFormat, type Totals } from "../storage/table.ts";

/** How long a bridge may stay down and still double nothing. */
const UNCONFIRMED_MS = 30 * 86_400_000;
/** The source no longer has the message, but a request of a bridge that was killed may still be on its way. */
const CONFIRMED_MS = 15 * 60_000;
const SWEEP_INTERVAL_MS = 10_000;
const TAGS = 1;

/**
 * Either a receipt; or how many copies of a schedule key are here while the source still has them; or how many of
 * those have since fallen due at the source and been offered to one queue.
 */
interface Row {
  readonly key: string;
  readonly untilMs: number;
  /** In a receipt, 1 while `countedIn` counts it. */
  readonly count: number;
  /** Of a scheduled message's receipt: the row of its schedule key. */
  readonly countedIn: string;
  /** Of a scheduled message's receipt: the attempt to cancel it, while that can still be recalled. */
  readonly witness: string;
}

const FORMAT: TableFormat<Row, Totals, never> = {
  name: "receipts",
  newTotals: () => ({ bytes: 0 }),
  write: ({ untilMs, count, countedIn, witness }, fields) => {
    fields.number(untilMs);
    fields.number(count);
    fields.text(countedIn);
    fields.text(witness);
  },
  read: (fields, key) => ({
    key: key as string,
    untilMs: fields.number(),
    count: fields.number(),
    countedIn: fields.text(),
    witness: fields.text(),
  }),
  summaryOf: ({ untilMs }) => ({ ...tagged(TAGS), expiryMs: untilMs }),
};

export interface ReceiptPlan {
  /** For each message, whether this is the first time that it comes. */
  readonly areNew: readonly boolean[];
  /** Never waits. */
  write(): void;
}

/** Which messages a bridge has put into this fragment. Written in their commit, it lets a bridge be killed and double none. */
export class Receipts {
  private readonly table: Table<Row>;
  private readonly sweep: Job;

  constructor(private readonly context: Context) {
    this.table = new Table("", context, FORMAT);
    this.sweep = new Job(context.host, () => this.forgetSome());
  }

  load(records: LoadedRecords): void {
    this.table.load(records);
    this.sweep.at(this.table.summary.expiryMs);
  }

  /** Receipts of other fragments are passed over. */
  plan(queueId: string, { messages, confirmed, recalled, witness }: BridgedBatch): ReceiptPlan {
    const { table } = this;
    const nowMs = this.context.host.nowMs();
    const changed = new Map<string, Row>();
    const rowAt = (key: string): Row | undefined => changed.get(key) ?? table.get(key);
    const countAt = (key: string): number => rowAt(key)?.count ?? 0;
    const set = (key: string, fields: Partial<Row>, keptMs = UNCONFIRMED_MS): void =>
      void changed.set(key, { count: 0, countedIn: "", witness: "", ...fields, key, untilMs: nowMs + keptMs });
    const add = (key: string, step: number): void => set(key, { count: Math.max(0, countAt(key) + step) });
    const keysOf = ({ receipt, scheduleKey, forwardedTo }: BridgedMessage): [string, string?, string?] =>
      scheduleKey === null
        ? [`r${receipt}`]
        : [`r${receipt}`, `s${scheduleKey}`, `s${scheduleKey}/${forwardedTo ?? queueId}`];
    const rowsOf = (receipts: readonly string[]): Row[] =>
      table.getEach([...new Set(receipts)].map((receipt) => `r${receipt}`)).filter((row) => row !== undefined);

    table.require(messages.flatMap(keysOf).filter((key) => key !== undefined));
    const settled = rowsOf(confirmed);
    const reopened = rowsOf(recalled).filter((row) => row.witness === witness && row.countedIn !== "");
    table.require([...settled, ...reopened].flatMap((row) => row.countedIn || []));
    for (const { key, count, countedIn } of settled) {
      if (count > 0) add(countedIn, -1);
      set(key, { countedIn, witness: witness ?? "" }, witness === null ? CONFIRMED_MS : UNCONFIRMED_MS);
    }
    for (const { key, countedIn } of reopened) {
      add(countedIn, 1);
      set(key, { count: 1, countedIn });
    }

    const areNew = messages.map((message) => {
      const [own, copied = "", fallenDue = ""] = keysOf(message);
      if (rowAt(own) !== undefined) return false;
      const isCopy = copied !== "" && message.state === "scheduled";
      const hasCopy = copied !== "" && !isCopy && countAt(fallenDue) < countAt(copied);
      if (message.forwardedTo !== null && !hasCopy) return true;
      set(own, isCopy ? { count: 1, countedIn: copied } : {});
      if (isCopy || hasCopy) add(isCopy ? copied : fallenDue, 1);
      return !hasCopy;
    });

    const write = (): void => {
      for (const row of changed.values()) {
        table.put(row.key, row);
        this.sweep.at(row.untilMs);
      }
    };
    return { areNew, write };
  }

  private forgetSome(): boolean {
    const { host, budget } = this.context;
    const expired = this.table.search({ from: "", tags: TAGS, expiredByMs: host.nowMs(), limit: budget.batch });
    for (const { key } of expired) this.table.put(key, null);
    if (expired.length === budget.batch) return true;
    this.sweep.at(Math.max(this.table.summary.expiryMs, host.nowMs() + SWEEP_INTERVAL_MS));
    return false;
  }
}
