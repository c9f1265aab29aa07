/** Deploying a template to a group. Each resource is put as the caller's own request would put it. */

import { holdsOn } from "../../../auth/rights.ts";
import type { DeploymentRecord, ResourceGroup } from "../../../catalog/index.ts";
import { nameKey } from "../../../model/definitions.ts";
import { formatDuration } from "../../../model/durations.ts";
import { RefusalError } from "../../../model/errors.ts";
import { excerpt } from "../../../model/names.ts";
import { WHOLE_NAMESPACE } from "../../../model/paths.ts";
import { type ArmCall, type ArmReply, type ArmRoute, GROUP_PATH } from "../call.ts";
import { ArmError, describeError } from "../errors.ts";
import { PAGE_QUERY, pageOf } from "../paging.ts";
import {
  bodyOf,
  DEPLOYMENT_TYPE,
  type DeploymentRequest,
  type Diagnostic,
  deploymentId,
  failureOf,
  readDeployment,
  skippedIn,
} from "./deployment-request.ts";
import { requireGroup } from "./groups.ts";
import { invokeOn, namespaceNameIn } from "./invoke.ts";
import { previewAll, validate, whatIf } from "./what-if.ts";

const MAX_KEPT_CHARACTERS = 256 * 1024;

const TOO_LARGE_TO_KEEP = {
  level: "Warning",
  code: "DetailsNotKept",
  message: `Its outputs and lists were over ${MAX_KEPT_CHARACTERS} characters, so they were given only once.`,
};

const NOT_RECORDED = {
  level: "Warning",
  code: "DetailsNotKept",
  message: "Its record could not be stored, so this answer may be the only one.",
};

function describe(group: ResourceGroup, { name, properties }: Pick<DeploymentRecord, "name" | "properties">): object {
  return { id: deploymentId(group, name), name, type: DEPLOYMENT_TYPE, properties };
}

/** Notes in `read` the ids that it reads. As on Azure, the value of a secure output is never shown. */
async function outputsOf(
  call: ArmCall,
  request: DeploymentRequest,
  read: string[],
): Promise<{ outputs: object; diagnostics: Diagnostic[] }> {
  const { values, failed } = await request.outputs(async (id, action) => {
    if (namespaceNameIn(id) === "" || (action !== null && nameKey(action) !== "listkeys")) return undefined;
    try {
      const answer = await (action === null ? invokeOn(call, "GET", id) : invokeOn(call, "POST", `${id}/listKeys`));
      read.push(id);
      return JSON.parse(JSON.stringify(answer));
    } catch (error) {
      if (error instanceof RefusalError && [400, 403, 404, 405].includes(describeError(error).status)) return undefined;
      throw error;
    }
  });
  const outputs = Object.entries(values).map(([name, { type, value }]) => [
    name,
    { type: String(type).replace(/^./, (first) => first.toUpperCase()), ...(!/^secure/i.test(type) && { value }) },
  ]);
  return {
    outputs: Object.fromEntries(outputs),
    diagnostics: failed.map(({ name, problem }) => ({
      level: "Warning",
      code: "OutputSkipped",
      target: name,
      message: problem,
    })),
  };
}

