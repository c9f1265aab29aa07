import { messageToJson } from "../../../api/messages/message-json.ts";
import { tokenExpired } from "../../../auth/grants.ts";
import { findSource } from "../handlers/lookup.ts";
import type { Handlers } from "../services.ts";
import { requireUpgradedBrokers } from "../upgrade.ts";
import { FragmentTail, type News } from "./fragment-tail.ts";

/** Keeps proxies from closing a quiet answer, and is when a revoked key or a deleted entity is noticed. */
const HEARTBEAT_MS = 2_000;

export const tailHandlers = {
  async *tail(call) {
    const { services, grant, signal, stop, parameters } = call;
    const { fragments, source } = await findSource(call);
    requireUpgradedBrokers(services, "Pushing messages to a tail");
    const tails = fragments.all.map((entity) => new FragmentTail(services, entity, source));
    const turns = new Turns();
    const beat = (): void => {
      for (const tail of tails) tail.look();
      turns.interrupt();
      timer = services.runtime.steadyClock.after(HEARTBEAT_MS, beat);
    };
    let timer = services.runtime.steadyClock.after(HEARTBEAT_MS, beat);
    for (const each of [signal, stop]) each.addEventListener("abort", turns.interrupt);
    try {
      await Promise.all(tails.map(async (tail) => turns.add(tail.follow(await tail.begin(), parameters.last))));
      for (let news: News | null = null; ; news = await turns.next()) {
        // Other operations end by themselves. This one would outlast a person's sign-in.
        if (services.runtime.wallTimeMs() >= grant.expiresAtMs) throw tokenExpired(grant.expiresAtMs);
        if (news === null) {
          const unreachable = fragments.all.filter(({ container }) => !services.router.isServing(container)).length;
          yield { type: "progress", unreachable };
        } else if (news.type === "missed") yield news;
        else yield { type: "messages", items: news.items.map((item) => messageToJson(item, parameters.maxBodyBytes)) };
      }
    } finally {
      for (const each of [signal, stop]) each.removeEventListener("abort", turns.interrupt);
      timer.cancel();
      for (const tail of tails) tail.close();
    }
  },
} satisfies Partial<Handlers>;

/** Merges the fragments. Each is one page ahead at most, and one that is down holds up no other. */
class Turns {
  private readonly ready: Array<() => News> = [];
  private isInterrupted = false;
  private wake = (): void => {};

  add(fragment: AsyncGenerator<News>): void {
    const offer = (take: () => News): void => {
      this.ready.push(take);
      this.wake();
    };
    fragment.next().then(
      ({ value }) =>
        offer(() => {
          this.add(fragment);
          return value;
        }),
      (error: unknown) =>
        offer(() => {
          throw error;
        }),
    );
  }

  readonly interrupt = (): void => {
    this.isInterrupted = true;
    this.wake();
  };

  /** Null if it was interrupted. */
  async next(): Promise<News | null> {
    if (this.ready.length === 0 && !this.isInterrupted)
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    const take = this.isInterrupted ? undefined : this.ready.shift();
    this.isInterrupted = false;
    return take?.() ?? null;
  }
}
