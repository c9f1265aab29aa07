import { describe, expect, onTestFinished, test, vi } from "vitest";
import { silentLogger as logger } from "../../src/base/logger.ts";
import { Broker } from "../../src/broker/broker.ts";
import { ClusterNode, type ClusterNodeOptions } from "../../src/cluster/node.ts";
import { TlsTransport } from "../../src/cluster/peers/tls-transport.ts";
import { RefusalError } from "../../src/model/errors.ts";
import { request } from "../../src/model/router.ts";
import { SystemRuntime } from "../../src/server/system-runtime.ts";
import { openEmbeddedStores } from "../../src/store/open.ts";
import type { Stores } from "../../src/store/stores.ts";

async function openStores() {
  const stores = await openEmbeddedStores({ inMemory: true });
  onTestFinished(() => stores.close());
  return stores;
}

function createNode({ gatewayStore }: Stores, options: Partial<ClusterNodeOptions>) {
  const runtime = new SystemRuntime();
  const transport = new TlsTransport({ runtime, host: "127.0.0.1", port: 0, advertisedAddress: null });
  const defaults = { nodeId: "node", role: "gateway", messagingStores: [] } as const;
  const node = new ClusterNode({ runtime, logger, gatewayStore, transport, ...defaults, ...options });
  onTestFinished(() => node.stop());
  return { node, runtime };
}

describe("an embedded node", () => {
  test("is unhealthy and refuses by name while its store fails, and recovers by itself", async () => {
    const stores = await openStores();
    const [store] = stores.messagingStores.values();
    const { node, runtime } = createNode(stores, { role: "all", messagingStores: [store!], transport: null });
    const directory = {
      changesSince: async () => ({ state: "deleted" }) as const,
      fragmentsIn: async () => [],
      restore: async () => {},
      findTarget: async () => null,
    };
    const entity = { namespace: "default", entityId: "gone", version: 1, fragment: 0 };
    const sync = () => request(node.router, 0, { kind: "sync", entity });

    const failure = vi.spyOn(store!, "claim").mockRejectedValue(new Error("The disk is full."));
    await node.start(new Broker({ runtime, logger, stores: stores.messagingStores, directory, router: node.router }));
    expect(node.isHealthy()).toBe(false);
    await expect(sync()).rejects.toMatchObject({ kind: "serverBusy", message: expect.stringContaining(store!.name) });

    failure.mockRestore();
    await expect.poll(() => node.isHealthy()).toBe(true);
    await expect(sync()).resolves.toBeNull();
    expect(new Set(node.status().containers.map(({ owner }) => owner))).toEqual(new Set(["node"]));
  });
});

describe("calls between nodes", () => {
  async function twoNodes() {
    const stores = await openStores();
    const [a, b] = ["a", "b"].map((nodeId) => createNode(stores, { nodeId }).node) as [ClusterNode, ClusterNode];
    await a.start(null);
    await b.start(null);
    await expect.poll(() => [a, b].map(({ peers }) => peers.nodes().length)).toEqual([2, 2]);
    return { a, b };
  }

  test("answers and refusals reach the caller as they were given, and other failures say nothing of their cause", async () => {
    const { a, b } = await twoNodes();
    b.peers.handle("echo", (payload) => payload);
    b.peers.handle("refuse", () => Promise.reject(new RefusalError("quotaExceeded", "Full.")));
    b.peers.handle("fail", () => Promise.reject(new Error("secret")));
    const payload = { text: "é", bytes: Buffer.from([0, 255]), list: [1.5, null] };
    for (const { peers } of [a, b]) {
      expect(await peers.call("b", "echo", payload)).toEqual(payload);
      await expect(peers.call("b", "refuse", null)).rejects.toMatchObject({ kind: "quotaExceeded", message: "Full." });
      await expect(peers.call("b", "fail", null)).rejects.toMatchObject({
        kind: "internal",
        message: expect.not.stringContaining("secret"),
      });
    }
  });

  test("a call that a node leaves unanswered is a timeout, and one to a node that has left is refused as busy", async () => {
    const { a, b } = await twoNodes();
    b.peers.handle("leave", () => b.stop());
    await expect(a.peers.call("b", "leave", null)).rejects.toMatchObject({ kind: "timeout" });
    await expect.poll(() => a.peers.nodes()).toEqual([{ id: "a", role: "gateway" }]);
    await expect(a.peers.call("b", "leave", null)).rejects.toMatchObject({ kind: "serverBusy" });
  });
});
