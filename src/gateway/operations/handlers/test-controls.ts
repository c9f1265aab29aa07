/** The routes of development mode. */

import type { ReplyOf } from "../../../api/types.ts";
import { DEVELOPMENT_KEY, ROOT_KEY_NAME } from "../../../model/keys.ts";
import { connectionStringFor } from "../connection-strings.ts";
import type { Handlers, Services } from "../services.ts";
import { createThrowaway, injectFault, requireFaults } from "../test-controls.ts";
import { requireNamespace } from "./unit.ts";

export const testHandlers = {
  async createThrowawayNamespace({ services, context, parameters }) {
    const name = await createThrowaway(services, services.catalog, parameters);
    return {
      name,
      connectionString: connectionStringFor(context, name, { keyName: ROOT_KEY_NAME, key: DEVELOPMENT_KEY }),
    };
  },
  async deleteThrowawayNamespace({ services, parameters }) {
    await services.catalog.namespaces.delete(parameters.name);
    await requireFaults(services).clear(parameters.name);
  },
  getNamespaceClock: async ({ services, parameters }) => readClock(services, parameters.name),
  async advanceNamespaceClock({ services, parameters, body }) {
    await services.advanceNamespace(parameters.name, body.advanceMs);
    return readClock(services, parameters.name);
  },
  injectFault: ({ services, grant, body }) => injectFault(services, grant.namespace, body),
  clearFaults: ({ services, grant }) => requireFaults(services).clear(grant.namespace),
} satisfies Partial<Handlers>;

function readClock(services: Services, nameOrAlias: string): ReplyOf<"getNamespaceClock"> {
  const { runtime, sharedOffsetMs } = services;
  const offsetMs = sharedOffsetMs() + runtime.namespaceClocks.leadOf(requireNamespace(services, nameOrAlias).name);
  return { now: new Date(runtime.wallTimeMs() + offsetMs).toISOString(), offsetMs };
}
