import type { Groupable, LockGroup } from "../storage/lock-groups.ts";
import type { Message } from "../storage/message.ts";
import type { Conduit } from "./delivery-queue.ts";
import { type Backlog, DeliveryQueue, type DeliveryQueueOwner } from "./delivery-queue.ts";
import type { TimedLock } from "./lapses.ts";

/** A holder reads the state again and again, and each fetch holds up the entity's other commands. */
const MAX_KEPT_STATE_BYTES = 4 * 1024;

/** The lock of a message that its session's holder has been given. */
export interface Unsettled extends Groupable {
  readonly message: Message;
  readonly nonce: number;
  readonly untilMs: number;
  readonly conduit: Conduit | null;
  readonly pushNumber: number;
}

/** A session while it is locked. At other times it is only rows of its queue's session index. */
export class Session extends DeliveryQueue implements TimedLock, Groupable {
  readonly nonce: number;
  readonly holder: string;
  untilMs: number;
  /** Messages pushed under this lock, by which a gateway's loss of some is noticed. */
  pushed = 0;
  /** Its record accounts for this many of them from the commit named, and for the earlier number until then. */
  stored = { pushed: 0, commit: 0, earlier: 0 };
  group: LockGroup | null = null;
  /** It was loaded from the store, and its gateway may yet report locks that were not. */
  awaitsReceipts = false;
  /** Its lock has ended, and its unsettled messages are on their way back. */
  isShutOut = false;
  /** Its unsettled messages come back uncounted: its holder let go, or was never given those that are left. */
  isUncounted = false;
  /** The first message that never reached its holder. */
  unseenFrom: number | null = null;
  /** Where it was passed over in the list of free sessions, and must be looked for again when it is free. */
  passedOverAt: number | null = null;
  /** The state's bytes, if they are few. */
  keptState: Buffer | null = null;

  constructor(
    owner: DeliveryQueueOwner,
    backlog: Backlog,
    readonly id: string,
    lock: TimedLock,
    /** In the order of delivery. */
    readonly inFlight = new Set<Unsettled>(),
  ) {
    super(owner, backlog);
    this.nonce = lock.nonce;
    this.holder = lock.holder;
    this.untilMs = lock.untilMs;
  }

  keepState(state: Buffer | null): void {
    this.keptState = state !== null && state.length <= MAX_KEPT_STATE_BYTES ? Buffer.from(state) : null;
  }
}
