import { FORMAT } from "../model/broker-port.ts";
import type { MessagingDefinition, TopicChange } from "../model/definitions.ts";
import { firstNumberFor } from "../model/generation.ts";
import type { ReceiveSettings } from "../model/setting-table.ts";
import { subscriptionSettings, withDefaults } from "../model/settings.ts";
import { type Context, type FragmentHost, Scratch } from "./context.ts";
import { Conversion, type ConvertedFragment } from "./format-1/conversion.ts";
import { History } from "./history/history.ts";
import { STAGE, type Stage } from "./job.ts";
import { closeDeleted, DeletionCleanup } from "./queue/deletion-cleanup.ts";
import type { DeliveryQueue } from "./queue/delivery-queue.ts";
import { IdleTimes } from "./queue/idle-times.ts";
import { LockRecovery } from "./queue/lock-recovery.ts";
import { Queue, type QueueOwner, ROOT_QUEUE_ID } from "./queue/queue.ts";
import { DuplicateHistory } from "./sending/duplicates.ts";
import { FanOut } from "./sending/fan-out.ts";
import { Intake, type IntakeParts } from "./sending/intake.ts";
import { Receipts } from "./sending/receipts.ts";
import { Schedule } from "./sending/schedule.ts";
import { Subscriptions } from "./sending/subscriptions.ts";
import { Compaction } from "./storage/compaction.ts";
import type { Message } from "./storage/message.ts";
import type { MessageTable } from "./storage/message-table.ts";
import { PackSet } from "./storage/pack-set.ts";
import { PendingChanges } from "./storage/pending-changes.ts";
import { type FragmentRecord, LoadedRecords } from "./storage/records.ts";
import { ForwardTargets } from "./transfer/forward-targets.ts";
import { Forwarding } from "./transfer/forwarding.ts";
import { Inbox } from "./transfer/inbox.ts";
import { Outbox } from "./transfer/outbox.ts";
import { Pump, type TransferSource } from "./transfer/pump.ts";

/** The owners of tables that are no queue's. */
const OTHER_TABLE_OWNERS = new Set(["", "outbox", "fanOut"]);
const DEFAULT_RECEIVE_SETTINGS: ReceiveSettings = subscriptionSettings({});

/** All that a whole fragment takes from its container. */
export interface DispatchingHost extends FragmentHost {
  /** The delivery queue may have something for its receivers. */
  offer(queue: Queue, deliveryQueue: DeliveryQueue): void;
  /** The entity has been deleted and its transfers have drained, so nothing that it has stored is needed. */
  erase(): void;
}

/** One fragment of a queue or topic: all of it, unless the entity is partitioned. This class only joins the parts. */
export class Fragment implements QueueOwner, IntakeParts, TransferSource, ConvertedFragment {
  readonly context: Context;
  readonly packSet: PackSet;
  /** A queue's messages. For a topic, it gives out the numbers, and holds the schedule and the transfer dead letters. */
  readonly root: Queue;
  readonly schedule: Schedule;
  readonly duplicates: DuplicateHistory;
  readonly receipts: Receipts;
  readonly outbox: Outbox;
  readonly fanOut: FanOut;
  readonly subscriptions: Subscriptions;
  readonly intake: Intake;
  readonly inbox: Inbox;
  readonly history: History;
  readonly forwardTargets = new ForwardTargets();
  private readonly forwarding: Forwarding;
  private readonly lockRecovery: LockRecovery;
  private readonly idleTimes: IdleTimes;
  private readonly cleanup: DeletionCleanup;
  private conversion: Conversion | null = null;

  private constructor(
    definition: MessagingDefinition,
    fragmentNumber: number,
    private readonly host: DispatchingHost,
  ) {
    const { journal, commits, budget } = host;
    const context: Context = {
      host,
      journal,
      commits,
      budget,
      pendingChanges: new PendingChanges(host, budget),
      scratch: new Scratch(),
      fragmentNumber,
      definition,
      firstNumber: firstNumberIn(host, definition),
      history: null,
      isDeleted: false,
      sizeBytes: 0,
    };
    const pump = new Pump(this);
    this.context = context;
    this.packSet = new PackSet(context, (bytes) => compaction.wasted(bytes));
    this.history = new History(context, this.packSet);
    const compaction = new Compaction(context, this.packSet, () => [this.outbox, ...this.queues()]);
    this.root = new Queue(ROOT_QUEUE_ID, definition.name, receiveSettingsOf(definition), this);
    this.schedule = new Schedule(this.root);
    this.duplicates = new DuplicateHistory(context);
    this.receipts = new Receipts(context);
    this.outbox = new Outbox(context, this.packSet, (stream) => pump.advance(stream));
    this.forwarding = new Forwarding(context, this.forwardTargets, this.outbox);
    this.cleanup = new DeletionCleanup(context);
    this.subscriptions = new Subscriptions(this, (queue) => this.cleanup.add(queue));
    this.fanOut = new FanOut(this);
    this.intake = new Intake(this);
    this.inbox = new Inbox(context, this.intake, this.schedule);
    this.lockRecovery = new LockRecovery(context);
    this.idleTimes = new IdleTimes(context, () => this.queues());
  }

  static create(definition: MessagingDefinition, number: number, host: DispatchingHost): Fragment {
    host.journal.put("format", "", FORMAT);
    return new Fragment(definition, number, host);
  }

