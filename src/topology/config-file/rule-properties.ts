/** The `Properties` of a rule, in both directions. */

import {
  CORRELATION_FIELDS,
  type CorrelationFilter,
  type Filter,
  type RuleDefinition,
  type RuleValue,
  type RuleValues,
  type SqlExpression,
} from "../../model/definitions.ts";
import { formatDuration } from "../../model/durations.ts";
import { CORRELATION_FIELD_NAMES, excerpt } from "../../model/names.ts";
import { oneOf } from "../../model/readers.ts";
import { BARE_NUMBER, TYPE_NAME, valueOfType } from "../../model/typed-values.ts";
import { checkRule } from "../../rules/index.ts";
import { asWritten } from "../changes.ts";
import type { Value } from "./document.ts";

type Rule = Pick<RuleDefinition, "filter" | "action">;

/** Generators write these, and they have no effect on Azure either. */
const INERT_KEYS = ["RequiresPreprocessing", "CompatibilityLevel"] as const;

const FILTER_TYPE = {
  ...oneOf(["Sql", "Correlation"], { SqlFilter: "Sql", CorrelationFilter: "Correlation" }),
  expected: '"Sql" or "Correlation"',
};

export function readRuleProperties(value: Value): Rule {
  const section = value.section(["FilterType", "SqlFilter", "CorrelationFilter", "Action"]);
  const type = section.get("FilterType");
  if (type === undefined && !section.get("SqlFilter") === !section.get("CorrelationFilter"))
    section.require("FilterType");
  const isSql = type === undefined ? section.get("SqlFilter") !== undefined : type.as(FILTER_TYPE) === "Sql";
  const unused = section.get(isSql ? "CorrelationFilter" : "SqlFilter");
  if (unused?.holdsAValue())
    unused.warn(`The key "${unused.label}" is ignored, because FilterType is ${type?.source}.`);

  const source = section.require(isSql ? "SqlFilter" : "CorrelationFilter");
  const filter: Filter = isSql
    ? { kind: "sql", ...(readSql(source, "filter") ?? source.fail('SqlFilter needs a "SqlExpression".')) }
    : readCorrelation(source);
  source.checked(() => checkRule({ filter, action: null }));
  const action = section.get("Action");
  return { filter, action: action === undefined ? null : readSql(action, "action") };
}

function readSql(value: Value, part: "filter" | "action"): SqlExpression | null {
  const section = value.section(["SqlExpression", "Parameters", ...INERT_KEYS]);
  const text = section.get("SqlExpression");
  if (text === undefined || text.text().trim() === "") {
    const parameters = section.get("Parameters");
    if (parameters?.holdsAValue())
      parameters.warn('The key "Parameters" is ignored, because there is no SqlExpression.');
    return null;
  }
  const sql = { expression: text.text(), parameters: readValues(section.get("Parameters")) };
  try {
    checkRule(
      part === "filter" ? { filter: { kind: "sql", ...sql }, action: null } : { filter: { kind: "true" }, action: sql },
    );
  } catch (error) {
    text.fail(`SqlExpression cannot be ${excerpt(text.source)}. ${(error as Error).message}`);
  }
  return sql;
}

function readCorrelation(value: Value): CorrelationFilter {
  const section = value.section([...Object.values(CORRELATION_FIELD_NAMES), "Properties", ...INERT_KEYS], {
    aliases: { Subject: "Label", ApplicationProperties: "Properties" },
  });
  const fields = CORRELATION_FIELDS.flatMap((field) => {
    const text = section.get(CORRELATION_FIELD_NAMES[field])?.text();
    return text ? [[field, text] as const] : [];
  });
  return { kind: "correlation", fields: Object.fromEntries(fields), properties: readValues(section.get("Properties")) };
}

function readValues(value: Value | undefined): RuleValues {
  const values = new Map<string, RuleValue>();
  for (const member of value?.members() ?? []) {
    if (values.has(member.label)) member.fail(`${JSON.stringify(excerpt(member.label))} is given twice. Keep one.`);
    values.set(member.label, readValue(member));
  }
  return [...values];
}

/** JSON's own types say what they are. The others are written as `{ "Type": "dateTime", "Value": "…" }`. */
function readValue(value: Value): RuleValue {
  if (value.type === "string" || value.type === "boolean") return value.as(valueOfType(value.type));
  if (value.type === "number") {
    const number = value.as(BARE_NUMBER);
    return (number.type === "long" && valueOfType("int").read(number.value)) || number;
  }
  if (value.type !== "object") value.refuse("text, a number, true or false");
  const section = value.section(["Type", "Value"]);
  return section.require("Value").as(valueOfType(section.require("Type").as(TYPE_NAME)));
}

export function writeRuleProperties({ filter, action }: Rule): unknown {
  return { ...writeFilter(filter), Action: action === null ? undefined : writeSql(action) };
}

function writeFilter(stored: Filter): object {
  const filter = asWritten(stored);
  if (filter.kind === "sql") return { FilterType: "Sql", SqlFilter: writeSql(filter) };
  return { FilterType: "Correlation", CorrelationFilter: writeCorrelation(filter) };
}

export function writeCorrelation(filter: CorrelationFilter): object {
  const fields = Object.fromEntries(
    CORRELATION_FIELDS.map((field) => [CORRELATION_FIELD_NAMES[field], filter.fields[field]]),
  );
  return { ...fields, Properties: writeValues(filter.properties) };
}

function writeSql(sql: SqlExpression): unknown {
  return { SqlExpression: sql.expression, Parameters: writeValues(sql.parameters) };
}

export function writeValues(values: RuleValues): unknown {
  return values.length === 0 ? undefined : Object.fromEntries(values.map(([name, value]) => [name, writeValue(value)]));
}

function writeValue({ type, value }: RuleValue): unknown {
  if (type === "string" || type === "boolean" || type === "int") return value;
  if (type === "dateTime") return { Type: type, Value: new Date(value).toISOString() };
  return { Type: type, Value: type === "duration" ? formatDuration(value) : value };
}
