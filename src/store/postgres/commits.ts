import type pg from "pg";
import { messageOf } from "../errors.ts";
import { DamagedStoreError, type Fence, type ScopeWrites } from "../messaging-store.ts";
import { commitParameters, recyclePayload } from "./commit-parameters.ts";
import { patiently } from "./connection-pool.ts";
import { sqlStateOf } from "./connections/connection.ts";
import type { PostgresDatabase } from "./database.ts";
import { ForgettingMarks } from "./forgetting-marks.ts";

/** Above this, a commit's own work outweighs its statement and its sync, and would hold up those that it joined. */
const LARGEST_JOINED_BYTES = 64 * 1024;
const MOST_BYTES_TOGETHER = 512 * 1024;

/** It never waits for a container's row while it holds another's. A commit whose row is locked is left out, as null. */
const COMMIT_TOGETHER = `
  SELECT place, CASE WHEN EXISTS (SELECT FROM containers WHERE id = target FOR NO KEY UPDATE SKIP LOCKED)
    THEN commit_container(target, holder, fence_epoch, counter, changes, substr($2::bytea, start, size)) END AS passed
  FROM jsonb_to_recordset($1) AS (place integer, target integer, holder text, fence_epoch bigint, counter bigint,
    changes jsonb, start integer, size integer)`;

interface Commit {
  readonly fence: Fence;
  readonly changes: string;
  readonly payload: Buffer;
  readonly hasRemovals: boolean;
  readonly mayTakeLong: boolean;
}

interface Outcome {
  readonly passed: boolean;
  /** How far each scope has forgotten its ids. */
  readonly reached_ms?: readonly number[] | null;
}

/**
 * Makes containers' commits, each under its own fence. Small ones that find every connection busy share the next
 * statement, so that a commit waits for one connection and not for every container ahead of it.
 */
export class Commits {
  private group: Group | null = null;
  private readonly marks = new Map<number, ForgettingMarks>();

  constructor(private readonly database: PostgresDatabase) {}

  /** Says whether it passed its fence. */
  async make(fence: Fence, writes: readonly ScopeWrites[]): Promise<boolean> {
    const hasRemovals = writes.some(({ shed, forgetIdsBeforeMs }) => shed || forgetIdsBeforeMs !== null);
    const mayTakeLong = writes.some((scope) => scope.drop);
    const marks = this.marksUnder(fence);
    const [changes, payload] = commitParameters(writes, marks);
    const commit = { fence, changes, payload, hasRemovals, mayTakeLong };
    const isSmall = !hasRemovals && !mayTakeLong && bytesOf(commit) <= LARGEST_JOINED_BYTES;
    const { passed, reached_ms } = await (isSmall ? this.join(commit) : this.alone(commit));
    recyclePayload(payload);
    if (passed) marks.committed(writes, reached_ms ?? []);
    return passed;
  }

  private marksUnder(fence: Fence): ForgettingMarks {
    const known = this.marks.get(fence.container);
    if (known?.holdUnder(fence)) return known;
    const marks = new ForgettingMarks(fence);
    this.marks.set(fence.container, marks);
    return marks;
  }

  private async join(commit: Commit): Promise<Outcome> {
    if (this.group?.add(commit) !== true) this.group = new Group(this.database, commit);
    const { commits, outcomes } = this.group;
    const place = commits.length - 1;
    try {
      const passed = (await outcomes).get(place) ?? null;
      return passed === null ? this.alone(commit) : { passed };
    } catch (error) {
      const wasRefused = error instanceof DamagedStoreError || sqlStateOf(error) !== undefined;
      if (commits.length === 1 || !wasRefused) throw error;
      // The fault may be another container's. If the fence now refuses, the first attempt may have landed.
      if ((await this.alone(commit)).passed) return { passed: true };
      // Not as it is, or this container would be taken for damaged.
      throw new Error(`A commit's outcome is unknown. ${messageOf(error)}`);
    }
  }

  private alone(commit: Commit): Promise<Outcome> {
    return this.database.use((client) => commitOne(client, commit));
  }
}

/** Commits that wait for one connection. */
class Group {
  readonly commits: Commit[];
  /** By place, whether each passed its fence. */
  readonly outcomes: Promise<ReadonlyMap<number, boolean | null>>;
  private roomBytes: number;

  constructor(database: PostgresDatabase, first: Commit) {
    const close = (): void => {
      this.roomBytes = 0;
    };
    this.commits = [first];
    this.roomBytes = MOST_BYTES_TOGETHER - bytesOf(first);
    this.outcomes = database
      .use(async (client) => {
        close();
        if (this.commits.length > 1) return commitTogether(client, this.commits);
        return new Map([[0, (await commitOne(client, first)).passed]]);
      })
      .finally(close);
  }

  /** False if it is full, or has left. */
  add(commit: Commit): boolean {
    if (bytesOf(commit) > this.roomBytes) return false;
    this.roomBytes -= bytesOf(commit);
    this.commits.push(commit);
    return true;
  }
}

function bytesOf({ changes, payload }: Commit): number {
  return changes.length + payload.length;
}

async function commitOne(client: pg.Client, commit: Commit): Promise<Outcome> {
  const { fence, changes, payload } = commit;
  const name = commit.hasRemovals ? "commit_with_removals" : "commit_container";
  const values = [fence.container, fence.owner, fence.epoch, fence.commitCounter, changes, payload];
  const call = `${name}($1, $2, $3, $4, $5, $6)`;
  const text = commit.hasRemovals ? `SELECT passed, reached_ms FROM ${call}` : `SELECT ${call} AS passed`;
  const run = (): Promise<pg.QueryResult<Outcome>> => client.query({ name, text, values });
  return (await (commit.mayTakeLong ? patiently(client, run) : run())).rows[0] ?? { passed: false };
}

async function commitTogether(client: pg.Client, commits: readonly Commit[]): Promise<Map<number, boolean | null>> {
  // SQL counts from 1.
  let start = 1;
  const described = commits.map(({ fence, changes, payload: { length: size } }, place) => {
    const { container: target, owner: holder, epoch: fence_epoch, commitCounter: counter } = fence;
    const fields = JSON.stringify({ place, target, holder, fence_epoch, counter, start, size });
    start += size;
    return `{"changes":${changes},${fields.slice(1)}`;
  });
  const values = [`[${described}]`, Buffer.concat(commits.map(({ payload }) => payload))];
  const query = { name: "commit_together", text: COMMIT_TOGETHER, values };
  const { rows } = await client.query<{ place: number; passed: boolean | null }>(query);
  return new Map(rows.map(({ place, passed }) => [place, passed]));
}
