/** What any front asks of a container, and what comes back. All of it is plain data that can cross between nodes. */

import type { BridgedBatch } from "./bridging.ts";
import type { Refusal } from "./errors.ts";
import type { HistoryEvent, HistorySummary, KeptCursor, KeptMessage } from "./history.ts";
import type { PropertyPatch } from "./properties.ts";
import type { TailOf, TapOpening, TapPage, TapRequest } from "./tail.ts";

/** One fragment of a queue or topic, at the version that the caller saw. An unpartitioned entity has only fragment 0. */
export interface FragmentRef {
  readonly namespace: string;
  readonly entityId: string;
  readonly version: number;
  readonly fragment: number;
}

export interface FragmentAddress extends FragmentRef {
  readonly container: number;
}

export type SubQueue = "main" | "deadLetter" | "transferDeadLetter";

/** What to read within an entity. A topic itself holds only scheduled messages and transfer dead letters. */
export interface Source {
  /** A subscription's name, in any case. */
  readonly subscription: string | null;
  readonly subQueue: SubQueue;
}

export type MessageState = "active" | "locked" | "deferred" | "scheduled" | "retrying";

/** Sequence numbers here count within one fragment and fit 48 bits; the gateway puts the fragment above them. */
export interface StoredMessage {
  /** As `normalizeMessage` left it, with any properties that settlements have changed. */
  readonly bytes: Buffer;
  readonly sequence: number;
  /** Its public number, fragment included, in the entity that it was first sent to. */
  readonly originSequence: number;
  /** It was neither forwarded nor copied from a topic, so its origin says nothing. */
  readonly wasSentHere: boolean;
  readonly enqueuedAtMs: number;
  /** `END_OF_TIME_MS` if it never expires. */
  readonly expiresAtMs: number;
  /** Earlier failed deliveries, so 0 the first time. */
  readonly deliveryCount: number;
  /** AMQP knows only three of these: locked and retrying messages are active there. */
  readonly state: MessageState;
  /** With the sequence number, this is the lock token. 48 random bits; 0 if the reader holds no lock. */
  readonly lockNonce: number;
  /** 0 if the message is not locked. */
  readonly lockedUntilMs: number;
  /** Of a dead letter, unless version 1 made it. */
  readonly deadLetteredAtMs?: number;
}

export interface LockRef {
  readonly sequence: number;
  readonly lockNonce: number;
}

export type Outcome =
  /** With `unawaited`, the client has not asked to hear of it, so it may wait a moment for a commit to share. */
  | { readonly kind: "complete"; readonly unawaited?: true }
  /** Given back unseen: the delivery is not counted. */
  | { readonly kind: "release" }
  /** A dead-letter patch carries DeadLetterReason and DeadLetterErrorDescription. */
  | { readonly kind: "abandon" | "defer" | "deadLetter"; readonly patch: PropertyPatch };

/** Without a nonce, any current lock on the session will do: management requests need not name their link. */
export interface SessionRef {
  readonly sessionId: string;
  readonly lockNonce: number | null;
}

export interface SessionLock {
  readonly sessionId: string;
  readonly lockNonce: number;
  readonly lockedUntilMs: number;
}

export interface SessionSummary {
  readonly sessionId: string;
  /** Available and locked messages. */
  readonly messageCount: number;
  readonly stateBytes: number | null;
  readonly stateUpdatedAtMs: number | null;
  readonly lock: { readonly holder: string; readonly lockedUntilMs: number } | null;
}

export interface FreedSession {
  /** Its holder until now, if it had one. */
  readonly takenFrom: string | null;
  readonly deadLettered: number;
  /** Null if the session is free. Otherwise messages are left to dead-letter: ask again, for those before this number. */
  readonly goOnBefore: number | null;
}

/** A browsed message, with what only an operator sees. */
export interface BrowsedMessage extends StoredMessage {
  readonly lockHolder: string | null;
  /** When a scheduled or retrying message becomes active. */
  readonly dueAtMs: number | null;
}

