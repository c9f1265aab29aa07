/** What an ARM template would deploy. Only what its Service Bus and Relay resources need has to evaluate. */

import { randomUUID } from "node:crypto";
import { excerpt } from "../../model/names.ts";
import { Budget } from "./budget.ts";
import { type DeclaredResource, declarationsIn } from "./declared-resource.ts";
import { fromJson } from "./from-json.ts";
import type { DeploymentTarget } from "./functions/deployment.ts";
import { type Evaluation, TemplateScope } from "./template-scope.ts";
import { asMembers, fail, isList, isMembers, type Members, memberOf, TemplateError, type Value } from "./values.ts";

export type { DeploymentTarget };

type Json = Readonly<Record<string, unknown>>;

export interface TemplateResource {
  /** In full, such as `Microsoft.ServiceBus/namespaces/queues`, in the template's own case. */
  readonly type: string;
  /** With its parents' names, such as `shop/orders`. */
  readonly name: string;
  readonly id: string;
  /** Without the members that are null. */
  readonly properties: Json;
  readonly location: string | undefined;
  readonly tags: Json | undefined;
  readonly sku: Json | undefined;
  /** Its declaration: the very object that the template held. */
  readonly source: object;
}

export interface SkippedResource {
  readonly type: string;
  /** As it is written, if it cannot be evaluated. */
  readonly name: string;
  /** Such as "Busway has no such resource". */
  readonly reason: string;
  readonly source: object;
}

/** Gives a deployed resource, or the answer of its action such as `listKeys`. Undefined if there is none. */
export type DeployedLookup = (id: string, action: string | null) => Promise<unknown>;

export interface TemplateOutputs {
  readonly values: Readonly<Record<string, { readonly type: string; readonly value: unknown }>>;
  /** Those that could not be evaluated, as when they read a skipped resource. */
  readonly failed: ReadonlyArray<{ readonly name: string; readonly problem: string }>;
}

export interface EvaluatedTemplate {
  /** Each after its parent and what it depends on, with those of modules in their place. */
  readonly resources: readonly TemplateResource[];
  readonly skipped: readonly SkippedResource[];
  /** To be called once the resources are deployed. */
  outputs(lookUp: DeployedLookup): Promise<TemplateOutputs>;
}

const SERVED_TYPE =
  /^microsoft\.(servicebus\/namespaces((\/queues|\/topics)?(\/authorizationrules)?|\/topics\/subscriptions(\/rules)?)|relay\/namespaces(\/hybridconnections)?(\/authorizationrules)?)$/i;

const MAX_LOOKUPS = 1000;
/** One lookup's answer may say what to look up next. */
const MAX_LOOKUP_ROUNDS = 4;

/**
 * Both are parsed JSON. `parameters` is `{ name: { value } }`, as in a deployment's body.
 * Throws a RefusalError that names the resource and the expression.
 */
export function evaluateTemplate(template: unknown, parameters: unknown, target: DeploymentTarget): EvaluatedTemplate {
  const [written, given, seed] = [fromJson(template), fromJson(parameters ?? {}), randomUUID()];
  const open = (deployed: Evaluation["deployed"]): TemplateScope => {
    if (!isMembers(written) || memberOf(written, "resources") === undefined) fail('it has no "resources"');
    if (!isMembers(given)) fail("its parameters are not an object");
    const bare = Object.keys(given).find(
      (key) => !["value", "reference"].some((form) => memberOf(given[key], form) !== undefined),
    );
    if (bare !== undefined) fail(`the parameter '${excerpt(bare)}' must be given as { "value": … }`);
    return new TemplateScope(written, given, target, { budget: new Budget(), parsed: new Map(), seed, deployed });
  };
  const found: Found = { resources: [], skipped: [], states: new Map() };
  const declaredEarlier: Evaluation["deployed"] = (id, action) =>
    action === null ? found.states.get(id.toLowerCase())?.() : undefined;
  explained("The template", null, () => collect(open(declaredEarlier), found));
  return { resources: found.resources, skipped: found.skipped, outputs: (lookUp) => outputsOf(open, lookUp) };
}

interface Found {
  readonly resources: TemplateResource[];
  readonly skipped: SkippedResource[];
  /** By id, for a module that reads what another has deployed. */
  readonly states: Map<string, () => Value>;
}

