import type { Filter, SqlFilter } from "../model/definitions.ts";
import { compileCondition, type Evaluator } from "./compiler.ts";
import { factsOf, requiredFacts } from "./correlation.ts";
import { EvaluationFailure, type Origin, type Source } from "./errors.ts";
import { MessageView, type RuleSubject } from "./message-view.ts";
import { parseFilter } from "./parser.ts";
import { type Probe, probesOf } from "./probes.ts";
import { isConstant } from "./syntax.ts";
import type { Truth } from "./values.ts";

/** A compiled filter, in the form that is cheapest to route with. */
export type Selector =
  | { readonly kind: "constant"; readonly matches: boolean }
  | { readonly kind: "correlation"; readonly facts: readonly string[] }
  | { readonly kind: "condition"; readonly evaluate: Evaluator<Truth>; readonly probes: readonly Probe[] };

/** What constant conditions are evaluated against. They read none of it. */
const BLANK_MESSAGE: RuleSubject = {
  properties: { fields: {}, timeToLiveMs: null, scheduledAtMs: null, application: new Map() },
  sequenceNumber: 0n,
  enqueuedAtMs: 0,
  sizeBytes: 0,
  newGuid: () => "",
};

export function compileSelector(filter: Filter, origin: Origin): Selector {
  switch (filter.kind) {
    case "true":
    case "false":
      return { kind: "constant", matches: filter.kind === "true" };
    case "correlation":
      return { kind: "correlation", facts: requiredFacts(filter) };
    case "sql":
      return compileSql(filter, origin);
  }
}

function compileSql(filter: SqlFilter, origin: Origin): Selector {
  const source: Source = { part: "filter", text: filter.expression, origin };
  const condition = parseFilter(source, filter.parameters);
  const evaluate = compileCondition(condition, source);
  const truth = isConstant(condition) ? selects(evaluate, new MessageView(BLANK_MESSAGE)) : "failed";
  // A constant that fails, such as 1/0 = 1, has to fail again for each message.
  if (truth === "failed") return { kind: "condition", evaluate, probes: probesOf(condition, source) };
  return { kind: "constant", matches: truth };
}

function selects(evaluate: Evaluator<Truth>, message: MessageView): boolean | "failed" {
  try {
    return evaluate(message) === true;
  } catch (caught) {
    if (caught instanceof EvaluationFailure) return "failed";
    throw caught;
  }
}

/** What a SQL filter says of every message. Null if that depends on the message, or if it fails. */
export function constantTruth(expression: string): boolean | null {
  const selector = compileSql({ kind: "sql", expression, parameters: [] }, "search");
  return selector.kind === "constant" ? selector.matches : null;
}

/** A test for searching. A filter that is not valid is refused; a message on which it fails does not match. */
export function compileFilter(filter: Filter): (subject: RuleSubject) => boolean {
  const selector = compileSelector(filter, "search");
  switch (selector.kind) {
    case "constant":
      return () => selector.matches;
    case "correlation":
      return (subject) => {
        const facts = factsOf(subject.properties);
        return selector.facts.every((fact) => facts.has(fact));
      };
    case "condition":
      return (subject) => selects(selector.evaluate, new MessageView(subject)) === true;
  }
}
