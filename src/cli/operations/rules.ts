import type { Command } from "commander";
import { ApiError } from "../../api/client.ts";
import { NO_REVISION } from "../../api/route-table.ts";
import type { Explanation, Rule, RuleBody } from "../../api/types.ts";
import type { RuleValue } from "../../model/definitions.ts";
import { readOrRefuse } from "../../model/readers.ts";
import { BARE_NUMBER, valueOfType } from "../../model/typed-values.ts";
import { runs } from "./connect.ts";
import { addPropertyFlags, fieldsOf, type PropertyFlags, pathOf, propertiesOf } from "./message-flags.ts";
import { addYesFlag, type ConfirmFlags, confirm, remark, report, reportList } from "./output.ts";
import { allPages } from "./pages.ts";
import type { Assignment } from "./parsers.ts";
import { addRevisionFlag, type RevisionFlags } from "./revision-flag.ts";

interface RuleFlags extends PropertyFlags, RevisionFlags {
  readonly filter?: string;
  readonly action?: string;
}

export function rule(command: Command): void {
  const subcommand = (name: string, description: string): Command =>
    command.command(name).description(description).argument("<topic>").argument("<subscription>");
  const pathIn = (args: readonly string[]): string => pathOf(args, { subscription: args[1] });

  const create = subcommand("create", "Create or replace a rule: a SQL filter, or properties that must be equal")
    .argument("<name>")
    .option("--filter <sql>", "a SQL filter")
    .option("--action <sql>", "a SQL action");
  runs<RuleFlags>(
    addPropertyFlags(addRevisionFlag(create, `only if it still has this revision; ${NO_REVISION} never replaces one`)),
    [
      `rule create events audit large --filter "total > 1000"`,
      "rule create events audit eu --subject order -p region=eu",
    ],
    async ({ api, flags, args }) => {
      const path = pathIn(args);
      const action = flags.action === undefined ? null : { expression: flags.action };
      const body = { filter: filterOf(flags), action };
      const put = (ifRevision?: string): Promise<Rule> =>
        api.call("putRule", { path, name: args[2] ?? "", ifRevision }, body);
      const created = await put(flags.ifRevision ?? NO_REVISION).catch(async (error: unknown) => {
        const isTaken = error instanceof ApiError && error.code === "preconditionFailed";
        if (!isTaken || flags.ifRevision !== undefined) throw error;
        const replacement = await put();
        remark(`This replaced a rule of the same name. --if-revision ${NO_REVISION} would have refused to.`);
        return replacement;
      });
      await report(flags, created, `Saved the rule '${created.name}' of '${path}'.`);
      const { items } = await api.call("listRules", { path });
      const catchAll = items.find(({ name, filter }) => filter.kind === "true" && name !== created.name);
      if (catchAll)
        remark(`The rule '${catchAll.name}' still takes every message. Delete it, or this one filters nothing.`);
    },
  );

  runs(subcommand("list", "List a subscription's rules"), ["rule list events audit"], async ({ api, flags, args }) => {
    const rules = await allPages((page) => api.call("listRules", { path: pathIn(args), ...page }));
    const none = "There are no rules, so the subscription takes nothing.";
    await reportList(
      flags,
      rules,
      { NAME: ({ name }) => name, FILTER: formatFilter, ACTION: ({ action }) => action?.expression },
      none,
    );
  });

  const remove = addYesFlag(addRevisionFlag(subcommand("delete", "Delete a rule").argument("<name>")));
  runs<ConfirmFlags & RevisionFlags>(remove, ["rule delete events audit '$Default'"], async ({ api, flags, args }) => {
    const [path, name = ""] = [pathIn(args), args[2]];
    await confirm(flags, `Delete the rule '${name}' of '${path}'?`);
    await api.call("deleteRule", { path, name, ifRevision: flags.ifRevision });
    await report(flags, { deleted: name }, `Deleted the rule '${name}' of '${path}'.`);
  });

  const test = command.command("test").description("Say which rules would select a message, and why. Nothing is sent");
  runs<PropertyFlags>(
    addPropertyFlags(test.argument("<topic>").argument("[subscription]")),
    ["rule test events --subject order -p total:=1500"],
    async ({ api, flags, args }) => {
      const message = { ...propertiesOf(flags), body: "" };
      const { items, truncated } = await api.call("testRouting", { path: pathIn(args) }, { message });
      await reportList(
        flags,
        items,
        {
          SUBSCRIPTION: ({ subscription }) => subscription,
          RULE: (item) => item.rule.name,
          OUTCOME: ({ explanation }) => explanation.outcome,
          FILTER: (item) => formatFilter(item.rule),
          SAW: ({ explanation }) => explanation.error ?? [...new Set(valuesSeen(explanation.condition))].join(", "),
        },
        "There are no rules.",
      );
      for (const item of items) {
        const names = item.explanation.kept.map((name) => `sys.${name}`).join(", ");
        if (names)
          remark(`The rule '${item.rule.name}' sets ${names}, but the receiver still sees the sender's value.`);
      }
      if (truncated) remark("There are more rules. Name a subscription to see its own.");
    },
  );
}

function filterOf(flags: RuleFlags): RuleBody["filter"] {
  const fields = fieldsOf(flags);
  const properties = (flags.property ?? []).map((property) => [property.name, ruleValue(property)] as const);
  const correlates = properties.length + Object.keys(fields).length > 0;
  if (correlates === (flags.filter !== undefined)) {
    throw new Error("Give either --filter, or properties to compare such as --subject and --property.");
  }
  return flags.filter === undefined
    ? { kind: "correlation", fields, properties }
    : { kind: "sql", expression: flags.filter };
}

function ruleValue({ name, type, text }: Assignment): RuleValue {
  if (type === "binary" || type === "amqp") throw new Error(`A rule cannot compare '${name}', which is ${type}.`);
  return readOrRefuse(type === "number" ? BARE_NUMBER : valueOfType(type), `The property '${name}'`, text);
}

function formatFilter({ filter }: Rule): string {
  if (filter.kind === "sql") return filter.expression;
  if (filter.kind !== "correlation") return filter.kind;
  const properties = filter.properties.map(([name, { value }]) => [name, value]);
  return [...Object.entries(filter.fields), ...properties].map(([name, value]) => `${name}=${value}`).join(" ");
}

function valuesSeen(condition: Explanation["condition"]): string[] {
  if (condition === null) return [];
  const own = condition.values.map(
    ({ source, type, value }) => `${source}: ${value ?? (type === "unknown" ? "missing" : type)}`,
  );
  return [...own, ...condition.children.flatMap(valuesSeen)];
}
