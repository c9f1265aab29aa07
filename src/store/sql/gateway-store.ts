import type { AuditStore } from "../audit-store.ts";
import { RemovedStoreError, StoreSetupError } from "../errors.ts";
import type { ContainerEntry, DefinitionStore, GatewayStore, Registry } from "../gateway-store.ts";
import { SqlAuditStore } from "./audit-store.ts";
import { queryOne, type SqlDatabase } from "./database.ts";
import { lockDefinitions, SqlDefinitionStore } from "./definition-store.ts";
import { SqlRegistry } from "./registry.ts";
import { seal, unseal } from "./sealed-text.ts";
import { SqlLayoutStore } from "./store-layout.ts";

/** The gateway store, on either engine. */
export class SqlGatewayStore implements GatewayStore {
  readonly definitions: DefinitionStore;
  readonly registry: Registry;
  readonly audit: AuditStore;
  readonly layout: SqlLayoutStore;

  constructor(
    readonly database: SqlDatabase,
    readonly unitId: string,
  ) {
    this.definitions = new SqlDefinitionStore(database);
    this.registry = new SqlRegistry(database);
    this.audit = new SqlAuditStore(database);
    this.layout = new SqlLayoutStore(database);
  }

  async readSetting(name: string): Promise<string | null> {
    const [row] = await this.database.query<{ value: string }>("SELECT value FROM settings WHERE name = $1", [name]);
    return row === undefined ? null : unseal(row.value, this.database.label);
  }

  async swapSetting(name: string, value: string, previous: string | null): Promise<string> {
    const stored = await queryOne<{ value: string }>(
      this.database,
      `INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE
       SET value = CASE WHEN settings.value = $3 THEN excluded.value ELSE settings.value END RETURNING value`,
      [name, seal(value), previous === null ? null : seal(previous)],
    );
    return unseal(stored.value, this.database.label);
  }

  async upgrade(): Promise<void> {
    await this.database.upgrade?.(async () => true);
  }

  async isUpgraded(): Promise<boolean> {
    return (await this.database.upgrade?.(async () => false)) ?? true;
  }

  listContainers(): Promise<readonly ContainerEntry[]> {
    return this.database.query<ContainerEntry>("SELECT id, store FROM containers ORDER BY id");
  }

  /** Null for a name that is new to the unit. */
  async messagingStoreId(name: string): Promise<string | null> {
    const sql = "SELECT store_id AS id FROM messaging_stores WHERE name = $1";
    const [row] = await this.database.query<{ id: string }>(sql, [name]);
    return row?.id ?? null;
  }

  addMessagingStore(name: string, storeId: string, containerCount: number): Promise<void> {
    return this.database.write(async (session) => {
      await lockDefinitions(session);
      const known = await session.query<{ name: string; id: string }>(
        "SELECT name, store_id AS id FROM messaging_stores WHERE name = $1 OR store_id = $2",
        [name, storeId],
      );
      for (const store of known) {
        if (store.name === name && store.id === storeId) return;
        const clash = store.name === name ? "is not the database that" : `is the database that, as '${store.name}',`;
        throw new StoreSetupError(`The messaging store '${name}' ${clash} this unit already uses. Check its address.`);
      }
      if ((await this.layout.read(session)).removed.some((store) => store.storeId === storeId))
        throw new RemovedStoreError(`The messaging store '${name}' has been removed from this unit.`);
      await session.query("INSERT INTO messaging_stores VALUES ($1, $2)", [name, storeId]);
      const { first } = await queryOne<{ first: number }>(session, "SELECT count(*) AS first FROM containers");
      for (let id = first; id < first + containerCount; id++) {
        await session.query("INSERT INTO containers VALUES ($1, $2)", [id, name]);
      }
    });
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
