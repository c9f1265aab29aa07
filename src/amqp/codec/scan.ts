/** Finds and reads values in place, without allocating. The bytes must have passed the `Validator`. */
import { Code, isBinary, isString, isSymbol } from "./codes.ts";

export function byteAt(bytes: Buffer, offset: number): number {
  return bytes[offset] as number;
}

export function uint32At(bytes: Buffer, offset: number): number {
  const high = (byteAt(bytes, offset) << 24) | (byteAt(bytes, offset + 1) << 16);
  return (high | (byteAt(bytes, offset + 2) << 8) | byteAt(bytes, offset + 3)) >>> 0;
}

/** How many bytes hold the size, and the count if there is one, of a value with this code. */
export function sizeWidth(code: number): number {
  if (code < Code.binary8) return 0;
  return code & 0x10 ? 4 : 1;
}

export function sizeAt(bytes: Buffer, offset: number, width: number): number {
  return width === 1 ? byteAt(bytes, offset) : uint32At(bytes, offset);
}

/** The end of a value whose code is known and whose remaining bytes start at `offset`. */
export function payloadEnd(bytes: Buffer, code: number, offset: number): number {
  if (code < Code.ubyte) return offset;
  if (code < Code.binary8) return offset + (1 << ((code >> 4) - 5));
  return code & 0x10 ? offset + 4 + uint32At(bytes, offset) : offset + 1 + byteAt(bytes, offset);
}

export function valueEnd(bytes: Buffer, offset: number): number {
  const code = byteAt(bytes, offset);
  return code === Code.described ? describedEnd(bytes, offset) : payloadEnd(bytes, code, offset + 1);
}

/** Apart, since V8 inlines no function that calls itself. */
function describedEnd(bytes: Buffer, offset: number): number {
  return valueEnd(bytes, valueEnd(bytes, offset + 1));
}

/** Where the octets of a string, symbol or binary start. */
export function contentStart(bytes: Buffer, offset: number): number {
  return offset + 1 + sizeWidth(byteAt(bytes, offset));
}

export function contentAt(bytes: Buffer, offset: number): Buffer {
  return bytes.subarray(contentStart(bytes, offset), valueEnd(bytes, offset));
}

/** Where the first item of a list or map starts. Its items end where it does. */
export function firstItem(bytes: Buffer, offset: number): number {
  return offset + 1 + 2 * sizeWidth(byteAt(bytes, offset));
}

/** Stands for the offset of something that is not there. */
export const ABSENT = -1;

/** The offset of a list's field, or ABSENT if it is null or the list is short or itself ABSENT. */
export function fieldAt(bytes: Buffer, list: number, index: number): number {
  if (list === ABSENT) return ABSENT;
  const end = valueEnd(bytes, list);
  let offset = firstItem(bytes, list);
  for (let skipped = 0; skipped < index && offset < end; skipped++) offset = valueEnd(bytes, offset);
  return offset < end && bytes[offset] !== Code.null ? offset : ABSENT;
}

/** Calls back with the offsets of each key and value of a map. */
export function forEachEntry(bytes: Buffer, map: number, visit: (key: number, value: number) => void): void {
  if (map === ABSENT) return;
  const end = valueEnd(bytes, map);
  for (let key = firstItem(bytes, map); key < end; ) {
    const value = valueEnd(bytes, key);
    visit(key, value);
    key = valueEnd(bytes, value);
  }
}

/** A string, a symbol or a binary, as text. */
export function textAt(bytes: Buffer, offset: number): string | null {
  if (offset === ABSENT) return null;
  const code = byteAt(bytes, offset);
  if (!isString(code) && !isSymbol(code) && !isBinary(code)) return null;
  return bytes.toString("utf8", contentStart(bytes, offset), valueEnd(bytes, offset));
}

/** Any integer type or a timestamp, rounded if beyond 2^53. */
export function integerAt(bytes: Buffer, offset: number): number | null {
  if (offset === ABSENT) return null;
  switch (bytes[offset]) {
    case Code.uint0:
    case Code.ulong0:
      return 0;
    case Code.ubyte:
    case Code.smallUint:
    case Code.smallUlong:
      return byteAt(bytes, offset + 1);
    case Code.uint:
      return uint32At(bytes, offset + 1);
    case Code.byte:
    case Code.smallInt:
    case Code.smallLong:
      return bytes.readInt8(offset + 1);
    case Code.ushort:
      return bytes.readUInt16BE(offset + 1);
    case Code.short:
      return bytes.readInt16BE(offset + 1);
    case Code.int:
      return bytes.readInt32BE(offset + 1);
    case Code.ulong:
      return uint32At(bytes, offset + 1) * 2 ** 32 + uint32At(bytes, offset + 5);
    case Code.long:
    case Code.timestamp:
      return bytes.readInt32BE(offset + 1) * 2 ** 32 + uint32At(bytes, offset + 5);
    default:
      return null;
  }
}

export function isTrueAt(bytes: Buffer, offset: number): boolean {
  if (offset === ABSENT) return false;
  return bytes[offset] === Code.true || (bytes[offset] === Code.boolean && bytes[offset + 1] !== 0);
}
