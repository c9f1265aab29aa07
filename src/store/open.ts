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
