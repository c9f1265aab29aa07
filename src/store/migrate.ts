import { StoreSetupError } from "./errors.ts";
import { chunkBytesOf, type Fence } from "./messaging-store.ts";
import type { PostgresMessagingStore } from "./postgres/messaging-store.ts";
import { IMPORT_SETTING, openPostgres, type PostgresStores } from "./postgres/open-postgres.ts";
import type { SqlSession, SqlValue } from "./sql/database.ts";
import { readContents } from "./sqlite/contents.ts";
import { openSnapshot } from "./sqlite/copy-store.ts";
import { DataDirectory } from "./sqlite/data-directory.ts";
import { nameStoreIn } from "./sqlite/driver.ts";
import { openSqlite, type SqliteStores } from "./sqlite/open-sqlite.ts";
import type { PostgresStoreOptions } from "./stores.ts";

/** The other tables describe the unit's own stores and nodes. */
const DEFINITION_TABLES = ["settings", "revisions", "namespaces", "entities", "fragments", "subscriptions", "rules"];
const AUDIT_TABLES = ["audit", "audit_sizes", "audit_kinds"];
const ROWS_PER_INSERT = 500;
const IMPORTER = "migrate";

export interface MigrationReport {
  readonly namespaces: number;
  readonly entities: number;
  readonly messageBytes: number;
}

/**
 * Copies a stopped embedded store into a scale unit that has never served. Definitions are written last, in one
 * transaction. Until then nodes refuse to start, and running this again starts afresh.
 */
export async function migrateToPostgres(path: string, options: PostgresStoreOptions): Promise<MigrationReport> {
  const directory = new DataDirectory(path);
  directory.requireManifest();
  const source = await openSqlite(directory.path);
  let target: PostgresStores | undefined;
  try {
    target = await openPostgres(options, "import");
    await beginImport(target);
    const messageBytes = await copyContainers(directory, source, await spreadContainers(target));
    return await target.gatewayStore.database.write(async (session) => {
      await session.script("DELETE FROM settings; DELETE FROM revisions");
      for (const table of [...DEFINITION_TABLES, ...AUDIT_TABLES])
        await copyTable(table, source.gatewayStore.database, session);
      const namespaces = await session.query<{ entity_count: number }>("SELECT entity_count FROM namespaces");
      const entities = namespaces.reduce((sum, namespace) => sum + namespace.entity_count, 0);
      return { namespaces: namespaces.length, entities, messageBytes };
    });
  } finally {
    await target?.close();
    await source.close();
  }
}

async function beginImport({ gatewayStore, messagingStores }: PostgresStores): Promise<void> {
  const isRetry = (await gatewayStore.readSetting(IMPORT_SETTING)) !== null;
  let hasServed = (await gatewayStore.definitions.listNamespaces()).length > 0;
  for (const store of messagingStores.values()) hasServed ||= !isRetry && (await store.ownerships()).length > 0;
  if (hasServed) {
    const { label } = gatewayStore.database;
    throw new StoreSetupError(`The ${label} is already in use. Migrate into databases on which no node has started.`);
  }
  const unnamed = (await gatewayStore.listContainers()).find((container) => !messagingStores.has(container.store));
  if (unnamed !== undefined) {
    throw new StoreSetupError(
      `The unit also has the messaging store '${unnamed.store}'. Give it with --messaging-store.`,
    );
  }
  await gatewayStore.swapSetting(IMPORT_SETTING, "", null);
  for (const store of messagingStores.values()) {
    await store.database.script("TRUNCATE containers, chunks, records, message_ids");
  }
}

/** Containers keep their numbers, so the numbers are dealt out to the stores in turn. Gives each container's store. */
async function spreadContainers(target: PostgresStores): Promise<Map<number, PostgresMessagingStore>> {
  const stores = [...target.messagingStores.values()];
  const homes = new Map<number, PostgresMessagingStore>();
  for (const { id } of await target.gatewayStore.listContainers()) {
    const store = stores[id % stores.length] as PostgresMessagingStore;
    await target.gatewayStore.database.query("UPDATE containers SET store = $2 WHERE id = $1", [id, store.name]);
    homes.set(id, store);
  }
  return homes;
}

async function copyContainers(
  directory: DataDirectory,
  source: SqliteStores,
  homes: ReadonlyMap<number, PostgresMessagingStore>,
): Promise<number> {
  const label = directory.labelOf("messaging");
  const imports = new Map<number, { readonly store: PostgresMessagingStore; fence: Fence }>();
  // Epochs go on from where they were, so that no old lock token is ever taken for a new one.
  const sql = "SELECT id AS container, epoch, commit_counter AS commitCounter FROM containers";
  for (const row of await source.messagingStore.database.query<Omit<Fence, "owner">>(sql)) {
    const store = homes.get(row.container);
    if (store === undefined) throw new Error(`The unit has no container ${row.container}.`);
    const values = [row.container, IMPORTER, row.epoch, row.commitCounter];
    await store.database.query("INSERT INTO containers VALUES ($1, $2, $3, $4, NULL)", values);
    imports.set(row.container, { store, fence: { ...row, owner: IMPORTER } });
  }

  let messageBytes = 0;
  const snapshot = openSnapshot(directory, "messaging", directory.requireManifest());
  try {
    for (const { container, writes } of readContents(snapshot, label)) {
      const into = imports.get(container);
      if (into === undefined || (await into.store.commit(into.fence, [writes])) === "fenced") {
        throw new Error(`Container ${container} was taken by another process during the migration.`);
      }
      into.fence = { ...into.fence, commitCounter: into.fence.commitCounter + 1 };
      messageBytes += chunkBytesOf(writes.putChunks);
    }
  } catch (error) {
    throw nameStoreIn(error, label);
  } finally {
    snapshot.close();
  }
  for (const { store, fence } of imports.values()) await store.release(fence, null);
  return messageBytes;
}

/** Both engines have the same columns in the same order. */
async function copyTable(table: string, from: SqlSession, to: SqlSession): Promise<void> {
  for (let after: SqlValue = 0; ; ) {
    const page = `SELECT rowid AS position, * FROM ${table} WHERE rowid > $2 ORDER BY rowid LIMIT $1`;
    const rows: Array<Record<string, SqlValue>> = await from.query(page, [ROWS_PER_INSERT, after]);
    if (rows.length === 0) return;
    after = rows.at(-1)?.position ?? null;
    const values: SqlValue[] = [];
    const tuples = rows.map(
      ({ position: _, ...row }) => `(${Object.values(row).map((value) => `$${values.push(value)}`)})`,
    );
    await to.query(`INSERT INTO ${table} VALUES ${tuples}`, values);
  }
}
