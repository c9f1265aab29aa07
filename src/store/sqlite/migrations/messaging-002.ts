export const MESSAGING_002 = `
-- A load reads these alone, however many others there are.
CREATE INDEX loaded_records ON records (scope, kind, key)
  WHERE kind NOT IN ('page', 'sessionState', 'history', 'run', 'gone', 'note', 'session');

UPDATE containers SET record_count = record_count - (
  SELECT count(*) FROM scopes JOIN records ON scope = scopes.id
  WHERE container = containers.id AND kind IN ('run', 'gone', 'note', 'session'));
`;
