import { Budget } from "../messaging/budget.ts";
import { isRepeatable } from "../messaging/commands/execute.ts";
import type { HandedLocks } from "../messaging/queue/lock-recovery.ts";
import { decodeValue, encodeValue } from "../messaging/storage/records.ts";
import type { ContainerGrant, ContainerUsage, ToBroker } from "../model/broker-port.ts";
import type { Command } from "../model/commands.ts";
import type { ContainerCounts, CountsRequest } from "../model/container-counts.ts";
import type { CommitFollower } from "../store/container-moves.ts";
import { DamagedStoreError, type LoadedScope, type MessagingStore } from "../store/messaging-store.ts";
import { CommandLogs } from "./command-logs.ts";
import { CommitLoop, type Writer } from "./commit-loop.ts";
import { CommitRoom, type CommitShares } from "./commit-shares.ts";
import { ConsumerCredit } from "./consumer-credit.ts";
import { ContainerGeneration } from "./container-generation.ts";
import { DeliveryScheduler } from "./delivery-scheduler.ts";
import { Epoch } from "./epoch.ts";
import { Fetcher } from "./fetcher.ts";
import { FragmentTable } from "./fragment-table.ts";
import { withLockNonce } from "./missing-nonce.ts";
import type { Sizes } from "./namespace-sizes.ts";
import { OutgoingQueue } from "./outgoing.ts";
import type { RouterChannel } from "./router-channel.ts";
import type { BrokerServices, StepKind } from "./services.ts";
import { type CommandContext, CommandTask, OpenDemandTask, reply } from "./tasks.ts";
import { WorkCounter } from "./work-counter.ts";

const HOUSEKEEPING_INTERVAL_MS = 60_000;
const LEASE_DOUBT_POLL_MS = 10;

/**
 * One epoch of one container. Commands change memory as they arrive; each turn then commits what they wrote and sends
 * what has become durable. Whatever goes wrong, the answer is to forget memory and let the next epoch load the store.
 */
export class Container {
  readonly id: number;
  readonly epoch: Epoch;
  private readonly commits: CommitLoop;
  private readonly budget: Budget;
  private readonly deliveries: DeliveryScheduler;
  private readonly outgoing: OutgoingQueue;
  private readonly executors: FragmentTable;
  private readonly commandLogs: CommandLogs;
  private readonly generation: ContainerGeneration;
  private readonly context: CommandContext;
  private turnPending = false;
  private isAwaitingLease = false;
  /** How the last step of background work ended. */
  private lastStep: "withRoom" | "full" | "gaveWay" = "withRoom";
  private writesBeforeStep = 0;
  /** Rows that commands have written since the last step of background work, which must keep up with them. */
  private commandWrites = 0;

  constructor(
    private readonly services: BrokerServices,
    store: MessagingStore,
    private readonly grant: ContainerGrant,
    unloaded: () => void,
  ) {
    const { runtime, cache, crashedCommands, stepLimits } = services;
    const turnSoon = (): void => this.turnSoon();
    const epoch = new Epoch(grant, runtime, {
      acted: () => commits.request(false),
      ended: () => {
        this.executors.cancelAlarm();
        commits.abandon();
        runtime.defer(() => commitRoom.abandon());
        cache.forgetAllOf(commits);
        unloaded();
      },
    });
    const commits: CommitLoop = new CommitLoop(store, grant.claim, runtime.steadyClock, stepLimits.bytes, {
      due: turnSoon,
      committed: (durationMs) => {
        commitRoom.release(commits.durable);
        this.committed(durationMs);
      },
      lost: (why, cause) => epoch.lose(why, cause),
    });
    const commitRoom = new CommitRoom(services.commitShares.get(grant.storeName) as CommitShares, commits);
    const budget = new Budget(stepLimits);
    const fetcher = new Fetcher(epoch, store, commits, services);
    const deliveries = new DeliveryScheduler(epoch, fetcher, budget, turnSoon);
    this.budget = budget;
    this.id = epoch.container;
    this.epoch = epoch;
    this.commits = commits;
    this.deliveries = deliveries;
    this.outgoing = new OutgoingQueue(commits, turnSoon);
    this.context = { epoch, outgoing: this.outgoing, work: new WorkCounter(), crashedCommands };
    this.commandLogs = new CommandLogs(
      (bytes) => commits.wrote(ownRecords, bytes),
      () => runtime.wallTimeMs(),
    );
    const ownRecords: Writer = {
      scope: { namespace: "", fragment: "" },
      takeWrites: () => this.commandLogs.journal.take(),
    };
    this.generation = new ContainerGeneration(this.commandLogs.journal);
    this.executors = new FragmentTable(
      { epoch, generation: this.generation, store, commits, commitRoom, budget, fetcher, deliveries, services },
      turnSoon,
    );
  }

