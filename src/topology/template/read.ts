/** An ARM template as a topology. */

import { SUBSCRIPTION_ID, TENANT_ID } from "../../model/cloud.ts";
import { RefusalError } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { type Config, ConfigError, describeAt, type FilePosition, type Warn } from "../config.ts";
import { Document, type Value } from "../config-file/document.ts";
import { deploymentOf, type EvaluatedTemplate, evaluateTemplate, type SkippedResource } from "./evaluate.ts";
import { TopologyBuilder } from "./topology-builder.ts";
import { TemplateError } from "./values.ts";

/** Fixed, so that a name made with `uniqueString(resourceGroup().id)` is the same at every start. */
const TARGET = {
  subscriptionId: SUBSCRIPTION_ID,
  tenantId: TENANT_ID,
  resourceGroup: "busway",
  location: "local",
  deploymentName: "busway",
  existingSku: "Standard",
};

function memberOf(holder: Value | undefined, key: string): Value | undefined {
  return holder?.type === "object" ? holder.members().findLast(({ label }) => label.toLowerCase() === key) : undefined;
}

/** Takes a template, or `{ "template": …, "parameters": … }` as in a deployment. */
export function readTemplate(file: string, text: string, warnOfEach: Warn): Config {
  // A loop would say the same in each turn.
  const said = new Set<string>();
  const warn: Warn = (warning) => void (said.has(warning) || (said.add(warning) && warnOfEach(warning)));
  const root = new Document(file, text, warn, /[\r\n]/.test(text)).parse({ textSpansLines: true });
  const wrapped = memberOf(root, "template");
  const template = wrapped ?? root;
  const values = new WeakMap<object, Value>();
  const json = template.toJson((object, value) => values.set(object, value));
  const parameters = wrapped && memberOf(root, "parameters")?.toJson(() => {});
  const placeOf = (source: object | null): FilePosition => ({
    ...((source && values.get(source)) ?? template).place,
    entity: null,
  });

  let evaluated: EvaluatedTemplate;
  try {
    evaluated = evaluateTemplate(deploymentOf(json, parameters, { ...TARGET, now: Date.now() }));
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    throw new ConfigError(placeOf(error instanceof TemplateError ? error.source : null), error.message);
  }
  for (const [source, problem] of describeSkipped(evaluated.skipped)) warn(describeAt(placeOf(source), problem));
  if (evaluated.resources.length === 0) {
    const linked = evaluated.skipped.some(({ isUnread }) => isUnread) ? " A linked template was not read." : "";
    throw new ConfigError(placeOf(null), `The template deploys nothing of Service Bus or Relay.${linked}`);
  }
  const builder = new TopologyBuilder(memberOf(memberOf(template, "metadata"), "busway")?.members() ?? [], warn);
  for (const resource of evaluated.resources) builder.add(resource, placeOf(resource.source));
  for (const { name, source, isUnread } of evaluated.skipped)
    if (isUnread)
      builder.omit({ place: placeOf(source), reason: `the template that '${excerpt(name)}' links to was not read` });
  for (const entity of evaluated.existing) builder.expect(entity, placeOf(entity.source));
  return builder.finish();
}

/** One line for all the copies of a declaration. */
function describeSkipped(skipped: readonly SkippedResource[]): Array<[source: object, problem: string]> {
  const groups = new Map<object, { readonly first: SkippedResource; others: number }>();
  for (const each of skipped) {
    const group = groups.get(each.source);
    if (group === undefined) groups.set(each.source, { first: each, others: 0 });
    else group.others++;
  }
  return [...groups].map(([source, { first, others }]) => [
    source,
    `Skipped ${excerpt(first.type)} '${excerpt(first.name)}'${others > 0 ? ` and ${others} more` : ""}: ${first.reason}.`,
  ]);
}
