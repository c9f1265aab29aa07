/** What an ARM template's expressions work on. */

import { RefusalError } from "../../model/errors.ts";

/**
 * A fault is also a value: an object or a list holds it in the place of a member that could not be evaluated, and it is
 * thrown only when that member is used. So a template may do anything with what we do not need.
 */
export type Value = string | number | boolean | null | TemplateError | readonly Value[] | Members;

export interface Members {
  readonly [key: string]: Value;
}

export class TemplateError extends RefusalError {
  constructor(
    problem: string,
    /** The innermost expression that failed, once that is known. */
    readonly expression: string | null = null,
    /** The declaration of the resource that needed it. */
    readonly source: object | null = null,
  ) {
    super("badArgument", problem);
  }
}

export function fail(problem: string): never {
  throw new TemplateError(problem);
}

export function isList(value: unknown): value is readonly Value[] {
  return Array.isArray(value);
}

export function isMembers(value: unknown): value is Members {
  return typeof value === "object" && value !== null && !isList(value) && !(value instanceof TemplateError);
}

export function used<Held extends Value | undefined>(value: Held): Exclude<Held, TemplateError> {
  if (value instanceof TemplateError) throw value;
  return value as Exclude<Held, TemplateError>;
}

/** So that a loop does not search a large object in each turn. */
const keysByLowerCase = new WeakMap<Members, ReadonlyMap<string, string>>();

/** Keys match without case, everywhere in a template. */
export function memberOf(holder: Value | undefined, key: string): Value | undefined {
  if (!isMembers(holder)) return undefined;
  if (Object.hasOwn(holder, key)) return holder[key];
  const keys = keysByLowerCase.get(holder) ?? new Map(Object.keys(holder).map((each) => [each.toLowerCase(), each]));
  keysByLowerCase.set(holder, keys);
  const written = keys.get(key.toLowerCase());
  return written === undefined ? undefined : holder[written];
}

export function kindOf(value: Value | undefined): string {
  if (value === undefined) return "nothing";
  if (value === null || typeof value === "boolean") return String(value);
  if (typeof value === "object") return isList(value) ? "a list" : "an object";
  return typeof value === "string" ? "text" : "a number";
}

export function asText(value: Value | undefined): string {
  return typeof value === "string" ? value : mismatch("text", value);
}

export function asInteger(value: Value | undefined): number {
  return Number.isSafeInteger(value) ? (value as number) : mismatch("a whole number of up to 53 bits", value);
}

export function asBoolean(value: Value | undefined): boolean {
  return typeof value === "boolean" ? value : mismatch("true or false", value);
}

export function asList(value: Value | undefined): readonly Value[] {
  return isList(value) ? value : mismatch("a list", value);
}

export function asMembers(value: Value | undefined): Members {
  return isMembers(value) ? value : mismatch("an object", value);
}

function mismatch(expected: string, value: Value | undefined): never {
  fail(`it needs ${expected}, and got ${kindOf(used(value))}`);
}
