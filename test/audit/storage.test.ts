import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { AuditTrail, REFUSED_SIGN_IN } from "../../src/audit/trail.ts";
import { UNPROVED } from "../../src/audit/unproved-limit.ts";
import { WRITING } from "../../src/audit/writer.ts";
import { silentLogger } from "../../src/base/logger.ts";
import { ownAttempt } from "../../src/model/audit.ts";
import { openPostgres } from "../../src/store/postgres/open-postgres.ts";
import { openSqlite } from "../../src/store/sqlite/open-sqlite.ts";
import { ManualRuntime } from "../cluster/manual-runtime.ts";
import { finish } from "../gateway/operations/api.ts";
import { namespaceNamed } from "../store/definitions.ts";
import { openUnit } from "../store/support.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { buildVersion1, hasHistory } from "../support/released-build.ts";
import { ROOT_KEY, ROOT_KEY_NAME, startSecuredServer } from "../support/secured-server.ts";
import { runBusway, ServerProcess, temporaryDirectory } from "../support/server.ts";
import { apiOn, lines, trailOf } from "./support.ts";

const DAY_MS = 86_400_000;

async function embedded() {
  const stores = await openSqlite(null);
  onTestFinished(() => stores.close());
  return stores.gatewayStore;
}

function trailOn(store, limits = {}) {
  const runtime = new ManualRuntime();
  const errors: object[] = [];
  const logger = { ...silentLogger, error: (fields: object) => void errors.push(fields) };
  const trail = new AuditTrail({
    store,
    runtime,
    logger,
    nodeId: "node",
    limits: { maxAgeMs: DAY_MS, maxBytes: 1e9, ...limits },
  });
  const row = (target: string, name = "shop") =>
    trail.rowOf(ownAttempt("test", "purge", { name, id: name }, target), "done");
  const targets = async (query = {}) => (await trail.list({ top: 1000, ...query })).items.map(({ target }) => target);
  return { runtime, trail, errors, row, targets };
}

function describeStore(open) {
  test("filters take text as it is, and pages follow each other", async () => {
    const store = await open();
    const { row, targets, trail } = trailOn(store);
    await store.audit.put(["a", "a/Subscriptions/b", "ab", "a_b", "100%\0"].map((target) => row(target)));
    expect(await targets({ target: "A" })).toEqual(["a/Subscriptions/b", "a"]);
    expect([await targets({ contains: "_" }), await targets({ contains: "%\0" })]).toEqual([["a_b"], ["100%\0"]]);
    const { next } = await trail.list({ top: 3 });
    expect(await targets({ before: next })).toEqual(["a/Subscriptions/b", "a"]);
  });

  test("old records go, and over the size the namespace that has most gives way", async () => {
    const store = await open();
    const { runtime, row, targets } = trailOn(store, { maxBytes: 20_000 });
    await store.audit.put([row("quiet", "other"), ...Array.from({ length: 700 }, (_, index) => row(`loud ${index}`))]);
    runtime.advance(10_000);
    await expect.poll(async () => (await targets()).length).toBeLessThan(40);
    const kept = await targets();
    expect([kept[0], kept.at(-1), kept.length > 30]).toEqual(["loud 699", "quiet", true]);

    runtime.advance(DAY_MS - 20_000);
    await store.audit.put([row("young")]);
    const later = () => {
      runtime.advance(600_000);
      return targets();
    };
    await expect.poll(later).toEqual(["young"]);
    const sizes = await store.database.query("SELECT namespace_id, bytes FROM audit_sizes");
    expect(sizes).toEqual(await store.database.query("SELECT namespace_id, bytes FROM audit"));
  });

  test.each([
    ["refusals", (index: number) => ["thief", "purge", `guess ${index}`, "refused"]],
    ["another action", (index: number) => ["thief", "send", `queue ${index}`, "done"]],
    ["the same action elsewhere", () => ["thief", "purge", "empty", "done"]],
    ["the same action again", () => ["thief", "purge", "orders", "done"]],
    ["many keys", (index: number) => [`key ${index % 5}`, "purge", "orders", "done"]],
  ])("a flood of %s pushes out neither what its key did nor what others did", async (_, flood) => {
    const store = await open();
    const { trail } = trailOn(store);
    const row = ([actor, action, target, outcome]: string[]) =>
      trail.rowOf({ ...ownAttempt("", action, { name: "shop", id: "shop" }, target), actor }, outcome);
    const earlier = [row(["Admin", "createKey", "thief", "done"]), row(["thief", "purge", "orders", "done"])];
    await store.audit.put(earlier);
    for (const _ of [1, 2]) {
      await store.audit.put(Array.from({ length: 300 }, (_, index) => row(flood(index))));
      while (await store.audit.trim(0, 20_000));
    }
    const { items } = await trail.list({ top: 1000 });
    expect(items.length).toBeLessThan(40);
    expect(items.slice(-2).reverse()).toEqual(earlier.map(({ record }) => record));
    const total = (table: string) => store.database.query(`SELECT CAST(sum(bytes) AS bigint) AS bytes FROM ${table}`);
    expect(await total("audit_kinds")).toEqual(await total("audit"));
  });

  test("a change whose record cannot be stored is not made", async () => {
    const store = await open();
    const { trail } = trailOn(store);
    await store.database.script("DROP TABLE audit_sizes");
    const recorder = trail.open(ownAttempt("test", "createNamespace"));
    await expect(store.definitions.putNamespace(namespaceNamed("shop"), null, recorder)).rejects.toThrow();
    expect(await store.definitions.listNamespaces()).toEqual([]);
  });
}

