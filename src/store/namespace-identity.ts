/** A name may pass from one tenant to another, so it does not say whose a fragment's copy of an entity is. */

import { createHash } from "node:crypto";
import { DEFAULT_NAMESPACE, type EntityDefinition, type NamespaceDefinition } from "../model/definitions.ts";

/** The id under which a lost namespace is made again for entities of version 1, which do not know the real one. */
export function standInId(namespace: string): string {
  return createHash("sha256").update(namespace).digest("hex").slice(0, 32);
}

export function namespaceIdOf(entity: EntityDefinition): string {
  return entity.namespaceId ?? standInId(entity.namespace);
}

/** `namespace` is the one that now has the name. The default one never changes hands. */
export function belongsTo(entity: EntityDefinition, namespace: NamespaceDefinition): boolean {
  if (namespace.name === DEFAULT_NAMESPACE || namespace.id === namespaceIdOf(entity)) return true;
  return entity.namespaceId === undefined && namespace.createdAtMs <= entity.createdAtMs;
}
