import { onTestFinished } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { Catalog, type ContainerLoad } from "../../src/catalog/index.ts";
import type { Command } from "../../src/model/commands.ts";
import type { Router } from "../../src/model/router.ts";
import { checkRule, newInRule } from "../../src/rules/index.ts";
import { SystemRuntime } from "../../src/server/system-runtime.ts";
import type { GatewayStore } from "../../src/store/gateway-store.ts";
import { openEmbeddedStores } from "../../src/store/open.ts";

/**
 * Catalogs as several gateways would have them, over one real gateway store. They hear of each other only by polling.
 * Each can be cut off from the store, and what it tells the containers is recorded.
 */
export async function sharedStore() {
  const stores = await openEmbeddedStores({ inMemory: true });
  const runtime = new SystemRuntime();
  onTestFinished(() => {
    runtime.cancelTimers();
    return stores.close();
  });

  async function gateway() {
    const state = {
      store: "up" as "up" | "down" | "frozen",
      /** Without those that polling makes. */
      queries: [] as string[],
      commands: [] as Command[],
      loads: [] as ContainerLoad[],
      answer: (done: Parameters<Router["submit"]>[2]) => done({ ok: true, value: null }),
    };
    const definitions = new Proxy(stores.gatewayStore.definitions, {
      get:
        (target, method: keyof GatewayStore["definitions"]) =>
        (...args: unknown[]) => {
          if (method !== "changedSince" && method !== "listNamespaces") state.queries.push(method);
          if (state.store === "down") return Promise.reject(new Error("connection refused"));
          return state.store === "frozen" ? new Promise(() => {}) : Reflect.apply(target[method], target, args);
        },
    });
    const store = Object.create(stores.gatewayStore, { definitions: { value: definitions } });
    const catalog = await Catalog.open({ store, runtime, logger: silentLogger, checkRule, newInRule });
    onTestFinished(() => catalog.close());
    const router = {
      isServing: () => true,
      submit(_container: number, command: Command, done: Parameters<Router["submit"]>[2]) {
        state.commands.push(command);
        setImmediate(() => state.answer(done));
      },
    } as unknown as Router;
    const self = { id: "self", role: "all" as const };
    const peers = {
      self,
      nodes: () => [self, { id: "front", role: "gateway" as const }],
      handle: () => {},
      call: async () => null,
    };
    catalog.connect({ router, peers, containerLoads: () => state.loads });
    return Object.assign(state, { catalog });
  }

  return { store: stores.gatewayStore, runtime, gateway };
}
