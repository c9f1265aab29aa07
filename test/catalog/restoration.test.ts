import { describe, expect, test } from "vitest";
import type { MessagingDefinition } from "../../src/model/definitions.ts";
import { sharedStore } from "./catalogs.ts";

const ALL = { skip: 0, top: 100 };

describe.for(["this version", "version 1"])("a lost queue that %s made", (maker) => {
  /** The copies that brokers would hold of two queues of the namespace 'shop', which the gateway store knows nothing of. */
  async function lostQueues() {
    const { catalog } = await (await sharedStore()).gateway();
    const namespace = await catalog.namespaces.create("shop");
    const copyOf = async (name: string) => {
      const { namespaceId, ...made } = await catalog.entities.create("shop", "queue", name);
      const entity = (maker === "version 1" ? made : { ...made, namespaceId }) as MessagingDefinition;
      return { entity, subscriptions: [] };
    };
    const [orders, refunds] = [await copyOf("orders"), await copyOf("refunds")];
    await expect.poll(() => Date.now()).toBeGreaterThan(refunds.entity.createdAtMs + 5);
    const { store, gateway } = await sharedStore();
    const restored = (await gateway()).catalog;
    return {
      store,
      catalog: restored,
      orders,
      refunds,
      keepNamespace: () => store.definitions.putNamespace(namespace, null),
      queues: async () => (await restored.entities.list("shop", null, ALL)).map(({ name }) => name),
    };
  }

  test.for(["kept", "lost"])("returns to its own namespace, which was %s", async (fate) => {
    const { catalog, orders, refunds, keepNamespace, queues } = await lostQueues();
    if (fate === "kept") await keepNamespace();
    await catalog.restore(orders);
    await catalog.restore(refunds);
    expect(await queues()).toEqual(["orders", "refunds"]);
  });

  test.for(["kept", "lost"])("does not bring back a namespace that was %s, and then deleted", async (fate) => {
    const { store, catalog, orders, refunds, keepNamespace } = await lostQueues();
    await (fate === "kept" ? keepNamespace() : catalog.restore(refunds));
    await catalog.namespaces.delete("shop");
    await catalog.restore(orders).catch(() => {});
    expect(await store.definitions.findNamespace("shop")).toBeNull();
    // Nothing says for certain whose the older one is, so its data is kept.
    const state = maker === "version 1" ? "unknown" : "deleted";
    expect(await store.definitions.changesSince("shop", orders.entity.id, 1)).toEqual({ state });
  });

  test("stays out of a namespace that is made under the name of its deleted one", async () => {
    const { catalog, orders, keepNamespace, queues } = await lostQueues();
    await keepNamespace();
    await catalog.namespaces.delete("shop");
    await catalog.namespaces.create("shop");
    await catalog.restore(orders).catch(() => {});
    expect(await queues()).toEqual([]);
  });

  test("stays out of a namespace that took the name of its lost one, until that is deleted", async () => {
    const { catalog, orders, queues } = await lostQueues();
    await catalog.namespaces.create("shop");
    await expect(catalog.restore(orders)).rejects.toThrow("another namespace named 'shop'");
    expect(await queues()).toEqual([]);
    if (maker === "version 1") return;
    await catalog.namespaces.delete("shop");
    await catalog.restore(orders);
    expect(await queues()).toEqual(["orders"]);
  });

  test("forwards nothing to a later namespace of the same name", async () => {
    const { catalog, orders } = await lostQueues();
    await catalog.namespaces.create("shop");
    const refunds = await catalog.entities.create("shop", "queue", "refunds");
    expect(await catalog.findTarget("shop", "refunds", orders.entity)).toBeNull();
    expect(await catalog.findTarget("shop", "refunds", refunds)).not.toBeNull();
  });
});