  /** Null if the records hold no definition. */
  static load(stored: readonly FragmentRecord[], number: number, host: DispatchingHost): Fragment | null {
    const records = new LoadedRecords(stored);
    const definition = records.value<MessagingDefinition>("definition", "");
    if (definition === undefined) return null;
    const fragment = new Fragment(withDefaults(definition), number, host);
    fragment.packSet.load(records);
    fragment.history.load(records);
    fragment.root.load(records);
    fragment.subscriptions.load(records);
    fragment.loadDeletedSubscriptions(records);
    fragment.outbox.load(records);
    fragment.fanOut.load(records);
    fragment.inbox.load(records);
    fragment.duplicates.ledger.load(records);
    fragment.receipts.load(records);
    fragment.lockRecovery.load(records, fragment.queues());
    fragment.idleTimes.watch();
    if (records.value("format", "") === undefined) fragment.conversion = new Conversion(fragment, records);
    if (records.value("tombstone", "") !== undefined) fragment.close();
    return fragment;
  }

  get definition(): MessagingDefinition {
    return this.context.definition;
  }

  get deleted(): boolean {
    return this.context.isDeleted;
  }

  get stage(): Stage {
    if (this.context.pendingChanges.areTooMany || this.history.lateNames?.areTooMany) return STAGE.applyingChanges;
    if (this.conversion !== null) return STAGE.converting;
    if (this.lockRecovery.isUnderWay) return STAGE.recoveringLocks;
    return this.fanOut.isBehind ? STAGE.fanningOut : STAGE.serving;
  }

  /** Not while they bring back a subscription that is still being emptied, whose deletion the gateway store has lost. */
  canApply(changes: readonly TopicChange[]): boolean {
    return !changes.some(({ subscriptionId, definition }) => definition && this.cleanup.queues.has(subscriptionId));
  }

  /** Applies a newer version of the definition, and what has changed in its parts. If that is complete, other rules go. */
  define(definition: MessagingDefinition, changes: readonly TopicChange[], isComplete = false): void {
    if (definition.generation !== this.definition.generation) this.forwardTargets.forgetAll();
    this.context.firstNumber = firstNumberIn(this.host, definition);
    // Keys are the gateway's business, and are kept out of messaging stores.
    this.context.definition = {
      ...definition,
      settings: { ...definition.settings, authorizationRules: [] },
    } as MessagingDefinition;
    this.context.journal.put("definition", "", this.definition);
    this.history.reconfigure();
    this.root.reconfigure(receiveSettingsOf(this.definition));
    this.duplicates.ledger.watch();
    if (isComplete) this.subscriptions.keepOnlyRules(changes);
    for (const change of changes) this.subscriptions.apply(change);
    this.idleTimes.watch();
  }

  /** Writes what the next owner needs and the store does not yet have. */
  leave(keepLocks: boolean): void {
    this.idleTimes.storeAll();
    this.history.leave();
    if (!keepLocks) this.lockRecovery.discard();
    for (const { storedLocks } of this.queues()) {
      if (keepLocks) storedLocks.storeAll();
      else storedLocks.discard();
    }
  }

  /** Acts on the entity's tombstone. */
  delete(): void {
    if (this.deleted) return;
    this.context.journal.put("tombstone", "", true);
    this.close();
  }

  converted(): void {
    this.context.journal.put("format", "", FORMAT);
    this.conversion = null;
  }

  forwardSoon(queue: Queue): void {
    this.forwarding.forwardSoon(queue);
  }

  offer(queue: Queue, deliveryQueue: DeliveryQueue): void {
    this.host.offer(queue, deliveryQueue);
  }

  activate(message: Message): void {
    this.intake.activate(message);
  }

  transferEnded(): void {
    this.forwarding.resume();
    this.cleanup.resume();
    if (this.deleted && this.outbox.close()) this.host.erase();
  }

  /** The root queue and those of the subscriptions. */
  *queues(): Generator<Queue> {
    yield this.root;
    for (const { queue } of this.subscriptions.byId.values()) yield queue;
  }

  messageTables(): MessageTable[] {
    const queues = [...this.queues(), ...this.cleanup.queues.values()];
    return [this.outbox.messages, this.fanOut.waiting, ...queues.map(({ messages }) => messages)];
  }

  queueById(id: string): Queue {
    const queue = this.findQueue(id);
    if (queue === undefined) throw new Error(`'${this.definition.name}' has no queue with the id ${id}.`);
    return queue;
  }

  queueOrDeleted(id: string, requiresSession = false): Queue {
    const known = this.findQueue(id);
    if (known !== undefined) return known;
    const queue = new Queue(id, this.definition.name, { ...DEFAULT_RECEIVE_SETTINGS, requiresSession }, this);
    this.cleanup.add(queue);
    return queue;
  }

  private findQueue(id: string): Queue | undefined {
    return id === ROOT_QUEUE_ID ? this.root : (this.subscriptions.byId.get(id)?.queue ?? this.cleanup.queues.get(id));
  }

  /** Transfers that were already committed are left to drain. */
  private close(): void {
    this.context.isDeleted = true;
    this.context.history = null;
    this.lockRecovery.discard();
    for (const queue of this.queues()) closeDeleted(queue);
    this.transferEnded();
  }

  /** Tables with no subscription left belong to one whose deletion was under way. */
  private loadDeletedSubscriptions(records: LoadedRecords): void {
    for (const id of records.owners("table")) {
      if (OTHER_TABLE_OWNERS.has(id) || this.findQueue(id) !== undefined) continue;
      this.queueOrDeleted(id, records.ownedBy("table", id).has("sessions")).load(records);
    }
  }
}

function firstNumberIn(host: FragmentHost, definition: MessagingDefinition): number {
  return firstNumberFor(definition, Math.max(host.generation, definition.generation ?? 0));
}

function receiveSettingsOf(definition: MessagingDefinition): ReceiveSettings {
  return definition.kind === "queue" ? definition.settings : DEFAULT_RECEIVE_SETTINGS;
}
