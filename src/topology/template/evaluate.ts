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
  readonly identity: Json | undefined;
  /** What cannot be evaluated of these, or of a namespace's properties, such as `tags.owner`. */
  readonly leftOut: readonly string[];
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
  /** It is or holds a linked template, which may deploy anything. */
  readonly isUnread: boolean;
}

/** A queue, topic, subscription or relay that the template relies on as `existing`. */
export interface ExistingEntity {
  readonly type: string;
  /** With its parents' names. Null if it cannot be evaluated. */
  readonly name: string | null;
  readonly source: object;
}

export interface EvaluatedTemplate {
  /** Each after its parent and what it depends on, with those of modules in their place. */
  readonly resources: readonly TemplateResource[];
  readonly skipped: readonly SkippedResource[];
  readonly existing: readonly ExistingEntity[];
}

const SERVED_TYPE =
  /^microsoft\.(servicebus\/namespaces((\/queues|\/topics)?(\/authorizationrules)?|\/topics\/subscriptions(\/rules)?)|relay\/namespaces(\/hybridconnections)?(\/authorizationrules)?)$/i;

const ENTITY_TYPE = /\/(queues|topics|subscriptions|hybridconnections)$/i;

/** Plain data, so that it can go to another thread. */
export interface Deployment {
  readonly template: Value;
  /** `{ name: { value } }`, as in a deployment's body. */
  readonly parameters: Value;
  readonly target: DeploymentTarget;
  readonly seed: string;
}

/** Both are parsed JSON. */
export function deploymentOf(template: unknown, parameters: unknown, target: DeploymentTarget): Deployment {
  return { template: fromJson(template), parameters: fromJson(parameters ?? {}), target, seed: randomUUID() };
}

export function openScope(deployment: Deployment, deployed: Evaluation["deployed"]): TemplateScope {
  const { template, parameters: given, target, seed } = deployment;
  if (!isMembers(template) || memberOf(template, "resources") === undefined) fail('it has no "resources"');
  if (!isMembers(given)) fail("its parameters are not an object");
  const bare = Object.keys(given).find(
    (key) => !["value", "reference"].some((form) => memberOf(given[key], form) !== undefined),
  );
  if (bare !== undefined) fail(`the parameter '${excerpt(bare)}' must be given as { "value": … }`);
  return new TemplateScope(template, given, target, { budget: new Budget(), parsed: new Map(), seed, deployed });
}

/** Throws a RefusalError that names the resource and the expression. */
export function evaluateTemplate(deployment: Deployment): EvaluatedTemplate {
  const found: Found = { resources: [], skipped: [], existing: [], states: new Map() };
  const declaredEarlier: Evaluation["deployed"] = (id, action) =>
    action === null ? found.states.get(id.toLowerCase())?.() : undefined;
  explained("The template", null, () => collect(openScope(deployment, declaredEarlier), found));
  return { resources: found.resources, skipped: found.skipped, existing: found.existing };
}

interface Found {
  readonly resources: TemplateResource[];
  readonly skipped: SkippedResource[];
  readonly existing: ExistingEntity[];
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
    const skip = (reason: string, isUnread = false): void =>
      void found.skipped.push({ type, name: name(), reason, source: origin.source, isUnread });
    const visit = (): void => {
      if (!resource.isDeployed()) return void noteIfExisting(resource, budget, found);
      if (!resource.isModule) {
        found.states.set(resource.id().toLowerCase(), () => scope.declaredStateOf(resource));
        return void found.resources.push(evaluateResource(resource, budget));
      }
      const module = scope.module(resource);
      if (module === null) skip("its template is at an address, and Busway fetches none", true);
      else budget.nested(() => collect(module, found));
    };
    if (SERVED_TYPE.test(type) || (resource.isModule && mayHoldServed(origin.source, budget))) {
      explained(`${type} '${name()}'`, origin.source, visit);
    } else if (resource.isModule) {
      if (!(budget.attempt(visit) instanceof TemplateError)) continue;
      if (holdsLink(origin.source, budget)) skip("it links to a template, and Busway fetches none", true);
      else skip("it holds nothing of Service Bus or Relay");
    } else if (budget.attempt(() => resource.isDeployed()) !== false) skip("Busway has no such resource");
  }
}

function noteIfExisting(resource: DeclaredResource, budget: Budget, found: Found): void {
  const { type, origin } = resource;
  if (!ENTITY_TYPE.test(type) || resource.field("existing") !== true) return;
  if (budget.attempt(() => resource.field("condition")) === false) return;
  const name = budget.attempt(resource.name);
  found.existing.push({ type, name: typeof name === "string" ? name : null, source: origin.source });
}

function holdsLink(source: Members, budget: Budget): boolean {
  const properties = memberOf(source, "properties");
  const inner = [...declarationsIn(memberOf(properties, "template")), ...declarationsIn(source)];
  return (
    memberOf(properties, "templateLink") !== undefined ||
    inner.some(([, each]) => budget.nested(() => holdsLink(each, budget)))
  );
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
  // An import needs none of these, so what cannot be evaluated of them is left out.
  const leftOut: string[] = [];
  const optional = (key: string): Json | undefined => {
    const value = budget.attempt(() => resource.field(key));
    if (value instanceof TemplateError) leftOut.push(key);
    if (!isMembers(value)) return undefined;
    const known = Object.entries(value).filter(([name, each]) => {
      const isFault = budget.attempt(() => budget.whole(each)) instanceof TemplateError;
      if (isFault) leftOut.push(`${key}.${name}`);
      return !isFault;
    });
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
    identity: optional("identity"),
    leftOut,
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

export function explain(subject: string, { expression, message }: TemplateError): string {
  return expression === null
    ? `${subject} is not valid: ${message}.`
    : `${subject} needs ${expression}, which cannot be evaluated: ${message}.`;
}
