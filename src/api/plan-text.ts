/** The plan of an import, in the words that the console and the command line share. */

import type { ReplyOf } from "./types.ts";

export type PlannedChange = ReplyOf<"checkConfig">["changes"][number];

export const ACTION_WORDS = { create: "create", change: "change", delete: "delete", leftOver: "left over" } as const;

function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Such as "rule large of events/Subscriptions/audit". */
export function subjectOf({ kind, path, name }: PlannedChange): string {
  return name === null ? `${kind} ${path}` : `${kind} ${name} of ${path ?? "the namespace"}`;
}

/** Its settings, or the messages that it holds. */
export function detailsOf({ action, settings, messages }: PlannedChange): string[] {
  if (messages !== undefined)
    return [messages === null ? "its messages cannot be counted" : counted(messages, "message")];
  return settings.map(({ name, from, to }) =>
    action === "create" ? `${name}: ${to}` : `${name}: ${from ?? "(none)"} -> ${to ?? "(none)"}`,
  );
}

/** Such as "2 queues and 1 rule, with 7 messages". Null if there is nothing. */
export function describeLoss(changes: readonly PlannedChange[], action: "delete" | "leftOver"): string | null {
  const lost = changes.filter((change) => change.action === action);
  if (lost.length === 0) return null;
  const kinds = [...new Set(lost.map(({ kind }) => kind))].map((kind) =>
    counted(lost.filter((change) => change.kind === kind).length, kind),
  );
  const total = lost.reduce((sum, { messages }) => sum + (messages ?? 0), 0);
  const uncounted = lost.some(({ messages }) => messages === null) ? " and others that cannot be counted now" : "";
  return `${new Intl.ListFormat("en-GB").format(kinds)}, with ${counted(total, "message")}${uncounted}`;
}
