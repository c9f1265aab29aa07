import type { Randomness } from "../base/runtime.ts";
import type { Budget } from "../messaging/budget.ts";
import { type DispatchingHost, Fragment } from "../messaging/fragment.ts";
import type { Job } from "../messaging/job.ts";
import type { DeliveryQueue } from "../messaging/queue/delivery-queue.ts";
import { type HandedLocks, recordsOfHandedLocks } from "../messaging/queue/lock-recovery.ts";
import type { Queue } from "../messaging/queue/queue.ts";
import type { Cache } from "../messaging/storage/cache.ts";
import { Journal } from "../messaging/storage/journal.ts";
import type { Command, FragmentAddress, TransferBatch, TransferRefusal } from "../model/commands.ts";
import type { DefinitionUpdate } from "../model/definitions.ts";
import { entityNotFound, type Refusal, type Result } from "../model/errors.ts";
import type { Mishap } from "../model/mishaps.ts";
import type { Writes } from "../model/writes.ts";
import { messageOf } from "../store/errors.ts";
import { DamagedStoreError, type LoadedScope, type Scope } from "../store/messaging-store.ts";
import { BackgroundWork } from "./background-work.ts";
import type { CommitLoop, Writer } from "./commit-loop.ts";
import type { CommitRoom } from "./commit-shares.ts";
import { eraseScope } from "./erase-scope.ts";
import type { ExecutionContext } from "./execution-context.ts";
import { readUpdate } from "./lost-definitions.ts";
import { type LineOwner, TaskLine } from "./task-line.ts";

const TRANSFER_RETRY_MS = 500;
const STILL_EMPTYING: Refusal = {
  kind: "serverBusy",
  message: "A subscription whose deletion was undone by a restore or a promotion is still being emptied. Try again.",
};

/** Says when each fragment runs next. */
export interface ExecutionSchedule {
  /** By the clock that all namespaces share. */
  wakeAt(atMs: number): void;
  wantStep(executor: FragmentExecutor): void;
  waitForRoom(executor: FragmentExecutor): void;
  forget(executor: FragmentExecutor): void;
}

/** Hosts one fragment in its container: from its definition or its records, until it is erased or set aside. */
export class FragmentExecutor implements DispatchingHost, LineOwner, Writer {
  readonly commits: CommitLoop;
  readonly commitRoom: CommitRoom;
  readonly budget: Budget;
  readonly cache: Cache;
  readonly random: Randomness;
  readonly journal = new Journal((bytes) => this.wrote(bytes));
  readonly line: TaskLine;
  readonly backgroundWork: BackgroundWork;
  /** Null until its definition has been fetched, and once it is set aside or being erased. */
  fragment: Fragment | null = null;
  /** Null until a definition has been seen. */
  name: string | null = null;
  /** Why it is not served although its entity exists. */
  setAsideReason: string | null = null;
  private isErasing = false;
  private caughtUpTo = 0;
  private greatestLeadMs = 0;
  /** The container's `doubts` when it last read its definition. */
  private doubtsAnswered = -1;

  constructor(
    private readonly context: ExecutionContext,
    private readonly schedule: ExecutionSchedule,
    readonly scope: Scope,
    readonly entityId: string,
    readonly number: number,
  ) {
    this.commits = context.commits;
    this.budget = context.budget;
    this.cache = context.services.cache.of(scope.namespace);
    this.commitRoom = context.commitRoom;
    this.commitRoom.shares.noteUser(scope.namespace);
    this.random = context.services.runtime.random;
    this.line = new TaskLine(context, this);
    this.backgroundWork = new BackgroundWork(context, this, {
      wantStep: () => schedule.wantStep(this),
      wakeAt: (atMs) => schedule.wakeAt(atMs - this.leadMs),
    });
  }

  get version(): number {
    return Math.max(this.caughtUpTo, this.fragment?.definition.version ?? 0);
  }

