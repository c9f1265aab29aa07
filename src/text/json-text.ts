/** JSON as people write it: with comments, trailing commas, and numbers whose spelling matters. */

import { createScanner, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { RefusalError } from "../model/errors.ts";
import { excerpt } from "../model/names.ts";

const SYNTAX_PROBLEMS: Readonly<Record<string, string>> = {
  InvalidSymbol:
    "keys and text need straight double quotes, a number is digits, and true, false and null are in lower case",
  InvalidNumberFormat: "the number is malformed",
  PropertyNameExpected: "a key in double quotes was expected",
  ValueExpected: "a value was expected",
  ColonExpected: "a colon was expected",
  CommaExpected: "a comma is missing before it",
  CloseBraceExpected: "a } was expected",
  CloseBracketExpected: "a ] was expected",
  EndOfFileExpected: "nothing may follow the last }",
  UnexpectedEndOfComment: "the comment is not closed",
  UnexpectedEndOfString: "the text has no closing quote on its line",
  InvalidEscapeCharacter: "a backslash in text must be doubled",
};

export const FENCE_PROBLEM = "This is the fence of a Markdown code block. Remove the lines with ```.";

export interface JsonTree {
  /** As much as could be read, even if there is a fault. */
  readonly root: Node | undefined;
  readonly fault: { readonly offset: number; readonly problem: string } | null;
}

/** The parser goes on after an error, and would list one for each word of a long text that is not JSON at all. */
class ErrorList extends Array<ParseError> {
  override push(error: ParseError): number {
    if (this.length === 1000) throw new RangeError("Too many errors");
    return super.push(error);
  }
}

export function parseJsonTree(text: string): JsonTree {
  const errors = new ErrorList();
  let root: Node | undefined;
  try {
    const plain = withPlainSpaces(withoutEscapes(text));
    root = parseTree(plain, errors, { allowTrailingComma: true, allowEmptyContent: true });
    if (root !== undefined && errors.length === 0 && text.includes("\\")) restoreEscapes(text, root);
  } catch {
    if (errors.length === 0) return { root, fault: { offset: 0, problem: "Brackets are nested too deeply." } };
  }
  const [error] = errors;
  if (error === undefined) return { root, fault: null };
  if (text.startsWith("```", error.offset)) return { root, fault: { offset: error.offset, problem: FENCE_PROBLEM } };
  // A long run of text could be a key, and errors are logged.
  const token = JSON.stringify(text.slice(error.offset, error.offset + Math.min(error.length, 16)));
  const problem = SYNTAX_PROBLEMS[printParseErrorCode(error.error)] ?? "it holds a character that JSON forbids";
  const where = error.length === 0 ? "the end of the file" : token;
  return { root, fault: { offset: error.offset, problem: `This is not valid JSON at ${where}: ${problem}.` } };
}

const UNDERSCORE = 0x5f;

/** At the same offsets. The parser spends a hundred bytes on each escape, and a body that is JSON may have millions. */
function withoutEscapes(text: string): string {
  if (!text.includes("\\")) return text;
  // `replace` would be no cheaper: it lists all matches first.
  const units = Buffer.from(text, "utf16le");
  const escapes = /\\(?:["\\/bfnrt]|u(?=[\da-fA-F]{4}))/g;
  while (escapes.test(text)) units[2 * escapes.lastIndex - 4] = units[2 * escapes.lastIndex - 2] = UNDERSCORE;
  return units.toString("utf16le");
}

function restoreEscapes(text: string, node: Node): void {
  if (node.type === "string") Object.assign(node, { value: JSON.parse(sourceOf(text, node)) });
  for (const child of node.children ?? []) restoreEscapes(text, child);
}

/** Text pasted from a web page is often indented with no-break spaces. Those within quotes are meant, and stay. */
function withPlainSpaces(text: string): string {
  if (!text.includes("\u00a0")) return text;
  return text.replace(/"[^"\n]*"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)|\u00a0/g, (match) =>
    match === "\u00a0" ? " " : match,
  );
}

/** At the same offsets, with a space for each line break or tab that stands between quotes. */
export function withTextOnOneLine(text: string): string {
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, (match) =>
    match.startsWith('"') ? match.replace(/[\n\t]/g, " ") : match,
  );
}

export function sourceOf(text: string, { offset, length }: Node): string {
  return text.slice(offset, offset + length);
}

/** A number that a JavaScript number would not give back as it was written: `5.0`, or `9007199254740993`. */
export class JsonNumber {
  constructor(readonly source: string) {}
}

/** A string, number or boolean as text, since people quote and unquote them freely. Null for anything else. */
export function scalarText(value: unknown): string | null {
  if (value instanceof JsonNumber) return value.source;
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean" ? String(value) : null;
}

export function isJsonNumber(value: unknown): value is number | JsonNumber {
  return typeof value === "number" || value instanceof JsonNumber;
}

export function isJsonObject(value: unknown): value is Readonly<Record<string, unknown>> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isJsonNumber(value);
}

/** Nothing that we read nests half as deep. */
const MAX_DEPTH = 100;

/** What `JSON.parse` would give, but for `JsonNumber`s. A key with two different values is refused. */
export function jsonValueOf(text: string, node: Node, depth = 0): unknown {
  if (depth > MAX_DEPTH) throw new RefusalError("badArgument", "Brackets are nested too deeply.");
  if (node.type === "array") return (node.children ?? []).map((item) => jsonValueOf(text, item, depth + 1));
  if (node.type === "number") {
    const source = sourceOf(text, node);
    return String(node.value) === source ? node.value : new JsonNumber(source);
  }
  if (node.type !== "object") return node.value;
  const members = new Map<string, Node>();
  for (const [key, value] of membersOf(node)) {
    const earlier = members.get(key);
    if (earlier !== undefined && sourceOf(text, earlier) !== sourceOf(text, value)) {
      throw new RefusalError("badArgument", `'${excerpt(key)}' is given twice. Keep one.`);
    }
    members.set(key, value);
  }
  return Object.fromEntries([...members].map(([key, value]) => [key, jsonValueOf(text, value, depth + 1)]));
}

export function membersOf(object: Node): Array<readonly [key: string, value: Node]> {
  const members: Array<readonly [string, Node]> = [];
  for (const { children: [key, value] = [] } of object.children ?? [])
    if (key && value) members.push([key.value, value]);
  return members;
}

/** A value takes a hundred times more memory in the tree than it can take in the text. */
const MAX_VALUES = 2_000_000;

/** Counts those of the punctuation `marks` that stand outside text and comments, which costs far less than parsing. */
export function holdsMarks(text: string, marks: string, least: number): boolean {
  if (text.length < least) return false;
  const scanner = createScanner(withoutEscapes(text), true);
  for (let count = 0; count < least; ) {
    if (scanner.getPosition() >= text.length) return false;
    scanner.scan();
    if (marks.includes(text[scanner.getTokenOffset()] ?? " ")) count++;
  }
  return true;
}

/** Undefined if it is not JSON. The reason is not given, because it would quote text that may hold a key. */
export function parseJson(text: string): unknown {
  if (holdsMarks(text, ",", MAX_VALUES)) {
    throw new RefusalError("badArgument", `The request holds over ${MAX_VALUES} values. Send it in parts.`);
  }
  const { root, fault } = parseJsonTree(text);
  return root === undefined || fault !== null ? undefined : jsonValueOf(text, root);
}
