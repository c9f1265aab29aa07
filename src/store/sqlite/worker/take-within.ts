/** The first rows, up to the one that reaches so many bytes. No more are read, since each may lie in a page of its own. */
export function takeWithin<Row>(rows: Iterable<Row>, mostBytes: number, bytesOf: (row: Row) => number): Row[] {
  const iterator = rows[Symbol.iterator]();
  const taken: Row[] = [];
  try {
    for (let total = 0; total < mostBytes; ) {
      const next = iterator.next();
      if (next.done) break;
      taken.push(next.value);
      total += bytesOf(next.value);
    }
    return taken;
  } finally {
    // `for…of` would not do this after an error, which leaves the statement reading, and gives its next user the error.
    iterator.return?.();
  }
}
