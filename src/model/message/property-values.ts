import {
  type AmqpValue,
  asBigInt,
  asText,
  type Described,
  double,
  isTagged,
  long,
  symbol,
  type TaggedValue,
  timestamp,
  uuidFromText,
  uuidText,
} from "../../amqp/codec/values.ts";
import type { PropertyValue } from "../properties.ts";

const TICKS_PER_MS = 10_000;
const TICKS_AT_1970 = 621_355_968_000_000_000n;

/** .NET and Java wrap these in described types. */
const URI = "com.microsoft:uri";
const TIMESPAN = "com.microsoft:timespan";
const DATETIME_OFFSET = "com.microsoft:datetime-offset";

const INTEGER_BITS = { ubyte: 8, ushort: 16, uint: 32, ulong: 64, byte: 8, short: 16, int: 32 } as const;

/** The widths of IEEE 754's binary integer decimals. */
const DECIMAL_FORMATS = {
  decimal32: { exponentBits: 8n, bias: 101n },
  decimal64: { exponentBits: 10n, bias: 398n },
  decimal128: { exponentBits: 14n, bias: 6176n },
} as const;

/** A time as .NET counts it: hundreds of nanoseconds since the year 1. */
export function ticksOf(timeMs: number): bigint {
  return BigInt(Math.floor(timeMs)) * BigInt(TICKS_PER_MS) + TICKS_AT_1970;
}

export function toPropertyValue(value: AmqpValue): PropertyValue {
  if (value === null) return { type: "null" };
  if (typeof value === "boolean") return { type: "boolean", value };
  if (typeof value === "string") return { type: "string", value };
  if (!isTagged(value)) return { type: "opaque" };
  switch (value.type) {
    case "symbol":
      return { type: "string", value: value.value };
    case "char":
      return value.value > 0x10ffff ? { type: "opaque" } : { type: "string", value: String.fromCodePoint(value.value) };
    case "float":
    case "double":
      return { type: "double", value: value.value };
    case "decimal32":
    case "decimal64":
    case "decimal128":
      return { type: "double", value: decimalToNumber(value.type, value.value) };
    case "timestamp":
      return { type: "dateTime", value: value.value };
    case "uuid":
      return { type: "guid", value: uuidText(value.value) };
    case "described":
      return fromDescribed(value);
    default: {
      const integer = asBigInt(value);
      return integer === null ? { type: "opaque" } : { type: "integer", value: integer };
    }
  }
}

function fromDescribed({ descriptor, value }: Described): PropertyValue {
  const name = asText(descriptor);
  if (name === URI && typeof value === "string") return { type: "string", value };
  const ticks = asBigInt(value);
  if (ticks === null) return { type: "opaque" };
  if (name === TIMESPAN) return { type: "duration", value: Number(ticks) / TICKS_PER_MS };
  if (name !== DATETIME_OFFSET) return { type: "opaque" };
  return { type: "dateTime", value: Number((ticks - TICKS_AT_1970) / BigInt(TICKS_PER_MS)) };
}

function decimalToNumber(type: keyof typeof DECIMAL_FORMATS, bytes: Buffer): number {
  const { exponentBits, bias } = DECIMAL_FORMATS[type];
  const bits = BigInt(`0x${bytes.toString("hex")}`);
  const signBit = BigInt(bytes.length * 8 - 1);
  const sign = bits >> signBit ? -1 : 1;
  const leadingFive = (bits >> (signBit - 5n)) & 0b11111n;
  if (leadingFive >= 0b11110n) return leadingFive === 0b11110n ? sign * Number.POSITIVE_INFINITY : Number.NaN;
  // When the two bits after the sign are set, the exponent follows them and the coefficient starts with an implied 100.
  const isLarge = leadingFive >= 0b11000n;
  const coefficientBits = signBit - exponentBits - (isLarge ? 2n : 0n);
  const coefficient = BigInt.asUintN(Number(coefficientBits), bits) + (isLarge ? 0b100n << coefficientBits : 0n);
  const exponent = BigInt.asUintN(Number(exponentBits), bits >> coefficientBits) - bias;
  return sign * Number(`${coefficient}e${exponent}`);
}

/** A value keeps the AMQP type of the one that it replaces, where it fits. An opaque value can only be kept. */
export function fromPropertyValue(property: PropertyValue, replaced: AmqpValue = null): AmqpValue {
  switch (property.type) {
    case "null":
      return null;
    case "opaque":
      return replaced;
    case "boolean":
    case "string":
      return property.value;
    case "integer":
      return integerLike(replaced, property.value);
    case "double":
      return isTagged(replaced) && replaced.type === "float"
        ? { type: "float", value: property.value }
        : double(property.value);
    case "guid":
      return uuidFromText(property.value);
    case "dateTime":
      return timestamp(Math.floor(property.value));
    case "duration": {
      const ticks = Math.round(property.value * TICKS_PER_MS);
      const clamped = Math.max(-(2 ** 63), Math.min(ticks || 0, 2 ** 63 - 1024));
      return { type: "described", descriptor: symbol(TIMESPAN), value: long(clamped) };
    }
  }
}

function integerLike(replaced: AmqpValue, value: bigint): TaggedValue {
  if (!isTagged(replaced) || !(replaced.type in INTEGER_BITS)) return long(value);
  const type = replaced.type as keyof typeof INTEGER_BITS;
  const wrap = type.startsWith("u") ? BigInt.asUintN : BigInt.asIntN;
  if (wrap(INTEGER_BITS[type], value) !== value) return long(value);
  return type === "ulong" ? { type, value } : { type, value: Number(value) };
}
