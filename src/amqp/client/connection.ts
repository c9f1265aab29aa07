import type { Socket } from "node:net";
import { Descriptor } from "../codec/descriptors.ts";
import { encode } from "../codec/encode.ts";
import { type AmqpValue, described, symbol, symbolMap, uint, ushort } from "../codec/values.ts";
import type { Fields } from "../fields.ts";
import { type Frame, FrameReader, FrameType, HEADER_BYTES } from "../frame-reader.ts";
import { CONNECTION_LIMITS } from "../limits.ts";
import { LOST, PeerRefusal, readRefusal } from "./refusal.ts";
import { ClientSession } from "./session.ts";

const SASL_HEADER = Buffer.from("AMQP\x03\x01\x00\x00", "latin1");
const AMQP_HEADER = Buffer.from("AMQP\x00\x01\x00\x00", "latin1");
const NO_PAYLOAD = Buffer.alloc(0);
/** We ask for a frame this often, and drop a peer that has been silent for twice as long. */
const IDLE_MS = 30_000;
const OPENING_MS = 30_000;

export interface ClientIdentity {
  readonly containerId: string;
  readonly hostname: string;
  readonly properties: Readonly<Record<string, AmqpValue>>;
}

/** The dialling end of a connection, which signs in as nobody. Messages pass through it as bytes, so no type changes. */
export class ClientConnection {
  /** Resolves with the peer's properties. */
  readonly opened: Promise<ReadonlyMap<string, AmqpValue>>;
  /** Why it has ended, once it has. */
  failure: PeerRefusal | null = null;
  maxFrameBytes: number = CONNECTION_LIMITS.frameBytes;
  private readonly reader = new FrameReader();
  private readonly byOwnChannel = new Map<number, ClientSession>();
  private readonly byPeerChannel = new Map<number, ClientSession>();
  private readonly timers: NodeJS.Timeout[];
  private readonly opening: NodeJS.Timeout;
  private readonly silence: NodeJS.Timeout;
  private expectedHeader: Buffer | null = SASL_HEADER;
  private onOpen!: (properties: ReadonlyMap<string, AmqpValue>) => void;
  private onFailure!: (failure: PeerRefusal) => void;

  constructor(
    private readonly socket: Socket,
    private readonly identity: ClientIdentity,
  ) {
    this.opened = new Promise((resolve, reject) => {
      this.onOpen = resolve;
      this.onFailure = reject;
    });
    const giveUp = (): void => this.fail(new PeerRefusal(LOST, "The server does not answer."));
    this.opening = setTimeout(giveUp, OPENING_MS);
    this.silence = setTimeout(giveUp, 2 * IDLE_MS);
    this.timers = [this.opening, this.silence];
    socket.setNoDelay(true);
    socket.on("data", (chunk: Buffer) => this.read(chunk));
    socket.on("error", (error: NodeJS.ErrnoException) =>
      this.fail(new PeerRefusal(LOST, `The connection failed: ${error.message || error.code}.`)),
    );
    socket.on("close", () => this.fail(new PeerRefusal(LOST, "The connection was closed.")));
    socket.write(SASL_HEADER);
  }

  /** Once it has opened. */
  beginSession(): ClientSession {
    if (this.failure !== null) throw this.failure;
    let channel = 0;
    while (this.byOwnChannel.has(channel)) channel++;
    const session = new ClientSession({
      maxFrameBytes: this.maxFrameBytes,
      write: (descriptor, fields, payload) => this.write(channel, descriptor, fields, payload),
      abort: (failure) => this.fail(failure),
    });
    this.byOwnChannel.set(channel, session);
    return session;
  }

  close(): void {
    this.write(0, Descriptor.close, []);
    this.fail(new PeerRefusal(LOST, "The connection was closed."));
  }

  private fail(failure: PeerRefusal): void {
    if (this.failure !== null) return;
    this.failure = failure;
    for (const timer of this.timers) clearTimeout(timer);
    this.socket.end();
    setTimeout(() => this.socket.destroy(), CONNECTION_LIMITS.lingerMs).unref();
    this.onFailure(failure);
    for (const session of this.byOwnChannel.values()) session.fail(failure);
  }

