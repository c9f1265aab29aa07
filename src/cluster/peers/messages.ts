/** What nodes say to each other. A release ignores kinds and fields that it does not know. */

import type { FromBroker, ToBroker } from "../../model/broker-port.ts";
import type { Result } from "../../model/errors.ts";
import type { ContainerStatus, CopyFault, Detour, Move, StoreMove } from "../status.ts";
import type { NodeRole } from "./peers.ts";

/** One process of a unit, as it registers itself in the gateway store. */
export interface Member {
  readonly processId: string;
  readonly role: NodeRole;
  readonly address: string;
  readonly startedAtMs: number;
  /** The latest that it can read. Version 1 does not say. */
  readonly format?: number;
}

export type ContainerReport = Pick<ContainerStatus, "id" | "load" | "entities" | "waitingMessages"> &
  Partial<Pick<ContainerStatus, "setAside">>;

export type MoveProgress = Pick<StoreMove, "container" | "copiedBytes" | "trouble">;

export interface StoreWorkReport {
  readonly moves: readonly MoveProgress[];
  /** The store of each. */
  readonly oldCopies: readonly string[];
  readonly faults: readonly CopyFault[];
}

/** What a node says about itself with each heartbeat. */
export interface NodeReport {
  readonly draining: boolean;
  /** The messaging stores on which it holds a lease. */
  readonly storesUp: readonly string[];
  readonly storesDown: readonly string[];
  readonly containers: readonly ContainerReport[];
  /** Of a gateway that can take others' clients: the process ids of the brokers that it reaches. Version 1 does not say. */
  readonly reaches?: readonly string[];
  /** The process ids of the members to which it cannot pass a connection on. Left out if there are none. */
  readonly misses?: readonly string[];
  /** Of the links that it dialled. Left out if there are none. */
  readonly detours?: readonly Detour[];
  /** Of a broker. Version 1 does not say. */
  readonly storeWork?: StoreWorkReport | undefined;
}

export interface Hello {
  readonly kind: "hello";
  readonly from: Member;
  /** A process id: the address may have passed to another process. */
  readonly to: string;
  /** Higher for each link that a process dials. Version 1 does not say. */
  readonly link?: number;
  /** The link may later be resumed on another connection. */
  readonly isMovable?: boolean;
}

/** Each end's first words on the connection to which a link moves, after `sent` messages on earlier ones. */
export interface Resume {
  readonly kind: "resume";
  readonly dialler: string;
  readonly link: number;
  readonly sent: number;
}

/** Every node dials every other, and asks over the connection that it dialled. */
export type FromDialler =
  | Hello
  | Resume
  /** Before either of those. It is answered with a ping. Since format 2. */
  | { readonly kind: "probe"; readonly to: string }
  | { readonly kind: "ping" }
  | { readonly kind: "call"; readonly id: number; readonly topic: string; readonly payload: unknown }
  | ToBroker;

export type FromAcceptor =
  | Resume
  | { readonly kind: "ping" }
  | { readonly kind: "report"; readonly report: NodeReport }
  | { readonly kind: "moves"; readonly moves: readonly Move[] }
  | { readonly kind: "answer"; readonly id: number; readonly result: Result<unknown> }
  | FromBroker;

export type PeerMessage = FromDialler | FromAcceptor;