async function deploy(call: ArmCall): Promise<ArmReply> {
  const { steadyClock } = call.runtime;
  const startedAtMs = steadyClock.nowMs();
  const request = await readDeployment(call);
  const { group, name, resources } = request;
  await previewAll(call, request);

  const touched = resources.map(({ id }) => id);
  const finish = async (outcome: object, details: { diagnostics?: Diagnostic[] }): Promise<object> => {
    const atMs = Math.floor(call.runtime.wallTimeMs());
    const duration = formatDuration(Math.round(steadyClock.nowMs() - startedAtMs));
    const brief = { ...outcome, mode: "Incremental", timestamp: new Date(atMs).toISOString(), duration };
    const whole = { ...brief, ...details };
    const fits = JSON.stringify(whole).length <= MAX_KEPT_CHARACTERS;
    const properties = fits ? whole : { ...brief, diagnostics: [TOO_LARGE_TO_KEEP] };
    const namespaceIds = [
      ...new Set(touched.flatMap((id) => call.catalog.findNamespace(namespaceNameIn(id))?.id ?? [])),
    ];
    const record = { name, atMs, namespaceIds, properties };
    try {
      if (readerOf(call)(record)) await call.catalog.deployments.add(group, record);
      return whole;
    } catch (err) {
      call.logger.warn({ err, deployment: request.id }, "could not record a deployment");
      return { ...whole, diagnostics: [...(details.diagnostics ?? []), NOT_RECORDED] };
    }
  };
  /** Whatever went wrong, the caller is told what has been done. */
  const stop = async (thrown: unknown, done: number, explain: (cause: RefusalError) => unknown): Promise<never> => {
    const isRefusal = thrown instanceof RefusalError;
    if (!isRefusal) call.logger.error({ err: thrown, deployment: request.id }, "a deployment failed");
    const failure = explain(isRefusal ? thrown : new RefusalError("internal", describeError(thrown).error.message));
    await finish({ provisioningState: "Failed", error: describeError(failure).error }, {});
    await call.entry?.fail(thrown, done > 0);
    throw failure;
  };

  for (const [done, resource] of resources.entries()) {
    const outcome = `The ${done} of ${resources.length} resources before it stay deployed.`;
    await invokeOn(call, "PUT", resource.id, bodyOf(resource)).catch((error: unknown) =>
      stop(error, done, (cause) => failureOf(cause, resource, "DeploymentFailed", outcome)),
    );
  }
  const { outputs, diagnostics } = await outputsOf(call, request, touched).catch((error: unknown) =>
    stop(error, resources.length, (cause) => {
      const message = `All ${resources.length} resources are deployed, but the outputs failed: ${cause.message}`;
      return new ArmError(cause.kind, "DeploymentOutputEvaluationFailed", message, describeError(cause).status);
    }),
  );
  const outputResources = resources.map(({ id }) => ({ id }));
  const details = { outputs, outputResources, diagnostics: [...skippedIn(request), ...diagnostics] };
  call.entry?.note({ details: { resources: resources.length, skipped: request.skipped.length } });
  const properties = await finish({ provisioningState: "Succeeded" }, details);
  return { body: describe(group, { name, properties }) };
}

/** Outputs may hold keys, so a record is for those who manage all of every namespace that it touched. */
function readerOf({ bearer, catalog }: ArmCall): (record: DeploymentRecord) => boolean {
  if (bearer.managesEveryNamespace) return () => true;
  const managed = catalog.namespaces
    .list()
    .filter(({ name }) => holdsOn(bearer.rightsIn(name), WHOLE_NAMESPACE, "Manage"));
  const ids = new Set(managed.map(({ id }) => id));
  return ({ namespaceIds }) => namespaceIds.length > 0 && namespaceIds.every((id) => ids.has(id));
}

/** Those with the path's name, if it has one. Newest first. */
async function recordsOf(call: ArmCall): Promise<{ group: ResourceGroup; records: DeploymentRecord[] }> {
  const name = call.parameter("deployment");
  call.entry?.note({ details: { group: call.parameter("group"), ...(name && { name }) } });
  const group = await requireGroup(call);
  const readable = (await call.catalog.deployments.list(group)).filter(readerOf(call));
  return { group, records: readable.filter((record) => name === "" || nameKey(record.name) === nameKey(name)) };
}

async function list(call: ArmCall): Promise<ArmReply> {
  call.entry?.note({ isRepeatable: true });
  const { group, records } = await recordsOf(call);
  return pageOf(call, records, (page) => page.map((record) => describe(group, record)));
}

async function get(call: ArmCall): Promise<ArmReply> {
  call.entry?.note({ isRepeatable: true });
  const { group, records } = await recordsOf(call);
  if (records[0] !== undefined) return { body: describe(group, records[0]) };
  const message = `Deployment '${excerpt(call.parameter("deployment"))}' could not be found.`;
  throw new ArmError("entityNotFound", "DeploymentNotFound", message);
}

/** Only the record goes. */
async function remove(call: ArmCall): Promise<ArmReply> {
  const { group, records } = await recordsOf(call);
  await call.catalog.deployments.remove(group, records);
  return { status: 204 };
}

const LIST = `${GROUP_PATH}/providers/${DEPLOYMENT_TYPE}`;
const ONE = `${LIST}/{deployment}`;

export const DEPLOYMENT_ROUTES: readonly ArmRoute[] = [
  { method: "GET", path: LIST, action: "showDeployments", query: PAGE_QUERY, handle: list },
  { method: "GET", path: ONE, action: "showDeployments", handle: get },
  { method: "PUT", path: ONE, action: "deploy", handle: deploy },
  { method: "DELETE", path: ONE, action: "deleteDeployment", handle: remove },
  { method: "POST", path: `${ONE}/validate`, handle: validate },
  { method: "POST", path: `${ONE}/whatIf`, handle: whatIf },
];
