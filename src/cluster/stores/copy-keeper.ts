import { within } from "../../base/scheduling.ts";
import { RefusalError } from "../../model/errors.ts";
import { firstEpochOf, nextGeneration } from "../../model/generation.ts";
import { type ContainerRow, movesOf, type Residence, stateOf } from "../../store/container-moves.ts";
import type { LaidOutContainer } from "../../store/gateway-store.ts";
import type { ContainerClaimer } from "../ownership/container-claimer.ts";
import type { CopyFault } from "../status.ts";
import { movesIn } from "./container-move.ts";
import { type Copy, type CopyStep, type Knowledge, latestMoves, nextSteps } from "./copy-steps.ts";
import type { StoreWorkServices } from "./store-mover.ts";
import type { Whereabouts } from "./whereabouts.ts";

interface FreshCopy extends Copy, ContainerRow {
  readonly claimer: ContainerClaimer;
}

/** One container as it was at one moment. */
interface Finding {
  readonly entry: LaidOutContainer;
  readonly copies: readonly FreshCopy[];
  readonly steps: ReadonlyArray<CopyStep<FreshCopy>>;
}

export interface KeeperServices extends StoreWorkServices {
  readonly whereabouts: Whereabouts;
  isMoving(container: number): boolean;
  /** Spares brokers from all deleting the same rows. */
  isOursToClear(copy: Copy): boolean;
}

/** A copy that was never the container tells of no move. */
const DISCARDED: Residence = { state: "discarded", moves: 0, otherStore: null, epoch: 0 };

/** Finishes or undoes the moves that were cut short, deletes old copies, and notices stores that have gone back in time. */
export class CopyKeeper {
  private missing: readonly number[] = [];
  private retiringSinceMs = new Map<string, number>();
  private isClearing = false;
  private stopped = false;

  constructor(private readonly services: KeeperServices) {}

  /** Costs no query unless the claimers' last readings show that something is to be done. Never rejects. */
  async round(): Promise<void> {
    const { view, whereabouts } = this.services;
    const knowledge = this.knowledge((store) => whereabouts.knows(store));
    const seen = view.layout.containers.map((entry) => ({
      entry,
      steps: nextSteps(entry, whereabouts.copiesOf(entry.id), knowledge),
    }));
    this.noteRetiring(seen.flatMap(({ steps }) => steps));
    const unsettled = seen.filter(({ steps }) => steps.some((step) => this.isDue(step))).map(({ entry }) => entry);
    const findings = unsettled.length === 0 ? [] : await this.examine(unsettled);
    this.noteMissing(findings);
    for (const finding of findings) {
      for (const step of finding.steps) {
        if (this.stopped || step.kind === "missing" || !this.isDue(step)) continue;
        await this.take(step, finding).catch((error: unknown) => this.noteFailure(step.copy, error));
      }
    }
    if (findings.length > 0) void this.clearDiscarded(findings.flatMap(({ copies }) => copies));
  }

  stop(): void {
    this.stopped = true;
  }

  faults(): CopyFault[] {
    return this.services.view.layout.containers.flatMap(({ id: container, store }) => [
      ...(this.missing.includes(container) ? [{ container, store, kind: "missing" as const }] : []),
      ...this.services.whereabouts
        .copiesOf(container)
        .filter((copy) => stateOf(copy) === "superseded")
        .map((copy) => ({ container, store: copy.store, kind: "superseded" as const })),
    ]);
  }

  /** The store of each copy that is still to be deleted. */
  oldCopies(): string[] {
    return this.services.view.layout.containers
      .flatMap(({ id }) => this.services.whereabouts.copiesOf(id))
      .flatMap((copy) => (stateOf(copy) === "departed" || stateOf(copy) === "discarded" ? copy.store : []));
  }

  /** Deletes a container's superseded copies, and starts it again empty if it is missing. */
  async acceptLoss(container: number): Promise<void> {
    const [finding] = await this.examine(this.services.view.layout.containers.filter(({ id }) => id === container));
    const changes = (finding?.copies ?? [])
      .filter((copy) => stateOf(copy) === "superseded")
      .map((copy) => this.change(copy, DISCARDED));
    if (finding?.steps.some(({ kind }) => kind === "missing")) changes.push(this.restartEmpty(finding));
    if (changes.length === 0 || (await Promise.all(changes)).includes(false))
      throw new RefusalError("serverBusy", `The copies of container ${container} are changing. Try again shortly.`);
  }

