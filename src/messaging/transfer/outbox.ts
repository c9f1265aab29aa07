import { type FragmentAddress, fragmentKey, type SubQueue } from "../../model/commands.ts";
import { RefusalError } from "../../model/errors.ts";
import { END_OF_TIME_MS } from "../../model/limits.ts";
import type { Context } from "../context.ts";
import type { Queue } from "../queue/queue.ts";
import type { MessageHolder } from "../storage/compaction.ts";
import { Message } from "../storage/message.ts";
import { MessageTable } from "../storage/message-table.ts";
import type { PackKind, PackSet } from "../storage/pack-set.ts";
import { decodeValue, type LoadedRecords, ownedKey } from "../storage/records.ts";
import { type Batch, Stream } from "./stream.ts";

const FEWEST_STREAMS_TO_PROBE = 32;
/** Batches are held in memory and loaded whole, so a target that is down must not gather them without end. */
const MOST_BATCHES_PER_STREAM = 10_000;
const MOST_FORWARDED_PER_STREAM = 50_000;
/** What a number to cancel counts toward the entity's size. */
const CANCELLATION_BYTES = 8;

const EMPTY_BATCH: Omit<Batch, "number"> = {
  queueId: null,
  subQueue: "main",
  sequences: [],
  reservedSequences: null,
  cancelledSequences: [],
};

/** A fragment's transfer queue: what it has committed to hand to other fragments, exactly once. */
export class Outbox implements MessageHolder {
  /** Those that were sent via this entity. */
  readonly messages: MessageTable;
  /** Streams with something pending. */
  readonly busy = new Set<Stream>();
  private readonly streams = new Map<string, Stream>();
  private streamsUntilProbe = FEWEST_STREAMS_TO_PROBE;

  constructor(
    private readonly context: Context,
    private readonly packSet: PackSet,
    private readonly pump: (stream: Stream) => boolean,
  ) {
    this.messages = new MessageTable("outbox", context, packSet);
  }

  /** A deleted target's messages are going back to their queues, and must all be there before any is bound anew. */
  get isTakingBack(): boolean {
    for (const { state } of this.busy) if (state.kind === "targetGone") return true;
    return false;
  }

  load(records: LoadedRecords): void {
    this.messages.load(records);
    for (const [key, stored] of records.values<{ target: FragmentAddress; nextNumber: number }>("stream")) {
      const stream = new Stream(stored.target, stored.nextNumber, this.context.host, this.pump);
      this.streams.set(key, stream);
      const batches = [...records.ownedBy("transfer", key).values()].map((bytes) => decodeValue<Batch>(bytes));
      for (const batch of batches.sort((a, b) => a.number - b.number)) this.track(stream, batch, 0);
    }
    this.streamsUntilProbe = Math.max(1, FEWEST_STREAMS_TO_PROBE - this.streams.size);
  }

  /** For a deleted entity: once all has drained, ends each stream so that its target can forget it. True when done. */
  close(): boolean {
    if (this.busy.size > 0) return false;
    for (const { target } of this.streams.values()) this.add(target, { ...EMPTY_BATCH, isLast: true });
    return this.streams.size === 0;
  }

  hasRoomFor(target: FragmentAddress): boolean {
    const stream = this.streams.get(fragmentKey(target));
    if (stream === undefined) return true;
    return stream.pending.length < MOST_BATCHES_PER_STREAM && stream.pendingMessages < MOST_FORWARDED_PER_STREAM;
  }

  checkRoomFor(target: FragmentAddress): void {
    if (this.hasRoomFor(target)) return;
    const { name } = this.context.definition;
    throw new RefusalError("serverBusy", `Too much that was sent via '${name}' is waiting for its destination.`);
  }

  /** The messages must all be of one sub-queue. */
  forward(queue: Queue, messages: readonly Message[], target: FragmentAddress): void {
    for (const message of messages) {
      this.context.history?.record("forwarded", queue, message, target.entityId);
      queue.change(message, { state: "transferring" });
    }
    const subQueue = messages[0]?.subQueue as SubQueue;
    this.add(target, {
      ...EMPTY_BATCH,
      queueId: queue.id,
      subQueue,
      sequences: messages.map(({ sequence }) => sequence),
    });
  }

