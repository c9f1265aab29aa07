/** A decoded AMQP value. It keeps its type, because peers tell an int from a uint and a symbol from a string. */
export type AmqpValue = null | boolean | string | Buffer | readonly AmqpValue[] | TaggedValue;

export type NumberType = "ubyte" | "ushort" | "uint" | "byte" | "short" | "int" | "float" | "double" | "char";
export type OctetsType = "uuid" | "decimal32" | "decimal64" | "decimal128";

export type TaggedValue =
  | { readonly type: NumberType | "timestamp"; readonly value: number }
  | { readonly type: "long" | "ulong"; readonly value: bigint }
  | { readonly type: "symbol"; readonly value: string }
  | { readonly type: OctetsType; readonly value: Buffer }
  | AmqpMap
  | AmqpArray
  | Described;

export type MapEntry = readonly [key: AmqpValue, value: AmqpValue];

export interface AmqpMap {
  readonly type: "map";
  readonly entries: readonly MapEntry[];
}

export type ElementType = Exclude<TaggedValue["type"], "described"> | "null" | "boolean" | "string" | "binary" | "list";

export interface AmqpArray {
  readonly type: "array";
  readonly elementType: ElementType;
  /** Describes every item. */
  readonly descriptor?: AmqpValue;
  readonly items: readonly AmqpValue[];
}

export interface Described {
  readonly type: "described";
  readonly descriptor: AmqpValue;
  readonly value: AmqpValue;
}

export const ubyte = (value: number): TaggedValue => ({ type: "ubyte", value });
export const ushort = (value: number): TaggedValue => ({ type: "ushort", value });
export const uint = (value: number): TaggedValue => ({ type: "uint", value });
export const int = (value: number): TaggedValue => ({ type: "int", value });
export const double = (value: number): TaggedValue => ({ type: "double", value });
export const timestamp = (value: number): TaggedValue => ({ type: "timestamp", value });
export const long = (value: bigint | number): TaggedValue => ({ type: "long", value: BigInt(value) });
export const ulong = (value: bigint | number): TaggedValue => ({ type: "ulong", value: BigInt(value) });
export const symbol = (value: string): TaggedValue => ({ type: "symbol", value });
export const uuid = (value: Buffer): TaggedValue => ({ type: "uuid", value });

export function array(elementType: ElementType, items: readonly AmqpValue[]): AmqpArray {
  return { type: "array", elementType, items };
}

export function described(code: number, value: AmqpValue): Described {
  return { type: "described", descriptor: ulong(code), value };
}

export function stringMap(members: Readonly<Record<string, AmqpValue>>): AmqpMap {
  return { type: "map", entries: Object.entries(members) };
}

export function symbolMap(members: Readonly<Record<string, AmqpValue>>): AmqpMap {
  return { type: "map", entries: Object.entries(members).map(([key, value]) => [symbol(key), value]) };
}

export function isTagged(value: AmqpValue | undefined): value is TaggedValue {
  return typeof value === "object" && value !== null && "type" in value;
}

// Peers disagree on widths and key types, so these readers take whatever can stand for the thing asked for.

export function asText(value: AmqpValue | undefined): string | null {
  if (typeof value === "string") return value;
  return isTagged(value) && value.type === "symbol" ? value.value : null;
}

/** Any integer type, or a timestamp. */
export function asBigInt(value: AmqpValue | undefined): bigint | null {
  if (!isTagged(value)) return null;
  switch (value.type) {
    case "long":
    case "ulong":
      return value.value;
    case "ubyte":
    case "ushort":
    case "uint":
    case "byte":
    case "short":
    case "int":
    case "timestamp":
      return BigInt(value.value);
    default:
      return null;
  }
}

export function asInteger(value: AmqpValue | undefined): number | null {
  const integer = asBigInt(value);
  return integer === null ? null : Number(integer);
}

/** The items of a list or an array. */
export function asItems(value: AmqpValue | undefined): readonly AmqpValue[] | null {
  if (Array.isArray(value)) return value;
  return isTagged(value) && value.type === "array" ? value.items : null;
}

/** The entries of a map whose keys are strings or symbols. Anything that is not a map has none. */
export function asMembers(value: AmqpValue | undefined): Map<string, AmqpValue> {
  const members = new Map<string, AmqpValue>();
  if (!isTagged(value) || value.type !== "map") return members;
  for (const [key, member] of value.entries) {
    const name = asText(key);
    if (name !== null) members.set(name, member);
  }
  return members;
}

export function asDescribed(value: AmqpValue | undefined): Described | null {
  return isTagged(value) && value.type === "described" ? value : null;
}

export function uuidText(bytes: Buffer): string {
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function uuidFromText(text: string): TaggedValue {
  const bytes = Buffer.alloc(16);
  bytes.write(text.replaceAll("-", ""), "hex");
  return uuid(bytes);
}
