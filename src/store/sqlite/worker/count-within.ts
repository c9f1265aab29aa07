/** How many of the first rows it takes to reach so many bytes. */
export function countWithin(rows: ReadonlyArray<{ readonly bytes: number }>, mostBytes: number): number {
  let total = 0;
  let count = 0;
  for (const { bytes } of rows) {
    if (total >= mostBytes) break;
    total += bytes;
    count++;
  }
  return count;
}
