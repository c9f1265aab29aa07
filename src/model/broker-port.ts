/** The only way into a broker: by a function call in one process, over the peer transport between two. */

import type { Command, FragmentAddress, FragmentRef, LockRef, Reply, StoredMessage } from "./commands.ts";
import type { DefinitionUpdate, HeldDefinitions, MessagingDefinition } from "./definitions.ts";
import type { Refusal, Result } from "./errors.ts";
import type { DemandTarget } from "./router.ts";

/** A container remembers a sender this long after its last command: far longer than any command's deadline. */
export const SENDER_RETENTION_MS = 3_600_000;

/**
 * The stored format and the messages between nodes that this release knows. Version 1 does not say. Nothing of a later
 * format is written or sent where a node of an earlier one would have to read it.
 */
export const FORMAT = 2;

/** What a gateway has been pushed under a session's lock, by earlier owners or over earlier connections. */
export interface SessionReceipts {
  /** How many messages. */
  readonly sessionReceived: number;
  /** The locks of the latest, which their broker may not have stored. Since format 2. */
  readonly sessionLocks?: readonly LockRef[];
}

export type ToBroker =
  | {
      readonly kind: "command";
      readonly container: number;
      /** Random. Each sender numbers its commands to each container from 1, without gaps. */
      readonly senderId: string;
      readonly number: number;
      /** The sender has answered or given up on every command up to this one, and will send none of them again. */
      readonly confirmed: number;
      readonly command: Command;
    }
  /**
   * Keeps the place of a command that is being sent again and is still on its way, so that later numbers can pass it.
   * Since format 2.
   */
  | {
      readonly kind: "withheld";
      readonly container: number;
      readonly senderId: string;
      readonly number: number;
      readonly confirmed: number;
    }
  /** Opens a demand or restates it. Ids belong to the channel, and counts start from 0 under each id. */
  | (SessionReceipts & {
      readonly kind: "demand";
      readonly container: number;
      readonly demandId: number;
      /** Needed only the first time under an id. */
      readonly target: DemandTarget | null;
      /** Pushes go on while both totals are below their limits. */
      readonly messageLimit: number;
      readonly byteLimit: number;
      /** Push what the limits allow now, then drop the unused credit and answer `drained`. */
      readonly drain: boolean;
      /** If the session's lock runs out, this message and those pushed after it are not counted as delivered. */
      readonly keptFrom?: number | null;
    })
  | { readonly kind: "closeDemand"; readonly container: number; readonly demandId: number };

interface FromContainer {
  readonly container: number;
  readonly epoch: number;
}

export interface Push extends FromContainer {
  readonly kind: "push";
  readonly demandId: number;
  readonly messages: readonly StoredMessage[];
  /** Of a session whose locks are stored: the store knows of this many pushes under its lock. Since format 2. */
  readonly storedCount?: number;
}

export type FromBroker =
  /** Replies for different entities may overtake each other. A repeated command may be answered twice. */
  | (FromContainer & {
      readonly kind: "reply";
      readonly senderId: string;
      readonly number: number;
      readonly result: Result<Reply>;
    })
  /** The command was not applied, because an earlier one is missing: send all unanswered ones again, in order. */
  | (FromContainer & { readonly kind: "gap"; readonly senderId: string })
  /** The sender has confirmed commands of which the container knows nothing. None under this id is applied. */
  | (FromContainer & { readonly kind: "senderForgotten"; readonly senderId: string })
  | Push
  | (FromContainer & { readonly kind: "available" | "drained"; readonly demandId: number })
  | (FromContainer & { readonly kind: "demandEnded"; readonly demandId: number; readonly reason: Refusal })
  /**
   * The container is not loaded here: said to every channel when it unloads, after its last reply and push, and in
   * answer to anything sent for it. Its demands are gone, and unanswered commands may or may not have been applied.
   */
  | { readonly kind: "notServing"; readonly container: number }
  /** Said to every channel when the container has loaded, and to a new channel for each one that is loaded. */
  | (FromContainer & { readonly kind: "serving"; readonly format?: number });

