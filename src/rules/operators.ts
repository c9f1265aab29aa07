/** Operators bind and convert as in C#. A null or unknown operand makes the result unknown. */

import { EvaluationFailure } from "./errors.ts";
import type { Arithmetic, Comparison, Sign } from "./syntax.ts";
import {
  fitsInt64,
  fitsTime,
  isKnown,
  type KnownValue,
  MAX_STRING_LENGTH,
  type Truth,
  textOf,
  type Value,
} from "./values.ts";

export function compare(operator: Comparison, left: Value, right: Value): Truth {
  if (!isKnown(left) || !isKnown(right)) return undefined;
  const isEquality = operator === "=" || operator === "<>" || operator === "!=";
  if (isEquality && left.type === right.type && left.type !== "opaque" && right.type !== "opaque") {
    return (left.value === right.value) === (operator === "=");
  }
  if (left.type === "integer" && right.type === "integer") return compareNumbers(operator, left.value, right.value);
  if (isNumber(left) && isNumber(right)) return compareNumbers(operator, Number(left.value), Number(right.value));
  if (isTime(left) && isTime(right) && left.type === right.type)
    return compareNumbers(operator, left.value, right.value);
  throw mismatch(operator, left, right);
}

function compareNumbers<T extends number | bigint>(operator: Comparison, left: T, right: T): boolean {
  switch (operator) {
    case "=":
      return left === right;
    case "<>":
    case "!=":
      return left !== right;
    case "<":
      return left < right;
    case "<=":
      return left <= right;
    case ">":
      return left > right;
    case ">=":
      return left >= right;
  }
}

export function calculate(operator: Arithmetic, left: Value, right: Value): Value {
  if (!isKnown(left) || !isKnown(right)) return undefined;
  if (left.type === "integer" && right.type === "integer") {
    if (right.value === 0n && (operator === "/" || operator === "%")) throw new EvaluationFailure("Division by zero.");
    return checkedInteger(INTEGER_OPERATIONS[operator](left.value, right.value));
  }
  if (isNumber(left) && isNumber(right)) {
    return { type: "double", value: DOUBLE_OPERATIONS[operator](Number(left.value), Number(right.value)) };
  }
  if (operator === "+" && (left.type === "string" || right.type === "string")) return join(left, right);
  if (isTime(left) && isTime(right)) {
    const type = TIME_RESULTS[`${left.type} ${operator} ${right.type}`];
    if (type === undefined) throw mismatch(operator, left, right);
    const value = DOUBLE_OPERATIONS[operator](left.value, right.value);
    if (!fitsTime(type, value)) throw new EvaluationFailure(`The resulting ${type} is out of range.`);
    return { type, value };
  }
  throw mismatch(operator, left, right);
}

export function applySign(sign: Sign, operand: Value): Value {
  if (!isKnown(operand)) return undefined;
  if (operand.type === "integer") return sign === "+" ? operand : checkedInteger(-operand.value);
  if (operand.type === "double" || operand.type === "duration") {
    return sign === "+" ? operand : { type: operand.type, value: -operand.value };
  }
  throw new EvaluationFailure(`The sign '${sign}' cannot be applied to a value of type ${operand.type}.`);
}

/** The text of an operand that has to be a string; `role` names it in the failure. */
export function requireString(role: string, operand: Value): string | undefined {
  if (!isKnown(operand)) return undefined;
  if (operand.type === "string") return operand.value;
  throw new EvaluationFailure(`${role} must be a string, but is of type ${operand.type}.`);
}

type Operations<T> = Readonly<Record<Arithmetic, (left: T, right: T) => T>>;

const INTEGER_OPERATIONS: Operations<bigint> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
  "%": (left, right) => left % right,
};

const DOUBLE_OPERATIONS: Operations<number> = {
  "+": (left, right) => left + right,
  "-": (left, right) => left - right,
  "*": (left, right) => left * right,
  "/": (left, right) => left / right,
  "%": (left, right) => left % right,
};

const TIME_RESULTS: Readonly<Record<string, "dateTime" | "duration">> = {
  "dateTime - dateTime": "duration",
  "dateTime + duration": "dateTime",
  "dateTime - duration": "dateTime",
  "duration + duration": "duration",
  "duration - duration": "duration",
};

function isNumber(value: KnownValue): value is KnownValue & { type: "integer" | "double"; value: number | bigint } {
  return value.type === "integer" || value.type === "double";
}

function isTime(value: KnownValue): value is KnownValue & { type: "dateTime" | "duration"; value: number } {
  return value.type === "dateTime" || value.type === "duration";
}

function checkedInteger(value: bigint): Value {
  if (!fitsInt64(value)) throw new EvaluationFailure("The resulting integer does not fit in 64 bits.");
  return { type: "integer", value };
}

function join(left: KnownValue, right: KnownValue): Value {
  const head = textOf(left);
  const tail = textOf(right);
  if (head === null || tail === null) throw mismatch("+", left, right);
  if (head.length + tail.length > MAX_STRING_LENGTH) {
    throw new EvaluationFailure(`The resulting string is longer than ${MAX_STRING_LENGTH} characters.`);
  }
  return { type: "string", value: head + tail };
}

function mismatch(operator: string, left: KnownValue, right: KnownValue): EvaluationFailure {
  return new EvaluationFailure(`The operator '${operator}' cannot be applied to ${left.type} and ${right.type}.`);
}
