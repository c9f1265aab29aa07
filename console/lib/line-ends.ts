/** A browser's fields change line ends: a text area makes each a line feed, and an input drops them. These put them back. */

export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** The one that most lines have. */
function usualLineEnd(text: string): string {
  const counts = new Map<string, number>();
  for (const [end] of text.matchAll(/\r\n?|\n/g)) counts.set(end, (counts.get(end) ?? 0) + 1);
  return [...counts].sort(([, left], [, right]) => right - left)[0]?.[0] ?? "\n";
}

/** `typed` is what a text area holds after an edit of `old`. Lines that were there keep their ends. */
export function withLineEndsOf(old: string, typed: string): string {
  if (!old.includes("\r")) return typed;
  const ends = old.match(/\r\n?|\n/g) ?? [];
  const [before, after] = [withLineFeeds(old).split("\n"), typed.split("\n")];
  const added = after.length - before.length;
  const usual = usualLineEnd(old);
  const firstChanged = after.findIndex((line, index) => line !== before[index]);
  // An edit is in one place. Lines above it are where they were, and the others have moved by what it added.
  const endOf = (index: number): string => {
    if (index < firstChanged || firstChanged === -1) return ends[index] ?? usual;
    return index - added >= firstChanged ? (ends[index - added] ?? usual) : usual;
  };
  return after.map((line, index) => (index === after.length - 1 ? line : line + endOf(index))).join("");
}

/** For an input, which has one line. */
export function withLineMarks(text: string): string {
  return text.replaceAll("\r", "␍").replaceAll("\n", "␊");
}

export function withoutLineMarks(old: string, typed: string): string {
  return /[\r\n]/.test(old) ? typed.replaceAll("␍", "\r").replaceAll("␊", "\n") : typed;
}
