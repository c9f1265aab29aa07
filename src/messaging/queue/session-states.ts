import { RefusalError } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Context } from "../context.ts";
import { NotReady } from "../not-ready.ts";
import { ownedKey } from "../storage/records.ts";
import type { Sessions } from "./sessions.ts";

/** The state that receivers keep with the sessions of one queue. Its bytes are fetched when they are asked for. */
export class SessionStates {
  private writtenInCommit = 0;

  constructor(
    private readonly queue: { readonly id: string; readonly path: string },
    private readonly sessions: Sessions,
    private readonly context: Context,
  ) {}

  get(id: string): Buffer | null {
    const session = this.sessions.locked.get(id);
    if (session?.keptState) return session.keptState;
    if (!this.sessions.index.headerOf(id)?.state) return null;
    const fetched = this.context.scratch.keep<Array<Buffer | null>>(this, () => []);
    const [state] = fetched;
    if (state === undefined) {
      throw new NotReady({
        kind: "records",
        recordKind: "sessionState",
        keys: [ownedKey(this.queue.id, id)],
        writtenInCommit: this.writtenInCommit,
        supply: (values) => fetched.push(...values),
      });
    }
    session?.keepState(state);
    return state;
  }

  /** By how much a new state would grow the entity. Refuses it if there are too many. */
  growthBy(id: string, state: Buffer): number {
    const { index } = this.sessions;
    const before = index.headerOf(id)?.state;
    if (!before && index.stateCount >= LIMITS.sessionStatesPerEntity) {
      const message = `'${this.queue.path}' already keeps the state of ${LIMITS.sessionStatesPerEntity} sessions.`;
      throw new RefusalError("quotaExceeded", message);
    }
    return Math.max(0, state.length - (before?.[0] ?? 0));
  }

  set(id: string, given: Buffer | null): void {
    // Empty state is no state: that is how the Go SDK clears it.
    const state = given?.length === 0 ? null : given;
    const { journal, host, commits } = this.context;
    journal.putBytes("sessionState", ownedKey(this.queue.id, id), state);
    this.writtenInCommit = commits.open;
    this.sessions.locked.get(id)?.keepState(state);
    this.sessions.index.setState(id, state && [state.length, host.nowMs()]);
  }
}
