import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "../../base/logger.ts";
import { messageOf, RemovedStoreError, StoreSetupError } from "../errors.ts";
import { DamagedStoreError } from "../messaging-store.ts";
import { SqlGatewayStore } from "../sql/gateway-store.ts";
import type { PostgresStoreOptions, Stores } from "../stores.ts";
import { DEADLINE_MS, sqlStateOf } from "./connections/connection.ts";
import { PostgresDatabase } from "./database.ts";
import { PostgresMessagingStore } from "./messaging-store.ts";
import { AUDIT_SCHEMA, GATEWAY_MIGRATIONS, MESSAGING_MIGRATIONS } from "./migrations/index.ts";
import { renewContainers, renewDefinitions } from "./new-generation.ts";
import { type Registration, readRegistration, register } from "./registration.ts";
import { readAddress } from "./url/address.ts";

export const DEFAULT_STORE_NAME = "default";
const CONTAINERS_PER_UNIT = 32;
/** With one more for each lease, five nodes with three messaging stores fit PostgreSQL's default of 100. */
const CONNECTIONS = { gateway: 3, messaging: 4 };
const RECONNECT_PAUSE_MS = 1000;
const POOLER_REFUSAL = /authentication failed|no such (database|user)|unsupported startup parameter|SSL required/;

/** A setting that exists while `busway migrate` has begun and not finished. */
export const IMPORT_SETTING = "unfinishedImport";

export interface PostgresStores extends Stores {
  readonly gatewayStore: SqlGatewayStore;
  readonly gatewayDatabase: PostgresDatabase;
  readonly messagingStores: ReadonlyMap<string, PostgresMessagingStore>;
}

