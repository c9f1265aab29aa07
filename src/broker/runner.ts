import { type CommitProgress, type FragmentHost, type Need, NotReady, type PackCache } from "../messaging/context.ts";
import { messageIdsOf } from "../messaging/execute.ts";
import { Fragment } from "../messaging/fragment.ts";
import type { Journal } from "../messaging/journal.ts";
import type { Outlet } from "../messaging/outlet.ts";
import type { Pack } from "../messaging/packs.ts";
import type { Command } from "../model/commands.ts";
import type { DefinitionUpdate } from "../model/definitions.ts";
import { entityNotFound, type Refusal, RefusalError } from "../model/errors.ts";
import type { Randomness } from "../model/runtime.ts";
import { DamagedStoreError, ON_DEMAND_RECORD_KIND, type Scope } from "../store/messaging-store.ts";
import { Chores } from "./chores.ts";
import type { Writer } from "./commit-loop.ts";
import type { Container } from "./container.ts";

const MAX_IDS_PER_READ = 5_000;

/** A command, or the opening of a demand, in its entity's line. */
export interface Task {
  /** The version of the entity that its sender saw. */
  readonly version: number;
  readonly command: Command | null;
  /** May throw RefusalError or NotReady. */
  run(fragment: Fragment): void;
  refuse(refusal: Refusal): void;
  /** It could not be run at once. */
  held(): void;
  /** It threw something else, which is a bug. */
  crashed(): void;
}

/** Runs one fragment's tasks in order, and does the waiting for it, so that it holds up no other entity. */
export class Runner implements FragmentHost, Writer {
  readonly commits: CommitProgress;
  readonly cache: PackCache;
  readonly random: Randomness;
  readonly chores = new Chores(this);
  /** Null until its definition has been fetched. */
  fragment: Fragment | null = null;
  wakeAtMs = Number.POSITIVE_INFINITY;
  private caughtUpTo = 0;
  private line: Task[] = [];
  private blocked = false;
  private pinned: Pack[] = [];

  constructor(
    readonly container: Container,
    readonly scope: Scope,
    readonly entityId: string,
    readonly number: number,
  ) {
    this.commits = container.commits;
    this.cache = container.services.cache;
    this.random = container.services.runtime.random;
  }

  get journal(): Journal {
    return (this.fragment as Fragment).context.journal;
  }

  get version(): number {
    return Math.max(this.caughtUpTo, this.fragment?.definition.version ?? 0);
  }

  nowMs(): number {
    return this.container.nowMs;
  }

  wrote(bytes: number): void {
    this.container.commits.wrote(this, bytes);
  }

  wakeAt(atMs: number): void {
    if (atMs >= this.wakeAtMs) return;
    this.wakeAtMs = atMs;
    this.container.wakeAt(atMs);
  }

  wantChores(): void {
    this.container.wantChores(this);
  }

  offer(outlet: Outlet): void {
    this.container.dispatcher.offer(outlet, this);
  }

  runDueTimers(): void {
    if (this.wakeAtMs > this.container.nowMs) return;
    this.wakeAtMs = Number.POSITIVE_INFINITY;
    this.fragment?.runTimers();
  }

  submit(task: Task): void {
    if (this.line.length === 0 && !this.blocked && this.attempt(task)) return;
    task.held();
    this.line.push(task);
  }

  resume(): void {
    let done = 0;
    while (done < this.line.length && !this.blocked && this.attempt(this.line[done] as Task)) done++;
    this.line = this.line.slice(done);
    const isGone = this.fragment === null || this.fragment.erased;
    if (isGone && this.line.length === 0 && !this.blocked) this.container.forget(this);
  }