  private knowledge(isRead: (store: string) => boolean): Knowledge {
    const { view, claimers, isMoving } = this.services;
    const { stores, removed } = view.layout;
    return {
      isComplete: (mentioned) =>
        [...stores, ...mentioned.filter((store) => !removed.some(({ name }) => name === store))].every(isRead),
      isAtRestHere: ({ container, store, epoch }) =>
        !isMoving(container) &&
        claimers().some((claimer) => claimer.store.name === store && claimer.claimOn(container)?.epoch === epoch),
    };
  }

  /** Stores cannot be read at one moment. But a container whose rows are the same in two readings was like that between them. */
  private async examine(entries: readonly LaidOutContainer[]): Promise<Finding[]> {
    const up = this.services.claimers().filter(({ state }) => state === "up");
    const first = await this.read(up);
    const second = await this.read([...first.keys()]);
    const knowledge = this.knowledge((store) => [...second.keys()].some((claimer) => claimer.store.name === store));
    return entries.flatMap((entry) => {
      const [before, copies] = [first, second].map((reading) =>
        [...second.keys()].flatMap(
          (claimer) => reading.get(claimer)?.filter(({ container }) => container === entry.id) ?? [],
        ),
      ) as [FreshCopy[], FreshCopy[]];
      return standingOf(before) === standingOf(copies)
        ? { entry, copies, steps: nextSteps(entry, copies, knowledge) }
        : [];
    });
  }

  /** Leaves out the stores that do not answer. */
  private async read(claimers: readonly ContainerClaimer[]): Promise<Map<ContainerClaimer, FreshCopy[]>> {
    const readings = await Promise.allSettled(
      claimers.map(async (claimer): Promise<[ContainerClaimer, FreshCopy[]]> => {
        const rows = await this.patiently(movesIn(claimer).rows());
        return [claimer, rows.map((row) => ({ ...row, store: claimer.store.name, claimer }))];
      }),
    );
    return new Map(readings.flatMap((reading) => (reading.status === "fulfilled" ? [reading.value] : [])));
  }

  private async take(step: Extract<CopyStep<FreshCopy>, { copy: FreshCopy }>, finding: Finding): Promise<void> {
    const { layouts, logger } = this.services;
    const { copy } = step;
    const { container, store, claimer } = copy;
    const residence = copy.residence ?? DISCARDED;
    switch (step.kind) {
      case "record":
        return this.patiently(layouts.recordMove({ id: container, store }, movesOf(copy)));
      case "discard":
        return void (await this.change(copy, DISCARDED));
      case "retire":
        return void (await this.change(copy, { ...residence, state: "discarded" }));
      case "activate":
        if (!(await this.change(copy, { ...residence, state: "resident" }, copy))) return;
        logger.info({ container, store }, "A move that was cut short has been finished");
        return claimer.lookAfter(0);
      case "supersede":
        // Its owner may be committing all the while.
        if (await this.change({ ...copy, commitCounter: undefined }, { ...residence, state: "superseded" }))
          logger.error({ container, store }, "A store has gone back in time, and its copy of a container is set aside");
        return;
      case "revive":
        if (!(await this.makeResident(claimer, copy, finding))) return;
        logger.warn({ container, store }, "A container's store has gone back in time, so an earlier copy is served");
        return claimer.lookAfter(0);
    }
  }

  private async restartEmpty(finding: Finding): Promise<boolean> {
    const { id: container, store } = finding.entry;
    const claimer = this.services.claimers().find((each) => each.store.name === store);
    const row = finding.copies.find((copy) => copy.store === store) ?? null;
    if (claimer === undefined) return false;
    if (row !== null && stateOf(row) !== "vacated") {
      const discarded = { ...row, commitCounter: row.commitCounter + 1 };
      if (!(await this.change(row, DISCARDED))) return false;
      await this.clear({ ...discarded, owner: null, residence: DISCARDED });
      const [cleared] = await this.examine([finding.entry]);
      return (
        cleared?.steps.some(({ kind }) => kind === "missing") === true && !this.stopped && this.restartEmpty(cleared)
      );
    }
    this.services.logger.warn({ container, store }, "A container that was missing starts again, empty");
    return this.makeResident(claimer, row, finding);
  }

