import type { FragmentAddress, Outcome, SentBy, SessionRef, TransactionStep } from "../model/commands.ts";
import { RefusalError } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import { publicSequence } from "../model/partitioning.ts";
import { patchBytes } from "../model/properties.ts";
import type { CommandBatcher } from "./command-batcher.ts";
import { isOutage } from "./fragments.ts";
import { type Lock, lockRefOf } from "./lock-token.ts";
import type { MessageSource } from "./message-source.ts";
import type { Sender } from "./sender.ts";

interface Staged {
  /** The fragment in which the step takes effect. */
  readonly target: FragmentAddress;
  /** The fragment that commits it, if nothing else decides that. */
  readonly entry: FragmentAddress;
  readonly step: TransactionStep;
}

type Destination = Omit<Staged, "step">;

/** Azure limits only the messages sent. This bounds the memory that the other steps can take. */
const MAX_STEPS = 5_000;

/**
 * Work that is staged here and then applied as one command, in the fragment that it settles in, or else in that of
 * its first send. Whatever is bound for another fragment leaves through that one's transfer queue. Staging throws a
 * RefusalError for what can be told at once; the commit checks locks and quotas.
 */
export class Transaction {
  private isOpen = true;
  private staged: Staged[] = [];
  private readonly unchecked: TransactionStep[] = [];
  private readonly reservations = new Set<Promise<unknown>>();
  private entityId: string | null = null;
  private home: FragmentAddress | null = null;
  private partitionKey: string | null = null;
  private messageCount = 0;
  private sizeBytes = 0;

  /** Without `isCrossEntity`, other entities can be reached only by a sender with a `via`. */
  constructor(
    private readonly batcher: CommandBatcher,
    private readonly isCrossEntity: boolean,
  ) {}

  send(sender: Sender, messages: readonly Buffer[]): void {
    this.staged.push({ ...this.admitMessages(sender, messages), step: { kind: "send", messages, ...sender.sentBy } });
  }

  /** The client needs the sequence numbers before it commits, so the target reserves them now. */
  async schedule(sender: Sender, messages: readonly Buffer[]): Promise<bigint[]> {
    const destination = this.admitMessages(sender, messages);
    const staging = this.reserveAndStage(destination, messages, sender.sentBy);
    this.reservations.add(staging);
    try {
      return await staging;
    } finally {
      this.reservations.delete(staging);
    }
  }

  cancelScheduled(sender: Sender, sequenceNumbers: readonly bigint[]): void {
    this.admit(sequenceNumbers.length * 8);
    const groups = [...sender.fragments.groupSequences(sequenceNumbers)];
    if (!this.isCrossEntity) for (const [target] of groups) this.anchor(target);
    for (const [target, sequences] of groups) {
      this.staged.push({ target, entry: target, step: { kind: "cancelScheduled", sequences } });
    }
  }

  settle(from: MessageSource, lock: Lock, outcome: Outcome): void {
    this.admit("patch" in outcome ? patchBytes(outcome.patch) : 0);
    this.stageAtHome(from.addressOf(lock), { kind: "settle", source: from.source, locks: [lockRefOf(lock)], outcome });
  }

  setSessionState(from: MessageSource, session: SessionRef, state: Buffer | null): void {
    this.admit(state?.length ?? 0);
    const step = { kind: "setSessionState", source: from.source, session, state } as const;
    this.stageAtHome(from.fragments.forKey(session.sessionId), step);
  }

  /**
   * Asks whether the locks of the steps just staged still hold, so that a client hears of a lost one before it commits.
   * The steps stay staged either way: nothing else may commit without them.
   */
  async checkLocks(): Promise<void> {
    const steps = this.unchecked.splice(0);
    if (this.home === null || steps.length === 0) return;
    await this.batcher.request(this.home, "checkSteps", { steps }).catch((error: unknown) => {
      if (!(error instanceof RefusalError && isOutage(error))) throw error;
    });
  }

  /** All or none. After any refusal but `timeout`, nothing has changed and settled messages are still locked. */
  async commit(): Promise<void> {
    if (this.reservations.size > 0) await Promise.all(this.reservations).catch((error) => this.abort(error));
    this.checkOpen();
    const staged = this.staged;
    const home = this.home ?? staged[0]?.entry;
    this.end();
    if (home === undefined) return;
    await this.batcher.request(home, "transact", { steps: staged.map((each) => stepFrom(home, each)) });
  }

