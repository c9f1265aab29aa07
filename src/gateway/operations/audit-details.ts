/** What the audit trail keeps of a request and its answer. Text is kept only from fields known to hold no body or secret. */

import type { AuditDetails } from "../../model/audit.ts";
import { isJsonObject } from "../../text/json-text.ts";

const PLAIN_TEXT: ReadonlySet<string> = new Set([
  ...["kind", "state", "filter", "reason", "outcome", "secret", "rights"],
  ...["sessionId", "messageId", "messageIds", "correlationId", "sequenceNumber", "sequenceNumbers"],
]);

/** A search for text quotes a body. */
const TOLD_BUT_NOT_KEPT = "text";
const NOT_WORTH_KEEPING: ReadonlySet<string> = new Set(["path", "total", "scanned", "maxBodyBytes"]);
const ITEMS_KEPT = 10;

/** The URL's parameters, once they have been checked. */
export function parameterDetails(parameters: object): AuditDetails {
  return detailsOf(parameters, (name) => name !== TOLD_BUT_NOT_KEPT);
}

/** A request's body, a reply, or a line of progress. */
export function valueDetails(value: unknown): AuditDetails {
  if (value instanceof Uint8Array) return { fileBytes: value.length };
  return isJsonObject(value) ? detailsOf(value, (name) => PLAIN_TEXT.has(name)) : {};
}

function detailsOf(fields: object, keepsText: (name: string) => boolean): AuditDetails {
  const details: Record<string, AuditDetails[string]> = {};
  for (const [name, value] of Object.entries(fields)) {
    if (NOT_WORTH_KEEPING.has(name)) continue;
    if (typeof value === "number" || typeof value === "boolean") details[name] = value;
    else if (typeof value === "string" && keepsText(name)) details[name] = value;
    else if (typeof value === "string" && name === TOLD_BUT_NOT_KEPT) details[name] = "(not kept)";
    else if (Array.isArray(value) && keepsText(name)) details[name] = listText(value);
    else if (Array.isArray(value) && value.length > 0) details[name] = value.length;
  }
  return details;
}

function listText(items: readonly unknown[]): string {
  const kept = items.slice(0, ITEMS_KEPT).join(", ");
  return items.length > ITEMS_KEPT ? `${items.length} in all: ${kept}, …` : kept;
}
