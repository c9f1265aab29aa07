import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Connection } from "./connection.ts";

/** "Busw" in ASCII. */
const MARK_CLASS = 0x42757377;
const EXIT_WAIT = { polls: 25, everyMs: 20 };

const MARKED = `
  SELECT objid::integer AS mark, pid FROM pg_locks
  WHERE locktype = 'advisory' AND classid = ${MARK_CLASS} AND objsubid = 2 AND objid::integer = ANY($1)
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

/**
 * A session that is writing is left to finish. It may be waiting for a synchronous standby, and to end it then would
 * show everyone a commit that a failover can still undo.
 */
const END_UNLESS_WRITING = `
  SELECT pid, CASE WHEN backend_xid IS NULL OR wait_event = 'ClientRead' THEN pg_terminate_backend(pid) END AS "isEnding"
  FROM pg_stat_activity WHERE pid = ANY($1) AND usename = session_user`;

/**
 * The sessions that one host may still hold for connections that we no longer have. A server does not notice that its
 * client has gone while it waits for a standby or a disk, nor when the network was cut, so they count until seen to be over.
 */
export class LostSessions<Owner> {
  private readonly ownersByMark = new Map<number, Owner>();

  get isEmpty(): boolean {
    return this.ownersByMark.size === 0;
  }

  countOf(owner: Owner): number {
    return [...this.ownersByMark.values()].filter((candidate) => candidate === owner).length;
  }

  /** A session is known by a lock and not by its process, which a pooler passes on to other clients. */
  async track(connection: Connection, owner: Owner): Promise<void> {
    const mark = randomInt(2 ** 31);
    void connection.closed.then((isOver) => isOver || this.ownersByMark.set(mark, owner));
    await connection.client.query(`SELECT pg_advisory_lock_shared(${MARK_CLASS}, ${mark})`);
  }

  /** Ends those that can safely be ended, and forgets those that are over. */
  async sweep({ client }: Connection): Promise<void> {
    if (this.isEmpty) return;
    const marks = [...this.ownersByMark.keys()];
    let { rows: left } = await client.query<{ mark: number; pid: number }>(MARKED, [marks]);
    for (let polls = 0; left.length > 0 && polls < EXIT_WAIT.polls; polls++) {
      if (polls > 0) await sleep(EXIT_WAIT.everyMs);
      const pids = left.map(({ pid }) => pid);
      const { rows } = await client.query<{ pid: number; isEnding: boolean | null }>(END_UNLESS_WRITING, [pids]);
      left = left.filter(({ pid }) => rows.some((row) => row.pid === pid));
      if (!rows.some((row) => row.isEnding)) break;
    }
    for (const mark of marks) if (!left.some((row) => row.mark === mark)) this.ownersByMark.delete(mark);
  }
}
