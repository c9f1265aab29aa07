import type { Exchanges, FreedSession } from "../model/commands.ts";
import { RefusalError } from "../model/errors.ts";
import type { PropertyPatch } from "../model/properties.ts";
import type { QueueFragments } from "./queue-fragments.ts";

export interface SessionRelease
  extends Pick<Exchanges["freeSession"]["request"], "sessionId" | "holder" | "state" | "onlyIfFree"> {
  /** Dead-letters its active and deferred messages, with these properties. */
  readonly deadLetter: PropertyPatch | null;
}

export type Released = Omit<FreedSession, "goOnBefore">;

/** Null, with nothing done, if the session's broker is of version 1. */
export async function releaseByOperator(
  { batcher, fragments, source }: QueueFragments,
  { deadLetter: patch, state, ...common }: SessionRelease,
): Promise<Released | null> {
  const free = (beforeSequence: number | null): Promise<FreedSession | null> =>
    batcher.request(fragments.forKey(common.sessionId), "freeSession", {
      ...common,
      ...(beforeSequence === null && state !== undefined && { state }),
      source,
      deadLetter: patch && { patch, beforeSequence },
    });
  const first = await free(null);
  if (!first) return null;
  let { deadLettered, goOnBefore } = first;
  try {
    while (goOnBefore !== null) {
      const next = await free(goOnBefore);
      if (!next) throw new RefusalError("notImplemented", "The session has moved to a broker of version 1.");
      deadLettered += next.deadLettered;
      goOnBefore = next.goOnBefore;
    }
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    // Whatever the refusal was, it no longer means that nothing was done.
    const done = `The session was taken, and at least ${deadLettered} of its messages were dead-lettered.`;
    throw new RefusalError("timeout", `${done} Release it again for the rest. ${error.message}`);
  }
  return { takenFrom: first.takenFrom, deadLettered };
}
