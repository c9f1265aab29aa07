/** By default a table is vacuumed when a fifth of it is dead, which under a long backlog is far too late. */
const VACUUM_EAGERLY = `
  autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0,
  toast.autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_threshold = 1000,
  toast.autovacuum_vacuum_cost_delay = 0,
  vacuum_truncate = false`;

const SCOPE = `container integer NOT NULL, namespace text COLLATE "C" NOT NULL, fragment text COLLATE "C" NOT NULL`;

export const MESSAGING_001 = `
-- In containers, leases and records, no changing column is indexed and pages have room, so updates stay heap-only.
CREATE TABLE containers (
  id integer PRIMARY KEY,
  owner text,
  epoch bigint NOT NULL,
  commit_counter bigint NOT NULL,
  handover bytea
) WITH (fillfactor = 10, ${VACUUM_EAGERLY});

CREATE TABLE leases (
  owner text PRIMARY KEY,
  expires_at timestamptz NOT NULL
) WITH (fillfactor = 10, vacuum_truncate = false);

CREATE TABLE chunks (
  ${SCOPE},
  pack bigint NOT NULL,
  chunk integer NOT NULL,
  checksum integer NOT NULL,
  bytes bytea NOT NULL,
  PRIMARY KEY (container, namespace, fragment, pack, chunk)
) WITH (toast_tuple_target = 8160, ${VACUUM_EAGERLY});
ALTER TABLE chunks ALTER bytes SET STORAGE EXTERNAL;

CREATE TABLE records (
  ${SCOPE},
  kind text COLLATE "C" NOT NULL,
  key bytea NOT NULL,
  checksum integer NOT NULL,
  value bytea NOT NULL,
  PRIMARY KEY (container, namespace, fragment, kind, key)
) WITH (fillfactor = 70, ${VACUUM_EAGERLY});
ALTER TABLE records ALTER value SET STORAGE EXTERNAL;

CREATE TABLE message_ids (
  ${SCOPE},
  id bytea NOT NULL,
  seen_at_ms double precision NOT NULL,
  PRIMARY KEY (container, namespace, fragment, id)
) WITH (${VACUUM_EAGERLY});
-- The condition keeps the planner from choosing this index for a look-up by id.
CREATE INDEX message_ids_by_time ON message_ids (container, namespace, fragment, seen_at_ms)
  WHERE seen_at_ms IS NOT NULL;

CREATE FUNCTION has_lease(holder text) RETURNS boolean LANGUAGE sql AS $$
  SELECT EXISTS (SELECT FROM leases WHERE owner = holder AND expires_at > clock_timestamp())
$$;

-- Gives the row as the claim found it, or no row if another owner's lease stands.
CREATE FUNCTION claim_container(wanted integer, claimant text) RETURNS SETOF containers
LANGUAGE plpgsql SET lock_timeout = '300ms' AS $$
DECLARE
  held containers;
BEGIN
  -- Looking before locking keeps a hopeless claim out of the way of the owner's commits.
  SELECT * INTO held FROM containers WHERE id = wanted;
  IF NOT FOUND THEN
    INSERT INTO containers VALUES (wanted, NULL, 0, 0, NULL) ON CONFLICT DO NOTHING;
  ELSIF held.owner <> claimant AND has_lease(held.owner) THEN
    RETURN;
  END IF;

  SELECT * INTO STRICT held FROM containers WHERE id = wanted FOR UPDATE;
  IF held.owner <> claimant THEN
    -- This waits for a renewal under way and then sees it. A later renewal finds nothing to renew.
    DELETE FROM leases WHERE owner = held.owner AND expires_at <= clock_timestamp();
    IF EXISTS (SELECT FROM leases WHERE owner = held.owner) THEN
      RETURN;
    END IF;
  END IF;
  UPDATE containers SET owner = claimant, epoch = epoch + 1, handover = NULL WHERE id = wanted;
  RETURN NEXT held;
END $$;

-- Each change names its bytes by where they start in the payload and how many they are. Rows are deleted one key at a
-- time, since a join planned while a table was small would scan it once it is large.
CREATE FUNCTION commit_container(
  target integer, fence_owner text, fence_epoch bigint, fence_counter bigint, changes jsonb, payload bytea
) RETURNS boolean LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  c record;
BEGIN
  -- The row lock makes a takeover wait for this commit, or this commit see the takeover.
  UPDATE containers SET commit_counter = commit_counter + 1
  WHERE id = target AND owner = fence_owner AND epoch = fence_epoch AND commit_counter = fence_counter;
  IF NOT FOUND THEN
    RETURN false;
  END IF;

  IF changes ? 'drops' THEN
    FOR c IN SELECT * FROM jsonb_to_recordset(changes->'drops') AS (namespace text, fragment text) LOOP
      DELETE FROM chunks WHERE container = target AND namespace = c.namespace AND fragment = c.fragment;
      DELETE FROM records WHERE container = target AND namespace = c.namespace AND fragment = c.fragment;
      DELETE FROM message_ids WHERE container = target AND namespace = c.namespace AND fragment = c.fragment;
    END LOOP;
  END IF;

  IF changes ? 'putChunks' THEN
    INSERT INTO chunks
    SELECT target, namespace, fragment, pack, chunk, checksum, substr(payload, start, size)
    FROM jsonb_to_recordset(changes->'putChunks')
      AS (namespace text, fragment text, pack bigint, chunk integer, checksum integer, start integer, size integer)
    ON CONFLICT ON CONSTRAINT chunks_pkey DO UPDATE SET checksum = excluded.checksum, bytes = excluded.bytes;
  END IF;

  IF changes ? 'deletePacks' THEN
    FOR c IN SELECT * FROM jsonb_to_recordset(changes->'deletePacks') AS (namespace text, fragment text, pack bigint)
    LOOP
      DELETE FROM chunks WHERE container = target AND namespace = c.namespace AND fragment = c.fragment AND pack = c.pack;
    END LOOP;
  END IF;

  IF changes ? 'putRecords' THEN
    INSERT INTO records
    SELECT target, namespace, fragment, kind, decode(key, 'hex'), checksum, substr(payload, start, size)
    FROM jsonb_to_recordset(changes->'putRecords')
      AS (namespace text, fragment text, kind text, key text, checksum integer, start integer, size integer)
    ON CONFLICT ON CONSTRAINT records_pkey DO UPDATE SET checksum = excluded.checksum, value = excluded.value;
  END IF;

  IF changes ? 'deleteRecords' THEN
    FOR c IN
      SELECT * FROM jsonb_to_recordset(changes->'deleteRecords') AS (namespace text, fragment text, kind text, key text)
    LOOP
      DELETE FROM records WHERE container = target AND namespace = c.namespace AND fragment = c.fragment
        AND kind = c.kind AND key = decode(c.key, 'hex');
    END LOOP;
  END IF;

  IF changes ? 'forgetIds' THEN
    FOR c IN SELECT * FROM jsonb_to_recordset(changes->'forgetIds') AS (namespace text, fragment text, before float8)
    LOOP
      DELETE FROM message_ids
      WHERE container = target AND namespace = c.namespace AND fragment = c.fragment AND seen_at_ms < c.before;
    END LOOP;
  END IF;

  IF changes ? 'rememberIds' THEN
    INSERT INTO message_ids
    SELECT target, namespace, fragment, decode(entry->>0, 'hex'), (entry->1)::float8
    FROM jsonb_to_recordset(changes->'rememberIds') AS (namespace text, fragment text, ids jsonb),
      jsonb_array_elements(ids) AS entry
    ON CONFLICT ON CONSTRAINT message_ids_pkey DO UPDATE SET seen_at_ms = excluded.seen_at_ms;
  END IF;
  RETURN true;
END $$;
`;
