import type { Logger } from "../base/logger.ts";
import type { GatewayStore } from "./gateway-store.ts";
import type { MessagingStore } from "./messaging-store.ts";

/** All the stores of one node, with their containers registered. */
export interface Stores {
  readonly gatewayStore: GatewayStore;
  readonly messagingStores: ReadonlyMap<string, MessagingStore>;
  /** For a gateway store that may have gone back to before a messaging store was added. Outlasts an outage, and never rejects. */
  registerAgain?(): Promise<void>;
  /** Lets pending commits finish, then closes every store. */
  close(): Promise<void>;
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
