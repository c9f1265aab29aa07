import { messageIdsOf } from "../messaging/commands/execute.ts";
import type { Fragment } from "../messaging/fragment.ts";
import type { Need } from "../messaging/not-ready.ts";
import type { Cached } from "../messaging/storage/cache.ts";
import type { Command } from "../model/commands.ts";
import type { MessagingStore } from "../store/messaging-store.ts";
import type { CommitLoop } from "./commit-loop.ts";
import type { CommitRoom } from "./commit-shares.ts";
import type { Epoch } from "./epoch.ts";
import type { Pins } from "./pins.ts";
import type { BrokerServices } from "./services.ts";
import { type ReadTarget, StoreReader } from "./store-reader.ts";

const MAX_IDS_PER_READ = 5_000;

/** A fragment as the parts that run its work see it. */
export interface FragmentSite extends ReadTarget {
  /** Null unless it is served. */
  readonly fragment: Fragment | null;
  readonly commitRoom: CommitRoom;
  /** The commands that wait in its line. */
  waitingCommands(): Iterable<Command>;
  /** Its work has thrown something that is no refusal, and may have left memory half changed. */
  crashed(cause: unknown): void;
  /** Says whether a failed fetch was damage, for which the fragment has now been set aside. */
  setAsideIfDamaged(cause: unknown): boolean;
}

/** Does the waiting that `messaging/` never does: brings what some work needs, so that it can be run again. */
export class Fetcher {
  private readonly reader: StoreReader;

  constructor(
    private readonly epoch: Epoch,
    private readonly store: MessagingStore,
    private readonly commits: CommitLoop,
    private readonly services: Pick<BrokerServices, "runtime" | "directory">,
  ) {
    this.reader = new StoreReader(store, epoch.container);
  }

  /** Packs and pages that are `alsoNeeded` come along with those that are. */
  async meet(need: Need, site: FragmentSite, pins: Pins, alsoNeeded?: () => readonly Need[]): Promise<void> {
    const { epoch, store, commits, reader } = this;
    const { scope } = site;
    const fragment = site.fragment as Fragment;
    switch (need.kind) {
      case "packs":
      case "pages": {
        const needs: Need[] = [need];
        pins.add(cachedIn(need));
        if (alsoNeeded !== undefined) {
          await this.nextTurn();
          site.apply(() => needs.push(...alsoNeeded()));
          pins.add(needs.slice(1).flatMap(cachedIn));
        }
        const packs = new Set(needs.flatMap((each) => (each.kind === "packs" ? each.packs : [])));
        const pages = new Set(needs.flatMap((each) => (each.kind === "pages" ? each.pages : [])));
        await Promise.all([reader.fetchPacks(site, [...packs]), reader.fetchPages(site, [...pages])]);
        if (need.kind === "pages" && need.areOnlyWritten) pins.release();
        return;
      }
      case "upload": {
        const uploadSome = (): boolean =>
          epoch.isActive && site.fragment === fragment && fragment.packSet.uploadSome(need.bytes);
        while (await site.commitRoom.writePiece(scope.namespace, uploadSome)) await commits.settled();
        return;
      }
      case "messageIds": {
        // Let the rest of what has just arrived join the line, so that one read serves it all.
        await this.nextTurn();
        const ids = upcomingIds(fragment, site, need.ids);
        const { durable } = commits;
        fragment.duplicates.supply(ids, await store.readIds(epoch.container, scope, ids), durable);
        return;
      }
      case "records":
        if (need.writtenInCommit > commits.durable) await commits.settled();
        need.supply(await store.readRecords(epoch.container, scope, need.recordKind, need.keys));
        return;
      case "range":
        need.supply(await store.readRange(epoch.container, scope, need.recordKind, need.afterKey));
        return;
      case "forwardTarget": {
        const target = await this.services.directory.findTarget(scope.namespace, need.name, fragment.definition);
        fragment.forwardTargets.supply(need.name, target);
        return;
      }
      case "commit":
        await commits.settled();
        return;
      case "turn":
        pins.release();
        await this.nextTurn();
        return;
    }
  }

  private nextTurn(): Promise<void> {
    return new Promise((resolve) => this.services.runtime.defer(resolve));
  }
}

function cachedIn(need: Need): readonly Cached[] {
  return need.kind === "packs" ? need.packs : need.kind === "pages" ? need.pages : [];
}

function upcomingIds(fragment: Fragment, site: FragmentSite, needed: readonly string[]): string[] {
  const ids = new Set(needed);
  for (const command of site.waitingCommands()) {
    if (ids.size >= MAX_IDS_PER_READ) break;
    for (const id of messageIdsOf(fragment, command)) ids.add(id);
  }
  return [...ids];
}
