/** What each kind of store does as a generation begins. None of it does harm if nothing was lost. */

import type { EntityDefinition } from "../../model/definitions.ts";
import { firstEpochOf, firstNumberOf } from "../../model/generation.ts";
import type { SqlSession } from "../sql/database.ts";
import { GENERATION_SETTING } from "../sql/definition-reader.ts";
import { lockDefinitions } from "../sql/definition-store.ts";
import { isIntact, seal, sealJson, unseal } from "../sql/sealed-text.ts";

const ENTITIES_PER_UPDATE = 2_000;

interface EntityRow {
  readonly namespace: string;
  readonly id: string;
  readonly definition: string | null;
}

/** Fences every owner, and outranks the epochs that gateways remember. Leases are left to run out. */
export async function renewContainers(session: SqlSession, generation: number): Promise<void> {
  // Copies that a move is still making or has left are not served. Format 1 has no column for that.
  const sql = `UPDATE containers SET epoch = greatest(epoch + 1, $1), handover = NULL
    WHERE coalesce(to_jsonb(containers)->'residence'->>'state', 'resident') IN ('resident', 'copied')`;
  await session.query(sql, [firstEpochOf(generation)]);
}

/** Puts every entity ahead of the versions that fragments and caches may have from the time that was lost. */
export async function renewDefinitions(session: SqlSession, generation: number): Promise<void> {
  const first = firstNumberOf(generation);
  await lockDefinitions(session);
  for (let after = ["", ""]; ; ) {
    const rows = await session.query<EntityRow>(
      "SELECT namespace, id, definition FROM entities WHERE (namespace, id) > ($1, $2) ORDER BY namespace, id LIMIT $3",
      [...after, ENTITIES_PER_UPDATE],
    );
    const last = rows.at(-1);
    if (last === undefined) break;
    await session.query(
      `UPDATE entities SET version = $2, revision = $2, definition = renewed.definition
       FROM jsonb_to_recordset($1) AS renewed (namespace text, id text, definition text)
       WHERE entities.namespace = renewed.namespace AND entities.id = renewed.id`,
      [JSON.stringify(rows.flatMap((row) => renewed(row, generation))), first],
    );
    after = [last.namespace, last.id];
  }
  await session.query("UPDATE revisions SET latest = $1, namespaces = $1", [first]);
  await session.query("INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value", [
    GENERATION_SETTING,
    seal(String(generation)),
  ]);
}

/** Damage is left for whoever reads the entity, so that it does not keep the whole unit from starting. */
function renewed(row: EntityRow, generation: number): EntityRow[] {
  if (row.definition === null) return [row];
  if (!isIntact(row.definition)) return [];
  const entity = JSON.parse(unseal(row.definition, "gateway store")) as EntityDefinition;
  return [{ ...row, definition: sealJson({ ...entity, version: firstNumberOf(generation), generation }) }];
}
