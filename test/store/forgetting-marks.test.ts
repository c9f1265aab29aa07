import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { MOST_IDS_FORGOTTEN } from "../../src/store/messaging-store.ts";
import { eventually, range } from "../support/bus.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { firstStore, ORDERS, openUnit, own } from "./support.ts";

describeWithPostgres("forgetting message ids on PostgreSQL", () => {
  const postgres = usePostgres();

  test("does not pass again over those that earlier commits forgot", async () => {
    const url = await postgres().createDatabase();
    const store = firstStore(await openUnit(url));
    const { commit } = await own(store, 0);
    const [count, commits] = [4 * MOST_IDS_FORGOTTEN, 12];
    await commit({ rememberIds: range(count).map((n) => [`id-${n}`, n]) });
    // While this snapshot lasts, the index counts every deleted entry that is passed.
    const watcher = new pg.Client({ connectionString: url });
    await watcher.connect();
    onTestFinished(() => watcher.end());
    await watcher.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
    for (const _ of range(commits)) await commit({ forgetIdsBeforeMs: count });
    expect(await store.hasBulk(0, ORDERS)).toBe(false);
    await store.close();

    const sql = "SELECT idx_scan, idx_tup_read FROM pg_stat_user_indexes WHERE indexrelname = 'message_ids_by_time'";
    const usage = async () => (await postgres().query(sql, url))[0];
    await eventually(async () => expect(Number((await usage()).idx_scan)).toBeGreaterThanOrEqual(commits));
    expect(Number((await usage()).idx_tup_read)).toBeLessThan(2 * count);
  });

  test("finds an earlier id that another owner has added meanwhile", async () => {
    const url = await postgres().createDatabase();
    const [store, rival] = [firstStore(await openUnit(url)), firstStore(await openUnit(url))];
    const first = await own(store, 0);
    await first.commit({ rememberIds: [["recent", 50]] });
    await first.commit({ forgetIdsBeforeMs: 100 });
    await store.release(first.fence, null);
    const second = await own(rival, 0);
    await second.commit({ rememberIds: [["early", 10]] });
    await rival.release(second.fence, null);

    expect(await store.hasBulk(0, ORDERS)).toBe(true);
    await (await own(store, 0)).commit({ forgetIdsBeforeMs: 100 });
    expect(await store.hasBulk(0, ORDERS)).toBe(false);
  });
});
