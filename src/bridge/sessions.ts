import type { HandOver } from "./hand-over.ts";
import { RECEIVE_WAIT_MS, Receiver } from "./locks.ts";
import type { RemoteQueue } from "./remote-queue.ts";
import { sideBySide } from "./side-by-side.ts";

export const SESSIONS_AT_ONCE = 16;
const MOST_SET_ASIDE = 200;
/** For a source whose clock is behind ours. */
const CLOCK_MARGIN_MS = 600_000;

/** Moves the sessions of one entity: the state first, then the messages in order. */
export class SessionMover {
  /** No state that was set before this is still to move. */
  private statesSinceMs = 1;

  constructor(
    private readonly source: RemoteQueue,
    private readonly target: RemoteQueue,
    private readonly handOver: HandOver,
  ) {}

  /** Until no free session has messages, or with `listens` for as long as `goesOn`. */
  async moveActive(goesOn: () => boolean, listens: boolean): Promise<void> {
    // A session that cannot go on is held to the end, or it would be offered again and again.
    const setAside: Receiver[] = [];
    const moving = new Set<Promise<unknown>>();
    const failures: unknown[] = [];
    const move = async (session: Receiver): Promise<void> => {
      let isStuck = false;
      try {
        isStuck = !(await this.moveSession(session, goesOn));
      } finally {
        if (isStuck) setAside.push(session);
        else await session.close();
      }
    };
    try {
      while (goesOn() && failures.length === 0 && setAside.length < MOST_SET_ASIDE) {
        const session = await Receiver.acceptSession(this.source, null);
        if (session === null && !listens) break;
        if (session === null) continue;
        const work: Promise<unknown> = move(session)
          .catch((error: unknown) => failures.push(error))
          .finally(() => moving.delete(work));
        if (moving.add(work).size >= SESSIONS_AT_ONCE) await Promise.race(moving);
      }
    } finally {
      await Promise.all(moving);
      await Promise.all(setAside.map((session) => session.close()));
    }
    if (failures.length > 0) throw failures[0];
  }

  /** Those of sessions with no active messages too. Says how many sessions are held by others. */
  async moveStates(stop: AbortSignal): Promise<number> {
    const startedAtMs = Date.now();
    let heldCount = 0;
    await sideBySide(await this.source.sessionsWithStateSince(this.statesSinceMs), SESSIONS_AT_ONCE, async (id) => {
      const session = stop.aborted ? null : await Receiver.acceptSession(this.source, id);
      if (session === null || !(await this.moveState(session).finally(() => session.close()))) heldCount++;
    });
    if (heldCount === 0) this.statesSinceMs = startedAtMs - CLOCK_MARGIN_MS;
    return heldCount;
  }

  /** False if it cannot go on just now. */
  private async moveSession(session: Receiver, goesOn: () => boolean): Promise<boolean> {
    if (!(await this.moveState(session))) return false;
    for (let waitMs = RECEIVE_WAIT_MS; goesOn(); waitMs = 0) {
      const messages = await session.take(this.handOver.batchSize, waitMs);
      if (messages.length === 0) return waitMs === 0;
      if (!(await this.handOver.move(messages, "main", session))) return false;
    }
    return true;
  }

  /**
   * False if a receiver holds the session at the target. The state is cleared at the source, as a message is completed,
   * so that it never comes again and undoes what the target's receivers have done since.
   */
  private async moveState(session: Receiver): Promise<boolean> {
    const { to, tally } = this.handOver.ends;
    const state = await session.getState();
    if (state === null) return true;
    if (!to.settings.requiresSession || to.settings.forwardTo) {
      tally.left("Session state stays, because the target has no sessions to receive from.");
      return true;
    }
    const outcome = await this.target.server.backoff.whileInterrupted(() => this.offerState(session.sessionId, state));
    if (outcome === "differs") {
      tally.left(`The state of the session '${session.sessionId}' stays, because the target has another for it.`);
    } else if (outcome === "taken") {
      await session.setState(null);
      tally.moved.sessionStates++;
    }
    return outcome !== "held";
  }

  private async offerState(sessionId: string | null, state: Buffer): Promise<"taken" | "differs" | "held"> {
    const session = await Receiver.acceptSession(this.target, sessionId);
    if (session === null) return "held";
    try {
      const present = await session.getState();
      if (present === null) await session.setState(state);
      return present === null || present.equals(state) ? "taken" : "differs";
    } finally {
      await session.close();
    }
  }
}
