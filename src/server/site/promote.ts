import type { AuditLimits } from "../../audit/retention.ts";
import { AuditTrail } from "../../audit/trail.ts";
import type { Logger } from "../../base/logger.ts";
import { delay, type Runtime } from "../../base/runtime.ts";
import { ownAttempt } from "../../model/audit.ts";
import { DEFAULT_NAMESPACE } from "../../model/definitions.ts";
import { StoreSetupError } from "../../store/errors.ts";
import { MESSAGING_MIGRATIONS } from "../../store/postgres/migrations/index.ts";
import { DEFAULT_STORE_NAME, openPostgres, type PostgresStores } from "../../store/postgres/open-postgres.ts";
import { SqlGatewayStore } from "../../store/sql/gateway-store.ts";
import { checkStamp, type Stamp } from "../../store/sql/stamp.ts";
import type { PostgresStorage } from "../options.ts";
import { SystemRuntime } from "../system-runtime.ts";
import { Teardown } from "../teardown.ts";
import { StandbyWatch, type WatchedStore } from "./standby-watch.ts";

/** A node that serves commits at least once a second. */
const QUIET_MS = 1_500;
/** Trimming the trail is left to the nodes, which know its limits. */
const KEEP_ALL: AuditLimits = { maxAgeMs: Number.MAX_SAFE_INTEGER, maxBytes: Number.MAX_SAFE_INTEGER };

export interface PromoteOptions {
  readonly storage: PostgresStorage;
  readonly logger: Logger;
  /** Even a standby that still receives new commits, or that would wait for a standby of its own. */
  readonly force: boolean;
}

export interface PromotedStore {
  /** Null for the gateway store. */
  readonly store: string | null;
  readonly was: "standby" | "primary";
  /** Of a standby: the age of the last commit that it had replayed. */
  readonly lagMs: number | null;
}

/** Promotes those of a unit's stores that are standbys, and has every store begin a generation. It can be run again. */
export async function promote({ storage, logger, force }: PromoteOptions): Promise<PromotedStore[]> {
  const teardown = new Teardown();
  const runtime = new SystemRuntime();
  const messaging = storage.messaging.size > 0 ? storage.messaging : new Map([[DEFAULT_STORE_NAME, storage.url]]);
  const watch = new StandbyWatch({ ...storage, messaging }, runtime.steadyClock, logger);
  teardown.add(() => runtime.cancelTimers());
  teardown.add(() => watch.close());
  try {
    await watch.look();
    if (watch.gatewayStore.state !== "down") await watch.forgetRemovedStores();
    const found = watch.stores;
    await requireWholeUnit(watch);
    if (!force) await requireReady(watch, runtime);
    const generations = await Promise.all(found.map(({ host }) => host.generation()));
    // Nodes start when the gateway store is promoted, so it comes last.
    for (const { host } of found.toReversed()) await host.promote();

    const stores = await openPostgres({ gatewayUrl: storage.url, messaging, logger }, "promote");
    teardown.add(() => stores.close());
    for (const [index, { name }] of found.entries()) {
      const database = name === null ? stores.gatewayDatabase : stores.messagingStores.get(name)?.database;
      await database?.leaveGeneration(generations[index] ?? 0);
    }
    const report = found.map(
      ({ name, state, lagMs }): PromotedStore => ({ store: name, was: state === "standby" ? state : "primary", lagMs }),
    );
    await record(stores, report, runtime, logger);
    return report;
  } finally {
    await teardown.run();
  }
}

/** A promotion cannot be taken back, so all that could stop it half way is checked first. */
async function requireWholeUnit({ stores, gatewayStore }: StandbyWatch): Promise<void> {
  for (const { error } of stores) if (error !== null) throw error;
  const { unitId } = await stampOf(gatewayStore);
  const known = new SqlGatewayStore(gatewayStore.host.database, unitId);
  const missing = (await known.listContainers()).find(({ store }) => !stores.some(({ name }) => name === store));
  if (missing !== undefined) {
    throw new StoreSetupError(
      `The unit also has the messaging store '${missing.store}'. Give it with --messaging-store.`,
    );
  }
  for (const store of stores) {
    if (store.name === null) continue;
    const storeId = await known.messagingStoreId(store.name);
    checkStamp(await stampOf(store), {
      label: store.host.database.label,
      migrations: MESSAGING_MIGRATIONS,
      unitId,
      storeId,
    });
  }
}

async function stampOf({ host }: WatchedStore): Promise<Stamp> {
  const stamp = await host.stamp();
  if (stamp === null) throw new StoreSetupError(`The ${host.database.label} is empty. Check its address.`);
  return stamp;
}

async function requireReady(watch: StandbyWatch, { steadyClock }: Runtime): Promise<void> {
  const standbys = watch.stores.filter(({ lagMs }) => lagMs !== null);
  if (standbys.length === 0) return;
  for (const { host } of standbys) {
    if (!(await host.lacksOwnStandby())) continue;
    throw new Error(
      `The ${host.database.label} has synchronous_standby_names set and no standby of its own, so it could commit ` +
        "nothing. Nothing was promoted. Clear that setting there, or add --force.",
    );
  }
  // Two sites that both serve would each take messages that the other never sees.
  await delay(steadyClock, QUIET_MS);
  await watch.look();
  const now = watch.stores;
  // One that only works off its backlog is no sign of that, and nor is the log of a primary that nobody uses.
  const isFed = ({ host, progress: before }: WatchedStore): boolean => {
    const after = now.find((store) => store.host === host)?.progress;
    return !!after && after.received !== before?.received && after.lastCommit !== before?.lastCommit;
  };
  const busy = standbys.find(isFed);
  if (busy === undefined) return;
  throw new Error(
    `The ${busy.host.database.label} is still receiving new commits, so nothing was promoted. ` +
      "Stop the first site's nodes and databases, or add --force.",
  );
}

async function record(
  { gatewayStore }: PostgresStores,
  report: readonly PromotedStore[],
  runtime: Runtime,
  logger: Logger,
): Promise<void> {
  const namespace = (await gatewayStore.definitions.listNamespaces()).find(({ name }) => name === DEFAULT_NAMESPACE);
  const audit = new AuditTrail({ store: gatewayStore, runtime, logger, nodeId: "promote", limits: KEEP_ALL });
  const details = { stores: report.length, promoted: report.filter(({ was }) => was === "standby").length };
  const attempt = { ...ownAttempt("promote", "promote", namespace), details, recordsSuccess: "always" } as const;
  await audit.open(attempt).end("done");
  await audit.close();
}
