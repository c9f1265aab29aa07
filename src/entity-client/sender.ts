import { readEnvelope, readMessageId } from "../message/index.ts";
import type { BridgedBatch, BridgedMessage } from "../model/bridging.ts";
import type { CommandOf, Drops, FragmentAddress, ReplyTo, SentBy } from "../model/commands.ts";
import type { MessagingDefinition } from "../model/definitions.ts";
import { type Refusal, RefusalError, type Result, unwrap } from "../model/errors.ts";
import { senderText } from "../model/history.ts";
import { partitionKeyOf, publicSequence } from "../model/partitioning.ts";
import type { CommandBatcher, Completion, Origin } from "./command-batcher.ts";
import { Fragments } from "./fragments.ts";
import type { Throttle } from "./throttle.ts";

type Attempt<T> = (address: FragmentAddress, done: (result: Result<T>) => void) => void;

/** With so many unanswered, sends without a key take the partitions in turn by the command, not by the message. */
const BUSY_SENDS = 64;

const STORED: Result<null> = { ok: true, value: null };

/** Sends to one queue or topic. Messages must have passed `normalizeMessage`. */
export class Sender implements Origin {
  readonly fragments: Fragments;
  originText = "";
  private unansweredCount = 0;

  /** With `via`, messages are committed in that entity first and travel on from its transfer queue. */
  constructor(
    private readonly batcher: CommandBatcher,
    readonly definition: MessagingDefinition,
    readonly via: Sender | null,
    private readonly mayKeepHistory: (definition: MessagingDefinition) => boolean,
  ) {
    this.fragments = new Fragments(definition, batcher);
  }

  get throttle(): Throttle | null {
    return this.batcher.throttles.of(this.definition.namespace);
  }

  /** Nothing is said to a broker that would not write it down. */
  get sentBy(): SentBy {
    const isWanted = this.originText !== "" && this.mayKeepHistory((this.via ?? this).definition);
    return isWanted ? { sentBy: [this.originText] } : {};
  }

  /** Says who sends, for the history. */
  from(client: string, key: string): this {
    this.originText = senderText(client, key);
    return this;
  }

  /** All or none, in one fragment. Never throws, and never calls `done` from within this call. */
  send(messages: readonly Buffer[], done: Completion): void {
    const { throttle } = this;
    if (throttle === null) {
      this.sendNow(messages, done);
      return;
    }
    const isAllowed = throttle.spendInTurn(messages.length, totalBytes(messages), () => this.sendNow(messages, done));
    if (!isAllowed) this.batcher.runtime.defer(() => done(throttle.refusal));
  }

  /** Sends, and says what was dropped. Null if that is not known, because the broker is of version 1. */
  async sendAndReport(messages: readonly Buffer[]): Promise<Drops | null> {
    const { kind, settings } = this.definition;
    if (kind === "topic" || settings.requiresDuplicateDetection)
      return this.request<"send">(messages, (entity) => ({
        kind: "send",
        entity,
        messages,
        reportsDrops: true,
        ...this.sentBy,
      }));
    const refusal = await new Promise<Refusal | null>((done) => this.send(messages, done));
    if (refusal !== null) throw RefusalError.from(refusal);
    return { duplicates: [], unrouted: [] };
  }

  /** Puts messages into one of the topic's subscriptions, and no other. */
  async insert(subscription: string, messages: readonly Buffer[]): Promise<void> {
    await this.request<"insert">(messages, (entity) => ({
      kind: "insert",
      entity,
      subscription,
      messages,
      ...this.sentBy,
    }));
  }

  /** Says how many were new. Each fragment takes all of its own or none, and to offer them again does no harm. */
  async putBridged(subscription: string | null, batch: BridgedBatch): Promise<number> {
    const { messages, confirmed, recalled } = batch;
    if (messages.length > 0) this.throttle?.spend(messages.length);
    const shares = new Map(this.fragments.all.map((address) => [address, [] as BridgedMessage[]]));
    for (const message of messages) {
      // One that comes again must come to the fragment that has its receipt.
      const key = this.keyOf([message.bytes]) ?? message.scheduleKey ?? message.receipt;
      shares.get(this.fragments.forKey(key))?.push(message);
    }
    const requests = [...shares]
      .filter(([, own]) => own.length + confirmed.length + recalled.length > 0)
      .map(([address, own]) =>
        this.batcher.request(address, "putBridged", { ...batch, subscription, messages: own, ...this.sentBy }),
      );
    return (await Promise.all(requests)).reduce((sum, stored) => sum + stored, 0);
  }

  /** Answers with the sequence numbers, in order. */
  async schedule(messages: readonly Buffer[]): Promise<bigint[]> {
    this.throttle?.spend(messages.length);
    const result = await new Promise<Result<bigint[]>>((resolve) => {
      this.route(this.keyOf(messages), resolve, (entity, next) => {
        const numbered = (sequence: number): bigint => publicSequence(entity.fragment, sequence);
        this.batcher.submit(entity, { kind: "schedule", entity, messages, ...this.sentBy }, (reply) =>
          next(reply.ok ? { ok: true, value: reply.value.map(numbered) } : reply),
        );
      });
    });
    return unwrap(result);
  }