/** Only a node can do without a store. An import may take over from one that did not finish. */
export async function openPostgres(
  options: PostgresStoreOptions,
  purpose: "serve" | "import" | "promote",
  deadlineMs: number = DEADLINE_MS,
): Promise<PostgresStores> {
  const { gatewayUrl, logger } = options;
  const usesDefaultStore = options.messaging?.size === 0;
  const urls = new Map(usesDefaultStore ? [[DEFAULT_STORE_NAME, gatewayUrl]] : options.messaging);
  const containerCount = Math.max(
    options.containersPerStore ?? CONTAINERS_PER_UNIT,
    Math.ceil(CONTAINERS_PER_UNIT / urls.size),
  );
  const gatewayDatabase = new PostgresDatabase({
    address: readAddress("gateway store", gatewayUrl),
    schema: "busway_gateway",
    migrations: GATEWAY_MIGRATIONS,
    storeId: null,
    unitId: null,
    connections: CONNECTIONS.gateway,
    stalledAfterMs: 1500,
    deadlineMs,
    logger,
    beginGeneration: renewDefinitions,
  });
  const messagingStores = new Map<string, PostgresMessagingStore>();
  const closing = new AbortController();
  const close = async (): Promise<void> => {
    closing.abort();
    await Promise.all([gatewayDatabase, ...messagingStores.values()].map((store) => store.close()));
  };

  try {
    const gatewayStore = new SqlGatewayStore(gatewayDatabase, (await gatewayDatabase.readStamp()).unitId);
    if (purpose !== "import" && (await gatewayStore.readSetting(IMPORT_SETTING)) !== null) {
      throw new StoreSetupError(`The ${gatewayDatabase.label} holds an unfinished import. Run busway migrate again.`);
    }
    await gatewayDatabase.addTables("audit_kinds", AUDIT_SCHEMA);
    if (usesDefaultStore) await refuseIfStoresAreNamed(gatewayStore);
    const goWithout = async (name: string): Promise<void> => {
      logger.warn({ store: name }, "Starting without a messaging store that was removed. Take it out of the settings");
      await messagingStores.get(name)?.close();
      messagingStores.delete(name);
    };
    const unused: Registration[] = [];
    let isOpening = true;
    for (const [name, url] of urls) {
      const database = new PostgresDatabase({
        address: readAddress(`messaging store '${name}'`, url),
        schema: "busway_messaging",
        migrations: MESSAGING_MIGRATIONS,
        storeId: await gatewayStore.messagingStoreId(name),
        unitId: gatewayStore.unitId,
        connections: CONNECTIONS.messaging,
        stalledAfterMs: 250,
        deadlineMs,
        logger,
        beginGeneration: renewContainers,
        register: async ({ storeId }, session) => {
          const registration = await readRegistration(session, name, storeId);
          if (isOpening && registration.held.length === 0) unused.push(registration);
          else await register(gatewayStore, registration, containerCount);
        },
      });
      messagingStores.set(name, new PostgresMessagingStore(name, database));
      await database.readStamp().catch(async (error: unknown) => {
        if (await wasRemoved(gatewayStore, name, error)) return goWithout(name);
        if (purpose !== "serve" || !mayPass(error)) throw error;
        logger.warn({ store: name, reason: messageOf(error) }, "Starting without a messaging store that is down");
        void keepTrying(database, logger, closing.signal);
      });
    }
    isOpening = false;
    for (const registration of unused) {
      await register(gatewayStore, registration, containerCount).catch((error: unknown) => {
        if (error instanceof RemovedStoreError) return goWithout(registration.name);
        throw error;
      });
    }
    const registerAgain = async (): Promise<void> => {
      const last = new Map<string, Registration>();
      const registerIfUsed = async (name: string, database: PostgresDatabase): Promise<void> => {
        const { storeId } = database;
        if (storeId === null || (await gatewayStore.messagingStoreId(name)) === storeId) return;
        const registration = await readRegistration(database, name, storeId);
        if (registration.held.length === 0) last.set(name, registration);
        else await register(gatewayStore, registration, containerCount);
      };
      await Promise.all(
        [...messagingStores].map(([name, { database }]) =>
          keepRegistering(name, () => registerIfUsed(name, database), logger, closing.signal),
        ),
      );
      for (const name of messagingStores.keys()) {
        const registration = last.get(name);
        if (registration === undefined || closing.signal.aborted) continue;
        await keepRegistering(name, () => register(gatewayStore, registration, containerCount), logger, closing.signal);
      }
    };
    return { gatewayStore, gatewayDatabase, messagingStores, registerAgain, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** A forgotten flag must not add a store that the unit's other nodes cannot reach. */
async function refuseIfStoresAreNamed(gatewayStore: SqlGatewayStore): Promise<void> {
  const names = new Set((await gatewayStore.listContainers()).map((container) => container.store));
  if (names.size === 0 || names.has(DEFAULT_STORE_NAME)) return;
  const list = [...names].map((name) => `'${name}'`).join(", ");
  throw new StoreSetupError(`This unit's messaging stores are ${list}. Give each as --messaging-store NAME=URL.`);
}

/** A broker that is still given such a store must be able to start, also after its database has been dropped. */
async function wasRemoved({ layout }: SqlGatewayStore, name: string, error: unknown): Promise<boolean> {
  if (error instanceof RemovedStoreError) return true;
  if (sqlStateOf(error) !== "3D000") return false;
  const { stores, removed } = await layout.read();
  return !stores.includes(name) && removed.some((store) => store.name === name);
}

/** An outage passes. A wrong password, a missing right or a database that does not exist will not. */
export function mayPass(error: unknown): boolean {
  if (error instanceof StoreSetupError || error instanceof DamagedStoreError) return false;
  // PgBouncer has one code for all that it refuses.
  if (sqlStateOf(error) === "08P01") return !POOLER_REFUSAL.test(messageOf(error));
  return !["28000", "28P01", "3D000", "42501"].includes(sqlStateOf(error) ?? "");
}

/** Until it is registered, its containers are out of reach, and a new store could be given their numbers. */
async function keepRegistering(
  store: string,
  attempt: () => Promise<void>,
  logger: Logger,
  closing: AbortSignal,
): Promise<void> {
  let lastReason = "";
  do {
    try {
      return await attempt();
    } catch (error) {
      if (error instanceof RemovedStoreError || closing.aborted) return;
      const reason = messageOf(error);
      if (reason !== lastReason) logger.warn({ store, reason }, "A messaging store could not be registered again");
      lastReason = reason;
      if (error instanceof StoreSetupError) return;
    }
  } while (await sleep(RECONNECT_PAUSE_MS, true, { signal: closing }).catch(() => false));
}

/** A store that is new to the unit has no containers yet, so nothing else would ever connect to it. */
async function keepTrying(database: PostgresDatabase, logger: Logger, closing: AbortSignal): Promise<void> {
  let lastRefusal = "";
  while (await sleep(RECONNECT_PAUSE_MS, true, { signal: closing }).catch(() => false)) {
    try {
      await database.readStamp();
      logger.info({ store: database.label }, "A messaging store that was down is up");
      return;
    } catch (error) {
      if (mayPass(error) || messageOf(error) === lastRefusal) continue;
      lastRefusal = messageOf(error);
      logger.error({ store: database.label, reason: lastRefusal }, "A messaging store cannot be used");
    }
  }
}
