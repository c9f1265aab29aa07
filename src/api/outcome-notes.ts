/** Why an operation did less than it was asked, in the words that the console and the command line share. */

import type { ImportProgress, Progress, ReplyOf, SendOutcome } from "./types.ts";

export type DropCounts = Pick<ImportProgress, "duplicates" | "unrouted" | "unconfirmed">;

export interface SendCounts extends DropCounts {
  /** Includes the unconfirmed. */
  readonly stored: number;
}

function messages(count: number): string {
  return `${count.toLocaleString("en-US")} message${count === 1 ? "" : "s"}`;
}

/** A server of version 1 answers a send with its ids alone. */
export function outcomeOf({ stored = null, duplicates = [], unrouted = [] }: Partial<SendOutcome>): SendOutcome {
  return { stored, duplicates, unrouted };
}

export const NONE_SENT: SendCounts = { stored: 0, duplicates: 0, unrouted: 0, unconfirmed: 0 };

export function withReply(counts: SendCounts, reply: ReplyOf<"send">): SendCounts {
  const { stored, duplicates, unrouted } = outcomeOf(reply);
  const unconfirmed = stored === null ? reply.messageIds.length : 0;
  return {
    stored: counts.stored + (stored ?? unconfirmed),
    duplicates: counts.duplicates + duplicates.length,
    unrouted: counts.unrouted + unrouted.length,
    unconfirmed: counts.unconfirmed + unconfirmed,
  };
}

export function dropNotes({ duplicates = 0, unrouted = 0, unconfirmed = 0 }: Partial<DropCounts>): string[] {
  return [
    duplicates > 0 && `Dropped: ${messages(duplicates)} whose ID duplicate detection had already seen.`,
    unrouted > 0 && `Dropped: ${messages(unrouted)} that no subscription took. The topic has none, or no rule matches.`,
    unconfirmed > 0 && `Not confirmed: ${messages(unconfirmed)}. A server of version 1 does not say what it drops.`,
  ].filter((note) => note !== false);
}

/** `chosenCount` is how many were named by their numbers, if the operation came to the end of them. */
export function leftAloneNotes({ matched, changed, locked = 0 }: Omit<Progress, "type">, chosenCount = 0): string[] {
  const others = Math.max(matched, chosenCount) - changed - locked;
  return [
    locked > 0 && `Left alone: ${messages(locked)} that a receiver had locked.`,
    others > 0 && `Not changed: ${messages(others)} that had gone, or whose state did not allow it.`,
  ].filter((note) => note !== false);
}
