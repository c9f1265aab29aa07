import type { Done, Progress, Selection } from "../../api/types.ts";
import { locate } from "../../entity-client/fragments.ts";
import type { MessageSource } from "../../entity-client/index.ts";
import type { FragmentAddress, MessageState, QueueStats } from "../../model/commands.ts";
import { nameKey } from "../../model/definitions.ts";
import { END_OF_TIME_MS, LIMITS } from "../../model/limits.ts";
import { splitSequence } from "../../model/partitioning.ts";
import { request } from "../../model/router.ts";
import { type Candidate, compileSelection, readsMessages } from "./selection.ts";
import type { Services } from "./services.ts";

interface Part {
  readonly entity: FragmentAddress;
  /** How many messages it held in the selected state when the scan began, or more. */
  readonly count: number;
  readonly stats: QueueStats;
}

const PURGEABLE = ["active", "deferred", "retrying", "scheduled"] as const;
const MAX_CHOSEN_BYTES = 64 * 1024 * 1024;

/**
 * One pass over the selected messages of a queue, subscription or dead-letter queue. It has one small command under
 * way at a time, so that traffic goes on between them, and fails rather than pass over a partition that is down.
 */
export class Scan {
  readonly tally: Omit<Progress, "type"> = { scanned: 0, matched: 0, changed: 0, total: 0 };

  constructor(
    private readonly services: Services,
    private readonly source: MessageSource,
    private readonly selection: Selection,
  ) {}

  progress(): Progress {
    return { type: "progress", ...this.tally };
  }

  done(): Done {
    return { type: "done", ...this.tally };
  }

  /** The matches of each page that is read, even if there are none. */
  async *matches(applies: (message: Candidate) => boolean = () => true): AsyncGenerator<Candidate[]> {
    const isSelected = compileSelection(this.selection);
    const { sequenceNumbers } = this.selection;
    for await (const page of sequenceNumbers === undefined ? this.allPages() : this.chosenPages(sequenceNumbers)) {
      const matches = page.filter((message) => applies(message) && isSelected(message));
      this.tally.scanned += page.length;
      this.tally.matched += matches.length;
      this.noteLocked(matches.filter(({ state }) => state === "locked").length);
      yield matches;
    }
  }

  /** Reads messages only where the broker's own counts do not tell. */
  async *count(): AsyncGenerator<Progress> {
    const { state } = this.selection;
    const isMain = this.source.source.subQueue === "main";
    if (readsMessages(this.selection) || (!isMain && state !== undefined)) {
      for await (const _ of this.matches()) yield this.progress();
      return;
    }
    for (const { count, stats } of await this.parts()) {
      const notActive = state === "active" ? stats.locked + stats.deferred + stats.retrying : 0;
      this.tally.scanned = this.tally.matched += count - notActive;
      if (isMain && (state ?? "locked") === "locked") this.noteLocked(stats.locked);
    }
  }

  /** Deletes by state without reading a message. It can judge no other condition. */
  async *purgeUnread(): AsyncGenerator<Progress> {
    const { source } = this.source;
    const states = PURGEABLE.filter((state) => state === (this.selection.state ?? state));
    for (const { entity, count } of await this.parts()) {
      for (const state of states) {
        for (let left = count; left > 0; ) {
          const fields = { source, state, enqueuedBeforeMs: END_OF_TIME_MS, sessionId: null };
          const command = { kind: "purge", entity, ...fields, count: Math.min(left, 2000) } as const;
          const deleted = await request(this.services.router, entity.container, command);
          if (deleted === 0) break;
          left -= deleted;
          this.tally.scanned = this.tally.matched = this.tally.changed += deleted;
          yield this.progress();
        }
      }
    }
    // What is left is locked, and the caller should hear of it.
    if (this.selection.state === undefined || this.selection.state === "locked") {
      for (const entity of this.source.fragments.all) {
        for await (const page of this.pagesOf(entity, "locked")) {
          this.tally.scanned = this.tally.matched += page.length;
          this.noteLocked(page.length);
          yield this.progress();
        }
      }
    }
  }