  async cancelScheduled(sequenceNumbers: readonly bigint[]): Promise<void> {
    const groups = [...this.fragments.groupSequences(sequenceNumbers)];
    await Promise.all(
      groups.map(([address, sequences]) => this.batcher.request(address, "cancelScheduled", { sequences })),
    );
  }

  /** The key that ties these messages to a fragment, if the entity has several. Refuses a batch with more than one. */
  keyOf(messages: readonly Buffer[]): string | null {
    if (!this.fragments.isPartitioned) return null;
    const detectsDuplicates = this.definition.settings.requiresDuplicateDetection;
    return soleKey(messages, (bytes) =>
      partitionKeyOf(readEnvelope(bytes), () => readMessageId(bytes), detectsDuplicates),
    );
  }

  /** The same for messages that only pass through this entity. */
  viaKeyOf(messages: readonly Buffer[]): string | null {
    if (!this.fragments.isPartitioned) return null;
    return soleKey(messages, (bytes) => {
      const envelope = readEnvelope(bytes);
      return envelope.viaPartitionKey ?? partitionKeyOf(envelope, () => "", false);
    });
  }

  addressFor(key: string | null): FragmentAddress {
    return key === null ? this.fragments.nextInTurn() : this.fragments.forKey(key);
  }

  private async request<Kind extends "send" | "insert">(
    messages: readonly Buffer[],
    commandFor: (entity: FragmentAddress) => CommandOf<Kind>,
  ): Promise<ReplyTo<Kind>> {
    const key = this.keyOf(messages);
    const result = await new Promise<Result<ReplyTo<Kind>>>((resolve, reject) => {
      const go = (): void =>
        this.route(key, resolve, (entity, next) => this.batcher.submit(entity, commandFor(entity), next));
      const { throttle } = this;
      if (throttle === null) go();
      else if (!throttle.spendInTurn(messages.length, totalBytes(messages), go))
        reject(RefusalError.from(throttle.refusal));
    });
    return unwrap(result);
  }

  private sendNow(messages: readonly Buffer[], done: Completion): void {
    if (this.via === null && !this.fragments.isPartitioned) {
      this.batcher.send(this.fragments.at(0), messages, this, done);
      return;
    }
    try {
      this.sendByKey(messages, (result) => done(result.ok ? null : result.error));
    } catch (error) {
      if (!(error instanceof RefusalError)) throw error;
      this.batcher.runtime.defer(() => done(error.toRefusal()));
    }
  }

  private sendByKey(messages: readonly Buffer[], done: (result: Result<unknown>) => void): void {
    const { via } = this;
    const key = this.keyOf(messages);
    if (via === null) {
      const attempt: Attempt<null> = (entity, next) => {
        this.unansweredCount++;
        this.batcher.send(entity, messages, this, (error) => {
          this.unansweredCount--;
          next(error === null ? STORED : { ok: false, error });
        });
      };
      const joined = key === null && this.unansweredCount >= BUSY_SENDS ? this.fragments.beingJoined(messages) : null;
      this.route(key, done, attempt, joined ?? this.addressFor(key));
      return;
    }
    const steps = [{ kind: "sendVia", target: this.addressFor(key), messages, ...this.sentBy }] as const;
    via.route<null>(via.viaKeyOf(messages), done, (entity, next) => {
      this.batcher.submit(entity, { kind: "transact", entity, steps }, next);
    });
  }

  /** Only `serverBusy` proves that nothing was stored, so only then may a keyless send try another fragment. */
  private route<T>(
    key: string | null,
    done: (result: Result<T>) => void,
    attempt: Attempt<T>,
    first = this.addressFor(key),
  ): void {
    let othersLeft = key === null ? this.fragments.all.length - 1 : 0;
    const answered = (result: Result<T>): void => {
      const other = !result.ok && result.error.kind === "serverBusy" && othersLeft-- > 0 && this.addressFor(null);
      if (other && this.batcher.isServing(other)) attempt(other, answered);
      else done(result);
    };
    attempt(first, answered);
  }
}

function totalBytes(messages: readonly Buffer[]): number {
  return messages.reduce((sum, { length }) => sum + length, 0);
}

/** Messages without a key may go anywhere, so they go with the rest. */
function soleKey(messages: readonly Buffer[], keyOf: (bytes: Buffer) => string | null): string | null {
  let sole: string | null = null;
  for (const bytes of messages) {
    const key = keyOf(bytes);
    sole ??= key;
    if (key !== null && key !== sole) {
      const message =
        "The messages of a batch for a partitioned entity must share one SessionId or PartitionKey. " +
        "Where duplicates are detected, the MessageId of a message that has neither counts as its key.";
      throw new RefusalError("notAllowed", message);
    }
  }
  return sole;
}
