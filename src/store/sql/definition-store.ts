import { isDeepStrictEqual } from "node:util";
import type { AuditRow, ChangeRecorder, DefinitionChange, NamespaceRef } from "../../model/audit.ts";
import {
  type EntityDefinition,
  type HeldDefinitions,
  type MessagingDefinition,
  type NamespaceDefinition,
  nameKey,
  type TopicChange,
} from "../../model/definitions.ts";
import type { DefinitionStore } from "../gateway-store.ts";
import { heldMarks } from "../key-history.ts";
import { belongsTo, namespaceIdOf } from "../namespace-identity.ts";
import { addAuditRows } from "./audit-store.ts";
import { queryOne, type SqlSession } from "./database.ts";
import { LIVE_ENTITIES, SqlDefinitionReader } from "./definition-reader.ts";
import { markDeleted, wasDeleted } from "./deleted-namespaces.ts";
import { insertEntities, insertTombstone, rewriteEntity } from "./entity-rows.ts";
import { addMarks, changedMarks, entityMarks, holderOf, removeMarks } from "./key-marks.ts";
import { lostEntity, lostSubscriptions } from "./lost-definitions.ts";
import { entityChange, topicChanges } from "./recorded-changes.ts";
import { sealJson } from "./sealed-text.ts";

/** Makes this transaction the only writer, and gives the revision that its write is to have. */
export async function lockDefinitions(session: SqlSession): Promise<number> {
  const { latest } = await queryOne<{ latest: number }>(
    session,
    "UPDATE revisions SET latest = latest RETURNING latest",
  );
  return latest + 1;
}

/** A write calls this once it knows that it will succeed, and before it changes anything. */
type RecordChanges = (
  namespace: NamespaceRef | string,
  changes: () => DefinitionChange[] | Promise<DefinitionChange[]>,
) => Promise<void>;

export class SqlDefinitionStore extends SqlDefinitionReader implements DefinitionStore {
  putNamespace(
    definition: NamespaceDefinition,
    previous: NamespaceDefinition | null,
    recorder?: ChangeRecorder,
  ): Promise<boolean> {
    return this.recorded(recorder, async (session, record) => {
      const revision = await lockDefinitions(session);
      const stored = await this.namespaceNamed(session, definition.name);
      if (!isDeepStrictEqual(stored, JSON.parse(JSON.stringify(previous)))) return false;
      if (stored === null && (await wasDeleted(session, definition.id))) return false;
      await record(definition, () => [{ part: "namespace", before: stored, after: definition }]);
      const holder = { namespace: definition.name, entity: null };
      await addMarks(session, changedMarks(holder, stored?.authorizationRules ?? [], definition.authorizationRules));
      await session.query(
        "INSERT INTO namespaces VALUES ($1, 0, $2) ON CONFLICT (name) DO UPDATE SET definition = excluded.definition",
        [definition.name, sealJson(definition)],
      );
      await session.query("UPDATE revisions SET latest = $1, namespaces = $1", [revision]);
      return true;
    });
  }

  deleteNamespace(name: string, recorder?: ChangeRecorder): Promise<readonly EntityDefinition[]> {
    return this.recorded(recorder, async (session, record) => {
      const revision = await lockDefinitions(session);
      const entities = await this.select<EntityDefinition>(session, `${LIVE_ENTITIES} ORDER BY name_key`, [name]);
      const stored = await this.namespaceNamed(session, name);
      await record(name, () => [{ part: "namespace", before: stored, after: null }]);
      if (stored !== null) await markDeleted(session, stored);
      const rules = stored?.authorizationRules ?? [];
      await addMarks(
        session,
        heldMarks({ namespace: name, entity: null }, rules).concat(entities.flatMap(entityMarks)),
      );
      await session.query(
        `UPDATE entities SET definition = NULL, version = version + 1, revision = $2
         WHERE namespace = $1 AND definition IS NOT NULL`,
        [name, revision],
      );
      await session.query("UPDATE fragments SET deleted = 1 WHERE namespace = $1", [name]);
      await session.query("DELETE FROM rules WHERE namespace = $1", [name]);
      await session.query("DELETE FROM subscriptions WHERE namespace = $1", [name]);
      await session.query("DELETE FROM namespaces WHERE name = $1", [name]);
      await session.query("UPDATE revisions SET latest = $1, namespaces = $1", [revision]);
      return entities;
    });
  }

  createEntity(
    definition: EntityDefinition,
    options: { readonly maxEntities: number; readonly alone: boolean },
  ): ReturnType<DefinitionStore["createEntity"]> {
    return this.createEntities(definition.namespace, [definition], options);
  }

  createEntities(
    namespace: string,
    definitions: readonly EntityDefinition[],
    options: { readonly maxEntities: number; readonly alone: boolean },
    recorder?: ChangeRecorder,
  ): ReturnType<DefinitionStore["createEntity"]> {
    const keys = definitions.map(({ name }) => nameKey(name));
    return this.recorded(recorder, async (session, record) => {
      const revision = await lockDefinitions(session);
      const countSql = "SELECT entity_count FROM namespaces WHERE name = $1";
      const [parent] = await session.query<{ entity_count: number }>(countSql, [namespace]);
      if (parent === undefined) return "noNamespace";
      // The caller may not have heard yet that the name has passed to another namespace.
      const namespaceId = definitions[0]?.namespaceId;
      if (namespaceId !== undefined && (await this.namespaceNamed(session, namespace))?.id !== namespaceId)
        return "noNamespace";
      const namesakesSql = `${LIVE_ENTITIES} AND name_key IN (${keys.map((_, index) => `$${index + 2}`)})`;
      if ((await session.query(namesakesSql, [namespace, ...keys])).length > 0) return "exists";
      for (const key of options.alone ? keys : []) {
        if ((await this.relatives(session, namespace, key)).length > 0) return "exists";
      }
      if (parent.entity_count + keys.length > options.maxEntities) return "quotaExceeded";

      await record(namespace, () => definitions.map((each) => entityChange(null, each)));
      await insertEntities(session, namespace, definitions, revision);
      await session.query("UPDATE revisions SET latest = $1", [revision]);
      return "created";
    });
  }

