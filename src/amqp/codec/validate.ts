import { decodeError } from "../errors.ts";
import { Code, isMap } from "./codes.ts";
import { byteAt, payloadEnd, sizeAt, sizeWidth } from "./scan.ts";

export const MAX_NESTING = 64;
/** A decoded value takes some fifty times the memory of its shortest encoding, so size alone is not bound enough. */
export const MAX_ELEMENTS = 500_000;

const IS_KNOWN = new Uint8Array(256);
for (const code of Object.values(Code)) IS_KNOWN[code] = code === Code.described ? 0 : 1;
/** With the code. Most fields have such a size, and need no more checking. 0 for the others. */
const FIXED_SIZES = IS_KNOWN.map((isKnown, code) =>
  isKnown && code < Code.binary8 ? payloadEnd(Buffer.alloc(0), code, 1) : 0,
);

/** Checks values that share one allowance of elements. What has passed can be scanned and decoded without failing. */
export class Validator {
  private elementsLeft = MAX_ELEMENTS;

  constructor(private readonly bytes: Buffer) {}

  /** Returns the end of the value at `offset`, which must lie wholly before `limit`. */
  value(offset: number, limit: number, depth = 0): number {
    if (offset >= limit) throw truncated();
    const code = byteAt(this.bytes, offset);
    if (code !== Code.described) return this.payload(code, offset + 1, limit, depth);
    this.enter(2, depth);
    return this.value(this.value(offset + 1, limit, depth + 1), limit, depth + 1);
  }

  private payload(code: number, offset: number, limit: number, depth: number): number {
    if (!IS_KNOWN[code]) throw decodeError(`0x${code.toString(16)} is not the code of an AMQP type.`);
    const width = sizeWidth(code);
    if (offset + width > limit) throw truncated();
    const end = payloadEnd(this.bytes, code, offset);
    if (end > limit) throw truncated();
    if (code < Code.list8) return end;

    const first = offset + 2 * width;
    if (first > end) throw truncated();
    const count = sizeAt(this.bytes, offset + width, width);
    if (count > end - offset) throw decodeError(`A collection claims ${count} elements in ${end - first} bytes.`);
    if (isMap(code) && count % 2 !== 0) throw decodeError("A map has a key without a value.");
    this.enter(count, depth);
    let next = first;
    if (code >= Code.array8) next = this.elements(first, end, count, depth + 1);
    else next = this.items(first, end, count, depth + 1);
    if (next !== end) throw decodeError("The size of a collection does not match its elements.");
    return end;
  }

  private items(offset: number, limit: number, count: number, depth: number): number {
    let next = offset;
    for (let index = 0; index < count; index++) {
      const size = next < limit ? (FIXED_SIZES[byteAt(this.bytes, next)] as number) : 0;
      next = size > 0 && next + size <= limit ? next + size : this.value(next, limit, depth);
    }
    return next;
  }

  private elements(offset: number, limit: number, count: number, depth: number): number {
    // Some encoders leave the element type out of an empty array.
    if (count === 0 && offset === limit) return limit;
    let next = offset;
    if (next < limit && this.bytes[next] === Code.described) next = this.value(next + 1, limit, depth);
    if (next >= limit) throw truncated();
    const code = byteAt(this.bytes, next++);
    for (let index = 0; index < count; index++) next = this.payload(code, next, limit, depth);
    return next;
  }

  private enter(count: number, depth: number): void {
    if (depth >= MAX_NESTING) throw decodeError(`Values are nested more than ${MAX_NESTING} deep.`);
    this.elementsLeft -= count;
    if (this.elementsLeft < 0) throw decodeError(`A value has more than ${MAX_ELEMENTS} elements.`);
  }
}

function truncated(): Error {
  return decodeError("A value runs past the end of what holds it.");
}
