import type { AuditLimits } from "../audit/retention.ts";
import type { IssuerSettings } from "../auth/jwt.ts";
import type { Logger } from "../base/logger.ts";
import type { NodeRole } from "../cluster/peers/peers.ts";
import type { ProxySettings } from "../gateway/listener/trusted-proxies.ts";
import type { PortRequest } from "../model/fronts.ts";
import type { RelayConfiguration } from "../relay/configuration.ts";
import type { Config } from "../topology/config.ts";
import type { CertificatePaths } from "./tls/certificate-files.ts";

export type Storage =
  | { readonly kind: "memory" }
  | { readonly kind: "directory"; readonly path: string }
  /** `messaging` has the URL of each messaging store by name. If it is empty, the gateway store holds the messages. */
  | { readonly kind: "postgres"; readonly url: string; readonly messaging: ReadonlyMap<string, string> };

export type PostgresStorage = Extract<Storage, { kind: "postgres" }>;

export interface ServerOptions {
  readonly storage: Storage;
  readonly host: string;
  readonly ports: readonly PortRequest[];
  readonly logger: Logger;
  /** "ifNoRootKey" holds only while the store has never been given one. */
  readonly development: "on" | "off" | "ifNoRootKey";
  /** Admits any key for the root rule. The start fails if the server is not in development mode. */
  readonly acceptAnyKey?: boolean;
  readonly rootKey?: string;
  readonly role?: NodeRole;
  readonly nodeId?: string;
  readonly peerPort?: number;
  readonly peerAddress?: string;
  readonly leaseMs?: number;
  readonly stopNoticeMs?: number;
  readonly stopGraceMs?: number;
  /** For messages and their index. */
  readonly cacheBytes?: number;
  /** How long to keep the history of entities that do not say. */
  readonly historyMs?: number;
  readonly config?: Config;
  /** Hears that the start waits for a standby to be promoted. The signal that it gives ends the wait, and the start with it. */
  readonly onStandby?: (ports: readonly number[]) => AbortSignal;
  /** Without it, the unit's local authority issues a certificate. */
  readonly tls?: CertificatePaths;
  /** The names and addresses that clients use for this server, beside the loopback ones. */
  readonly hostnames?: readonly string[];
  readonly allowPlaintext?: boolean;
  readonly proxies?: ProxySettings;
  readonly auditLimits?: AuditLimits;
  readonly relay?: RelayConfiguration;
  readonly issuer?: IssuerSettings;
  /** False leaves its paths, and those of its sign-in, to entities. */
  readonly resourceManager?: boolean;
}
