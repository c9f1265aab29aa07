/** From the body of a deployment, a validation or a what-if to the resources that it asks for. */

import { holdsAnywhere } from "../../../auth/rights.ts";
import type { ResourceGroup } from "../../../catalog/index.ts";
import { TENANT_ID } from "../../../model/cloud.ts";
import { RefusalError } from "../../../model/errors.ts";
import { excerpt } from "../../../model/names.ts";
import { oneOf } from "../../../model/readers.ts";
import type { Members } from "../../../topology/arm/members.ts";
import {
  type Deployment,
  deploymentOf,
  type EvaluatedTemplate,
  type TemplateResource,
} from "../../../topology/template/evaluate.ts";
import { type DeployedLookup, settleOutputs, type TemplateOutputs } from "../../../topology/template/outputs.ts";
import { runOnThread } from "../../../topology/thread/client.ts";
import type { ArmCall } from "../call.ts";
import { ArmError, describeError, forbidden } from "../errors.ts";
import { readEnvelope } from "../request-body.ts";
import { groupId, requireGroup } from "./groups.ts";
import { namespaceNameIn } from "./invoke.ts";

export interface DeploymentRequest extends EvaluatedTemplate {
  readonly id: string;
  readonly name: string;
  readonly group: ResourceGroup;
  /** The request's own. */
  readonly properties: Members;
  /** To be called once the resources are deployed. */
  outputs(lookUp: DeployedLookup): Promise<TemplateOutputs>;
}

export interface Diagnostic {
  readonly level: "Warning";
  readonly code: string;
  readonly message: string;
  readonly target: string;
}

export const DEPLOYMENT_TYPE = "Microsoft.Resources/deployments";

const NAME = /^[\w().-]{1,64}$/;
/** Ten times Azure's limit. The client waits until all are done. */
const MAX_RESOURCES = 8000;

const UNSUPPORTED = {
  templateLink: "Busway fetches no template. Send the template itself, as --template-file does.",
  parametersLink: "Busway fetches no parameters. Send the parameters themselves.",
  onErrorDeployment: "Busway does not roll a deployment back.",
};

export function deploymentId(group: ResourceGroup, name: string): string {
  return `${groupId(group)}/providers/${DEPLOYMENT_TYPE}/${name}`;
}

export function bodyOf({ type, location, tags, sku, identity, properties }: TemplateResource): object {
  return type.split("/").length === 2 ? { location, tags, sku, identity, properties } : { properties };
}

export function skippedIn({ resources, skipped }: EvaluatedTemplate): Diagnostic[] {
  const warning = (code: string, { type, name }: { type: string; name: string }, what: string): Diagnostic => ({
    level: "Warning",
    code,
    target: `${type}/${name}`,
    message: `${type} '${name}' ${what}.`,
  });
  return [
    ...skipped.map((each) => warning("ResourceSkipped", each, `is skipped: ${each.reason}`)),
    ...resources
      .filter(({ leftOut }) => leftOut.length > 0)
      .map((each) =>
        warning("PropertySkipped", each, `goes without what cannot be evaluated: ${each.leftOut.join(", ")}`),
      ),
  ];
}

/** The refusal of one resource as that of its whole deployment. A status that says who may, or to try again, stays. */
export function failureOf(error: unknown, resource: TemplateResource, code: string, outcome: string): unknown {
  if (!(error instanceof RefusalError)) return error;
  const { status, error: cause } = describeError(error);
  const message = `${resource.type} '${excerpt(resource.name)}': ${cause.message} ${outcome}`;
  return new ArmError(error.kind, code, message, [403, 429, 500, 503, 504].includes(status) ? status : 400, [cause]);
}

export async function readDeployment(call: ArmCall): Promise<DeploymentRequest> {
  const name = call.parameter("deployment");
  call.entry?.note({ details: { group: call.parameter("group"), name } });
  const group = await requireGroup(call);
  if (!call.catalog.namespaces.list().some((each) => mayManage(call, each.name))) {
    throw forbidden(call.bearer, "a role with the right Manage");
  }
  if (!NAME.test(name)) throw invalid("A deployment's name must be 1 to 64 letters, digits and _ ( ) . -");
  const properties = readProperties(await readEnvelope(call, ["tags"]));
  const deployment = deploymentIn(call, properties, group, name);
  const template = await runOnThread("evaluateTemplate", [deployment]).catch((error: unknown) => {
    throw error instanceof RefusalError ? new ArmError("badArgument", "InvalidTemplate", error.message) : error;
  });
  if (template.resources.length > MAX_RESOURCES) {
    throw invalid(`The template has ${template.resources.length} resources, and the limit is ${MAX_RESOURCES}.`);
  }
  for (const namespace of new Set(template.resources.map(({ id }) => namespaceNameIn(id)))) {
    if (mayManage(call, namespace)) continue;
    throw forbidden(call.bearer, `a role with the right Manage in the namespace '${excerpt(namespace)}'`);
  }
  const outputs: DeploymentRequest["outputs"] = (lookUp) =>
    settleOutputs((answers) => runOnThread("evaluateOutputs", [deployment, answers]), lookUp);
  return { ...template, id: deploymentId(group, name), name, group, properties, outputs };
}

/** Each resource is judged again, exactly, as it is deployed. */
function mayManage({ bearer }: ArmCall, namespace: string): boolean {
  return holdsAnywhere(bearer.rightsIn(namespace), "Manage");
}

function readProperties(body: Members): Members {
  body.object("tags").allowOnly([]);
  const properties = body.object("properties");
  for (const [name, reason] of Object.entries(UNSUPPORTED)) {
    if (properties.get(name) !== undefined) throw invalid(`${properties.pathOf(name)} is not supported. ${reason}`);
  }
  if (properties.read("mode", oneOf(["Incremental", "Complete"])) === "Complete") {
    throw invalid("The mode Complete is not supported. `busway import --entities --prune` deletes what a file lacks.");
  }
  return properties.allowOnly(["mode", "template", "parameters", "whatIfSettings", "debugSetting", "validationLevel"]);
}

function deploymentIn(call: ArmCall, properties: Members, group: ResourceGroup, deploymentName: string): Deployment {
  const { subscription: subscriptionId, name: resourceGroup, location } = group;
  const now = call.runtime.wallTimeMs();
  const target = { subscriptionId, tenantId: TENANT_ID, resourceGroup, location, deploymentName, now };
  return deploymentOf(properties.get("template"), properties.get("parameters"), target);
}

function invalid(message: string): ArmError {
  return new ArmError("badArgument", "InvalidDeployment", message);
}
