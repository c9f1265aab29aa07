/** The most rows and bytes that one deletion takes, as expressions. A larger row goes by itself. */
type Limits = readonly [rows: string, bytes: string];

/**
 * A block of PL/pgSQL that deletes the first of a table's `rows`, which is a condition and an order. FOUND then says
 * whether there were any. It stops looking once it has enough, since each may lie in a page of its own.
 */
export function deleteLeading(table: string, sizedBy: string, rows: string, [mostRows, mostBytes]: Limits): string {
  return `DECLARE
    places tid[] := '{}';
    place tid;
    size integer;
    total bigint := 0;
  BEGIN
    FOR place, size IN SELECT ctid, octet_length(${table}.${sizedBy}) FROM ${table} WHERE ${rows} LIMIT ${mostRows} LOOP
      places := places || place;
      total := total + size;
      EXIT WHEN total >= ${mostBytes};
    END LOOP;
    DELETE FROM ${table} WHERE ctid = ANY (places);
  END;`;
}
