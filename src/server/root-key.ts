import type { Catalog } from "../cluster/catalog/index.ts";
import type { ServerOptions } from "./options.ts";

const NO_ROOT_KEY =
  "This server has no root key yet. Make one with `openssl rand -base64 32` and give it as BUSWAY_ROOT_KEY or " +
  "--root-key. For development, --dev lets anyone who can connect use the well-known key.";

/** Stores the root key if one was given, and says whether the server runs in development mode. */
export async function settleRootKey({ namespaces }: Catalog, options: ServerOptions): Promise<boolean> {
  if (options.rootKey !== undefined) await namespaces.setRootKey(options.rootKey);
  if (options.development === "on") return true;
  // A broker checks no keys, and may well be the first node of its unit to start.
  if (namespaces.hasRootKey() || options.role === "broker") return false;
  if (options.development === "ifNoRootKey") return true;
  throw new Error(NO_ROOT_KEY);
}