  private noteLocked(count: number): void {
    if (count > 0) this.tally.locked = (this.tally.locked ?? 0) + count;
  }

  /** Ends at what arrived after it began, or it would chase a busy sender, or dead letters that it resubmitted. */
  private async *allPages(): AsyncGenerator<Candidate[]> {
    const beganAtMs = this.services.runtime.namespaceClocks.nowMs(this.source.definition.namespace);
    for (const { entity, count } of await this.parts()) {
      let seen = 0;
      for await (const page of this.pagesOf(entity, this.selection.state ?? null)) {
        // The count protects the last messages from a broker's clock that is ahead of this one.
        const end = page.findIndex(({ enqueuedAtMs }, index) => seen + index >= count && enqueuedAtMs > beganAtMs);
        yield end === -1 ? page : page.slice(0, end);
        if (end !== -1) break;
        seen += page.length;
      }
    }
  }

  /** As one page, so that what is done to chosen messages is done in one commit, unless they are very large. */
  private async *chosenPages(sequenceNumbers: readonly string[]): AsyncGenerator<Candidate[]> {
    const wanted = new Set(sequenceNumbers.map(BigInt));
    this.tally.total = wanted.size;
    let page: Candidate[] = [];
    let pageBytes = 0;
    for (const sequenceNumber of wanted) {
      const message = await findMessage(this.services, this.source, sequenceNumber);
      if (message === null) continue;
      page.push(message);
      pageBytes += message.bytes.length;
      if (pageBytes < MAX_CHOSEN_BYTES) continue;
      yield page;
      page = [];
      pageBytes = 0;
    }
    yield page;
  }

  private async *pagesOf(entity: FragmentAddress, state: MessageState | null): AsyncGenerator<Candidate[]> {
    for (let fromSequence = 0; ; ) {
      const page = await peek(this.services, this.source, entity, {
        fromSequence,
        count: LIMITS.messagesPerPeek,
        state,
      });
      const last = page.at(-1);
      if (last === undefined) return;
      fromSequence = last.sequence + 1;
      yield page;
    }
  }

  private async parts(): Promise<Part[]> {
    const { subscription } = this.source.source;
    const subscriptions = subscription === null ? [] : [nameKey(subscription)];
    const count = async (entity: FragmentAddress): Promise<Part> => {
      const stats = await request(this.services.router, entity.container, { kind: "stats", entity, subscriptions });
      const own = stats.subscriptions[0]?.[1];
      return {
        entity,
        stats: own ?? stats,
        count: this.countIn(own ?? stats, own === undefined ? stats.scheduled : 0),
      };
    };
    const parts = await Promise.all(this.source.fragments.all.map(count));
    this.tally.total = parts.reduce((sum, part) => sum + part.count, 0);
    return parts;
  }

  private countIn(stats: QueueStats, scheduled: number): number {
    const { subQueue } = this.source.source;
    const { state } = this.selection;
    if (subQueue !== "main") return stats[subQueue];
    if (state === undefined) return stats.active + scheduled;
    return state === "scheduled" ? scheduled : stats[state];
  }
}

export async function findMessage(
  services: Services,
  source: MessageSource,
  sequenceNumber: bigint,
): Promise<Candidate | null> {
  const { fragment, sequence } = splitSequence(sequenceNumber);
  const entity = source.fragments.all[fragment];
  if (entity === undefined) return null;
  const [message] = await peek(services, source, entity, { fromSequence: sequence, count: 1, state: null });
  return message?.sequence === sequence ? message : null;
}

async function peek(
  { router }: Services,
  { source }: MessageSource,
  entity: FragmentAddress,
  range: { readonly fromSequence: number; readonly count: number; readonly state: MessageState | null },
): Promise<Candidate[]> {
  const command = { kind: "peek", entity, source, ...range, sessionId: null, byOperator: true } as const;
  return locate(await request(router, entity.container, command), entity);
}
