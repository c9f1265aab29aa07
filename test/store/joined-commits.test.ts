import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { range } from "../support/bus.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { firstStore, ORDERS, openUnit, own, pack, readChunk, readRecord, record } from "./support.ts";

const CONNECTIONS = 4;

describeWithPostgres("commits that wait for a connection", () => {
  const postgres = usePostgres();

  async function connect(url: string) {
    const client = new pg.Client({ connectionString: url, options: "-c search_path=busway_messaging" });
    await client.connect();
    onTestFinished(() => client.end());
    return client;
  }

  /** Twelve containers, in a store whose connections are all busy until `open` is called. */
  async function busyStore() {
    const url = await postgres().createDatabase();
    const store = firstStore(await openUnit(url));
    const owners = await Promise.all(range(12).map((container) => own(store, container)));
    const gate = await connect(url);
    await gate.query("SELECT pg_advisory_lock(1)");
    const held = range(CONNECTIONS).map(() => store.database.query("SELECT pg_advisory_xact_lock_shared(1)"));
    const open = () => Promise.all([gate.query("SELECT pg_advisory_unlock(1)"), ...held]);
    const commitAll = () =>
      owners.map(({ commit }, n) => commit({ putChunks: [pack(1, `body ${n}`)], putRecords: [record("k", `'"${n}`)] }));
    return { url, store, owners, gate, open, commitAll };
  }

  test("share one transaction, in which each keeps its own bytes and its own fence", async () => {
    const { store, owners, gate, open, commitAll } = await busyStore();
    owners[5]!.fence.epoch++;
    const outcomes = commitAll();
    await open();

    expect(await Promise.all(outcomes)).toEqual(range(12).map((n) => (n === 5 ? "fenced" : "committed")));
    for (const n of range(12)) {
      const stored = [
        await readChunk(store, n, ORDERS, 1, 0),
        await readRecord(store, n, ORDERS, { kind: "table", key: "k" }),
      ];
      expect(stored.map((bytes) => bytes?.toString())).toEqual(
        n === 5 ? [undefined, undefined] : [`body ${n}`, `'"${n}`],
      );
    }
    expect((await gate.query("SELECT DISTINCT xmin::text FROM chunks")).rowCount).toBe(1);
  });

  test("do not wait for one whose container is locked", async () => {
    const { url, open, commitAll } = await busyStore();
    const locker = await connect(url);
    await locker.query("BEGIN; SELECT FROM containers WHERE id = 0 FOR UPDATE");
    const [locked, ...others] = commitAll();
    await open();

    expect(new Set(await Promise.all(others))).toEqual(new Set(["committed"]));
    expect(await Promise.race([locked, "waits"])).toBe("waits");
    await locker.query("COMMIT");
    expect(await locked).toBe("committed");
  });

  test("find one, however many erasures are looking for their next rows", async () => {
    const url = await postgres().createDatabase();
    const store = firstStore(await openUnit(url));
    const { commit } = await own(store, 0);
    await commit({ putChunks: [pack(1, "first")] });
    const locker = await connect(url);
    await locker.query("BEGIN; LOCK TABLE message_ids");
    const looks = range(10 * CONNECTIONS).map((container) => store.hasBulk(container, ORDERS));

    expect(await commit({ putChunks: [pack(2, "second")] })).toBe("committed");
    expect(await Promise.race([...looks, "wait"])).toBe("wait");
    await locker.query("COMMIT");
    expect(await Promise.all(looks)).toEqual(range(10 * CONNECTIONS).map((container) => container === 0));
  });

  test.each(["check_violation", "data_corrupted"])("do not fail with one that meets a %s", async (code) => {
    const { gate, open, commitAll } = await busyStore();
    await gate.query(`
      CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ${code}; END';
      CREATE TRIGGER faulty BEFORE INSERT ON chunks FOR EACH ROW WHEN (NEW.container = 7) EXECUTE FUNCTION fail()`);
    const outcomes = commitAll().map((outcome) => outcome.catch(({ message }) => message));
    await open();

    expect(await Promise.all(outcomes)).toEqual(
      range(12).map((n) => (n === 7 ? expect.stringContaining(`refused: ${code}`) : "committed")),
    );
    expect((await gate.query("SELECT FROM containers WHERE commit_counter = 1")).rowCount).toBe(11);
  });
});
