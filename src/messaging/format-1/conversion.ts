import type { FragmentAddress, SubQueue } from "../../model/commands.ts";
import { END_OF_TIME_MS } from "../../model/limits.ts";
import type { PropertyPatch } from "../../model/properties.ts";
import type { Context } from "../context.ts";
import { Job, STAGE } from "../job.ts";
import { NotReady } from "../not-ready.ts";
import { type Queue, ROOT_QUEUE_ID } from "../queue/queue.ts";
import { publicSequenceIn } from "../sending/arrival.ts";
import type { FanOut } from "../sending/fan-out.ts";
import { Message, statusOf } from "../storage/message.ts";
import type { MessageTable } from "../storage/message-table.ts";
import type { PackSet } from "../storage/pack-set.ts";
import { decodeValue, type FragmentRecord, type LoadedRecords, splitKey } from "../storage/records.ts";
import type { Outbox } from "../transfer/outbox.ts";
import type { Batch } from "../transfer/stream.ts";
import { readRun } from "./run.ts";

/** In the order in which they are converted. Notes write packs, whose ids are known only once all runs have been seen. */
const KINDS = ["run", "note", "session"] as const;
const SCHEDULED = statusOf("main", "scheduled");

/** How a message differed from one that had just arrived. */
interface Note {
  readonly subQueue: SubQueue;
  readonly deliveryCount: number;
  readonly deferred: boolean;
  readonly retryAtMs: number;
  readonly patch: PropertyPatch;
  readonly sentTo?: "here" | FragmentAddress;
}

/** What a conversion uses of its fragment. */
export interface ConvertedFragment {
  readonly context: Context;
  readonly packSet: PackSet;
  readonly outbox: Outbox;
  readonly fanOut: FanOut;
  /** An id that no subscription has is that of one whose deletion was under way. */
  queueOrDeleted(id: string): Queue;
  converted(): void;
}

/**
 * Turns a fragment's records of format 1 into tables. Packs stay as they are. Each record goes in the commit that
 * writes its rows, so a conversion that is cut short goes on with those that are left.
 */
export class Conversion {
  private readonly kinds = [...KINDS];
  private afterKey = "";
  /** Read, and not yet converted. */
  private records: FragmentRecord[] = [];
  private goneBits = new Map<string, Buffer | null>();
  private readonly forwarded: Batch[];

  constructor(
    private readonly fragment: ConvertedFragment,
    loaded: LoadedRecords,
  ) {
    const { context, outbox } = fragment;
    for (const [id, nextSequence] of loaded.values<number>("counter")) {
      if (id !== "schedule") raise(this.tableOf(id), nextSequence);
      context.journal.delete("counter", id);
    }
    this.forwarded = [...outbox.busy].flatMap(({ pending }) => pending.filter(({ queueId }) => queueId !== null));
    new Job(context.host, () => this.convertSome(), STAGE.converting).soon();
  }

  private convertSome(): boolean {
    const [kind] = this.kinds;
    if (kind === undefined) return this.markForwarded();
    if (this.records.length === 0) {
      const supply = (records: readonly FragmentRecord[]): void => {
        this.records = [...records];
        this.afterKey = records.at(-1)?.key ?? "";
        if (records.length === 0) this.kinds.shift();
      };
      throw new NotReady({ kind: "range", recordKind: kind, afterKey: this.afterKey, supply });
    }
    const { budget, journal } = this.fragment.context;
    const records = this.records.slice(0, kind === "run" ? 1 : budget.batch);
    if (kind === "run") this.convertRun(records[0] as FragmentRecord);
    else if (kind === "note") this.convertNotes(records);
    else for (const record of records) this.convertSession(record);
    for (const { key } of this.records.splice(0, records.length)) journal.delete(kind, key);
    return true;
  }

  private convertRun({ key, value }: FragmentRecord): void {
    const { packSet, context } = this.fragment;
    const goneBits = this.requireGoneBits(key);
    const { pack, packSize, lastSequence, messages } = readRun(value, goneBits);
    const [owner] = splitKey(key);
    packSet.usage.reserveId(pack);
    packSet.usage.created(pack, packSize, 0);
    if (goneBits !== null) context.journal.delete("gone", key);
    if (owner !== "schedule") raise(this.tableOf(owner), lastSequence + 1);
    for (const message of messages) {
      if (owner === "outbox" || owner === "fanOut") this.tableOf(owner).replace(null, message);
      else if (owner === "schedule") this.fragment.queueOrDeleted(ROOT_QUEUE_ID).add(this.scheduled(message));
      else this.fragment.queueOrDeleted(owner).add(message);
    }
  }

  private requireGoneBits(key: string): Buffer | null {
    const bits = this.goneBits.get(key);
    if (bits !== undefined) return bits;
    const keys = this.records.map((record) => record.key);
    const supply = (values: ReadonlyArray<Buffer | null>): void => {
      this.goneBits = new Map(keys.map((each, position) => [each, values[position] ?? null]));
    };
    throw new NotReady({ kind: "records", recordKind: "gone", keys, writtenInCommit: 0, supply });
  }

  /** The schedule had numbers of its own. It kept the client's as the origin, and the time to come as the expiry. */
  private scheduled({ originSequence: sequence, expiresAtMs: dueAtMs, body, ...facts }: Message): Message {
    const originSequence = publicSequenceIn(this.fragment.context, sequence);
    return new Message(sequence, { ...facts, originSequence, expiresAtMs: END_OF_TIME_MS }, body, SCHEDULED, dueAtMs);
  }

  private convertNotes(records: readonly FragmentRecord[]): void {
    const notes = records.map(({ key, value }) => {
      const [owner, sequence] = splitKey(key);
      return { queue: this.fragment.queueOrDeleted(owner), sequence: Number(sequence), value };
    });
    for (const queue of new Set(notes.map((note) => note.queue)))
      queue.messages.require(notes.flatMap((note) => (note.queue === queue ? note.sequence : [])));
    for (const { queue, sequence, value } of notes) {
      const message = queue.messages.get(sequence);
      if (message === undefined) continue;
      const { subQueue, deliveryCount, deferred, retryAtMs, patch, sentTo = null } = decodeValue<Note>(value);
      const dueAtMs = deferred ? 0 : retryAtMs;
      const state = deferred ? "deferred" : dueAtMs > 0 ? "retrying" : "active";
      queue.change(message, { subQueue, state, dueAtMs, deliveryCount, sentTo }, patch);
    }
  }

  private convertSession({ key, value }: FragmentRecord): void {
    const [owner, id] = splitKey(key);
    const { bytes, updatedAtMs } = decodeValue<{ bytes: number; updatedAtMs: number }>(value);
    this.fragment.queueOrDeleted(owner).sessions.index.setState(id, [bytes, updatedAtMs]);
  }

  /** Only its batch said that a message was on its way. Marking one twice does no harm. */
  private markForwarded(): boolean {
    const batch = this.forwarded.at(-1);
    if (batch === undefined) {
      this.fragment.converted();
      return false;
    }
    const queue = this.fragment.queueOrDeleted(batch.queueId as string);
    for (const message of queue.messages.getAll(batch.sequences)) queue.change(message, { state: "transferring" });
    this.forwarded.pop();
    return true;
  }

  private tableOf(owner: string): MessageTable {
    if (owner === "outbox") return this.fragment.outbox.messages;
    return owner === "fanOut" ? this.fragment.fanOut.waiting : this.fragment.queueOrDeleted(owner).messages;
  }
}

function raise(table: MessageTable, nextSequence: number): void {
  table.takeSequences(Math.max(0, nextSequence - table.nextSequence));
}
