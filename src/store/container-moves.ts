/** What a messaging store offers for moving containers in and out. docs/format.md has the steps of a move. */

import type { Fence, Ownership, ScopeWrites } from "./messaging-store.ts";

export type ResidenceState =
  /** The one copy that may be claimed. */
  | "resident"
  /** A copy that is being made. */
  | "arriving"
  /** A whole copy, which waits for its source to give way. */
  | "copied"
  /** A whole copy that has given way. */
  | "departed"
  /** It was resident again after its store went back in time, and is kept for the operator. */
  | "superseded"
  /** Its rows are being deleted. */
  | "discarded"
  /** Nothing is left but this mark, which keeps a broker with an old map from serving an empty container. */
  | "vacated";

/** A container's standing in one store. One that has had no part in a move has none, and is resident. */
export interface Residence {
  readonly state: ResidenceState;
  /** How many moves the container has made, counting the one that this tells of. */
  readonly moves: number;
  /** That move's other store. */
  readonly otherStore: string | null;
  /** The epoch in which that move was made. An epoch switches stores once at most. */
  readonly epoch: number;
  /** Of a copy that was put in the place of a later one, and so has gone back in time although its store has not. */
  readonly generation?: number;
}

export interface ContainerRow extends Ownership {
  readonly commitCounter: number;
  readonly handover: Buffer | null;
}

/** What a row must still say for a change to land. Without a commit counter, any will do. */
export type ExpectedRow = Pick<ContainerRow, "owner" | "epoch"> & { readonly commitCounter?: number | undefined };

export interface ChangedRow extends Pick<ContainerRow, "owner" | "epoch" | "handover"> {
  readonly residence: Residence;
}

/** Where a scan has got to. Only its store can read it, and an empty one is the start. */
export type ScanPosition = ReadonlyArray<string | number>;

export interface ScanPage {
  readonly writes: readonly ScopeWrites[];
  /** Null after the last page. */
  readonly next: ScanPosition | null;
}

export interface ContainerMoves {
  rows(): Promise<readonly ContainerRow[]>;
  /**
   * False, with nothing written, unless the row is as expected (null: there is none). It raises the commit counter by
   * one, from 0 for a new row, and so fences whatever was begun before.
   */
  change(container: number, expected: ExpectedRow | null, changed: ChangedRow): Promise<boolean>;
  /** The next few of all its chunks, records and ids, as they are now. Rejects if one fails its checksum. */
  scan(container: number, after: ScanPosition): Promise<ScanPage>;
  /** A commit to a copy that is arriving. */
  write(fence: Fence, writes: readonly ScopeWrites[]): Promise<"committed" | "fenced">;
  /** Deletes a few rows of a discarded copy, if its commit counter is still this. False if it deleted none. */
  clearSome(container: number, commitCounter: number): Promise<boolean>;
}

/** Hears of a commit as it begins, and must copy what it keeps. Once that is synced, its answers wait for the result. */
export type CommitFollower = (writes: readonly ScopeWrites[]) => () => Promise<void>;

/** A broker, as far as a move needs it. */
export interface FollowedHost {
  /**
   * Replaces the container's follower. Resolves when every commit that the follower does not hear of is synced, with
   * the commit counter after those. Null if the container is not served here.
   */
  follow(container: number, follower: CommitFollower | null): Promise<number | null>;
}

export function stateOf({ residence }: Pick<Ownership, "residence">): ResidenceState {
  return residence?.state ?? "resident";
}

export function movesOf({ residence }: Pick<Ownership, "residence">): number {
  return residence?.moves ?? 0;
}
