import type { Context } from "../context.ts";
import type { Flushable } from "./journal.ts";
import { encodeValue, ownedKey, type RecordKind } from "./records.ts";

/** About what one lock adds to a commit. */
const LOCK_BYTES = 64;

export interface Groupable {
  /** The record that has this lock, or will after the next commit. */
  group: LockGroup | null;
}

export interface LockGroup extends Flushable {
  readonly id: number;
  /** As last written, and those added since. One that has ended no longer names this group. */
  members: Groupable[];
  liveCount: number;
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
    private readonly rowOf: (lock: Lock) => unknown,
  ) {}

  /** The lock is new, or has changed. */
  store(lock: Lock): void {
    if (lock.group === null) {
      if (this.newest === null || this.newest.members.length >= this.groupSize) this.newest = this.open(this.nextId);
      lock.group = this.newest;
      lock.group.members.push(lock);
      lock.group.liveCount++;
      this.context.host.wrote(LOCK_BYTES);
    }
    this.rewrite(lock.group);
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
    group.members = locks.filter((lock) => lock !== null);
    group.liveCount = group.members.length;
    for (const lock of group.members) lock.group = group;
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
    const group: LockGroup = { id, members: [], liveCount: 0, isChanged: false, flush: () => this.write(group) };
    this.nextId = Math.max(this.nextId, id + 1);
    this.groups.add(group);
    return group;
  }

  private rewrite(group: LockGroup): void {
    if (group.isChanged) return;
    group.isChanged = true;
    this.context.host.wrote(LOCK_BYTES * group.liveCount);
    this.context.journal.flushLater(group);
  }

  private write(group: LockGroup): void {
    const { journal } = this.context;
    const key = ownedKey(this.queueId, group.id);
    group.isChanged = false;
    group.members = group.members.filter((lock) => lock.group === group);
    if (group.members.length > 0) {
      journal.putCounted(this.kind, key, encodeValue((group.members as Lock[]).map(this.rowOf)));
      return;
    }
    journal.delete(this.kind, key);
    this.groups.delete(group);
    if (this.newest === group) this.newest = null;
  }
}
