import type { Randomness } from "../base/runtime.ts";
import type { FragmentAddress, TransferBatch, TransferRefusal } from "../model/commands.ts";
import type { MessagingDefinition } from "../model/definitions.ts";
import type { Result } from "../model/errors.ts";
import type { Mishap } from "../model/mishaps.ts";
import type { Budget } from "./budget.ts";
import type { Recorder } from "./history/recorder.ts";
import type { JobRunner } from "./job.ts";
import type { Cache } from "./storage/cache.ts";
import type { CommitProgress, Journal } from "./storage/journal.ts";
import type { PendingChanges } from "./storage/pending-changes.ts";

/** What a fragment is given by the container that runs it. Nothing here waits. */
export interface FragmentHost extends JobRunner {
  readonly random: Randomness;
  readonly journal: Journal;
  readonly commits: CommitProgress;
  readonly budget: Budget;
  readonly cache: Cache;
  /** The store has room only for what makes room. */
  readonly isStoreFull: boolean;
  /** It is full or soon will be. */
  readonly isStoreShortOfRoom: boolean;
  /** How long to keep the history of an entity that does not say. 0 for not at all. */
  readonly defaultHistoryMs: number;
  /** Another broker can take the container while its clients go on, so locks and idle times are stored. */
  readonly canMove: boolean;
  /** The last owner let the container go in good order, having sent all that it had pushed. */
  readonly wasHandedOver: boolean;
  /** Of its container. */
  readonly generation: number;
  /** What its namespace may still grow by. Infinite without a limit. */
  readonly namespaceRoomBytes: number;
  readonly namespaceLimitBytes: number;
  /** Follows each change of the fragment's size after it has loaded. */
  grew(bytes: number): void;
  /** For metrics. */
  count(mishap: Mishap): void;
  /** Never goes back. */
  nowMs(): number;
  /** Something is going to add about this much to the open commit. */
  wrote(bytes: number): void;
  /** Sends batches to another fragment. A failure that is worth another try is reported after a pause. */
  transfer(
    target: FragmentAddress,
    batches: readonly TransferBatch[],
    answered: (result: Result<readonly TransferRefusal[]>) => void,
  ): void;
}

/** What the parts of one fragment share. */
export interface Context {
  readonly host: FragmentHost;
  readonly journal: Journal;
  readonly commits: CommitProgress;
  readonly budget: Budget;
  readonly pendingChanges: PendingChanges;
  readonly scratch: Scratch;
  /** Which fragment of its entity this is. */
  readonly fragmentNumber: number;
  definition: MessagingDefinition;
  /** Sequence and batch numbers below this may have been given out in time that a store has lost. */
  firstNumber: number;
  /** Null while history is off. */
  history: Recorder | null;
  /** The fragment answers no more commands. */
  isDeleted: boolean;
  /** Toward the entity's size quota: every copy of every message, changed properties, session state and message ids. */
  sizeBytes: number;
}

/** What the command now running keeps from one attempt to the next. */
export class Scratch {
  private kept = new Map<unknown, unknown>();

  /** A key must always be given the same kind of value. */
  keep<Value>(key: unknown, make: () => Value): Value {
    if (!this.kept.has(key)) this.kept.set(key, make());
    return this.kept.get(key) as Value;
  }

  /** Makes way for other commands. The result brings it all back. */
  suspend(): () => void {
    const { kept } = this;
    this.kept = new Map();
    return () => {
      this.kept = kept;
    };
  }

  clear(): void {
    if (this.kept.size > 0) this.kept = new Map();
  }
}