/** `open` opens the same stores each time. */
async function expectOlderTrailToGiveWay(open) {
  const before = await open();
  const { row } = trailOn(before.gatewayStore);
  await before.gatewayStore.audit.put(Array.from({ length: 100 }, (_, index) => row(`old ${index}`)));
  await before.gatewayStore.database.script("DROP TABLE audit_kinds").finally(() => before.close());
  await (await open()).close();
  const after = await open();
  onTestFinished(() => after.close());
  const store = after.gatewayStore;
  const { trail, targets } = trailOn(store);
  await store.audit.put([trail.rowOf(ownAttempt("test", "createKey", { name: "shop", id: "shop" }, "new"), "done")]);
  while (await store.audit.trim(0, 20_000));
  expect(await targets({ target: "new" })).toEqual(["new"]);
  const total = (table: string) => store.database.query(`SELECT CAST(sum(bytes) AS bigint) AS bytes FROM ${table}`);
  expect(await total("audit_kinds")).toEqual(await total("audit"));
}

describe("on SQLite", () => {
  describeStore(embedded);

  test("a trail whose kinds were not counted gives way to new records", async () => {
    const directory = temporaryDirectory();
    await expectOlderTrailToGiveWay(() => openSqlite(directory));
  });
});

test("what finds no room during an outage is logged whole, and the trail then says how many", async () => {
  const store = await embedded();
  let isDown = true;
  const put = (rows) => (isDown ? Promise.reject(new Error("down")) : store.audit.put(rows));
  const { runtime, trail, row, errors } = trailOn({ audit: { put, trim: async () => false } });
  const first = trail.write(row("first"));
  runtime.advance(WRITING.patienceMs);
  await first;
  for (let count = 1; count < WRITING.waiting + 2; count++) await trail.write(row(`later ${count}`));
  expect(errors).toMatchObject([{ audit: { target: "later 10000" } }, { audit: { target: "later 10001" } }]);

  isDown = false;
  runtime.advance(WRITING.retryMs);
  await expect
    .poll(async () => (await store.audit.list({ top: 2 })).items)
    .toMatchObject([
      { action: "storeRecords", outcome: "failed", details: { onlyInLog: 2 } },
      { target: "later 9999" },
    ]);
  expect(await store.database.query("SELECT count(*) AS count FROM audit")).toEqual([{ count: WRITING.waiting + 1 }]);
});

