import type { ContainerEntry, LayoutStore, StoreLayout, StorePlan } from "../gateway-store.ts";
import type { SqlDatabase, SqlSession } from "./database.ts";
import { lockDefinitions } from "./definition-store.ts";
import { sealJson, unseal } from "./sealed-text.ts";

const SETTING = "store-layout";

/** What the tables of format 1 have no column for. */
interface Notes extends StorePlan {
  readonly moves: Readonly<Record<number, number>>;
  readonly removed: StoreLayout["removed"];
}

const NO_NOTES: Notes = { draining: [], targets: {}, moves: {}, removed: [] };

/** One statement, so that it is of one moment. */
const SELECT_LAYOUT = `SELECT 'container' AS kind, id, store AS text FROM containers
  UNION ALL SELECT 'store', 0, name FROM messaging_stores
  UNION ALL SELECT 'notes', 0, value FROM settings WHERE name = '${SETTING}'`;

export class SqlLayoutStore implements LayoutStore {
  constructor(private readonly database: SqlDatabase) {}

  async read(session: SqlSession = this.database): Promise<StoreLayout> {
    const rows = await session.query<{ kind: string; id: number; text: string }>(SELECT_LAYOUT);
    const stored = rows.find(({ kind }) => kind === "notes");
    const { moves, ...notes } = stored ? (JSON.parse(unseal(stored.text, this.database.label)) as Notes) : NO_NOTES;
    return {
      ...notes,
      stores: rows.flatMap(({ kind, text }) => (kind === "store" ? text : [])).sort(),
      containers: rows
        .flatMap(({ kind, id, text }) => (kind === "container" ? { id, store: text, moves: moves[id] ?? 0 } : []))
        .sort((left, right) => left.id - right.id),
    };
  }

  replan(plan: (layout: StoreLayout) => StorePlan): Promise<StoreLayout> {
    return this.change(async (layout) => {
      const planned = plan(layout);
      return planned === layout ? layout : { ...layout, ...planned };
    });
  }

  async recordMove({ id, store }: ContainerEntry, moves: number): Promise<void> {
    await this.change(async (layout, session) => {
      const known = layout.containers.find((container) => container.id === id);
      if (known === undefined || known.moves >= moves || !layout.stores.includes(store)) return layout;
      await session.query("UPDATE containers SET store = $2 WHERE id = $1", [id, store]);
      const { [id]: target, ...otherTargets } = layout.targets;
      return {
        ...layout,
        containers: layout.containers.map((container) => (container === known ? { id, store, moves } : container)),
        targets: target === store ? otherTargets : layout.targets,
      };
    });
  }

  async removeStore(name: string): Promise<boolean> {
    const after = await this.change(async (layout, session) => {
      if (!layout.draining.includes(name) || layout.containers.some(({ store }) => store === name)) return layout;
      const sql = `DELETE FROM messaging_stores WHERE name = $1 RETURNING name, store_id AS "storeId"`;
      const removed = await session.query<StoreLayout["removed"][number]>(sql, [name]);
      return {
        ...layout,
        stores: layout.stores.filter((store) => store !== name),
        draining: layout.draining.filter((store) => store !== name),
        removed: [...layout.removed, ...removed],
      };
    });
    return !after.stores.includes(name);
  }

  private change(work: (layout: StoreLayout, session: SqlSession) => Promise<StoreLayout>): Promise<StoreLayout> {
    return this.database.write(async (session) => {
      await lockDefinitions(session);
      const before = await this.read(session);
      const after = await work(before, session);
      if (after === before) return after;
      const { draining, targets, removed, containers } = after;
      const moves = Object.fromEntries(containers.flatMap(({ id, moves }) => (moves > 0 ? [[id, moves]] : [])));
      await session.query(
        "INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
        [SETTING, sealJson({ draining, targets, removed, moves } satisfies Notes)],
      );
      return after;
    });
  }
}
