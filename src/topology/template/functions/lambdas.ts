/** Functions that take a `lambda()`. */

import { asBoolean, asList, asMembers, asText, fail, used, type Value } from "../values.ts";
import type { Functions } from "./call.ts";

/** It gives a fault rather than throw it. */
export type Lambda = (...args: Value[]) => Value;

/** `lambdas` and `values` are the arguments after the first, each kind in its order. */
export type LambdaFunction = (subject: Value, lambdas: readonly [Lambda, ...Lambda[]], values: Value[]) => Value;

export const LAMBDA_FUNCTIONS: Functions<LambdaFunction> = {
  filter: (list, [keeps]) => asList(list).filter((item, index) => asBoolean(keeps(item, index))),
  groupBy: (list, [keyOf]) => {
    const groups = new Map<string, Value[]>();
    for (const item of asList(list)) {
      const key = asText(keyOf(item));
      if (!groups.get(key)?.push(item)) groups.set(key, [item]);
    }
    return Object.fromEntries(groups);
  },
  map: (list, [change]) => asList(list).map((item, index) => change(item, index)),
  mapValues: (object, [change]) =>
    Object.fromEntries(Object.entries(asMembers(object)).map(([key, value]) => [key, change(value)])),
  reduce: (list, [combine], [initial = null]) =>
    asList(list).reduce<Value>((sum, item, index) => used(combine(sum, item, index)), initial),
  sort: (list, [precedes]) => asList(list).toSorted((a, b) => (asBoolean(precedes(a, b)) ? -1 : 1)),
  toObject: (list, [keyOf, change = (item) => item]) => {
    const object = Object.fromEntries(asList(list).map((item) => [asText(keyOf(item)), change(item)]));
    return Object.keys(object).length === asList(list).length ? object : fail("toObject() made the same key twice");
  },
};
