import { once } from "node:events";
import { connect } from "node:net";
import { connect as connectSecurely } from "node:tls";
import { binary, bool, composite, FieldReader, frame, map, NULL, string, symbol, ubyte, uint } from "./wire.js";

const MAX_FRAME_BYTES = 65_536;
const WINDOW = 0x7fffffff;
const OUTPUT_BYTES = 256 * 1024;
const ACCEPTED = composite(0x24);
const DEFERRED = composite(0x27, bool(false), bool(true));
const Frame = {
  open: 0x10,
  begin: 0x11,
  attach: 0x12,
  flow: 0x13,
  transfer: 0x14,
  disposition: 0x15,
  detach: 0x16,
  saslOutcome: 0x44,
};

const TRANSFER = frame(
  composite(Frame.transfer, uint(0), uint(0), binary(Buffer.alloc(4)), uint(0), bool(false), bool(false)),
);
const TRANSFER_AT = { handle: 21, deliveryId: 26, tag: 35, more: 45 };
const AWAITED_ACCEPT = frame(composite(Frame.disposition, bool(true), uint(0), NULL, bool(false), ACCEPTED));
const AWAITED_ID_AT = 22;

/** One AMQP connection with one session, on loopback. Every server gets the same frames. */
export class Client {
  #socket;
  #fields = new FieldReader();
  /** Every read goes here. A new buffer for each would make this process pause to collect them, and that would be timed. */
  #input = Buffer.allocUnsafe(2 * MAX_FRAME_BYTES);
  #inputLength = 0;
  #output = Buffer.allocUnsafe(512);
  #outputLength = 0;
  #flushPending = false;
  #steps = new Map();
  #byName = new Map();
  #byRemoteHandle = new Map();
  #freeHandles = [];
  #nextHandle = 0;
  #nextName = 0;
  #nextIncoming = 0;
  #nextOutgoing = 0;
  #remoteWindow = 0;
  #nextDelivery = 0;
  #unsettled = new Map();
  #accepting = null;
  #awaited = new Map();
  #closing = false;
  #fail;
  /** Rejects if the server refuses anything. */
  failure = new Promise((_, reject) => {
    this.#fail = reject;
  });

