import type { HistoryEvent } from "../../model/history.ts";

/**
 * Joins the events of several fragments, each in its own order. Brokers' clocks differ, so a message's arrival is never
 * put before its forwarding, whatever their times say.
 */
export function inOrder<Event extends HistoryEvent>(fragments: ReadonlyArray<readonly Event[]>): Event[] {
  const all = fragments.flatMap((events, fragment) => events.map((event) => ({ event, fragment, orderMs: 0 })));
  const forwardedAtMs = new Map<string, number>();
  const latestMs = new Map<string, number>();
  for (const placed of all.sort((a, b) => a.event.hops - b.event.hops)) {
    const { kind, hops, messageId, atMs } = placed.event;
    const stay = `${placed.fragment} ${hops} ${messageId}`;
    const leftAtMs = forwardedAtMs.get(`${hops - 1} ${messageId}`) ?? 0;
    placed.orderMs = Math.max(atMs, latestMs.get(stay) ?? 0, kind === "arrived" ? leftAtMs : 0);
    latestMs.set(stay, placed.orderMs);
    const leaving = `${hops} ${messageId}`;
    if (kind === "forwarded")
      forwardedAtMs.set(leaving, Math.min(placed.orderMs, forwardedAtMs.get(leaving) ?? Infinity));
  }
  return all.sort((a, b) => a.orderMs - b.orderMs).map(({ event }) => event);
}
