import type { Timer } from "../base/runtime.ts";
import { statsUnlessBlank } from "../messaging/commands/stats.ts";
import { QUEUED_STATES } from "../messaging/storage/message.ts";
import type { ContainerUsage, SetAsideEntity } from "../model/broker-port.ts";
import { type FragmentRef, type FragmentStats, fragmentKey } from "../model/commands.ts";
import type { ContainerCounts } from "../model/container-counts.ts";
import type { ExecutionContext } from "./execution-context.ts";
import { type ExecutionSchedule, FragmentExecutor } from "./fragment-executor.ts";
import { restoreEntity } from "./lost-definitions.ts";
import type { Sizes } from "./namespace-sizes.ts";
import { catchUpTask } from "./tasks.ts";

type Behind = readonly [executor: FragmentExecutor, storedVersion: number];

/** After a promotion every fragment is behind. One that is used catches up by itself, so the rest leave room for clients. */
const CATCH_UP_PAUSE_MS = 100;

/** The fragments of one container, and which of them wait for a time, for a turn or for room in a commit. */
export class FragmentTable implements ExecutionSchedule {
  /** By entity id, then by fragment number. */
  private readonly byEntity = new Map<string, Map<number, FragmentExecutor>>();
  private readonly reportedUnknown = new Set<string>();
  private readonly wantingBackgroundWork = new Set<FragmentExecutor>();
  private readonly wantingRoom = new Set<FragmentExecutor>();
  private alarm: { readonly atMs: number; readonly timer: Timer } | null = null;

  constructor(
    private readonly context: ExecutionContext,
    private readonly turnSoon: () => void,
  ) {}

  get hasBackgroundWork(): boolean {
    return this.wantingBackgroundWork.size > 0;
  }

  get hasWaitingTasks(): boolean {
    return this.wantingRoom.size > 0;
  }

  of({ namespace, entityId, fragment }: Omit<FragmentRef, "version">): FragmentExecutor {
    const known = this.byEntity.get(entityId)?.get(fragment);
    if (known !== undefined) return known;
    const executor = new FragmentExecutor(
      this.context,
      this,
      { namespace, fragment: fragmentKey({ entityId, fragment }) },
      entityId,
      fragment,
    );
    this.byEntity.set(
      entityId,
      (this.byEntity.get(entityId) ?? new Map<number, FragmentExecutor>()).set(fragment, executor),
    );
    return executor;
  }

  forget(executor: FragmentExecutor): void {
    const { entityId, number } = executor;
    const fragments = this.byEntity.get(entityId);
    if (fragments?.get(number) === executor) fragments.delete(number);
    if (fragments?.size === 0) this.byEntity.delete(entityId);
  }

  wakeAt(atMs: number): void {
    if (atMs >= (this.alarm?.atMs ?? Number.POSITIVE_INFINITY)) return;
    const { epoch, services } = this.context;
    const { messageClock, namespaceClocks } = services.runtime;
    this.cancelAlarm();
    const timer = namespaceClocks.sleep(Math.max(0, atMs - messageClock.nowMs()), () => epoch.act(() => this.ring()));
    this.alarm = { atMs, timer };
  }

  cancelAlarm(): void {
    this.alarm?.timer.cancel();
  }

  wantStep(executor: FragmentExecutor): void {
    this.wantingBackgroundWork.add(executor);
    if (this.context.commits.idle) this.turnSoon();
  }

  /** Every commit has room for this, or a flood of commands would keep it from ever running. */
  runBackgroundWork(): void {
    this.takeTurns(
      this.wantingBackgroundWork,
      (executor) => executor.backgroundWork.runStep(),
      () => false,
    );
  }

  waitForRoom(executor: FragmentExecutor): void {
    this.wantingRoom.add(executor);
    // Whatever else it can be waiting for ends in a turn by itself.
    if (this.context.budget.exhausted || executor.fragment === null) this.turnSoon();
  }

  resumeWaiting(): void {
    this.takeTurns(
      this.wantingRoom,
      (executor) => executor.line.resume(),
      () => this.context.commits.isFull,
    );
  }

  *all(): Generator<FragmentExecutor> {
    for (const fragments of this.byEntity.values()) yield* fragments.values();
  }

  census(): Pick<ContainerUsage, "entities" | "waitingMessages" | "setAside"> {
    let entities = 0;
    let waitingMessages = 0;
    const setAside: SetAsideEntity[] = [];
    for (const { fragment, setAsideReason: reason, scope, name, entityId } of this.all()) {
      if (reason !== null) setAside.push({ namespace: scope.namespace, entity: name ?? entityId, reason });
      if (fragment === null || fragment.deleted) continue;
      entities++;
      for (const { messages } of fragment.queues()) waitingMessages += messages.count("main", ...QUEUED_STATES);
    }
    return { entities, waitingMessages, setAside };
  }

