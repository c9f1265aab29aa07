import fc from "fast-check";
import { expect, test } from "vitest";
import { Heap } from "../../src/base/heap.ts";
import { SequenceSet } from "../../src/base/sequence-set.ts";
import { SerialMap } from "../../src/base/serial-map.ts";
import { fragmentForKey } from "../../src/model/partitioning.ts";

const seeded = { seed: 7, numRuns: 40 };

test("a sequence set agrees with a plain set, however it is broken up", () => {
  const edits = fc.array(fc.tuple(fc.boolean(), fc.integer({ min: 0, max: 1_500 })), {
    minLength: 1_000,
    maxLength: 4_000,
  });
  const property = fc.property(fc.nat(1_500), edits, (filled, edits) => {
    const set = new SequenceSet();
    const plain = new Set<number>();
    for (let sequence = 0; sequence < filled; sequence++) edits.unshift([true, filled - sequence]);
    for (const [adds, sequence] of edits) {
      if (adds) {
        set.add(sequence);
        plain.add(sequence);
      } else if (set.delete(sequence) !== plain.delete(sequence)) return false;
    }
    const sorted = [...plain].sort((a, b) => a - b);
    expect([...set.from(0)]).toEqual(sorted);
    expect([set.size, set.first(), set.ceiling(700)]).toEqual([plain.size, sorted[0], sorted.find((n) => n >= 700)]);
    return true;
  });
  fc.assert(property, seeded);
});

test("a serial map agrees with a plain map, also for keys past 32 bits", () => {
  const edits = fc.array(fc.tuple(fc.boolean(), fc.integer({ min: -150, max: 150 })), {
    minLength: 500,
    maxLength: 2_000,
  });
  const property = fc.property(fc.constantFrom(150, 2 ** 31, 2 ** 32, 2 ** 47), edits, (base, edits) => {
    const map = new SerialMap<object>();
    const plain = new Map<number, object>();
    for (const [turn, [adds, offset]] of edits.entries()) {
      const key = base + offset;
      if (map.get(key) !== plain.get(key)) return false;
      if (adds) map.set(key, plain.set(key, { turn }).get(key)!);
      else if (map.delete(key) !== plain.delete(key)) return false;
    }
    expect(map.size).toBe(plain.size);
    for (const [key, value] of map)
      if (plain.get(key) !== value || !plain.delete(key) || !map.delete(key)) return false;
    return map.size === 0 && plain.size === 0;
  });
  fc.assert(property, seeded);
});

test("a heap gives its items in order, however pushes and pops are mixed", () => {
  const property = fc.property(fc.array(fc.option(fc.nat(50), { freq: 3 }), { minLength: 200 }), (steps) => {
    const heap = new Heap<number>((a, b) => a - b);
    const plain: number[] = [];
    for (const step of steps) {
      if (step === null) expect(heap.pop()).toBe(plain.sort((a, b) => a - b).shift());
      else {
        heap.push(step);
        plain.push(step);
      }
    }
  });
  fc.assert(property, seeded);
});

test("the hash that places keys in fragments is CRC-32, for ever", () => {
  // 0xCBF43926 is the published check value of CRC-32.
  expect(fragmentForKey("123456789", 2 ** 32)).toBe(0xcbf43926);
  expect(fragmentForKey("123456789", 16)).toBe(6);
});
