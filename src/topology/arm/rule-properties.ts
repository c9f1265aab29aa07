/** The `properties` of Resource Manager's rules, in both directions. */

import {
  CORRELATION_FIELDS,
  type CorrelationField,
  type CorrelationFilter,
  type Filter,
  type RuleDefinition,
  type RuleValue,
  type SqlExpression,
} from "../../model/definitions.ts";
import { formatDuration } from "../../model/durations.ts";
import { oneOf } from "../../model/readers.ts";
import { asWritten } from "../changes.ts";
import { Members, refuseUnknown, TEXT, type UnknownMember } from "./members.ts";

type Rule = Pick<RuleDefinition, "filter" | "action">;

/** They have no effect on Azure either. */
const INERT = ["compatibilityLevel", "requiresPreprocessing"];
const COMPATIBILITY_LEVEL = 20;

function propertyOf(field: CorrelationField): string {
  return field === "subject" ? "label" : field;
}

/** With no filter it takes every message. The expressions are not checked here. */
export function readRuleProperties(properties: unknown, onUnknown: UnknownMember = refuseUnknown): Rule {
  const members = new Members(properties, "properties");
  members.allowOnly(["filterType", "sqlFilter", "correlationFilter", "action", "filter"], onUnknown);
  // Templates for the API of 2015 have `filter`.
  const sql = readSql(members.object("sqlFilter"), onUnknown) ?? readSql(members.object("filter"), onUnknown);
  const correlation = readCorrelation(members.object("correlationFilter"), onUnknown);
  const hasConditions = Object.keys(correlation.fields).length + correlation.properties.length > 0;
  const type = members.read("filterType", oneOf(["SqlFilter", "CorrelationFilter"]));
  // `az` sends a type by default, even beside a filter of the other kind. So it counts only with both or neither.
  const isCorrelation = hasConditions === (sql !== null) ? type === "CorrelationFilter" : hasConditions;
  const other: Filter = sql === null ? { kind: "true" } : { kind: "sql", ...sql };
  return { filter: isCorrelation ? correlation : other, action: readSql(members.object("action"), onUnknown) };
}

function readSql(members: Members, onUnknown: UnknownMember): SqlExpression | null {
  const expression = members.allowOnly(["sqlExpression", ...INERT], onUnknown).read("sqlExpression", TEXT) ?? "";
  return expression.trim() === "" ? null : { expression, parameters: [] };
}

function readCorrelation(members: Members, onUnknown: UnknownMember): CorrelationFilter {
  members.allowOnly([...CORRELATION_FIELDS.map(propertyOf), "properties", ...INERT], onUnknown);
  const fields = CORRELATION_FIELDS.map((field) => [field, members.read(propertyOf(field), TEXT)] as const);
  return {
    kind: "correlation",
    fields: Object.fromEntries(fields.filter(([, text]) => text !== undefined)),
    properties: members.texts("properties").map(([name, value]) => [name, { type: "string", value }]),
  };
}

/** Resource Manager has no parameters in SQL, and only text in a correlation filter. */
export function writeRuleProperties({ filter: stored, action }: Rule): Record<string, unknown> {
  const filter = asWritten(stored);
  const common = { action: action === null ? {} : writeSql(action) };
  if (filter.kind === "sql") return { filterType: "SqlFilter", sqlFilter: writeSql(filter), ...common };
  const fields = CORRELATION_FIELDS.filter((field) => filter.fields[field] !== undefined);
  const properties = filter.properties.map(([name, value]) => [name, textOf(value)]);
  const correlationFilter = {
    ...Object.fromEntries(fields.map((field) => [propertyOf(field), filter.fields[field]])),
    ...(properties.length > 0 && { properties: Object.fromEntries(properties) }),
  };
  return { filterType: "CorrelationFilter", correlationFilter, ...common };
}

function writeSql({ expression }: SqlExpression): object {
  return { sqlExpression: expression, compatibilityLevel: COMPATIBILITY_LEVEL };
}

export function textOf({ type, value }: RuleValue): string {
  if (type === "dateTime") return new Date(value).toISOString();
  return type === "duration" ? formatDuration(value) : String(value);
}
