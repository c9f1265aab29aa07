import fc from "fast-check";
import { type AmqpValue, array, type ElementType, symbol } from "../../../src/amqp/codec/values.ts";

export const SEEDED = { seed: 5672, numRuns: 300 };

const tagged = <Type extends string, Value>(type: Type, values: fc.Arbitrary<Value>) =>
  values.map((value) => ({ type, value }));
const integers = (bits: number, isSigned: boolean) =>
  fc.integer({ min: isSigned ? -(2 ** (bits - 1)) : 0, max: 2 ** (isSigned ? bits - 1 : bits) - 1 });
const octets = (minLength: number, maxLength = minLength) =>
  fc.uint8Array({ minLength, maxLength }).map((bytes) => Buffer.from(bytes));

export const anyBytes = fc.oneof(octets(0, 24), octets(250, 260));
export const anyText = fc.oneof(
  { weight: 9, arbitrary: fc.string({ unit: "binary" }) },
  fc.string({ minLength: 250, maxLength: 260 }),
);

const SCALARS = {
  null: fc.constant(null),
  boolean: fc.boolean(),
  string: anyText,
  binary: anyBytes,
  symbol: fc.string().map(symbol),
  ubyte: tagged("ubyte", integers(8, false)),
  ushort: tagged("ushort", integers(16, false)),
  uint: tagged("uint", integers(32, false)),
  ulong: tagged("ulong", fc.bigInt(0n, 2n ** 64n - 1n)),
  byte: tagged("byte", integers(8, true)),
  short: tagged("short", integers(16, true)),
  int: tagged("int", integers(32, true)),
  long: tagged("long", fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
  float: tagged("float", fc.float()),
  double: tagged("double", fc.double()),
  char: tagged("char", fc.nat(0x10ffff)),
  timestamp: tagged("timestamp", fc.maxSafeInteger()),
  uuid: tagged("uuid", octets(16)),
  decimal32: tagged("decimal32", octets(4)),
  decimal64: tagged("decimal64", octets(8)),
  decimal128: tagged("decimal128", octets(16)),
} satisfies Partial<Record<ElementType, fc.Arbitrary<AmqpValue>>>;

export const anyScalar: fc.Arbitrary<AmqpValue> = fc.oneof(...Object.values(SCALARS));

const few = <Item>(items: fc.Arbitrary<Item>) => fc.array(items, { maxLength: 4 });

export const anyValue = fc.letrec<{ value: AmqpValue }>((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    anyScalar,
    few(tie("value")),
    few(fc.tuple(tie("value"), tie("value"))).map((entries) => ({ type: "map", entries }) as const),
    fc
      .tuple(fc.oneof(SCALARS.ulong, SCALARS.symbol), tie("value"))
      .map(([descriptor, value]) => ({ type: "described", descriptor, value }) as const),
    fc.oneof(
      ...Object.entries(SCALARS).map(([type, items]) =>
        few<AmqpValue>(items).map((all) => array(type as ElementType, all)),
      ),
    ),
    few(few(tie("value"))).map((lists) => ({ ...array("list", lists), descriptor: symbol("described:list") })),
  ),
})).value;

/** Valid bytes with a few of them changed, added or cut off, which gets far deeper than random bytes do. */
export function damaged(valid: fc.Arbitrary<Buffer>) {
  const injury = fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.constantFrom(0, 0x40, 0x45, 0xc0, 0xe0, 0xff)), fc.nat(9));
  const samples = fc.constantFrom(...fc.sample(valid, { ...SEEDED, numRuns: 100 }));
  return fc.tuple(samples, fc.array(injury, { minLength: 1, maxLength: 3 })).map(([bytes, injuries]) => {
    const result = [...bytes];
    for (const [position, byte, kind] of injuries) {
      const at = position % (result.length + 1);
      if (kind === 0) result.length = at;
      else result.splice(at, kind === 1 ? 0 : 1, byte);
    }
    return Buffer.from(result);
  });
}
