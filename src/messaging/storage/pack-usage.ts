import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import type { Key } from "./cells.ts";
import type { LoadedRecords } from "./records.ts";
import { tagged } from "./summary.ts";
import { Table, type TableFormat, type Totals } from "./table.ts";

/** Below this, a pack's own row in the store weighs more than what it holds. */
export const TINY_PACK_BYTES = 2 * 1024;
/** What such a row is taken to cost. */
const LEAST_WASTE_BYTES = 4 * 1024;
/** Removing bytes takes a store far less time than writing them. */
const REMOVED_PER_WRITTEN_BYTE = 16;

/** As on Azure, a message of over a megabyte counts toward its entity's size once more than it has copies. */
export function surchargeOf(messageBytes: number): number {
  return messageBytes > 1024 * 1024 ? messageBytes : 0;
}

export interface PackUse {
  readonly id: number;
  readonly size: number;
  /** Subscriptions that share a message count it once each. */
  readonly usedBytes: number;
  readonly createdAtMs: number;
  /** Of finished messages that history keeps, and of arrivals that a tail has yet to read, counted in the same way. */
  readonly keptBytes: number;
}

/** With a size, it is the pack's first. */
type UseChange = Readonly<OpenChange>;
type OpenChange = [usedBytes: number, keptBytes: number, size?: number, createdAtMs?: number];

interface PackTotals extends Totals {
  nextId: number;
  wastedBytes: number;
}

const IN_USE = tagged(1);
const UNUSED = tagged(2);
const KEPT = tagged(4);

/** What moving the pack's messages to a new one would free. */
export function wasteOf({ size, usedBytes, keptBytes }: PackUse): number {
  const isWasteful = usedBytes > 0 && keptBytes === 0 && (usedBytes < TINY_PACK_BYTES || usedBytes * 4 < size);
  return isWasteful ? Math.max(size - usedBytes, LEAST_WASTE_BYTES) : 0;
}

export interface UsageListener {
  /** Asks for `flush` before the next commit, and after the packs being filled are closed. */
  changed(): void;
  unused(pack: number): void;
  /** Only history holds it now. */
  onlyKept(pack: number): void;
  wasted(bytes: number): void;
}

/** How much of each pack of a fragment is in use. A pack goes when none of it is. */
export class PackUsage {
  private readonly table: Table<PackUse, PackTotals, UseChange>;
  /** Gathered until the commit, since neighbouring messages mostly come and go together. */
  private changes = new Map<number, OpenChange>();
  private readonly removal: Job;

  constructor(
    private readonly context: Context,
    private readonly listener: UsageListener,
  ) {
    const format: TableFormat<PackUse, PackTotals, UseChange> = {
      name: "packs",
      newTotals: () => ({ bytes: 0, nextId: 1, wastedBytes: 0 }),
      write: ({ size, usedBytes, createdAtMs, keptBytes }, fields) => {
        for (const value of [size, usedBytes, createdAtMs, keptBytes]) fields.number(value);
      },
      read: (fields, id) => ({
        id: id as number,
        size: fields.number(),
        usedBytes: fields.number(),
        createdAtMs: fields.number(),
        keptBytes: fields.number(),
      }),
      summaryOf: ({ usedBytes, keptBytes }) => (keptBytes > 0 ? KEPT : usedBytes > 0 ? IN_USE : UNUSED),
      adjust: (row, change, id) => this.adjust(row, change, id),
    };
    this.table = new Table("", context, format);
    this.removal = new Job(context.host, () => this.removeSome());
  }

  get wastedBytes(): number {
    return this.table.totals.wastedBytes;
  }

  get nextId(): number {
    return this.table.totals.nextId;
  }

  load(records: LoadedRecords): void {
    this.table.load(records);
    if (this.table.summary.tags & UNUSED.tags) this.removal.soon();
    this.listener.wasted(this.wastedBytes);
  }

  takeId(): number {
    this.table.flushLater();
    return this.table.totals.nextId++;
  }

  /** No new pack gets this id. */
  reserveId(id: number): void {
    this.table.totals.nextId = Math.max(this.table.totals.nextId, id + 1);
    this.table.flushLater();
  }

  /** It is counted at once, since a large pack has a surcharge. Messages must use it before the next commit. */
  created(id: number, size: number, createdAtMs: number): void {
    const change = this.changeOf(id);
    if (change[2] !== undefined) return;
    change[2] = size;
    change[3] = createdAtMs;
    this.table.grow(surchargeOf(size));
  }

  use(id: number, bytes: number): void {
    this.changeOf(id)[0] += bytes;
  }

  keep(id: number, bytes: number): void {
    this.changeOf(id)[1] += bytes;
  }

  /** The oldest pack that history keeps something of, or Infinity. */
  firstKept(): number {
    return this.table.search({ from: 0, tags: KEPT.tags, limit: 1 })[0]?.id ?? Number.POSITIVE_INFINITY;
  }

  /** The oldest pack that is in use or kept, or Infinity. */
  firstHeld(): number {
    return this.table.search({ from: 0, tags: IN_USE.tags | KEPT.tags, limit: 1 })[0]?.id ?? Number.POSITIVE_INFINITY;
  }

  /** As of the last commit, so a pack that was made since has none. */
  of(ids: readonly number[]): Array<PackUse | undefined> {
    return this.table.getEach(ids);
  }

  flush(): void {
    for (const [id, change] of this.changes) this.table.adjust(id, change);
    this.changes = new Map();
  }

  private changeOf(id: number): OpenChange {
    let change = this.changes.get(id);
    if (change === undefined) {
      change = [0, 0];
      if (this.changes.set(id, change).size === 1) this.listener.changed();
    }
    return change;
  }

  private adjust(before: PackUse | undefined, [bytes, kept, size, createdAtMs]: UseChange, id: Key): PackUse | null {
    const known = before ?? {
      id: id as number,
      size: size ?? 0,
      usedBytes: 0,
      createdAtMs: createdAtMs ?? 0,
      keptBytes: 0,
    };
    const after = { ...known, usedBytes: known.usedBytes + bytes, keptBytes: known.keptBytes + kept };
    // A conversion meets a pack once for each subscription that uses it.
    if (before !== undefined && size !== undefined) this.table.grow(-surchargeOf(size));
    this.table.totals.wastedBytes += wasteOf(after) - wasteOf(known);
    this.listener.wasted(this.wastedBytes);
    if (after.usedBytes > 0) return after;
    // What only history holds does not count toward the size.
    if (known.usedBytes > 0 || known.keptBytes === 0) this.table.grow(-surchargeOf(after.size));
    if (after.keptBytes > 0) {
      if (bytes < 0) this.listener.onlyKept(after.id);
      return after;
    }
    // One purge can free gigabytes, which are then removed over several commits.
    if (!this.context.commits.isFull) return this.removed(after);
    this.removal.soon();
    return after;
  }

  private removeSome(): boolean {
    const [unused] = this.table.search({ from: 0, tags: UNUSED.tags, limit: 1 });
    if (unused !== undefined) this.table.put(unused.id, this.removed(unused));
    return unused !== undefined;
  }

  private removed({ id, size }: PackUse): null {
    this.context.host.wrote(size / REMOVED_PER_WRITTEN_BYTE);
    this.listener.unused(id);
    return null;
  }
}