  /** How far its namespace's clock is ahead. It does not fall back when the namespace is deleted. */
  get leadMs(): number {
    const leadMs = this.context.services.runtime.namespaceClocks.leadOf(this.scope.namespace);
    if (leadMs > this.greatestLeadMs) this.greatestLeadMs = leadMs;
    return this.greatestLeadMs;
  }

  get generation(): number {
    return this.context.generation.value;
  }

  get mayHaveLostChanges(): boolean {
    const { generation } = this.context;
    return !generation.isReconciled && this.doubtsAnswered < generation.doubts;
  }

  get isStoreFull(): boolean {
    return this.context.store.isFull;
  }

  get isStoreShortOfRoom(): boolean {
    return this.context.store.isShortOfRoom;
  }

  get defaultHistoryMs(): number {
    return this.context.services.defaultHistoryMs;
  }

  get canMove(): boolean {
    return !this.context.store.exclusive;
  }

  get wasHandedOver(): boolean {
    return this.context.epoch.wasHandedOver;
  }

  get namespaceRoomBytes(): number {
    return this.context.services.sizes.roomOf(this.scope.namespace);
  }

  get namespaceLimitBytes(): number {
    return this.context.services.sizes.limitOf(this.scope.namespace);
  }

  count(mishap: Mishap): void {
    this.context.services.onMishap(mishap);
  }

  grew(bytes: number): void {
    const { services, epoch } = this.context;
    if (this.fragment?.deleted === false) services.sizes.grew(epoch.container, this.scope.namespace, bytes);
  }

  restore({ records, damage }: LoadedScope, locks: readonly HandedLocks[]): void {
    const failure = damage ?? this.context.services.failedFragments.reasonOf(this.scope);
    try {
      const handed = recordsOfHandedLocks(locks);
      for (const { kind, key, value } of handed) this.journal.putBytes(kind, key, value);
      const fragment = failure === undefined ? Fragment.load(records.concat(handed), this.number, this) : null;
      if (fragment === null) this.setAside(failure ?? "Its store is damaged: it has data but no definition.");
      else if (!this.isErasing) this.adopt(fragment);
    } catch (cause) {
      this.journal.take();
      this.setAside(`Its records cannot be read: ${messageOf(cause)}`, cause);
    }
  }

  nowMs(): number {
    return this.context.epoch.nowMs + this.leadMs;
  }

  wrote(bytes: number): void {
    this.budget.bytes += bytes;
    this.commits.wrote(this, bytes);
  }

  takeWrites(): Writes {
    try {
      return this.journal.take();
    } catch (cause) {
      this.crashed(cause);
      throw cause;
    }
  }

  runSoon(job: Job): void {
    this.backgroundWork.runSoon(job);
  }

  runOnTime(job: Job): void {
    this.backgroundWork.runOnTime(job);
  }

  runDueJobs(): void {
    this.backgroundWork.runDue(this.nowMs());
  }

  offer(queue: Queue, deliveryQueue: DeliveryQueue): void {
    this.context.deliveries.offer(deliveryQueue, queue, this);
  }

  transfer(
    entity: FragmentAddress,
    batches: readonly TransferBatch[],
    answered: (result: Result<readonly TransferRefusal[]>) => void,
  ): void {
    const { epoch, services } = this.context;
    const command = { kind: "transfer", entity, streamId: this.scope.fragment, batches } as const;
    services.router.submit(entity.container, command, (result) => {
      if (result.ok || result.error.kind === "entityNotFound") epoch.act(() => answered(result));
      else epoch.act(() => epoch.after(TRANSFER_RETRY_MS, () => answered(result)));
    });
  }

  waitingCommands(): Iterable<Command> {
    return this.line.commands();
  }

  waitForRoom(): void {
    this.schedule.waitForRoom(this);
  }

  lineEmptied(): void {
    if (this.fragment === null && this.setAsideReason === null && !this.isErasing) this.schedule.forget(this);
  }

  absence(): Refusal {
    const name = this.name ?? this.entityId;
    if (this.setAsideReason === null) return entityNotFound(name).toRefusal();
    return {
      kind: "internal",
      message: `'${name}' has been set aside, and can only be deleted. ${this.setAsideReason}`,
    };
  }

