/**
 * The audit trail's tables, new in format 2. Version 1 never looks at them, so a store that it still shares gets them
 * at once, and this may run twice. `key` is the engine's type for text that sorts by code point.
 */
export function auditSchema(key: string): string {
  return `
-- The columns between id and bytes repeat parts of the record, in lower case, and are empty where it has none.
CREATE TABLE IF NOT EXISTS audit (
  id ${key} PRIMARY KEY,
  namespace_id ${key} NOT NULL,
  namespace text NOT NULL,
  actor text NOT NULL,
  address text NOT NULL,
  action text NOT NULL,
  target text NOT NULL,
  outcome text NOT NULL,
  bytes integer NOT NULL,
  record text NOT NULL
);
CREATE INDEX IF NOT EXISTS audit_by_namespace ON audit (namespace_id, id);
CREATE INDEX IF NOT EXISTS audit_by_kind ON audit (namespace_id, actor, action, outcome, id);

CREATE TABLE IF NOT EXISTS audit_sizes (namespace_id ${key} PRIMARY KEY, bytes bigint NOT NULL);

CREATE TABLE IF NOT EXISTS audit_kinds (
  namespace_id ${key} NOT NULL,
  actor text NOT NULL,
  action text NOT NULL,
  outcome text NOT NULL,
  bytes bigint NOT NULL,
  PRIMARY KEY (namespace_id, actor, action, outcome)
);

-- Counts a trail that is older than the table. The test is the outer loop, so that no other start reads the trail.
INSERT INTO audit_kinds
SELECT namespace_id, actor, action, outcome, sum(bytes)
FROM (SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM audit_kinds)) AS uncounted CROSS JOIN audit
GROUP BY namespace_id, actor, action, outcome;
`;
}
