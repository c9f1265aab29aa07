/** What a node can tell about its unit. These field names are public: the operations API prints them. */

import type { SetAsideEntity } from "../model/broker-port.ts";
import type { NodeRole } from "./peers/peers.ts";

export interface NodeStatus {
  readonly id: string;
  readonly role: NodeRole;
  /** An unreachable node is still registered, but the node that was asked cannot hear it. */
  readonly state: "up" | "draining" | "unreachable";
  /** Where other nodes reach it. Null for an embedded server. */
  readonly address: string | null;
  readonly startedAtMs: number;
  /** The latest stored format that it can read. */
  readonly format: number;
  readonly containers: number;
  readonly load: number;
  /** The premium namespace that has this broker to itself. */
  readonly reservedFor: string | null;
}

/** A node that fell silent without saying that it would leave. */
export interface LostNode extends Pick<NodeStatus, "id" | "role" | "address"> {
  readonly lastHeardAtMs: number;
}

/** A link that goes through a third node, because its direct path has failed. All three are node ids. */
export interface Detour {
  readonly from: string;
  readonly to: string;
  readonly via: string;
}

export interface StoreStatus {
  readonly name: string;
  /** Up while any broker can use it, and down if those that try cannot. Unknown while no broker tries. */
  readonly state: "up" | "down" | "unknown";
  readonly containers: number;
  readonly load: number;
  /** The premium namespace that has this store to itself. */
  readonly reservedFor: string | null;
  /** It gives up its containers, and takes none. */
  readonly draining: boolean;
  /** Of containers that have left it, and that are still to be deleted. */
  readonly oldCopies: number;
}

export interface ContainerStatus {
  readonly id: number;
  readonly store: string;
  /** A node id, or null while nobody serves it. */
  readonly owner: string | null;
  /** The latest that was seen serving; 0 if none was. */
  readonly epoch: number;
  /** Operations a second, smoothed over some seconds. Every 16 KiB moved counts as one more. */
  readonly load: number;
  readonly entities: number;
  readonly waitingMessages: number;
  readonly setAside: readonly SetAsideEntity[];
}

/** All but "failover" are planned. */
export type MoveReason = "failover" | "drain" | "load" | "spread" | "isolation" | "store";

export interface Move {
  readonly container: number;
  /** The epoch that began with the move. */
  readonly epoch: number;
  readonly from: string;
  readonly to: string;
  readonly reason: MoveReason;
  readonly atMs: number;
  /** Only of a move between stores, in which the broker stays the same. */
  readonly fromStore?: string;
  readonly toStore?: string;
  readonly pauseMs?: number;
}

/** A move between stores that is planned or under way. */
export interface StoreMove {
  readonly container: number;
  readonly from: string;
  readonly to: string;
  /** Null while it waits. */
  readonly copiedBytes: number | null;
  /** Why the last attempt ended. It is tried again. */
  readonly trouble: string | null;
}

/** What is left for the operator after a store has gone back in time, to before a move. */
export interface CopyFault {
  readonly container: number;
  readonly store: string;
  /** No store has the container, or this one has an earlier copy of it that is not served. */
  readonly kind: "missing" | "superseded";
}

/** One store, as a node that waits for a promotion finds it. */
export interface StandbyStatus {
  /** Null for the gateway store. */
  readonly store: string | null;
  readonly state: "standby" | "primary" | "down";
  /** Of a standby: the age of the last commit that it has replayed. */
  readonly lagMs: number | null;
}

export interface UnitStatus {
  /** Only from a node that waits for a promotion. Its other lists are empty. */
  readonly standbys?: readonly StandbyStatus[];
  readonly nodes: readonly NodeStatus[];
  /** Also among `nodes`, as unreachable, until their registration lapses. */
  readonly lostNodes: readonly LostNode[];
  /** Left out while every link is direct. */
  readonly detours?: readonly Detour[];
  /** As the node that was asked finds it. */
  readonly gatewayStore: "up" | "down";
  readonly stores: readonly StoreStatus[];
  readonly containers: readonly ContainerStatus[];
  /** The latest ones, oldest first. */
  readonly moves: readonly Move[];
  readonly storeMoves: readonly StoreMove[];
  readonly copyFaults: readonly CopyFault[];
}
