import { type AmqpValue, described, int, isTagged, long, stringMap, timestamp } from "../../../amqp/codec/values.ts";
import { TO_PEEK } from "../../../auth/rights.ts";
import type { SubscriptionName } from "../../../catalog/index.ts";
import { fromPropertyValue, toPropertyValue } from "../../../message/index.ts";
import {
  CORRELATION_FIELDS,
  type CorrelationField,
  type Filter,
  type RuleDefinition,
  type RuleValue,
  type SqlExpression,
} from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { excerpt } from "../../../model/names.ts";
import type { PropertyValue } from "../../../model/properties.ts";
import { type Answer, type Call, expected, type Members, type Operation } from "./call.ts";

/** The codes of filters really are one digit shorter than the others. */
const RuleDescriptor = {
  rule: 0x137_0000_0004,
  emptyAction: 0x137_0000_0005,
  sqlAction: 0x137_0000_0006,
  sql: 0x13_7000_0006,
  true: 0x13_7000_0007,
  false: 0x13_7000_0008,
  correlation: 0x13_7000_0009,
} as const;

const FIELD_KEYS: Readonly<Record<CorrelationField, string>> = {
  correlationId: "correlation-id",
  messageId: "message-id",
  to: "to",
  replyTo: "reply-to",
  subject: "label",
  sessionId: "session-id",
  replyToSessionId: "reply-to-session-id",
  contentType: "content-type",
};

/** .NET and Java repeat the rule's name inside its description. */
const RULE_MEMBERS = ["sql-filter", "correlation-filter", "sql-rule-action", "rule-name"];
const SQL_MEMBERS = ["expression"];
const CORRELATION_MEMBERS = [...Object.values(FIELD_KEYS), "properties"];

const COMPATIBILITY_LEVEL = int(20);
/** The JavaScript SDK asks for all rules at once, and one subscription may have this many. */
const MAX_PAGE = 100_000;

export const RULE_OPERATIONS: Readonly<Record<string, Operation>> = {
  "add-rule": {
    right: "Listen",
    members: ["rule-name", "rule-description"],
    refusesTransactions: true,
    isAdministration: true,
    auditedAs: "putRule",
    run: add,
  },
  "remove-rule": {
    right: "Listen",
    members: ["rule-name"],
    refusesTransactions: true,
    isAdministration: true,
    auditedAs: "deleteRule",
    run: remove,
  },
  "enumerate-rules": { right: TO_PEEK, members: ["skip", "top"], isAdministration: true, run: enumerate },
};

async function add(call: Call): Promise<Answer> {
  const description = call.body.map("rule-description", RULE_MEMBERS) ?? expected("rule-description", "a map");
  const action = description.map("sql-rule-action", SQL_MEMBERS)?.optionalText("expression") || null;
  await call.rules.create(ownerOf(call), {
    name: call.body.text("rule-name"),
    filter: filterOf(description),
    action: action === null ? null : { expression: action, parameters: [] },
  });
  return {};
}

async function remove(call: Call): Promise<Answer> {
  await call.rules.delete(ownerOf(call), call.body.text("rule-name"));
  return {};
}

async function enumerate(call: Call): Promise<Answer> {
  const page = { skip: call.body.count("skip", 0, MAX_PAGE), top: call.body.count("top", 1, MAX_PAGE) };
  const rules = await call.rules.list(ownerOf(call), page);
  return { rules: rules.map((rule) => stringMap({ "rule-description": describeRule(rule) })) };
}

function ownerOf({ namespace, address }: Call): SubscriptionName {
  const { entity: topic, subscription, subQueue } = address;
  if (subscription === null || subQueue !== "main")
    throw new RefusalError("notAllowed", "Only a subscription has rules.");
  return { namespace, topic, subscription };
}

function filterOf(description: Members): Filter {
  const sql = description.map("sql-filter", SQL_MEMBERS);
  const correlation = description.map("correlation-filter", CORRELATION_MEMBERS);
  if (sql !== null && correlation !== null) return expected("rule-description", "a map with only one filter");
  if (sql !== null) return { kind: "sql", expression: sql.text("expression"), parameters: [] };
  if (correlation === null) return expected("rule-description", "a map with a filter");
  const fields: Partial<Record<CorrelationField, string>> = {};
  for (const field of CORRELATION_FIELDS) {
    const text = correlation.optionalText(FIELD_KEYS[field]);
    if (text !== null) fields[field] = text;
  }
  const given = [...(correlation.map("properties")?.all ?? [])];
  return { kind: "correlation", fields, properties: given.map(([name, value]) => [name, toRuleValue(name, value)]) };
}

function toRuleValue(name: string, value: AmqpValue): RuleValue {
  const property = toPropertyValue(value);
  if (property.type === "integer") {
    const isLong = (isTagged(value) && value.type === "long") || BigInt.asIntN(32, property.value) !== property.value;
    return isLong ? { type: "long", value: String(property.value) } : { type: "int", value: Number(property.value) };
  }
  if (!("value" in property) || (typeof property.value === "number" && !Number.isFinite(property.value))) {
    return expected(excerpt(name), "text, a finite number, a boolean, a time, a duration or a GUID");
  }
  return { type: property.type, value: property.value } as RuleValue;
}

function fromRuleValue(rule: RuleValue): AmqpValue {
  if (rule.type === "int") return int(rule.value);
  return rule.type === "long" ? long(BigInt(rule.value)) : fromPropertyValue(rule as PropertyValue);
}

/** The SDKs throw on a null action, and on null for a filter's properties. */
function describeRule({ name, filter, action, createdAtMs }: RuleDefinition): AmqpValue {
  const describedAction = action
    ? describeSql(RuleDescriptor.sqlAction, action)
    : described(RuleDescriptor.emptyAction, []);
  return described(RuleDescriptor.rule, [describeFilter(filter), describedAction, name, timestamp(createdAtMs)]);
}

function describeFilter(filter: Filter): AmqpValue {
  if (filter.kind === "sql") return describeSql(RuleDescriptor.sql, filter);
  if (filter.kind !== "correlation") return described(RuleDescriptor[filter.kind], []);
  const entries = filter.properties.map(([name, value]) => [name, fromRuleValue(value)] as const);
  const fields = CORRELATION_FIELDS.map((field) => filter.fields[field] ?? null);
  return described(RuleDescriptor.correlation, [...fields, { type: "map", entries }]);
}

function describeSql(descriptor: number, { expression }: SqlExpression): AmqpValue {
  return described(descriptor, [expression, COMPATIBILITY_LEVEL]);
}
