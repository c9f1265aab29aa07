import type { NamespaceDefinition } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";

/** What is left out stays as it is, and null takes a limit off. */
export interface QuotaPatch {
  readonly maxEntities?: number;
  readonly maxConnections?: number;
  readonly maxOperationsPerSecond?: number | null;
  readonly maxSizeInMegabytes?: number | null;
}

const HIGHEST: Readonly<Record<keyof QuotaPatch, number>> = {
  maxEntities: 1_000_000,
  maxConnections: 1_000_000,
  maxOperationsPerSecond: 1_000_000_000,
  maxSizeInMegabytes: 1_000_000_000,
};

const QUOTAS = Object.keys(HIGHEST) as ReadonlyArray<keyof QuotaPatch>;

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
    if (value === undefined || (Number.isInteger(value) && value >= 1 && value <= HIGHEST[quota])) continue;
    const message = `${quota} cannot be '${value}': it must be a whole number from 1 to ${HIGHEST[quota]}.`;
    throw new RefusalError("badArgument", message);
  }
}
