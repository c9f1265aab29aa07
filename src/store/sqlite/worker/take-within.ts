/** The first rows, up to the one that reaches so many bytes. No more are read, since each may lie in a page of its own. */
export function takeWithin<Row>(rows: Iterable<Row>, mostBytes: number, bytesOf: (row: Row) => number): Row[] {
  const taken: Row[] = [];
  let total = 0;
  for (const row of rows) {
    taken.push(row);
    total += bytesOf(row);
    if (total >= mostBytes) break;
  }
  return taken;
}
