import type { Exchanges, SessionSummary } from "../../model/commands.ts";
import type { Context } from "../context.ts";
import type { Session } from "../queue/session.ts";
import type { Sessions } from "../queue/sessions.ts";
import type { SessionHeader, SessionIndex } from "../storage/session-index.ts";

interface Progress {
  readonly page: SessionSummary[];
  afterId: string | null;
  passed: number;
}

export function listSessions(
  { budget, scratch }: Context,
  { index, locked }: Sessions,
  { updatedAfterMs, skip, top }: Exchanges["listSessions"]["request"],
): SessionSummary[] {
  const progress = scratch.keep<Progress>(listSessions, () => ({ page: [], afterId: null, passed: 0 }));
  budget.finish(() => {
    const { page, afterId } = progress;
    const limit = Math.min(budget.batch, Math.max(skip + top - progress.passed, updatedAfterMs === null ? 1 : 256));
    const headers = new Map(
      index.headersAfter(afterId, limit, updatedAfterMs !== null).map((header) => [header.id, header]),
    );
    const lastId = headers.size < limit ? null : ([...headers.keys()].at(-1) as string);
    // A session that has nothing but a lock is not stored.
    const isInRange = (id: string): boolean => (afterId === null || id > afterId) && (lastId === null || id <= lastId);
    for (const id of [...new Set([...headers.keys(), ...[...locked.keys()].filter(isInRange)])].sort()) {
      const summary = summarize(index, id, headers.get(id), locked.get(id));
      const isListed = updatedAfterMs === null || (summary.stateUpdatedAtMs ?? updatedAfterMs) > updatedAfterMs;
      if (isListed && progress.passed++ >= skip && page.length < top) page.push(summary);
    }
    progress.afterId = lastId;
    return lastId !== null && page.length < top;
  });
  return progress.page;
}

function summarize(
  index: SessionIndex,
  id: string,
  header: SessionHeader | undefined,
  session: Session | undefined,
): SessionSummary {
  const lockedDeferred = [...(session?.inFlight ?? [])].filter(({ message }) => message.state === "deferred");
  return {
    sessionId: id,
    messageCount: index.activeCountOf(id, header) + lockedDeferred.length,
    stateBytes: header?.state?.[0] ?? null,
    stateUpdatedAtMs: header?.state?.[1] ?? null,
    lock: session === undefined ? null : { holder: session.holder, lockedUntilMs: session.untilMs },
  };
}
