import { hostname } from "node:os";
import { DEFAULT_AUDIT_LIMITS } from "../audit/retention.ts";
import { AuditTrail } from "../audit/trail.ts";
import type { Logger } from "../base/logger.ts";
import { Broker } from "../broker/broker.ts";
import { Catalog } from "../catalog/index.ts";
import { ClusterNode } from "../cluster/node.ts";
import type { PeerTransport } from "../cluster/peers/transport.ts";
import { Measurements } from "../gateway/metrics/measurements.ts";
import { COUNTS_TOPIC, type CountsRequest } from "../model/container-counts.ts";
import { checkRule, newInRule } from "../rules/index.ts";
import type { Stores } from "../store/stores.ts";
import { DevelopmentClock } from "./development-clock.ts";
import { DevelopmentLeads } from "./development-leads.ts";
import type { ServerOptions } from "./options.ts";
import { awaitOverdueWork } from "./overdue-work.ts";
import { settleRootKey } from "./root-key.ts";
import { followSizeLimits } from "./size-limits.ts";
import { SystemRuntime } from "./system-runtime.ts";
import type { Teardown } from "./teardown.ts";

/** All of a server that lies behind its fronts. */
export interface UnitMember {
  readonly runtime: SystemRuntime;
  readonly logger: Logger;
  readonly stores: Stores;
  readonly catalog: Catalog;
  readonly audit: AuditTrail;
  readonly node: ClusterNode;
  readonly broker: Broker | null;
  readonly clock: DevelopmentClock;
  readonly leads: DevelopmentLeads;
  readonly measurements: Measurements;
  readonly isDevelopment: boolean;
}

/** Starts the catalog, the cluster node and, unless this is only a gateway, the broker. */
export async function joinUnit(options: ServerOptions, stores: Stores, teardown: Teardown): Promise<UnitMember> {
  const { logger, role = "all" } = options;
  const { gatewayStore, messagingStores } = stores;
  const isEmbedded = options.storage.kind !== "postgres";
  const runtime = new SystemRuntime();
  teardown.add(() => runtime.cancelTimers());

  const nodeId =
    options.nodeId ?? (isEmbedded ? "embedded" : `${hostname()}-${runtime.random.bytes(3).toString("hex")}`);
  const limits = options.auditLimits ?? DEFAULT_AUDIT_LIMITS;
  const audit = new AuditTrail({ store: gatewayStore, runtime, logger, nodeId, limits });
  teardown.add(() => audit.close());

  const catalog = await Catalog.open({ store: gatewayStore, runtime, logger, auditor: audit, checkRule, newInRule });
  teardown.add(() => catalog.close());
  const isDevelopment = await settleRootKey(catalog, options);

  const measurements = new Measurements();
  const node = new ClusterNode({
    runtime,
    logger,
    role,
    nodeId,
    gatewayStore,
    messagingStores: role === "gateway" ? [] : [...messagingStores.values()],
    transport: isEmbedded ? null : await peerTransport(options, runtime),
    timing: options.leaseMs === undefined ? {} : { leaseMs: options.leaseMs },
    onMove: measurements.onMove,
  });
  catalog.connect(node);
  teardown.add(() => node.stop());
  const { cacheBytes } = options;
  const { onCommit, onMishap } = measurements;
  const brokerOptions = {
    runtime,
    logger,
    stores: messagingStores,
    directory: catalog,
    router: node.router,
    cacheBytes,
    defaultHistoryMs: options.historyMs,
  };
  const broker = role === "gateway" ? null : new Broker({ ...brokerOptions, onCommit, onMishap });
  if (broker !== null) followSizeLimits(broker.sizes, catalog, node.peers, runtime);
  if (broker !== null) node.peers.handle(COUNTS_TOPIC, (request) => broker.counts(request as CountsRequest));
  if (broker !== null) catalog.onGoneBack(() => broker.doubtDefinitions());
  catalog.onGoneBack(() => void stores.registerAgain?.());
  const overdueWorkDone = (namespace?: string): Promise<void> =>
    awaitOverdueWork(broker, runtime.steadyClock, namespace);
  const clock = new DevelopmentClock(runtime, node.peers, overdueWorkDone);
  const leads = new DevelopmentLeads(runtime.namespaceClocks, node.peers, catalog, overdueWorkDone);
  await node.start(broker);
  void clock.catchUp();
  void leads.catchUp();
  return { runtime, logger, stores, catalog, audit, node, broker, clock, leads, measurements, isDevelopment };
}

async function peerTransport(options: ServerOptions, runtime: SystemRuntime): Promise<PeerTransport> {
  const { TlsTransport } = await import("../cluster/peers/tls-transport.ts");
  return new TlsTransport({
    runtime,
    host: options.host === "localhost" ? "127.0.0.1" : options.host,
    port: options.peerPort ?? 0,
    advertisedAddress: options.peerAddress ?? null,
  });
}
