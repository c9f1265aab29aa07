import type { Logger } from "../../base/logger.ts";
import type { Clock } from "../../base/runtime.ts";
import type { BrokerChannel, BrokerPort, ToBroker } from "../../model/broker-port.ts";
import type { Result } from "../../model/errors.ts";
import { PeerProtocolError } from "./frames.ts";
import type { Hello, Member, PeerMessage, Resume } from "./messages.ts";
import { MovableConnection } from "./movable-connection.ts";
import type { ConnectionListener, PeerConnection } from "./transport.ts";

export interface InboundServices {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly processId: string;
  readonly broker: BrokerPort | null;
  /** The open link that this process dialled. */
  linkFrom(processId: string): Inbound | undefined;
  greeted(inbound: Inbound, member: Member): void;
  answer(topic: string, payload: unknown): Promise<Result<unknown>>;
}

/** One connection that another node dialled: it carries that node's commands and calls, and our answers. */
export class Inbound implements ConnectionListener {
  /** Null until it has said who it is. */
  member: Member | null = null;
  isClosed = false;
  heardAtMs: number;
  private link = 0;
  private channel: BrokerChannel | null = null;

  constructor(
    private readonly services: InboundServices,
    private connection: PeerConnection,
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
    const { processId } = this.services;
    if (message.kind === "hello" && message.to === processId) this.open(message);
    else if (message.kind === "probe" && message.to === processId) this.connection.send({ kind: "ping" });
    else if (message.kind === "resume") this.resume(message);
    else this.closed();
  }

  private resume({ dialler, link, sent }: Resume): void {
    const resumed = this.services.linkFrom(dialler);
    if (resumed?.link !== link || !(resumed.connection instanceof MovableConnection) || resumed.connection.isMoving) {
      this.closed();
      return;
    }
    // The connection stays open, and is the other's from here on.
    this.isClosed = true;
    resumed.connection.follow(this.connection, sent);
  }

  private open({ from, link = 0, isMovable }: Hello): void {
    const earlier = this.services.linkFrom(from.processId);
    // A path that comes back can still deliver a hello that was given up on long ago.
    if (earlier !== undefined && earlier.link > link) {
      this.closed();
      return;
    }
    // Commands that linger in an earlier connection must not be read after their repeats.
    earlier?.closed();
    this.member = from;
    this.link = link;
    if (isMovable) this.connection = new MovableConnection(this.connection, link, from.processId, this);
    this.services.greeted(this, from);
    this.channel =
      this.services.broker?.connect(
        (answer) => this.send(answer),
        (bytes) => this.connection.hasRoomToPush(bytes),
      ) ?? null;
  }
}
