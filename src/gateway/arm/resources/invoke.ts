import { holdsAnywhere } from "../../../auth/rights.ts";
import { kindOf } from "../../../model/errors.ts";
import type { ArmCall, Method } from "../call.ts";

/** It has a word for every setting that Busway knows. */
export const PROVIDER_API_VERSION = "2024-01-01";

export function namespaceNameIn(id: string): string {
  return /\/providers\/[^/]+\/namespaces\/([^/]+)/i.exec(id)?.[1] ?? "";
}

/** A template of many resources would overdraw its namespace's rate however often it was tried, so each waits. */
async function waitForRate({ bearer, catalog, entities }: ArmCall, id: string): Promise<void> {
  const name = catalog.findNamespace(namespaceNameIn(id))?.name;
  if (name !== undefined && holdsAnywhere(bearer.rightsIn(name), "View")) await entities.throttleOf(name)?.turn();
}

/** Does to the resource what the caller's own request would, and gives the answer's body. */
export async function invokeOn(call: ArmCall, method: Method, id: string, body?: unknown): Promise<unknown> {
  await waitForRate(call, id);
  // Half a surrogate pair cannot be escaped. The name is refused where it is used.
  const path = id
    .replace(/\p{Surrogate}/gu, "\uFFFD")
    .split("/")
    .map(encodeURIComponent)
    .join("/");
  return (await call.invoke(method, `${path}?api-version=${PROVIDER_API_VERSION}`, body)).body;
}

/** Null if there is no such resource. */
export function findResource(call: ArmCall, id: string): Promise<unknown> {
  return invokeOn(call, "GET", id).catch((error: unknown) =>
    kindOf(error) === "entityNotFound" ? null : Promise.reject(error),
  );
}