test("sign-ins refused from many addresses are bounded too, and the rest are counted", async () => {
  const { runtime, trail, targets } = trailOn(await embedded());
  const refuse = (address: string) => trail.open({ ...REFUSED_SIGN_IN, address, namespace: null }).end("refused");
  await Promise.all(Array.from({ length: 600 }, (_, index) => refuse(`2001:db8::${index}`)));
  expect(await targets()).toHaveLength(UNPROVED.perNode);
  runtime.advance(UNPROVED.windowMs);
  await refuse("192.0.2.1");
  expect((await trail.list({ top: 2 })).items).toMatchObject([{ address: "192.0.2.1" }, { details: { omitted: 540 } }]);
});

describeWithPostgres("on PostgreSQL", () => {
  const postgres = usePostgres();
  describeStore(async () => (await openUnit(await postgres().createDatabase())).gatewayStore);

  test("a trail whose kinds were not counted gives way to new records", async () => {
    const gatewayUrl = await postgres().createDatabase();
    await expectOlderTrailToGiveWay(() =>
      openPostgres({ gatewayUrl, messaging: new Map(), logger: silentLogger }, "serve"),
    );
  });

  async function startOn(url: string, messaging = new Map()) {
    const server = await startSecuredServer({ storage: { kind: "postgres", url, messaging } });
    onTestFinished(() => server.stop());
    return server;
  }

  test("a purge works while the gateway store is down, and its record is stored afterwards", async () => {
    const [gateway, messages] = [await postgres().createDatabase("outage"), await postgres().createDatabase()];
    const server = await startOn(gateway, new Map([["one", messages]]));
    const api = apiOn(server.port);
    await api.call("createEntity", { path: "orders" }, { kind: "queue" });
    await api.call("send", { path: "orders" }, { messages: [{ body: "poison" }] });

    await postgres().takeDown("outage");
    expect(await finish(api.stream("purge", { path: "orders" }, {}))).toMatchObject({ type: "done", changed: 1 });
    expect(server.logged.join("\n")).toMatch(/waits for the gateway store.*"action":"purge".*"outcome":"done"/);
    await expect(api.call("listAudit", {})).rejects.toMatchObject({ status: 503 });
    await postgres().bringUp("outage");
    await expect
      .poll(() => trailOf(api, { action: "purge" }))
      .toMatchObject([{ outcome: "done", details: { changed: 1 } }]);
  });

  test("the trail survives a kill, and is carried by backup, restore and migrate", async () => {
    const server = await ServerProcess.start(["--root-key", ROOT_KEY]);
    await apiOn(server.port).call("createEntity", { path: "orders" }, { kind: "queue" });
    await finish(apiOn(server.port).stream("purge", { path: "orders" }, {}));
    const trail = await trailOf(apiOn(server.port));
    expect(trail).toHaveLength(3);
    await server.kill();

    const [backup, restored] = ["backup", "restored"].map((name) => join(temporaryDirectory(), name));
    const url = await postgres().createDatabase();
    for (const args of [
      ["backup", backup, "--data", server.dataDirectory],
      ["restore", backup, "--data", restored],
      ["migrate", "--data", restored, "--store", url],
    ]) {
      expect(await runBusway(args)).toMatchObject({ code: 0, stderr: "" });
    }
    expect(await trailOf(apiOn((await startOn(url)).port))).toEqual(trail);
  });

  test.runIf(hasHistory)(
    "a new gateway records beside version 1, which can still start, and says what is missing",
    async () => {
      const url = await postgres().createDatabase();
      const flags = ["--store", url, "--root-key", ROOT_KEY, "--node-id", "old"];
      const old = await ServerProcess.start(flags, { command: [process.execPath, buildVersion1(), "serve"] });
      const server = await startSecuredServer({
        storage: { kind: "postgres", url, messaging: new Map() },
        role: "gateway",
      });
      onTestFinished(() => server.stop());
      const api = apiOn(server.port);
      await api.call("createEntity", { path: "orders" }, { kind: "queue" });
      const { items, warnings } = await api.call("listAudit", {});
      expect(lines(items)).toEqual([`${ROOT_KEY_NAME} api createEntity orders done`]);
      expect(warnings).toEqual([expect.stringContaining("version 1 record nothing")]);

      await old.restart();
      await apiOn(old.port).call("createEntity", { path: "by-old" }, { kind: "queue" });
    },
  );
});
