/** The numbers and texts of a row. A number is whole, not negative, and takes seven bits to a byte, the low ones first. */

const MOST_NUMBER_BYTES = 8;
const MOST_BYTES_PER_CHARACTER = 3;

export class FieldWriter {
  bytes: Buffer = Buffer.allocUnsafeSlow(1024);
  length = 0;

  number(value: number): void {
    const bytes = this.withRoom(MOST_NUMBER_BYTES);
    let rest = value;
    // Shifts work on 32 bits only.
    for (; rest > 0x7fff_ffff; rest = Math.floor(rest / 128)) bytes[this.length++] = (rest & 0x7f) | 0x80;
    for (; rest > 0x7f; rest >>>= 7) bytes[this.length++] = (rest & 0x7f) | 0x80;
    bytes[this.length++] = rest;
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
