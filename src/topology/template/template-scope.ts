/** One template or module: its parameters, variables, functions, resources and outputs, each evaluated on first use. */

import { excerpt } from "../../model/names.ts";
import type { Budget } from "./budget.ts";
import { type DeclaredResource, declareResources } from "./declared-resource.ts";
import { Evaluator, isCopyList, type Scope } from "./evaluator.ts";
import type { Expression } from "./expression.ts";
import type { DeploymentTarget } from "./functions/deployment.ts";
import { guid } from "./functions/hashes.ts";
import { toBoolean } from "./functions/numbers.ts";
import { parameterValue } from "./parameters.ts";
import { ResourceIndex } from "./resource-index.ts";
import { asList, asMembers, asText, fail, isMembers, type Members, memberOf, used, type Value } from "./values.ts";

/** What all the modules of one evaluation share. */
export interface Evaluation {
  readonly budget: Budget;
  readonly parsed: Map<string, Expression>;
  /** `newGuid()` follows from it, so that outputs agree with the resources. */
  readonly seed: string;
  /** A deployed resource, or the answer of its action such as `listKeys`. Undefined if that is not known. */
  deployed(id: string, action: string | null): Value | undefined;
}

export class TemplateScope implements Scope {
  readonly budget: Budget;
  readonly parsed: Map<string, Expression>;
  readonly resources: () => ResourceIndex;
  /** As Azure gives them: `{ name: { type, value } }`. */
  readonly outputs: () => Members;
  private readonly evaluator: Evaluator;
  private readonly named = new Map<string, () => Value>();
  private readonly modules = new Map<DeclaredResource, TemplateScope>();
  /** Innermost last. */
  private readonly evaluating: string[] = [];

  /** `outer` is for a nested template whose expressions belong to the one around it. */
  constructor(
    private readonly template: Members,
    given: Members,
    readonly target: DeploymentTarget,
    private readonly evaluation: Evaluation,
    outer?: Evaluator,
  ) {
    const { budget, parsed } = evaluation;
    [this.budget, this.parsed] = [budget, parsed];
    const evaluator = outer ?? new Evaluator(this);
    this.evaluator = evaluator;
    this.resources = budget.once("the list of resources", () => {
      return new ResourceIndex(declareResources(template, { evaluator, parent: null, target, budget }), budget);
    });
    this.outputs = budget.once("an output", () => this.evaluateOutputs());
    for (const name of Object.keys(this.section("parameters"))) {
      this.define("parameter", name, () =>
        parameterValue(name, memberOf(given, name), { template, evaluator, budget }),
      );
    }
    for (const [name, written] of Object.entries(this.section("variables"))) {
      if (!isCopyList(name, written)) this.define("variable", name, () => evaluator.value(written));
      else
        for (const copy of written)
          this.define("variable", asText(memberOf(copy, "name")), () => evaluator.copies(copy));
    }
    const unknown = Object.keys(given).find((name) => !this.named.has(`parameter ${name.toLowerCase()}`));
    if (unknown !== undefined) fail(`a value is given for '${excerpt(unknown)}', which is not one of its parameters`);
  }

  call(name: string, args: readonly Value[]): Value | undefined {
    const lowered = name.toLowerCase();
    if (lowered === "parameters" || lowered === "variables") {
      const [kind, key] = [lowered.slice(0, -1), asText(args[0])];
      return (this.named.get(`${kind} ${key.toLowerCase()}`) ?? fail(`there is no ${kind} '${excerpt(key)}'`))();
    }
    if (lowered === "newguid") return guid([this.evaluation.seed, this.target.deploymentName, ...this.evaluating]);
    if (lowered === "reference") return this.reference(asText(args[0]), /^full$/i.test(String(args[2])));
    if (lowered === "references") {
      const isFull = /^full$/i.test(String(args[1]));
      return this.find(asText(args[0])).map((each) => this.budget.attempt(() => this.stateOf(each, isFull)));
    }
    if (lowered === "resourceinfo")
      return this.identify(this.find(asText(args[0]))[0] ?? fail("there is no such resource"));
    if (name.includes(".")) return this.callOwn(name, args);
    if (!lowered.startsWith("list")) return undefined;
    const [declared] = this.find(asText(args[0]));
    if (declared?.isModule) return this.stateOf(declared, false);
    return this.evaluation.deployed(this.idOf(asText(args[0])), name) ?? fail(`${name}() needs a deployed resource`);
  }

  private evaluateOutputs(): Members {
    const { budget, evaluator } = this;
    const outputs = Object.entries(this.section("outputs")).flatMap(([name, declaration]) => {
      if (budget.attempt(() => toBoolean(evaluator.field(declaration, "condition") ?? true)) === false) return [];
      const copy = memberOf(declaration, "copy");
      const value = budget.attempt(() => (copy ? evaluator.copies(copy, true) : evaluator.field(declaration, "value")));
      return [[name, { type: memberOf(declaration, "type") ?? "object", value }] as const];
    });
    return Object.fromEntries(outputs);
  }

