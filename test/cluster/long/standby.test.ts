import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { waitFor } from "../../../scripts/local-unit.js";
import { freePort } from "../../../scripts/postgres.js";
import { tokenFor } from "../../../src/auth/client-token.ts";
import { parseConnectionString } from "../../../src/auth/connection-string.ts";
import { silentLogger } from "../../../src/base/logger.ts";
import { openPostgresStores } from "../../../src/store/open.ts";
import { makeStandby } from "../../faults/chaos/database-pair.ts";
import { Bus, bodies, Queue } from "../../support/bus.ts";
import { describeWithPostgres, type PostgresServer, startPostgres } from "../../support/postgres.ts";
import { Program, runBusway, ServerProcess, temporaryDirectory } from "../../support/server.ts";

const ROOT_KEY = Buffer.alloc(32, 7).toString("base64");
const QUICK_STOP = ["--stop-notice-ms", "0"];

function connectionStringAt(port: number, key = ROOT_KEY) {
  return `Endpoint=sb://localhost:${port};SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=${key};UseDevelopmentEmulator=true`;
}

async function postgres(settings = {}) {
  const server = await startPostgres({ settings });
  onTestFinished(() => server.destroy());
  return server;
}

/** A database whose owner has no special rights. Gives its URL on any server. */
async function ownedDatabase(server: PostgresServer, name: string) {
  await server.query(`CREATE ROLE ${name} LOGIN`);
  await server.query(`CREATE DATABASE ${name} OWNER ${name}`);
  return ({ port }: PostgresServer) => `postgres://${name}@127.0.0.1:${port}/${name}`;
}

/** Sends one message, and gives all that the queue then holds with their numbers. */
async function add(connectionString: string, body: string) {
  const bus = new Bus({ connectionString });
  try {
    if (!(await bus.admin.queueExists("orders"))) await bus.admin.createQueue("orders");
    const queue = new Queue(bus, "orders");
    await queue.send(body);
    const messages = await queue.peekAll();
    return { bodies: bodies(messages), last: Number(messages.at(-1)!.sequenceNumber) };
  } finally {
    await bus.close();
  }
}

async function waitingNode(args: string[]) {
  const port = await freePort();
  const program = new Program(["serve", "--port", String(port), ...QUICK_STOP, ...args]);
  onTestFinished(async () => void (await program.end("SIGKILL")));
  await program.printed(/waits for its standby/);
  const request = (path: string, key: string | null = ROOT_KEY) => {
    const token = key && tokenFor(parseConnectionString(connectionStringAt(port, key)), "", Date.now());
    return fetch(`http://localhost:${port}${path}`, { headers: token ? { authorization: token } : {} });
  };
  return { port, program, request };
}

