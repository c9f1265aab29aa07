import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { apiFor } from "../gateway/operations/api.ts";
import { ROOT, runBusway, temporaryDirectory } from "../support/server.ts";

export const TEMPLATES = join(ROOT, "test/topology/fixtures/templates");

export function fileWith(name: string, content: string | Buffer) {
  const path = join(temporaryDirectory(), name);
  writeFileSync(path, content);
  return path;
}

/** As a config file has them, without the namespace's name. */
export async function entitiesAt(connectionString: string, keys: "include" | "omit" = "omit") {
  const { Name: _, ...entities } = JSON.parse(await apiFor(connectionString).call("exportConfig", { keys })).UserConfig
    .Namespaces[0];
  return entities;
}

export async function emptyNamespace(server: { connectionString: string }, env = {}) {
  const { connectionString } = await apiFor(server.connectionString).call("createThrowawayNamespace", {});
  const options = { cwd: TEMPLATES, env: { ...env, BUSWAY_CONNECTION_STRING: connectionString } };
  return {
    connectionString,
    api: apiFor(connectionString),
    busway: (...args: string[]) => runBusway(args, options),
    entities: (keys?: "include") => entitiesAt(connectionString, keys),
  };
}
