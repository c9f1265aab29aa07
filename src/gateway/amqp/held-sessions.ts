import type { SessionLock, SessionRef } from "../../model/commands.ts";

const REMEMBERED_AFTER_CLOSE = 1_000;

/**
 * The session locks of one connection, by link name, which is how a management request names its own. A lock is
 * remembered after its link has closed, so that a late request cannot act under the lock of the session's next holder.
 */
export class HeldSessions {
  private readonly open = new Map<string, SessionLock>();
  private readonly closed = new Map<string, SessionLock>();

  /** Returns the function to call when the link closes. */
  hold(path: string, linkName: string, lock: SessionLock): () => void {
    const key = keyOf(path, linkName, lock.sessionId);
    this.closed.delete(key);
    this.open.set(key, lock);
    return (): void => {
      if (this.open.get(key) !== lock) return;
      this.open.delete(key);
      this.closed.set(key, lock);
      const [oldest = key] = this.closed.keys();
      if (this.closed.size > REMEMBERED_AFTER_CLOSE) this.closed.delete(oldest);
    };
  }

  find(path: string, linkName: string | null, sessionId: string): SessionRef {
    const key = keyOf(path, linkName, sessionId);
    return { sessionId, lockNonce: (this.open.get(key) ?? this.closed.get(key))?.lockNonce ?? null };
  }
}

function keyOf(path: string, linkName: string | null, sessionId: string): string {
  return JSON.stringify([path, linkName, sessionId]);
}