  restore(scopes: readonly LoadedScope[]): void {
    const { handover, generation = 0 } = this.grant.claim;
    const locks = new Map(handover && decodeValue<Array<[string, HandedLocks[]]>>(handover));
    this.epoch.readClock();
    this.generation.load(scopes.find(({ fragment }) => fragment === "")?.records ?? [], generation);
    for (const scope of scopes) {
      const { namespace, fragment: key, records, damage } = scope;
      const [entityId = "", number] = key.split(".");
      if (key !== "")
        this.executors.of({ namespace, entityId, fragment: Number(number) }).restore(scope, locks.get(key) ?? []);
      // Without these, a resent command could act twice.
      else if (damage !== undefined) throw new DamagedStoreError(damage);
      else this.commandLogs.load(records);
    }
    this.commits.request(false);
    this.executors.reconcile();
    this.epoch.after(HOUSEKEEPING_INTERVAL_MS, () => this.keepHouse());
  }

  receive(channel: RouterChannel, message: ToBroker): void {
    if (!this.epoch.isActive) return;
    this.epoch.readClock();
    if (message.kind === "command" || message.kind === "withheld") this.receiveCommand(channel, message);
    else if (message.kind === "demand") this.receiveDemand(channel, message);
    else if (message.kind === "closeDemand") channel.demands.get(message.demandId)?.close();
    this.commits.request(message.kind === "command" && isUnawaited(message.command));
  }

  usage(): ContainerUsage {
    const { container, number: epoch } = this.epoch;
    const { operations, bytes } = this.context.work;
    return { container, epoch, operations, bytes, commits: this.commits.durable, ...this.executors.census() };
  }

  sizes(): Sizes {
    return this.executors.sizes();
  }

  hasOverdueWork(namespace?: string): boolean {
    return [...this.executors.all()].some(
      (executor) =>
        (namespace === undefined || executor.scope.namespace === namespace) &&
        executor.backgroundWork.hasOverdueWork(executor.nowMs()),
    );
  }

  counts({ namespace, unlessMark }: CountsRequest): ContainerCounts {
    const epoch = this.epoch.number;
    const mark = `${epoch}.${this.commits.durable}`;
    return { epoch, mark, fragments: mark === unlessMark ? null : this.executors.counts(namespace) };
  }

  async handOver(keepLocks: boolean): Promise<Buffer | null> {
    this.epoch.act(() => {
      for (const { fragment } of this.executors.all()) fragment?.leave(keepLocks);
    });
    if (!this.epoch.isActive) return null;
    this.epoch.beginHandOver();
    this.turnSoon();
    await this.commits.settled();
    this.turn();
    if (this.epoch.isOver) return null;
    this.unload();
    return encodeValue([]);
  }

  /** The gateway store has gone back in time, so fragments may have definitions and targets that it does not. */
  doubtDefinitions(): void {
    this.epoch.act(() => {
      this.generation.doubt();
      for (const { fragment } of this.executors.all()) fragment?.forwardTargets.forgetAll();
      this.executors.reconcile();
    });
  }

  async follow(follower: CommitFollower | null): Promise<number | null> {
    const commitCounter = await this.commits.follow(follower);
    return this.epoch.isActive ? commitCounter : null;
  }

  unload(): void {
    this.epoch.end();
  }

  private receiveCommand(channel: RouterChannel, message: ToBroker & { kind: "command" | "withheld" }): void {
    const { senderId, number, confirmed } = message;
    const { container, number: epoch } = this.epoch;
    const log = this.commandLogs.find(senderId, confirmed);
    if (log === null) {
      this.outgoing.tell(channel, { kind: "senderForgotten", container, epoch, senderId });
      return;
    }
    log.recipient = channel;
    const verdict = log.judge(number, confirmed);
    if (verdict === "gap") this.outgoing.tell(channel, { kind: "gap", container, epoch, senderId });
    else if (message.kind === "withheld") {
      if (verdict === "new") log.skip(number);
    } else if (verdict === "new" || (verdict === "applied" && isRepeatable(message.command))) {
      const command = withLockNonce(message.command, senderId, number);
      this.executors.of(command.entity).line.submit(new CommandTask(this.context, log, number, command));
    } else if (verdict === "applied") reply(this.context, log, number, log.replyTo(number));
  }

