/** Functions of text. */

import { excerpt } from "../../../model/names.ts";
import { parseJson } from "../../../text/json-text.ts";
import type { Budget } from "../budget.ts";
import { fromJson } from "../from-json.ts";
import { asInteger, asList, asText, fail, isList, used, type Value } from "../values.ts";
import { type Functions, textOf } from "./call.ts";
import { guid, uniqueString } from "./hashes.ts";

/** .NET's composite format: `{0}`, `{0,5}`, `{0:D3}`, `{0:000}`. */
function format([pattern, ...args]: readonly Value[], budget: Budget): string {
  const item = /\{\{|\}\}|\{(\d+)(?:,\s*(-?\d{1,4}))?(?::([^{}]*))?\}|[{}]/g;
  return asText(pattern).replace(item, (match, index?: string, width = "0", style?: string) => {
    if (index === undefined) return match.length === 2 ? match.slice(1) : fail("format() has a brace without its pair");
    const value = args[Number(index)];
    if (value === undefined) fail(`format() has no argument for {${index}}`);
    const plain = style && typeof value === "number" ? formatNumber(value, style) : textOf(value, budget);
    const text = typeof value === "object" ? plain.replaceAll('"', "'") : plain;
    budget.spendOnText(text.length + Math.abs(Number(width)));
    return text.padStart(Number(width)).padEnd(-Number(width));
  });
}

function formatNumber(value: number, style: string): string {
  const [, letter = "", digits = ""] = /^([dnx])(\d{0,2})$/i.exec(style) ?? [];
  if (letter === "" && !/^0+$/.test(style)) fail(`Busway does not know the number format '${excerpt(style)}'`);
  if (/n/i.test(letter)) return value.toLocaleString("en-US", { minimumFractionDigits: Math.min(+(digits || 2), 20) });
  const plain = Math.abs(asInteger(value)).toString(/x/i.test(letter) ? 16 : 10);
  const padded = plain.padStart(letter === "" ? style.length : Number(digits), "0");
  return (value < 0 ? "-" : "") + (letter === "X" ? padded.toUpperCase() : padded);
}

/** Templates often write this JSON with single quotes, which Azure takes. */
export function json(text: string): Value {
  const requoted = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|'([^']*)'/g, (match, inner?: string) =>
    inner === undefined ? match : JSON.stringify(inner),
  );
  const value = parseJson(requoted);
  return value === undefined ? fail("json() was given text that is not JSON") : fromJson(value);
}

function split([text, separators]: readonly Value[], budget: Budget): string[] {
  const marks = (isList(separators) ? separators : [separators]).map(asText).filter((mark) => mark !== "");
  budget.spendOnText(asText(text).length * marks.length);
  const escaped = marks.map((mark) => mark.replace(/[^\w]/g, "\\$&"));
  return marks.length === 0 ? [asText(text)] : asText(text).split(new RegExp(escaped.join("|")));
}

function joined(parts: readonly string[], separator: string, budget: Budget): string {
  budget.spendOnText(parts.reduce((sum, part) => sum + part.length + separator.length, 0));
  return parts.join(separator);
}

function substring([value, from = 0, count]: readonly Value[]): string {
  const [text, start] = [asText(value), asInteger(from)];
  const end = count === undefined ? text.length : start + asInteger(count);
  if (start < 0 || end < start || end > text.length) fail(`substring() reaches outside its ${text.length} characters`);
  return text.slice(start, end);
}

function uriWork(work: () => string): string {
  try {
    return work();
  } catch (error) {
    if (error instanceof URIError || error instanceof TypeError) fail("it was given a malformed address");
    throw error;
  }
}

const toBase64 = (value: Value | undefined): string => Buffer.from(asText(value)).toString("base64");
const fromBase64 = (value: Value | undefined): string => Buffer.from(asText(value), "base64").toString();
const lowered = (value: Value | undefined): string => asText(value).toLowerCase();
const percent = (sign: string): string => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`;

export const TEXT_FUNCTIONS: Functions = {
  base64: ([text]) => toBase64(text),
  base64ToJson: ([text]) => json(fromBase64(text)),
  base64ToString: ([text]) => fromBase64(text),
  dataUri: ([text]) => `data:text/plain;charset=utf-8;base64,${toBase64(text)}`,
  dataUriToString: ([uri]) => fromBase64(asText(uri).slice(asText(uri).indexOf(",") + 1)),
  endsWith: ([text, end]) => lowered(text).endsWith(lowered(end)),
  fail: ([message]) => fail(`the template says "${asText(message)}"`),
  format,
  guid: (args) => guid(args.map(asText)),
  join: ([items, separator], budget) =>
    joined(
      asList(items).map((item) => textOf(used(item), budget)),
      asText(separator),
      budget,
    ),
  json: ([text]) => json(asText(text)),
  padLeft: ([value, length, filler = " "], budget) => {
    budget.spendOnText(Math.max(0, asInteger(length)));
    return textOf(value, budget).padStart(asInteger(length), asText(filler));
  },
  replace: ([text, old, replacement], budget) =>
    joined(
      asText(text).split(asText(old) || fail("replace() cannot look for empty text")),
      asText(replacement),
      budget,
    ),
  split,
  startsWith: ([text, start]) => lowered(text).startsWith(lowered(start)),
  string: ([value], budget) => textOf(value, budget),
  substring,
  toLower: ([text]) => lowered(text),
  toUpper: ([text]) => asText(text).toUpperCase(),
  trim: ([text]) => asText(text).trim(),
  uniqueString: (args) => uniqueString(args.map(asText)),
  uri: ([base, relative]) => uriWork(() => new URL(asText(relative), asText(base)).href),
  uriComponent: ([text]) => uriWork(() => encodeURIComponent(asText(text)).replace(/[!'()*]/g, percent)),
  uriComponentToString: ([text]) => uriWork(() => decodeURIComponent(asText(text))),
};