  apply(change: () => void): void {
    this.context.epoch.act(() => {
      try {
        if (this.fragment !== null) change();
      } catch (cause) {
        this.crashed(cause);
      }
    });
  }

  crashed(cause: unknown): void {
    const { epoch, services } = this.context;
    if (epoch.isSoleOwner) services.failedFragments.add(this.scope, `The broker failed on it: ${messageOf(cause)}`);
    epoch.fail(cause);
  }

  setAsideIfDamaged(cause: unknown): boolean {
    // A read that was under way misses what an erasure has removed.
    if (!(cause instanceof DamagedStoreError) || this.fragment === null) return this.fragment === null;
    const { epoch } = this.context;
    // So does a deposed owner, whatever its successor has removed. That is no damage.
    if (epoch.isSoleOwner) epoch.act(() => this.setAside(cause.message, cause));
    else epoch.lose("leaseExpired");
    return true;
  }

  erase(): void {
    if (this.isErasing) return;
    const { epoch, services } = this.context;
    this.isErasing = true;
    this.caughtUpTo = Number.POSITIVE_INFINITY;
    this.setAsideReason = null;
    this.stopServing();
    services.failedFragments.forget(this.scope);
    const erased = (): void => {
      this.isErasing = false;
      this.line.resume();
    };
    // The work now running may still write.
    Promise.resolve()
      .then(() => eraseScope(this.context, this.scope, this.journal))
      .then(
        () => epoch.act(erased),
        (cause: unknown) => epoch.fail(cause),
      );
  }

  async catchUp(wanted: number): Promise<Refusal | null> {
    const { epoch, services } = this.context;
    const { doubts } = this.context.generation;
    let update: DefinitionUpdate;
    try {
      update = await readUpdate(services.directory, this);
    } catch (err) {
      services.logger.warn({ err, ...this.scope }, "An entity's definition could not be read");
      return { kind: "serverBusy", message: "The entity's definition cannot be read just now. Try again." };
    }
    if (update.state === "current" && this.fragment?.canApply(update.changes) === false) return STILL_EMPTYING;
    epoch.act(() => {
      this.doubtsAnswered = doubts;
      this.caughtUpTo = Math.max(this.caughtUpTo, update.state === "deleted" ? Number.POSITIVE_INFINITY : wanted);
      if (update.state === "current") this.define(update);
      else if (update.state === "deleted" && this.setAsideReason !== null) this.erase();
      else if (update.state === "deleted") this.fragment?.delete();
      if (update.state === "deleted") services.sizes.measure(epoch.container);
    });
    return null;
  }

  private define({ entity, changes, isComplete }: DefinitionUpdate & { state: "current" }): void {
    this.name = entity.name;
    if (this.setAsideReason !== null || this.isErasing) return;
    const fragment = this.fragment ?? this.adopt(Fragment.create(entity, this.number, this));
    if (!fragment.deleted) fragment.define(entity, changes, isComplete);
  }

  private adopt(fragment: Fragment): Fragment {
    this.fragment = fragment;
    this.name = fragment.definition.name;
    return fragment;
  }

  private setAside(reason: string, err?: unknown): void {
    const { fragment, scope, name: entity } = this;
    const { epoch, store, services } = this.context;
    if (fragment?.deleted) {
      this.erase();
      return;
    }
    this.setAsideReason = reason;
    this.stopServing();
    services.sizes.measure(epoch.container);
    const fields = { err, reason, entity, ...scope, store: store.name, container: epoch.container };
    services.logger.error(fields, "An entity has been set aside");
    for (const queue of fragment?.queues() ?? [])
      for (const deliveryQueue of queue.deliveryQueues()) deliveryQueue.endReceivers(this.absence());
  }

  private stopServing(): void {
    this.fragment = null;
    this.backgroundWork.stop();
    this.waitForRoom();
  }
}