  /** Null if the module's template is at an address, and not in this one. */
  module(resource: DeclaredResource): TemplateScope | null {
    const known = this.modules.get(resource);
    if (known !== undefined) return known;
    const { evaluator, source } = resource.origin;
    const properties = memberOf(source, "properties");
    const written = memberOf(properties, "template");
    if (written === undefined) return null;
    const template = asMembers(typeof written === "string" ? evaluator.value(written) : written);
    const scope = memberOf(evaluator.field(properties, "expressionEvaluationOptions"), "scope");
    const isInner =
      scope === undefined ? memberOf(this.template, "languageVersion") !== undefined : /^inner$/i.test(asText(scope));
    const textOr = (work: () => Value, otherwise: string): string => {
      const text = this.budget.attempt(work);
      return typeof text === "string" ? text : otherwise;
    };
    const target = {
      ...this.target,
      deploymentName: textOr(resource.name, this.target.deploymentName),
      resourceGroup: textOr(() => resource.field("resourceGroup"), this.target.resourceGroup),
      subscriptionId: textOr(() => resource.field("subscriptionId"), this.target.subscriptionId),
    };
    const given = isInner ? asMembers(evaluator.field(properties, "parameters") ?? {}) : {};
    const module = new TemplateScope(template, given, target, this.evaluation, isInner ? undefined : evaluator);
    this.modules.set(resource, module);
    return module;
  }

  private section(key: string): Members {
    const section = memberOf(this.template, key) ?? {};
    return isMembers(section) ? section : fail(`"${key}" must be an object`);
  }

  private define(kind: "parameter" | "variable", name: string, work: () => Value): void {
    this.budget.spend(2);
    const tracked = (): Value => {
      this.evaluating.push(name);
      const value = this.budget.attempt(work);
      this.evaluating.pop();
      return used(value);
    };
    this.named.set(`${kind} ${name.toLowerCase()}`, this.budget.once(`the ${kind} '${excerpt(name)}'`, tracked));
  }

  private callOwn(name: string, args: readonly Value[]): Value | undefined {
    const [space = "", member = ""] = [name.slice(0, name.lastIndexOf(".")), name.slice(name.lastIndexOf(".") + 1)];
    const declaration = asList(memberOf(this.template, "functions") ?? [])
      .filter((each) => String(memberOf(each, "namespace")).toLowerCase() === space.toLowerCase())
      .map((each) => memberOf(memberOf(each, "members"), member))
      .find(isMembers);
    if (declaration === undefined) return undefined;
    const names = asList(memberOf(declaration, "parameters") ?? []).map((each) => asText(memberOf(each, "name")));
    const own = Object.fromEntries(names.map((each, at) => [each, args[at] ?? null]));
    const call: Scope["call"] = (called, values) =>
      called.toLowerCase() === "parameters" ? memberOf(own, asText(values[0])) : this.call(called, values);
    const { budget, parsed, target } = this;
    return new Evaluator({ budget, parsed, target, call }).field(memberOf(declaration, "output"), "value");
  }

  private find(reference: string): readonly DeclaredResource[] {
    return this.resources().find(reference);
  }

  private idOf(reference: string): string {
    return reference.startsWith("/") ? reference : (this.find(reference)[0]?.id() ?? reference);
  }

  private reference(reference: string, isFull: boolean): Value {
    const found = this.find(reference);
    // Two may share a name under opposite conditions.
    const declared = found.find((each) => this.budget.attempt(() => each.isDeployed()) === true) ?? found[0];
    if (declared !== undefined) return this.stateOf(declared, isFull);
    const state = this.evaluation.deployed(reference, null) ?? fail("reference() needs a deployed resource");
    return isFull ? state : (memberOf(state, "properties") ?? {});
  }

  private identify(resource: DeclaredResource): Members {
    return { id: resource.id(), name: resource.name().split("/").at(-1) ?? "", type: resource.type };
  }

  private stateOf(resource: DeclaredResource, isFull: boolean): Value {
    if (resource.isModule) {
      const module = this.module(resource) ?? fail("the outputs of a linked template are not known");
      const properties = { outputs: module.outputs() };
      return isFull ? { ...this.identify(resource), properties } : properties;
    }
    const state = this.evaluation.deployed(resource.id(), null) ?? this.declaredStateOf(resource);
    return isFull ? state : (memberOf(state, "properties") ?? {});
  }

  /** Until it is deployed, a resource is what the template says of it. */
  declaredStateOf(resource: DeclaredResource): Members {
    const field = (key: string): Value =>
      this.budget.attempt(() => resource.field(key) ?? fail("reference() needs a deployed resource"));
    const written = ["apiVersion", "location", "tags", "sku", "properties"].map((key) => [key, field(key)] as const);
    const { existingSku: name } = this.target;
    const isAssumed =
      name !== undefined &&
      /^microsoft\.servicebus\/namespaces$/i.test(resource.type) &&
      resource.field("existing") === true;
    return {
      ...this.identify(resource),
      ...Object.fromEntries(written),
      ...(isAssumed && { sku: { name, tier: name } }),
    };
  }
}
