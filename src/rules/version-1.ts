/** What a rule's text can ask that a broker of version 1 fails on, whatever the message. */

import { nameKey, type RuleDefinition, type RuleValues, type SqlExpression } from "../model/definitions.ts";
import { excerpt } from "../model/names.ts";
import type { PropertyValue } from "../model/properties.ts";
import { parseAction, parseFilter } from "./parser.ts";
import {
  type Condition,
  childrenOf,
  type Expression,
  isExpression,
  type Like,
  type Node,
  type Step,
} from "./syntax.ts";

/** "any" depends on the message. */
type Type = Exclude<PropertyValue["type"], "integer" | "double" | "opaque"> | "number" | "any";

const TEXT_FIELDS =
  "MessageId CorrelationId To ReplyTo Label SessionId ReplyToSessionId ContentType PartitionKey ViaPartitionKey";

/** All that it has. */
const SYSTEM_PROPERTIES: ReadonlyMap<string, Type> = new Map(
  Object.entries({
    string: TEXT_FIELDS,
    duration: "TimeToLive",
    dateTime: "ScheduledEnqueueTimeUtc EnqueuedTimeUtc ExpiresAtUtc",
    number: "SequenceNumber DeliveryCount Size",
  }).flatMap(([type, names]) => names.split(" ").map((name) => [nameKey(name), type as Type] as const)),
);
const WITHOUT_TEXT: readonly Type[] = ["boolean", "dateTime", "duration"];
const HYPHENATED_GUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** Names the first such thing in a rule that has passed `checkRule`, or gives null. */
export function newInRule({ filter, action }: Pick<RuleDefinition, "filter" | "action">): string | null {
  const findings = new Findings();
  if (filter.kind === "correlation") findings.inValues(filter.properties);
  if (filter.kind === "sql") findings.inFilter(filter);
  if (action !== null && action.expression.trim() !== "") findings.inAction(action);
  return findings.first;
}

class Findings {
  first: string | null = null;

  inValues(values: RuleValues): void {
    for (const [name, { type, value }] of values) {
      if (type === "guid" && !HYPHENATED_GUID.test(value)) this.note(`this spelling of the GUID '${excerpt(name)}'`);
    }
  }

  inFilter({ expression, parameters }: SqlExpression): void {
    this.inValues(parameters);
    this.inCondition(parseFilter({ part: "filter", text: expression, origin: "new" }, parameters));
  }

  inAction({ expression, parameters }: SqlExpression): void {
    this.inValues(parameters);
    for (const step of parseAction({ part: "action", text: expression, origin: "new" }, parameters)) this.inStep(step);
  }

  private inStep(step: Step): void {
    const { scope, name } = step.target;
    if (step.kind === "remove" && scope === "sys") this.note(`REMOVE sys.${excerpt(name)}`);
    const target = this.typeOf(step.target);
    if (step.kind === "remove") return;
    const { value } = step;
    const given = this.typeOf(value);
    const text = textOfConstant(value);
    if (target === "dateTime") this.note(`SET sys.${name}`);
    if (target === "string" && WITHOUT_TEXT.includes(given)) this.note(`setting sys.${name} to a ${given}`);
    if (target === "duration" && (given === "null" || text !== (text?.trim() ?? null))) {
      this.note(`setting sys.${name} to NULL or to text with spaces`);
    }
  }

  private inCondition(node: Condition): void {
    const [first, ...others] = childrenOf(node).map((child) => this.inNode(child));
    if (node.kind === "like") this.inLike(node, first);
    if (node.kind !== "compare" && node.kind !== "in") return;
    if ((first === "guid" && others.includes("string")) || (first === "string" && others.includes("guid"))) {
      this.note("comparing a GUID with text");
    }
  }

  private inLike({ pattern, escapeWith }: Like, operand: Type | undefined): void {
    if (operand !== "string" && operand !== "null" && operand !== "any") this.note(`LIKE on a ${operand}`);
    const escapeText = escapeWith === null ? null : textOfConstant(escapeWith);
    if (escapeText === null) return;
    if ([...escapeText].length !== 1) this.note("an ESCAPE that is not one character");
    const characters = [...(textOfConstant(pattern) ?? "")];
    const trailingEscapes = characters.length - 1 - characters.findLastIndex((character) => character !== escapeText);
    if (trailingEscapes % 2 === 1) this.note("a LIKE pattern that ends with its escape character");
  }

  private inNode(node: Node): Type {
    if (isExpression(node)) return this.typeOf(node);
    this.inCondition(node);
    return "boolean";
  }

  private typeOf(node: Expression): Type {
    const [left = "any", right = "any"] = childrenOf(node).map((child) => this.inNode(child));
    switch (node.kind) {
      case "constant": {
        const { type } = node.value;
        return type === "integer" || type === "double" ? "number" : type === "opaque" ? "any" : type;
      }
      case "property": {
        if (node.name === "") this.note("a property with an empty name");
        const type = node.scope === "sys" ? SYSTEM_PROPERTIES.get(nameKey(node.name)) : "any";
        if (type === undefined) this.note(`sys.${excerpt(node.name)}`);
        return type ?? "any";
      }
      case "lookup":
        return "any";
      case "newid":
        return "guid";
      case "signed":
        return left;
      case "arithmetic":
        return node.operator === "+" ? this.typeOfSum(left, right) : typeOfArithmetic(left, right);
    }
  }

  private typeOfSum(left: Type, right: Type): Type {
    const types = [left, right];
    // A sum with one of these is text or nothing.
    const isText = right === "dateTime" || types.some((type) => ["string", "boolean", "guid"].includes(type));
    if (!isText || types.includes("null")) return typeOfArithmetic(left, right);
    const textless = types.find((type) => WITHOUT_TEXT.includes(type));
    if (textless !== undefined) this.note(`joining a ${textless} to text`);
    return "string";
  }

  private note(finding: string): void {
    this.first ??= finding;
  }
}

function typeOfArithmetic(left: Type, right: Type): Type {
  const types = [left, right];
  if (types.includes("any")) return "any";
  if (types.includes("null")) return "null";
  if (left === "dateTime" && right === "dateTime") return "duration";
  return left;
}

function textOfConstant(node: Expression): string | null {
  return node.kind === "constant" && node.value.type === "string" ? node.value.value : null;
}
