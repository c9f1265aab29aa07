/** What deleting an entity costs, in the words that the console and the command line both ask with. */

import type { Counts, ReplyOf } from "./types.ts";

const MOST_NAMED = 5;

export const FORWARDING_UNKNOWN = "Whether other entities forward here could not be checked.";

/** Null if it is not known, which includes a count that lacks a partition. */
export function messagesLost(counts: Counts | null): number | null {
  if (counts === null || counts.limited) return null;
  return counts.active + counts.scheduled + counts.deadLetter + counts.transferDeadLetter;
}

/** Null if nothing forwards to it. */
export function forwardingLoss({ items, total }: ReplyOf<"listForwarders">): string | null {
  if (total === 0) return null;
  const named = items.slice(0, MOST_NAMED).map(({ path }) => `'${path}'`);
  const unnamed = total - named.length;
  const others = `${unnamed} other ${unnamed === 1 ? "entity" : "entities"}`;
  const sources = new Intl.ListFormat("en-GB").format(unnamed === 0 ? named : [...named, others]);
  const [forward, they] = total === 1 ? ["forwards", "it forwards"] : ["forward", "they forward"];
  return `${sources} ${forward} here. After the deletion, whatever ${they} is dead-lettered at its source.`;
}
