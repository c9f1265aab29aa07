import type { Clock } from "../../model/runtime.ts";

/** The promise's own outcome, or the fallback if it has none after this long. */
export function within<T>(clock: Clock, limitMs: number, promise: Promise<T>, fallback: T): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = clock.after(limitMs, () => resolve(fallback));
    promise.then(resolve, reject).finally(() => timer.cancel());
  });
}
