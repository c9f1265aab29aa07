import type { LockRef, StoredMessage } from "../../model/commands.ts";

/** Reached only while a store stalls. If the owner then dies, the session's lock ends. */
const MOST_KEPT = 20_000;

/** The locks of a session's latest messages, which the next owner of its container may not find in the store. */
export class UnstoredLocks {
  /** Oldest first. */
  private readonly locks: LockRef[] = [];

  /** `unstoredCount` includes these messages. */
  add(messages: readonly StoredMessage[], unstoredCount: number): void {
    for (const { sequence, lockNonce } of messages) this.locks.push({ sequence, lockNonce });
    this.locks.splice(0, this.locks.length - Math.min(unstoredCount, MOST_KEPT));
  }

  all(): LockRef[] {
    return [...this.locks];
  }
}