  sendVia(target: FragmentAddress, messages: readonly Buffer[], reservedSequences: readonly number[] | null): void {
    const enqueuedAtMs = this.context.host.nowMs();
    const facts = { enqueuedAtMs, expiresAtMs: END_OF_TIME_MS, originSequence: 0, hops: 0, sessionId: null };
    const sequences = messages.map((bytes) => {
      const sequence = this.messages.takeSequences(1);
      this.messages.replace(null, new Message(sequence, facts, this.packSet.add(bytes, this.packKindOf())));
      return sequence;
    });
    this.add(target, { ...EMPTY_BATCH, sequences, reservedSequences });
  }

  cancelVia(target: FragmentAddress, cancelledSequences: readonly number[]): void {
    this.add(target, { ...EMPTY_BATCH, cancelledSequences });
  }

  packKindOf(): PackKind {
    return "inOrder";
  }

  relocate(before: Message, after: Message): void {
    this.messages.replace(before, after);
  }

  /** The first so many batches are done with. */
  finish(stream: Stream, batchCount: number): void {
    const { journal, commits } = this.context;
    for (const batch of stream.pending.splice(0, batchCount)) {
      this.count(stream, batch, -1);
      journal.delete("transfer", ownedKey(stream.key, batch.number));
    }
    stream.resolvedInCommit = commits.open;
    if (stream.pending.length === 0) this.busy.delete(stream);
  }

  forget(stream: Stream): void {
    this.streams.delete(stream.key);
    this.context.journal.delete("stream", stream.key);
  }

  /**
   * Only an answer shows that a target has been deleted, so idle streams are sent an empty batch. Doing that as new
   * streams are made keeps the dead ones in proportion, at no cost to an entity whose targets stay.
   */
  private probeIdleStreams(): void {
    this.streamsUntilProbe = Math.max(FEWEST_STREAMS_TO_PROBE, this.streams.size >> 1);
    for (const stream of this.streams.values()) if (!this.busy.has(stream)) this.add(stream.target, EMPTY_BATCH);
  }

  private add(target: FragmentAddress, contents: Omit<Batch, "number">): void {
    const { journal, host, commits, firstNumber } = this.context;
    const { namespace, entityId, version, fragment, container } = target;
    if (!this.streams.has(fragmentKey(target)) && --this.streamsUntilProbe === 0) this.probeIdleStreams();
    const stream =
      this.streams.get(fragmentKey(target)) ??
      new Stream({ namespace, entityId, version, fragment, container }, 1, host, this.pump);
    if (version > stream.target.version) stream.target = { ...stream.target, version };
    // The target takes a number that it has seen for a repeat. It may have seen those that this store has lost, or those
    // of a stream that ended with its deletion. If the gateway store has lost that deletion, its version has jumped past them.
    const batch = { number: Math.max(stream.nextNumber, firstNumber, version), ...contents };
    stream.nextNumber = batch.number + 1;
    this.streams.set(stream.key, stream);
    journal.put("stream", stream.key, { target: stream.target, nextNumber: stream.nextNumber });
    journal.put("transfer", ownedKey(stream.key, batch.number), batch);
    this.track(stream, batch, commits.open);
  }

  private track(stream: Stream, batch: Batch, commit: number): void {
    this.count(stream, batch, 1);
    stream.pending.push({ ...batch, commit });
    this.busy.add(stream);
    stream.pump.soon();
  }

  private count(stream: Stream, { sequences, cancelledSequences }: Batch, sign: 1 | -1): void {
    stream.pendingMessages += sign * (sequences.length + cancelledSequences.length);
    const bytes = sign * cancelledSequences.length * CANCELLATION_BYTES;
    this.context.sizeBytes += bytes;
    this.context.host.grew(bytes);
  }
}
