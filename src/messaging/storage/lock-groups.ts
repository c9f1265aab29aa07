import type { Context } from "../context.ts";
import type { Flushable } from "./journal.ts";
import { decodeValue, encodeValue, ownedKey, type RecordKind } from "./records.ts";

/** About what a row's numbers take. */
const ROW_BYTES = 32;
/** A change to one lock writes its whole group again. */
const GROUP_BYTES = 4_096;

/** What it is a lock of, its nonce, its holder, and more numbers. */
export type LockRow = readonly [subject: string | number, nonce: number, holder: string, ...rest: unknown[]];

/** A holder's name may be long, and most rows of a record have the same. */
export function encodeLockRows(rows: readonly LockRow[]): Buffer {
  const holders = [...new Set(rows.map((row) => row[2]))];
  return encodeValue([holders, rows.map((row) => (row as readonly unknown[]).with(2, holders.indexOf(row[2])))]);
}

export function decodeLockRows(record: Buffer): unknown[] {
  const [holders, rows] = decodeValue<[string[], unknown[][]]>(record);
  return rows.map((row) => row.with(2, holders[row[2] as number]));
}

export interface Groupable {
  readonly holder: string;
  /** The record that has this lock, or will after the next commit. */
  group: LockGroup | null;
}

export interface LockGroup extends Flushable {
  readonly id: number;
  /** As last written, and those added since. One that has ended no longer names this group. */
  members: Groupable[];
  liveCount: number;
  /** About the size of its record. */
  bytes: number;
  isChanged: boolean;
}

/** One kind of a queue's locks, stored in groups, since a record for each would cost more than its message. */
export class LockGroups<Lock extends Groupable> {
  private readonly groups = new Set<LockGroup>();
  private newest: LockGroup | null = null;
  private nextId = 0;

  constructor(
    private readonly context: Context,
    private readonly kind: RecordKind,
    private readonly queueId: string,
    private readonly groupSize: number,
    private readonly rowOf: (lock: Lock) => LockRow,
  ) {}

  /** The lock is new, or has changed. */
  store(lock: Lock): void {
    if (lock.group === null) {
      if (this.newest === null || this.newest.members.length >= this.groupSize || this.newest.bytes >= GROUP_BYTES)
        this.newest = this.open(this.nextId);
      this.rewrite(this.newest);
      this.context.host.wrote(this.join(this.newest, lock));
    } else this.rewrite(lock.group);
  }

  /** With `mayLinger`, the lock's message is gone, which a load can see for itself. */
  remove(lock: Lock, mayLinger: boolean): void {
    const { group } = lock;
    if (group === null) return;
    lock.group = null;
    group.liveCount--;
    if (!mayLinger || 4 * group.liveCount < group.members.length) this.rewrite(group);
  }

  /** Takes those that linger and that match out of the store. */
  removeLingering(matches: (lock: Lock) => boolean): void {
    for (const group of this.groups)
      if (group.members.some((lock) => lock.group !== group && matches(lock as Lock))) this.rewrite(group);
  }

  /** For a record that was loaded. A row that is no longer a lock is null. */
  adopt(id: number, locks: ReadonlyArray<Lock | null>): void {
    const group = this.open(id);
    for (const lock of locks) if (lock !== null) this.join(group, lock);
    if (group.liveCount < locks.length) this.rewrite(group);
  }

  removeAll(): void {
    for (const group of this.groups) {
      for (const lock of group.members) lock.group = null;
      group.liveCount = 0;
      this.rewrite(group);
    }
  }

  private open(id: number): LockGroup {
    const group: LockGroup = {
      id,
      members: [],
      liveCount: 0,
      bytes: 0,
      isChanged: false,
      flush: () => this.write(group),
    };
    this.nextId = Math.max(this.nextId, id + 1);
    this.groups.add(group);
    return group;
  }

  /** Gives the bytes that it adds. */
  private join(group: LockGroup, lock: Lock): number {
    const [subject] = this.rowOf(lock);
    const isNewHolder = !group.members.some(({ holder }) => holder === lock.holder);
    const bytes =
      ROW_BYTES + (typeof subject === "string" ? subject.length : 0) + (isNewHolder ? lock.holder.length : 0);
    lock.group = group;
    group.members.push(lock);
    group.liveCount++;
    group.bytes += bytes;
    return bytes;
  }

  private rewrite(group: LockGroup): void {
    if (group.isChanged) return;
    group.isChanged = true;
    this.context.host.wrote(group.liveCount === 0 ? 0 : group.bytes);
    this.context.journal.flushLater(group);
  }

  private write(group: LockGroup): void {
    const { journal } = this.context;
    const key = ownedKey(this.queueId, group.id);
    group.isChanged = false;
    group.members = group.members.filter((lock) => lock.group === group);
    if (group.members.length > 0) {
      const record = encodeLockRows((group.members as Lock[]).map(this.rowOf));
      group.bytes = record.length;
      journal.putCounted(this.kind, key, record);
      return;
    }
    journal.delete(this.kind, key);
    this.groups.delete(group);
    if (this.newest === group) this.newest = null;
  }
}
