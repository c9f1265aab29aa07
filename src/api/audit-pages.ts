/** Reading the audit trail, for the command line and the console. */

import type { AuditRecord } from "../model/audit.ts";
import type { ReplyOf } from "./types.ts";

export type AuditPage = ReplyOf<"listAudit">;

/** The server looks at a bounded number of records at a time, so this asks until it has `count` or there are no more. */
export async function readAudit(
  ask: (page: { readonly before?: string; readonly top: number }) => Promise<AuditPage>,
  count: number,
  before?: string,
): Promise<AuditPage> {
  const items: AuditRecord[] = [];
  for (let from = before; ; ) {
    const page = await ask({ before: from, top: Math.min(count - items.length, 1000) });
    items.push(...page.items);
    if (page.next === null || items.length >= count) return { ...page, items };
    from = page.next;
  }
}

/** The details as one line, such as `name=web rights=Send`. */
export function summarizeDetails({ details }: AuditRecord): string {
  const quoted = (value: unknown): string => (/^$|\s/.test(String(value)) ? JSON.stringify(value) : String(value));
  return Object.entries(details)
    .map(
      ([name, value]) =>
        `${name}=${quoted(name.endsWith("AtMs") && typeof value === "number" ? isoTime(value) : value)}`,
    )
    .join(" ");
}

function isoTime(atMs: number): string {
  return new Date(atMs).toJSON() ?? String(atMs);
}
