import type { Page } from "../../base/pages.ts";
import type { FragmentRef } from "../../model/commands.ts";
import {
  type DefinitionUpdate,
  type EntityDefinition,
  type EntityKind,
  type MessagingDefinition,
  type NamespaceDefinition,
  nameKey,
  type RuleDefinition,
  type SubscriptionDefinition,
  type TopicChange,
} from "../../model/definitions.ts";
import { firstNumberOf } from "../../model/generation.ts";
import { MAX_ENTITY_NAME_LENGTH } from "../../model/names.ts";
import { withDefaults } from "../../model/settings.ts";
import type { ChangedEntity, DefinitionStore, TopicCounts } from "../gateway-store.ts";
import { queryOne, type SqlDatabase, type SqlSession, type SqlValue } from "./database.ts";
import { findMarks } from "./key-marks.ts";
import { unseal } from "./sealed-text.ts";

/** All that fit in an entity name, whatever the length of the path that is asked about. */
const MOST_SEGMENTS = Math.ceil(MAX_ENTITY_NAME_LENGTH / 2);

export const GENERATION_SETTING = "generation";

export const LIVE_ENTITIES = "SELECT definition FROM entities WHERE definition IS NOT NULL AND namespace = $1";
const LIVE_SUBSCRIPTIONS =
  "SELECT definition FROM subscriptions WHERE definition IS NOT NULL AND namespace = $1 AND topic_id = $2";
const LIVE_RULES = `SELECT definition FROM rules
  WHERE definition IS NOT NULL AND namespace = $1 AND topic_id = $2 AND subscription_id = $3`;

/** The half of the definition store that writes nothing. */
export class SqlDefinitionReader {
  constructor(protected readonly database: SqlDatabase) {}

  async changedSince(since: number | null): ReturnType<DefinitionStore["changedSince"]> {
    const { latest, namespaces } = await queryOne<{ latest: number; namespaces: number }>(
      this.database,
      "SELECT latest, namespaces FROM revisions",
    );
    if (since === null || since === latest) return { revision: latest, namespacesChanged: false, entities: [] };
    // A revision that went backwards means that the store was restored, so anything may have changed.
    const isComplete = since > latest || since < firstNumberOf(await this.generation(this.database));
    const floor = isComplete ? -1 : since;
    const rows = await this.database.query<Omit<ChangedEntity, "deleted"> & { deleted: number | boolean }>(
      `SELECT namespace, id, name_key AS "nameKey", version, definition IS NULL AS deleted
       FROM entities WHERE revision > $1 ORDER BY revision`,
      [floor],
    );
    const entities = rows.map((row) => ({ ...row, deleted: Boolean(row.deleted) }));
    return { revision: latest, namespacesChanged: namespaces > floor, entities, ...(isComplete && { isComplete }) };
  }

  listNamespaces(): Promise<readonly NamespaceDefinition[]> {
    return this.select(this.database, "SELECT definition FROM namespaces ORDER BY name", []);
  }

  findNamespace(name: string): Promise<NamespaceDefinition | null> {
    return this.namespaceNamed(this.database, name);
  }

  findEntity(namespace: string, name: string): Promise<EntityDefinition | null> {
    return this.entityNamed(this.database, namespace, nameKey(name));
  }

  findRelatives(namespace: string, name: string): Promise<readonly EntityDefinition[]> {
    return this.relatives(this.database, namespace, nameKey(name));
  }

  listEntities(namespace: string, kind: EntityKind | null, page: Page): Promise<readonly EntityDefinition[]> {
    const sql = `${LIVE_ENTITIES} AND kind = coalesce($2, kind) ORDER BY name_key LIMIT $3 OFFSET $4`;
    return this.select(this.database, sql, [namespace, kind, page.top, page.skip]);
  }

  listAutoDeleting(): Promise<readonly EntityDefinition[]> {
    const sql = `SELECT definition FROM entities
      WHERE definition IS NOT NULL AND auto_deletes + auto_deleting_subscription_count > 0 ORDER BY namespace, name_key`;
    return this.select(this.database, sql, []);
  }

  findKeyMarks(marks: readonly string[]): Promise<ReadonlySet<string>> {
    return findMarks(this.database, marks);
  }

  findSubscription(namespace: string, topicId: string, name: string): Promise<SubscriptionDefinition | null> {
    return this.find(this.database, `${LIVE_SUBSCRIPTIONS} AND name_key = $3`, [namespace, topicId, nameKey(name)]);
  }

  listSubscriptions(namespace: string, topicId: string, page: Page): Promise<readonly SubscriptionDefinition[]> {
    const sql = `${LIVE_SUBSCRIPTIONS} ORDER BY name_key LIMIT $3 OFFSET $4`;
    return this.select(this.database, sql, [namespace, topicId, page.top, page.skip]);
  }

  findRule(namespace: string, topicId: string, subscriptionId: string, name: string): Promise<RuleDefinition | null> {
    const sql = `${LIVE_RULES} AND name_key = $4`;
    return this.find(this.database, sql, [namespace, topicId, subscriptionId, nameKey(name)]);
  }

  listRules(
    namespace: string,
    topicId: string,
    subscriptionId: string,
    page: Page,
  ): Promise<readonly RuleDefinition[]> {
    const sql = `${LIVE_RULES} ORDER BY name_key LIMIT $4 OFFSET $5`;
    return this.select(this.database, sql, [namespace, topicId, subscriptionId, page.top, page.skip]);
  }