describeWithPostgres("a second site", () => {
  test("a node on a standby waits warm, shows its lag to the root key, and serves once it is promoted", async () => {
    const [primary, standby] = [await postgres(), await postgres()];
    const first = await ServerProcess.start(["--store", primary.url(), "--root-key", ROOT_KEY, ...QUICK_STOP]);
    await add(first.connectionString, "before");
    const ca = await (await fetch(first.url("/$ca"))).text();
    await makeStandby(standby, primary.url());
    const { port, program, request } = await waitingNode(["--store", standby.url()]);

    const statuses = ["/health", "/$live", "/$api/entities", "/orders"].map(
      async (path) => (await request(path)).status,
    );
    expect(await Promise.all(statuses)).toEqual([503, 200, 503, 503]);
    for (const path of ["/metrics", "/$api/status"])
      for (const key of [null, "SAS_KEY_VALUE"]) expect((await request(path, key)).status).toBe(401);
    const overTls = new Promise((resolve, reject) => {
      get(`https://localhost:${port}/health`, { ca }, (response) => resolve(response.resume().statusCode)).on(
        "error",
        reject,
      );
    });
    expect(await overTls).toBe(503);
    const status = await runBusway(["status", "--connection-string", connectionStringAt(port)]);
    expect(status.stdout).toMatch(/\(gateway\) +standby +\d+\.\d/);
    expect(status.stdout + status.stderr).toContain("waits for its standby to be promoted");

    const refused = await runBusway(["promote", "--store", standby.url()]);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("still receiving new commits") });

    await Promise.all([first.kill(), primary.kill()]);
    const lagOf = async () => {
      const metrics = await (await request("/metrics")).text();
      expect(metrics).toMatch(/^busway_standby 1$/m);
      expect(metrics).toContain('busway_standby_store_up{store="(gateway)"} 1');
      return Number(/^busway_standby_lag_seconds\{store="\(gateway\)"\} (.*)$/m.exec(metrics)![1]);
    };
    const lag = await waitFor("a lag", lagOf);
    await waitFor("the lag to grow", async () => (await lagOf()) > lag + 0.5);

    await standby.kill();
    await waitFor("the standby to be missed", async () => {
      return (await (await request("/$api/status")).json()).standbys[0].state === "down";
    });
    standby.settings = { synchronous_standby_names: "*" };
    await standby.start();
    expect((await runBusway(["promote", "--store", standby.url()])).stderr).toContain("no standby of its own");
    await standby.stop();
    standby.settings = {};
    await standby.start();

    const promoted = await runBusway(["promote", "--store", standby.url(), "--json"]);
    expect(JSON.parse(promoted.stdout).stores).toMatchObject([
      { store: null, was: "standby" },
      { store: "default", was: "standby" },
    ]);
    await program.printed(/is ready/);
    await waitFor("health", async () => (await request("/health")).ok);
    expect((await add(connectionStringAt(port), "after")).bodies).toEqual(["before", "after"]);
    expect(await (await request("/metrics")).text()).toMatch(/^busway_standby 0$/m);
    expect((await (await request("/$api/audit?action=promote")).json()).items).toMatchObject([
      { actor: "server:promote", outcome: "done", details: { promoted: 2 } },
    ]);
    expect(await program.end("SIGTERM")).toBe(0);
  });

  test("a node waits for the last standby, in any order of promotion, but not for that of a removed store", async () => {
    const [primary, ofGateway, ofMessages, ofRemoved] = await Promise.all([
      postgres(),
      postgres(),
      postgres(),
      postgres(),
    ]);
    const storesAt = (gateway: PostgresServer, messages: PostgresServer) => [
      ...["--store", gateway.url()],
      ...["--messaging-store", `one=${messages.url()}`],
    ];
    const first = await ServerProcess.start([...storesAt(primary, primary), "--root-key", ROOT_KEY, ...QUICK_STOP]);
    await add(first.connectionString, "before");
    for (const standby of [ofGateway, ofMessages, ofRemoved]) await makeStandby(standby, primary.url());
    const old = ["--messaging-store", `old=${ofRemoved.url()}`];
    const { port, program, request } = await waitingNode([...storesAt(ofGateway, ofMessages), ...old]);
    const stores = await openPostgresStores({ gatewayUrl: primary.url(), messaging: null, logger: silentLogger });
    await stores.gatewayStore.addMessagingStore("old", "its id", 0);
    await stores.close();
    const removal = await runBusway(["store", "remove", "old", "--connection-string", first.connectionString]);
    expect(removal).toMatchObject({ code: 0 });
    const layouts = () => ofGateway.query("SELECT FROM busway_gateway.settings WHERE value LIKE '%its id%'");
    await waitFor("the removal to be replayed", async () => (await layouts()).length > 0);
    await Promise.all([first.kill(), primary.kill()]);

    await ofGateway.query("SELECT pg_promote()");
    const standbys = async () => (await (await request("/$api/status")).json()).standbys;
    await waitFor("the promotion to be seen", async () => (await standbys())[0].state === "primary");
    const { lagMs } = (await standbys())[1];
    await waitFor("the wait to go on", async () => (await standbys())[1].lagMs > lagMs + 1_000);
    expect(await ofGateway.query("SELECT generation::int FROM busway_gateway.lineage")).toEqual([{ generation: 0 }]);
    await ofMessages.query("SELECT pg_promote()");
    await program.printed(/is ready/);
    await waitFor("health", async () => (await request("/health")).ok);
    expect((await add(connectionStringAt(port), "after")).bodies).toEqual(["before", "after"]);
  });

  test("a waiting node stops cleanly, and a wrong address or a database that no promotion would help is refused", async () => {
    const [primary, standby] = [await postgres(), await postgres()];
    await primary.createDatabase("frozen");
    await primary.query("ALTER DATABASE frozen SET default_transaction_read_only = on");
    await makeStandby(standby, primary.url());
    const { program } = await waitingNode(["--dev", "--store", standby.url()]);
    expect(await program.end("SIGTERM")).toBe(0);

    const serve = (...args: string[]) => runBusway(["serve", "--dev", "--port", "0", "--store", ...args]);
    const misspelt = await serve(standby.url(), "--messaging-store", `one=${standby.url("absent")}`);
    expect(misspelt).toMatchObject({ code: 1, stderr: expect.stringContaining('"absent" does not exist') });
    expect(await serve(primary.url("frozen"))).toMatchObject({ code: 1, stderr: expect.stringContaining("read-only") });
    expect((await runBusway(["promote", "--store", standby.url()])).stderr).toContain("is empty");
    expect(await standby.query("SELECT pg_is_in_recovery() AS still")).toEqual([{ still: true }]);
  });

  test("a role that may not promote is told so, and its nodes notice PostgreSQL's own promotion", async () => {
    const [primary, standby] = [await postgres(), await postgres()];
    const [unit, old] = [await ownedDatabase(primary, "unit"), await ownedDatabase(primary, "old")];
    const storesOn = (server: PostgresServer) => [
      ...["--store", unit(server), "--messaging-store", `kept=${unit(server)}`],
      ...["--messaging-store", `old=${old(server)}`],
    ];
    const first = await ServerProcess.start(["--dev", ...storesOn(primary), ...QUICK_STOP]);
    // A store that has been removed may stay in the settings.
    for (const step of ["drain", "remove"])
      expect(await runBusway(["store", step, "old", "--connection-string", first.connectionString])).toMatchObject({
        code: 0,
      });
    await primary.query("DROP DATABASE old WITH (FORCE)");
    await add(first.connectionString, "kept");
    await makeStandby(standby, primary.url());
    await standby.stop();
    expect(await add(first.connectionString, "lost")).toMatchObject({ last: 2 });
    await Promise.all([first.kill(), primary.kill()]);
    await standby.start();

    const { port, program } = await waitingNode(["--dev", ...storesOn(standby)]);
    expect((await runBusway(["promote", ...storesOn(standby)])).stderr).toContain(
      "GRANT EXECUTE ON FUNCTION pg_promote",
    );
    await standby.query("SELECT pg_promote()");
    await program.printed(/is ready/);
    const after = await add(connectionStringAt(port, "SAS_KEY_VALUE"), "after");
    expect(after.bodies).toEqual(["kept", "after"]);
    expect(after.last).toBeGreaterThan(2);
  });

  test("busway promote declares a return to a snapshot of the disk, which leaves no sign", async () => {
    const server = await postgres();
    const [gateway, one] = [
      (await ownedDatabase(server, "gateway"))(server),
      (await ownedDatabase(server, "one"))(server),
    ];
    const stores = ["--store", gateway, "--messaging-store", `one=${one}`];
    const node = await ServerProcess.start(["--dev", ...stores, ...QUICK_STOP]);
    expect(await add(node.connectionString, "kept")).toMatchObject({ last: 1 });
    const snapshot = join(temporaryDirectory(), "snapshot");
    const whileStopped = async (work: () => void) => {
      await node.stop();
      await server.stop();
      work();
      await server.start();
    };
    await whileStopped(() => execFileSync("cp", ["-Rp", server.directory, snapshot]));
    await node.restart();
    expect(await add(node.connectionString, "lost")).toMatchObject({ last: 2 });
    await whileStopped(() => {
      rmSync(server.directory, { recursive: true });
      execFileSync("cp", ["-Rp", snapshot, server.directory]);
    });

    expect((await runBusway(["promote", "--store", gateway])).stderr).toContain("also has the messaging store 'one'");
    expect((await runBusway(["promote", ...stores])).stdout).toContain("'one' was a primary already");
    await node.restart();
    const after = await add(node.connectionString, "after");
    expect(after.bodies).toEqual(["kept", "after"]);
    expect(after.last).toBeGreaterThan(2);
  });
});

test("an embedded server that is restored, even twice from one backup, gives no number again", async () => {
  const server = await ServerProcess.start();
  const backup = join(temporaryDirectory(), "backup");
  await add(server.connectionString, "kept");
  await runBusway(["backup", backup, "--data", server.dataDirectory]);
  let { last } = await add(server.connectionString, "lost");
  for (const _ of [1, 2]) {
    await server.stop();
    rmSync(server.dataDirectory, { recursive: true });
    await runBusway(["restore", backup, "--data", server.dataDirectory]);
    await server.restart();
    const after = await add(server.connectionString, "after");
    expect(after.bodies).toEqual(["kept", "after"]);
    expect(after.last).toBeGreaterThan(last);
    last = after.last;
  }
});
