import type { Duplex } from "node:stream";
import type { Timer } from "../base/runtime.ts";
import type { LinkRequest } from "./attach.ts";
import { UINT_MAX } from "./codec/codes.ts";
import { Descriptor } from "./codec/descriptors.ts";
import { type AmqpValue, array, symbol, symbolMap, ubyte, uint, ushort } from "./codec/values.ts";
import { errorValue } from "./delivery-state.ts";
import { Condition, type ErrorCondition, ProtocolError } from "./errors.ts";
import { type Fields, invalidField } from "./fields.ts";
import { type Frame, type FrameReader, FrameType, HEADER_BYTES } from "./frame-reader.ts";
import type { IncomingLink } from "./incoming-link.ts";
import type { InputShares } from "./input-shares.ts";
import { CONNECTION_LIMITS } from "./limits.ts";
import type { OutgoingLink } from "./outgoing-link.ts";
import type { Scheduler } from "./scheduler.ts";
import { Session, type SessionOwner } from "./session.ts";
import { Transport } from "./transport.ts";

const AMQP_HEADER = Buffer.from("AMQP\x00\x01\x00\x00", "latin1");
const SASL_HEADER = Buffer.from("AMQP\x03\x01\x00\x00", "latin1");
const SMALLEST_MAX_FRAME_BYTES = 512;
const SHORTEST_HEARTBEAT_MS = 100;
const STRAGGLERS: readonly number[] = [Descriptor.detach, Descriptor.disposition, Descriptor.flow, Descriptor.end];
const SaslCode = { ok: 0, badCredentials: 1 } as const;

export interface SaslInit {
  readonly mechanism: string;
  readonly response: Buffer;
  readonly hostname: string | null;
}

export interface PeerOpen {
  readonly containerId: string;
  readonly hostname: string | null;
  readonly properties: ReadonlyMap<string, AmqpValue>;
}

export interface ConnectionHandler {
  authenticate(init: SaslInit): Promise<boolean>;
  opened(open: PeerOpen): void;
  /** The handler accepts or closes the link, now or later. */
  linkRequested(link: IncomingLink | OutgoingLink, request: LinkRequest): void;
  /** Called once, after every link has closed. `error` is what we told the peer; `cause` is set if a bug is to blame. */
  closed(error: ErrorCondition | null, cause?: unknown): void;
}

export interface ConnectionOptions {
  readonly scheduler: Scheduler;
  readonly containerId: string;
  readonly properties: Readonly<Record<string, AmqpValue>>;
  readonly saslMechanisms: readonly string[];
  /** The same for all connections. */
  readonly shares: InputShares;
}

type Phase = "firstHeader" | "sasl" | "secondHeader" | "awaitingOpen" | "open" | "closed";

/** The server's end of an AMQP 1.0 connection. A peer that breaks the protocol loses this connection and no more. */
export class Connection implements SessionOwner {
  readonly transport: Transport;
  private readonly sessions = new Map<number, Session>();
  private phase: Phase = "firstHeader";
  private isTrusted = false;
  private handleCount = 0;
  private announcement: "none" | "sent" | "answered" = "none";
  private deadline: Timer;
  private heartbeat: Timer | null = null;

  constructor(
    stream: Duplex,
    private readonly options: ConnectionOptions,
    private readonly handler: ConnectionHandler,
  ) {
    this.transport = new Transport(stream, options.scheduler, options.shares, {
      readNext: (reader) => this.readNext(reader),
      failed: (error) => this.fail(error),
      disconnected: () => this.finish(null),
    });
    this.deadline = options.scheduler.steadyClock.after(CONNECTION_LIMITS.handshakeMs, () => {
      this.close(overLimit(`The connection was not opened within ${CONNECTION_LIMITS.handshakeMs} ms.`));
    });
  }

  /** Lifts the small limits that hold for a peer who has not yet proved who it is. It then draws on its owner's share. */
  trust(owner: string): void {
    this.isTrusted = true;
    if (this.phase !== "closed") this.transport.share.assignTo(owner);
  }

  /** Reads no more, answers what has been read, and then closes. */
  closeWhenAnswered(error: ErrorCondition): void {
    this.transport.quiesce(() => this.close(error));
  }

  /**
   * Writes a close and then an open, and goes on reading and answering until `close` ends the stream. This is not AMQP.
   * It leaves rhea with its own end closed and ours open, the one state in which it both starts nothing and still listens.
   */
  announceClose(error: ErrorCondition): void {
    if (this.phase !== "open" || this.announcement !== "none") return;
    this.announcement = "sent";
    this.writeClose(error);
    this.writeOpen();
  }

