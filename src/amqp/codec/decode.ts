import { decodeError } from "../errors.ts";
import { Code } from "./codes.ts";
import { byteAt, payloadEnd, sizeAt, sizeWidth, valueEnd } from "./scan.ts";
import { Validator } from "./validate.ts";
import type { AmqpArray, AmqpValue, ElementType, MapEntry } from "./values.ts";

const CODES_BY_TYPE: Readonly<Record<ElementType, readonly number[]>> = {
  null: [Code.null],
  boolean: [Code.boolean, Code.true, Code.false],
  ubyte: [Code.ubyte],
  ushort: [Code.ushort],
  uint: [Code.uint, Code.smallUint, Code.uint0],
  ulong: [Code.ulong, Code.smallUlong, Code.ulong0],
  byte: [Code.byte],
  short: [Code.short],
  int: [Code.int, Code.smallInt],
  long: [Code.long, Code.smallLong],
  float: [Code.float],
  double: [Code.double],
  decimal32: [Code.decimal32],
  decimal64: [Code.decimal64],
  decimal128: [Code.decimal128],
  char: [Code.char],
  timestamp: [Code.timestamp],
  uuid: [Code.uuid],
  binary: [Code.binary32, Code.binary8],
  string: [Code.string32, Code.string8],
  symbol: [Code.symbol32, Code.symbol8],
  list: [Code.list32, Code.list8, Code.list0],
  map: [Code.map32, Code.map8],
  array: [Code.array32, Code.array8],
};

const TYPE_BY_CODE: ElementType[] = [];
for (const [type, codes] of Object.entries(CODES_BY_TYPE)) {
  for (const code of codes) TYPE_BY_CODE[code] = type as ElementType;
}

/** The code that can hold every value of a type. */
export function widestCode(type: ElementType): number {
  return CODES_BY_TYPE[type][0] as number;
}

/** Decodes bytes that should be exactly one value. Binary values share memory with the input. */
export function decode(bytes: Buffer): AmqpValue {
  if (new Validator(bytes).value(0, bytes.length) !== bytes.length) throw decodeError("Bytes follow the value.");
  return valueAt(bytes, 0);
}

/** Decodes a value that has been validated. */
export function valueAt(bytes: Buffer, offset: number): AmqpValue {
  const code = byteAt(bytes, offset);
  if (code !== Code.described) return payloadAt(bytes, code, offset + 1);
  const descriptor = valueAt(bytes, offset + 1);
  return { type: "described", descriptor, value: valueAt(bytes, valueEnd(bytes, offset + 1)) };
}

function payloadAt(bytes: Buffer, code: number, offset: number): AmqpValue {
  const type = TYPE_BY_CODE[code] as ElementType;
  const start = offset + sizeWidth(code);
  const end = payloadEnd(bytes, code, offset);
  const length = end - start;
  switch (type) {
    case "null":
      return null;
    case "boolean":
      return code === Code.boolean ? bytes[start] !== 0 : code === Code.true;
    case "ubyte":
    case "ushort":
    case "uint":
    case "char":
      return { type, value: length === 0 ? 0 : bytes.readUIntBE(start, length) };
    case "byte":
    case "short":
    case "int":
      return { type, value: bytes.readIntBE(start, length) };
    case "ulong":
      if (length === 8) return { type, value: bytes.readBigUInt64BE(start) };
      return { type, value: length === 0 ? 0n : BigInt(byteAt(bytes, start)) };
    case "long":
      return { type, value: length === 8 ? bytes.readBigInt64BE(start) : BigInt(bytes.readInt8(start)) };
    case "timestamp":
      return { type, value: Number(bytes.readBigInt64BE(start)) };
    case "float":
      return { type, value: bytes.readFloatBE(start) };
    case "double":
      return { type, value: bytes.readDoubleBE(start) };
    case "uuid":
    case "decimal32":
    case "decimal64":
    case "decimal128":
      return { type, value: bytes.subarray(start, end) };
    case "binary":
      return bytes.subarray(start, end);
    case "string":
      return bytes.toString("utf8", start, end);
    case "symbol":
      return { type, value: bytes.toString("utf8", start, end) };
    case "list":
      return itemsBetween(bytes, start + sizeWidth(code), end);
    case "map":
      return { type, entries: pairs(itemsBetween(bytes, start + sizeWidth(code), end)) };
    case "array":
      return arrayBetween(bytes, start + sizeWidth(code), end, sizeAt(bytes, start, sizeWidth(code)));
  }
}

function itemsBetween(bytes: Buffer, start: number, end: number): AmqpValue[] {
  const items: AmqpValue[] = [];
  for (let offset = start; offset < end; offset = valueEnd(bytes, offset)) items.push(valueAt(bytes, offset));
  return items;
}

function pairs(items: readonly AmqpValue[]): MapEntry[] {
  const entries: MapEntry[] = [];
  for (let index = 0; index < items.length; index += 2) entries.push([items[index] ?? null, items[index + 1] ?? null]);
  return entries;
}

function arrayBetween(bytes: Buffer, start: number, end: number, count: number): AmqpArray {
  if (start === end) return { type: "array", elementType: "null", items: [] };
  const isDescribed = bytes[start] === Code.described;
  let offset = isDescribed ? valueEnd(bytes, start + 1) : start;
  const code = byteAt(bytes, offset++);
  const items: AmqpValue[] = [];
  for (; items.length < count; offset = payloadEnd(bytes, code, offset)) items.push(payloadAt(bytes, code, offset));
  const elements: AmqpArray = { type: "array", elementType: TYPE_BY_CODE[code] ?? "null", items };
  return isDescribed ? { ...elements, descriptor: valueAt(bytes, start + 1) } : elements;
}
