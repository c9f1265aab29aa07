/** Functions of lists and objects, and those that take text as well. */

import { excerpt } from "../../../model/names.ts";
import type { Budget } from "../budget.ts";
import {
  asInteger,
  asList,
  asMembers,
  asText,
  fail,
  isList,
  isMembers,
  kindOf,
  type Members,
  memberOf,
  used,
  type Value,
} from "../values.ts";
import { areEqual, type Functions, identityOf, textOf } from "./call.ts";

function find(holder: Value | undefined, key: Value | undefined): Value | undefined {
  return isList(holder) ? holder[asInteger(key)] : memberOf(asMembers(holder), asText(key));
}

/** What `.name` and `[index]` give. */
export function access(holder: Value, key: Value): Value {
  const shown = typeof key === "string" ? `property '${excerpt(key)}'` : `item ${key}`;
  const found = isList(holder) || isMembers(holder) ? find(holder, key) : undefined;
  return found === undefined ? fail(`${kindOf(holder)} has no ${shown}`) : used(found);
}

function tryGet([holder = null, key, ...rest]: readonly Value[]): Value {
  const found = (isList(holder) && typeof key === "number") || isMembers(holder) ? find(holder, key) : undefined;
  return found === undefined || found === null ? null : rest.reduce(access, used(found));
}

function sequence(value: Value | undefined): string | readonly Value[] {
  return typeof value === "string" ? value : asList(value);
}

function sizeOf(value: Value | undefined): number {
  return value === null ? 0 : isMembers(value) ? Object.keys(value).length : sequence(value).length;
}

function distinct(items: readonly Value[], budget: Budget): Value[] {
  return [...new Map(items.map((item) => [identityOf(item, budget), item])).values()];
}

/** A later key replaces an earlier one that differs only in case. */
function merge(objects: readonly Value[], budget: Budget, isDeep: boolean): Members {
  const merged = new Map<string, readonly [string, Value]>();
  for (const object of objects) {
    budget.spendOn(object);
    for (const [key, value] of Object.entries(asMembers(object))) {
      const [written, earlier] = merged.get(key.toLowerCase()) ?? [key, null];
      const isNested = isDeep && isMembers(earlier) && isMembers(value);
      const kept = isNested ? budget.nested(() => merge([earlier, value], budget, true)) : value;
      merged.set(key.toLowerCase(), [written, kept]);
    }
  }
  return Object.fromEntries(merged.values());
}

function intersection([first, ...others]: readonly Value[], budget: Budget): Value {
  if (isList(first)) {
    const sets = others.map((other) => new Set(asList(other).map((item) => identityOf(item, budget))));
    return distinct(first, budget).filter((item) => sets.every((set) => set.has(identityOf(item, budget))));
  }
  const isShared = ([key, value]: [string, Value]): boolean =>
    others.every((other) => {
      budget.spendOn(other);
      return areEqual(used(value), used(find(other, key)), budget);
    });
  return Object.fromEntries(Object.entries(asMembers(first)).filter(isShared));
}

function flatten(lists: readonly Value[], budget: Budget): Value[] {
  for (const list of lists) budget.spend(asList(list).length);
  return lists.flatMap(asList);
}

function position(method: "indexOf" | "lastIndexOf"): Functions[string] {
  return ([holder, sought], budget) =>
    typeof holder === "string"
      ? holder.toLowerCase()[method](asText(sought).toLowerCase())
      : asList(holder)
          .map((item) => areEqual(used(item), sought, budget))
          [method](true);
}

function end(index: 0 | -1): Functions[string] {
  return ([value]) => sequence(value).at(index) ?? (typeof value === "string" ? "" : null);
}

function sortedKeys(value: Value | undefined): string[] {
  return Object.keys(asMembers(value)).sort((a, b) => a.localeCompare(b, "en"));
}

export const COLLECTION_FUNCTIONS: Functions = {
  array: ([value = null]) => (isList(value) ? value : [value]),
  concat: (args, budget) => (isList(args[0]) ? flatten(args, budget) : args.map((arg) => textOf(arg, budget)).join("")),
  contains: ([holder, sought], budget) => {
    if (typeof holder === "string") return holder.includes(textOf(sought, budget));
    if (isMembers(holder)) return memberOf(holder, textOf(sought, budget)) !== undefined;
    return asList(holder).some((item) => areEqual(used(item), sought, budget));
  },
  distinct: ([list], budget) => distinct(asList(list), budget),
  empty: ([value]) => sizeOf(value) === 0,
  first: end(0),
  flatten: ([lists], budget) => flatten(asList(lists), budget),
  indexFromEnd: ([list, index]) => access(asList(list), asList(list).length - asInteger(index)),
  indexOf: position("indexOf"),
  intersection,
  items: ([object]) => sortedKeys(object).map((key) => ({ key, value: memberOf(object, key) ?? null })),
  last: end(-1),
  lastIndexOf: position("lastIndexOf"),
  length: ([value]) => sizeOf(value),
  objectKeys: ([object]) => sortedKeys(object),
  range: ([start, count], budget) => {
    if (asInteger(count) < 0) fail("range() cannot count below 0");
    budget.spend(asInteger(count));
    return Array.from({ length: asInteger(count) }, (_, index) => asInteger(start) + index);
  },
  shallowMerge: ([objects], budget) => merge(asList(objects), budget, false),
  skip: ([value, count]) => sequence(value).slice(Math.max(0, asInteger(count))),
  take: ([value, count]) => sequence(value).slice(0, Math.max(0, asInteger(count))),
  tryGet,
  tryIndexFromEnd: ([list, index, ...rest]) =>
    isList(list) ? tryGet([list, list.length - asInteger(index), ...rest]) : null,
  union: (args, budget) => {
    const given = args.filter((arg) => arg !== null);
    return isList(given[0]) ? distinct(flatten(given, budget), budget) : merge(given, budget, true);
  },
};
