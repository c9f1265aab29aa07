/** Turns syntax into closures. They throw `EvaluationFailure` when a message has values that they cannot work with. */

import { nameKey } from "../model/definitions.ts";
import { failureText, invalidAt, type Source } from "./errors.ts";
import { compileLike, type TextMatcher } from "./like.ts";
import type { Scope } from "./message-view.ts";
import { applySign, calculate, compare, requireString } from "./operators.ts";
import type { Condition, Expression, Like, Property } from "./syntax.ts";
import { failOnSystemProperty, findSystemProperty } from "./system-properties.ts";
import { isKnown, type Truth, type Value } from "./values.ts";

const STEPS_PER_PATTERN_CHARACTER = 16;
const CHARACTERS_PER_COMPARING_STEP = 16;

export type Evaluator<T> = (scope: Scope) => T;

export function compileExpression(node: Expression): Evaluator<Value> {
  switch (node.kind) {
    case "constant": {
      const { value } = node;
      return () => value;
    }
    case "property":
      return compileProperty(node);
    case "lookup": {
      const readName = compileExpression(node.name);
      return (scope) => {
        const name = requireString("The name of a property", readName(scope));
        scope.allowance.spend(name?.length ?? 0);
        return name === undefined ? undefined : scope.property(name, nameKey(name));
      };
    }
    case "newid":
      return (scope) => ({ type: "guid", value: scope.subject.newGuid() });
    case "signed": {
      const { sign } = node;
      const operand = compileExpression(node.operand);
      return (scope) => applySign(sign, operand(scope));
    }
    case "arithmetic":
      return compileBinary(node, calculate);
  }
}

export function compileCondition(node: Condition, source: Source): Evaluator<Truth> {
  switch (node.kind) {
    case "and":
    case "or": {
      const conditions = node.conditions.map((condition) => compileCondition(condition, source));
      return compileJunction(conditions, node.kind === "or");
    }
    case "not":
      return negateIf(true, compileCondition(node.condition, source));
    case "exists": {
      const operand = compileExpression(node.operand);
      // A system property has no key to look for: it exists when it is set.
      if (node.operand.kind === "property" && node.operand.scope === "sys") return (scope) => isKnown(operand(scope));
      return (scope) => operand(scope) !== undefined;
    }
    case "isNull": {
      const operand = compileExpression(node.operand);
      return negateIf(node.negated, (scope) => !isKnown(operand(scope)));
    }
    case "compare":
      return compileBinary(node, compare);
    case "in":
      return negateIf(node.negated, compileIn(compileExpression(node.operand), node.choices.map(compileExpression)));
    case "like": {
      const operand = compileExpression(node.operand);
      const matcher = compileMatcher(node, source);
      return negateIf(node.negated, (scope) => {
        const text = requireString("The left side of LIKE", operand(scope));
        return text === undefined ? undefined : matcher(scope)?.(text, scope.allowance);
      });
    }
  }
}

function compileProperty({ scope, name }: Property): Evaluator<Value> {
  if (scope === "sys") return findSystemProperty(name)?.read ?? failOnSystemProperty(name);
  const key = nameKey(name);
  return (message) => message.property(name, key);
}

function compileBinary<Operator, T>(
  node: { readonly operator: Operator; readonly left: Expression; readonly right: Expression },
  apply: (operator: Operator, left: Value, right: Value) => T,
): Evaluator<T> {
  const { operator } = node;
  const left = compileExpression(node.left);
  const right = compileExpression(node.right);
  return (scope) => apply(operator, left(scope), charged(scope, right(scope)));
}

/** For an operand that is compared or joined as a whole. */
function charged(scope: Scope, value: Value): Value {
  scope.allowance.spend(Math.floor(lengthOf(value) / CHARACTERS_PER_COMPARING_STEP));
  return value;
}

function lengthOf(value: Value): number {
  return value?.type === "string" ? value.value.length : 0;
}

/** Stops at the first `decisive` result: true for OR, false for AND. */
function compileJunction(conditions: readonly Evaluator<Truth>[], decisive: boolean): Evaluator<Truth> {
  return (scope) => {
    let result: Truth = !decisive;
    for (const condition of conditions) {
      const truth = condition(scope);
      if (truth === decisive) return decisive;
      if (truth === undefined) result = undefined;
    }
    return result;
  };
}

function compileIn(operand: Evaluator<Value>, choices: readonly Evaluator<Value>[]): Evaluator<Truth> {
  return (scope) => {
    const value = operand(scope);
    let result: Truth = false;
    for (const choice of choices) {
      const equal = compare("=", value, charged(scope, choice(scope)));
      if (equal) return true;
      if (equal === undefined) result = undefined;
    }
    return result;
  };
}

function negateIf(negated: boolean, condition: Evaluator<Truth>): Evaluator<Truth> {
  if (!negated) return condition;
  return (scope) => {
    const truth = condition(scope);
    return truth === undefined ? undefined : !truth;
  };
}

/** A literal pattern is compiled once, and a fault in it refuses the rule. */
function compileMatcher({ pattern, escapeWith }: Like, source: Source): Evaluator<TextMatcher | undefined> {
  if (pattern.kind === "constant" && (escapeWith === null || escapeWith.kind === "constant")) {
    try {
      const matcher = matcherFor(pattern.value, escapeWith === null ? null : escapeWith.value);
      return () => matcher;
    } catch (caught) {
      throw invalidAt(source, pattern.start, failureText(caught).replace(/^The/, "the").replace(/\.$/, ""));
    }
  }
  const readPattern = compileExpression(pattern);
  const readEscape = escapeWith === null ? null : compileExpression(escapeWith);
  return (scope) => {
    const given = readPattern(scope);
    const matcher = matcherFor(given, readEscape === null ? null : readEscape(scope));
    scope.allowance.spend(lengthOf(given) * STEPS_PER_PATTERN_CHARACTER);
    return matcher;
  };
}

function matcherFor(patternValue: Value, escapeValue: Value | null): TextMatcher | undefined {
  const pattern = requireString("The LIKE pattern", patternValue);
  const escapeWith = escapeValue === null ? null : requireString("The escape character", escapeValue);
  return pattern === undefined || escapeWith === undefined ? undefined : compileLike(pattern, escapeWith);
}
