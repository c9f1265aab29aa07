import { setMaxListeners } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ServiceBusAdministrationClient } from "@azure/service-bus";
import { expect, test } from "vitest";
import { plaintextConnectionString } from "../../src/server/connection-string.ts";
import { ROOT, runBusway, ServerProcess, temporaryDirectory } from "../support/server.ts";
import { connect, peekAll } from "./clients.ts";

const ROOT_KEY = "a-root-key-for-this-test";
const ENTRY_POINT = [
  process.execPath,
  `--import=${new URL("mount-config.js", import.meta.url)}`,
  join(ROOT, "dist/bundle/entrypoint.js"),
];

async function accepts(server: ServerProcess, key: string) {
  const admin = new ServiceBusAdministrationClient(plaintextConnectionString(`localhost:${server.port}`, key));
  const status = await admin.getNamespaceProperties().then(
    () => 200,
    (error) => error.statusCode,
  );
  expect([200, 401]).toContain(status);
  return status === 200;
}

async function failedStart(args: readonly string[], env = {}) {
  const { code, stdout, stderr } = await runBusway(["serve", ...args], { cwd: temporaryDirectory(), env });
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/^error: [^\n]+\n$/);
  return stderr;
}

test("a first start says how to connect, and a second server on its port or directory says what is wrong", async () => {
  const server = await ServerProcess.start();
  expect(server.connectionString).toBe(
    `Endpoint=sb://localhost:${server.port};SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE;UseDevelopmentEmulator=true`,
  );
  expect(server.program.stdout).toMatch(/Data directory: .*busway-data\n.*Development mode: +on/s);
  const health = await fetch(server.url("/health"));
  expect([health.status, await health.text()]).toEqual([200, '{"status":"healthy","message":"Service is healthy."}']);
  expect((await fetch(server.url("/$live"))).status).toBe(200);

  expect(await failedStart(["--in-memory", "--port", `${server.port}`])).toMatch(`Port ${server.port} is in use`);
  expect(await failedStart(["--data", server.dataDirectory, "--port", "0"])).toMatch(server.dataDirectory);
});

test.each(["SIGTERM", "SIGINT"] as const)(
  "%s under load exits cleanly and keeps every acknowledged send",
  async (signal) => {
    const server = await ServerProcess.start();
    const { admin, client } = connect(server.connectionString);
    await admin.createQueue("orders");
    const sender = client.createSender("orders");
    const acknowledged: number[] = [];
    const abort = new AbortController();
    setMaxListeners(0, abort.signal);
    let next = 0;
    const sending = Array.from({ length: 8 }, async () => {
      while (!abort.signal.aborted) {
        const body = next++;
        await sender.sendMessages({ body }, { abortSignal: abort.signal });
        acknowledged.push(body);
      }
    });
    const ended = Promise.allSettled(sending);
    await expect.poll(() => acknowledged.length, { timeout: 30_000, interval: 5 }).toBeGreaterThan(50);

    expect(await server.stop(signal)).toBe(0);
    const complaints = server.program.stderr.replace(/^.*"msg":"audit"}\n/gm, "");
    expect([server.program.stdout.endsWith("Busway has stopped.\n"), complaints]).toEqual([true, ""]);
    abort.abort();
    await ended;

    await server.restart();
    const kept = await peekAll(server.connectionString, "orders");
    expect(kept.map(({ body }) => body)).toEqual(expect.arrayContaining(acknowledged));
  },
);

test("a root key ends development mode for good, unless --dev is given, and is never printed", async () => {
  const server = await ServerProcess.start(["--root-key", ROOT_KEY, "--log-level", "debug"]);
  expect([await accepts(server, ROOT_KEY), await accepts(server, "SAS_KEY_VALUE")]).toEqual([true, false]);
  expect((await fetch(server.url("/$dev/clock"), { method: "POST", body: '{"advanceMs":1}' })).status).toBe(403);
  expect(server.program.stdout + server.program.stderr).not.toMatch(new RegExp(`${ROOT_KEY}|Development mode`));

  await server.restart([]);
  expect([await accepts(server, ROOT_KEY), await accepts(server, "SAS_KEY_VALUE")]).toEqual([true, false]);
  await server.restart(["--dev"]);
  expect([await accepts(server, ROOT_KEY), await accepts(server, "SAS_KEY_VALUE")]).toEqual([true, true]);
});

