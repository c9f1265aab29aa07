import { fileURLToPath } from "node:url";
import { ServiceBusClient } from "@azure/service-bus";
import { startBusway } from "busway";
import { test as base } from "vitest";

const config = fileURLToPath(new URL("../Config.json", import.meta.url));

/** One server for each file. Each test gets its own copy of the entities, with its own clock. */
export const test = base
  // biome-ignore lint/correctness/noEmptyPattern: Vitest reads the dependencies of a fixture from this pattern
  .extend("busway", { scope: "file" }, async ({}, { onCleanup }) => {
    const busway = await startBusway({ config });
    onCleanup(() => busway.stop());
    return busway;
  })
  .extend("namespace", async ({ busway }, { onCleanup }) => {
    const namespace = await busway.createNamespace({ fromConfig: true });
    onCleanup(() => namespace.delete());
    return namespace;
  })
  .extend("client", ({ namespace }, { onCleanup }) => {
    const client = new ServiceBusClient(namespace.connectionString);
    onCleanup(() => client.close());
    return client;
  });
