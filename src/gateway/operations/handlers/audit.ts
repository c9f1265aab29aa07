import { reading } from "../../../catalog/context.ts";
import type { Handlers } from "../services.ts";

export const auditHandlers = {
  listAudit: ({ services: { audit, logger }, grant, parameters }) =>
    reading(logger, audit.list({ ...parameters, namespaceId: grant.namespaceId })),

  listUnitAudit: ({ services: { audit, logger }, parameters: { inNamespace, ...filter } }) =>
    reading(logger, audit.list({ ...filter, namespace: inNamespace })),
} satisfies Partial<Handlers>;
