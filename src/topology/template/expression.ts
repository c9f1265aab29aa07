/** The syntax of what stands between a template's square brackets. */

import { excerpt } from "../../model/names.ts";
import { fail } from "./values.ts";

export type Expression =
  | { readonly kind: "literal"; readonly value: string | number }
  | { readonly kind: "call"; readonly name: string; readonly args: readonly Expression[] }
  | { readonly kind: "member"; readonly of: Expression; readonly key: Expression };

const MAX_NESTING = 200;
const NAME = /[\p{L}_$][\p{L}\d_$]*/uy;
const FUNCTION_NAME = /[\p{L}_$][\p{L}\d_$.]*/uy;
const NUMBER = /-?\d+(\.\d+)?/y;
const SPACE = /\s*/y;

/** Text in brackets is an expression, unless a second bracket at its start escapes the first. */
export function parseText(text: string): Expression {
  if (!text.startsWith("[") || !text.endsWith("]")) return { kind: "literal", value: text };
  if (text.startsWith("[[")) return { kind: "literal", value: text.slice(1) };
  return new Parser(text.slice(1, -1)).whole();
}

class Parser {
  private at = 0;

  constructor(private readonly text: string) {}

  whole(): Expression {
    const expression = this.expression(0);
    this.match(SPACE);
    return this.at === this.text.length ? expression : this.expected("its end");
  }

  private expression(depth: number): Expression {
    if (depth > MAX_NESTING) fail(`it nests over ${MAX_NESTING} levels deep`);
    let expression = this.operand(depth);
    for (;;) {
      if (this.take(".")) {
        const value = this.match(NAME) ?? this.expected("a property's name");
        expression = { kind: "member", of: expression, key: { kind: "literal", value } };
      } else if (this.take("[")) {
        expression = { kind: "member", of: expression, key: this.expression(depth + 1) };
        if (!this.take("]")) this.expected("]");
      } else return expression;
    }
  }

  private operand(depth: number): Expression {
    if (this.take("'")) return { kind: "literal", value: this.quoted() };
    const number = this.match(NUMBER);
    if (number !== undefined) return { kind: "literal", value: Number(number) };
    const name = this.match(FUNCTION_NAME) ?? this.expected("a function, a number or text in single quotes");
    if (!this.take("(")) this.expected("(");
    const args: Expression[] = [];
    while (!this.take(")")) {
      if (args.length > 0 && !this.take(",")) this.expected("a comma or )");
      args.push(this.expression(depth + 1));
    }
    return { kind: "call", name, args };
  }

  private quoted(): string {
    let end = this.text.indexOf("'", this.at);
    while (end !== -1 && this.text[end + 1] === "'") end = this.text.indexOf("'", end + 2);
    if (end === -1) fail("a single quote is not closed");
    const value = this.text.slice(this.at, end).replaceAll("''", "'");
    this.at = end + 1;
    return value;
  }

  private take(sign: string): boolean {
    this.match(SPACE);
    const isThere = this.text[this.at] === sign;
    if (isThere) this.at++;
    return isThere;
  }

  private match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text)?.[0];
    this.at += found?.length ?? 0;
    return found;
  }

  private expected(what: string): never {
    const rest = this.text.slice(this.at);
    fail(`${what} was expected ${rest === "" ? "at its end" : `before "${excerpt(rest)}"`}`);
  }
}
