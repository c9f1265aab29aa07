import type { PropertyValue } from "../model/properties.ts";

/** Offsets into the source text; `end` is exclusive. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export const COMPARISONS = ["=", "<>", "!=", "<", "<=", ">", ">="] as const;
export type Comparison = (typeof COMPARISONS)[number];
export type Arithmetic = "+" | "-" | "*" | "/" | "%";
export type Sign = "+" | "-";

export interface Property extends Span {
  readonly kind: "property";
  readonly scope: "sys" | "user";
  readonly name: string;
}

/** `property(x)` or `p(x)`. */
export interface Lookup extends Span {
  readonly kind: "lookup";
  readonly name: Expression;
}

export type Reference = Property | Lookup;

/** Something with a value. Parameters are bound by the parser, and so are constants here. */
export type Expression =
  | Reference
  | (Span &
      (
        | { readonly kind: "constant"; readonly value: PropertyValue }
        | { readonly kind: "newid" }
        | { readonly kind: "signed"; readonly sign: Sign; readonly operand: Expression }
        | {
            readonly kind: "arithmetic";
            readonly operator: Arithmetic;
            readonly left: Expression;
            readonly right: Expression;
          }
      ));

export interface Like extends Span {
  readonly kind: "like";
  readonly negated: boolean;
  readonly operand: Expression;
  readonly pattern: Expression;
  readonly escapeWith: Expression | null;
}

/** Something that is true, false or unknown. */
export type Condition =
  | Like
  | (Span &
      (
        | { readonly kind: "and" | "or"; readonly conditions: readonly Condition[] }
        | { readonly kind: "not"; readonly condition: Condition }
        | { readonly kind: "exists"; readonly operand: Reference }
        | { readonly kind: "isNull"; readonly negated: boolean; readonly operand: Reference }
        | {
            readonly kind: "compare";
            readonly operator: Comparison;
            readonly left: Expression;
            readonly right: Expression;
          }
        | {
            readonly kind: "in";
            readonly negated: boolean;
            readonly operand: Expression;
            readonly choices: readonly Expression[];
          }
      ));

export type Step =
  | { readonly kind: "set"; readonly target: Property; readonly value: Expression }
  | { readonly kind: "remove"; readonly target: Property };

export type Node = Condition | Expression;

const EXPRESSION_KINDS: ReadonlySet<Node["kind"]> = new Set<Expression["kind"]>([
  "property",
  "lookup",
  "constant",
  "newid",
  "signed",
  "arithmetic",
]);

export function isExpression(node: Node): node is Expression {
  return EXPRESSION_KINDS.has(node.kind);
}

export function childrenOf(node: Node): readonly Node[] {
  switch (node.kind) {
    case "property":
    case "constant":
    case "newid":
      return [];
    case "lookup":
      return [node.name];
    case "signed":
    case "exists":
    case "isNull":
      return [node.operand];
    case "arithmetic":
    case "compare":
      return [node.left, node.right];
    case "and":
    case "or":
      return node.conditions;
    case "not":
      return [node.condition];
    case "in":
      return [node.operand, ...node.choices];
    case "like":
      return node.escapeWith === null ? [node.operand, node.pattern] : [node.operand, node.pattern, node.escapeWith];
  }
}

/** Whether the result is the same for every message. */
export function isConstant(node: Node): boolean {
  if (node.kind === "property" || node.kind === "lookup" || node.kind === "newid") return false;
  return childrenOf(node).every(isConstant);
}
