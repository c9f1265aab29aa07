/** A rule's typed values, as rows to edit and as text to read. */

import type { Rule } from "../../src/gateway/operations/api-types.ts";
import { CORRELATION_FIELDS, type RuleValue, type RuleValues } from "../../src/model/definitions.ts";
import { CORRELATION_FIELD_NAMES } from "../../src/model/names.ts";
import { readBoolean, readNumber, readRows, readTimeMs, type TypedRow } from "../ui/typed-values.tsx";

export const RULE_VALUE_TYPES = ["string", "int", "long", "double", "boolean", "dateTime", "duration", "guid"] as const;
export type RuleRow = TypedRow<RuleValue["type"]>;

export function rowsOf(values: RuleValues): RuleRow[] {
  return values.map(([name, { type, value }]) => ({
    name,
    type,
    text: type === "dateTime" ? new Date(value).toISOString() : String(value),
  }));
}

export function valuesOf(rows: readonly RuleRow[]): RuleValues {
  return readRows(rows, (row): RuleValue => {
    const { type, text } = row;
    if (type === "boolean") return { type, value: readBoolean(row) };
    if (type === "dateTime") return { type, value: readTimeMs(row) };
    if (type === "string" || type === "long" || type === "guid") return { type, value: text };
    return { type, value: readNumber(row) };
  });
}

export function describeFilter(filter: Rule["filter"]): string {
  if (filter.kind === "sql") return filter.expression;
  if (filter.kind !== "correlation") return filter.kind === "true" ? "Every message" : "No message";
  const fields = CORRELATION_FIELDS.filter((name) => name in filter.fields);
  return [
    ...fields.map((name) => `sys.${CORRELATION_FIELD_NAMES[name]} = '${filter.fields[name]}'`),
    ...rowsOf(filter.properties).map(({ name, type, text }) => `${name} = ${type === "string" ? `'${text}'` : text}`),
  ].join(" AND ");
}