  rollback(): void {
    this.end();
  }

  private async reserveAndStage(
    destination: Destination,
    messages: readonly Buffer[],
    sentBy: SentBy,
  ): Promise<bigint[]> {
    const first = await this.batcher.request(destination.target, "reserveSequences", { count: messages.length });
    this.checkOpen();
    const reservedSequences = messages.map((_, index) => first + index);
    this.staged.push({ ...destination, step: { kind: "send", messages, reservedSequences, ...sentBy } });
    return reservedSequences.map((sequence) => publicSequence(destination.target.fragment, sequence));
  }

  private stageAtHome(target: FragmentAddress, step: TransactionStep): void {
    this.anchor(target);
    this.staged.push({ target, entry: target, step });
    this.unchecked.push(step.kind === "setSessionState" ? { ...step, state: null } : step);
  }

  private admitMessages(sender: Sender, messages: readonly Buffer[]): Destination {
    this.admit(messages.reduce((sum, bytes) => sum + bytes.length, 0));
    if (this.messageCount + messages.length > LIMITS.messagesPerTransaction) {
      const message = `Can't send more than ${LIMITS.messagesPerTransaction} messages in a single transaction.`;
      throw new RefusalError("quotaExceeded", message);
    }
    // Here and not at the commit, which may carry settlements and which no SDK tries again.
    sender.throttle?.spend(messages.length);
    const { via } = sender;
    const key = sender.keyOf(messages);
    const entryKey = via === null ? key : via.viaKeyOf(messages);
    const target = sender.addressFor(key);
    const entry = via === null ? target : via.addressFor(entryKey);
    if (!this.isCrossEntity) {
      // What only passes through, and has no key, can leave from whichever partition the other steps choose.
      if (via !== null && entryKey === null) this.confineTo(entry.entityId);
      else this.anchorByKey(via ?? sender, entry, entryKey);
    }
    this.messageCount += messages.length;
    return { target, entry };
  }

  private admit(sizeBytes: number): void {
    this.checkOpen();
    if (this.staged.length >= MAX_STEPS || this.sizeBytes + sizeBytes > LIMITS.messageBytes) {
      const message = `A transaction can hold at most ${MAX_STEPS} operations and ${LIMITS.messageBytes} bytes.`;
      throw new RefusalError("quotaExceeded", message);
    }
    this.sizeBytes += sizeBytes;
  }

  private anchorByKey(sender: Sender, address: FragmentAddress, key: string | null): void {
    if (sender.fragments.isPartitioned && (key === null || key !== (this.partitionKey ?? key))) {
      const message =
        "All messages that a transaction sends to a partitioned entity need one and the same partition key.";
      throw new RefusalError("notAllowed", message);
    }
    this.anchor(address);
    this.partitionKey = key;
  }

  private anchor(address: FragmentAddress): void {
    this.confineTo(address.entityId);
    this.home ??= address;
    if (isSameFragment(this.home, address)) return;
    throw new RefusalError("notAllowed", "A transaction cannot span several partitions of an entity.");
  }

  private confineTo(entityId: string): void {
    this.entityId ??= entityId;
    if (this.entityId === entityId) return;
    const message = "Local transactions cannot span multiple top-level entities such as queue or topic.";
    throw new RefusalError("notAllowed", message);
  }

  private checkOpen(): void {
    if (!this.isOpen) throw new RefusalError("notAllowed", "The transaction has already ended.");
  }

  private abort(error: unknown): never {
    this.rollback();
    throw error;
  }

  private end(): void {
    this.isOpen = false;
    this.staged = [];
  }
}

function isSameFragment(left: FragmentAddress, right: FragmentAddress): boolean {
  return left.entityId === right.entityId && left.fragment === right.fragment;
}

function stepFrom(home: FragmentAddress, { target, step }: Staged): TransactionStep {
  if (isSameFragment(home, target)) return step;
  if (step.kind === "send") return { ...step, kind: "sendVia", target };
  return step.kind === "cancelScheduled" ? { ...step, kind: "cancelScheduledVia", target } : step;
}
