import { type ApiEndpoint, type Operation, ROUTES } from "./route-table.ts";

/** The right View changes nothing, so a route that it opens is a POST only because it needs a body. */
const OPEN_TO_VIEW: ReadonlySet<ApiEndpoint["needs"]> = new Set(["View", "viewSome", "peek"]);
const DRY_RUNS: ReadonlySet<Operation> = new Set(["checkConfig"]);

export const SHOW_SECRETS: ReadonlySet<Operation> = new Set(["listKeys", "getNamespace"]);

/** A new route that may change something, or exports, is audited without being named here. */
export function isAudited(name: Operation): boolean {
  const { method, needs } = ROUTES[name];
  if (SHOW_SECRETS.has(name) || name.startsWith("export")) return true;
  return method !== "GET" && !OPEN_TO_VIEW.has(needs) && !DRY_RUNS.has(name);
}
