import { JsonNumber } from "../../text/json-text.ts";
import type { Value } from "./values.ts";

/** Takes what `parseJson` or `JSON.parse` gave. What needs no change is kept, so its reader still knows its line. */
export function fromJson(json: unknown): Value {
  if (json instanceof JsonNumber) return Number(json.source);
  if (typeof json !== "object" || json === null) return (json ?? null) as Value;
  const written = Object.entries(json);
  const read = written.map(([key, member]) => [key, fromJson(member)] as const);
  if (read.every(([, member], index) => member === written[index]?.[1])) return json as Value;
  return Array.isArray(json) ? read.map(([, member]) => member) : Object.fromEntries(read);
}
