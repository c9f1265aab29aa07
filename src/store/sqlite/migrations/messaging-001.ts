// Chunks and records are rowid tables with a separate index, because SQLite reads the whole of a large row to
// compare it in a table that is clustered by key.
export const MESSAGING_001 = `
CREATE TABLE containers (
  id INTEGER PRIMARY KEY,
  owner TEXT,
  epoch INTEGER NOT NULL,
  commit_counter INTEGER NOT NULL,
  -- How many records a load must find, so that one lost from a damaged page is missed.
  record_count INTEGER NOT NULL,
  handover BLOB
) STRICT;

CREATE TABLE scopes (
  id INTEGER PRIMARY KEY,
  container INTEGER NOT NULL,
  namespace TEXT NOT NULL,
  fragment TEXT NOT NULL,
  UNIQUE (container, namespace, fragment)
) STRICT;

CREATE TABLE chunks (
  scope INTEGER NOT NULL,
  pack INTEGER NOT NULL,
  chunk INTEGER NOT NULL,
  checksum INTEGER NOT NULL,
  bytes BLOB NOT NULL,
  UNIQUE (scope, pack, chunk)
) STRICT;

CREATE TABLE records (
  scope INTEGER NOT NULL,
  kind TEXT NOT NULL,
  key BLOB NOT NULL,
  checksum INTEGER NOT NULL,
  value BLOB NOT NULL,
  UNIQUE (scope, kind, key)
) STRICT;

CREATE TABLE message_ids (
  scope INTEGER NOT NULL,
  id BLOB NOT NULL,
  seen_at_ms REAL NOT NULL,
  PRIMARY KEY (scope, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX message_ids_by_time ON message_ids (scope, seen_at_ms);
`;
