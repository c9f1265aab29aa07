import { expect, test } from "vitest";
import { CommitEncoder } from "../../src/store/sqlite/commit-buffer.ts";

const MIB = 1024 * 1024;
const nothing = {
  drop: false,
  deletePacks: [],
  putRecords: [],
  deleteRecords: [],
  rememberIds: [],
  forgetIdsBeforeMs: null,
};
const commitOf = (bytes: number) => [
  { ...nothing, namespace: "n", fragment: "f", putChunks: [{ pack: 1, chunk: 0, pieces: [Buffer.alloc(bytes)] }] },
];

test("bursts of large commits never make more than 8 MiB of shared memory, which V8 is slow to free", () => {
  const encoder = new CommitEncoder();
  const shared = new Set<ArrayBufferLike>();
  for (let burst = 0; burst < 3; burst++) {
    const underWay = [9, 1, 1, 1, 1, 1, 1].map((size) => encoder.encode(commitOf(size * MIB)));
    expect(new Set(underWay).size).toBe(underWay.length);
    for (const memory of underWay) {
      if (memory instanceof SharedArrayBuffer) shared.add(memory);
      encoder.recycle(memory);
    }
  }
  expect([...shared].reduce((sum, { byteLength }) => sum + byteLength, 0)).toBe(8 * MIB);
});
