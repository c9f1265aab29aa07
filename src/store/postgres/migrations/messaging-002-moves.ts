import { deleteLeading } from "./messaging-002-deletes.ts";

/** The part of the second migration that lets containers move between stores. */
export const CONTAINER_MOVES = `
ALTER TABLE containers ADD residence jsonb;

-- take_container, undone unless this store has the container, after at least that many moves.
CREATE FUNCTION take_resident(wanted integer, claimant text, least_moves integer) RETURNS SETOF containers
LANGUAGE plpgsql AS $$
DECLARE
  held containers;
BEGIN
  SELECT * INTO held FROM take_container(wanted, claimant);
  IF NOT FOUND THEN
    RETURN;
  END IF;
  IF held.residence->>'state' <> 'resident' OR coalesce((held.residence->'moves')::integer, 0) < least_moves THEN
    RAISE no_data_found;
  END IF;
  RETURN NEXT held;
EXCEPTION WHEN no_data_found THEN
  RETURN;
END $$;

-- Deletes a limited part of a discarded copy, and says whether there was any.
CREATE FUNCTION clear_container(target integer, fence_counter bigint, most_rows integer, most_bytes integer)
RETURNS boolean LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  PERFORM FROM containers
  WHERE id = target AND commit_counter = fence_counter AND residence->>'state' = 'discarded' FOR UPDATE;
  IF NOT FOUND THEN
    RETURN false;
  END IF;
  ${clearLeading("chunks", "pack, chunk", "bytes")}
  ${clearLeading("records", "kind, key", "value")}
  ${clearLeading("message_ids", "id", "id")}
  RETURN false;
END $$;
`;

function clearLeading(table: string, key: string, sizedBy: string): string {
  const rows = `container = target ORDER BY namespace, fragment, ${key}`;
  return `${deleteLeading(table, sizedBy, rows, ["most_rows", "most_bytes"])}
  IF FOUND THEN
    RETURN true;
  END IF;`;
}