test("beyond loopback a first start needs a root key, and BUSWAY_DEV=false does not mean yes", async () => {
  const refusal = await failedStart(["--port", "0"], { BUSWAY_HOST: "0.0.0.0", BUSWAY_DEV: "false" });
  expect(refusal).toMatch(/no root key.*openssl rand/);
});

test("flags come from the environment too, and the command line wins", async () => {
  const env = {
    BUSWAY_IN_MEMORY: "true",
    BUSWAY_ROOT_KEY: "from-the-environment",
    BUSWAY_CONFIG: "",
    BUSWAY_PORT: "tcp://10.0.0.1:5672",
  };
  const server = await ServerProcess.start(["--root-key", ROOT_KEY, "--port", "0", "--port", "0,0"], { env });
  expect(server.program.stdout).toMatch(/Ports: +\d+, \d+, \d+ on/);
  expect(existsSync(server.dataDirectory)).toBe(false);
  expect([await accepts(server, ROOT_KEY), await accepts(server, env.BUSWAY_ROOT_KEY)]).toEqual([true, false]);
});

test.each([
  [["--port", "http"], "from 0 to 65535"],
  [["--port", "0", "--role", "broker"], "needs --store"],
  [["--port", "0", "--tls-cert", "cert.pem"], "--tls-key"],
  [["--port", "0", "--config", "missing.json"], "missing.json: there is no such file"],
])("serve %j stops with one line", async (args, reason) => {
  expect(await failedStart(args)).toContain(reason);
});

test("a bad value in the config file stops the start before anything is made", async () => {
  const directory = temporaryDirectory();
  const queue = '{ "Name": "q", "Properties": { "LockDuration": "PT1H" } }';
  writeFileSync(
    join(directory, "Config.json"),
    `{ "UserConfig": { "Namespaces": [{ "Name": "n", "Queues": [\n${queue}] }] } }`,
  );
  const { code, stderr } = await runBusway(["serve", "--port", "0", "--config", "Config.json"], { cwd: directory });
  expect([code, stderr]).toEqual([
    1,
    `error: Config.json, line 2: LockDuration cannot be "PT1H": it must be from PT5S to PT5M. (In queue 'q'.)\n`,
  ]);
  expect(existsSync(join(directory, "busway-data"))).toBe(false);
});

test("the image's entry point stands in for the emulator, in development mode only while there is no root key", async () => {
  const env = { ACCEPT_EULA: "Y", SQL_SERVER: "sql", MSSQL_SA_PASSWORD: "unused", EMULATOR_HTTP_PORT: "0" };
  const server = await ServerProcess.start([], { command: ENTRY_POINT, env });
  await server.program.printed(/^Emulator Service is Successfully Up!$/m);
  const [, httpPort] = /Ports: +\d+, (\d+) on 0\.0\.0\.0/.exec(server.program.stdout)!;
  expect((await fetch(`http://127.0.0.1:${httpPort}/health`)).status).toBe(200);
  expect(await connect(server.connectionString).admin.queueExists("thumbnails")).toBe(true);

  await server.restart(["--root-key", ROOT_KEY]);
  expect(await accepts(server, "SAS_KEY_VALUE")).toBe(false);
  await server.restart([]);
  expect([await accepts(server, ROOT_KEY), await accepts(server, "SAS_KEY_VALUE")]).toEqual([true, false]);
  expect(await server.stop()).toBe(0);
});

test("npm start passes on its arguments and SIGTERM", async () => {
  const server = await ServerProcess.start(["--in-memory"], { command: ["npm", "start", "--"], cwd: ROOT });
  expect(await server.stop()).toBe(0);
  expect(server.program.stdout).toContain("Busway has stopped.");
});