  /** The peer has heard `announceClose`, so all that it had sent before has been read. */
  get isAnnouncementAnswered(): boolean {
    return this.announcement === "answered";
  }

  close(error: ErrorCondition | null, cause?: unknown): void {
    if (this.phase === "awaitingOpen") this.writeOpen();
    if (this.phase === "open" && this.announcement === "none") this.writeClose(error);
    this.finish(error, cause);
  }

  fail(error: unknown): void {
    if (error instanceof ProtocolError) this.close(error);
    else this.close({ condition: Condition.internalError, description: "The server failed. Its log says why." }, error);
  }

  linkRequested(link: IncomingLink | OutgoingLink, request: LinkRequest): void {
    this.handleCount++;
    this.checkEndpointsBeforeTrust();
    const tooMany = `A connection may have at most ${CONNECTION_LIMITS.links} links.`;
    // A refused link keeps its handle until the peer detaches it, so refusals too must have an end.
    if (this.handleCount > CONNECTION_LIMITS.links * 2) throw overLimit(tooMany);
    if (this.handleCount > CONNECTION_LIMITS.links) link.close(overLimit(tooMany));
    else this.handler.linkRequested(link, request);
  }

  handlesFreed(count: number): void {
    this.handleCount -= count;
  }

  private finish(error: ErrorCondition | null, cause?: unknown): void {
    if (this.phase === "closed") return;
    this.phase = "closed";
    this.deadline.cancel();
    this.heartbeat?.cancel();
    this.transport.end();
    for (const session of this.sessions.values()) session.abandon();
    this.sessions.clear();
    this.handler.closed(error, cause);
  }

  private readNext(reader: FrameReader): number {
    if (!this.isTrusted && reader.consumedBytes > CONNECTION_LIMITS.bytesBeforeTrust) {
      throw overLimit(`At most ${CONNECTION_LIMITS.bytesBeforeTrust} bytes may be sent before authenticating.`);
    }
    if (this.phase === "firstHeader" || this.phase === "secondHeader") {
      const header = reader.nextProtocolHeader();
      if (header !== null) this.receiveHeader(header);
      return header === null ? 0 : HEADER_BYTES;
    }
    const frame = reader.nextFrame();
    if (frame?.fields) this.receiveFrame(frame, frame.fields);
    return frame?.size ?? 0;
  }

  /** A header that we do not speak is answered with one that we do (section 2.2). */
  private receiveHeader(header: Buffer): void {
    const { frames } = this.transport;
    const maySasl = this.phase === "firstHeader";
    if (header.equals(AMQP_HEADER)) {
      frames.protocolHeader(AMQP_HEADER);
      this.phase = "awaitingOpen";
      return;
    }
    frames.protocolHeader(maySasl ? SASL_HEADER : AMQP_HEADER);
    if (!maySasl || !header.equals(SASL_HEADER)) throw new ProtocolError(Condition.framingError, "Not AMQP 1.0.");
    const mechanisms = array("symbol", this.options.saslMechanisms.map(symbol));
    frames.performative(0, Descriptor.saslMechanisms, [mechanisms], FrameType.sasl);
    this.phase = "sasl";
  }

  private receiveFrame(frame: Frame, fields: Fields): void {
    if (frame.type !== (this.phase === "sasl" ? FrameType.sasl : FrameType.amqp)) {
      throw new ProtocolError(Condition.framingError, `A frame of type ${frame.type} is not allowed here.`);
    }
    const { descriptor } = fields;
    if (this.phase === "open") {
      if (descriptor === Descriptor.begin) this.receiveBegin(frame.channel, fields);
      else if (descriptor === Descriptor.close) this.receiveClose();
      else this.receiveOnSession(frame, fields);
    } else if (this.phase === "sasl" && descriptor === Descriptor.saslInit) {
      this.receiveSaslInit(fields);
    } else if (this.phase === "awaitingOpen" && descriptor === Descriptor.open) {
      this.receiveOpen(fields);
    } else {
      throw new ProtocolError(Condition.illegalState, "The connection has not been opened.");
    }
  }

  private receiveSaslInit(fields: Fields): void {
    const mechanism = fields.text() ?? "";
    const init = { mechanism, response: fields.binary("initial-response") ?? Buffer.alloc(0), hostname: fields.text() };
    const isOffered = this.options.saslMechanisms.includes(mechanism);
    this.transport.suspendReading();
    (isOffered ? this.handler.authenticate(init) : Promise.resolve(false)).then(
      (succeeded) => this.concludeSasl(succeeded),
      (error: unknown) => this.fail(error),
    );
  }

