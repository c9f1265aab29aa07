import type { Budget } from "../budget.ts";
import { isList, isMembers, type Value } from "../values.ts";

/** No argument is a fault, but its members may be. */
export type PureFunction = (args: readonly Value[], budget: Budget) => Value;

export type Functions<Kind = PureFunction> = Readonly<Record<string, Kind>>;

/** The same for values that are equal, whatever the order of their keys. */
export function identityOf(value: Value | undefined, budget: Budget): string {
  const sorted = (_: string, each: Value): unknown =>
    isMembers(each) ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each;
  return JSON.stringify(budget.whole(value ?? null), sorted);
}

export function areEqual(a: Value | undefined, b: Value | undefined, budget: Budget): boolean {
  const areAlike = (isList(a) && isList(b)) || (isMembers(a) && isMembers(b));
  return areAlike ? identityOf(a, budget) === identityOf(b, budget) : a === b;
}

/** As .NET writes it. */
export function textOf(value: Value | undefined, budget: Budget): string {
  if (value === null || value === undefined) return "";
  if (typeof value === "boolean") return value ? "True" : "False";
  return typeof value === "object" ? JSON.stringify(budget.whole(value)) : String(value);
}
