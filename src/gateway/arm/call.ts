/** What a route of Resource Manager is given, and what it gives. */

import type { AuditEntry } from "../../audit/entry.ts";
import type { AuditTrail } from "../../audit/trail.ts";
import type { Authenticator } from "../../auth/authenticator.ts";
import type { Bearer } from "../../auth/bearer.ts";
import type { IssuerSettings } from "../../auth/jwt.ts";
import type { Logger } from "../../base/logger.ts";
import type { Runtime } from "../../base/runtime.ts";
import type { Catalog } from "../../catalog/index.ts";
import type { EntityClient } from "../../entity-client/index.ts";
import type { RelayDefinition } from "../../model/definitions.ts";
import type { RefusalCounter } from "../../model/errors.ts";
import type { RequestContext } from "../../model/fronts.ts";
import type { Inventory } from "../operations/inventory.ts";

export interface ArmServices {
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly audit: AuditTrail;
  readonly catalog: Catalog;
  readonly authenticator: Authenticator;
  readonly entities: EntityClient;
  readonly inventory: Pick<Inventory, "statsOf">;
  readonly isDevelopment: boolean;
  readonly issuer: IssuerSettings | null;
  /** The names that the operator says this server has. */
  readonly hostnames: readonly string[];
  readonly countRefusal: RefusalCounter;
  listenerCount(relay: RelayDefinition): Promise<number>;
}

export type Method = "GET" | "HEAD" | "PUT" | "PATCH" | "POST" | "DELETE";

export interface ArmReply {
  /** By default 200. */
  readonly status?: number;
  readonly body?: unknown;
}

/** A request with a good token that has some role. Its `catalog` records what it changes. */
export interface ArmCall extends ArmServices {
  readonly context: RequestContext;
  readonly bearer: Bearer;
  /** As it was sent, without the query. */
  readonly path: string;
  readonly apiVersion: string;
  /** By name in lower case. */
  readonly query: ReadonlyMap<string, string>;
  /** Null if the route has no `action`. */
  readonly entry: AuditEntry | null;
  /** What stands for `{name}` in the route's path, decoded, or "" if the path has no such part. */
  parameter(name: string): string;
  /** Undefined if there is none. Call it after judging rights. */
  body(): Promise<unknown>;
  /** Does what another request by the same caller would, rights and audit included. Throws its refusal. */
  invoke(method: Method, pathAndQuery: string, body?: unknown): Promise<ArmReply>;
}

export interface ArmRoute {
  readonly method: Method;
  /** Such as `/subscriptions/{subscription}/resourceGroups/{group}`. Case does not matter. */
  readonly path: string;
  /** Its name in the audit trail. Every route that changes something or shows a secret has one. */
  readonly action?: string;
  /** What it heeds beside `api-version`, in lower case. Any other parameter is refused. */
  readonly query?: readonly string[];
  /** It judges whether the caller's roles allow the call. */
  handle(call: ArmCall): Promise<ArmReply>;
}

export const SUBSCRIPTION_PATH = "/subscriptions/{subscription}";
export const GROUP_PATH = `${SUBSCRIPTION_PATH}/resourceGroups/{group}`;
