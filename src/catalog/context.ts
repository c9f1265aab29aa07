import type { Logger } from "../base/logger.ts";
import type { Runtime } from "../base/runtime.ts";
import type { Auditor, ChangeRecorder } from "../model/audit.ts";
import type { EntityDefinition, NamespaceDefinition, RuleDefinition } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import type { GatewayStore } from "../store/gateway-store.ts";
import type { DefinitionCache } from "./cache.ts";
import type { FragmentCensus } from "./fragment-census.ts";
import type { Owners } from "./owners.ts";
import type { SerialChanges } from "./serial.ts";

export interface CatalogOptions {
  readonly store: GatewayStore;
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly auditor?: Auditor;
  /** Throws a refusal unless the filter and the action are sound. */
  checkRule(rule: Pick<RuleDefinition, "filter" | "action">): void;
  /** What in a sound rule a broker of version 1 cannot run, or null. */
  newInRule(rule: Pick<RuleDefinition, "filter" | "action">): string | null;
}

/** What the parts of the catalog share. */
export interface CatalogContext extends CatalogOptions {
  readonly cache: DefinitionCache;
  readonly owners: Owners;
  readonly changes: SerialChanges;
  readonly census: FragmentCensus;
  /** Says who makes the changes. */
  readonly recorder?: ChangeRecorder;
}

/** Turns an outage of the gateway store into the refusal that tells a client to try again. */
export function reading<T>(logger: Logger, query: Promise<T>): Promise<T> {
  return query.catch((error: unknown) => {
    logger.debug({ err: error }, "cannot read the gateway store");
    throw new RefusalError("serverBusy", "The gateway store cannot be reached. Try again.");
  });
}

export function writing<T>(logger: Logger, change: Promise<T>): Promise<T> {
  return change.catch((error: unknown) => {
    logger.warn({ err: error }, "cannot write to the gateway store");
    throw new RefusalError("timeout", "The gateway store did not confirm the change. It may have been made.");
  });
}

export function requireNamespace({ cache }: CatalogContext, name: string): NamespaceDefinition {
  const namespace = cache.findNamespace(name);
  if (namespace === null) throw namespaceNotFound(name);
  return namespace;
}

export function namespaceNotFound(name: string): RefusalError {
  return new RefusalError("entityNotFound", `There is no namespace '${name}'.`);
}

export function alreadyExists(path: string): RefusalError {
  return new RefusalError("entityExists", `The messaging entity '${path}' already exists.`);
}

/** For changes, which must start from what is stored and never from what is remembered. */
export function storedEntity(
  context: CatalogContext,
  namespace: string,
  name: string,
): Promise<EntityDefinition | null> {
  return reading(context.logger, context.cache.loadEntity(namespace, name));
}