export interface BrokerChannel {
  send(message: ToBroker): void;
  /**
   * For a channel on which a large command takes time. Its bytes go ahead, holding nothing up. If they all leave,
   * `gone` is called, and a message with this command that it sends goes as fast as a small one.
   */
  sendAhead?(command: Command, gone: () => void): void;
  /** Ends the channel's demands. Their locks run out by themselves. */
  close(): void;
}

export interface BrokerPort {
  /**
   * `receive` is called in order, and never from within `connect` or `send`. A message is pushed only while
   * `hasRoomFor` says that the way to the router has room for one of its size.
   */
  connect(receive: (message: FromBroker) => void, hasRoomFor?: (messageBytes: number) => boolean): BrokerChannel;
}

/** A won takeover of a container, as its messaging store recorded it. */
export interface Claim {
  readonly container: number;
  readonly owner: string;
  readonly epoch: number;
  readonly commitCounter: number;
  /** What the owner of the epoch just before left with its release, if it did. Only version 1 puts its locks there. */
  readonly handover: Buffer | null;
  /** Of the store: see `generation.ts`. */
  readonly generation?: number;
}

/** A lease is in doubt from when its connection closes until it is renewed, since others may cut it short meanwhile. */
export type LeaseState = "valid" | "inDoubt" | "over";

export interface ContainerGrant {
  readonly claim: Claim;
  readonly storeName: string;
  /** Asked before each batch of replies and pushes, which wait during doubt. Once it is over, `lost` is called. */
  leaseState(): LeaseState;
  /** The container has unloaded by itself. After "failed", the outcome of a commit is unknown: claim it again. */
  lost(why: "fenced" | "leaseExpired" | "failed", cause?: unknown): void;
}

/** An entity that its container no longer serves, because its data is damaged or its work keeps failing. */
export interface SetAsideEntity {
  readonly namespace: string;
  /** Its name, or its id until that is known. */
  readonly entity: string;
  readonly reason: string;
}

/** Totals since the container was loaded. */
export interface ContainerUsage {
  readonly container: number;
  readonly epoch: number;
  readonly entities: number;
  readonly waitingMessages: number;
  readonly setAside: readonly SetAsideEntity[];
  /** Messages sent, pushed and settled, and one for each other command. */
  readonly operations: number;
  readonly bytes: number;
  readonly commits: number;
}

/** What the cluster may tell the broker in its own process. */
export interface ContainerHost extends BrokerPort {
  /** Resolves when the container serves. If it rejects, nothing is loaded and `lost` is not called. */
  load(grant: ContainerGrant): Promise<void>;
  /**
   * Stops taking commands, stores its locks or else erases them, finishes pending commits, sends the last replies,
   * unloads, and gives what to release the container with. Null if the container was lost on the way.
   */
  handOver(container: number, keepLocks: boolean): Promise<Buffer | null>;
  /** Forgets the container at once, without calling `lost`. */
  drop(container: number): void;
  usage(): readonly ContainerUsage[];
}

/** What a container asks about definitions. Each call rejects while the gateway store is down. */
export interface Directory {
  changesSince(namespace: string, entityId: string, version: number): Promise<DefinitionUpdate>;
  /** Every fragment placed in a container, at its latest version, deleted ones included. */
  fragmentsIn(container: number): Promise<readonly FragmentRef[]>;
  /** Puts back those of which the gateway store has neither a definition nor a tombstone. Fragments are told later. */
  restore(held: HeldDefinitions): Promise<void>;
  /** Where to forward to, or null if no queue or topic of the source's own namespace has that name. A known target is found during an outage too. */
  findTarget(namespace: string, name: string, source: MessagingDefinition): Promise<ForwardTarget | null>;
}

export interface ForwardTarget {
  readonly fragments: readonly FragmentAddress[];
  readonly requiresDuplicateDetection: boolean;
}
