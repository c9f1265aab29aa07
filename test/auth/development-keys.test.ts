/** Microsoft's emulator checks no key, so connection strings that were written for it carry made-up ones. */

import { once } from "node:events";
import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { createDevelopmentToken } from "../../src/auth/jwt.ts";
import { createSignature } from "../../src/auth/signature.ts";
import type { ServerOptions } from "../../src/server/options.ts";
import { ROOT_KEY, ROOT_KEY_NAME, type SecuredServer, sign, startSecuredServer } from "../support/secured-server.ts";
import { runBusway, ServerProcess, startServer, temporaryDirectory } from "../support/server.ts";
import { AmqpClient, httpStatus } from "./clients.ts";
import { withoutBrake } from "./without-brake.ts";

withoutBrake();

const MADE_UP = "my-made-up-key";
const ADMITTED = "admitted";
const retryOptions = { maxRetries: 0 };

async function start(options: Partial<ServerOptions>) {
  const server = await startSecuredServer(options);
  onTestFinished(() => server.stop());
  await server.catalog.entities.create("default", "queue", "q");
  await server.catalog.entities.create("default", "relay", "hc");
  return server;
}

function connectionString(port: number, credential: string) {
  return `Endpoint=sb://127.0.0.1:${port};${credential};UseDevelopmentEmulator=true`;
}

const outcome = (attempt: Promise<unknown>) =>
  attempt.then(
    () => ADMITTED,
    (error: Error) => error.message,
  );

async function sendWithSdk(connection: string) {
  const client = new ServiceBusClient(connection, { retryOptions });
  onTestFinished(() => client.close());
  await client.createSender("q").sendMessages({ body: "hello" });
}

/** What each front that takes a token says to this one. */
async function answersToToken(port: number, token: string) {
  const overHttp = async (method: string, path: string, body?: string) => {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, {
      method,
      body,
      headers: { Authorization: token },
    });
    return response.ok ? ADMITTED : response.text();
  };
  const listener = new WebSocket(`ws://127.0.0.1:${port}/$hc/hc?sb-hc-action=listen`, {
    headers: { ServiceBusAuthorization: token },
  });
  const relay = new Promise<string>((resolve, reject) => {
    listener.on("error", reject).on("unexpected-response", (_, response) => resolve(response.resume().statusMessage!));
    listener.on("open", () => listener.once("close", () => resolve(ADMITTED)).close());
  });
  return {
    administration: await overHttp("GET", "/q?api-version=2024-05"),
    http: await overHttp("POST", "/q/messages", "hello"),
    operations: await overHttp("GET", "/$api/entities/q"),
    relay: await relay,
  };
}

/** What every way in says to a key. SASL cannot carry a reason, so its answer is the one in the log. */
async function answersToKey({ port, logged }: SecuredServer, keyName: string, key: string) {
  const connection = connectionString(port, `SharedAccessKeyName=${keyName};SharedAccessKey=${key}`);
  const plain = new AmqpClient(port, { username: keyName, password: key }).connection;
  const sasl = await Promise.race([
    once(plain, "connection_open").then(() => ADMITTED),
    once(plain, "connection_error").then(() => logged.findLast((line) => line.includes("SASL PLAIN"))!),
  ]);
  const administration = new ServiceBusAdministrationClient(connection, { retryOptions });
  const command = await runBusway(["queue", "show", "q", "--connection-string", connection]);
  return {
    ...(await answersToToken(port, sign({ keyName, key }))),
    sasl,
    amqp: await outcome(sendWithSdk(connection)),
    administrationSdk: await outcome(administration.getQueue("q")),
    command: command.code === 0 ? ADMITTED : command.stderr,
  };
}

function expectEach(answers: Record<string, string>, check: (answer: ReturnType<typeof expect<string>>) => void) {
  for (const [door, answer] of Object.entries(answers)) check(expect(answer, door));
}

describe("a wrong key", () => {
  test("in development mode is told the well-known key, and never a secret one", async () => {
    const server = await start({ development: "on" });
    const app = await server.catalog.namespaces.putAuthorizationRule("default", { keyName: "app", rights: ["Send"] });
    for (const keyName of [ROOT_KEY_NAME, "app"]) {
      expectEach(await answersToKey(server, keyName, MADE_UP), (answer) => {
        answer.toContain(`${ROOT_KEY_NAME} with the key SAS_KEY_VALUE, or start it with --accept-any-key`);
        for (const secret of [ROOT_KEY, app.primaryKey, app.secondaryKey, MADE_UP]) answer.not.toContain(secret);
      });
    }
    expectEach(await answersToKey(server, ROOT_KEY_NAME, "SAS_KEY_VALUE"), (answer) => answer.toBe(ADMITTED));
  });

  test("outside development mode is told nothing", async () => {
    expectEach(await answersToKey(await start({}), ROOT_KEY_NAME, MADE_UP), (answer) => {
      answer.toContain("invalid signature");
      answer.not.toMatch(/SAS_KEY_VALUE|accept-any-key|development/);
    });
  });
});

