import { deleteLeading } from "./messaging-002-deletes.ts";

const IN_SCOPE = "container = target AND namespace = c.namespace AND fragment = c.fragment";
const SHED_LIMITS = ["c.rows", "c.bytes"] as const;

export const MESSAGING_002 = `
-- A load reads these alone, however many others there are.
CREATE INDEX loaded_records ON records (container, namespace, fragment, kind, key)
  WHERE kind NOT IN ('page', 'sessionState', 'history', 'run', 'gone', 'note', 'session');

-- Pages stay in their rows, which saves a look-up in the TOAST table for each.
ALTER TABLE records SET (toast_tuple_target = 8160);

-- A broker of format 1 checks the stamp only when it connects. Over an open connection it must find nothing to call.
ALTER FUNCTION claim_container RENAME TO take_container;

-- COPY cannot be prepared, but a function keeps its plan. Planning a read of a few rows costs more than reading them.
CREATE FUNCTION read_chunks(target integer, in_namespace text, in_fragment text, packs bigint[], wanted_chunk integer)
RETURNS TABLE (wanted_pack text, its_checksum integer, its_bytes bytea)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN QUERY SELECT wanted::text, checksum, bytes FROM unnest(packs) AS wanted, LATERAL (
    SELECT checksum, bytes FROM chunks WHERE container = target AND namespace = in_namespace AND fragment = in_fragment
      AND pack = wanted AND chunk = wanted_chunk LIMIT 1) AS stored;
END $$;

CREATE FUNCTION read_records(target integer, in_namespace text, in_fragment text, of_kind text, hex_keys text[])
RETURNS TABLE (its_kind text, its_key bytea, its_checksum integer, its_value bytea)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  RETURN QUERY SELECT stored.* FROM unnest(hex_keys) AS wanted, LATERAL (
    SELECT kind, key, checksum, value FROM records WHERE container = target AND namespace = in_namespace
      AND fragment = in_fragment AND kind = of_kind AND key = decode(wanted, 'hex') LIMIT 1) AS stored;
END $$;

-- commit_container, after removals that are limited in size. For each scope that forgets ids, it says how far it got.
CREATE FUNCTION commit_with_removals(
  target integer, fence_owner text, fence_epoch bigint, fence_counter bigint, changes jsonb, payload bytea,
  OUT passed boolean, OUT reached_ms float8[]
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  c record;
  bulk_kind text;
BEGIN
  PERFORM FROM containers
  WHERE id = target AND owner = fence_owner AND epoch = fence_epoch AND commit_counter = fence_counter FOR UPDATE;
  passed := FOUND;
  IF NOT passed THEN
    RETURN;
  END IF;

  <<scopes>>
  FOR c IN
    SELECT * FROM jsonb_to_recordset(coalesce(changes->'sheds', '[]'))
      AS (namespace text, fragment text, kinds text[], rows integer, bytes integer)
  LOOP
    ${deleteLeading("chunks", "bytes", `${IN_SCOPE} ORDER BY pack, chunk`, SHED_LIMITS)}
    CONTINUE WHEN FOUND;
    FOREACH bulk_kind IN ARRAY c.kinds LOOP
      ${deleteLeading("records", "value", `${IN_SCOPE} AND kind = bulk_kind ORDER BY key`, SHED_LIMITS)}
      CONTINUE scopes WHEN FOUND;
    END LOOP;
    DELETE FROM message_ids WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM message_ids
      WHERE container = target AND namespace = c.namespace AND fragment = c.fragment ORDER BY id LIMIT c.rows));
  END LOOP;

  FOR c IN
    SELECT * FROM jsonb_to_recordset(coalesce(changes->'forgetOldestIds', '[]'))
      AS (namespace text, fragment text, since float8, before float8, rows integer)
  LOOP
    WITH forgotten AS (
      DELETE FROM message_ids WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM message_ids WHERE ${IN_SCOPE} AND seen_at_ms >= c.since AND seen_at_ms < c.before
        ORDER BY seen_at_ms LIMIT c.rows))
      RETURNING seen_at_ms)
    SELECT reached_ms || coalesce(max(seen_at_ms), c.since) INTO reached_ms FROM forgotten;
  END LOOP;

  passed := commit_container(target, fence_owner, fence_epoch, fence_counter, changes, payload);
END $$;
`;
