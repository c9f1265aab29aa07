/** The gateway store's first migration. `key` is the engine's type for text that sorts by code point. */
export function gatewaySchema001(key: string): string {
  return `
CREATE TABLE settings (name ${key} PRIMARY KEY, value text NOT NULL);

CREATE TABLE messaging_stores (name ${key} PRIMARY KEY, store_id text NOT NULL UNIQUE);

CREATE TABLE containers (id integer PRIMARY KEY, store ${key} NOT NULL);

CREATE TABLE registry (
  section ${key} NOT NULL,
  key ${key} NOT NULL,
  holder text NOT NULL,
  value text NOT NULL,
  expires_at_ms double precision,
  PRIMARY KEY (section, key)
);

-- One row. Every writer locks it first, so revisions rise in commit order.
CREATE TABLE revisions (latest bigint NOT NULL, namespaces bigint NOT NULL);
INSERT INTO revisions VALUES (0, 0);

CREATE TABLE namespaces (name ${key} PRIMARY KEY, entity_count integer NOT NULL, definition text NOT NULL);

-- Here and in subscriptions and rules, a row with no definition is a tombstone.
CREATE TABLE entities (
  namespace ${key} NOT NULL,
  id ${key} NOT NULL,
  name_key ${key} NOT NULL,
  kind text NOT NULL,
  version bigint NOT NULL,
  revision bigint NOT NULL,
  auto_deletes integer NOT NULL,
  subscription_count integer NOT NULL DEFAULT 0,
  auto_deleting_subscription_count integer NOT NULL DEFAULT 0,
  sql_filter_count integer NOT NULL DEFAULT 0,
  correlation_filter_count integer NOT NULL DEFAULT 0,
  definition text,
  PRIMARY KEY (namespace, id)
);
CREATE UNIQUE INDEX entities_by_name ON entities (namespace, name_key) WHERE definition IS NOT NULL;
CREATE INDEX entities_by_revision ON entities (revision);

CREATE TABLE fragments (
  container integer NOT NULL,
  namespace ${key} NOT NULL,
  entity_id ${key} NOT NULL,
  fragment integer NOT NULL,
  deleted integer NOT NULL DEFAULT 0,
  PRIMARY KEY (namespace, entity_id, fragment)
);
CREATE INDEX fragments_by_container ON fragments (container, deleted);

CREATE TABLE subscriptions (
  namespace ${key} NOT NULL,
  topic_id ${key} NOT NULL,
  id ${key} NOT NULL,
  name_key ${key},
  version bigint NOT NULL,
  auto_deletes integer NOT NULL,
  definition text,
  PRIMARY KEY (namespace, topic_id, id)
);
CREATE INDEX subscriptions_by_name ON subscriptions (namespace, topic_id, name_key) WHERE definition IS NOT NULL;
-- No version is 0. The condition keeps a planner with stale statistics from using these for other queries.
CREATE INDEX subscriptions_by_version ON subscriptions (namespace, topic_id, version) WHERE version <> 0;

CREATE TABLE rules (
  namespace ${key} NOT NULL,
  topic_id ${key} NOT NULL,
  subscription_id ${key} NOT NULL,
  name_key ${key} NOT NULL,
  version bigint NOT NULL,
  filter_kind text,
  definition text,
  PRIMARY KEY (namespace, topic_id, subscription_id, name_key)
);
CREATE INDEX rules_by_version ON rules (namespace, topic_id, version) WHERE version <> 0;
`;
}