  private concludeSasl(succeeded: boolean): void {
    if (this.phase !== "sasl") return;
    const code = ubyte(succeeded ? SaslCode.ok : SaslCode.badCredentials);
    this.transport.frames.performative(0, Descriptor.saslOutcome, [code, null], FrameType.sasl);
    this.phase = "secondHeader";
    if (succeeded) this.transport.resumeReading();
    else this.finish({ condition: Condition.unauthorizedAccess, description: "SASL authentication failed." });
  }

  private receiveOpen(fields: Fields): void {
    const containerId = fields.text() ?? "";
    const hostname = fields.text();
    const maxFrameBytes = fields.uint("max-frame-size") ?? UINT_MAX;
    if (maxFrameBytes < SMALLEST_MAX_FRAME_BYTES) throw invalidField("max-frame-size", "at least 512");
    fields.skip(1);
    const idleMs = fields.uint("idle-time-out") ?? 0;
    fields.skip(4);

    this.writeOpen();
    this.transport.frames.maxFrameBytes = Math.min(maxFrameBytes, CONNECTION_LIMITS.frameBytes);
    this.deadline.cancel();
    this.watchForSilence();
    if (idleMs > 0) this.beatEvery(Math.max(idleMs / 2, SHORTEST_HEARTBEAT_MS));
    this.handler.opened({ containerId, hostname, properties: fields.members() });
  }

  private writeOpen(): void {
    const { frameBytes, sessions, idleMs } = CONNECTION_LIMITS;
    const limits = [uint(frameBytes), ushort(sessions - 1), uint(idleMs)];
    const { containerId, properties } = this.options;
    const fields = [containerId, null, ...limits, null, null, null, null, symbolMap(properties)];
    this.transport.frames.performative(0, Descriptor.open, fields);
    this.phase = "open";
  }

  private writeClose(error: ErrorCondition | null): void {
    const { frames } = this.transport;
    // A character takes up to three bytes.
    const fitting = error && {
      condition: error.condition,
      description: error.description.slice(0, (frames.maxFrameBytes - 128) / 3),
    };
    frames.performative(0, Descriptor.close, [errorValue(fitting)]);
  }

  private receiveClose(): void {
    if (this.announcement === "none") this.close(null);
    else this.announcement = "answered";
  }

  private receiveBegin(channel: number, fields: Fields): void {
    if (channel >= CONNECTION_LIMITS.sessions) {
      throw new ProtocolError(Condition.framingError, `Channels end at ${CONNECTION_LIMITS.sessions - 1}.`);
    }
    if (this.sessions.has(channel)) throw new ProtocolError(Condition.illegalState, `Channel ${channel} is in use.`);
    this.sessions.set(channel, new Session(this.transport, this, channel, fields));
    this.checkEndpointsBeforeTrust();
  }

  private receiveOnSession({ channel, end }: Frame, fields: Fields): void {
    const session = this.sessions.get(channel);
    if (session === undefined) {
      // The Python SDK may detach a link after it has ended the session, and others may still settle or flow.
      const isStraggler = fields.descriptor !== null && STRAGGLERS.includes(fields.descriptor);
      if (!isStraggler) throw new ProtocolError(Condition.illegalState, `Channel ${channel} has no session.`);
    } else if (fields.descriptor === Descriptor.end) {
      session.write(Descriptor.end, [null]);
      session.abandon();
      this.sessions.delete(channel);
    } else {
      session.receive(fields, end);
    }
  }

  private checkEndpointsBeforeTrust(): void {
    const limit = CONNECTION_LIMITS.endpointsBeforeTrust;
    if (this.isTrusted || this.sessions.size + this.handleCount <= limit) return;
    throw overLimit(`At most ${limit} sessions and links may be opened before authenticating.`);
  }

  private beatEvery(intervalMs: number): void {
    this.heartbeat = this.options.scheduler.steadyClock.after(intervalMs, () => {
      if (this.transport.hasRoomForDeliveries) this.transport.frames.heartbeat();
      this.beatEvery(intervalMs);
    });
  }

  private watchForSilence(): void {
    const clock = this.options.scheduler.steadyClock;
    const allowedMs = 2 * CONNECTION_LIMITS.idleMs;
    const remainingMs = this.transport.lastHeardAtMs + allowedMs - clock.nowMs();
    if (remainingMs > 0) this.deadline = clock.after(remainingMs, () => this.watchForSilence());
    else this.close({ condition: Condition.connectionForced, description: `No frame came for ${allowedMs} ms.` });
  }
}

function overLimit(description: string): ProtocolError {
  return new ProtocolError(Condition.resourceLimitExceeded, description);
}
