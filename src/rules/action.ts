import { nameKey, type SqlExpression } from "../model/definitions.ts";
import { LIMITS } from "../model/limits.ts";
import type { MessageEdit, PropertyValue, TextField } from "../model/properties.ts";
import { compileExpression } from "./compiler.ts";
import { Draft } from "./draft.ts";
import { EvaluationFailure, invalidAt, type Source } from "./errors.ts";
import type { MessageView } from "./message-view.ts";
import { parseAction } from "./parser.ts";
import type { Property, Step } from "./syntax.ts";
import { FIELD_NAMES, failOnSystemProperty, findSystemProperty } from "./system-properties.ts";
import { convert, textOf } from "./values.ts";

export type Action = (message: MessageView, ruleName: string) => MessageEdit;

type Assignment = (draft: Draft, value: PropertyValue) => void;

const IDENTIFIERS: ReadonlySet<TextField> = new Set<TextField>([
  "messageId",
  "sessionId",
  "replyToSessionId",
  "partitionKey",
  "viaPartitionKey",
]);

/** Null if there is no action. Forms and templates write that as blank text. */
export function compileAction(action: SqlExpression | null): Action | null {
  if (action === null || action.expression.trim() === "") return null;
  const source: Source = { part: "action", text: action.expression };
  const steps = parseAction(source, action.parameters).map((step) => compileStep(step, source));
  return (message, ruleName) => {
    const draft = new Draft(message);
    for (const step of steps) step(draft);
    return draft.toEdit(ruleName);
  };
}

function compileStep(step: Step, source: Source): (draft: Draft) => void {
  const { scope, name, start } = step.target;
  if (step.kind === "remove") {
    if (scope === "sys") throw invalidAt(source, start, "REMOVE is for user properties; SET a system property to NULL");
    const key = nameKey(name);
    return (draft) => draft.setProperty(name, key, null);
  }
  const assign = scope === "sys" ? systemAssignment(step.target, source) : userAssignment(name);
  if (assign === null) return failOnSystemProperty(name);
  const evaluate = compileExpression(step.value);
  return (draft) => {
    const value = evaluate(draft);
    if (value !== undefined) assign(draft, value);
  };
}

function userAssignment(name: string): Assignment {
  const key = nameKey(name);
  return (draft, value) => {
    if (value.type === "opaque") throw new EvaluationFailure(`'${name}' cannot be set to a binary or compound value.`);
    const existing = draft.property(name, key);
    draft.setProperty(name, key, existing === undefined ? value : convert(value, existing.type));
  };
}

/** Null if there is no such property. */
function systemAssignment({ name, start }: Property, source: Source): Assignment | null {
  const property = findSystemProperty(name);
  if (property === undefined) return null;
  const { target } = property;
  if (target === undefined) throw invalidAt(source, start, `sys.${name} cannot be set by an action`);
  if (target === "timeToLive") return assignTimeToLive;
  return (draft, value) => draft.setField(target, fieldText(target, value));
}

function assignTimeToLive(draft: Draft, value: PropertyValue): void {
  const duration = convert(value, "duration");
  if (duration.type !== "duration" || duration.value < 1) {
    throw new EvaluationFailure("sys.TimeToLive must be set to a positive duration, such as '00:10:00'.");
  }
  draft.setTimeToLive(Math.floor(duration.value));
}

function fieldText(field: TextField, value: PropertyValue): string | null {
  if (value.type === "null") return null;
  const text = textOf(value);
  if (text === null)
    throw new EvaluationFailure(`sys.${FIELD_NAMES[field]} cannot hold a value of type ${value.type}.`);
  if (text.length > LIMITS.identifierLength && IDENTIFIERS.has(field)) {
    throw new EvaluationFailure(`sys.${FIELD_NAMES[field]} holds at most ${LIMITS.identifierLength} characters.`);
  }
  return text;
}
