import type { Operation } from "../../api/route-table.ts";
import type { BodyOf, EventOf, LongOperation, ParametersOf, ReplyOf, SignIn, Steps } from "../../api/types.ts";
import type { AuditTrail } from "../../audit/trail.ts";
import type { Authenticator } from "../../auth/authenticator.ts";
import type { Grant } from "../../auth/grants.ts";
import type { Logger } from "../../base/logger.ts";
import type { Runtime } from "../../base/runtime.ts";
import type { Catalog } from "../../catalog/index.ts";
import type { UnitStatus } from "../../cluster/status.ts";
import type { StoreOperations } from "../../cluster/stores/store-operations.ts";
import type { EntityClient } from "../../entity-client/index.ts";
import type { RefusalCounter } from "../../model/errors.ts";
import type { RequestContext } from "../../model/fronts.ts";
import type { Router } from "../../model/router.ts";
import type { RelayGateway } from "../../relay/relay-gateway.ts";
import type { NamespaceConfig } from "../../topology/config.ts";
import type { UnitConnections } from "./connections.ts";
import type { Faults } from "./faults.ts";
import type { Inventory } from "./inventory.ts";
import type { RunningOperations } from "./running-operations.ts";

/** The parts of a gateway that operations work with. */
export interface Services {
  readonly countRefusal: RefusalCounter;
  readonly version: string;
  readonly signIn: SignIn | undefined;
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly authenticator: Authenticator;
  readonly audit: AuditTrail;
  readonly catalog: Catalog;
  readonly inventory: Inventory;
  readonly entities: EntityClient;
  readonly router: Router;
  readonly relay: Pick<RelayGateway, "activity">;
  readonly connections: UnitConnections;
  readonly running: RunningOperations;
  /** Null outside development mode. */
  readonly faults: Faults | null;
  /** What `--config` gives the default namespace. */
  readonly configured: NamespaceConfig | null;
  /** How far the clock that all namespaces share is ahead of true time. */
  sharedOffsetMs(): number;
  advanceNamespace(namespace: string, byMs: number): Promise<void>;
  readonly storeOperations: StoreOperations;
  status(): UnitStatus;
  /** On every node that answers. */
  forgetNode(id: string): Promise<void>;
}

/** A request that has been authorized, and checked against its contract. */
export interface Call<Name extends Operation = Operation> {
  readonly services: Services;
  readonly context: RequestContext;
  readonly grant: Grant;
  readonly parameters: ParametersOf<Name, "output">;
  readonly body: BodyOf<Name, "output">;
  /** The client has gone, or the server is stopping. */
  readonly signal: AbortSignal;
  /** The client wants it to end at its next progress, and waits to hear how far it came. */
  readonly stop: AbortSignal;
  /** Tells a client that asked for it how far the work has come. Throws if the work is to stop there. */
  readonly report: (steps: Steps) => void;
}

/** Any call to a route of one entity. */
export type EntityCall = Omit<Call, "parameters" | "body"> & { readonly parameters: { readonly path: string } };

/** A long operation advances only as its events are read, so a client that leaves ends it. */
export type Handlers = {
  readonly [Name in Operation]: (
    call: Call<Name>,
  ) => Name extends LongOperation
    ? AsyncGenerator<EventOf<Name>>
    : Promise<ReplyOf<Name> extends undefined ? unknown : ReplyOf<Name>>;
};
