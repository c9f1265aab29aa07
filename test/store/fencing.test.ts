import { randomUUID } from "node:crypto";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import type { Fence, MessagingStore } from "../../src/store/messaging-store.ts";
import { openPostgresStores } from "../../src/store/open.ts";
import { commitParameters } from "../../src/store/postgres/commit-parameters.ts";
import { ForgettingMarks } from "../../src/store/postgres/forgetting-marks.ts";
import type { Stores } from "../../src/store/stores.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { namespaceNamed } from "./definitions.ts";
import { firstStore, LONG_LEASE_MS, loadedKeys, own, record, writes } from "./support.ts";

const PATIENT = { timeout: 30_000, interval: 10 };

describeWithPostgres("fencing on PostgreSQL", () => {
  const postgres = usePostgres();
  let stores: Stores;
  let store: MessagingStore;
  let container = 0;
  beforeAll(async () => {
    stores = await openPostgresStores({ gatewayUrl: postgres().url(), messaging: new Map(), logger: silentLogger });
    store = firstStore(stores);
  });
  afterAll(() => stores.close());
  beforeEach(() => void container++);

  /** A connection that the test drives by hand, standing in for a broker at an awkward moment. */
  async function connect() {
    const client = new pg.Client({ connectionString: postgres().url(), options: "-c search_path=busway_messaging" });
    client.on("error", () => {});
    await client.connect();
    onTestFinished(() => void client.connection.stream.destroy());
    return client;
  }

  const commitCall = (fence: Fence, key: string) => ({
    text: "SELECT commit_container($1, $2, $3, $4, $5, $6)",
    values: [
      ...[fence.container, fence.owner, fence.epoch, fence.commitCounter].map(String),
      ...commitParameters([writes({ putRecords: [record(key, "")] })], new ForgettingMarks(fence)),
    ],
  });
  const expire = (owner: string) =>
    postgres().query(`UPDATE busway_messaging.leases SET expires_at = now() WHERE owner = '${owner}'`);
  const someoneIs = (condition: string) =>
    expect.poll(() => postgres().query(`SELECT 1 FROM pg_stat_activity WHERE ${condition}`), PATIENT).not.toEqual([]);

  /** Runs a statement and keeps its transaction open, busy on the server, until the result is called. */
  async function holdOpen(statement: pg.QueryConfig) {
    const [gate, client] = await Promise.all([connect(), connect()]);
    await gate.query("SELECT pg_advisory_lock(1)");
    await client.query("BEGIN");
    await client.query(statement);
    const finished = client.query("SELECT pg_advisory_xact_lock(1); COMMIT");
    await someoneIs("wait_event = 'advisory'");
    return async () => {
      await someoneIs("wait_event = 'transactionid'");
      await gate.query("SELECT pg_advisory_unlock(1)");
      await finished;
    };
  }

  test("a container cannot be taken while its owner's lease stands", async () => {
    const { commit } = await own(store, container);
    expect(await store.claim(container, "rival")).toBeNull();
    expect(await commit()).toBe("committed");
  });

  test("a lease runs out by itself, and its owner can then neither renew nor, after a takeover, commit", async () => {
    const { owner, commit } = await own(store, container);
    await store.renewLease(owner, 1);
    await expect
      .poll(() => store.ownerships(), PATIENT)
      .toContainEqual({ container, owner, epoch: 1, leaseExpired: true });
    expect(await store.renewLease(owner, LONG_LEASE_MS)).toBe(false);
    expect((await own(store, container)).fence.epoch).toBe(2);
    expect(await commit({ putRecords: [record("late", "")] })).toBe("fenced");

    await store.beginLease(owner, LONG_LEASE_MS);
    expect(await store.claim(container, owner)).toBeNull();
    expect(await loadedKeys(store, container)).toEqual([]);
  });

  test("a lease is shortened only once its connection has closed, which its owner hears and can undo", async () => {
    const others = await openPostgresStores({
      gatewayUrl: postgres().url(),
      messaging: new Map(),
      logger: silentLogger,
    });
    onTestFinished(() => others.close());
    const owners = firstStore(others);
    const { owner } = await own(owners, container);
    const disconnect = async () => {
      const heard = new Promise<void>((resolve) => owners.onLeaseDisconnected(resolve));
      await postgres().query(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1",
      );
      await heard;
    };
    expect(await store.shortenLeaseIfDisconnected(owner, 0)).toBe(false);

    await disconnect();
    expect(await store.shortenLeaseIfDisconnected(owner, LONG_LEASE_MS / 2)).toBe(true);
    expect(await owners.renewLease(owner, LONG_LEASE_MS)).toBe(true);
    expect(await store.shortenLeaseIfDisconnected(owner, 0)).toBe(false);
    expect(await store.claim(container, "rival")).toBeNull();

    await disconnect();
    expect(await store.shortenLeaseIfDisconnected(owner, 0)).toBe(true);
    expect(await store.claim(container, "rival")).toMatchObject({ epoch: 2 });
    expect(await owners.renewLease(owner, LONG_LEASE_MS)).toBe(false);
  });

  test.each(["new", "abandoned"])("of many brokers that claim a %s container at once, one wins", async (state) => {
    if (state === "abandoned") await expire((await own(store, container)).owner);
    const rivals = Array.from({ length: 8 }, () => randomUUID());
    for (const rival of rivals) await store.beginLease(rival, LONG_LEASE_MS);
    const claims = await Promise.all(rivals.map((rival) => store.claim(container, rival)));
    expect(claims.filter((claim) => claim !== null)).toHaveLength(1);
  });

  test("a takeover waits for the old owner's commit that is under way, and loads it", async () => {
    const { owner, fence } = await own(store, container);
    await expire(owner);
    const finishOnceBlocking = await holdOpen(commitCall(fence, "just in time"));
    const [heir] = await Promise.all([own(store, container), finishOnceBlocking()]);
    expect(heir.fence).toMatchObject({ epoch: 2, commitCounter: 1 });
    expect(await loadedKeys(store, container)).toEqual(["just in time"]);
  });

  test("a commit that waited behind a takeover is fenced", async () => {
    const { owner, commit } = await own(store, container);
    await expire(owner);
    const finishOnceBlocking = await holdOpen({ text: `SELECT take_container(${container}, 'heir')` });
    const [outcome] = await Promise.all([commit({ putRecords: [record("late", "")] }), finishOnceBlocking()]);
    expect([outcome, await loadedKeys(store, container)]).toEqual(["fenced", []]);
  });

  test("a takeover that meets a renewal under way yields to it", async () => {
    const { owner, commit } = await own(store, container);
    await expire(owner);
    const renewal = `UPDATE leases SET expires_at = now() + interval '1 hour' WHERE owner = '${owner}'`;
    const finishOnceBlocking = await holdOpen({ text: renewal });
    const [claim] = await Promise.all([store.claim(container, "rival"), finishOnceBlocking()]);
    expect([claim, await commit()]).toEqual([null, "committed"]);
  });

  test("an owner frozen in the middle of a request does not block the takeover, and its write is gone", async () => {
    const { owner, fence } = await own(store, container);
    const { connection } = await connect();
    const { text, values } = commitCall(fence, "frozen");
    // Execute with no Sync: the server holds the row lock and waits, and none of its timeouts applies.
    connection.parse({ text, name: "", types: [] }, true);
    connection.bind({ values }, true);
    connection.execute({}, true);
    await someoneIs("wait_event = 'ClientRead' AND backend_xid IS NOT NULL");
    await expire(owner);

    expect((await own(store, container)).fence).toMatchObject({ epoch: 2, commitCounter: 0 });
    expect(await loadedKeys(store, container)).toEqual([]);
  });

  test("a gateway frozen while it changes definitions does not block the others for long", async () => {
    const frozen = await connect();
    await frozen.query("BEGIN; UPDATE busway_gateway.revisions SET latest = latest");
    expect(await stores.gatewayStore.definitions.putNamespace(namespaceNamed("after"), null)).toBe(true);
  });

  test("leases are renewed while every other connection is busy", async () => {
    const owners = await Promise.all([1, 2, 3, 4, 5, 6].map((index) => own(store, 1000 + index)));
    const finishOnceBlocking = await holdOpen({ text: "SELECT FROM containers WHERE id > 1000 FOR UPDATE" });
    const commits = Promise.all(owners.map(({ commit }) => commit()));
    expect(await store.renewLease(owners[0]!.owner, LONG_LEASE_MS)).toBe(true);
    const activity = `SELECT count(*) FILTER (WHERE wait_event_type = 'Lock')::integer AS blocked,
      count(*) FILTER (WHERE query LIKE '%UPDATE leases SET expires_at = clock%')::integer AS renewed
      FROM pg_stat_activity WHERE application_name = 'busway'`;
    await expect.poll(() => postgres().query(activity), PATIENT).toEqual([{ blocked: 4, renewed: 1 }]);
    await finishOnceBlocking();
    expect(new Set(await commits)).toEqual(new Set(["committed"]));
  });

  test("a database that has lost a commit fences the owner that remembers it", async () => {
    const { commit } = await own(store, container);
    await commit();
    await postgres().query(`UPDATE busway_messaging.containers SET commit_counter = 0 WHERE id = ${container}`);
    expect(await commit()).toBe("fenced");
  });
});