export interface QueueStats {
  /** Includes locked, deferred and retrying messages, as on Azure. */
  readonly active: number;
  readonly locked: number;
  readonly deferred: number;
  readonly retrying: number;
  readonly deadLetter: number;
  readonly transfer: number;
  readonly transferDeadLetter: number;
  readonly oldestEnqueuedAtMs: number | null;
  /** Null if it was never used. */
  readonly accessedAtMs: number | null;
  /** Since when nothing has happened that holds off auto-delete on idle. */
  readonly idleSinceMs: number;
  readonly receivers: number;
  /** These two count from the last load of the container, for rates. */
  readonly enqueuedTotal: number;
  readonly completedTotal: number;
}

export interface FragmentStats extends QueueStats {
  readonly scheduled: number;
  readonly sizeBytes: number;
  /** Each with its name in lower case. */
  readonly subscriptions: ReadonlyArray<readonly [nameKey: string, stats: QueueStats]>;
}

/** Who sent the messages, for their history: one text for all, or one for each. Version 1 passes over it. */
export interface SentBy {
  readonly sentBy?: readonly string[];
}

export type TransactionStep =
  /** `reservedSequences`, one for each message, come from `reserveSequences` and are for scheduled messages. */
  | (SentBy & {
      readonly kind: "send";
      readonly messages: readonly Buffer[];
      readonly reservedSequences?: readonly number[];
    })
  /** A send to another entity or fragment, by way of this one's transfer queue. */
  | (SentBy & {
      readonly kind: "sendVia";
      readonly target: FragmentAddress;
      readonly messages: readonly Buffer[];
      readonly reservedSequences?: readonly number[];
    })
  | { readonly kind: "settle"; readonly source: Source; readonly locks: readonly LockRef[]; readonly outcome: Outcome }
  | { readonly kind: "cancelScheduled"; readonly sequences: readonly number[] }
  /** Cancels messages scheduled in another entity or fragment, by way of this one's transfer queue. */
  | { readonly kind: "cancelScheduledVia"; readonly target: FragmentAddress; readonly sequences: readonly number[] }
  | {
      readonly kind: "setSessionState";
      readonly source: Source;
      readonly session: SessionRef;
      readonly state: Buffer | null;
    };

export interface TransferMessage {
  readonly bytes: Buffer;
  /** Entities that it has been forwarded out of, this time included. */
  readonly hops: number;
  /** Null if the target is the first entity to number it. */
  readonly originSequence: number | null;
  readonly reservedSequence: number | null;
  /** It comes out of a dead-letter queue, so a disabled target takes it all the same. */
  readonly isDeadLetter?: boolean;
}

/** A stream's batches are numbered from 1 without gaps, so a target can tell a repeat. */
export interface TransferBatch {
  readonly number: number;
  readonly messages: readonly TransferMessage[];
  readonly cancelledSequences: readonly number[];
  /** The source has been deleted, and no batch will follow. */
  readonly isLast?: boolean;
}

export interface TransferRefusal {
  readonly batch: number;
  readonly index: number;
  readonly refusal: Refusal;
}

/** What an operator does to chosen messages, with no lock and no change to delivery counts. */
export type Intervention =
  | { readonly kind: "delete" }
  | { readonly kind: "deadLetter"; readonly patch: PropertyPatch }
  /** Makes a scheduled, deferred or retrying message active. */
  | { readonly kind: "deliverNow" }
  /** Moves dead letters to the tail of their own queue or subscription as new messages. Only an edited one keeps its schedule. */
  | { readonly kind: "resubmit"; readonly replacements: ReadonlyArray<readonly [sequence: number, bytes: Buffer]> };

/** The answer to a command whose parts stand or fall separately. Null if all went well. */
export type RefusedPositions = ReadonlyArray<readonly [position: number, refusal: Refusal]> | null;

/** The positions of a send's messages that were accepted and not stored. */
export interface Drops {
  readonly duplicates: readonly number[];
  /** No subscription of the topic took them. */
  readonly unrouted: readonly number[];
}

interface Exchange<Request, Reply> {
  readonly request: Request;
  readonly reply: Reply;
}