  private receiveDemand(channel: RouterChannel, message: ToBroker & { kind: "demand" }): void {
    const { demandId, target } = message;
    const known = channel.demands.get(demandId);
    if (known?.epoch === this.epoch) known.restate(message);
    else if (target !== null) {
      const demand = new ConsumerCredit(this.context, channel, demandId, target.holder);
      demand.restate(message);
      this.executors.of(target.entity).line.submit(new OpenDemandTask(demand, target, message));
    }
  }

  private turnSoon(): void {
    if (this.turnPending) return;
    this.turnPending = true;
    this.services.runtime.defer(this.deferredTurn);
  }

  private readonly deferredTurn = (): void => {
    this.turnPending = false;
    this.turn();
  };

  /** The next commit is started first, so that the disk works while we answer. */
  private turn(): void {
    if (this.epoch.isOver || !this.checkLease()) return;
    const wasPending = this.turnPending;
    // What this turn itself asks for is done by this turn, or by the one that follows its commit.
    this.turnPending = true;
    let hasTasksLeft = false;
    try {
      this.epoch.readClock();
      this.endStep("commands");
      if (this.commits.idle) this.runBackgroundWork();
      if (this.epoch.isOver) return;
      this.endStep("background");
      this.commits.request(false);
      this.commits.start();
      this.endStep("commands");
      this.executors.resumeWaiting();
      hasTasksLeft = this.executors.hasWaitingTasks && this.budget.exhausted;
      this.endStep("commands");
      this.deliveries.run();
      this.commits.request(false);
      this.endStep("deliveries");
    } catch (cause) {
      this.epoch.fail(cause);
      return;
    }
    this.turnPending = wasPending;
    const hasBackgroundWork = this.commits.idle && this.executors.hasBackgroundWork;
    const hasWork = hasTasksLeft || hasBackgroundWork || this.deliveries.hasWork || this.commits.isDue;
    if (this.epoch.isActive && hasWork) this.turnSoon();
    this.services.cache.trim();
    if (!this.epoch.isOver) this.outgoing.send();
  }

  /** A few writes that have waited for one full step get a commit to themselves, and so do not wait for the next too. */
  private runBackgroundWork(): void {
    const { budget, commits } = this;
    const givesWay = this.lastStep === "full" && commits.isDue && commits.isSmall;
    if (!givesWay) {
      budget.shorten(this.commandWrites);
      this.commandWrites = 0;
      this.executors.runBackgroundWork();
    }
    this.lastStep = givesWay ? "gaveWay" : budget.exhausted ? "full" : "withRoom";
  }

  /** Says whether anything may be sent now. */
  private checkLease(): boolean {
    const state = this.grant.leaseState();
    if (state === "valid") return true;
    // A hand-over has no time to wait, and the next owner will find all that was committed.
    if (state === "over" || !this.epoch.isActive) this.epoch.lose("leaseExpired");
    else if (!this.isAwaitingLease) {
      this.isAwaitingLease = true;
      this.epoch.after(LEASE_DOUBT_POLL_MS, () => {
        this.isAwaitingLease = false;
        this.turnSoon();
      });
    }
    return false;
  }

  /** Background work, waiting commands, deliveries, and what arrives between turns each have a budget of their own. */
  private endStep(kind: StepKind): void {
    const { rows, writes } = this.budget;
    if (kind === "commands") this.commandWrites += writes - this.writesBeforeStep;
    this.writesBeforeStep = writes;
    this.services.onStep(kind, rows);
    this.budget.renew();
  }

  private committed(durationMs: number): void {
    this.services.onCommit(durationMs);
    this.deliveries.committed();
    if (this.lastStep !== "withRoom" && this.executors.hasBackgroundWork) this.answerBeforeNextStep();
    else this.turn();
  }

  /** Gateways write in a later turn, both these answers and those of the containers that shared the sync. */
  private answerBeforeNextStep(): void {
    if (this.epoch.isOver || !this.checkLease()) return;
    this.outgoing.send();
    this.services.runtime.defer(() => this.turnSoon());
  }

  private keepHouse(): void {
    this.commandLogs.forgetSilent();
    this.executors.reconcile();
    this.epoch.after(HOUSEKEEPING_INTERVAL_MS, () => this.keepHouse());
  }
}

function isUnawaited(command: Command): boolean {
  return command.kind === "settle" && command.outcome.kind === "complete" && command.outcome.unawaited === true;
}
