import type { RuleValue } from "../model/definitions.ts";
import { END_OF_TIME_MS, FOREVER_MS, LIMITS } from "../model/limits.ts";
import type { PropertyValue } from "../model/properties.ts";
import { InvalidRuleError } from "./errors.ts";

/** What an expression yields. `undefined` is SQL's unknown: a missing property, or anything computed from one. */
export type Value = PropertyValue | undefined;
export type KnownValue = Exclude<PropertyValue, { type: "null" }>;

/** What a condition yields. `undefined` is unknown. */
export type Truth = boolean | undefined;

export const NULL: PropertyValue = { type: "null" };

/** No property can be longer, so no rule has use for a longer string. */
export const MAX_STRING_LENGTH = LIMITS.propertyBytes;

/** The first millisecond of the year 1, where .NET's times begin. */
const START_OF_TIME_MS = -62_135_596_800_000;

const GUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const TIME_SPAN = /^(-)?(?:(\d{1,8})\.)?([01]?\d|2[0-3]):([0-5]?\d)(?::([0-5]?\d(?:\.\d{1,7})?))?$/;
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d{1,7})?)?)(Z|[+-]\d\d:\d\d)?)?$/;

export function isKnown(value: Value): value is KnownValue {
  return value !== undefined && value.type !== "null";
}

export function textValue(text: string | null): PropertyValue {
  return text === null ? NULL : { type: "string", value: text };
}

export function fitsInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

export function fitsTime(type: "dateTime" | "duration", valueMs: number): boolean {
  if (type === "duration") return Math.abs(valueMs) <= FOREVER_MS;
  return valueMs >= START_OF_TIME_MS && valueMs <= END_OF_TIME_MS;
}

/** A parameter, or a value in a correlation filter. */
export function fromRuleValue(name: string, given: RuleValue): KnownValue {
  const value = readRuleValue(given);
  if (value === null) throw new InvalidRuleError(`The value of '${name}' is not a valid ${given.type}.`);
  if (value.type === "string" && value.value.length > MAX_STRING_LENGTH) {
    throw new InvalidRuleError(`The value of '${name}' is longer than ${MAX_STRING_LENGTH} characters.`);
  }
  return value;
}

function readRuleValue(given: RuleValue): KnownValue | null {
  switch (given.type) {
    case "string":
      return { type: "string", value: given.value };
    case "boolean":
      return given;
    case "guid":
      return parseGuid(given.value);
    case "int":
      return Number.isSafeInteger(given.value) ? { type: "integer", value: BigInt(given.value) } : null;
    case "long": {
      const value = /^[+-]?\d{1,19}$/.test(given.value) ? BigInt(given.value) : null;
      return value !== null && fitsInt64(value) ? { type: "integer", value } : null;
    }
    case "double":
      // Rules are stored as JSON, which has no infinity and no NaN.
      return Number.isFinite(given.value) ? { type: "double", value: given.value } : null;
    case "dateTime":
    case "duration":
      return timeValue(given.type, given.value);
  }
}

/** The value as text, for the types whose text is beyond dispute. */
export function textOf(value: PropertyValue): string | null {
  const hasText =
    value.type === "string" || value.type === "guid" || value.type === "integer" || value.type === "double";
  return hasText ? String(value.value) : null;
}

/** The conversion that SET makes to the type of the property that it overwrites. Without one, the value is unchanged. */
export function convert(value: PropertyValue, type: PropertyValue["type"]): PropertyValue {
  if (value.type === "integer" && type === "double") return { type, value: Number(value.value) };
  if (value.type === "guid" && type === "string") return { type, value: value.value };
  if (value.type !== "string") return value;
  if (type === "guid") return parseGuid(value.value) ?? value;
  if (type === "dateTime") return parseDateTime(value.value) ?? value;
  if (type === "duration") return parseTimeSpan(value.value) ?? value;
  return value;
}

function timeValue(type: "dateTime" | "duration", valueMs: number): KnownValue | null {
  return fitsTime(type, valueMs) ? { type, value: valueMs } : null;
}

function parseGuid(text: string): KnownValue | null {
  return GUID.test(text) ? { type: "guid", value: text.toLowerCase() } : null;
}

/** Without an offset the time is UTC, so that every node reads it alike. */
function parseDateTime(text: string): KnownValue | null {
  const [, date, time = "00:00", offset = "Z"] = ISO_TIME.exec(text) ?? [];
  return date === undefined ? null : timeValue("dateTime", Date.parse(`${date}T${time}${offset}`));
}

/** .NET's `[-][days.]hours:minutes[:seconds]`. */
function parseTimeSpan(text: string): KnownValue | null {
  const [whole, minus, days = 0, hours, minutes, seconds = 0] = TIME_SPAN.exec(text) ?? [];
  if (whole === undefined) return null;
  const totalSeconds = ((Number(days) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds);
  return timeValue("duration", Math.round(totalSeconds * (minus ? -1000 : 1000)));
}
