/** Resource groups. One exists once it has been made, and also while a namespace says that it lies there. */

import { type GroupName, groupKey, type ResourceGroup } from "../../../catalog/index.ts";
import { DEFAULT_NAMESPACE, nameKey } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { excerpt } from "../../../model/names.ts";
import { plainName, type Reader } from "../../../model/readers.ts";
import type { Members } from "../../../topology/arm/members.ts";
import { type ArmCall, type ArmReply, type ArmRoute, GROUP_PATH, SUBSCRIPTION_PATH } from "../call.ts";
import { ArmError, describeError, forbidden, noteStranger, requireEveryNamespace } from "../errors.ts";
import { LOCATION } from "../namespace-properties.ts";
import { type NamespaceScope, PROVIDERS } from "../namespace-scope.ts";
import { checkGroupName, describeNamespace, visibleNamespaces } from "../namespaces.ts";
import { PAGE_QUERY, pageOf } from "../paging.ts";
import { readEnvelope } from "../request-body.ts";
import { readTags } from "../tags.ts";
import { invokeOn } from "./invoke.ts";

const MANAGER: Reader<string> = {
  expected: "at most 1024 characters long",
  read: (text) => (text.length <= 1024 ? text : null),
};

function nameIn(call: ArmCall): GroupName {
  return { subscription: nameKey(call.parameter("subscription")), name: call.parameter("group") };
}

export function groupId({ subscription, name }: GroupName): string {
  return `/subscriptions/${subscription}/resourceGroups/${name}`;
}

function namespacesAt(call: ArmCall): NamespaceScope[] {
  return PROVIDERS.flatMap((provider) => visibleNamespaces(call, provider));
}

/** Those of the path's subscription, or the one that it names. A namespace's owner sees only the group that holds it. */
export async function visibleGroups(call: ArmCall): Promise<ResourceGroup[]> {
  const asked = nameIn(call);
  const groups = new Map<string, ResourceGroup>();
  for (const { resource } of namespacesAt(call)) {
    const { subscription, resourceGroup: name, location } = resource;
    groups.set(groupKey({ subscription, name }), { subscription, name, location: plainName(location), tags: {} });
  }
  const seesAll = call.bearer.viewsEveryNamespace;
  for (const group of await call.catalog.resourceGroups.list()) {
    const isAsked = groupKey(group) === groupKey({ ...asked, name: asked.name || group.name });
    if (isAsked && (seesAll || groups.has(groupKey(group)))) groups.set(groupKey(group), group);
  }
  return [...groups.values()].sort((left, right) => (groupKey(left) < groupKey(right) ? -1 : 1));
}

export async function requireGroup(call: ArmCall): Promise<ResourceGroup> {
  const [group] = await visibleGroups(call);
  const seesAll = call.bearer.viewsEveryNamespace;
  // What a tenant does counts toward its own share of the audit trail.
  const [own] = seesAll ? [] : namespacesAt(call);
  if (own !== undefined) call.entry?.note({ namespace: own.definition });
  if (group !== undefined) return group;
  const name = excerpt(call.parameter("group"));
  if (seesAll) {
    throw new ArmError("entityNotFound", "ResourceGroupNotFound", `Resource group '${name}' could not be found.`);
  }
  noteStranger(call.entry, call.bearer);
  throw forbidden(call.bearer, `a role in a namespace of the group '${name}'`);
}

function describe(group: ResourceGroup): object {
  const { name, location, tags, managedBy } = group;
  const type = "Microsoft.Resources/resourceGroups";
  return { id: groupId(group), name, type, location, managedBy, tags, properties: { provisioningState: "Succeeded" } };
}

function authorizeChange(call: ArmCall): void {
  call.entry?.note({ details: { ...nameIn(call) } });
  if (!call.bearer.managesEveryNamespace) noteStranger(call.entry, call.bearer);
  requireEveryNamespace(call.bearer);
}

