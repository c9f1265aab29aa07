import { withDeadLetterSource } from "../../message/index.ts";
import type { TransferBatch, TransferMessage, TransferRefusal } from "../../model/commands.ts";
import type { Refusal, Result } from "../../model/errors.ts";
import type { Context } from "../context.ts";
import { NotReady } from "../not-ready.ts";
import { countedReason, refusedByTarget } from "../queue/dead-letter-reasons.ts";
import { type Queue, ROOT_QUEUE_ID } from "../queue/queue.ts";
import { arrivalOf, factsOnArrival } from "../sending/arrival.ts";
import { Message, statusOf } from "../storage/message.ts";
import { bytesOf, readableTogether, slicesOf, storePatch } from "../storage/message-bytes.ts";
import type { PackSet } from "../storage/pack-set.ts";
import { finishForwarding } from "./forward-outcome.ts";
import type { ForwardTargets } from "./forward-targets.ts";
import type { Outbox } from "./outbox.ts";
import type { Batch, Stream } from "./stream.ts";

/** What the pump uses of its fragment. */
export interface TransferSource {
  readonly context: Context;
  readonly packSet: PackSet;
  readonly outbox: Outbox;
  readonly forwardTargets: ForwardTargets;
  queueById(id: string): Queue;
  /** Some batches are done with. */
  transferEnded(): void;
}

/** A batch with the rows of its messages. */
interface Load {
  readonly batch: Batch;
  readonly messages: readonly Message[];
}

/**
 * Sends each stream's batches and takes the answers, one request at a time. The target knows a repeat, so an unknown
 * outcome is simply tried again.
 */
export class Pump {
  constructor(private readonly source: TransferSource) {}

  /** Says whether there is more to do at once. */
  advance(stream: Stream): boolean {
    const { state } = stream;
    if (state.kind === "answered") this.resolve(stream, state.batchCount, state.refusals);
    else if (state.kind === "targetGone") this.takeBack(stream, state.refusal);
    else if (state.kind === "idle" && stream.pending.length > 0) this.send(stream);
    return stream.state.kind !== "sending" && stream.pending.length > 0;
  }

  /** Only what is durable here may leave. */
  private send(stream: Stream): void {
    const { context, packSet, forwardTargets } = this.source;
    const { commits, host } = context;
    const durable = this.leading(stream).filter(({ commit }) => commit <= commits.durable);
    if (durable.length === 0 || stream.resolvedInCommit > commits.durable) throw new NotReady({ kind: "commit" });
    const loads = this.readable(this.loadsOf(durable));
    packSet.require(slicesOf(messagesOf(loads)));
    const answered = (result: Result<readonly TransferRefusal[]>): void => {
      if (result.ok) stream.state = { kind: "answered", batchCount: loads.length, refusals: result.value };
      else if (result.error.kind !== "entityNotFound") stream.state = { kind: "idle" };
      else {
        stream.state = { kind: "targetGone", refusal: result.error };
        forwardTargets.forget(stream.target.entityId);
      }
      stream.pump.soon();
    };
    stream.state = { kind: "sending" };
    host.transfer(
      stream.target,
      loads.map((load) => this.toTransfer(load)),
      answered,
    );
  }

  private resolve(stream: Stream, batchCount: number, refusals: readonly TransferRefusal[]): void {
    const refused = new Map(refusals.map(({ batch, index, refusal }) => [`${batch}/${index}`, refusal]));
    const loads = this.loadsOf(stream.pending.slice(0, batchCount));
    if (refused.size > 0) this.requireVia(loads);
    for (const { batch, messages } of loads) {
      const queue = this.queueOf(batch);
      for (const [position, message] of messages.entries()) {
        const refusal = refused.size === 0 ? undefined : refused.get(`${batch.number}/${position}`);
        if (queue === null) this.finishVia(stream, message, refusal);
        else finishForwarding(queue, message, refusal);
      }
    }
    stream.state = { kind: "idle" };
    this.finish(stream, batchCount, loads.at(-1)?.batch.isLast === true);
  }

