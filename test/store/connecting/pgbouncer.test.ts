import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { delimiter, join } from "node:path";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { waitFor } from "../../../scripts/local-unit.js";
import { freePort } from "../../../scripts/postgres.js";
import { connect } from "../../server/clients.ts";
import { describeWithPostgres, usePostgres } from "../../support/postgres.ts";
import { runBusway, ServerProcess } from "../../support/server.ts";
import { firstStore, openUnit, own } from "../support.ts";
import { writePrivate } from "./support.ts";

const FOLDERS = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];
const PGBOUNCER = FOLDERS.map((folder) => join(folder, "pgbouncer")).find((path) => existsSync(path));
if (PGBOUNCER === undefined) {
  const notice = "The tests of poolers DID NOT RUN, because PgBouncer was not found (apt-get install pgbouncer).";
  if (process.env.CI === "true") throw new Error(notice);
  console.error(notice);
}
const REFUSAL = /behind PgBouncer.* transaction or statement mode.* pool_mode = session/;
const ROOT_KEY = Buffer.alloc(32, 7).toString("base64");

async function query(url: string, sql: string) {
  const client = new pg.Client(url);
  client.on("error", () => {});
  await client.connect();
  return (await client.query(sql).finally(() => client.end())).rows;
}

describeWithPostgres("PgBouncer", () => {
  const postgres = usePostgres({ fsync: "off" });

  /** Before a new database. */
  async function startPgBouncer(settings: string, port?: number, direct?: string) {
    const { directory } = postgres();
    port ??= await freePort();
    direct ??= await postgres().createDatabase();
    writePrivate(directory, {
      "users.txt": '"postgres" "secret"',
      [`${port}.ini`]: `[databases]\n* = host=127.0.0.1 port=${postgres().port}\n[pgbouncer]\nlisten_addr = 127.0.0.1
listen_port = ${port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users.txt\n${settings}\n`,
    });
    // It refuses to run as root.
    const { uid, gid } = statSync(directory);
    const user = uid === process.getuid?.() ? {} : { uid, gid };
    const child = spawn(PGBOUNCER!, [`${port}.ini`], { cwd: directory, stdio: "ignore", ...user });
    const exited = once(child, "exit");
    const stop = async () => {
      child.kill("SIGKILL");
      await exited;
    };
    onTestFinished(stop);
    const url = `postgres://postgres:secret@127.0.0.1:${port}${new URL(direct).pathname}`;
    await waitFor("PgBouncer", () => query(url, "SELECT 1").catch(() => false));
    return { url, direct, port, stop };
  }

  describe.runIf(PGBOUNCER)("as Debian builds it", () => {
    test.for([
      "pool_mode = transaction",
      "pool_mode = statement",
      "pool_mode = transaction\ndefault_pool_size = 1",
      "pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 5",
      "pool_mode = transaction\nserver_reset_query_always = 1",
    ])("is refused by name when idle, and left as it was, with %j", async (settings) => {
      const { url, direct } = await startPgBouncer(settings);
      await expect(openUnit(url)).rejects.toThrow(REFUSAL);
      expect(await query(url, "SHOW idle_session_timeout")).toEqual([{ idle_session_timeout: "0" }]);
      expect(await query(direct, "SELECT FROM pg_namespace WHERE nspname LIKE 'busway%'")).toEqual([]);
      expect(await query(direct, "SELECT FROM pg_locks WHERE locktype = 'advisory'")).toEqual([]);
    });

    test("in transaction mode is refused by every one of many nodes that start together", async () => {
      const { url } = await startPgBouncer("pool_mode = transaction\ndefault_pool_size = 3");
      await Promise.all(Array.from({ length: 20 }, () => expect(openUnit(url)).rejects.toThrow(REFUSAL)));
    });

    test("in transaction mode before a messaging store alone, it keeps a node from saying that it is ready", async () => {
      const { url, direct } = await startPgBouncer("pool_mode = transaction");
      const flags = ["--port", "0", "--root-key", ROOT_KEY, "--store", direct, "--messaging-store", `a=${url}`];
      const { code, stdout, stderr } = await runBusway(["serve", ...flags]);
      expect(code).toBe(1);
      expect(stderr).toMatch(/messaging store 'a' at /);
      expect(stderr).toMatch(REFUSAL);
      expect(stdout + stderr).not.toMatch(/is ready|secret/);
    });

    test("in session mode carries a node, across its restart", async () => {
      const { url } = await startPgBouncer("pool_mode = session\ndefault_pool_size = 8");
      const server = await ServerProcess.start(["--root-key", ROOT_KEY, "--store", url]);
      const before = connect(server.connectionString);
      await before.admin.createQueue("orders");
      await before.client.createSender("orders").sendMessages({ body: "kept" });
      await before.client.close();
      await server.stop();
      await server.restart();
      const receiver = connect(server.connectionString).client.createReceiver("orders");
      const [message] = await receiver.receiveMessages(1, { maxWaitTimeInMs: 20_000 });
      expect(message?.body).toBe("kept");
      await receiver.completeMessage(message!);
    });

    test("in session mode holds a lease's lock for as long as its owner is connected", async () => {
      const { url } = await startPgBouncer("pool_mode = session");
      const [leaving, staying] = [await openUnit(url), await openUnit(url)];
      const { owner } = await own(firstStore(leaving), 0);
      const isFoundGone = () => firstStore(staying).shortenLeaseIfDisconnected(owner, 0);
      expect(await isFoundGone()).toBe(false);
      await leaving.close();
      await expect.poll(isFoundGone).toBe(true);
    });

    test("is checked again when it comes back in another mode", async () => {
      const { url, direct, port, stop } = await startPgBouncer("pool_mode = session");
      const store = firstStore(await openUnit(url));
      expect(await (await own(store, 0)).commit()).toBe("committed");
      await stop();
      await startPgBouncer("pool_mode = transaction", port, direct);
      await expect.poll(() => store.ownerships().catch(String)).toMatch(REFUSAL);
    });

    test("its refusal of a password stops a start, and is not taken for an outage", async () => {
      const { url, direct } = await startPgBouncer("pool_mode = session");
      const messaging = new Map([["a", url.replace("secret", "wrong")]]);
      await expect(openUnit(direct, { messaging })).rejects.toThrow(/'a' at .* refused: .*authentication failed/);
    });
  });
});
