/** Arithmetic, comparison and conversion. */

import { excerpt } from "../../../model/names.ts";
import { asBoolean, asInteger, asText, fail, isList, type Value } from "../values.ts";
import { areEqual, type Functions } from "./call.ts";

function arithmetic(operate: (a: number, b: number) => number): Functions[string] {
  // Adding 0 turns -0 into 0.
  return ([a, b]) => asInteger(operate(asInteger(a), asInteger(b)) + 0);
}

function divisor(value: number): number {
  return value === 0 ? fail("it divides by zero") : value;
}

function comparison(holds: (order: number) => boolean): Functions[string] {
  return ([a, b]) =>
    holds(typeof a === "number" && typeof b === "number" ? a - b : asText(a).localeCompare(asText(b), "en"));
}

function extreme(pick: (a: number, b: number) => number): Functions[string] {
  return (args) => {
    const [first, ...rest] = isList(args[0]) ? args[0] : args;
    return rest.reduce<number>((best, each) => pick(best, asInteger(each)), asInteger(first));
  };
}

function toNumber(value: Value | undefined, pattern: RegExp, expected: string): number {
  if (typeof value === "number") return value;
  return pattern.test(asText(value).trim()) ? Number(value) : fail(`'${excerpt(asText(value))}' is not ${expected}`);
}

export function toBoolean(value: Value | undefined): boolean {
  if (typeof value === "number") return value !== 0;
  if (typeof value !== "string") return asBoolean(value);
  const word = value.trim().toLowerCase();
  return word === "true" || (word !== "false" && fail(`'${excerpt(value)}' is not true or false`));
}

export function toInteger(value: Value | undefined): number {
  return asInteger(Math.trunc(toNumber(value, /^[+-]?\d+$/, "a whole number")));
}

export const NUMBER_FUNCTIONS: Functions = {
  add: arithmetic((a, b) => a + b),
  bool: ([value]) => toBoolean(value),
  div: arithmetic((a, b) => Math.trunc(a / divisor(b))),
  equals: ([a, b], budget) => areEqual(a, b, budget),
  false: () => false,
  float: ([value]) => toNumber(value, /^[+-]?\d+(\.\d+)?$/, "a number"),
  greater: comparison((order) => order > 0),
  greaterOrEquals: comparison((order) => order >= 0),
  int: ([value]) => toInteger(value),
  less: comparison((order) => order < 0),
  lessOrEquals: comparison((order) => order <= 0),
  max: extreme(Math.max),
  min: extreme(Math.min),
  mod: arithmetic((a, b) => a % divisor(b)),
  mul: arithmetic((a, b) => a * b),
  not: ([value]) => !asBoolean(value),
  null: () => null,
  sub: arithmetic((a, b) => a - b),
  true: () => true,
};