  /** With `ca`, over TLS. */
  static async open({ port, user, password, ca }) {
    const client = new Client(port, ca);
    await Promise.race([client.#handshake(user, password), client.failure]);
    return client;
  }

  constructor(port, ca) {
    const onread = { buffer: () => this.#input.subarray(this.#inputLength), callback: (count) => this.#read(count) };
    const options = { host: "127.0.0.1", port, onread };
    const socket = ca === undefined ? connect(options) : connectSecurely({ ...options, ca });
    this.#socket = socket.setNoDelay();
    this.failure.catch(() => {});
    socket.on("error", this.#fail);
    socket.on("close", () => this.#closing || this.#fail(new Error("The server closed the connection.")));
  }

  /** `ready` is called whenever the link may send again, and `accepted` with the token given to `send`. */
  attachSender(address, handlers) {
    return this.#attach(handlers, bool(false), composite(0x28), composite(0x29, string(address)), uint(0));
  }

  /** `message` is called with the number in the body and the delivery id. */
  attachReceiver(address, handlers, { nextSession = false, session } = {}) {
    const sessionId = session === undefined ? NULL : string(session);
    const filter = nextSession || session ? map(symbol("com.microsoft:session-filter"), sessionId) : NULL;
    const source = composite(0x28, string(address), NULL, NULL, NULL, NULL, NULL, NULL, filter);
    return this.#attach(handlers, bool(true), source, composite(0x29), NULL);
  }

  detach(link) {
    link.detaching = true;
    this.#write(frame(composite(Frame.detach, uint(link.handle), bool(true))));
  }

  canSend(link) {
    return link.credit > 0 && this.#remoteWindow > 0;
  }

  send(link, message, token) {
    const deliveryId = this.#nextDelivery++;
    const room = MAX_FRAME_BYTES - TRANSFER.length;
    link.credit--;
    link.deliveryCount++;
    this.#unsettled.set(deliveryId, { link, token });
    TRANSFER.writeUInt32BE(link.handle, TRANSFER_AT.handle);
    TRANSFER.writeUInt32BE(deliveryId, TRANSFER_AT.deliveryId);
    TRANSFER.writeUInt32BE(deliveryId, TRANSFER_AT.tag);
    for (let offset = 0; offset < message.length; offset += room) {
      const part = message.length <= room ? message : message.subarray(offset, offset + room);
      TRANSFER.writeUInt32BE(TRANSFER.length + part.length);
      TRANSFER[TRANSFER_AT.more] = offset + room < message.length ? 0x41 : 0x42;
      this.#write(TRANSFER);
      this.#write(part);
      this.#nextOutgoing++;
      this.#remoteWindow--;
    }
  }

  grant(link, credit) {
    link.credit = credit;
    const session = [this.#nextIncoming, WINDOW, this.#nextOutgoing, WINDOW];
    this.#write(frame(composite(Frame.flow, ...[...session, link.handle, link.deliveryCount, credit].map(uint))));
  }

  /** Neighbouring deliveries are settled with one frame. */
  accept(deliveryId) {
    if (this.#accepting?.last === deliveryId - 1) {
      this.#accepting.last = deliveryId;
      return;
    }
    this.#finishAccepting();
    this.#accepting = { first: deliveryId, last: deliveryId };
    this.#flushSoon();
  }

  /** As SDKs do: a frame for each message, which the server answers. */
  acceptAndWait(deliveryId, answered) {
    this.#awaited.set(deliveryId, answered);
    AWAITED_ACCEPT.writeUInt32BE(deliveryId, AWAITED_ID_AT);
    this.#write(AWAITED_ACCEPT);
  }

  defer(deliveryId) {
    this.#dispose(deliveryId, deliveryId, DEFERRED);
  }

  deadLetter(deliveryId, description) {
    const info = map(symbol("DeadLetterErrorDescription"), string(description));
    this.#dispose(
      deliveryId,
      deliveryId,
      composite(0x25, composite(0x1d, symbol("com.microsoft:dead-letter"), NULL, info)),
    );
  }

  async close() {
    this.#closing = true;
    this.#finishAccepting();
    this.#write(frame(composite(0x18)));
    this.#flush();
    this.#socket.end();
    if (!this.#socket.closed) await once(this.#socket, "close").catch(() => {});
  }

  async #handshake(user, password) {
    const step = (descriptor) => new Promise((resolve) => this.#steps.set(descriptor, resolve));
    this.#write(Buffer.from("AMQP\x03\x01\x00\x00", "latin1"));
    await step(0x40);
    this.#write(frame(composite(0x41, symbol("PLAIN"), binary(Buffer.from(`\0${user}\0${password}`))), 1));
    if ((await step(Frame.saslOutcome)) !== 0) throw new Error("The server refused the password.");
    this.#write(Buffer.from("AMQP\x00\x01\x00\x00", "latin1"));
    this.#write(frame(composite(Frame.open, string(`bench-${Math.random()}`), NULL, uint(MAX_FRAME_BYTES))));
    await step(Frame.open);
    this.#write(frame(composite(Frame.begin, NULL, uint(0), uint(WINDOW), uint(WINDOW))));
    await step(Frame.begin);
  }

  #attach(handlers, role, source, target, initialCount) {
    const handle = this.#freeHandles.pop() ?? this.#nextHandle++;
    const name = `link-${this.#nextName++}`;
    const link = { handle, credit: 0, deliveryCount: 0, deliveryId: null, detaching: false, handlers };
    const fields = [string(name), uint(handle), role, ubyte(0), ubyte(0), source, target, NULL, NULL, initialCount];
    this.#write(frame(composite(Frame.attach, ...fields)));
    return new Promise((resolve) => this.#byName.set(name, { link, resolve }));
  }

  #read(count) {
    const buffer = this.#input.subarray(0, this.#inputLength + count);
    let at = 0;
    while (buffer.length - at >= 8) {
      const size = buffer.readUInt32BE(at);
      const isHeader = size === 0x414d5150;
      if (!isHeader && buffer.length - at < size) break;
      if (!isHeader && size > 8) this.#handle(buffer, at + buffer[at + 4] * 4, at + size);
      at += isHeader ? 8 : size;
    }
    this.#inputLength = buffer.copy(this.#input, 0, at);
  }

  #handle(buffer, at, end) {
    const fields = this.#fields;
    const kind = fields.enter(buffer, at);
    const refuse = () =>
      this.#fail(new Error(`The server refused: ${buffer.toString("latin1", at, end).replace(/[^ -~]+/g, " ")}`));
    if (kind === Frame.transfer) this.#onTransfer(buffer, end);
    else if (kind === Frame.disposition) this.#onDisposition(refuse);
    else if (kind === Frame.flow) this.#onFlow();
    else if (kind === Frame.attach) {
      const name = fields.next();
      const { link, resolve } = this.#byName.get(name);
      this.#byName.delete(name);
      this.#byRemoteHandle.set(fields.next(), link);
      resolve(link);
    } else if (kind === Frame.detach) {
      const link = this.#byRemoteHandle.get(fields.next());
      if (!link.detaching) return refuse();
      this.#freeHandles.push(link.handle);
    } else if (this.#steps.has(kind)) {
      const first = fields.next();
      if (kind === Frame.begin) [this.#nextIncoming, this.#remoteWindow] = [fields.next(), fields.next()];
      this.#steps.get(kind)(first);
    } else if (!this.#closing) refuse();
  }

  #onTransfer(buffer, end) {
    const fields = this.#fields;
    const link = this.#byRemoteHandle.get(fields.next());
    const deliveryId = fields.next();
    link.deliveryId ??= deliveryId;
    this.#nextIncoming++;
    if (fields.skip(3).next()) return;
    const finished = link.deliveryId;
    link.deliveryId = null;
    link.credit--;
    link.deliveryCount++;
    link.handlers.message(buffer.readUInt32BE(end - 4), finished, link);
  }

  #onDisposition(refuse) {
    const fields = this.#fields;
    const isAboutSends = fields.next();
    const first = fields.next();
    const last = fields.next() ?? first;
    if (!isAboutSends && this.#awaited.size === 0) return;
    if (fields.skip(1).next() !== 0x24) return refuse();
    for (let deliveryId = first; deliveryId <= last; deliveryId++) {
      if (!isAboutSends) {
        this.#awaited.get(deliveryId)();
        this.#awaited.delete(deliveryId);
        continue;
      }
      const { link, token } = this.#unsettled.get(deliveryId);
      this.#unsettled.delete(deliveryId);
      link.handlers.accepted(token, link);
    }
  }

  #onFlow() {
    const fields = this.#fields;
    const wasShut = this.#remoteWindow <= 0;
    this.#remoteWindow = (fields.next() ?? 0) + fields.next() - this.#nextOutgoing;
    const link = this.#byRemoteHandle.get(fields.skip(2).next());
    if (link?.handlers.ready) link.credit = (fields.next() ?? 0) + fields.next() - link.deliveryCount;
    for (const each of wasShut ? this.#byRemoteHandle.values() : [link]) each?.handlers.ready?.(each);
  }

  #finishAccepting() {
    const range = this.#accepting;
    this.#accepting = null;
    if (range !== null) this.#dispose(range.first, range.last, ACCEPTED);
  }

  #dispose(first, last, outcome) {
    this.#write(frame(composite(Frame.disposition, bool(true), uint(first), uint(last), bool(true), outcome)));
  }

  #write(bytes) {
    // Whatever is written next, such as a detach, must not overtake the settlements.
    if (this.#accepting !== null) this.#finishAccepting();
    if (this.#outputLength + bytes.length > this.#output.length) {
      this.#flush();
      if (this.#output.length < OUTPUT_BYTES) this.#output = Buffer.allocUnsafe(OUTPUT_BYTES);
    }
    this.#output.set(bytes, this.#outputLength);
    this.#outputLength += bytes.length;
    this.#flushSoon();
  }

  #flushSoon() {
    if (this.#flushPending) return;
    this.#flushPending = true;
    process.nextTick(() => {
      this.#finishAccepting();
      this.#flushPending = false;
      this.#flush();
    });
  }

  #flush() {
    if (this.#outputLength === 0 || this.#socket.writableEnded) return;
    this.#socket.write(this.#output.subarray(0, this.#outputLength));
    // The socket holds on to what the kernel did not take at once, and over TLS to every write, however small.
    if (this.#socket.writableLength > 0) this.#output = this.#output.subarray(this.#outputLength);
    this.#outputLength = 0;
  }
}
