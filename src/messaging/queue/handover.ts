import type { Context } from "../context.ts";
import { Job, STAGE } from "../job.ts";
import type { Queue } from "./queue.ts";

type HandedSession = readonly [id: string, nonce: number, holder: string, untilMs: number, pushed: number];
type HandedMessage = readonly [sequence: number, nonce: number, holder: string, untilMs: number];

/** The locks of one queue, on their way to a container's next owner. Nodes of two releases must agree on this. */
export interface HandedLocks {
  readonly queueId: string;
  readonly sessions: readonly HandedSession[];
  readonly messages: readonly HandedMessage[];
}

/** Carries a fragment's locks from one owner to the next. The fragment must be just as it was when they left. */
export class Handover {
  /** Those that the last owner left and that are not yet in force, because their messages are still to be read. */
  private readonly left: Array<{ queueId: string; sessions: HandedSession[]; messages: HandedMessage[] }> = [];
  private readonly job: Job;

  constructor(
    private readonly context: Context,
    private readonly queueById: (id: string) => Queue,
  ) {
    this.job = new Job(context.host, () => this.importSome(), STAGE.takingOverLocks);
  }

  get isUnderWay(): boolean {
    return this.left.length > 0;
  }

  import(handed: readonly HandedLocks[]): void {
    for (const { queueId, sessions, messages } of handed)
      this.left.push({ queueId, sessions: [...sessions], messages: [...messages] });
    if (this.isUnderWay) this.job.soon();
  }

  export(queues: Iterable<Queue>): HandedLocks[] {
    return [...[...queues].map(locksOf), ...this.left].filter(
      ({ sessions, messages }) => sessions.length + messages.length > 0,
    );
  }

  private importSome(): boolean {
    const [locks] = this.left;
    if (locks === undefined) return false;
    const { batch } = this.context.budget;
    const queue = this.queueById(locks.queueId);
    for (const [id, nonce, holder, untilMs, pushed] of locks.sessions.splice(0)) {
      const session = queue.sessions.lock(id, { nonce, holder, untilMs });
      session.pushed = pushed;
      session.isUncounted = untilMs === 0;
    }
    queue.messages.require(locks.messages.slice(0, batch).map(([sequence]) => sequence));
    for (const [sequence, nonce, holder, untilMs] of locks.messages.splice(0, batch)) {
      const message = queue.messages.get(sequence);
      const lock = message && queue.lock(message, holder, null, nonce);
      if (lock?.session === null) queue.locks.renew(lock, untilMs);
    }
    if (locks.messages.length === 0) this.left.shift();
    return true;
  }
}

function locksOf({ id, sessions, locks }: Queue): HandedLocks {
  return {
    queueId: id,
    sessions: Array.from(sessions.locked.values(), (each) => [
      each.id,
      each.nonce,
      each.holder,
      each.untilMs,
      each.pushed,
    ]),
    messages: Array.from(locks.bySequence, ([sequence, lock]) => [sequence, lock.nonce, lock.holder, lock.untilMs]),
  };
}
