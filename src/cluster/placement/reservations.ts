import type { NamespaceDefinition } from "../../model/definitions.ts";

/** Which stores and brokers premium namespaces have to themselves. All the rest form one shared pool. */
export class Reservations {
  private readonly stores = new Map<string, string>();
  private readonly brokers = new Map<string, string>();

  constructor(namespaces: readonly Pick<NamespaceDefinition, "name" | "premium">[]) {
    for (const { name, premium } of namespaces) {
      for (const store of premium?.stores ?? []) this.stores.set(store, name);
      for (const broker of premium?.brokers ?? []) this.brokers.set(broker, name);
    }
  }

  ofStore(store: string): string | null {
    return this.stores.get(store) ?? null;
  }

  ofBroker(nodeId: string): string | null {
    return this.brokers.get(nodeId) ?? null;
  }

  allows(nodeId: string, store: string): boolean {
    return this.ofBroker(nodeId) === this.ofStore(store);
  }
}
