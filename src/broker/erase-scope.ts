import type { Journal } from "../messaging/storage/journal.ts";
import type { Scope } from "../store/messaging-store.ts";
import type { ExecutionContext } from "./execution-context.ts";

/** Nobody waits for it, and at full speed it would take a database's processors and fill its log. */
const PAUSE_PER_WORK = 3;
const LONGEST_PAUSE_MS = 250;

/**
 * Removes all that a deleted fragment has stored, a commit's worth at a time, so that deleting gigabytes holds nobody
 * up. It reads none of it, and so works on a damaged fragment too. The tombstone goes last.
 */
export async function eraseScope(
  { epoch, commits, store, services }: ExecutionContext,
  scope: Scope,
  journal: Journal,
): Promise<void> {
  const { steadyClock } = services.runtime;
  // Looking first lets PostgreSQL pass over rows that were deleted earlier in a read, which holds up no commit.
  while (epoch.isActive && (await store.hasBulk(epoch.container, scope))) {
    const startedAtMs = steadyClock.nowMs();
    epoch.act(() => journal.shed());
    await commits.settled();
    const pauseMs = Math.min(PAUSE_PER_WORK * (steadyClock.nowMs() - startedAtMs), LONGEST_PAUSE_MS);
    if (epoch.isActive && !store.isFull) await new Promise<void>((resolve) => epoch.after(pauseMs, resolve));
  }
  epoch.act(() => journal.drop());
}
