import type { Logger } from "../base/logger.ts";
import type { Catalog } from "../catalog/index.ts";
import { ownAttempt } from "../model/audit.ts";
import { DEFAULT_NAMESPACE } from "../model/definitions.ts";
import type { KeyFinding } from "../model/key-declaration.ts";
import { ALL_RIGHTS, ROOT_KEY_NAME } from "../model/keys.ts";
import type { ServerOptions } from "./options.ts";

const NO_ROOT_KEY =
  "This server has no root key yet. Make one with `openssl rand -base64 32` and give it as BUSWAY_ROOT_KEY or " +
  "--root-key. For development, --dev lets anyone who can connect use the well-known key.";

const ANY_KEY_NEEDS_DEVELOPMENT =
  "--accept-any-key is allowed only in development mode, and this server is not in it. Leave the flag out, or add " +
  "--dev if anyone who can connect may have every right.";

const SETTING = "This node's BUSWAY_ROOT_KEY (--root-key)";
const REMEDY = "Give it the current key, or leave it out. A key that has never been given replaces the current one.";

const STALE: Partial<Record<KeyFinding["kind"], string>> = {
  retired: `${SETTING} is stale: that key has been replaced, and does not work. ${REMEDY}`,
  perhapsRetired: `${SETTING} may be stale: version 1 stored another key, perhaps by rotation, and that one stays. ${REMEDY}`,
  demoted: `${SETTING} is the secondary secret, and works until that is replaced.`,
};

/** Stores the root key if a new one was given, and says whether the server runs in development mode. */
export async function settleRootKey(catalog: Catalog, options: ServerOptions): Promise<boolean> {
  const hasRootKey = options.rootKey !== undefined || catalog.namespaces.hasRootKey();
  // A broker checks no keys, and may well be the first node of its unit to start.
  const lacksRootKey = !hasRootKey && options.role !== "broker";
  const isDevelopment = options.development === "on" || (options.development === "ifNoRootKey" && lacksRootKey);
  if (options.acceptAnyKey && !isDevelopment) throw new Error(ANY_KEY_NEEDS_DEVELOPMENT);
  if (lacksRootKey && !isDevelopment) throw new Error(NO_ROOT_KEY);
  if (options.rootKey !== undefined) await applyRootKey(catalog, options.rootKey, options.logger);
  return isDevelopment;
}

/** A stale setting does not stop the start, or one rotation would keep every node from coming back. */
export async function applyRootKey(catalog: Catalog, key: string, logger: Logger): Promise<void> {
  const holder = { namespace: DEFAULT_NAMESPACE, entity: null };
  const rule = { keyName: ROOT_KEY_NAME, rights: ALL_RIGHTS, primaryKey: key };
  const attempt = ownAttempt("root-key", "putKey", catalog.defaultNamespace());
  const { before, after, findings } = await catalog.audited(attempt, ({ declaredKeys }) =>
    declaredKeys.apply(holder, rule, "flag"),
  );
  for (const warning of findings.flatMap(({ kind }) => STALE[kind] ?? [])) logger.warn({}, warning);
  if (before !== null && before.primaryKey !== after?.primaryKey) {
    logger.info({}, `${SETTING} is new. It has replaced the primary root key, which no longer works.`);
  }
}
