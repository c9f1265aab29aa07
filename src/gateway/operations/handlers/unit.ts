/** Namespaces, connections, and the unit as a whole. */

import type { Namespace, ReplyOf } from "../../../api/types.ts";
import { namespaceNotFound } from "../../../catalog/context.ts";
import type { NamespaceDefinition } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { DEVELOPMENT_KEY, findAuthorizationRule, ROOT_KEY_NAME } from "../../../model/keys.ts";
import { excerpt } from "../../../model/names.ts";
import { parseAddress } from "../../../model/paths.ts";
import { connectionStringFor } from "../connection-strings.ts";
import type { Call, Handlers, Services } from "../services.ts";

export const unitHandlers = {
  getStatus: async ({ services }) => services.status(),
  async forgetNode({ services, parameters: { id } }) {
    const { nodes, lostNodes } = services.status();
    if (nodes.some((node) => node.id === id))
      throw new RefusalError("badArgument", `The node '${id}' is still registered. Only a lost one can be forgotten.`);
    if (!lostNodes.some((node) => node.id === id))
      throw new RefusalError("entityNotFound", `This gateway misses no node '${excerpt(id)}'.`);
    await services.forgetNode(id);
  },

  getOwnNamespace: async ({ services, grant }) => ({
    ...describe(requireNamespace(services, grant.namespace)),
    access: { principal: grant.principal, rights: grant.rights, limited: grant.limited },
    unitRoot: grant.isUnitRoot,
  }),
  listNamespaces: async ({ services }) => ({ items: services.catalog.namespaces.list().map(describe) }),
  getNamespace: async (call) => open(call, requireNamespace(call.services, call.parameters.name)),
  createNamespace: async (call) =>
    open(call, await call.services.catalog.namespaces.create(call.parameters.name, call.body)),
  updateNamespace: async ({ services, parameters, body }) =>
    describe(await services.catalog.namespaces.update(parameters.name, body)),
  deleteNamespace: ({ services, parameters, report }) =>
    services.catalog.namespaces.delete(parameters.name, (finished, total) => report({ finished, total })),

  listConnections: ({ services, grant, parameters: { entity, ...filter } }) =>
    services.connections.list(grant, { ...filter, path: entity && parseAddress(entity).path }),
  async dropConnection({ services, grant, parameters }) {
    const { answers, silentNodes } = await services.connections.drop({ namespace: grant.namespace, id: parameters.id });
    if (answers.some((count) => count > 0)) return;
    if (silentNodes.length > 0) throw new RefusalError("timeout", `The gateway '${silentNodes[0]}' did not answer.`);
    throw new RefusalError("entityNotFound", `There is no connection '${excerpt(parameters.id)}'.`);
  },
} satisfies Partial<Handlers>;

export function requireNamespace({ catalog }: Services, name: string): NamespaceDefinition {
  const namespace = catalog.findNamespace(name);
  if (namespace === null) throw namespaceNotFound(name);
  return namespace;
}

function describe(namespace: NamespaceDefinition): Namespace {
  const { name, aliases, premium, maxEntities, maxConnections, createdAtMs } = namespace;
  const maxOperationsPerSecond = namespace.maxOperationsPerSecond ?? null;
  const maxSizeInMegabytes = namespace.maxSizeInMegabytes ?? null;
  return {
    name,
    aliases,
    premium,
    maxEntities,
    maxConnections,
    maxOperationsPerSecond,
    maxSizeInMegabytes,
    createdAtMs,
  };
}

/** Only the default namespace of a development server has no root key stored. */
function open({ context }: Pick<Call, "context">, namespace: NamespaceDefinition): ReplyOf<"getNamespace"> {
  const key = findAuthorizationRule(namespace.authorizationRules, ROOT_KEY_NAME)?.primaryKey ?? DEVELOPMENT_KEY;
  const connectionString = connectionStringFor(context, namespace.name, { keyName: ROOT_KEY_NAME, key });
  return { ...describe(namespace), connectionString };
}
