import { newLockNonce } from "../../base/runtime.ts";
import { closedToReceiver, forwardTargetOf, usesSessions } from "../../model/access.ts";
import type { MessageState, StoredMessage, SubQueue } from "../../model/commands.ts";
import type { Ending } from "../../model/history.ts";
import type { PropertyPatch } from "../../model/properties.ts";
import type { ReceiveSettings } from "../../model/setting-table.ts";
import type { RetryBackoff } from "../../model/setting-types.ts";
import type { Context } from "../context.ts";
import { queueLabel } from "../history/entries.ts";
import type { MessageHolder } from "../storage/compaction.ts";
import { type Message, type Progress, tagsOf } from "../storage/message.ts";
import { bytesOf, storePatch } from "../storage/message-bytes.ts";
import { MessageTable } from "../storage/message-table.ts";
import type { PackKind, PackSet } from "../storage/pack-set.ts";
import type { LoadedRecords } from "../storage/records.ts";
import type { Tap } from "../tail/tap.ts";
import { loadTaps } from "../tail/taps.ts";
import { DeadLetterPace } from "../transfer/dead-letter-pace.ts";
import { type ActivatingQueue, Activation } from "./activation.ts";
import { Activity } from "./activity.ts";
import { countedReason, tooManyDeliveries } from "./dead-letter-reasons.ts";
import { type Conduit, DeliveryQueue } from "./delivery-queue.ts";
import { type ExpiringQueue, Expiry } from "./expiry.ts";
import { mayHaveArrived } from "./lapses.ts";
import { LockTable, lockedUntilMs, type MessageLock } from "./locks.ts";
import type { Session, Unsettled } from "./session.ts";
import { SessionStates } from "./session-states.ts";
import { type SessionQueue, Sessions } from "./sessions.ts";
import { StoredLocks } from "./stored-locks.ts";
import { Unsynced } from "./unsynced.ts";

/** The id of a fragment's own queue, as against those of its subscriptions. */
export const ROOT_QUEUE_ID = "main";

export interface QueueOwner {
  readonly context: Context;
  readonly packSet: PackSet;
  /** The queue has a message to forward. */
  forwardSoon(queue: Queue): void;
  offer(queue: Queue, deliveryQueue: DeliveryQueue): void;
  /** A scheduled message, whose bytes are in memory, has fallen due. */
  activate(message: Message): void;
}

/**
 * A queue or a subscription, with its dead-letter queues. A message stays in the one table whatever happens to it. Every
 * change goes through `replace`, which takes the row as it now is and never has to wait.
 */
export class Queue implements ExpiringQueue, ActivatingQueue, SessionQueue, MessageHolder {
  readonly context: Context;
  readonly label: string;
  readonly packSet: PackSet;
  readonly messages: MessageTable;
  readonly locks: LockTable;
  readonly storedLocks: StoredLocks;
  readonly activity: Activity;
  readonly expiry: Expiry;
  readonly sessions: Sessions;
  readonly sessionStates: SessionStates;
  readonly unsynced: Unsynced;
  readonly deadLetterPace: DeadLetterPace;
  readonly subQueues: Readonly<Record<SubQueue, DeliveryQueue>>;
  /** Null while nobody tails it. */
  taps: Map<SubQueue, Tap> | null = null;
  private readonly activation: Activation;

  constructor(
    readonly id: string,
    readonly path: string,
    public settings: ReceiveSettings,
    private readonly owner: QueueOwner,
  ) {
    const { context, packSet } = owner;
    this.context = context;
    this.packSet = packSet;
    this.label = queueLabel(id, path);
    this.messages = new MessageTable(id, context, packSet);
    this.locks = new LockTable(context, (lock) => this.lapse(lock));
    this.storedLocks = new StoredLocks(context, id, (sequence) => this.locks.bySequence.get(sequence));
    this.activity = new Activity(id, context);
    this.expiry = new Expiry(this, context);
    this.activation = new Activation(this, context, (message) => owner.activate(message));
    this.sessions = new Sessions(this, context);
    this.sessionStates = new SessionStates(this, this.sessions, context);
    this.unsynced = new Unsynced(context.commits);
    this.deadLetterPace = new DeadLetterPace(context.host, () => this.forwardSoon());
    this.subQueues = {
      main: this.newDeliveryQueue("main"),
      deadLetter: this.newDeliveryQueue("deadLetter"),
      transferDeadLetter: this.newDeliveryQueue("transferDeadLetter"),
    };
  }

  /** Messages that are on their way to another entity. */
  get inTransfer(): number {
    return this.messages.count("main", "transferring") + this.messages.count("deadLetter", "transferring");
  }

  load(records: LoadedRecords): void {
    this.messages.load(records);
    this.activity.load(records);
    this.sessions.index.load(records);
    loadTaps(this, records);
    const { expiryMs, dueMs } = this.messages.summary;
    this.expiry.watch(expiryMs);
    this.activation.watch(dueMs);
    this.forwardSoon();
  }

