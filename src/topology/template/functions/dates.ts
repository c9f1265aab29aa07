/** Functions of dates, which are text in UTC. */

import { excerpt } from "../../../model/names.ts";
import { asInteger, asText, fail, type Value } from "../values.ts";
import type { Functions } from "./call.ts";

export const COMPACT = "yyyyMMddTHHmmssZ";
const ISO = "yyyy-MM-ddTHH:mm:ssZ";

const NAMED: Functions<string> = {
  u: "yyyy-MM-dd HH:mm:ssZ",
  s: "yyyy-MM-ddTHH:mm:ss",
  d: "MM/dd/yyyy",
  o: "yyyy-MM-ddTHH:mm:ss.fff0000Z",
  O: "yyyy-MM-ddTHH:mm:ss.fff0000Z",
};

/** Where each field is in what `toISOString` gives. */
const STARTS: Functions<number> = { yyyy: 0, yy: 2, MM: 5, dd: 8, HH: 11, mm: 14, ss: 17, fff: 20 };

const DATE = /^(\d{4})-?(\d\d)-?(\d\d)(?:([T ])(\d\d):?(\d\d):?(\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)?)?$/;
const DURATION =
  /^(-?)P(?=.)(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?=.)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$/;

/** `pattern` is .NET's. */
export function formatDate(atMs: number, pattern: string): string {
  const year = new Date(atMs).getUTCFullYear();
  if (!(year >= 1 && year <= 9999)) fail("the date is not in the years 1 to 9999");
  const iso = new Date(atMs).toISOString();
  return (pattern.length === 1 ? (NAMED[pattern] ?? "y") : pattern).replace(/([yMdHhmsftz])\1*/g, (field) => {
    const start = STARTS[field] ?? fail(`Busway does not know the date format '${excerpt(pattern)}'`);
    return iso.slice(start, start + field.length);
  });
}

function parseDate(text: string): number {
  const [, year, month, day, , hour = "00", minute = "00", second = "00", fraction = "", zone = "Z"] =
    DATE.exec(text) ?? [];
  const atMs = year ? Date.parse(`${year}-${month}-${day}T${hour}:${minute}:${second}${fraction}${zone}`) : Number.NaN;
  return Number.isNaN(atMs) ? fail(`'${excerpt(text)}' is not a date such as 2030-01-31T12:00:00Z`) : atMs;
}

/** A day that the month lacks becomes its last, as in .NET. */
function addMonths(atMs: number, months: number): number {
  const date = new Date(atMs);
  const day = date.getUTCDate();
  date.setUTCMonth(date.getUTCMonth() + months);
  return date.getUTCDate() === day ? date.getTime() : date.setUTCDate(0);
}

/** With no format, the result is written as its base is. */
function dateTimeAdd([base, duration, pattern]: readonly Value[]): string {
  const [text, span] = [asText(base), asText(duration)];
  const [, minus, ...parts] = DURATION.exec(span) ?? fail(`'${excerpt(span)}' is not a duration such as P1DT2H`);
  const [years = 0, months = 0, weeks = 0, days = 0, hours = 0, minutes = 0, seconds = 0] = parts.map(
    (part) => Number(part ?? 0) * (minus ? -1 : 1),
  );
  const restMs = ((((weeks * 7 + days) * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000;
  const own = text.includes(" ") ? "u" : /^\d{8}/.test(text) ? COMPACT : ISO;
  return formatDate(addMonths(parseDate(text), years * 12 + months) + restMs, asText(pattern ?? own));
}

export const DATE_FUNCTIONS: Functions = {
  dateTimeAdd,
  dateTimeFromEpoch: ([seconds]) => formatDate(asInteger(seconds) * 1000, ISO),
  dateTimeToEpoch: ([text]) => Math.floor(parseDate(asText(text)) / 1000),
};
