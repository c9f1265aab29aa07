import type { Journal } from "../messaging/storage/journal.ts";
import type { Scope } from "../store/messaging-store.ts";
import type { ExecutionContext } from "./execution-context.ts";

/**
 * Removes all that a deleted fragment has stored, a commit's worth at a time, so that deleting gigabytes holds nobody
 * up. It reads none of it, and so works on a damaged fragment too. The tombstone goes last.
 */
export async function eraseScope(
  { epoch, commits, store }: ExecutionContext,
  scope: Scope,
  journal: Journal,
): Promise<void> {
  // Looking first lets PostgreSQL pass over rows that were deleted earlier in a read, which holds up no commit.
  while (epoch.isActive && (await store.hasBulk(epoch.container, scope))) {
    epoch.act(() => journal.shed());
    await commits.settled();
  }
  epoch.act(() => journal.drop());
}
