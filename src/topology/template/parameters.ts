/** A parameter's value, held to its declaration. */

import { excerpt } from "../../model/names.ts";
import type { Budget } from "./budget.ts";
import type { Evaluator } from "./evaluator.ts";
import { areEqual } from "./functions/call.ts";
import { toBoolean, toInteger } from "./functions/numbers.ts";
import { json } from "./functions/text.ts";
import {
  asList,
  asMembers,
  asText,
  fail,
  isList,
  type Members,
  memberOf,
  TemplateError,
  used,
  type Value,
} from "./values.ts";

const parsed = (value: Value): Value => (typeof value === "string" ? json(value) : value);

/** A command line gives every value as text. */
const TYPES = new Map<string, (value: Value) => Value>([
  ["string", asText],
  ["securestring", asText],
  ["int", toInteger],
  ["bool", toBoolean],
  ["array", (value) => asList(parsed(value))],
  ["object", (value) => asMembers(parsed(value))],
  ["secureobject", (value) => asMembers(parsed(value))],
]);

export interface ParameterSource {
  readonly template: Members;
  readonly evaluator: Evaluator;
  readonly budget: Budget;
}

/** `given` is what a parameter file has for it: `{ "value": … }`. */
export function parameterValue(name: string, given: Value | undefined, source: ParameterSource): Value {
  const { template, evaluator, budget } = source;
  const label = `the parameter '${excerpt(name)}'`;
  const declaration = withDefinition(memberOf(memberOf(template, "parameters"), name), template);
  if (memberOf(used(given), "reference") !== undefined)
    fail(`${label} comes from Key Vault, so give it a value instead`);
  const value = used(memberOf(given, "value")) ?? evaluator.field(declaration, "defaultValue");
  if (value === null) {
    const mayBeNull = memberOf(declaration, "nullable") === true || memberOf(declaration, "defaultValue") !== undefined;
    return mayBeNull ? null : fail(`${label} has no value and no default`);
  }
  const convert = TYPES.get(String(memberOf(declaration, "type")).toLowerCase());
  const typed = budget.attempt(() => (convert ? convert(value) : value));
  if (typed instanceof TemplateError) fail(`${label} is not of the type ${memberOf(declaration, "type")}`);
  const broken = brokenLimit(typed, declaration, budget);
  return broken === null ? typed : fail(`${label} ${broken}`);
}

/** With the keys of the type that its `$ref` names. */
function withDefinition(declaration: Value | undefined, template: Members): Members {
  const name = /^#\/definitions\/([^/]+)$/.exec(String(memberOf(declaration, "$ref")))?.[1];
  const definition = name === undefined ? undefined : memberOf(memberOf(template, "definitions"), name);
  return { ...asMembers(definition ?? {}), ...asMembers(declaration) };
}

function brokenLimit(value: Value, declaration: Members, budget: Budget): string | null {
  const allowed = memberOf(declaration, "allowedValues");
  const folded = (each: Value): Value => (typeof each === "string" ? each.toLowerCase() : each);
  if (isList(allowed)) {
    const isAllowed = (item: Value): boolean => {
      budget.spend(allowed.length);
      return item instanceof TemplateError || allowed.some((each) => areEqual(folded(each), folded(item), budget));
    };
    if (!isAllowed(value) && !(isList(value) && value.every(isAllowed))) {
      return `must be one of ${allowed
        .map((each) => JSON.stringify(each))
        .slice(0, 20)
        .join(", ")}`;
    }
  }
  const hasLength = typeof value === "string" || isList(value);
  const [size, measure] = hasLength ? [value.length, "Length"] : [value, "Value"];
  const [least, most] = [memberOf(declaration, `min${measure}`), memberOf(declaration, `max${measure}`)];
  if (typeof size !== "number") return null;
  if (typeof least === "number" && size < least) return `is under its min${measure} of ${least}`;
  return typeof most === "number" && size > most ? `is over its max${measure} of ${most}` : null;
}
