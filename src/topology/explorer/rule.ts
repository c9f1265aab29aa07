import {
  CORRELATION_FIELDS,
  DEFAULT_RULE_NAME,
  type Filter,
  type RuleValues,
  type SqlExpression,
} from "../../model/definitions.ts";
import { CORRELATION_FIELD_NAMES, excerpt } from "../../model/names.ts";
import { checkRule } from "../../rules/index.ts";
import { checked } from "../checked.ts";
import type { RuleConfig } from "../config.ts";
import type { Part } from "./part.ts";

/** They have no effect on Azure either. */
const INERT = ["RequiresPreprocessing", "CompatibilityLevel"];

export function readRule(part: Part): RuleConfig {
  const { name, place, element } = part;
  return checked(place, () => {
    element.checkChildren(["Name", "Filter", "Action"]);
    const [action] = part.children("Action").flatMap((each) => each.children());
    const rule = {
      filter: readFilter(part),
      action: action === undefined || action.element.isBlank ? null : readSql(action),
    };
    checkRule(rule);
    return { name, place, ...rule };
  });
}

function readFilter(rule: Part): Filter {
  const [filter] = rule.children("Filter").flatMap((each) => each.children());
  switch (filter?.element.name) {
    case undefined:
      if (rule.name !== DEFAULT_RULE_NAME) {
        rule.warn(
          "The filter is empty, as Service Bus Explorer writes both a true and a false one. It is read as true.",
        );
      }
      return { kind: "true" };
    case "TrueFilter":
      return { kind: "true" };
    case "FalseFilter":
      return { kind: "false" };
    case "SqlFilter":
      return { kind: "sql", ...readSql(filter as Part) };
    case "CorrelationFilter":
      return readCorrelation(filter as Part);
    default:
      return rule.fail(`Busway has no filter of the kind ${excerpt(filter?.element.name ?? "")}.`);
  }
}

function readSql(part: Part): SqlExpression {
  part.element.checkChildren(["SqlExpression", ...INERT]);
  const expression =
    part.element.word("SqlExpression") ?? part.fail(`A ${excerpt(part.element.name)} needs a SqlExpression.`);
  return { expression, parameters: [] };
}

function readCorrelation(part: Part): Filter {
  const { element } = part;
  element.checkChildren([...Object.values(CORRELATION_FIELD_NAMES), "Properties", ...INERT]);
  const fields = CORRELATION_FIELDS.map(
    (field) => [field, element.child(CORRELATION_FIELD_NAMES[field])?.text] as const,
  );
  const properties: RuleValues = part.list("Properties", "Property").map((property) => {
    const [, name, value = ""] =
      /^(.+?): (.*)$/s.exec(property.element.text) ?? /^(.+?):(.*)$/s.exec(property.element.text) ?? [];
    if (/^(-?[\d.]+|True|False)$/.test(value)) {
      property.warn(
        `The export does not say what type '${excerpt(value)}' has. It is read as text, which matches only text.`,
      );
    }
    return [name ?? property.fail("A Property must be written as 'name: value'."), { type: "string", value }];
  });
  return { kind: "correlation", fields: Object.fromEntries(fields.filter(([, text]) => text?.trim())), properties };
}
