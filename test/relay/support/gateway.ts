import { onTestFinished } from "vitest";
import { Authenticator } from "../../../src/auth/authenticator.ts";
import { silentLogger } from "../../../src/base/logger.ts";
import type { Runtime } from "../../../src/base/runtime.ts";
import { Catalog } from "../../../src/catalog/index.ts";
import { ClusterNode } from "../../../src/cluster/node.ts";
import { Listener } from "../../../src/gateway/listener/listener.ts";
import type { RelaySettings } from "../../../src/model/setting-table.ts";
import { DEFAULT_RELAY_CONFIGURATION } from "../../../src/relay/configuration.ts";
import { RelayGateway, type RelayOptions } from "../../../src/relay/relay-gateway.ts";
import { SystemRuntime } from "../../../src/server/system-runtime.ts";
import { openEmbeddedStores } from "../../../src/store/open.ts";
import { RelayClients } from "./clients.ts";

/** A runtime all of whose clocks can skip ahead, which those of a whole server cannot. */
export function skippingRuntime() {
  const system = new SystemRuntime();
  const runtime: Runtime = {
    messageClock: system.messageClock,
    namespaceClocks: system.namespaceClocks,
    steadyClock: system.messageClock,
    wallTimeMs: () => system.messageClock.nowMs(),
    defer: system.defer,
    random: system.random,
  };
  return {
    runtime,
    skip: (ms: number) => system.raiseClockOffset(system.clockOffsetMs + ms),
    cancelTimers: () => system.cancelTimers(),
  };
}

/** The parts of a gateway that relays use, on a real port and store, until the test ends. */
export async function startGateway(options: Partial<RelayOptions> = {}) {
  const { runtime, skip, cancelTimers } = skippingRuntime();
  const errors: unknown[] = [];
  const logger = { ...silentLogger, error: (fields: unknown) => errors.push(fields) };
  const stores = await openEmbeddedStores({ inMemory: true });
  const { gatewayStore } = stores;
  const common = { runtime, logger };
  const catalog = await Catalog.open({ ...common, store: gatewayStore, checkRule: () => {}, newInRule: () => null });
  const node = new ClusterNode({
    ...common,
    nodeId: "only",
    role: "gateway",
    gatewayStore,
    messagingStores: [],
    transport: null,
  });
  catalog.connect(node);
  const relay = new RelayGateway({
    ...common,
    catalog,
    authenticator: new Authenticator({ ...common, directory: catalog, development: true, issuer: null }),
    peers: node.peers,
    registry: gatewayStore.registry,
    ...DEFAULT_RELAY_CONFIGURATION,
    ...options,
  });
  const listener = new Listener({
    clock: runtime.steadyClock,
    logger,
    certificates: { current: () => Promise.reject(new Error("These tests use no TLS.")) },
    amqp: null,
    routes: { health: { serve: async () => false }, requests: [relay], upgrades: new Map([["$hc", relay]]) },
    hostnames: [],
    allowPlaintext: false,
  });
  const [port] = await listener.listen("127.0.0.1", [{ port: 0, optional: false }]);
  onTestFinished(async () => {
    await relay.close();
    listener.close();
    catalog.close();
    cancelTimers();
    await stores.close();
  });
  return Object.assign(new RelayClients(port!, runtime.wallTimeMs), {
    relay,
    catalog,
    registry: gatewayStore.registry,
    errors,
    skip,
    create: (name: string, settings: Partial<RelaySettings> = {}) =>
      catalog.entities.create("default", "relay", name, settings),
    exists: async (name: string) => (await gatewayStore.definitions.findEntity("default", name)) !== null,
  });
}
