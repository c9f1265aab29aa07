import type { BridgedMessage } from "../../model/bridging.ts";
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
  /** In a receipt, 1 if its message came as a scheduled one. */
  readonly count: number;
  /** Of a scheduled message's receipt, until it is confirmed: the row that counts it. */
  readonly countedIn: string;
}

const FORMAT: TableFormat<Row, Totals, never> = {
  name: "receipts",
  newTotals: () => ({ bytes: 0 }),
  write: ({ untilMs, count, countedIn }, fields) => {
    fields.number(untilMs);
    fields.number(count);
    fields.text(countedIn);
  },
  read: (fields, key) => ({
    key: key as string,
    untilMs: fields.number(),
    count: fields.number(),
    countedIn: fields.text(),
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

  /** `confirmed` are receipts of messages that the source lets go. Those of other fragments are passed over. */
  plan(queueId: string, messages: readonly BridgedMessage[], confirmed: readonly string[]): ReceiptPlan {
    const { table } = this;
    const nowMs = this.context.host.nowMs();
    const changed = new Map<string, Row>();
    const rowAt = (key: string): Row | undefined => changed.get(key) ?? table.get(key);
    const countAt = (key: string): number => rowAt(key)?.count ?? 0;
    const set = (key: string, count: number, countedIn = "", keptMs = UNCONFIRMED_MS): void =>
      void changed.set(key, { key, count, countedIn, untilMs: nowMs + keptMs });
    const keysOf = ({ receipt, scheduleKey }: BridgedMessage): [own: string, copied?: string, fallenDue?: string] =>
      scheduleKey === null ? [`r${receipt}`] : [`r${receipt}`, `s${scheduleKey}`, `s${scheduleKey}/${queueId}`];

    table.require(messages.flatMap(keysOf).filter((key) => key !== undefined));
    const settled = table.getEach([...new Set(confirmed)].map((receipt) => `r${receipt}`));
    table.require(settled.flatMap((row) => row?.countedIn || []));
    for (const row of settled) {
      if (row === undefined) continue;
      if (row.countedIn !== "") set(row.countedIn, Math.max(0, countAt(row.countedIn) - 1));
      // A scheduled message is confirmed before it is cancelled, so it may yet be offered again.
      set(row.key, row.count, "", row.count > 0 ? UNCONFIRMED_MS : CONFIRMED_MS);
    }

    const areNew = messages.map((message) => {
      const [own, copied, fallenDue] = keysOf(message);
      if (rowAt(own) !== undefined) return false;
      const isScheduled = message.state === "scheduled";
      set(own, Number(isScheduled), isScheduled ? copied : "");
      if (copied === undefined || fallenDue === undefined) return true;
      if (isScheduled) set(copied, countAt(copied) + 1);
      if (isScheduled || countAt(fallenDue) >= countAt(copied)) return true;
      set(fallenDue, countAt(fallenDue) + 1);
      return false;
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
