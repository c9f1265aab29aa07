import type { NamespaceDefinition } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { HIGHEST_QUOTAS } from "../model/limits.ts";

/** What is left out stays as it is, and null takes a limit off. */
export interface QuotaPatch {
  readonly maxEntities?: number;
  readonly maxConnections?: number;
  readonly maxOperationsPerSecond?: number | null;
  readonly maxSizeInMegabytes?: number | null;
}

const QUOTAS = Object.keys(HIGHEST_QUOTAS) as ReadonlyArray<keyof QuotaPatch>;

export function withQuotas(namespace: NamespaceDefinition, patch: QuotaPatch): NamespaceDefinition {
  const next = { ...namespace };
  for (const quota of QUOTAS) {
    const value = patch[quota];
    if (value === null) delete next[quota];
    else if (value !== undefined) next[quota] = value;
  }
  return next;
}

export function checkQuotas(namespace: NamespaceDefinition): void {
  for (const quota of QUOTAS) {
    const value = namespace[quota];
    if (value === undefined || (Number.isInteger(value) && value >= 1 && value <= HIGHEST_QUOTAS[quota])) continue;
    const message = `${quota} cannot be '${value}': it must be a whole number from 1 to ${HIGHEST_QUOTAS[quota]}.`;
    throw new RefusalError("badArgument", message);
  }
}