  /** As one more move, so that it outranks every copy that may come to light. */
  private makeResident(claimer: ContainerClaimer, row: FreshCopy | null, { entry, copies }: Finding): Promise<boolean> {
    const generation = nextGeneration(0, this.services.runtime.wallTimeMs());
    const epoch = Math.max(firstEpochOf(generation), ...copies.map((copy) => copy.epoch));
    const residence: Residence = {
      state: "resident",
      moves: latestMoves(entry, copies) + 1,
      otherStore: null,
      epoch,
      generation,
    };
    return this.patiently(movesIn(claimer).change(entry.id, row, { owner: null, epoch, handover: null, residence }));
  }

  private change(
    copy: Omit<FreshCopy, "commitCounter"> & { readonly commitCounter: number | undefined },
    residence: Residence,
    { handover }: Pick<ContainerRow, "handover"> = { handover: null },
  ): Promise<boolean> {
    const changed = { owner: null, epoch: copy.epoch, handover, residence };
    return this.patiently(movesIn(copy.claimer).change(copy.container, copy, changed));
  }

  /** This can take long, so no round waits for it. */
  private async clearDiscarded(copies: readonly FreshCopy[]): Promise<void> {
    if (this.isClearing) return;
    this.isClearing = true;
    for (const copy of copies) {
      if (stateOf(copy) !== "discarded" || !this.services.isOursToClear(copy)) continue;
      await this.clear(copy).catch((error: unknown) => this.noteFailure(copy, error));
    }
    this.isClearing = false;
  }

  private async clear(copy: FreshCopy): Promise<void> {
    while (!this.stopped) {
      if (await this.patiently(movesIn(copy.claimer).clearSome(copy.container, copy.commitCounter))) continue;
      await this.change(copy, { ...(copy.residence ?? DISCARDED), state: "vacated" });
      return;
    }
  }

  private isDue(step: CopyStep<Copy>): boolean {
    const { runtime, timing, isOursToClear } = this.services;
    if (step.kind === "clear") return !this.isClearing && isOursToClear(step.copy);
    if (step.kind !== "retire") return true;
    const sinceMs = this.retiringSinceMs.get(nameOf(step.copy));
    return sinceMs !== undefined && runtime.steadyClock.nowMs() - sinceMs >= timing.keepOldCopyMs;
  }

  private noteRetiring(steps: ReadonlyArray<CopyStep<Copy>>): void {
    const nowMs = this.services.runtime.steadyClock.nowMs();
    const names = steps.flatMap((step) => (step.kind === "retire" ? nameOf(step.copy) : []));
    this.retiringSinceMs = new Map(names.map((name) => [name, this.retiringSinceMs.get(name) ?? nowMs]));
  }

  private noteMissing(findings: readonly Finding[]): void {
    const missing = findings.filter(({ steps }) => steps.some(({ kind }) => kind === "missing"));
    for (const { entry } of missing.filter(({ entry }) => !this.missing.includes(entry.id))) {
      const fields = { container: entry.id, store: entry.store };
      this.services.logger.error(fields, "A container is missing: its store has gone back to before it moved there");
    }
    this.missing = missing.map(({ entry }) => entry.id);
  }

  private noteFailure({ container, store }: Copy, error: unknown): void {
    this.services.logger.debug({ container, store, err: error }, "A container's copies could not be seen to yet");
  }

  private patiently<T>(work: Promise<T>): Promise<T> {
    return within(this.services.runtime.steadyClock, this.services.timing.leaseMs, work);
  }
}

function nameOf(copy: Copy): string {
  return `${copy.container}.${movesOf(copy)}.${copy.store}`;
}

function standingOf(copies: readonly Copy[]): string {
  return JSON.stringify(copies.map(({ store, owner, epoch, residence }) => [store, owner, epoch, residence]));
}
