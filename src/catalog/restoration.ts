import type { HeldDefinitions } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { namespaceIdOf } from "../store/namespace-identity.ts";
import { type CatalogContext, namespaceNotFound } from "./context.ts";
import { Namespaces } from "./namespaces.ts";

/** Takes back from a fragment what the gateway store has lost, so that the messages which it holds stay within reach. */
export async function restoreDefinitions(context: CatalogContext, held: HeldDefinitions): Promise<void> {
  const { store, cache, owners, logger, recorder } = context;
  const { namespace } = held.entity;
  let restored = await store.definitions.restoreEntity(held, recorder);
  if (restored === "noNamespace") {
    await restoreNamespace(context, namespace, namespaceIdOf(held.entity));
    restored = await store.definitions.restoreEntity(held, recorder);
  }
  if (restored === "noNamespace") throw namespaceNotFound(namespace);
  if (restored === "otherNamespace")
    throw new RefusalError("notAllowed", `There is or was another namespace named '${namespace}'.`);
  if (restored === null) return;
  cache.noteWrite(restored, false);
  const fields = { namespace, entity: restored.name };
  logger.warn(fields, "The gateway store had lost an entity or some of its subscriptions, and they were put back");
  // The fragment that asked may be waiting, and so cannot answer. One that misses this catches up within a minute.
  owners.sync(restored).catch((err: unknown) => logger.debug({ ...fields, err }, "A fragment was not told"));
}

/** Fragments know only its name and id. With the id, its other entities find it too. */
async function restoreNamespace(context: CatalogContext, namespace: string, id: string): Promise<void> {
  try {
    await new Namespaces(context).create(namespace, {}, id);
    context.logger.error({ namespace }, "The gateway store had lost a namespace. It was made again, with new keys");
  } catch (error) {
    // Another fragment was first.
    if (!(error instanceof RefusalError && error.kind === "entityExists")) throw error;
  }
}
