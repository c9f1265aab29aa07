import { Store } from "./store.ts";

/** When the oldest answer on the page came, of those that could not be renewed. Null while all are fresh. */
export const staleSince = new Store<number | null>(null);

const answeredAt = new Map<object, number>();

/** `asker` is anything that stands for one repeated question. Null says that it is fresh again, or gone. */
export function noteStale(asker: object, answeredAtMs: number | null): void {
  if (answeredAtMs === null) answeredAt.delete(asker);
  else answeredAt.set(asker, answeredAtMs);
  const oldestMs = answeredAt.size === 0 ? null : Math.min(...answeredAt.values());
  if (oldestMs !== staleSince.value) staleSince.set(oldestMs);
}