  /** The target has been deleted. Forwarded messages go back to their queue, since another entity may have its name. */
  private takeBack(stream: Stream, refusal: Refusal): void {
    const loads = this.readable(this.loadsOf(this.leading(stream)));
    this.requireVia(loads);
    for (const { batch, messages } of loads) {
      const queue = this.queueOf(batch);
      for (const message of messages) {
        if (queue === null) this.finishVia(stream, message, refusal);
        else queue.change(message, { state: "active" });
      }
    }
    const isEmptied = loads.length === stream.pending.length;
    if (isEmptied) stream.state = { kind: "idle" };
    this.finish(stream, loads.length, isEmptied);
  }

  private finish(stream: Stream, batchCount: number, isOver: boolean): void {
    this.source.outbox.finish(stream, batchCount);
    if (isOver) this.source.outbox.forget(stream);
    this.source.transferEnded();
  }

  private finishVia({ target }: Stream, message: Message, refusal: Refusal | undefined): void {
    const { context, packSet, outbox } = this.source;
    if (refusal !== undefined) {
      const root = this.source.queueById(ROOT_QUEUE_ID);
      const sequence = root.messages.takeSequences(1);
      const arrival = arrivalOf(packSet.read(message.body));
      const reason = refusedByTarget(refusal);
      const patches = storePatch(packSet, reason);
      const status = statusOf("transferDeadLetter", "active");
      const facts = factsOnArrival(context, root, arrival, sequence);
      context.history?.deadLettered(root, new Message(sequence, facts, message.body), refusedByTarget(refusal));
      root.add(new Message(sequence, facts, message.body, status, 0, 0, patches, target, facts.enqueuedAtMs));
      context.host.count(countedReason(reason));
    }
    outbox.messages.replace(message, null);
  }

  /** The first pending batches, as many as make one piece of work. */
  private leading({ pending }: Stream): Stream["pending"] {
    const { batch } = this.source.context.budget;
    let room = batch;
    return pending.slice(0, batch).filter(({ sequences, cancelledSequences }, position) => {
      room -= sequences.length + cancelledSequences.length;
      return room >= 0 || position === 0;
    });
  }

  /** The first, as many as can be read together. */
  private readable(loads: readonly Load[]): Load[] {
    let room = readableTogether(messagesOf(loads), this.source.context.budget.limits.bytes).length;
    return loads.filter(({ messages }, position) => {
      room -= messages.length;
      return room >= 0 || position === 0;
    });
  }

  /** A message that was sent via us is read if it becomes a dead letter. */
  private requireVia(loads: readonly Load[]): void {
    this.source.packSet.require(slicesOf(messagesOf(loads.filter(({ batch }) => batch.queueId === null))));
  }

  private loadsOf(batches: readonly Batch[]): Load[] {
    return batches.map((batch) => ({
      batch,
      messages: (this.queueOf(batch) ?? this.source.outbox).messages.getAll(batch.sequences),
    }));
  }

  private toTransfer({ batch, messages }: Load): TransferBatch {
    return {
      number: batch.number,
      messages: messages.map((message, position) => this.read(batch, message, position)),
      cancelledSequences: batch.cancelledSequences,
      ...(batch.isLast && { isLast: true }),
    };
  }

  private read(batch: Batch, message: Message, position: number): TransferMessage {
    const queue = this.queueOf(batch);
    const bytes = bytesOf(this.source.packSet, message);
    this.source.context.budget.bytes += bytes.length;
    if (queue === null) {
      return { bytes, hops: 1, originSequence: null, reservedSequence: batch.reservedSequences?.[position] ?? null };
    }
    return {
      bytes: batch.subQueue === "main" ? bytes : withDeadLetterSource(bytes, this.deadLetterSourceOf(queue)),
      hops: message.hops + 1,
      originSequence: message.originSequence,
      reservedSequence: null,
      isDeadLetter: batch.subQueue !== "main",
    };
  }

  /** Azure keeps a queue's or topic's name in lower case, and programs compare with that. The rest keeps its case. */
  private deadLetterSourceOf(queue: Queue): string {
    const { name } = this.source.context.definition;
    return name.toLowerCase() + queue.path.slice(name.length);
  }

  private queueOf({ queueId }: Batch): Queue | null {
    return queueId === null ? null : this.source.queueById(queueId);
  }
}

function messagesOf(loads: readonly Load[]): Message[] {
  return loads.flatMap(({ messages }) => messages);
}
