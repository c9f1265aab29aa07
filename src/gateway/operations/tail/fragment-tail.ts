import { delay, randomId } from "../../../base/runtime.ts";
import { SequenceSet } from "../../../base/sequence-set.ts";
import { isOutage, locate } from "../../../entity-client/fragments.ts";
import type { CommandKind, CommandOf, FragmentAddress, ReplyTo, Source } from "../../../model/commands.ts";
import { RefusalError } from "../../../model/errors.ts";
import { LIMITS } from "../../../model/limits.ts";
import { type Demand, request } from "../../../model/router.ts";
import type { TapPage } from "../../../model/tail.ts";
import type { Candidate } from "../selection.ts";
import type { Services } from "../services.ts";

const RETRY_MS = 250;
/** Lets arrivals gather, so that a busy entity is not read once for each. */
const GATHER_MS = 10;
/** So many numbers were not given out but skipped, by a store that began a generation. */
const LEAST_JUMP = 2 ** 24;

export type News =
  | { readonly type: "messages"; readonly items: readonly Candidate[] }
  | { readonly type: "missed"; readonly cause: "behind" | "moved"; readonly count: number | null };

/** Follows one fragment. Its broker says when its tap has something, and the store fills in what the tap lacks. */
export class FragmentTail {
  private readonly holder: string;
  private demand: Demand;
  private isClosed = false;
  /** An outage is waited out only once the tail has begun. */
  private hasBegun = false;
  private hasNews = false;
  private wake = (): void => {};
  /** Dead letters come in no order of number, so one that has just died could be shown as old and again as new. */
  private readonly shownAsOld = new SequenceSet();

  constructor(
    private readonly services: Pick<Services, "router" | "runtime">,
    private readonly entity: FragmentAddress,
    private readonly source: Source,
  ) {
    this.holder = randomId(services.runtime.random);
    this.demand = this.openDemand();
  }

  /** From its answer on, every arrival is accounted for. */
  async begin(): Promise<TapPage> {
    const first = await this.read(null);
    this.hasBegun = true;
    return first;
  }

  /** Starts `last` sequence numbers before the end of what is stored. It ends only by throwing. */
  async *follow(first: TapPage, last: number): AsyncGenerator<News> {
    if (last > 0) yield* this.latest(first.openedAtSequence, last);
    let nextSequence = first.openedAtSequence;
    for (let page = first; ; ) {
      const items = locate(page.messages, this.entity).filter(({ sequence }) => !this.shownAsOld.has(sequence));
      if (items.length > 0) yield { type: "messages", items };
      if (page.gone > 0) yield { type: "missed", cause: "behind", count: page.gone };
      if (page.overflow !== null) {
        const { count, fromSequence, untilSequence } = page.overflow;
        yield* this.catchUp("behind", fromSequence, untilSequence, count);
      }
      nextSequence = Math.max(nextSequence, page.nextSequence);
      if (page.messages.length < LIMITS.messagesPerPeek) await delay(this.services.runtime.steadyClock, GATHER_MS);
      await this.news();
      const { end } = page;
      page = await this.read(end);
      if (page.end.tapId === end.tapId) continue;
      const skipped = page.openedAtSequence - nextSequence;
      const count = this.source.subQueue === "main" && skipped < LEAST_JUMP ? skipped : null;
      yield* this.catchUp("moved", nextSequence, page.openedAtSequence, count);
      nextSequence = page.openedAtSequence;
    }
  }

  /** Makes it read, which is also how it learns that its entity has gone. */
  readonly look = (): void => {
    this.hasNews = true;
    this.wake();
  };

  close(): void {
    this.isClosed = true;
    this.demand.close();
    this.look();
  }

  private openDemand(): Demand {
    const { entity, source, holder, look } = this;
    const target = { entity, source, wants: "arrivals", holder } as const;
    const listener = { messages: () => {}, available: look, ended: look };
    const demand = this.services.router.openDemand(entity.container, target, listener);
    demand.setCredit(0);
    return demand;
  }

  private async news(): Promise<void> {
    this.demand.setCredit(0);
    if (!this.hasNews)
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
  }

  private async read(after: TapPage["end"] | null): Promise<TapPage> {
    const { entity, source, holder } = this;
    for (;;) {
      this.hasNews = false;
      const page = await this.ask({ kind: "readTap", entity, source, holder, after });
      if (page !== null) return page;
      // The demand was refused for a while, or its subscription has been made anew.
      await delay(this.services.runtime.steadyClock, RETRY_MS);
      this.demand.close();
      if (!this.isClosed) this.demand = this.openDemand();
    }
  }

  private async *latest(until: number, count: number): AsyncGenerator<News> {
    // The last that is stored is found by halving, since reading up to it could take minutes.
    let last = 0;
    for (let above = until; last + 1 < above; ) {
      const middle = Math.floor((last + above) / 2);
      const [found] = await this.peek(middle, 1);
      if (found !== undefined && found.sequence < above) last = found.sequence;
      else above = middle;
    }
    for await (const items of this.stored(Math.max(0, last + 1 - count), last + 1)) {
      if (this.source.subQueue !== "main") for (const { sequence } of items) this.shownAsOld.add(sequence);
      yield { type: "messages", items };
    }
  }

  /** `count` is how many there were, at most. Nothing tells which dead letters are the new ones. */
  private async *catchUp(
    cause: "behind" | "moved",
    from: number,
    until: number,
    count: number | null,
  ): AsyncGenerator<News> {
    let found = 0;
    for await (const items of this.source.subQueue === "main" ? this.stored(from, until) : []) {
      found += items.length;
      yield { type: "messages", items };
    }
    if (count === null || count > found) yield { type: "missed", cause, count: count && count - found };
  }

  private async *stored(from: number, until: number): AsyncGenerator<Candidate[]> {
    for (let next = from; next < until; ) {
      const page = await this.peek(next, Math.min(until - next, LIMITS.messagesPerPeek));
      const items = page.filter(({ sequence }) => sequence < until);
      if (items.length > 0) yield items;
      next = (page.at(-1)?.sequence ?? until) + 1;
    }
  }

  private async peek(fromSequence: number, count: number): Promise<Candidate[]> {
    const { entity, source } = this;
    const fields = { source, fromSequence, count, sessionId: null, state: null, byOperator: true };
    return locate(await this.ask({ kind: "peek", entity, ...fields }), entity);
  }

  private async ask<Kind extends CommandKind>(command: CommandOf<Kind>): Promise<ReplyTo<Kind>> {
    const { router, runtime } = this.services;
    while (!this.isClosed) {
      try {
        return await request(router, this.entity.container, command);
      } catch (error) {
        if (!(this.hasBegun && error instanceof RefusalError && isOutage(error))) throw error;
        await delay(runtime.steadyClock, RETRY_MS);
      }
    }
    throw new RefusalError("notAllowed", "The tail has ended.");
  }
}
