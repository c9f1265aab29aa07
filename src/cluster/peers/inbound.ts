import type { Logger } from "../../base/logger.ts";
import type { Clock } from "../../base/runtime.ts";
import type { BrokerChannel, BrokerPort, ToBroker } from "../../model/broker-port.ts";
import type { Result } from "../../model/errors.ts";
import { PeerProtocolError } from "./frames.ts";
import type { Member, PeerMessage } from "./messages.ts";
import type { ConnectionListener, PeerConnection } from "./transport.ts";

export interface InboundServices {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly processId: string;
  readonly broker: BrokerPort | null;
  greeted(inbound: Inbound, member: Member): void;
  answer(topic: string, payload: unknown): Promise<Result<unknown>>;
}

/** One connection that another node dialled: it carries that node's commands and calls, and our answers. */
export class Inbound implements ConnectionListener {
  /** Null until it has said who it is. */
  member: Member | null = null;
  isClosed = false;
  heardAtMs: number;
  private channel: BrokerChannel | null = null;

  constructor(
    private readonly services: InboundServices,
    private readonly connection: PeerConnection,
  ) {
    this.heardAtMs = services.clock.nowMs();
  }

  send(message: PeerMessage): void {
    if (this.member !== null && !this.isClosed) this.connection.send(message);
  }

  heard(): void {
    this.heardAtMs = this.services.clock.nowMs();
  }

  message(message: PeerMessage): void {
    if (this.isClosed) return;
    if (this.member === null) {
      this.greet(message);
    } else if ("container" in message) {
      this.channel?.send(message as ToBroker);
    } else if (message.kind === "call") {
      const { id, topic, payload } = message;
      void this.services.answer(topic, payload).then((result) => this.send({ kind: "answer", id, result }));
    }
  }

  /** With a cause, it was not this node's choice. The node that dialled reports an ordinary loss. */
  closed(cause?: unknown): void {
    if (this.isClosed) return;
    if (cause instanceof PeerProtocolError) {
      this.services.logger.warn({ peer: this.member?.processId, err: cause }, "Cut the connection from a node");
    }
    this.isClosed = true;
    this.channel?.close();
    this.connection.close();
  }

  private greet(message: PeerMessage): void {
    if (message.kind !== "hello" || message.to !== this.services.processId) {
      this.closed();
      return;
    }
    this.member = message.from;
    this.services.greeted(this, message.from);
    this.channel =
      this.services.broker?.connect(
        (answer) => this.send(answer),
        (bytes) => this.connection.hasRoomToPush(bytes),
      ) ?? null;
  }
}
