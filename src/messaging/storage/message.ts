import type { FragmentAddress, SubQueue } from "../../model/commands.ts";
import { END_OF_TIME_MS } from "../../model/limits.ts";
import type { Slice } from "./pack.ts";
import { NEVER, type Summary } from "./summary.ts";

// The order of both lists is part of the stored format.
export const SUB_QUEUES = ["main", "deadLetter", "transferDeadLetter"] as const satisfies readonly SubQueue[];
const STATES = ["active", "deferred", "retrying", "scheduled", "transferring"] as const;

/** A lock is not stored, so a locked message is active or deferred here. */
export type StoredState = (typeof STATES)[number];

/** A number for each pair of a sub-queue and a state. Messages are counted and tagged by it. */
export function statusOf(subQueue: SubQueue, state: StoredState): number {
  return SUB_QUEUES.indexOf(subQueue) * STATES.length + STATES.indexOf(state);
}

export function subQueueNumberOf(status: number): number {
  return Math.floor(status / STATES.length);
}

export const STATUS_COUNT = SUB_QUEUES.length * STATES.length;
export const ANY_STATUS = 2 ** STATUS_COUNT - 1;

export function tagsOf(subQueue: SubQueue, ...states: readonly StoredState[]): number {
  return states.reduce((tags, state) => tags | (1 << statusOf(subQueue, state)), 0);
}

/** The states of a message that is in its sub-queue, and neither still to come nor on its way out. */
export const QUEUED_STATES = ["active", "deferred", "retrying"] as const;

const EXPIRING_TAGS = tagsOf("main", "active", "retrying");
const QUEUED_TAGS = tagsOf("main", ...QUEUED_STATES);
export const NO_PATCHES: readonly Slice[] = [];

/** What is fixed when a message enters a queue. */
export interface Facts {
  readonly enqueuedAtMs: number;
  readonly expiresAtMs: number;
  /** Its public number in the entity that it was first sent to. */
  readonly originSequence: number;
  readonly hops: number;
  readonly sessionId: string | null;
}

/** What can become of it there. */
export interface Progress {
  readonly subQueue: SubQueue;
  readonly state: StoredState;
  /** When a scheduled or retrying message becomes active; otherwise 0. */
  readonly dueAtMs: number;
  readonly deliveryCount: number;
  readonly body: Slice;
  /** Changes to its properties, to be made in order. */
  readonly patches: readonly Slice[];
  /** Where a transfer dead letter was sent: to this queue, or via it to another entity. */
  readonly sentTo: "here" | FragmentAddress | null;
  /** When it became a dead letter. 0 if it is none, or if version 1 made it one. */
  readonly diedAtMs: number;
}

/** A queue's row for one message: all but its bytes. */
export class Message implements Facts, Progress, Summary {
  readonly enqueuedAtMs: number;
  readonly expiresAtMs: number;
  readonly originSequence: number;
  readonly hops: number;
  readonly sessionId: string | null;

  constructor(
    readonly sequence: number,
    facts: Facts,
    readonly body: Slice,
    readonly status = 0,
    readonly dueAtMs = 0,
    readonly deliveryCount = 0,
    readonly patches = NO_PATCHES,
    readonly sentTo: Progress["sentTo"] = null,
    readonly diedAtMs = 0,
  ) {
    this.enqueuedAtMs = facts.enqueuedAtMs;
    this.expiresAtMs = facts.expiresAtMs;
    this.originSequence = facts.originSequence;
    this.hops = facts.hops;
    this.sessionId = facts.sessionId;
  }

  get subQueue(): SubQueue {
    return SUB_QUEUES[subQueueNumberOf(this.status)] as SubQueue;
  }

  get state(): StoredState {
    return STATES[this.status % STATES.length] as StoredState;
  }

  get tags(): number {
    return 1 << this.status;
  }

  /** Dead letters never expire, and a deferred message only when it is asked for. */
  get expiryMs(): number {
    return this.tags & EXPIRING_TAGS && this.expiresAtMs < END_OF_TIME_MS ? this.expiresAtMs : NEVER;
  }

  get dueMs(): number {
    return this.dueAtMs === 0 ? NEVER : this.dueAtMs;
  }

  get oldestMs(): number {
    return this.tags & QUEUED_TAGS ? this.enqueuedAtMs : NEVER;
  }

  /** The delivery that ended in deferral counts too, though `deliveryCount` leaves it out. */
  get deliveriesBeforeThis(): number {
    return this.deliveryCount + Number(this.state === "deferred" && this.subQueue === "main");
  }

  /** A new state ends any wait for a time, unless it comes with one. */
  with(changes: Partial<Progress>): Message {
    const { subQueue = this.subQueue, state = this.state, deliveryCount = this.deliveryCount } = changes;
    const { body = this.body, patches = this.patches, sentTo = this.sentTo, diedAtMs = this.diedAtMs } = changes;
    const dueAtMs = changes.dueAtMs ?? (changes.state === undefined ? this.dueAtMs : 0);
    return new Message(
      this.sequence,
      this,
      body,
      statusOf(subQueue, state),
      dueAtMs,
      deliveryCount,
      patches,
      sentTo,
      diedAtMs,
    );
  }
}
