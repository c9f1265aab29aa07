/** The numbers and texts of a row. A number is whole, not negative, and takes seven bits to a byte, the low ones first. */

const MOST_NUMBER_BYTES = 8;
const LOW_BITS = 28;
const LOW_PART = 2 ** LOW_BITS;
const MOST_BYTES_PER_CHARACTER = 3;

export class FieldWriter {
  bytes: Buffer = Buffer.allocUnsafeSlow(1024);
  length = 0;

  number(value: number): void {
    const bytes = this.withRoom(MOST_NUMBER_BYTES);
    let { length } = this;
    let rest = value;
    // Shifts work on 32 bits only, so a time is written in two parts.
    if (value > 0x7fff_ffff) {
      rest = Math.floor(value / LOW_PART);
      const low = value - rest * LOW_PART;
      for (let shift = 0; shift < LOW_BITS; shift += 7) bytes[length++] = (low >> shift) | 0x80;
    }
    for (; rest > 0x7f; rest >>>= 7) bytes[length++] = rest | 0x80;
    bytes[length] = rest;
    this.length = length + 1;
  }

  text(value: string): void {
    this.number(Buffer.byteLength(value));
    this.length += this.withRoom(value.length * MOST_BYTES_PER_CHARACTER).write(value, this.length);
  }

  withRoom(count: number): Buffer {
    if (this.length + count > this.bytes.length) this.bytes = Buffer.concat([this.bytes], 2 * (this.length + count));
    return this.bytes;
  }
}

export class FieldReader {
  bytes: Buffer = Buffer.alloc(0);
  position = 0;

  at(bytes: Buffer, position: number): this {
    this.bytes = bytes;
    this.position = position;
    return this;
  }

  number(): number {
    const { bytes } = this;
    let byte = bytes[this.position++] as number;
    let value = byte & 0x7f;
    for (let scale = 128; byte > 0x7f; scale *= 128) {
      byte = bytes[this.position++] as number;
      value += (byte & 0x7f) * scale;
    }
    return value;
  }

  text(): string {
    const length = this.number();
    this.position += length;
    return this.bytes.toString("utf8", this.position - length, this.position);
  }
}
