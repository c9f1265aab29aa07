/** Writes entities' rows, for a caller that has locked the definitions and made its checks. */

import { type EntityDefinition, nameKey, type TopicChange } from "../../model/definitions.ts";
import { insertRows, type SqlSession } from "./database.ts";
import { addMarks, entityMarks } from "./key-marks.ts";
import { sealJson } from "./sealed-text.ts";
import { autoDeleteFlag, writeTopicChanges } from "./topic-changes.ts";

export async function insertEntities(
  session: SqlSession,
  namespace: string,
  definitions: readonly EntityDefinition[],
  revision: number,
): Promise<void> {
  await insertRows(
    session,
    "entities (namespace, id, name_key, kind, version, revision, auto_deletes, definition)",
    definitions.map((each) => {
      const { id, name, kind, version } = each;
      return [namespace, id, nameKey(name), kind, version, revision, entityAutoDeletes(each), sealJson(each)];
    }),
  );
  await insertRows(
    session,
    "fragments",
    definitions.flatMap(({ id, containers }) => containers.map((container, at) => [container, namespace, id, at, 0])),
  );
  await addMarks(session, definitions.flatMap(entityMarks));
  const recountSql = "UPDATE namespaces SET entity_count = entity_count + $2 WHERE name = $1";
  await session.query(recountSql, [namespace, definitions.length]);
}

/** For an entity that has no row. Its fragments find this when they next check, and delete their data. */
export async function insertTombstone(session: SqlSession, entity: EntityDefinition, revision: number): Promise<void> {
  const { namespace, id, name, kind, version, containers } = entity;
  await insertRows(session, "entities (namespace, id, name_key, kind, version, revision, auto_deletes)", [
    [namespace, id, nameKey(name), kind, version, revision, 0],
  ]);
  const fragments = containers.map((container, at) => [container, namespace, id, at, 1]);
  await insertRows(session, "fragments", fragments);
}

export async function rewriteEntity(
  session: SqlSession,
  definition: EntityDefinition,
  changes: readonly TopicChange[],
  revision: number,
): Promise<void> {
  const { namespace, id, version } = definition;
  const counters = await writeTopicChanges(session, definition, changes);
  await session.query(
    `UPDATE entities SET version = $3, revision = $4, auto_deletes = $5, definition = $6,
           subscription_count = subscription_count + $7,
           auto_deleting_subscription_count = auto_deleting_subscription_count + $8,
           sql_filter_count = sql_filter_count + $9,
           correlation_filter_count = correlation_filter_count + $10
         WHERE namespace = $1 AND id = $2`,
    [
      ...[namespace, id, version, revision, entityAutoDeletes(definition), sealJson(definition)],
      ...[counters.subscriptions, counters.autoDeletingSubscriptions],
      ...[counters.sqlFilters, counters.correlationFilters],
    ],
  );
}

function entityAutoDeletes(definition: EntityDefinition): number {
  return definition.kind === "relay" ? 0 : autoDeleteFlag(definition.settings);
}
