import type { BrokerChannel } from "../../model/broker-port.ts";
import type { PeerMessage } from "./messages.ts";

export interface ConnectionListener {
  message(message: PeerMessage): void;
  /** Some bytes arrived, perhaps only part of a large message. */
  heard(): void;
  /** Called once, unless this side closed it. */
  closed(cause: unknown): void;
}

/**
 * Messages about one container arrive in order, and so do those about none, except that a large reply or push may be
 * overtaken by replies and by what is said to other demands. Each arrives at most once, and if one is lost then so is
 * the connection. The listener is never called from within a call to the transport.
 */
export interface PeerConnection extends Required<Pick<BrokerChannel, "sendAhead">> {
  /** May be called at once, before the connection is established. */
  send(message: PeerMessage): void;
  /** False while so much is waiting to leave that a message of this size should not be added. */
  hasRoomToPush(messageBytes: number): boolean;
  /** From now on, this listener is called in place of the last. */
  redirect(listener: ConnectionListener): void;
  /** Sends what it readily can, then closes. */
  close(): void;
}

/** The address to which a connection that asks for this name is passed on, or null to refuse it. */
export type OnwardAddress = (name: string) => string | null;

/** How the nodes of a unit reach each other. A simulated network can stand in for it. */
export interface PeerTransport {
  /** Admits only nodes that hold the key. Resolves with the address by which they reach this one. */
  listen(
    key: Buffer,
    accept: (connection: PeerConnection) => ConnectionListener,
    onwardAddress: OnwardAddress,
  ): Promise<string>;
  /** With `onwardTo`, the node at the address only carries the bytes to and from the one of that name. */
  connect(address: string, listener: ConnectionListener, onwardTo?: string): PeerConnection;
  close(): Promise<void>;
}
