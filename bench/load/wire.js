/** Just enough AMQP encoding for a load generator. It shares no code with the server that it measures. */

const bytes = (...values) => Buffer.from(values);

function sized(code, count, body) {
  const head = Buffer.alloc(count === null ? 5 : 9);
  head[0] = code;
  head.writeUInt32BE(body.length + head.length - 5, 1);
  if (count !== null) head.writeUInt32BE(count, 5);
  return Buffer.concat([head, body]);
}

export const NULL = bytes(0x40);
export const bool = (value) => bytes(value ? 0x41 : 0x42);
export const ubyte = (value) => bytes(0x50, value);
export const uint = (value) => bytes(0x70, value >>> 24, value >>> 16, value >>> 8, value);
export const binary = (value) => sized(0xb0, null, value);
export const string = (text) => sized(0xb1, null, Buffer.from(text));
export const symbol = (text) => sized(0xb3, null, Buffer.from(text));
export const list = (...items) => sized(0xd0, items.length, Buffer.concat(items));
export const map = (...items) => sized(0xd1, items.length, Buffer.concat(items));
export const described = (code, value) => Buffer.concat([bytes(0, 0x53, code), value]);
export const composite = (code, ...fields) => described(code, list(...fields));

export function timestamp(ms) {
  const value = Buffer.alloc(9, 0x83);
  value.writeBigInt64BE(BigInt(ms), 1);
  return value;
}

export function frame(body, type = 0) {
  const head = bytes(0, 0, 0, 0, 2, type, 0, 0);
  head.writeUInt32BE(body.length + 8);
  return Buffer.concat([head, body]);
}

/** Reads the fields of a performative. Numbers, booleans and text are decoded; anything else is passed over. */
export class FieldReader {
  buffer = Buffer.alloc(0);
  at = 0;
  left = 0;
  end = 0;

  /** Gives the descriptor of the described list at `at`, and stands before its first field. */
  enter(buffer, at) {
    const code = buffer[at + 3];
    this.buffer = buffer;
    this.left = code === 0xc0 ? buffer[at + 5] : code === 0xd0 ? buffer.readUInt32BE(at + 8) : 0;
    this.at = at + (code === 0xc0 ? 6 : code === 0xd0 ? 12 : 4);
    this.end = endOf(buffer, at + 3);
    return buffer[at + 2];
  }

  /** A described value is given as its descriptor. */
  next() {
    if (this.left-- <= 0) return null;
    const { buffer, at } = this;
    this.at = endOf(buffer, at);
    switch (buffer[at]) {
      case 0x41:
        return true;
      case 0x42:
        return false;
      case 0x43:
      case 0x44:
        return 0;
      case 0x50:
      case 0x52:
      case 0x53:
      case 0x56:
        return buffer[at + 1];
      case 0x70:
        return buffer.readUInt32BE(at + 1);
      case 0xa1:
        return buffer.toString("utf8", at + 2, this.at);
      case 0xb1:
        return buffer.toString("utf8", at + 5, this.at);
      case 0x00:
        return buffer[at + 2];
      default:
        return null;
    }
  }

  skip(count) {
    for (let skipped = 0; skipped < count; skipped++) this.next();
    return this;
  }
}

const FIXED_WIDTHS = { 4: 0, 5: 1, 6: 2, 7: 4, 8: 8, 9: 16 };

function endOf(buffer, at) {
  const code = buffer[at];
  if (code === 0) return endOf(buffer, endOf(buffer, at + 1));
  if (code < 0xa0) return at + 1 + FIXED_WIDTHS[code >> 4];
  return (code & 0x10) === 0 ? at + 2 + buffer[at + 1] : at + 5 + buffer.readUInt32BE(at + 1);
}
