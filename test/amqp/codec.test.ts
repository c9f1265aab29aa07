import fc from "fast-check";
import rhea from "rhea";
import { expect, test } from "vitest";
import { decode } from "../../src/amqp/codec/decode.ts";
import { encode } from "../../src/amqp/codec/encode.ts";
import { MAX_ELEMENTS, MAX_NESTING } from "../../src/amqp/codec/validate.ts";
import { type AmqpValue, array, described, int, long, symbol, uint, ulong } from "../../src/amqp/codec/values.ts";
import { ProtocolError } from "../../src/amqp/errors.ts";
import { FrameReader } from "../../src/amqp/frame-reader.ts";
import { anyBytes, anyScalar, anyValue, damaged, SEEDED } from "./support/arbitraries.ts";
import { frame } from "./support/wire.ts";

const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");

test("every value decodes to what was encoded, with its type", () => {
  fc.assert(
    fc.property(anyValue, (value) => void expect(decode(encode(value))).toEqual(value)),
    SEEDED,
  );
});

test("rhea reads what we write, and we read what it writes back", () => {
  // rhea holds a long near 2^53 in a double, and so cannot be asked to give it back exactly.
  const isExactInRhea = (value: AmqpValue) => !/long|timestamp/.test((value as { type?: string } | null)?.type ?? "");
  const values = fc
    .array(anyScalar.filter(isExactInRhea))
    .map((items) => described(7, [items, long(-5), ulong(2 ** 40)]));
  const { Reader, Writer } = rhea.types as never as Record<"Reader" | "Writer", new (bytes?: Buffer) => RheaCodec>;
  interface RheaCodec {
    read(): unknown;
    write(value: unknown): void;
    toBuffer(): Buffer;
  }
  fc.assert(
    fc.property(values, (value) => {
      const writer = new Writer();
      writer.write(new Reader(encode(value)).read());
      expect(decode(writer.toBuffer())).toEqual(value);
    }),
    SEEDED,
  );
});

test.each<[string, AmqpValue]>([
  ["43", uint(0)],
  ["44", ulong(0)],
  ["54 ff", int(-1)],
  ["55 80", long(-128)],
  ["56 01", true],
  ["c0 03 02 41 40", [true, null]],
  ["c1 05 02 a3 01 6b 43", { type: "map", entries: [[symbol("k"), uint(0)]] }],
  ["e0 04 02 55 01 02", array("long", [long(1), long(2)])],
  ["e0 01 00", array("null", [])],
  ["00 80 0000000000000070 45", described(0x70, [])],
])("the form %s, which we never write, is understood", (bytes, value) => {
  expect(decode(hex(bytes))).toEqual(value);
});

test.each([
  ["a string longer than its bytes", "a1 05 61", "runs past the end"],
  ["a list of four billion items in nine bytes", "d0 00000004 ffffffff", "claims 4294967295 elements"],
  ["an array of four billion nulls", "f0 00000005 ffffffff 40", "claims 4294967295 elements"],
  ["a list with bytes left over", "c0 03 01 40 40", "does not match"],
  ["a map with a lone key", "c1 02 01 40", "key without a value"],
  ["an unknown type", "57 00", "0x57 is not the code"],
  ["two values", "40 40", "Bytes follow"],
])("%s is refused", (_, bytes, reason) => {
  expect(() => decode(hex(bytes))).toThrow(reason);
});

test("nesting and the number of elements are allowed up to their limits and no further", () => {
  const nested = (depth: number): AmqpValue => (depth === 0 ? true : [nested(depth - 1)]);
  expect(decode(encode(nested(MAX_NESTING)))).toEqual(nested(MAX_NESTING));
  expect(() => decode(encode(nested(MAX_NESTING + 1)))).toThrow("nested more than 64 deep");
  expect(() => decode(Buffer.alloc(100_000))).toThrow("nested more than 64 deep");

  expect(decode(encode(new Array(MAX_ELEMENTS).fill(null)))).toHaveLength(MAX_ELEMENTS);
  expect(() => decode(encode(new Array(MAX_ELEMENTS + 1).fill(null)))).toThrow("more than 500000 elements");
});

test("a damaged value is either refused as a decode error, or is a value that can be encoded again", () => {
  fc.assert(
    fc.property(fc.oneof(damaged(anyValue.map(encode)), anyBytes), (bytes) => {
      let value;
      try {
        value = decode(bytes);
      } catch (error) {
        expect(error).toMatchObject({ constructor: ProtocolError, condition: "amqp:decode-error" });
        return;
      }
      const again = encode(value);
      expect(encode(decode(again)).equals(again)).toBe(true);
    }),
    { ...SEEDED, numRuns: 3_000 },
  );
});

test("frames come out whole however the stream is cut", () => {
  const sent = fc.array(fc.tuple(fc.nat(0xffff), anyBytes), { maxLength: 6 });
  fc.assert(
    fc.property(sent, fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 }), (frames, cuts) => {
      const stream = Buffer.concat(frames.map(([channel, payload]) => frame("transfer", [uint(1)], channel, payload)));
      const reader = new FrameReader();
      const read = [];
      for (let offset = 0, turn = 0; offset < stream.length; turn++) {
        const end = offset + cuts[turn % cuts.length]!;
        reader.push(stream.subarray(offset, end));
        offset = end;
        for (let next = reader.nextFrame(); next !== null; next = reader.nextFrame()) {
          read.push([next.channel, next.fields!.bytes.subarray(next.fields!.end, next.end)]);
        }
      }
      expect(read).toEqual(frames);
    }),
    SEEDED,
  );
});
