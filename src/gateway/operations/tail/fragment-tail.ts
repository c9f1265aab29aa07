import { delay, randomId } from "../../../base/runtime.ts";
import { SequenceSet } from "../../../base/sequence-set.ts";
import { isOutage, locate } from "../../../entity-client/fragments.ts";
import type { CommandKind, CommandOf, FragmentAddress, ReplyTo, Source } from "../../../model/commands.ts";
import { RefusalError } from "../../../model/errors.ts";
import { LIMITS } from "../../../model/limits.ts";
import { type Demand, request } from "../../../model/router.ts";
import type { TapOpening } from "../../../model/tail.ts";
import type { Candidate } from "../selection.ts";
import type { Services } from "../services.ts";

const RETRY_MS = 250;
/** Lets arrivals gather, so that a busy entity is not read once for each. */
const GATHER_MS = 10;

export type News =
  | { readonly type: "messages"; readonly items: readonly Candidate[] }
  | { readonly type: "missed"; readonly cause: "behind" | "moved"; readonly count: number | null };

/** Follows one fragment. Its tap stores what arrives, and whichever broker owns it says when there is something to read. */
export class FragmentTail {
  readonly holder: string;
  private demand: Demand | null = null;
  private wasRefused = false;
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
  }

  /** From its answer on, every arrival is accounted for. */
  async begin(): Promise<TapOpening> {
    const { entity, source, holder } = this;
    const opening = await this.ask({ kind: "openTap", entity, source, holder });
    this.hasBegun = true;
    return opening;
  }

  /** Starts `last` sequence numbers before the end of what is stored. It ends only by throwing. */
  async *follow(opening: TapOpening, last: number): AsyncGenerator<News> {
    const { entity, source, holder } = this;
    this.listen();
    if (last > 0) yield* this.latest(opening.nextSequence, last);
    for (let from = opening.start; ; ) {
      await this.news();
      const page = await this.ask({ kind: "readTap", entity, source, holder, from });
      if (page === null) {
        this.stopListening();
        from = (await this.begin()).start;
        yield { type: "missed", cause: "moved", count: null };
        continue;
      }
      from = page.end;
      if (page.missed > 0) yield { type: "missed", cause: "behind", count: page.missed };
      const items = locate(page.messages, entity).filter(({ sequence }) => !this.shownAsOld.has(sequence));
      if (items.length > 0) yield { type: "messages", items };
      if (page.isAtEnd) await delay(this.services.runtime.steadyClock, GATHER_MS);
    }
  }

  /** Makes it read, which is also how it learns that its entity has gone. */
  readonly look = (): void => {
    this.hasNews = true;
    this.wake();
  };

  close(): void {
    const { entity, source, holder } = this;
    this.isClosed = true;
    this.stopListening();
    this.look();
    // If this does not get through, the lease runs out.
    this.services.router.submit(entity.container, { kind: "closeTap", entity, source, holder }, () => {});
  }

  /** Asks to be told once when there is something to read. */
  private listen(): void {
    const { entity, source, holder, look } = this;
    if (this.isClosed) return;
    const ended = (): void => {
      this.stopListening();
      this.wasRefused = true;
      look();
    };
    const target = { entity, source, wants: "arrivals", holder } as const;
    this.demand ??= this.services.router.openDemand(entity.container, target, {
      messages: () => {},
      available: look,
      ended,
    });
    this.demand.setCredit(0);
  }

  private stopListening(): void {
    this.demand?.close();
    this.demand = null;
  }

  private async news(): Promise<void> {
    if (this.wasRefused) await delay(this.services.runtime.steadyClock, RETRY_MS);
    this.wasRefused = false;
    this.listen();
    if (!this.hasNews)
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    this.hasNews = this.isClosed;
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
