import { newLockNonce } from "../base/runtime.ts";
import type {
  BrowsedMessage,
  Exchanges,
  FragmentAddress,
  Intervention,
  MessageState,
  Outcome,
  SessionRef,
  Source,
  StoredMessage,
} from "../model/commands.ts";
import type { MessagingDefinition, SubscriptionDefinition } from "../model/definitions.ts";
import { messageLockLost, type Refusal, RefusalError } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import { type Located, publicSequence, sequenceNumberOf, splitSequence } from "../model/partitioning.ts";
import { Browser } from "./browser.ts";
import { COMPLETE, type CommandBatcher, type Completion } from "./command-batcher.ts";
import { Fragments, locate } from "./fragments.ts";
import { type Lock, lockRefOf } from "./lock-token.ts";
import type { PendingReceives } from "./pending-receives.ts";
import { QueueFragments } from "./queue-fragments.ts";
import { type ReceiveMode, Receiver, type ReceiverListener, type ReceiverOptions } from "./receiver.ts";
import { SessionClient } from "./sessions.ts";

/** What a path names. */
export interface Endpoint {
  readonly definition: MessagingDefinition;
  readonly subscription: SubscriptionDefinition | null;
  readonly source: Source;
}

export interface DeferredRequest {
  readonly sequenceNumbers: readonly bigint[];
  readonly mode: ReceiveMode;
  readonly session: SessionRef | null;
  readonly holder: string;
}

export interface PeekQuery {
  /** Inclusive. */
  readonly fromSequenceNumber: bigint;
  readonly count: number;
  readonly sessionId?: string | null;
  readonly state?: MessageState | null;
  /** An operator's peek is no use of the entity, and ignores its status. */
  readonly byOperator?: boolean;
}

export type PurgeQuery = Omit<Exchanges["purge"]["request"], "source">;

export const FOREIGN_LOCK = messageLockLost("This entity did not issue the token.");

/** A peek asks no further fragment once it has this much. */
const PEEK_PAGE_BYTES = 1024 * 1024;

/** All that can be done with the messages of one queue, subscription or dead-letter queue. */
export class MessageSource implements Endpoint {
  readonly definition: MessagingDefinition;
  readonly subscription: SubscriptionDefinition | null;
  readonly source: Source;
  readonly fragments: Fragments;
  readonly sessions: SessionClient;
  private readonly queue: QueueFragments;

  constructor(
    private readonly batcher: CommandBatcher,
    private readonly pending: PendingReceives,
    { definition, subscription, source }: Endpoint,
  ) {
    this.definition = definition;
    this.subscription = subscription;
    this.source = source;
    this.fragments = new Fragments(definition, batcher);
    this.queue = new QueueFragments(batcher, this.fragments, source);
    this.sessions = new SessionClient(this.queue, pending, definition, (subscription ?? definition).id);
  }

  /** Starts with no credit. Throws `serverBusy` if the entity has too many receivers, releasing the session. */
  receive(options: ReceiverOptions, listener: ReceiverListener): Receiver {
    try {
      return new Receiver(this.queue, options, listener, this.pending.admit(this.definition));
    } catch (error) {
      if (options.session !== null) this.sessions.release(options.session);
      throw error;
    }
  }

  /** For a receive that is one request. Past the rate it throws the refusal, where a receiver would seem to find nothing. */
  checkRate(): void {
    this.queue.throttle?.spend(0);
  }

  /** It counts among the entity's receivers. */
  browse(sessionId: string | null): Browser {
    return new Browser(this.queue, sessionId, this.pending.admit(this.definition));
  }

  /** Settlements made in one turn of the event loop share a command. Never calls `done` from within this call. */
  settle(lock: Lock, outcome: Outcome, done: Completion): void {
    const address = this.fragments.all[lock.fragment];
    if (address === undefined) this.batcher.runtime.defer(() => done(FOREIGN_LOCK));
    else this.batcher.settle(address, this.source, lockRefOf(lock), outcome, done);
  }

  /** Settles each lock that it can, then rejects if any was refused. */
  async settleAll(locks: readonly Lock[], outcome: Outcome): Promise<void> {
    const refusal = (await this.settleEach(locks, outcome)).find((each) => each !== null);
    if (refusal) throw RefusalError.from(refusal);
  }

  /** For a message that was received and deleted, and could not be written to its client after all. */
  putBack(message: Located<StoredMessage>): void {
    this.queue.putBack([message]);
  }

  /** Answers with the new expiry of each. */
  async renewLocks(locks: readonly Lock[]): Promise<number[]> {
    const expiries: number[] = [];
    const addresses = new Set(locks.map((lock) => this.addressOf(lock)));
    const renewIn = async (address: FragmentAddress): Promise<void> => {
      const own = [...locks.entries()].filter(([, lock]) => lock.fragment === address.fragment);
      const request = { source: this.source, locks: own.map(([, lock]) => lockRefOf(lock)) };
      const renewed = await this.batcher.request(address, "renewLocks", request);
      for (const [index, [position]] of own.entries()) expiries[position] = renewed[index] ?? 0;
    };
    await Promise.all([...addresses].map(renewIn));
    return expiries;
  }

