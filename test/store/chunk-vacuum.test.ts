import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { eventually } from "../support/bus.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { firstStore, ORDERS, openUnit, own, pack, readChunk } from "./support.ts";

const MIB = 1024 * 1024;

describeWithPostgres("messages that pass through PostgreSQL at speed", () => {
  const postgres = usePostgres();

  test("give their room to later ones without autovacuum", async () => {
    const url = await postgres().createDatabase();
    const store = firstStore(await openUnit(url));
    const query = async (sql: string) => (await postgres().query(sql, url))[0];
    await query("ALTER TABLE busway_messaging.chunks SET (autovacuum_enabled = off, toast.autovacuum_enabled = off)");
    const { commit } = await own(store, 0);
    const bytes = randomBytes(MIB);
    const vacuums = async () =>
      Number((await query("SELECT pg_stat_get_vacuum_count('busway_messaging.chunks'::regclass) AS count")).count);

    let written = 0;
    for (let round = 1; round <= 3; round++) {
      for (let left = 34; left > 0; left--)
        await commit({ putChunks: [pack(++written, bytes)], deletePacks: [written - 1] });
      await eventually(async () => {
        await commit({ putChunks: [pack(++written, bytes)], deletePacks: [written - 1] });
        expect(await vacuums()).toBeGreaterThanOrEqual(round);
      });
    }
    const { size } = await query("SELECT pg_total_relation_size('busway_messaging.chunks') AS size");
    expect(Number(size)).toBeLessThan(written * MIB * 0.9);
    expect((await readChunk(store, 0, ORDERS, written, 0))?.equals(bytes)).toBe(true);
  });
});