  updateEntity(
    definition: EntityDefinition,
    changes: readonly TopicChange[],
    recorder?: ChangeRecorder,
  ): Promise<boolean> {
    const { namespace, version } = definition;
    return this.recorded(recorder, async (session, record) => {
      const revision = await lockDefinitions(session);
      const stored = await this.liveEntity(session, definition);
      if (stored?.version !== version - 1) return false;
      await record(namespace, () =>
        changes.length === 0
          ? [entityChange(stored, definition)]
          : topicChanges((sql, values) => this.find(session, sql, values), definition, changes),
      );
      const [before, after] = [stored.settings.authorizationRules, definition.settings.authorizationRules];
      await addMarks(session, changedMarks(holderOf(definition), before, after));
      await rewriteEntity(session, definition, changes, revision);
      await session.query("UPDATE revisions SET latest = $1", [revision]);
      return true;
    });
  }

  deleteEntity(definition: EntityDefinition, recorder?: ChangeRecorder): Promise<boolean> {
    const key = [definition.namespace, definition.id];
    return this.recorded(recorder, async (session, record) => {
      const revision = await lockDefinitions(session);
      const stored = await this.liveEntity(session, definition);
      if (stored?.version !== definition.version) return false;
      await record(definition.namespace, () => [entityChange(stored, null)]);
      // An entity is deleted to empty it, or for being idle, so a file that makes it again may give it these secrets.
      await removeMarks(session, entityMarks(stored));
      await session.query(
        "UPDATE entities SET definition = NULL, version = version + 1, revision = $3 WHERE namespace = $1 AND id = $2",
        [...key, revision],
      );
      await session.query("UPDATE fragments SET deleted = 1 WHERE namespace = $1 AND entity_id = $2", key);
      await session.query("DELETE FROM rules WHERE namespace = $1 AND topic_id = $2", key);
      await session.query("DELETE FROM subscriptions WHERE namespace = $1 AND topic_id = $2", key);
      await session.query("UPDATE namespaces SET entity_count = entity_count - 1 WHERE name = $1", [
        definition.namespace,
      ]);
      await session.query("UPDATE revisions SET latest = $1", [revision]);
      return true;
    });
  }

  restoreEntity(held: HeldDefinitions, recorder?: ChangeRecorder): ReturnType<DefinitionStore["restoreEntity"]> {
    const { namespace, id } = held.entity;
    return this.recorded(recorder, async (session, record) => {
      const revision = await lockDefinitions(session);
      const stored = (await this.liveEntity(session, held.entity)) as MessagingDefinition | null;
      const rows = await session.query("SELECT id FROM entities WHERE namespace = $1 AND id = $2", [namespace, id]);
      if (stored === null && rows.length > 0) return null;
      const parent = await this.namespaceNamed(session, namespace);
      if (stored === null && (parent === null || !belongsTo(held.entity, parent))) {
        if (!(await wasDeleted(session, namespaceIdOf(held.entity))))
          return parent === null ? "noNamespace" : "otherNamespace";
        // Only its name says that it went with that namespace, which is not enough to delete messages on.
        if (held.entity.namespaceId === undefined) return "otherNamespace";
        await insertTombstone(
          session,
          await lostEntity(session, held.entity, await this.generation(session)),
          revision,
        );
        await session.query("UPDATE revisions SET latest = $1", [revision]);
        return null;
      }
      const changes = await lostSubscriptions(session, held);
      if (stored !== null && changes.length === 0) return null;
      const restored =
        stored === null
          ? await lostEntity(session, held.entity, await this.generation(session))
          : { ...stored, version: stored.version + 1 };
      await record(namespace, async () => [
        ...(stored === null ? [entityChange(null, restored)] : []),
        ...(await topicChanges((sql, values) => this.find(session, sql, values), restored, changes)),
      ]);
      if (stored === null) await insertEntities(session, namespace, [restored], revision);
      await rewriteEntity(session, restored, changes, revision);
      await session.query("UPDATE revisions SET latest = $1", [revision]);
      return restored;
    });
  }

  addKeyMarks(marks: readonly string[]): Promise<void> {
    return this.database.write(async (session) => {
      await lockDefinitions(session);
      await addMarks(session, marks);
    });
  }

  private async recorded<T>(
    recorder: ChangeRecorder | undefined,
    work: (session: SqlSession, record: RecordChanges) => Promise<T>,
  ): Promise<T> {
    let rows: readonly AuditRow[] = [];
    const result = await this.database.write(async (session) => {
      rows = [];
      const outcome = await work(session, async (namespace, changes) => {
        if (recorder === undefined) return;
        const owner = typeof namespace === "string" ? await this.namespaceNamed(session, namespace) : namespace;
        if (owner !== null) rows = recorder.rowsFor(owner, await changes());
      });
      // Last, since other writers of records wait for the rows that this locks.
      await addAuditRows(session, rows);
      return outcome;
    });
    recorder?.committed(rows);
    return result;
  }

  private liveEntity(session: SqlSession, { namespace, id }: EntityDefinition): Promise<EntityDefinition | null> {
    return this.find(session, `${LIVE_ENTITIES} AND id = $2`, [namespace, id]);
  }
}
