import { once } from "node:events";
import { type AddressInfo, createServer, connect as dial, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { silentLogger } from "../../../src/base/logger.ts";
import { openPostgres } from "../../../src/store/postgres/open-postgres.ts";
import { DatabasePair } from "../../faults/chaos/database-pair.ts";
import { connect, peekAll } from "../../server/clients.ts";
import { describeWithPostgres, type PostgresServer, usePostgres } from "../../support/postgres.ts";
import { ServerProcess } from "../../support/server.ts";
import { closeAfterTest, firstStore, loadedKeys, openUnit, own, record } from "../support.ts";

/** For one messaging store, as docs/storage.md gives them. */
const CONNECTIONS = 5;
const WITH_THE_SPARE = 6;
const DEADLINE_MS = 500;

async function openImpatiently(gatewayUrl: string, url: string) {
  const options = { gatewayUrl, messaging: new Map([["a", url]]), logger: silentLogger };
  await (await openUnit(gatewayUrl, options)).close();
  return firstStore(closeAfterTest(await openPostgres(options, "serve", DEADLINE_MS)));
}

async function adminOf(url: string) {
  const admin = new pg.Client(url);
  admin.on("error", () => {});
  await admin.connect();
  onTestFinished(() => admin.end());
  return admin;
}

/** Passes bytes on until it is cut. From then on, neither end of a connection made before hears anything, even its close. */
async function startCable(port: number) {
  const sockets = new Set<Socket>();
  const clients = { open: 0, most: 0 };
  let cuts = 0;
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = dial({ host: "127.0.0.1", port, allowHalfOpen: true });
    const madeAfter = cuts;
    near.once("end", () => clients.open--);
    // A close that came just before this connection is read in the same turn.
    clients.open++;
    setImmediate(() => (clients.most = Math.max(clients.most, clients.open)));
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      from.on("error", () => {});
      from.on("data", (bytes) => madeAfter === cuts && to.write(bytes));
      from.on("end", () => madeAfter === cuts && to.end());
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const route = (url: string) => url.replace(`:${port}/`, `:${(server.address() as AddressInfo).port}/`);
  return { route, clients, cut: () => cuts++ };
}

describeWithPostgres("the number of connections, as the server counts them", () => {
  const postgres = usePostgres({ fsync: "off" });

  /** Ten writers and a lease, each of which tries again at once. */
  async function underLoad(route = (url: string) => url) {
    const url = await postgres().createDatabase();
    const store = await openImpatiently(await postgres().createDatabase(), route(url));
    const admin = await adminOf(url);
    const sessions = async (): Promise<number[]> => {
      const sql = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'busway'";
      return (await admin.query(sql)).rows.map(({ pid }) => pid);
    };
    const seen = { most: 0, successes: 0, failures: 0, lastFailure: "" };
    const counted = (work: () => Promise<unknown>) => () =>
      work().then(
        () => seen.successes++,
        (error) => Object.assign(seen, { failures: seen.failures + 1, lastFailure: String(error) }),
      );
    const steps = [
      ...Array.from({ length: 10 }, (_, container) => counted(() => store.claim(container, "owner"))),
      counted(() => store.beginLease("owner", 60_000)),
      async () => Object.assign(seen, { most: Math.max((await sessions()).length, seen.most) }),
    ];
    let isRunning = false;
    let loops: Array<Promise<void>> = [];
    const stop = async () => {
      isRunning = false;
      await Promise.all(loops);
    };
    const whilePaused = async (act: () => void) => {
      await stop();
      act();
      isRunning = true;
      loops = steps.map(async (step) => {
        while (isRunning) await Promise.all([step(), sleep(5)]);
      });
    };
    await whilePaused(() => onTestFinished(stop));
    const after = async (kind: "successes" | "failures", count: number) => {
      const goal = seen[kind] + count;
      await expect.poll(() => seen[kind]).toBeGreaterThanOrEqual(goal);
    };
    await expect.poll(sessions).toHaveLength(CONNECTIONS);
    await after("successes", 50);
    return { url, seen, sessions, after, whilePaused };
  }

  test("holds while commits wait for a standby, and none of them is made visible", async () => {
    const { seen, sessions, after } = await underLoad();
    const requireStandby = async (names: string) => {
      await postgres().query(`ALTER SYSTEM SET synchronous_standby_names = '${names}'`);
      await postgres().query("SELECT pg_reload_conf()");
    };
    await requireStandby("absent");
    onTestFinished(() => requireStandby(""));
    const waiting = () =>
      postgres().query("SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep' ORDER BY pid");
    await expect.poll(waiting).toHaveLength(CONNECTIONS);
    const first = await waiting();
    await expect.poll(() => seen.lastFailure).toContain("waiting for a synchronous standby");
    await after("failures", 4000);
    expect(await waiting()).toEqual(first);

    await requireStandby("");
    await after("successes", 50);
    await expect.poll(sessions).toHaveLength(CONNECTIONS);
    expect(seen.most).toBeLessThanOrEqual(WITH_THE_SPARE);
  });

  test("holds while its sessions are frozen", async () => {
    const { seen, sessions, after, whilePaused } = await underLoad();
    const frozen = await sessions();
    const signal = (name: NodeJS.Signals) => frozen.map((pid) => process.kill(pid, name));
    // One that is frozen in mid-statement may hold a lock that the test's own queries need.
    await whilePaused(() => signal("SIGSTOP"));
    try {
      await after("failures", 1000);
    } finally {
      signal("SIGCONT");
    }
    await after("successes", 50);
    await expect.poll(sessions).toHaveLength(CONNECTIONS);
    expect(seen.most).toBeLessThanOrEqual(WITH_THE_SPARE);
  });

  test("holds while the whole server is frozen", async () => {
    const cable = await startCable(postgres().port);
    const { sessions, after } = await underLoad(cable.route);
    await postgres().freeze();
    await after("failures", 25).finally(() => postgres().thaw());
    await after("successes", 50);
    await expect.poll(sessions).toHaveLength(CONNECTIONS);
    expect(cable.clients.most).toBeLessThanOrEqual(WITH_THE_SPARE);
  });

  test("holds across cuts of the network that the server does not notice", async () => {
    const cable = await startCable(postgres().port);
    const { seen, sessions, after } = await underLoad(cable.route);
    for (let round = 0; round < 3; round++) {
      const before = await sessions();
      cable.cut();
      await expect.poll(async () => (await sessions()).filter((pid) => before.includes(pid))).toEqual([]);
      await expect.poll(sessions).toHaveLength(CONNECTIONS);
      await after("successes", 50);
    }
    expect(seen.most).toBeLessThanOrEqual(WITH_THE_SPARE);
  });

  test("holds while its tables are locked", async () => {
    const { url, seen, after } = await underLoad();
    const blocker = await adminOf(url);
    await blocker.query("BEGIN; LOCK TABLE busway_messaging.leases, busway_messaging.containers");
    await after("failures", 40);
    await blocker.query("ROLLBACK");
    await after("successes", 50);
    expect(seen.most).toBeLessThanOrEqual(WITH_THE_SPARE);
  });
});

describeWithPostgres("a URL with a primary and its standby", () => {
  async function startPair() {
    const pair = await DatabasePair.start();
    onTestFinished(() => pair.destroy());
    await pair.primary.createDatabase("unit");
    const hosts = [pair.standby, pair.primary].map(({ port }: PostgresServer) => `127.0.0.1:${port}`);
    return { pair, url: `postgres://postgres@${hosts}/unit?target_session_attrs=read-write` };
  }

  test("a node follows a promotion and the one back, and loses no message", async () => {
    const { pair, url } = await startPair();
    const server = await ServerProcess.start(["--root-key", Buffer.alloc(32, 7).toString("base64"), "--store", url]);
    const { admin, client } = connect(server.connectionString);
    await admin.createQueue("orders", { requiresDuplicateDetection: true });
    const sender = client.createSender("orders");
    const send = (messageId: string) =>
      expect.poll(() => sender.sendMessages({ messageId, body: "" }).catch(String)).toBeUndefined();
    await send("first");
    for (const messageId of ["second", "third"]) {
      await pair.promote();
      await send(messageId);
    }
    const messages = await peekAll(server.connectionString, "orders");
    expect(messages.map(({ messageId }) => messageId)).toEqual(["first", "second", "third"]);
  });

  test.for(["is frozen", "still takes connections"])("a store leaves an old primary that %s", async (state) => {
    const { pair, url } = await startPair();
    const store = await openImpatiently(url, url);
    const { owner, commit } = await own(store, 0);
    await commit({ putRecords: [record("before", "")] });
    if (state === "is frozen") await pair.primary.freeze();
    await pair.standby.query("SELECT pg_promote()");
    pair.standby.settings = {};
    await pair.standby.stop();
    await pair.standby.start();
    await expect.poll(() => store.claim(0, owner).catch(String)).toMatchObject({ commitCounter: 1 });
    const [{ epoch }] = await store.ownerships();
    expect(epoch).toBeGreaterThan(1);
    expect(await loadedKeys(store, 0)).toEqual(["before"]);
    expect(await pair.standby.query("SELECT epoch FROM busway_messaging.containers WHERE id = 0", "unit")).toEqual([
      { epoch: String(epoch) },
    ]);
  });
});
