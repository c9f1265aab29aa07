/** The candidate that takes the fewest edits to reach, ignoring case. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const typed = word.slice(0, 100).toLowerCase();
  const distances = candidates.map((candidate) => editDistance(typed, candidate.toLowerCase()));
  return candidates[distances.indexOf(Math.min(...distances))];
}

export function editDistance(from: string, to: string): number {
  let previous = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (let row = 0; row < from.length; row++) {
    let left = row + 1;
    previous = previous.map((above, column, all) => {
      const diagonal = all[column - 1];
      if (diagonal === undefined) return left;
      left = Math.min(left + 1, above + 1, diagonal + (from[row] === to[column - 1] ? 0 : 1));
      return left;
    });
  }
  return previous.at(-1) ?? 0;
}
