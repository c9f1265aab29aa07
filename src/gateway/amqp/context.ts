import type { InputShares } from "../../amqp/input-shares.ts";
import type { AuditTrail } from "../../audit/trail.ts";
import type { Authenticator } from "../../auth/authenticator.ts";
import type { Logger } from "../../base/logger.ts";
import type { Runtime } from "../../base/runtime.ts";
import type { Catalog } from "../../catalog/index.ts";
import type { EntityClient } from "../../entity-client/index.ts";
import type { RefusalCounter } from "../../model/errors.ts";
import type { Access } from "./access.ts";
import type { EntityWatchers } from "./entity-watchers.ts";
import type { HeldSessions } from "./held-sessions.ts";
import type { LinkSetUp } from "./link-set-up.ts";
import type { Receivers } from "./receivers.ts";
import type { RefusalLog } from "./refusal-log.ts";
import type { Sdk } from "./sdks.ts";
import type { Transactions } from "./transactions.ts";

export interface AmqpFrontOptions {
  readonly audit?: AuditTrail;
  readonly catalog: Catalog;
  readonly authenticator: Authenticator;
  readonly entities: EntityClient;
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly countRefusal?: RefusalCounter;
  /** Refuses `what` while a broker of version 1 is in the unit. */
  readonly requireUpgradedBrokers?: (what: string) => void;
  /** Told to clients when they connect. */
  readonly version: string;
}

/** What all connections share. */
export interface FrontContext extends AmqpFrontOptions {
  readonly shares: InputShares;
  readonly watchers: EntityWatchers;
  readonly newMessageId: () => string;
}

/** What the links of one connection share. */
export interface ClientContext {
  readonly front: FrontContext;
  readonly id: string;
  readonly remoteAddress: string;
  /** The client library and its version, as it reports them. */
  readonly product: string | null;
  readonly sdk: Sdk | null;
  readonly access: Access;
  readonly log: RefusalLog;
  readonly transactions: Transactions;
  readonly heldSessions: HeldSessions;
  readonly receivers: Receivers;
  readonly setUp: LinkSetUp;
}
