import type { ServerAccess } from "./connection-string.ts";
import { createSignature } from "./signature.ts";

export const TOKEN_LIFETIME_MS = 3_600_000;

/** A token for an entity, or with an empty path for the whole namespace. */
export function tokenFor(
  { baseUrl, credential }: ServerAccess,
  path: string,
  nowMs: number,
  lifetimeMs = TOKEN_LIFETIME_MS,
): string | null {
  if (credential === null || "token" in credential) return credential?.token ?? null;
  const resource = `http://${new URL(baseUrl).hostname}/${path}`;
  return createSignature({ ...credential, resource, expiresAtMs: nowMs + lifetimeMs });
}