  /** Adds, changes or removes a message, and ends any lock on it. */
  replace(before: Message | null, after: Message | null): void {
    if (this.taps !== null && before !== null && after !== null && before.subQueue !== after.subQueue)
      this.taps.get(after.subQueue)?.arrived(after);
    if (before !== null) this.withdraw(before, after === null);
    this.messages.replace(before, after);
    if (this.settings.requiresSession) this.sessions.update(before, after);
    if (after === null) return;
    this.unsynced.add(after.sequence);
    this.activation.watch(after.dueMs);
    this.present(after);
  }

  /** For a message that is new here. */
  add(message: Message): void {
    this.taps?.get(message.subQueue)?.arrived(message);
    this.replace(null, message);
  }

  remove(message: Message): void {
    this.replace(message, null);
  }

  /** Removes a message that has come to its end. History keeps it. */
  finish(message: Message, ending: Ending): void {
    this.context.history?.finished(ending, this, message);
    this.remove(message);
  }

  /** A patch is added to those that the message has. */
  change(message: Message, changes: Partial<Progress>, patch: PropertyPatch = []): Message {
    const patches = [...(changes.patches ?? message.patches), ...storePatch(this.packSet, patch)];
    const changed = message.with({ ...changes, patches });
    this.replace(message, changed);
    return changed;
  }

  deadLetter(message: Message, patch: PropertyPatch, changes: Partial<Progress> = {}): void {
    const { history, host } = this.context;
    history?.deadLettered(this, message, patch);
    this.change(message, { subQueue: "deadLetter", state: "active", diedAtMs: host.nowMs(), ...changes }, patch);
    this.context.host.count(countedReason(patch));
  }

  /** Makes a deferred or retrying message active. */
  makeActive(message: Message): void {
    this.context.history?.record("activated", this, message);
    this.expiry.applyIfDue(this.change(message, { state: "active" }));
  }

  /** Unlocks a message as if it had never been handed out. */
  giveBack(message: Message): void {
    this.context.history?.released(this, message);
    this.unlockUnchanged(message);
  }

  lapse({ message, conduit }: Unsettled): void {
    this.context.history?.record("lockLost", this, message);
    if (mayHaveArrived(conduit)) this.failDelivery(message, []);
    else this.unlockUnchanged(message);
  }

  /** An abandon, or a lock that ran out. In a dead-letter queue nothing is counted. */
  failDelivery(message: Message, patch: PropertyPatch, changes: Partial<Progress> = {}): void {
    const { maxDeliveryCount, retryBackoff } = this.settings;
    const deliveries = message.deliveriesBeforeThis + 1;
    const counted = { ...changes, deliveryCount: message.deliveryCount + 1 };
    if (message.subQueue !== "main") {
      if (patch.length === 0) this.unlockUnchanged(message);
      else this.change(message, changes, patch);
    } else if (message.state === "active" && this.expiry.isDue(message)) {
      this.expiry.applyIfDue(this.change(message, counted, patch));
    } else if (deliveries >= maxDeliveryCount) {
      this.deadLetter(message, [...patch, ...tooManyDeliveries(maxDeliveryCount)], {
        ...changes,
        deliveryCount: deliveries,
      });
    } else if (retryBackoff === null || message.state === "deferred") {
      this.change(message, counted, patch);
    } else {
      const dueAtMs = this.context.host.nowMs() + retryDelayMs(retryBackoff, counted.deliveryCount);
      this.change(message, { ...counted, state: "retrying", dueAtMs }, patch);
    }
  }

  /** Locks an active or deferred message. On a session queue its session must be held. */
  lock(
    message: Message,
    holder: string,
    conduit: Conduit | null,
    nonce = newLockNonce(this.context.host.random),
  ): MessageLock {
    const untilMs = this.context.host.nowMs() + this.settings.lockDurationMs;
    const session = this.lockedSessionOf(message);
    const lock = { nonce, holder, untilMs, message, session, conduit, pushNumber: 0, group: null };
    this.unlock(message.sequence, false);
    this.locks.add(lock);
    return lock;
  }

  /** A session's message is renewed with its session. */
  renew(lock: MessageLock): void {
    if (lock.session !== null) {
      this.sessions.renew(lock.session);
      return;
    }
    this.locks.extend(lock, this.context.host.nowMs() + this.settings.lockDurationMs);
    this.storedLocks.storeMessage(lock);
  }

  isLocked(sequence: number): boolean {
    return this.locks.bySequence.has(sequence);
  }

  /** Null while it is on its way to another entity. */
  stateOf({ sequence, state }: Message): MessageState | null {
    if (state === "transferring") return null;
    return this.isLocked(sequence) ? "locked" : state;
  }