/** Only what the body gives. */
function readChange(body: Members): Partial<ResourceGroup> {
  const managedBy = body.read("managedBy", MANAGER);
  return { ...(body.get("tags") !== undefined && { tags: readTags(body) }), ...(managedBy && { managedBy }) };
}

async function put(call: ArmCall): Promise<ArmReply> {
  authorizeChange(call);
  const name = nameIn(call);
  checkGroupName(name.name);
  const body = await readEnvelope(call, ["tags", "managedBy"]);
  const asked = { tags: {}, ...readChange(body), location: plainName(body.require("location", LOCATION)) };
  let status = 201;
  const group = await call.catalog.resourceGroups.change(name, (current) => {
    if (current !== null && current.location !== asked.location) {
      const message = `The resource group '${current.name}' already exists in '${current.location}', and cannot move.`;
      throw new ArmError("entityExists", "InvalidResourceGroupLocation", message);
    }
    status = current === null ? 201 : 200;
    return { ...name, name: current?.name ?? name.name, ...asked };
  });
  return { status, body: describe(group) };
}

async function patch(call: ArmCall): Promise<ArmReply> {
  authorizeChange(call);
  const known = await requireGroup(call);
  const asked = readChange(await readEnvelope(call, ["tags", "managedBy"]));
  const group = await call.catalog.resourceGroups.change(known, (current) => ({ ...(current ?? known), ...asked }));
  return { body: describe(group) };
}

/** As on Azure its namespaces go too, but never one that Resource Manager did not put there. */
async function remove(call: ArmCall): Promise<ArmReply> {
  authorizeChange(call);
  const group = await requireGroup(call);
  const held = namespacesAt(call);
  const kept = held.find(({ definition }) => definition.name === DEFAULT_NAMESPACE || !definition.resourceManager);
  if (kept !== undefined) {
    const message = `The group holds the namespace '${kept.name}', which is not deleted with a group. Nothing was deleted.`;
    throw new ArmError("entityExists", "ResourceGroupDeletionBlocked", message);
  }
  for (const [done, { id, name }] of held.entries()) {
    await invokeOn(call, "DELETE", id).catch(async (cause: unknown) => {
      if (!(cause instanceof RefusalError)) throw cause;
      await call.entry?.fail(cause, done > 0);
      const { status, error } = describeError(cause);
      const message = `The namespace '${name}': ${error.message} The ${done} of ${held.length} before it were deleted.`;
      throw new ArmError(cause.kind, error.code, message, status);
    });
  }
  const { deployments, resourceGroups } = call.catalog;
  await deployments.remove(group, await deployments.list(group));
  await resourceGroups.change(group, () => null);
  return {};
}

/** Terraform deletes only a group for which this is empty. */
async function listResources(call: ArmCall): Promise<ArmReply> {
  await requireGroup(call);
  return pageOf(call, namespacesAt(call), (scopes) => scopes.map((scope) => describeNamespace(call, scope)));
}

export const GROUP_ROUTES: readonly ArmRoute[] = [
  {
    method: "GET",
    path: `${SUBSCRIPTION_PATH}/resourceGroups`,
    query: PAGE_QUERY,
    handle: async (call) => pageOf(call, await visibleGroups(call), (groups) => groups.map(describe)),
  },
  { method: "GET", path: GROUP_PATH, handle: async (call) => ({ body: describe(await requireGroup(call)) }) },
  { method: "HEAD", path: GROUP_PATH, handle: (call) => requireGroup(call).then(() => ({ status: 204 })) },
  { method: "PUT", path: GROUP_PATH, action: "putResourceGroup", handle: put },
  { method: "PATCH", path: GROUP_PATH, action: "putResourceGroup", handle: patch },
  { method: "DELETE", path: GROUP_PATH, action: "deleteResourceGroup", handle: remove },
  // All that `$expand` could add is there already.
  { method: "GET", path: `${GROUP_PATH}/resources`, query: [...PAGE_QUERY, "$expand"], handle: listResources },
];
