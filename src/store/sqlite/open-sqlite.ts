import { SqlGatewayStore } from "../sql/gateway-store.ts";
import { type Expectation, type Stamp, upgrade } from "../sql/stamp.ts";
import type { Stores } from "../stores.ts";
import { DataDirectory } from "./data-directory.ts";
import { SqliteDatabase } from "./database.ts";
import { SqliteMessagingStore } from "./messaging-store.ts";
import { AUDIT_SCHEMA, GATEWAY_MIGRATIONS, MESSAGING_MIGRATIONS } from "./migrations/index.ts";
import { WorkerClient } from "./worker-client.ts";

const STORE_NAME = "embedded";
const CONTAINER_COUNT = 16;

export interface SqliteStores extends Stores {
  readonly gatewayStore: SqlGatewayStore;
  readonly messagingStore: SqliteMessagingStore;
}

/** With no directory, the stores live in memory. */
export async function openSqlite(directory: string | null): Promise<SqliteStores> {
  const worker = new WorkerClient(directory);
  try {
    const { label, manifest } = await worker.call("describe", "gateway");
    const gatewayDatabase = new SqliteDatabase(worker, "gateway", label);
    const { unitId, storeId: gatewayId } = await prepare(gatewayDatabase, {
      migrations: GATEWAY_MIGRATIONS,
      storeId: manifest?.storeIds.gateway ?? null,
      unitId: manifest?.unitId ?? null,
    });
    await gatewayDatabase.script(AUDIT_SCHEMA);
    const gatewayStore = new SqlGatewayStore(gatewayDatabase, unitId);

    const messagingLabel = (await worker.call("describe", "messaging")).label;
    const messagingDatabase = new SqliteDatabase(worker, "messaging", messagingLabel);
    const { storeId } = await prepare(messagingDatabase, {
      migrations: MESSAGING_MIGRATIONS,
      storeId: await gatewayStore.messagingStoreId(STORE_NAME),
      unitId,
    });
    await gatewayStore.addMessagingStore(STORE_NAME, storeId, CONTAINER_COUNT);
    if (directory !== null && manifest === null) {
      new DataDirectory(directory).writeManifest({ unitId, storeIds: { gateway: gatewayId, messaging: storeId } });
    }

    const messagingStore = new SqliteMessagingStore(STORE_NAME, worker, messagingDatabase, manifest?.generation);
    const messagingStores = new Map([[STORE_NAME, messagingStore]]);
    return { gatewayStore, messagingStore, messagingStores, close: () => gatewayStore.close() };
  } catch (error) {
    await worker.close();
    throw error;
  }
}

function prepare(database: SqliteDatabase, expected: Omit<Expectation, "label">): Promise<Stamp> {
  return database.write(async (session) => {
    const tables = await session.query("SELECT 1 FROM sqlite_schema WHERE name = 'stamp'");
    return upgrade(session, tables.length > 0, { ...expected, label: database.label });
  });
}
