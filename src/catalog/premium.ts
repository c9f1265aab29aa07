import type { NamespaceDefinition } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { type CatalogContext, reading } from "./context.ts";

function refuse(message: string): never {
  throw new RefusalError("badArgument", message);
}

/** A new premium namespace may take only what nobody uses, and must leave the others a store and a broker. */
export async function checkPremium(context: CatalogContext, { premium }: NamespaceDefinition): Promise<void> {
  if (premium === null) return;
  if (premium.stores.length === 0) refuse("A premium namespace needs at least one messaging store of its own.");
  const { store, cache, logger } = context;
  for (const [part, thing] of [
    ["stores", "messaging store"],
    ["brokers", "broker"],
  ] as const) {
    for (const name of premium[part]) {
      const holder = cache.namespaces().find((other) => other.premium?.[part].includes(name));
      if (holder !== undefined) refuse(`The ${thing} '${name}' belongs to the namespace '${holder.name}'.`);
    }
  }

  const [{ containers, draining, targets }, fragments] = await reading(
    logger,
    Promise.all([store.layout.read(), store.definitions.fragmentCounts()]),
  );
  const known = [...new Set(containers.map((container) => container.store))];
  for (const name of premium.stores) {
    if (!known.includes(name)) refuse(`There is no messaging store '${name}'. The unit has: ${known.join(", ")}.`);
    const isMoving = containers.some(
      ({ id, store }) => targets[id] !== undefined && [store, targets[id]].includes(name),
    );
    if (isMoving || draining.includes(name)) refuse(`Containers are moving to or from the messaging store '${name}'.`);
    if (containers.some((container) => container.store === name && (fragments.get(container.id) ?? 0) > 0)) {
      refuse(`The messaging store '${name}' holds entities of other namespaces. Add an empty one.`);
    }
  }
  const reserved = [...premium.stores, ...cache.namespaces().flatMap((other) => other.premium?.stores ?? [])];
  if (known.every((name) => reserved.includes(name) || draining.includes(name))) {
    refuse("At least one messaging store must be left for the namespaces that are not premium.");
  }
  checkBrokers(context, premium.brokers);
}

/** A broker that has not started yet may be named. */
function checkBrokers({ cache, owners }: CatalogContext, brokers: readonly string[]): void {
  if (brokers.length === 0) refuse("A premium namespace needs at least one broker of its own: no other serves it.");
  const nodes = owners.unit.peers.nodes();
  const gateway = nodes.find(({ id, role }) => role === "gateway" && brokers.includes(id));
  if (gateway !== undefined) refuse(`The node '${gateway.id}' is a gateway, not a broker.`);
  const reserved = [...brokers, ...cache.namespaces().flatMap((other) => other.premium?.brokers ?? [])];
  if (nodes.every(({ id, role }) => role === "gateway" || reserved.includes(id))) {
    refuse("At least one running broker must be left for the namespaces that are not premium.");
  }
}