  private write(channel: number, descriptor: number, fields: readonly AmqpValue[], payload: Buffer = NO_PAYLOAD): void {
    const type = descriptor === Descriptor.saslInit ? FrameType.sasl : FrameType.amqp;
    this.writeFrame(type, channel, encode(described(descriptor, fields)), payload);
  }

  private writeFrame(type: number, channel: number, body: Buffer, payload: Buffer): void {
    const { socket } = this;
    if (this.failure !== null) return;
    const header = Buffer.of(0, 0, 0, 0, HEADER_BYTES / 4, type, channel >> 8, channel & 0xff);
    header.writeUInt32BE(HEADER_BYTES + body.length + payload.length);
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    socket.write(Buffer.concat([header, body, payload]));
  }

  private read(chunk: Buffer): void {
    if (this.failure !== null) return;
    this.silence.refresh();
    this.reader.push(chunk);
    try {
      while (this.failure === null && this.readHeader()) {
        const frame = this.reader.nextFrame();
        if (frame === null) return;
        if (frame.fields !== null) this.take(frame, frame.fields);
      }
    } catch (error) {
      this.fail(new PeerRefusal("amqp:decode-error", `The server broke the protocol. ${(error as Error).message}`));
    }
  }

  /** False while a protocol header is awaited. */
  private readHeader(): boolean {
    if (this.expectedHeader === null) return true;
    const header = this.reader.nextProtocolHeader();
    if (header === null) return false;
    if (!header.equals(this.expectedHeader)) throw new Error("It does not speak AMQP 1.0 on this port.");
    this.expectedHeader = null;
    return true;
  }

  private take({ channel, end }: Frame, fields: Fields): void {
    const { containerId, hostname, properties } = this.identity;
    if (fields.descriptor === Descriptor.saslMechanisms) {
      this.write(0, Descriptor.saslInit, [symbol("ANONYMOUS"), NO_PAYLOAD, hostname]);
    } else if (fields.descriptor === Descriptor.saslOutcome) {
      if (fields.requiredUint("code") !== 0) throw new Error("It refuses SASL ANONYMOUS.");
      this.expectedHeader = AMQP_HEADER;
      this.socket.write(AMQP_HEADER);
      const limits = [uint(CONNECTION_LIMITS.frameBytes), ushort(CONNECTION_LIMITS.sessions - 1), uint(IDLE_MS)];
      this.write(0, Descriptor.open, [containerId, hostname, ...limits, null, null, null, null, symbolMap(properties)]);
    } else if (fields.descriptor === Descriptor.open) {
      this.takeOpen(fields);
    } else if (fields.descriptor === Descriptor.close) {
      this.write(0, Descriptor.close, []);
      this.fail(readRefusal(fields, "connection"));
    } else {
      if (fields.descriptor === Descriptor.begin) {
        const begun = this.byOwnChannel.get(fields.requiredUint("remote-channel"));
        if (begun !== undefined) this.byPeerChannel.set(channel, begun);
      }
      const session = this.byPeerChannel.get(channel);
      session?.take(fields, fields.bytes.subarray(fields.end, end));
      if (fields.descriptor !== Descriptor.end) return;
      this.byPeerChannel.delete(channel);
      for (const [own, each] of this.byOwnChannel) if (each === session) this.byOwnChannel.delete(own);
    }
  }

  private takeOpen(fields: Fields): void {
    clearTimeout(this.opening);
    fields.skip(2);
    this.maxFrameBytes = Math.min(this.maxFrameBytes, fields.uint("max-frame-size") ?? this.maxFrameBytes);
    fields.skip(1);
    const idleMs = fields.uint("idle-time-out");
    const beat = (): void => this.writeFrame(FrameType.amqp, 0, NO_PAYLOAD, NO_PAYLOAD);
    if (idleMs) this.timers.push(setInterval(beat, idleMs / 2));
    fields.skip(4);
    this.onOpen(fields.members());
  }
}
