/** A rule's typed values, as rows to edit and as text to read. */

import type { Rule } from "../../src/api/types.ts";
import { CORRELATION_FIELDS, type RuleValue, type RuleValues } from "../../src/model/definitions.ts";
import { CORRELATION_FIELD_NAMES } from "../../src/model/names.ts";
import { readOrRefuse } from "../../src/model/readers.ts";
import { valueOfType } from "../../src/model/typed-values.ts";
import { readRows, type TypedRow } from "../ui/typed-values.tsx";

export type RuleRow = TypedRow<RuleValue["type"]>;

/** What each row was made from, until it is edited. A time holds more than its text shows. */
const untouched = new WeakMap<RuleRow, RuleValue>();

export function rowsOf(values: RuleValues): RuleRow[] {
  return values.map(([name, stored]) => {
    const { type, value } = stored;
    const row = { name, type, text: type === "dateTime" ? new Date(value).toISOString() : String(value) };
    untouched.set(row, stored);
    return row;
  });
}

export function valuesOf(rows: readonly RuleRow[]): RuleValues {
  return readRows(rows, (row) => untouched.get(row) ?? readOrRefuse(valueOfType(row.type), `'${row.name}'`, row.text));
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
