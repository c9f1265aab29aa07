/** The resources that a template declares, one for each turn of their loops. Nothing is evaluated until it is asked for. */

import type { Budget } from "./budget.ts";
import type { Evaluator } from "./evaluator.ts";
import { type DeploymentTarget, resourceId } from "./functions/deployment.ts";
import { toBoolean } from "./functions/numbers.ts";
import { asMembers, asText, fail, isList, type Members, memberOf, TemplateError, type Value } from "./values.ts";

interface Origin {
  readonly source: Members;
  readonly evaluator: Evaluator;
  readonly parent: DeclaredResource | null;
  /** What `dependsOn` and `reference()` may call it besides its name and id: its symbolic name and its loop's. */
  readonly aliases: readonly string[];
  /** Why its loop could not be counted. It then stands for all its copies. */
  readonly fault: TemplateError | null;
}

export class DeclaredResource {
  readonly type: string;
  /** With its parents' names: `shop/orders`. */
  readonly name: () => string;

  constructor(
    readonly origin: Origin,
    private readonly target: DeploymentTarget,
    budget: Budget,
  ) {
    const { parent, fault } = origin;
    const written = this.field("type");
    if (typeof written !== "string") throw new TemplateError('a resource has no "type"', null, origin.source);
    const isRelative = parent !== null && !/^[^/]+\./.test(written);
    this.type = isRelative ? `${parent.type}/${written}` : written;
    this.name = budget.once("a resource's name", () => {
      if (fault !== null) throw fault;
      const name = asText(this.field("name") ?? fail('it has no "name"'));
      budget.spendOn(name);
      const isWhole = name.split("/").length >= this.type.split("/").length - 1;
      return parent === null || isWhole ? name : `${parent.name()}/${name}`;
    });
  }

  get isModule(): boolean {
    return this.type.toLowerCase() === "microsoft.resources/deployments";
  }

  field(key: string): Value {
    return this.origin.evaluator.field(this.origin.source, key);
  }

  id(): string {
    const [subscriptionId, group] = [this.field("subscriptionId"), this.field("resourceGroup")];
    const { target } = this;
    return resourceId(
      [subscriptionId ?? target.subscriptionId, group ?? target.resourceGroup, this.type, this.name()],
      target,
    );
  }

  isDeployed(): boolean {
    if (this.field("existing") === true) return false;
    if (this.origin.fault === null) return toBoolean(this.field("condition") ?? true);
    throw this.origin.fault;
  }
}

/** `resources` is a list, or from languageVersion 2.0 an object whose keys are symbolic names. */
export function declarationsIn(holder: Value | undefined): Array<readonly [symbol: string | null, source: Members]> {
  const resources = memberOf(holder, "resources") ?? [];
  if (typeof resources !== "object") fail('"resources" must be a list or an object');
  return Object.entries(resources).map(([key, source]) => [isList(resources) ? null : key, asMembers(source)]);
}

export function declareResources(
  holder: Members,
  context: Pick<Origin, "evaluator" | "parent"> & { readonly target: DeploymentTarget; readonly budget: Budget },
): DeclaredResource[] {
  const { parent, target, budget } = context;
  return declarationsIn(holder).flatMap(([symbol, source]) => {
    const copy = memberOf(source, "copy") ?? null;
    const turns = copy === null ? [context.evaluator] : budget.attempt(() => context.evaluator.turns(copy, true));
    const fault = turns instanceof TemplateError ? turns : null;
    const loop = memberOf(copy, "name");
    return (turns instanceof TemplateError ? [context.evaluator] : turns).flatMap((evaluator, index) => {
      const aliases = [symbol, symbol && `${symbol}[${index}]`, loop].filter((alias) => typeof alias === "string");
      const origin = { source, evaluator, parent, aliases, fault: fault ?? parent?.origin.fault ?? null };
      budget.spend(20);
      const resource = new DeclaredResource(origin, target, budget);
      return [resource, ...budget.nested(() => declareResources(source, { ...context, evaluator, parent: resource }))];
    });
  });
}
