import type { AuditStore } from "../audit-store.ts";
import { RemovedStoreError, StoreSetupError } from "../errors.ts";
import type { ContainerEntry, DefinitionStore, GatewayStore, Registry } from "../gateway-store.ts";
import { SqlAuditStore } from "./audit-store.ts";
import { insertRows, queryOne, type SqlDatabase } from "./database.ts";
import { lockDefinitions, SqlDefinitionStore } from "./definition-store.ts";
import { SqlRegistry } from "./registry.ts";
import { seal, unseal } from "./sealed-text.ts";
import { SqlLayoutStore } from "./store-layout.ts";

/** A container that is in a messaging store or has left it, after that many moves. */
export interface HeldContainer {
  readonly id: number;
  readonly moves: number;
}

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

  /** One that the unit has forgotten gets the containers that it has `held` and the unit lacks, and no new ones. */
  addMessagingStore(
    name: string,
    storeId: string,
    containerCount: number,
    held: readonly HeldContainer[] = [],
  ): Promise<void> {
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
      const { removed, containers } = await this.layout.read(session);
      if (removed.some((store) => store.storeId === storeId))
        throw new RemovedStoreError(`The messaging store '${name}' has been removed from this unit.`);
      const taken = containers.find(
        ({ id, moves }) => moves === 0 && held.some((each) => each.id === id && each.moves === 0),
      );
      if (taken !== undefined) {
        throw new StoreSetupError(
          `The messaging store '${name}' holds container ${taken.id}, but the unit has given that number to ` +
            `'${taken.store}'. Restore the gateway store again, and start a broker with all stores up.`,
        );
      }
      await session.query("INSERT INTO messaging_stores VALUES ($1, $2)", [name, storeId]);
      const first = (containers.at(-1)?.id ?? -1) + 1;
      const ids =
        held.length > 0 ? held.map(({ id }) => id) : Array.from({ length: containerCount }, (_, at) => first + at);
      const rows = ids.map((id) => [id, name]);
      await insertRows(session, "containers", rows, "ON CONFLICT (id) DO NOTHING");
    });
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