  async topicCounts(namespace: string, topicId: string): Promise<TopicCounts> {
    const [counts] = await this.database.query<TopicCounts>(
      `SELECT subscription_count AS subscriptions, sql_filter_count AS "sqlFilters",
         correlation_filter_count AS "correlationFilters"
       FROM entities WHERE namespace = $1 AND id = $2 AND definition IS NOT NULL`,
      [namespace, topicId],
    );
    return counts ?? { subscriptions: 0, sqlFilters: 0, correlationFilters: 0 };
  }

  changesSince(namespace: string, entityId: string, version: number): Promise<DefinitionUpdate> {
    type Row = { id: string; name_key: string; definition: string | null };
    const since = "WHERE namespace = $1 AND topic_id = $2 AND version <> 0 AND version > $3 ORDER BY version";
    return this.database.read<DefinitionUpdate>(async (session) => {
      const entitySql = "SELECT definition FROM entities WHERE namespace = $1 AND id = $2";
      const [row] = await session.query<Pick<Row, "definition">>(entitySql, [namespace, entityId]);
      if (row === undefined) return { state: "unknown" };
      const entity = this.parse<MessagingDefinition | null>(row.definition);
      if (entity === null) return { state: "deleted" };
      const changes: TopicChange[] = [];
      if (entity.kind !== "topic") return { state: "current", entity, changes };

      const isComplete = version < firstNumberOf(entity.generation ?? 0);
      const parameters = [namespace, entityId, isComplete ? 0 : version];
      const subscriptionSql = `SELECT id, definition FROM subscriptions ${since}, definition IS NOT NULL, id`;
      for (const { id, definition } of await session.query<Row>(subscriptionSql, parameters)) {
        changes.push({ part: "subscription", subscriptionId: id, definition: this.parse(definition) });
      }
      const ruleSql = `SELECT subscription_id AS id, name_key, definition FROM rules ${since}, name_key`;
      for (const { id, name_key, definition } of await session.query<Row>(ruleSql, parameters)) {
        changes.push({ part: "rule", subscriptionId: id, ruleKey: name_key, definition: this.parse(definition) });
      }
      return { state: "current", entity, changes, ...(isComplete && { isComplete }) };
    });
  }

  fragmentsIn(container: number): Promise<readonly FragmentRef[]> {
    return this.database.query<FragmentRef>(
      `SELECT entities.namespace, entity_id AS "entityId", version, fragment
       FROM fragments JOIN entities ON entities.namespace = fragments.namespace AND entities.id = entity_id
       WHERE container = $1`,
      [container],
    );
  }

  async fragmentCounts(): Promise<ReadonlyMap<number, number>> {
    const rows = await this.database.query<{ container: number; live: number }>(
      "SELECT container, count(*) AS live FROM fragments WHERE deleted = 0 GROUP BY container",
    );
    return new Map(rows.map((row) => [row.container, row.live]));
  }

  protected async generation(session: SqlSession): Promise<number> {
    const sql = "SELECT value FROM settings WHERE name = $1";
    const [row] = await session.query<{ value: string }>(sql, [GENERATION_SETTING]);
    return row === undefined ? 0 : Number(unseal(row.value, this.database.label));
  }

  protected namespaceNamed(session: SqlSession, name: string): Promise<NamespaceDefinition | null> {
    return this.find(session, "SELECT definition FROM namespaces WHERE name = $1", [name]);
  }

  private entityNamed(session: SqlSession, namespace: string, key: string): Promise<EntityDefinition | null> {
    return this.find(session, `${LIVE_ENTITIES} AND name_key = $2`, [namespace, key]);
  }

  protected async relatives(session: SqlSession, namespace: string, key: string): Promise<EntityDefinition[]> {
    const segments = key.split("/", MOST_SEGMENTS);
    const prefixes = segments.map((_, index) => segments.slice(0, index + 1).join("/"));
    const amongPrefixes = `${LIVE_ENTITIES} AND name_key IN (${prefixes.map((_, index) => `$${index + 2}`)}) ORDER BY name_key`;
    const found = await this.select<EntityDefinition>(session, amongPrefixes, [namespace, ...prefixes]);
    // "0" is the character after "/".
    const sql = `${LIVE_ENTITIES} AND name_key >= $2 AND name_key < $3 ORDER BY name_key LIMIT 100`;
    return found.concat(await this.select<EntityDefinition>(session, sql, [namespace, `${key}/`, `${key}0`]));
  }

  protected async select<T>(session: SqlSession, sql: string, parameters: readonly SqlValue[]): Promise<T[]> {
    const rows = await session.query<{ definition: string }>(sql, parameters);
    return rows.map((row) => this.parse<T>(row.definition));
  }

  protected async find<T>(session: SqlSession, sql: string, parameters: readonly SqlValue[]): Promise<T | null> {
    return (await this.select<T>(session, sql, parameters))[0] ?? null;
  }

  private parse<T>(sealed: string | null): T {
    const definition = JSON.parse(sealed === null ? "null" : unseal(sealed, this.database.label));
    return definition?.settings === undefined ? definition : withDefaults(definition);
  }
}
