import type { Context } from "../context.ts";
import { Job, STAGE } from "../job.ts";
import { decodeLockRows, encodeLockRows } from "../storage/lock-groups.ts";
import { type FragmentRecord, type LoadedRecords, ownedKey } from "../storage/records.ts";
import type { Conduit } from "./delivery-queue.ts";
import type { MessageLock } from "./locks.ts";
import type { Queue } from "./queue.ts";
import type { Session } from "./session.ts";
import type { MessageLockRow, SessionLockRow } from "./stored-locks.ts";

const ROWS_PER_CONVERTED_RECORD = 128;
/** A session's messages are locked only while it is, so sessions come first. */
const KINDS = ["sessionLocks", "messageLocks"] as const;

/** The way from a broker that died, along which a push may have been lost. */
const BROKEN_CONDUIT: Conduit = { open: false, hasRoomFor: () => false };

/** The locks of one queue, as a broker of version 1 leaves them for the container's next owner. */
export interface HandedLocks {
  readonly queueId: string;
  readonly sessions: readonly SessionLockRow[];
  readonly messages: readonly MessageLockRow[];
}

interface LockRecord {
  readonly queue: Queue;
  readonly kind: (typeof KINDS)[number];
  readonly id: number;
  readonly value: Buffer;
}

/** Puts the locks that a fragment's last owner stored back in force, before any command runs. */
export class LockRecovery {
  /** The next is last. */
  private left: LockRecord[] = [];
  private readonly job: Job;

  constructor(private readonly context: Context) {
    this.job = new Job(context.host, () => this.recoverSome(), STAGE.recoveringLocks);
  }

  get isUnderWay(): boolean {
    return this.left.length > 0;
  }

  load(records: LoadedRecords, queues: Iterable<Queue>): void {
    for (const queue of queues) {
      for (const kind of KINDS) {
        const own = Array.from(records.ownedBy(kind, queue.id), ([id, value]) => ({
          queue,
          kind,
          id: Number(id),
          value,
        }));
        for (const record of own.sort((a, b) => a.id - b.id)) this.left.push(record);
      }
    }
    this.left.reverse();
    if (this.isUnderWay) this.job.soon();
  }

  discard(): void {
    for (const { queue, kind, id } of this.left.splice(0)) this.context.journal.delete(kind, ownedKey(queue.id, id));
  }

  /** A batch of rows at a time, so that their messages are fetched together. */
  private recoverSome(): boolean {
    const next: Array<LockRecord & { readonly rows: readonly unknown[] }> = [];
    for (let count = 0; count < this.context.budget.batch && next.length < this.left.length; ) {
      const record = this.left.at(-1 - next.length) as LockRecord;
      if (record.queue !== (next[0] ?? record).queue) break;
      const rows = decodeLockRows(record.value);
      next.push({ ...record, rows });
      count += rows.length;
    }
    const messageRows = next.flatMap(({ kind, rows }) => (kind === "messageLocks" ? (rows as MessageLockRow[]) : []));
    next[0]?.queue.messages.require(messageRows.map(([sequence]) => sequence));
    for (const { queue, kind, id, rows } of next) {
      const { sessions, messages } = queue.storedLocks;
      if (kind === "sessionLocks")
        sessions.adopt(
          id,
          (rows as SessionLockRow[]).map((row) => this.recoverSession(queue, row)),
        );
      else
        messages.adopt(
          id,
          (rows as MessageLockRow[]).map((row) => this.recoverMessage(queue, row)),
        );
      this.left.pop();
    }
    return this.isUnderWay;
  }

  private recoverSession(queue: Queue, [id, nonce, holder, untilMs, pushed]: SessionLockRow): Session | null {
    this.context.budget.rows++;
    // Version 1 hands over a session that it is still releasing.
    if (untilMs === 0) return null;
    const session = queue.sessions.lock(id, { nonce, holder, untilMs });
    session.pushed = pushed;
    session.awaitsReceipts = true;
    session.stored = { pushed, commit: 0, earlier: pushed };
    return session;
  }

  private recoverMessage(
    queue: Queue,
    [sequence, nonce, holder, untilMs, pushNumber]: MessageLockRow,
  ): MessageLock | null {
    const message = queue.messages.get(sequence);
    if (message === undefined) return null;
    if (queue.usesSessions(message.subQueue) && !queue.sessions.locked.has(message.sessionId ?? "")) return null;
    const lock = queue.lock(message, holder, this.context.host.wasHandedOver ? null : BROKEN_CONDUIT, nonce);
    lock.pushNumber = pushNumber ?? 0;
    if (lock.session === null) queue.locks.extend(lock, untilMs);
    return lock;
  }
}

/** As this format would have stored them. */
export function recordsOfHandedLocks(handed: readonly HandedLocks[]): Array<FragmentRecord & Pick<LockRecord, "kind">> {
  return handed.flatMap(({ queueId, sessions, messages }) =>
    KINDS.flatMap((kind) => {
      const rows = kind === "sessionLocks" ? sessions : messages;
      return Array.from({ length: Math.ceil(rows.length / ROWS_PER_CONVERTED_RECORD) }, (_, id) => ({
        kind,
        key: ownedKey(queueId, id),
        value: encodeLockRows(rows.slice(id * ROWS_PER_CONVERTED_RECORD, (id + 1) * ROWS_PER_CONVERTED_RECORD)),
      }));
    }),
  );
}
