/** Reads from a SQL filter what an index can use to pass over it. */

import type { PropertyValue } from "../model/properties.ts";
import { compileExpression, type Evaluator } from "./compiler.ts";
import { EvaluationFailure, type Source } from "./errors.ts";
import type { Comparison, Condition, Expression, Like } from "./syntax.ts";
import { systemProperty } from "./system-properties.ts";
import type { Value } from "./values.ts";

export type KeyType = "text" | "number";

/**
 * A term of a filter that compares one property with constants. If the property is null or has a key of `type`, the term
 * cannot fail, and it is false unless that key is one of `keys` or starts with one of `prefixes`.
 */
export interface Probe {
  /** Equal for probes that read the same property as the same type. */
  readonly id: string;
  readonly type: KeyType;
  readonly read: Evaluator<Value>;
  readonly keys: readonly string[];
  readonly prefixes: readonly string[];
}

/** What null is looked up as. It has the empty prefix, which terms that may be true of any value give. */
export const NULL_KEY = "";

const ANY_VALUE = { keys: [], prefixes: [""] };

/** Null for values that convert, round or fail when they are compared. */
export function keyOf(type: KeyType, value: PropertyValue): string | null {
  if (type === "text") return value.type === "string" && value.subtype === undefined ? value.value : null;
  if (value.type === "integer") return value.subtype === "ulong" ? null : String(value.value);
  return value.type === "double" && value.subtype === undefined ? String(value.value) : null;
}

/** The leading terms of an AND. They end at the first that is no probe, since its failure would come before a later false. */
export function probesOf(condition: Condition, source: Source): Probe[] {
  const probes: Probe[] = [];
  for (const term of termsOf(condition)) {
    const probe = probeOf(term, source);
    if (probe === null) break;
    probes.push(probe);
    // Going on below each of several choices would multiply the entries.
    if (probe.keys.length + probe.prefixes.length > 1) break;
  }
  return probes;
}

function termsOf(condition: Condition): Condition[] {
  return condition.kind === "and" ? condition.conditions.flatMap(termsOf) : [condition];
}

function probeOf(term: Condition, source: Source): Probe | null {
  switch (term.kind) {
    case "compare":
      return (
        comparisonProbe(term.operator, term.left, term.right, source) ??
        comparisonProbe(term.operator, term.right, term.left, source)
      );
    case "in":
      return anyOf(term.choices.map((each) => comparisonProbe(term.negated ? "<>" : "=", term.operand, each, source)));
    case "like":
      return likeProbe(term, source);
    case "or":
      return anyOf(term.conditions.map((each) => probeOf(each, source)));
    default:
      return null;
  }
}

function comparisonProbe(operator: Comparison, operand: Expression, other: Expression, source: Source): Probe | null {
  if (other.kind !== "constant") return null;
  const { value } = other;
  const type = value.type === "string" ? "text" : "number";
  const key = keyOf(type, value);
  // Past 2^53 an integer equals a double that prints differently.
  if (key === null || (type === "number" && Math.abs(Number(key)) > Number.MAX_SAFE_INTEGER)) return null;
  if (operator === "=") return probeOn(operand, type, { keys: [key], prefixes: [] }, source);
  const isDefined = type === "number" || operator === "<>" || operator === "!=";
  return isDefined ? probeOn(operand, type, ANY_VALUE, source) : null;
}

function likeProbe({ operand, pattern, escapeWith, negated }: Like, source: Source): Probe | null {
  const text = constantText(pattern);
  const escapeText = escapeWith === null ? "" : constantText(escapeWith);
  if (text === null || escapeText === null) return null;
  const special = ["%", "_", escapeText[0]];
  const length = text.split("").findIndex((character) => special.includes(character));
  const accepted = length < 0 ? { keys: [text], prefixes: [] } : { keys: [], prefixes: [text.slice(0, length)] };
  return probeOn(operand, "text", negated ? ANY_VALUE : accepted, source);
}

function constantText(node: Expression): string | null {
  return node.kind === "constant" ? keyOf("text", node.value) : null;
}

function probeOn(
  operand: Expression,
  type: KeyType,
  accepted: Pick<Probe, "keys" | "prefixes">,
  source: Source,
): Probe | null {
  if (operand.kind !== "property") return null;
  if (operand.scope === "sys" && systemProperty(operand, source) instanceof EvaluationFailure) return null;
  return {
    id: `${type} ${operand.scope}.${operand.name}`,
    type,
    read: compileExpression(operand, source),
    ...accepted,
  };
}

function anyOf(choices: readonly (Probe | null)[]): Probe | null {
  const [first] = choices;
  if (!first || !choices.every((each): each is Probe => each?.id === first.id)) return null;
  const distinct = (field: "keys" | "prefixes"): string[] => [...new Set(choices.flatMap((each) => each[field]))];
  return { ...first, keys: distinct("keys"), prefixes: distinct("prefixes") };
}
