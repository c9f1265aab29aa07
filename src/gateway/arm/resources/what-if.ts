/** Validating a deployment, and saying what it would change. */

import { setImmediate } from "node:timers/promises";
import { nameKey } from "../../../model/definitions.ts";
import { oneOf } from "../../../model/readers.ts";
import type { TemplateResource } from "../../../topology/template/evaluate.ts";
import type { ArmCall, ArmReply } from "../call.ts";
import { DEPLOYMENT_TYPE, type DeploymentRequest, failureOf, readDeployment, skippedIn } from "./deployment-request.ts";
import { groupId } from "./groups.ts";
import { findResource, namespaceNameIn } from "./invoke.ts";
import { differences, type Preview, preview } from "./preview.ts";

/** Checks every resource against what exists, and changes nothing. */
export async function previewAll(
  call: ArmCall,
  { resources }: DeploymentRequest,
): Promise<Map<TemplateResource, Preview>> {
  const declaredSkus = new Map(
    resources.flatMap(({ id, sku }) => (sku?.name ? [[nameKey(namespaceNameIn(id)), String(sku.name)] as const] : [])),
  );
  const isPremium = (name: string): boolean => {
    const stored = call.catalog.findNamespace(name);
    const sku = declaredSkus.get(nameKey(name)) ?? stored?.resourceManager?.sku.name;
    return sku === undefined ? Boolean(stored?.premium) : nameKey(sku) === "premium";
  };
  const previews = new Map<TemplateResource, Preview>();
  for (const resource of resources) {
    // What is new is answered from memory, and thousands of those would hold up every other client.
    await setImmediate();
    try {
      const current = await findResource(call, resource.id);
      previews.set(resource, await preview(call, resource, current, isPremium(namespaceNameIn(resource.id))));
    } catch (error) {
      throw failureOf(error, resource, "InvalidTemplateDeployment", "Nothing was deployed.");
    }
  }
  return previews;
}

export async function validate(call: ArmCall): Promise<ArmReply> {
  const request = await readDeployment(call);
  await previewAll(call, request);
  const properties = {
    provisioningState: "Succeeded",
    mode: "Incremental",
    validatedResources: request.resources.map(({ id }) => ({ id })),
    diagnostics: skippedIn(request),
  };
  return { body: { id: request.id, name: request.name, type: DEPLOYMENT_TYPE, properties } };
}

export async function whatIf(call: ArmCall): Promise<ArmReply> {
  const request = await readDeployment(call);
  const settings = request.properties.object("whatIfSettings").allowOnly(["resultFormat"]);
  const isBrief = settings.read("resultFormat", oneOf(["FullResourcePayloads", "ResourceIdOnly"])) === "ResourceIdOnly";
  const changes = [...(await previewAll(call, request))].map(([{ id, type }, { before, after }]) => {
    const delta = before === null ? undefined : differences(before, after);
    const changeType = delta === undefined ? "Create" : delta.length > 0 ? "Modify" : "NoChange";
    const whole = (parts: object | null): object | undefined => (parts === null ? undefined : { id, type, ...parts });
    return { resourceId: id, changeType, ...(!isBrief && { before: whole(before), after: whole(after), delta }) };
  });
  const skipped = request.skipped.map(({ type, name, reason }) => ({
    resourceId: `${groupId(request.group)}/providers/${type}/${name}`,
    changeType: "Unsupported",
    unsupportedReason: `It is skipped: ${reason}.`,
  }));
  return { body: { status: "Succeeded", properties: { changes: [...changes, ...skipped] } } };
}