  /** Fetches what some work needs. Packs stay pinned, in `pinned`, until the caller lets go of them. */
  async meet(need: Need, pinned: Pack[]): Promise<void> {
    const { container, scope } = this;
    const { store, commits } = container;
    const fragment = this.fragment as Fragment;
    switch (need.kind) {
      case "packs":
        for (const pack of need.packs) pack.pins++;
        pinned.push(...need.packs);
        await Promise.all(need.packs.map((pack) => container.packs.fetch(scope, pack)));
        return;
      case "upload":
        while (container.isActive && fragment.shelf.uploadSome(need.bytes)) await commits.settled();
        return;
      case "messageIds": {
        // Let the rest of what has just arrived join the line, so that one read serves it all.
        await new Promise<void>((resolve) => container.services.runtime.defer(resolve));
        const ids = this.upcomingIds(fragment, need.ids);
        const { durable } = commits;
        fragment.duplicates.supply(ids, await store.readIds(container.id, scope, ids), durable);
        return;
      }
      case "sessionState": {
        if (need.writtenInCommit > commits.durable) await commits.settled();
        const value = await store.readRecord(container.id, scope, { kind: ON_DEMAND_RECORD_KIND, key: need.key });
        fragment.fetchedState = { key: need.key, value };
        return;
      }
      case "forwardTarget":
        fragment.forwarding.supplyTarget(
          need.name,
          await container.services.directory.findTarget(scope.namespace, need.name),
        );
        return;
    }
  }

  /** False if the task has to wait. */
  private attempt(task: Task): boolean {
    const { container } = this;
    if (!container.isActive) return false;
    if (container.commits.full || this.fragment?.fanOut.isBehind) {
      container.resumeAfterCommit(this);
      return false;
    }
    if (task.version > this.version) {
      this.block(this.catchUp(task.version));
      return false;
    }
    try {
      if (this.fragment === null) throw entityNotFound(this.entityId);
      this.runDueTimers();
      task.run(this.fragment);
    } catch (thrown) {
      if (thrown instanceof NotReady) {
        this.block(this.meet(thrown.need, this.pinned));
        return false;
      }
      if (!(thrown instanceof RefusalError)) {
        task.crashed();
        container.fail(thrown);
        return false;
      }
      task.refuse(thrown.toRefusal());
    }
    this.tidyUp();
    return true;
  }

  private block(until: Promise<void>): void {
    const { container } = this;
    const goOn = (): void => {
      this.blocked = false;
      this.resume();
    };
    this.blocked = true;
    until.then(
      () => container.act(goOn),
      (cause: unknown) => {
        if (!(cause instanceof DamagedStoreError)) return container.fail(cause);
        container.act(() => {
          this.line.shift()?.refuse(container.reportDamage(cause));
          this.tidyUp();
          goOn();
        });
      },
    );
  }

  private async catchUp(wanted: number): Promise<void> {
    const { container, scope, entityId } = this;
    const { directory, logger } = container.services;
    let update: DefinitionUpdate;
    try {
      update = await directory.changesSince(scope.namespace, entityId, this.fragment?.definition.version ?? 0);
    } catch (err) {
      logger.warn({ err, ...scope }, "An entity's definition could not be read");
      const refusal: Refusal = {
        kind: "serverBusy",
        message: "The entity's definition cannot be read just now. Try again.",
      };
      container.act(() => this.refuseNewerThan(this.version, refusal));
      return;
    }
    container.act(() => {
      if (update.state === "current") {
        this.fragment ??= new Fragment(update.entity, this.number, this);
        if (!this.fragment.deleted) this.fragment.define(update.entity, update.changes);
      } else if (update.state === "deleted") {
        this.fragment?.delete();
      }
      this.caughtUpTo = update.state === "deleted" ? Number.POSITIVE_INFINITY : wanted;
    });
  }

  private refuseNewerThan(version: number, refusal: Refusal): void {
    for (const task of this.line) if (task.version > version) task.refuse(refusal);
    this.line = this.line.filter((task) => task.version <= version);
  }

  private upcomingIds(fragment: Fragment, needed: readonly string[]): string[] {
    const ids = new Set(needed);
    for (const { command } of this.line) {
      if (ids.size >= MAX_IDS_PER_READ) break;
      if (command !== null) for (const id of messageIdsOf(fragment, command)) ids.add(id);
    }
    return [...ids];
  }

  /** Lets go of what was fetched or uploaded for the task that has just ended. */
  private tidyUp(): void {
    if (this.pinned.length > 0) unpin(this.pinned);
    if (this.fragment === null) return;
    this.fragment.fetchedState = null;
    this.fragment.shelf.discardUploads();
  }
}

export function unpin(pinned: Pack[]): void {
  for (const pack of pinned.splice(0)) pack.pins--;
}