function collect(scope: TemplateScope, found: Found): void {
  const { budget } = scope;
  for (const resource of scope.resources().inOrder()) {
    const { type, origin } = resource;
    const name = (): string => {
      const evaluated = budget.attempt(resource.name);
      return typeof evaluated === "string" ? evaluated : String(memberOf(origin.source, "name") ?? "");
    };
    const skip = (reason: string): void =>
      void found.skipped.push({ type, name: name(), reason, source: origin.source });
    const visit = (): void => {
      if (!resource.isDeployed()) return;
      if (!resource.isModule) {
        found.states.set(resource.id().toLowerCase(), () => scope.declaredStateOf(resource));
        return void found.resources.push(evaluateResource(resource, budget));
      }
      const module = scope.module(resource);
      if (module === null) skip("its template is at an address, and Busway fetches none");
      else budget.nested(() => collect(module, found));
    };
    if (SERVED_TYPE.test(type) || (resource.isModule && mayHoldServed(origin.source, budget))) {
      explained(`${type} '${name()}'`, origin.source, visit);
    } else if (resource.isModule) {
      if (budget.attempt(visit) instanceof TemplateError) skip("it holds nothing of Service Bus or Relay");
    } else if (budget.attempt(() => resource.isDeployed()) !== false) skip("Busway has no such resource");
  }
}

function mayHoldServed(source: Members, budget: Budget): boolean {
  const template = memberOf(memberOf(source, "properties"), "template");
  return (
    typeof template === "string" ||
    [...declarationsIn(template), ...declarationsIn(source)].some(([, inner]) => {
      const isServed = SERVED_TYPE.test(String(memberOf(inner, "type"))) && memberOf(inner, "existing") !== true;
      return isServed || budget.nested(() => mayHoldServed(inner, budget));
    })
  );
}

function evaluateResource(resource: DeclaredResource, budget: Budget): TemplateResource {
  // None of these changes what a client sees, so what cannot be evaluated of them is left out.
  const optional = (key: string): Json | undefined => {
    const value = budget.attempt(() => resource.field(key));
    if (!isMembers(value)) return undefined;
    const known = Object.entries(value).filter(
      ([, each]) => !(budget.attempt(() => budget.whole(each)) instanceof TemplateError),
    );
    return withoutNulls(Object.fromEntries(known)) as Json;
  };
  const { type, origin } = resource;
  const isNamespace = type.split("/").length === 2;
  const location = budget.attempt(() => resource.field("location"));
  return {
    type,
    name: resource.name(),
    id: resource.id(),
    properties: isNamespace
      ? (optional("properties") ?? {})
      : asMembers(withoutNulls(budget.whole(resource.field("properties") ?? {}))),
    location: typeof location === "string" ? location : undefined,
    tags: optional("tags"),
    sku: optional("sku"),
    source: origin.source,
  };
}

function withoutNulls(value: Value): Value {
  if (isList(value)) return value.map(withoutNulls);
  if (!isMembers(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, each]) => (each === null ? [] : [[key, withoutNulls(each)]])),
  );
}

/** The error of a whole template, as opposed to a fault that a value holds. */
export class InvalidTemplateError extends TemplateError {}

function explained(subject: string, source: object | null, work: () => void): void {
  try {
    work();
  } catch (error) {
    if (!(error instanceof TemplateError) || error instanceof InvalidTemplateError) throw error;
    throw new InvalidTemplateError(explain(subject, error), error.expression, error.source ?? source);
  }
}

function explain(subject: string, { expression, message }: TemplateError): string {
  return expression === null
    ? `${subject} is not valid: ${message}.`
    : `${subject} needs ${expression}, which cannot be evaluated: ${message}.`;
}

/** Evaluation cannot wait, so it runs again with the answers to what it asked for. */
async function outputsOf(
  open: (deployed: Evaluation["deployed"]) => TemplateScope,
  lookUp: DeployedLookup,
): Promise<TemplateOutputs> {
  const answers = new Map<string, Value | undefined>();
  for (let round = 1; ; round++) {
    const asked = new Map<string, Parameters<DeployedLookup>>();
    const scope = open((id, action) => {
      const key = `${action} ${id}`.toLowerCase();
      if (!answers.has(key) && answers.size + asked.size < MAX_LOOKUPS) asked.set(key, [id, action]);
      return answers.get(key);
    });
    const outputs = Object.entries(scope.outputs()).map(([name, output]) => ({
      name,
      output: scope.budget.attempt(() => scope.budget.whole(output)),
    }));
    if (asked.size === 0 || round === MAX_LOOKUP_ROUNDS) {
      const values = outputs.flatMap(({ name, output }) => (output instanceof TemplateError ? [] : [[name, output]]));
      const failed = outputs.flatMap(({ name, output }) =>
        output instanceof TemplateError ? [{ name, problem: explain(`The output '${excerpt(name)}'`, output) }] : [],
      );
      return { values: Object.fromEntries(values), failed };
    }
    for (const [key, question] of asked) answers.set(key, fromJson(await lookUp(...question)) ?? undefined);
  }
}