  addressOf(lock: Lock): FragmentAddress {
    const address = this.fragments.all[lock.fragment];
    if (address === undefined) throw RefusalError.from(FOREIGN_LOCK);
    return address;
  }

  /** Finds all of them or takes none. They come in the order asked for. */
  async receiveDeferred(request: DeferredRequest): Promise<Located<StoredMessage>[]> {
    this.queue.throttle?.spend(request.sequenceNumbers.length);
    const locked = new Map((await this.lockDeferred(request)).map((message) => [sequenceNumberOf(message), message]));
    const messages = [...new Set(request.sequenceNumbers)].flatMap((number) => locked.get(number) ?? []);
    if (request.mode === "peekLock") return messages;
    const refusals = await this.settleEach(messages, COMPLETE);
    const removed = messages.filter((_, position) => refusals[position] === null);
    if (removed.length === 0 && refusals[0]) throw RefusalError.from(refusals[0]);
    return removed;
  }

  /** In order of sequence number, so fragment by fragment. A page can be short; only an empty one means the end. */
  async peek(query: PeekQuery): Promise<Located<BrowsedMessage>[]> {
    const { sessionId = null, state = null, byOperator = false } = query;
    const filter = { source: this.source, sessionId, state, byOperator };
    const throttle = byOperator ? null : this.queue.throttle;
    throttle?.spend(1);
    const from = splitSequence(query.fromSequenceNumber < 0n ? 0n : query.fromSequenceNumber);
    const limit = Math.min(query.count, LIMITS.messagesPerPeek);
    const found: Located<BrowsedMessage>[] = [];
    let foundBytes = 0;
    for (const address of this.holdersOf(sessionId).filter(({ fragment }) => fragment >= from.fragment)) {
      let fromSequence = address.fragment === from.fragment ? from.sequence : 0;
      while (found.length < limit && foundBytes < PEEK_PAGE_BYTES) {
        const count = limit - found.length;
        const page = await this.batcher.request(address, "peek", { ...filter, fromSequence, count });
        const last = page.at(-1);
        if (last === undefined) break;
        found.push(...locate(page, address));
        foundBytes += page.reduce((sum, { bytes }) => sum + bytes.length, 0);
        fromSequence = last.sequence + 1;
      }
    }
    throttle?.charge(Math.max(0, found.length - 1));
    return found;
  }

  /** Deletes up to `count` messages in one state, oldest first within each fragment, and says how many. */
  async purge(query: PurgeQuery): Promise<number> {
    let deleted = 0;
    for (const address of this.holdersOf(query.sessionId)) {
      if (deleted >= query.count) break;
      const request = { ...query, source: this.source, count: query.count - deleted };
      deleted += await this.batcher.request(address, "purge", request);
    }
    return deleted;
  }

  /**
   * One commit for each fragment. Answers with the numbers that it acted on. `replacements` gives the edited bytes of
   * messages to resubmit.
   */
  async intervene(
    sequenceNumbers: readonly bigint[],
    action: Exclude<Intervention, { kind: "resubmit" }> | { readonly kind: "resubmit" },
    replacements: ReadonlyMap<bigint, Buffer> = new Map(),
  ): Promise<bigint[]> {
    const actIn = async ([address, sequences]: [FragmentAddress, number[]]): Promise<bigint[]> => {
      const numbered = (sequence: number): bigint => publicSequence(address.fragment, sequence);
      const replaced = sequences.flatMap((sequence) => {
        const bytes = replacements.get(numbered(sequence));
        return bytes === undefined ? [] : [[sequence, bytes] as const];
      });
      const intervention = action.kind === "resubmit" ? { ...action, replacements: replaced } : action;
      const request = { source: this.source, sequences, intervention };
      return (await this.batcher.request(address, "intervene", request)).map(numbered);
    };
    const possible = sequenceNumbers.filter((number) => splitSequence(number).fragment in this.fragments.all);
    return (await Promise.all([...this.fragments.groupSequences(possible)].map(actIn))).flat();
  }

  private holdersOf(sessionId: string | null): readonly FragmentAddress[] {
    return sessionId === null ? this.fragments.reachable() : [this.fragments.forKey(sessionId)];
  }

  private settleEach(locks: readonly Lock[], outcome: Outcome): Promise<Array<Refusal | null>> {
    return Promise.all(locks.map((lock) => new Promise<Refusal | null>((done) => this.settle(lock, outcome, done))));
  }

  private async lockDeferred({ sequenceNumbers, session, holder }: DeferredRequest): Promise<Located<StoredMessage>[]> {
    const lockIn = async ([address, sequences]: [FragmentAddress, number[]]) => {
      const lockNonce = newLockNonce(this.batcher.runtime.random);
      const request = { source: this.source, sequences, session, holder, lockNonce };
      return { address, messages: await this.batcher.request(address, "receiveDeferred", request) };
    };
    const results = await Promise.allSettled([...this.fragments.groupSequences(sequenceNumbers)].map(lockIn));
    const granted = results.flatMap((result) => (result.status === "fulfilled" ? [result.value] : []));
    const failure = results.find((result) => result.status === "rejected");
    if (failure === undefined) return granted.flatMap(({ address, messages }) => locate(messages, address));
    for (const { address, messages } of granted) this.queue.releaseMessages(address, messages);
    throw failure.reason;
  }
}
