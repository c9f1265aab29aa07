import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { onTestFinished } from "vitest";
import { decode } from "../../../src/amqp/codec/decode.ts";
import { Descriptor } from "../../../src/amqp/codec/descriptors.ts";
import { encode } from "../../../src/amqp/codec/encode.ts";
import { valueEnd } from "../../../src/amqp/codec/scan.ts";
import { type AmqpValue, asDescribed, asInteger, asItems, asText, described } from "../../../src/amqp/codec/values.ts";

export const AMQP_HEADER = Buffer.from("AMQP\x00\x01\x00\x00", "latin1");
export const SASL_HEADER = Buffer.from("AMQP\x03\x01\x00\x00", "latin1");

export type Name = keyof typeof Descriptor;

export interface Frame {
  readonly name: Name | "protocol" | "heartbeat";
  readonly channel: number;
  readonly fields: readonly AmqpValue[];
  readonly payload: Buffer;
  readonly bytes: Buffer;
}

const NAMES = new Map(Object.entries(Descriptor).map(([name, code]) => [code as number, name as Name]));
const NOTHING = Buffer.alloc(0);

export const composite = (name: Name, fields: AmqpValue = []) => described(Descriptor[name], fields);
export const nameOf = (value?: AmqpValue) => NAMES.get(asInteger(asDescribed(value)?.descriptor) ?? -1) ?? null;
export const fieldsOf = (value?: AmqpValue) => asItems(asDescribed(value)?.value) ?? [];

export function errorOf(value?: AmqpValue) {
  const [condition, description] = fieldsOf(value);
  return value ? { condition: asText(condition), description: asText(description) } : null;
}

export function frameOf(body: Buffer, channel = 0, type = 0) {
  const header = Buffer.from([0, 0, 0, 0, 2, type, channel >> 8, channel]);
  header.writeUInt32BE(8 + body.length);
  return Buffer.concat([header, body]);
}

export function frame(name: Name, fields: AmqpValue, channel = 0, payload: Buffer = NOTHING) {
  return frameOf(Buffer.concat([encode(composite(name, fields)), payload]), channel, name.startsWith("sasl") ? 1 : 0);
}

/** A socket that speaks frames and keeps no rules, so that a test can send anything and see exactly what comes back. */
export class Wire {
  /** Everything that has arrived, in order. */
  readonly history: Frame[] = [];
  /** What no call of `next` has taken yet. */
  readonly unread: Frame[] = [];
  readonly closed: Promise<void>;
  private isClosed = false;
  private buffered: Buffer = NOTHING;
  private waiters: Array<() => void> = [];

  private constructor(readonly socket: Socket) {
    socket.on("data", (chunk) => this.receive(chunk)).on("error", () => {});
    this.closed = new Promise((resolve) => {
      socket.once("close", () => {
        this.isClosed = true;
        this.wake();
        resolve();
      });
    });
  }

  /** Called within a test, and closed when the test ends. */
  static async connect(port: number) {
    const socket = connect({ port, host: "127.0.0.1", noDelay: true });
    onTestFinished(() => void socket.destroy());
    await once(socket, "connect");
    return new Wire(socket);
  }

  write(...parts: Buffer[]) {
    return this.socket.write(parts.length === 1 ? parts[0]! : Buffer.concat(parts));
  }

  /** Takes the first unread frame that fits, waiting for one if need be. */
  async next(name: Frame["name"], fits: (frame: Frame) => boolean = () => true): Promise<Frame> {
    for (;;) {
      const index = this.unread.findIndex((frame) => frame.name === name && fits(frame));
      if (index !== -1) return this.unread.splice(index, 1)[0]!;
      if (this.isClosed) {
        const reason = errorOf(this.history.findLast((frame) => frame.name === "close")?.fields[0]);
        throw new Error(`The connection closed before a ${name} came: ${JSON.stringify(reason)}`);
      }
      await new Promise<void>((resolve) => this.waiters.push(resolve));
    }
  }

  async closeError() {
    return errorOf((await this.next("close")).fields[0]);
  }

  private receive(chunk: Buffer) {
    this.buffered = this.buffered.length === 0 ? chunk : Buffer.concat([this.buffered, chunk]);
    while (this.buffered.length >= 8) {
      const isHeader = this.buffered.toString("latin1", 0, 4) === "AMQP";
      const size = isHeader ? 8 : this.buffered.readUInt32BE();
      if (this.buffered.length < size) break;
      const frame = parse(this.buffered.subarray(0, size), isHeader);
      this.buffered = this.buffered.subarray(size);
      this.history.push(frame);
      this.unread.push(frame);
    }
    this.wake();
  }

  putBack(frame: Frame) {
    this.unread.unshift(frame);
    this.wake();
  }

  private wake() {
    for (const waiter of this.waiters.splice(0)) waiter();
  }
}

function parse(bytes: Buffer, isHeader: boolean): Frame {
  const empty = { channel: 0, fields: [], payload: NOTHING, bytes };
  if (bytes.length === 8) return { ...empty, name: isHeader ? "protocol" : "heartbeat" };
  const end = valueEnd(bytes, 8);
  const body = decode(bytes.subarray(8, end));
  return {
    name: nameOf(body)!,
    channel: bytes.readUInt16BE(6),
    fields: fieldsOf(body),
    payload: bytes.subarray(end),
    bytes,
  };
}