  /** The message as the holder of `lock` sees it. Its slices must have been required. */
  read(message: Message, lock: MessageLock | null, bytes = bytesOf(this.packSet, message)): StoredMessage {
    const { state, diedAtMs } = message;
    const read: StoredMessage = {
      bytes,
      sequence: message.sequence,
      originSequence: message.originSequence,
      wasSentHere: state === "scheduled" || (this.id === ROOT_QUEUE_ID && message.hops === 0),
      enqueuedAtMs: message.enqueuedAtMs,
      expiresAtMs: message.expiresAtMs,
      deliveryCount: message.deliveriesBeforeThis,
      state: state === "deferred" || state === "scheduled" ? state : "active",
      lockNonce: lock?.nonce ?? 0,
      lockedUntilMs: lock === null ? 0 : lockedUntilMs(lock),
    };
    return diedAtMs === 0 ? read : { ...read, deadLetteredAtMs: diedAtMs };
  }

  /** The same, for the receiver that has just locked it. */
  handOut(lock: MessageLock): StoredMessage {
    const read = this.read(lock.message, lock);
    this.context.history?.delivered(this, lock.message, lock.holder, read.bytes);
    return read;
  }

  packKindOf(message?: Message): PackKind {
    return this.settings.requiresSession || message?.state === "scheduled" ? "scattered" : "inOrder";
  }

  relocate(before: Message, after: Message): void {
    const lock = this.locks.bySequence.get(before.sequence);
    if (lock !== undefined) lock.message = after;
    this.messages.replace(before, after);
  }

  usesSessions(subQueue: SubQueue): boolean {
    return usesSessions(this.settings, subQueue);
  }

  forwardTargetOf(subQueue: SubQueue): string | null {
    return forwardTargetOf(this.settings, subQueue);
  }

  forwardSoon(): void {
    if (this.settings.forwardTo !== null || this.settings.forwardDeadLettersTo !== null) this.owner.forwardSoon(this);
  }

  offer(deliveryQueue: DeliveryQueue): void {
    this.owner.offer(this, deliveryQueue);
  }

  receiverAttached(): void {
    this.activity.receiverAttached();
  }

  receiverDetached(): void {
    this.activity.receiverDetached();
  }

  /** Receivers that the new settings shut out are ended. */
  reconfigure(settings: ReceiveSettings): void {
    this.settings = settings;
    this.activity.keepAlive();
    for (const deliveryQueue of this.deliveryQueues()) {
      const refusal = closedToReceiver(this.path, settings, deliveryQueue.subQueue, "either");
      if (refusal !== null) deliveryQueue.endReceivers(refusal.toRefusal());
    }
    this.forwardSoon();
  }

  /** All that can have receivers. */
  deliveryQueues(): DeliveryQueue[] {
    return [...Object.values(this.subQueues), this.sessions.free, ...this.sessions.locked.values()];
  }

  private unlockUnchanged(message: Message): void {
    this.withdraw(message, false);
    this.present(message);
    this.expiry.applyIfDue(message);
  }

  private unlock(sequence: number, isMessageGone: boolean): void {
    const lock = this.locks.bySequence.get(sequence);
    if (lock === undefined) return;
    // It is not handed out again while the store still has this lock.
    if (this.storedLocks.ended(lock, isMessageGone) && !isMessageGone) this.unsynced.add(sequence);
    this.locks.remove(lock);
  }

  private withdraw(message: Message, isGone: boolean): void {
    this.context.budget.rows++;
    this.unlock(message.sequence, isGone);
    this.subQueues[message.subQueue].remove(message.sequence);
    this.lockedSessionOf(message)?.remove(message.sequence);
  }

  private present(message: Message): void {
    const { sequence, subQueue } = message;
    this.expiry.watch(message.expiryMs);
    if (message.state !== "active") return;
    this.subQueues[subQueue].add(sequence);
    this.lockedSessionOf(message)?.add(sequence);
    if (this.forwardTargetOf(subQueue) !== null) this.forwardSoon();
  }

  private lockedSessionOf({ subQueue, sessionId }: Message): Session | null {
    return (this.usesSessions(subQueue) && this.sessions.locked.get(sessionId ?? "")) || null;
  }

  private newDeliveryQueue(subQueue: SubQueue): DeliveryQueue {
    const tags = tagsOf(subQueue, "active");
    const backlog = {
      sequencesFrom: (from: number, limit: number) => this.messages.sequencesFrom(from, tags, limit),
      isTaken: (sequence: number) => this.isLocked(sequence),
    };
    return new DeliveryQueue(this, backlog, subQueue);
  }
}

function retryDelayMs({ initialDelayMs, multiplier, maxDelayMs }: RetryBackoff, failures: number): number {
  return Math.round(Math.min(initialDelayMs * multiplier ** (failures - 1), maxDelayMs));
}
