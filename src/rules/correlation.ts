/**
 * A fact is a string that stands for "this field or property has this value". A correlation filter is a set of facts,
 * and so is a message; the filter matches if the message has all of them.
 */

import { CORRELATION_FIELDS, type CorrelationField, type CorrelationFilter, nameKey } from "../model/definitions.ts";
import type { MessageProperties } from "../model/properties.ts";
import { InvalidRuleError } from "./errors.ts";
import { fromRuleValue, isKnown, type KnownValue } from "./values.ts";

/** Sorted, without repeats, and never empty. */
export function requiredFacts(filter: CorrelationFilter): string[] {
  const facts = fieldFacts(filter.fields);
  for (const [name, value] of filter.properties) facts.add(propertyFact(name, fromRuleValue(name, value)));
  if (facts.size === 0)
    throw new InvalidRuleError("A correlation filter must test at least one system or user property.");
  return [...facts].sort();
}

export function factsOf(properties: MessageProperties): Set<string> {
  const facts = fieldFacts(properties.fields);
  for (const [name, value] of properties.application) if (isKnown(value)) facts.add(propertyFact(name, value));
  return facts;
}

function fieldFacts(fields: Readonly<Partial<Record<CorrelationField, string>>>): Set<string> {
  const facts = new Set<string>();
  for (const field of CORRELATION_FIELDS) {
    const value = fields[field];
    if (value !== undefined) facts.add(`${field}=${value}`);
  }
  return facts;
}

/** The length says where the name ends, whatever characters it holds. */
function propertyFact(name: string, value: KnownValue): string {
  const key = nameKey(name);
  return `${key.length}:${key}${valueKey(value)}`;
}

/** Numbers are equal by value, because the JavaScript SDK writes every number in a filter as a double. */
function valueKey(value: KnownValue): string {
  switch (value.type) {
    case "integer":
      return `number=${value.value}`;
    case "double": {
      // Past 2^53 a double prints rounded, which would hide the integer that it equals.
      const printsRounded = Number.isInteger(value.value) && !Number.isSafeInteger(value.value);
      return `number=${printsRounded ? BigInt(value.value) : value.value}`;
    }
    case "opaque":
      return value.type;
    default:
      return `${value.type}=${value.value}`;
  }
}
