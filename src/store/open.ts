import type { Logger } from "../model/logger.ts";
import type { GatewayStore } from "./gateway-store.ts";
import type { MessagingStore } from "./messaging-store.ts";

/** All the stores of one node, with their containers registered. */
export interface Stores {
  readonly gatewayStore: GatewayStore;
  readonly messagingStores: ReadonlyMap<string, MessagingStore>;
  /** Lets pending commits finish, then closes every store. */
  close(): Promise<void>;
}

export type EmbeddedStoreOptions = { readonly directory: string } | { readonly inMemory: true };

/** Rejects with a `StoreSetupError` or a `DamagedStoreError`, whose message is one line for the operator. */
export async function openEmbeddedStores(options: EmbeddedStoreOptions): Promise<Stores> {
  const { openSqlite } = await import("./sqlite/open-sqlite.ts");
  return openSqlite("directory" in options ? options.directory : null);
}

export interface PostgresStoreOptions {
  readonly gatewayUrl: string;
  /**
   * From name to URL. If the map is empty, the gateway store's database is also the messaging store "default".
   * Null opens none, for a node that is only a gateway.
   */
  readonly messaging: ReadonlyMap<string, string> | null;
  /** For stores that are new to the unit: 32 by default, and raised if need be to make 32 in all. */
  readonly containersPerStore?: number | undefined;
  readonly logger: Logger;
}

/**
 * Rejects, with one line for the operator, if the gateway store is down or any store is not what it should be. A
 * messaging store that is merely down is in the result, and works as soon as it is back.
 */
export async function openPostgresStores(options: PostgresStoreOptions): Promise<Stores> {
  const { openPostgres } = await import("./postgres/open-postgres.ts");
  return openPostgres(options, "serve");
}
