import type { Context } from "../context.ts";
import { Job } from "../job.ts";
import { ANY_STATUS, type Message } from "./message.ts";
import { readableTogether, slicesOf } from "./message-bytes.ts";
import type { MessageTable } from "./message-table.ts";
import type { Slice } from "./pack.ts";
import type { PackKind, PackSet } from "./pack-set.ts";
import { wasteOf } from "./pack-usage.ts";

/** Most packs are consumed within moments, and moving their messages would be wasted work. */
const MIN_PACK_AGE_MS = 2_000;
const LEAST_WASTE_BYTES = 32 * 1024;
/** A pass reads the row of every message, so it must free at least this much for each. */
const WASTE_PER_MESSAGE_BYTES = 32;

/** A queue, or the outbox. */
export interface MessageHolder {
  readonly messages: MessageTable;
  packKindOf(message: Message): PackKind;
  /** Only the place of its bytes has changed. */
  relocate(before: Message, after: Message): void;
}

/** Moves messages out of packs that are tiny or mostly unused. A few stragglers would keep a whole pack on disk. */
export class Compaction {
  private readonly job: Job;
  /** Of the pass under way: the holders that are left, and how far it has got in the last of them. */
  private left: MessageHolder[] = [];
  private fromSequence = 0;

  constructor(
    private readonly context: Context,
    private readonly packSet: PackSet,
    private readonly holders: () => MessageHolder[],
  ) {
    this.job = new Job(context.host, () => this.moveSome());
  }

  wasted(bytes: number): void {
    if (bytes >= LEAST_WASTE_BYTES) this.job.at(this.context.host.nowMs() + MIN_PACK_AGE_MS);
  }

  private moveSome(): boolean {
    const { budget, host } = this.context;
    if (host.isStoreFull) this.left = [];
    else if (this.left.length === 0) this.begin();
    const holder = this.left.at(-1);
    if (holder === undefined) return false;
    const messages = holder.messages.search({ from: this.fromSequence, tags: ANY_STATUS, limit: budget.shortBatch });
    const wasteful = this.wastefulPacksOf(messages);
    const isToMove = ({ pack }: Slice): boolean => wasteful.has(pack);
    const toMove = messages.filter((message) => slicesOf([message]).some(isToMove));
    const moving = readableTogether(toMove, budget.limits.bytes);
    this.packSet.require(slicesOf(moving).filter(isToMove));
    const moved = (slice: Slice, kind: PackKind): Slice =>
      isToMove(slice) ? this.packSet.add(this.packSet.read(slice), kind) : slice;
    for (const message of moving) {
      const body = moved(message.body, holder.packKindOf(message));
      holder.relocate(message, message.with({ body, patches: message.patches.map((each) => moved(each, "patches")) }));
    }
    const last = (moving.length < toMove.length ? moving : messages).at(-1);
    this.fromSequence = last === undefined ? 0 : last.sequence + 1;
    if (last === undefined) this.left.pop();
    if (this.left.length === 0) this.wasted(this.packSet.usage.wastedBytes);
    return this.left.length > 0;
  }

  private begin(): void {
    const holders = this.holders().filter(({ messages }) => messages.size > 0);
    const count = holders.reduce((sum, { messages }) => sum + messages.size, 0);
    const worthBytes = Math.max(LEAST_WASTE_BYTES, count * WASTE_PER_MESSAGE_BYTES);
    this.fromSequence = 0;
    if (this.packSet.usage.wastedBytes >= worthBytes) this.left = holders;
  }

  private wastefulPacksOf(messages: readonly Message[]): Set<number> {
    const createdByMs = this.context.host.nowMs() - MIN_PACK_AGE_MS;
    const uses = this.packSet.usage.of([...new Set(slicesOf(messages).map(({ pack }) => pack))]);
    return new Set(uses.flatMap((use) => (use && wasteOf(use) > 0 && use.createdAtMs <= createdByMs ? use.id : [])));
  }
}
