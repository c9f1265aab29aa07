/** What `busway bridge` and a server that is its target agree on. */

import type { SubQueue } from "./commands.ts";

/** Management operations that only Busway has. A connection opens an entity before it puts messages there. */
export const OPEN_BRIDGE = "busway:open-bridge";
export const PUT_BRIDGED = "busway:put-bridged";

export const MOST_BRIDGED_MESSAGES = 500;
export const LONGEST_RECEIPT = 64;

export const BRIDGED_STATES = ["active", "deferred", "scheduled"] as const;

export type BridgedState = (typeof BRIDGED_STATES)[number];

/** A message from another server, and how it stood there. */
export interface BridgedMessage {
  readonly bytes: Buffer;
  /** Names it at its source, where ids may repeat. It is stored once, however often it is offered. */
  readonly receipt: string;
  /**
   * Of a message that is or was scheduled: a name that stays when it falls due at the source, where it then gets a new
   * number and so a new receipt. Messages that are alike share it.
   */
  readonly scheduleKey: string | null;
  /**
   * Names the entity where it was found, if it may have fallen due in this one's counterpart and been forwarded there.
   * It is then not stored: the bridge only asks whether its copy is here.
   */
  readonly forwardedTo: string | null;
  readonly subQueue: SubQueue;
  readonly state: BridgedState;
  /** Earlier deliveries, as a receiver is told them. */
  readonly deliveryCount: number;
}

export interface BridgedBatch {
  readonly messages: readonly BridgedMessage[];
  /** Receipts of messages that the source has let go, or with a witness is about to. */
  readonly confirmed: readonly string[];
  /** Receipts that were confirmed with this witness, and whose messages the source was never asked to let go. */
  readonly recalled: readonly string[];
  /** Names one attempt to cancel scheduled messages at the source. */
  readonly witness: string | null;
}
