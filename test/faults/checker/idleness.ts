import type { Evidence } from "./evidence.ts";
import { mayHaveHappened, succeeded } from "./history.ts";

/** Whatever fails, an entity stays for its idle time after its last confirmed use. */
export function* noEarlyDeletion({ history: { idleEntities = [], clockErrorMs = 0 } }: Evidence) {
  for (const { name, idleMs, uses, goneByMs } of idleEntities) {
    const idleForMs = goneByMs - Math.max(...uses.filter(succeeded).map(({ startMs }) => startMs));
    if (idleForMs < idleMs - 2 * clockErrorMs) yield `${name} was deleted after ${idleForMs} ms of idleness`;
  }
}

/** A move does not start the idle time afresh. */
export function* idleTimeLasts({ history: { idleEntities = [], clockErrorMs = 0 } }: Evidence) {
  for (const { name, idleMs, uses, seenAtMs, excusedMs } of idleEntities) {
    const idleForMs = seenAtMs - Math.max(...uses.filter(mayHaveHappened).map(({ endMs }) => endMs));
    if (idleForMs > idleMs + excusedMs + 2 * clockErrorMs) yield `${name} was left after ${idleForMs} ms of idleness`;
  }
}