interface FromSource {
  readonly source: Source;
}

/** A command that takes a lock. */
interface Locking extends FromSource {
  readonly holder: string;
  /**
   * Chosen by the caller, so that a command which is resent finds the lock that it took, and gets the same answer.
   * Gateways of version 1 leave it out.
   */
  readonly lockNonce?: number;
}

/** Every command: its own fields, and what it answers. Messages must have passed `normalizeMessage`. */
export interface Exchanges {
  /**
   * All or none. A message whose scheduled time is still to come is scheduled. It answers null unless it is asked to
   * report, and a broker of version 1 always does.
   */
  send: Exchange<SentBy & { readonly messages: readonly Buffer[]; readonly reportsDrops?: true }, Drops | null>;
  /** All or none, into a queue or one subscription, past its rules and duplicate detection. Version 1 does not know it. */
  insert: Exchange<
    SentBy & { readonly subscription: string | null; readonly messages: readonly Buffer[]; readonly isReplay?: true },
    null
  >;
  /**
   * The same for a bridge's messages, each in the state that it had. It says how many were new, and takes the receipts
   * of those that the source has let go. Version 1 does not know it.
   */
  putBridged: Exchange<SentBy & BridgedBatch & { readonly subscription: string | null }, number>;
  /** Separate sends of one message each, travelling together. */
  sendEach: Exchange<SentBy & { readonly messages: readonly Buffer[] }, RefusedPositions>;
  /** A send that answers with the sequence numbers, in order. */
  schedule: Exchange<SentBy & { readonly messages: readonly Buffer[] }, readonly number[]>;
  cancelScheduled: Exchange<{ readonly sequences: readonly number[] }, null>;
  /** Answers with the first of `count` consecutive numbers. */
  reserveSequences: Exchange<{ readonly count: number }, number>;
  /** Settles each lock on its own. */
  settle: Exchange<FromSource & { readonly locks: readonly LockRef[]; readonly outcome: Outcome }, RefusedPositions>;
  /** Undoes the completion of messages that were received and deleted, and that no client has been given. */
  putBack: Exchange<FromSource & { readonly messages: readonly StoredMessage[] }, null>;
  /** All or none. Answers with the new expiry of each. */
  renewLocks: Exchange<FromSource & { readonly locks: readonly LockRef[] }, readonly number[]>;
  /** Locks them, all or none. Receive-and-delete is this and then a completion. */
  receiveDeferred: Exchange<
    Locking & { readonly sequences: readonly number[]; readonly session: SessionRef | null },
    readonly StoredMessage[]
  >;
  /**
   * Peek, and the operator's browse: ascending from a sequence number, taking no locks. A page can be short for the
   * sake of its size in bytes; only an empty one means the end.
   */
  peek: Exchange<
    FromSource & {
      readonly fromSequence: number;
      readonly count: number;
      readonly sessionId: string | null;
      readonly state: MessageState | null;
      /** A client's peek counts as use of the entity and obeys its status. An operator's does neither. */
      readonly byOperator: boolean;
    },
    readonly BrowsedMessage[]
  >;
  /** From its answer on, arrivals are stored for the tail. Version 1 knows none of these three. */
  openTap: Exchange<TailOf, TapOpening>;
  /** Null if the tail has lost its place: its lease ran out, or the store went back in time. */
  readTap: Exchange<TapRequest, TapPage | null>;
  closeTap: Exchange<TailOf, null>;
  /** With no id, takes the free session that has waited longest, and answers null at once if there is none. */
  acceptSession: Exchange<Locking & { readonly sessionId: string | null }, SessionLock | null>;
  /** Its unsettled messages return uncounted. A lock that is already lost is no error. */
  releaseSession: Exchange<FromSource & { readonly session: SessionRef }, null>;
  /**
   * An operator ends any lock on a session, sets its state and dead-letters a batch of its messages, in one commit. While
   * more are left the session is locked for `holder`. A broker of version 1 does nothing, and answers nothing.
   */
  freeSession: Exchange<
    FromSource & {
      readonly sessionId: string;
      readonly holder: string;
      /** Refuses, instead, to end a lock. */
      readonly onlyIfFree: boolean;
      /** Left out, the state stays. */
      readonly state?: Buffer | null;
      /** With no number, all that it has now. */
      readonly deadLetter: { readonly patch: PropertyPatch; readonly beforeSequence: number | null } | null;
    },
    FreedSession | null
  >;
  renewSession: Exchange<FromSource & { readonly session: SessionRef }, number>;
  /** An operator reads without holding the session. */
  getSessionState: Exchange<FromSource & { readonly session: SessionRef; readonly byOperator: boolean }, Buffer | null>;
  setSessionState: Exchange<FromSource & { readonly session: SessionRef; readonly state: Buffer | null }, null>;
  /** In order of id: those with messages, state or a lock, or else those whose state changed after the time given. */
  listSessions: Exchange<
    FromSource & { readonly updatedAfterMs: number | null; readonly skip: number; readonly top: number },
    readonly SessionSummary[]
  >;
  /** Deletes up to `count` of the oldest messages in one state and says how many. Batch delete is the state "active". */
  purge: Exchange<
    FromSource & {
      readonly state: Exclude<MessageState, "locked">;
      readonly count: number;
      readonly enqueuedBeforeMs: number;
      readonly sessionId: string | null;
    },
    number
  >;
  /** In one commit. Answers with the numbers that it acted on: messages that are gone or locked are passed over. */
  intervene: Exchange<
    FromSource & { readonly sequences: readonly number[]; readonly intervention: Intervention },
    readonly number[]
  >;
  /** All or none. A send-via outside a transaction is a transaction of one step. */
  transact: Exchange<{ readonly steps: readonly TransactionStep[] }, null>;
  /** Refuses what `transact` would refuse just now, and changes nothing. */
  checkSteps: Exchange<{ readonly steps: readonly TransactionStep[] }, null>;
  /** From another container's transfer queue. Acts once however often it is repeated. */
  transfer: Exchange<
    { readonly streamId: string; readonly batches: readonly TransferBatch[] },
    readonly TransferRefusal[]
  >;
  /** The first events of the messages that have this id in one of these fields. Version 1 knows nothing of history. */
  trace: Exchange<
    { readonly id: string; readonly fields: ReadonlyArray<"messageId" | "correlationId">; readonly limit: number },
    { readonly events: readonly HistoryEvent[]; readonly isTruncated: boolean }
  >;
  /** A page of the messages that finished from one time until another. */
  readKept: Exchange<
    FromSource & { readonly sinceMs: number; readonly untilMs: number; readonly cursor: KeptCursor | null },
    { readonly messages: readonly KeptMessage[]; readonly next: KeptCursor | null }
  >;
  /** Says how many events and kept copies went, and how many copies still wait, which are left alone. */
  erase: Exchange<
    { readonly messageId: string },
    { readonly events: number; readonly kept: number; readonly waiting: number }
  >;
  historySummary: Exchange<Record<never, never>, HistorySummary>;
  /** `subscriptions` names those to report, or asks for all. */
  stats: Exchange<{ readonly subscriptions: readonly string[] | "all" }, FragmentStats>;
  /** Answers once the fragment has applied the version named, or its tombstone. A deletion counts as a version. */
  sync: Exchange<Record<never, never>, null>;
}

export type CommandKind = keyof Exchanges;

export type CommandOf<Kind extends CommandKind> = {
  readonly kind: Kind;
  readonly entity: FragmentRef;
} & Exchanges[Kind]["request"];

export type ReplyTo<Kind extends CommandKind> = Exchanges[Kind]["reply"];

export type Command = { [Kind in CommandKind]: CommandOf<Kind> }[CommandKind];

export type Reply = ReplyTo<CommandKind>;

/** Names a fragment within its container, in memory and in the store. */
export function fragmentKey(ref: Pick<FragmentRef, "entityId" | "fragment">): string {
  return `${ref.entityId}.${ref.fragment}`;
}
