/** What clients did and saw. Each message carries a token of its own, by which it is known wherever it turns up. */

export type Outcome = "succeeded" | "failed" | "unknown";

/** An operation took effect, if at all, between its start and its end. An unknown one never ends. */
export interface Timed {
  outcome: Outcome;
  startMs: number;
  endMs: number;
  error?: string;
}

/** A queue or subscription in which messages end up, with its dead-letter queue. */
export interface Place {
  readonly path: string;
  /** The least that an abandoned message must wait. */
  readonly retryDelayMs?: number;
  /** Its messages expire after this long, and become dead letters. */
  readonly timeToLiveMs?: number;
  /** It is read by receive-and-delete, which may lose a message but never repeats one. */
  readonly atMostOnce?: boolean;
}

/** Stands for the number of a scheduled message, which gets another when it becomes active. */
export const SCHEDULED = -1n;

export interface Sighting {
  readonly place: string;
  readonly token: string;
  readonly sequence: bigint;
}

export interface Send extends Timed {
  readonly kind: "send";
  /** All or none. Only where duplicates are detected is a token sent twice. */
  readonly tokens: readonly string[];
  /** Where each message must end up, after any fan-out and forwarding. */
  readonly destinations: readonly string[];
  /** The sends of one stream must be stored in the order in which they started. */
  readonly stream: string | null;
  readonly notBeforeMs: number | null;
  /** Makes it a transaction. */
  readonly completes: Delivery | null;
  readonly isImport?: boolean;
}

/** It starts at the earliest moment at which the broker can have handed it out, and ends when it arrived. */
export interface Delivery extends Timed, Sighting {
  readonly kind: "deliver";
  readonly isDeadLetter: boolean;
  /** It was asked for as a deferred message. */
  readonly isByNumber?: boolean;
  readonly deliveryCount: number;
  /** What an operator last wrote into it. */
  readonly edit: string | null;
  /** Null for receive-and-delete. */
  readonly lockedUntilMs: number | null;
  /** Where it can be known: the container and the epoch that locked it. */
  readonly lockEpoch: string | null;
  readonly session: SessionLock | null;
}

export interface Settlement extends Timed {
  readonly kind: "settle";
  readonly delivery: Delivery;
  readonly action: "complete" | "abandon" | "defer" | "deadLetter" | "renew";
}

export interface SessionLock extends Timed {
  readonly kind: "accept";
  readonly place: string;
  readonly sessionId: string;
}

export interface StateAccess extends Timed {
  readonly kind: "readState" | "writeState";
  readonly session: SessionLock;
  readonly value: string | null;
}

/** It fails if the broker passed the message over. */
export interface Intervention extends Timed, Sighting {
  readonly kind: "intervene";
  readonly action: "delete" | "deadLetter" | "resubmit" | "deliverNow";
  /** Written into the message as it is resubmitted. */
  readonly edit?: string;
}

export interface Purge extends Timed {
  readonly kind: "purge";
  readonly place: string;
  readonly count: number;
}

/** Succeeds if, once the faults have ended, every sender gets through and every entity can be emptied. */
export interface Recovery extends Timed {
  readonly kind: "recover";
}

export type Operation = Send | Delivery | Settlement | SessionLock | StateAccess | Intervention | Purge | Recovery;

export interface LastingLocks {
  readonly durationMs: number;
  /** False where a client's connection can end unseen by the history, and take its sessions with it. */
  readonly judgesSessions: boolean;
  /** By `lockEpoch`: when the epoch's last commit was begun. One that was not lost has no end. */
  readonly epochEndsMs: ReadonlyMap<string, number>;
}

/** An entity that deletes itself when idle. Its times are by its namespace's clock. */
export interface IdleEntity {
  readonly name: string;
  readonly idleMs: number;
  /** Its creation is the first. */
  readonly uses: Timed[];
  /** When it was last known to exist. */
  seenAtMs: number;
  /** When it was first known to be gone. */
  goneByMs: number;
  /** Time that need not count: that without an owner, what crashes may forget, and what a deletion takes. */
  excusedMs: number;
}

export interface History {
  readonly places: readonly Place[];
  /** How far a broker's clock may be from the one that timed the operations. */
  readonly clockErrorMs?: number;
  /** Absent where locks end with their process, as an embedded server's do. */
  readonly lastingLocks?: LastingLocks;
  /** A gateway stopped politely. Calls to it that began in this time had no timeout run out before it had gone. */
  readonly departure?: { readonly fromMs: number; readonly untilMs: number };
  readonly idleEntities?: readonly IdleEntity[];
  /** In the order in which they were recorded. */
  readonly operations: readonly Operation[];
}

export function ofKind<Kind extends Operation["kind"]>(operations: readonly Operation[], kind: Kind) {
  return operations.filter((operation) => operation.kind === kind) as Array<Operation & { kind: Kind }>;
}

export const succeeded = ({ outcome }: Timed) => outcome === "succeeded";
export const mayHaveHappened = ({ outcome }: Timed) => outcome !== "failed";

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key) {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group === undefined) groups.set(keyOf(item), [item]);
    else group.push(item);
  }
  return groups;
}

export function formatOperation(operation: Operation) {
  return JSON.stringify(operation, (key, value) => {
    if (typeof value === "bigint") return String(value);
    if (key === "delivery" || key === "completes") return value && `${value.token} in ${value.place} at ${value.endMs}`;
    if (key === "session") return value && `${value.sessionId} at ${value.endMs}`;
    return value ?? undefined;
  });
}
