import { isRepeatable } from "../messaging/commands/execute.ts";
import { canReadAhead, firstNeedOf } from "../messaging/commands/read-ahead.ts";
import type { Fragment } from "../messaging/fragment.ts";
import { STAGE } from "../messaging/job.ts";
import { type Need, NotReady } from "../messaging/not-ready.ts";
import type { Command } from "../model/commands.ts";
import { type Refusal, RefusalError } from "../model/errors.ts";
import type { ExecutionContext } from "./execution-context.ts";
import type { FragmentSite } from "./fetcher.ts";
import { Pins } from "./pins.ts";
import type { Task } from "./tasks.ts";

const MOST_READ_AHEAD = 32;
const SEARCHES = new Set<Command["kind"]>(["peek", "listSessions", "trace", "readKept", "erase"]);
const LARGEST_PACK_READ_AHEAD_BYTES = 256 * 1024;

/** What a line uses of its fragment's executor. */
export interface LineOwner extends FragmentSite {
  /** Of the entity's definition, as far as it has been applied. */
  readonly version: number;
  /** A store has gone back in time, and its definition has not been checked since. */
  readonly mayHaveLostChanges: boolean;
  /** Gives a refusal if the definition cannot be read. */
  catchUp(version: number): Promise<Refusal | null>;
  runDueJobs(): void;
  /** Why a fragment that is not served is not. */
  absence(): Refusal;
  /** Asks for `resume` in a later turn. */
  waitForRoom(): void;
  lineEmptied(): void;
}

/** Runs one fragment's tasks in order. One that has to wait holds up only those behind it. */
export class TaskLine {
  private tasks: Task[] = [];
  private blocked = false;
  /** Searches that have let other tasks pass, each with what takes it back to its place. */
  private readonly suspended = new WeakMap<Task, () => void>();
  private readonly pins = new Pins();

  constructor(
    private readonly context: ExecutionContext,
    private readonly owner: LineOwner,
  ) {}

  get isEmpty(): boolean {
    return this.tasks.length === 0 && !this.blocked;
  }

  *commands(): Generator<Command> {
    for (const { command } of this.tasks) if (command !== null) yield command;
  }

  submit(task: Task): void {
    if (this.isEmpty && this.attempt(task)) return;
    task.held();
    this.tasks.push(task);
  }

  resume(): void {
    let done = 0;
    while (done < this.tasks.length && !this.blocked && this.attempt(this.tasks[done] as Task)) done++;
    this.tasks = this.tasks.slice(done);
    if (this.isEmpty) this.owner.lineEmptied();
  }

  private readonly takeTurn = (): void => this.context.epoch.act(() => this.resume());

  /** False if the task has to wait. */
  private attempt(task: Task): boolean {
    const { owner } = this;
    const { epoch, commits, budget } = this.context;
    owner.runDueJobs();
    if (!epoch.isActive) return false;
    const { fragment } = owner;
    if (
      commits.isFull ||
      budget.exhausted ||
      (fragment !== null && !fragment.deleted && fragment.stage < STAGE.serving)
    ) {
      owner.waitForRoom();
      return false;
    }
    if (task.command !== null && owner.commitRoom.holdsBack(task.command, this.takeTurn)) return false;
    if (this.needsDefinition(task)) {
      this.block(owner.catchUp(task.version).then((refusal) => epoch.act(() => this.refuseNewer(refusal))));
      return false;
    }
    if (fragment === null) task.refuse(owner.absence());
    else if (!this.run(task, fragment)) return false;
    this.pins.release();
    fragment?.context.scratch.clear();
    fragment?.packSet.endUploads();
    return true;
  }

  private run(task: Task, fragment: Fragment): boolean {
    const { epoch, budget } = this.context;
    const writesBefore = budget.writes;
    this.suspended.get(task)?.();
    this.suspended.delete(task);
    try {
      task.run(fragment);
      if (task.command !== null) this.owner.commitRoom.ran(task.command);
      return true;
    } catch (thrown) {
      if (thrown instanceof RefusalError) {
        task.refuse(thrown.toRefusal());
        return true;
      }
      // One that has changed something before it asks to wait would do so twice.
      const mayRunAgain = budget.writes === writesBefore || task.command === null || isRepeatable(task.command);
      if (thrown instanceof NotReady && mayRunAgain) this.fetchFor(task, fragment, thrown.need);
      else {
        task.crashed();
        epoch.fail(
          thrown instanceof NotReady ? new Error(`A command needed ${thrown.need.kind} when half done.`) : thrown,
        );
      }
      return false;
    }
  }

  private fetchFor(task: Task, fragment: Fragment, need: Need): void {
    const { command } = task;
    const alsoNeeded = command !== null && canReadAhead(command) ? () => this.needsBehind(task, fragment) : undefined;
    const met = this.context.fetcher.meet(need, this.owner, this.pins, alsoNeeded);
    const isSearch = command !== null && SEARCHES.has(command.kind);
    this.block(isSearch && need.kind === "turn" ? met.then(() => this.letOthersPass(task, fragment)) : met);
  }

  private needsBehind(task: Task, fragment: Fragment): Need[] {
    const next = this.tasks.indexOf(task) + 1;
    return this.tasks
      .slice(next, next + MOST_READ_AHEAD)
      .flatMap(({ command }) => (command && firstNeedOf(fragment, command)) ?? [])
      .filter(isSmall);
  }

  /** A search may read a whole backlog. It changes no message that waits, so the entity's other commands need not wait for it. */
  private letOthersPass(search: Task, fragment: Fragment): void {
    this.suspended.set(search, fragment.context.scratch.suspend());
    this.tasks = [...this.tasks.filter((task) => task !== search), search];
  }

  private block(until: Promise<void>): void {
    const { epoch } = this.context;
    const goOn = (): void => {
      this.blocked = false;
      this.resume();
    };
    this.blocked = true;
    until.then(
      () => epoch.act(goOn),
      (cause: unknown) => (this.owner.setAsideIfDamaged(cause) ? epoch.act(goOn) : epoch.fail(cause)),
    );
  }

  private refuseNewer(refusal: Refusal | null): void {
    if (refusal === null) return;
    for (const task of this.tasks) if (this.needsDefinition(task)) task.refuse(refusal);
    this.tasks = this.tasks.filter((task) => !this.needsDefinition(task));
  }

  /** A link or a stream keeps the version that it began with, and trusts the fragment to have had every later change. */
  private needsDefinition({ version }: Task): boolean {
    return version > this.owner.version || this.owner.mayHaveLostChanges;
  }
}

function isSmall(need: Need): boolean {
  return need.kind !== "packs" || need.packs.every(({ mostBytes }) => mostBytes <= LARGEST_PACK_READ_AHEAD_BYTES);
}