describe("--accept-any-key", () => {
  test("admits any key for the root rule at every front, and for no other rule", async () => {
    const server = await start({ development: "on", acceptAnyKey: true });
    await server.catalog.namespaces.putAuthorizationRule("default", { keyName: "app", rights: ["Send"] });
    expectEach(await answersToKey(server, ROOT_KEY_NAME, MADE_UP), (answer) => answer.toBe(ADMITTED));
    expectEach(await answersToKey(server, "app", MADE_UP), (answer) =>
      answer.toContain(`${ROOT_KEY_NAME} with any key`),
    );
  });

  test("still checks a token's path, expiry and namespace, and keeps other sites' pages out", async () => {
    const { port, catalog } = await start({ development: "on", acceptAnyKey: true });
    await catalog.namespaces.create("shop");
    await catalog.entities.create("shop", "queue", "orders");
    const send = (path: string, options: Parameters<typeof sign>[0], Origin?: string) =>
      httpStatus(port, "POST", `/${path}/messages`, { Authorization: sign({ key: MADE_UP, ...options }), Origin }, "x");
    expect([
      await send("q", {}),
      await send("orders", { keyName: `${ROOT_KEY_NAME}@shop` }),
      await send("q", { path: "other" }),
      await send("q", { lifetimeMs: -1000 }),
      await send("q", { keyName: `${ROOT_KEY_NAME}@nowhere` }),
      await send("q", {}, "https://other.example"),
    ]).toEqual([201, 201, 401, 401, 401, 401]);
  });

  test("is a variable and an option of startBusway too, and the start says that it is on", async () => {
    const process = await ServerProcess.start(["--in-memory"], { env: { BUSWAY_ACCEPT_ANY_KEY: "true" } });
    expect(process.program.stdout).toContain(`any key is accepted for ${ROOT_KEY_NAME}`);
    for (const { port } of [process, await startServer({ acceptAnyKey: true })]) {
      const response = await fetch(`http://localhost:${port}/$Resources/Queues`, {
        headers: { Authorization: sign({ key: MADE_UP }) },
      });
      expect(response.status).toBe(200);
    }
  });

  test("stops the start outside development mode, before a root key is stored", async () => {
    const data = ["--port", "0", "--data", temporaryDirectory()];
    const refused = { code: 1, stderr: expect.stringContaining("--accept-any-key is allowed only in development") };
    expect(await runBusway(["serve", ...data, "--accept-any-key", "--root-key", ROOT_KEY])).toMatchObject(refused);
    const server = await ServerProcess.start([...data, "--accept-any-key"]);
    await server.restart([...data, "--root-key", ROOT_KEY]);
    await server.stop();
    expect(await runBusway(["serve", ...data, "--accept-any-key"])).toMatchObject(refused);
  });
});

test("an expired token is refused in Azure's words", async () => {
  const { port } = await start({ development: "on" });
  const expiresAtMs = Date.parse("2020-01-02T03:04:05Z");
  const words = /ExpiredToken: The token is expired\. Expiration time: ('|&apos;|&#39;)2020-01-02 03:04:05Z/;
  const signature = createSignature({
    resource: "sb://localhost/",
    keyName: ROOT_KEY_NAME,
    key: ROOT_KEY,
    expiresAtMs,
  });
  const jwt = await createDevelopmentToken({ subject: "s", roles: ["Manage"], expiresAtMs });
  for (const token of [signature, `Bearer ${jwt}`]) {
    expectEach(await answersToToken(port, token), (answer) => answer.toMatch(words));
  }
  expect(await outcome(sendWithSdk(connectionString(port, `SharedAccessSignature=${signature}`)))).toMatch(words);
});

test("a key name that is escaped twice, as the Python SDK writes it, reaches its namespace", async () => {
  const { port, catalog } = await start({});
  await catalog.namespaces.create("shop", { rootKey: "key-of-the-shop" });
  await catalog.entities.create("shop", "queue", "q");
  await catalog.entities.create("shop", "relay", "hc");
  const token = sign({ keyName: `${ROOT_KEY_NAME}@shop`, key: "key-of-the-shop" }).replace("%40", "%2540");
  expect(token).toContain("%2540shop");
  expectEach(await answersToToken(port, token), (answer) => answer.toBe(ADMITTED));
  await sendWithSdk(connectionString(port, `SharedAccessSignature=${token}`));
});