  sizes(): Sizes {
    return [...this.all()].flatMap(({ scope, fragment }) =>
      fragment?.deleted === false ? [[scope.namespace, fragment.context.sizeBytes] as const] : [],
    );
  }

  counts(namespace: string | undefined): ContainerCounts["fragments"] {
    const counts: Array<[string, FragmentStats | null]> = [];
    for (const { fragment, setAsideReason, scope, entityId } of this.all()) {
      if (namespace !== undefined && scope.namespace !== namespace) continue;
      const stats = fragment === null || fragment.deleted ? null : statsUnlessBlank(fragment);
      if (stats !== null || setAsideReason !== null) counts.push([entityId, stats]);
    }
    return counts;
  }

  /** Catches up on changes that nobody told us of, such as a deletion while the container had no owner. */
  reconcile(): void {
    const { epoch, generation, services } = this.context;
    const { directory, logger } = services;
    const { doubts } = generation;
    const loaded = [...this.all()].filter(
      ({ fragment, setAsideReason }) => setAsideReason !== null || (fragment !== null && !fragment.deleted),
    );
    if (loaded.length === 0) {
      generation.reconciled(doubts);
      return;
    }
    directory.fragmentsIn(epoch.container).then(
      (refs) =>
        epoch.act(() => {
          const versions = new Map(refs.map((ref) => [fragmentKey(ref), ref.version]));
          void this.restoreInTurn(loaded.filter(({ scope }) => !versions.has(scope.fragment)));
          this.catchUpInTurn(behindOf(loaded, versions), () => generation.reconciled(doubts));
        }),
      (err: unknown) => logger.debug({ err, container: epoch.container }, "Definitions could not be checked"),
    );
  }

  /** Those that the step has no room for come first in the next, so that a busy fragment cannot keep others waiting. */
  private takeTurns(
    waiting: Set<FragmentExecutor>,
    run: (executor: FragmentExecutor) => void,
    mustStop: () => boolean,
  ): void {
    const { budget, epoch } = this.context;
    let left = waiting.size;
    for (const executor of waiting) {
      if (left-- === 0 || budget.exhausted || mustStop() || !epoch.isActive) return;
      waiting.delete(executor);
      run(executor);
    }
  }

  private ring(): void {
    this.alarm = null;
    let nextMs = Number.POSITIVE_INFINITY;
    for (const executor of this.all()) {
      executor.runDueJobs();
      nextMs = Math.min(nextMs, executor.backgroundWork.wakeAtMs - executor.leadMs);
    }
    this.wakeAt(nextMs);
  }

  /** Never rejects. */
  private async restoreInTurn(unknown: readonly FragmentExecutor[]): Promise<void> {
    const { epoch, store, services } = this.context;
    for (const executor of unknown) {
      if (!epoch.isActive) return;
      const { scope, name: entity } = executor;
      await restoreEntity(services.directory, executor).catch((err: unknown) => {
        if (this.reportedUnknown.has(scope.fragment)) return;
        this.reportedUnknown.add(scope.fragment);
        services.logger.warn(
          { ...scope, entity, store: store.name, err },
          "An entity has data but neither a definition nor a tombstone in the gateway store. Its data is kept",
        );
      });
    }
  }

  private catchUpInTurn(behind: Behind[], allCaughtUp: (() => void) | null): void {
    const { epoch } = this.context;
    const next = behind.pop();
    if (next === undefined) {
      allCaughtUp?.();
      return;
    }
    const [executor, version] = next;
    const goOn = (): void => this.catchUpInTurn(behind, executor.version >= version ? allCaughtUp : null);
    executor.line.submit(catchUpTask(version, () => epoch.after(CATCH_UP_PAUSE_MS, goOn)));
  }
}

/** Topics come last, to be taken first: they may have subscriptions that the gateway store has lost. */
function behindOf(loaded: readonly FragmentExecutor[], versions: ReadonlyMap<string, number>): Behind[] {
  const rank = ([{ fragment }]: Behind): number => Number(fragment?.definition.kind === "topic");
  return loaded
    .map((executor): Behind => [executor, versions.get(executor.scope.fragment) ?? 0])
    .filter(([executor, version]) => version > executor.version)
    .sort((left, right) => rank(left) - rank(right));
}
