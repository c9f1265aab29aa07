import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Program, runBusway, ServerProcess, startServer, temporaryDirectory } from "../support/server.ts";
import { RelayClients } from "./support/clients.ts";
import { serve } from "./support/services.ts";

test("a relay made with its own keys is exposed with one of them, listed and deleted", async () => {
  const server = await startServer();
  const { connectionString } = await server.createNamespace("tenant");
  const busway = (...args: string[]) => runBusway([...args, "--connection-string", connectionString]);
  const created = JSON.parse((await busway("relay", "create", "hooks", "--own-keys", "--json")).stdout);
  expect(created).toMatchObject({ name: "hooks", requiresClientAuthorization: true, dynamic: false });

  const port = await serve(createServer((request, response) => response.end(`saw ${request.url}`)));
  const expose = ["tunnel", "expose", "hooks", `http://127.0.0.1:${port}`, "--connection-string"];
  const exposed = new Program([...expose, created.connectionStrings.listen]);
  onTestFinished(() => void exposed.end("SIGKILL"));
  const [withWrongKey] = await Promise.all([
    runBusway([...expose, created.connectionStrings.send]),
    exposed.printed(/leads to/),
  ]);
  expect(withWrongKey).toMatchObject({ code: 1, stderr: expect.stringContaining("'Listen' claim") });

  const clients = new RelayClients(server.port);
  const key = /SharedAccessKey=([^;]+)/.exec(created.connectionStrings.send)![1];
  const headers = { ServiceBusAuthorization: clients.token("hooks", { keyName: "send@tenant", key }) };
  expect((await clients.fetch("/hooks/github?api-version=2016-07", { headers })).text).toBe(
    "saw /github?api-version=2016-07",
  );
  expect((await busway("relay", "list")).stdout).toMatch(/\nhooks +1 +token +all +no\n$/);

  expect(await exposed.end("SIGTERM")).toBe(0);
  expect((await busway("relay", "delete", "hooks", "--yes")).stdout).toBe("Deleted the relay 'hooks'.\n");
  expect((await clients.fetch("/hooks", { headers })).reason).toContain("Endpoint does not exist");
});

test("relay delete does not delete a queue of that name", async () => {
  const server = await startServer();
  const clients = new RelayClients(server.port);
  const orders = (method: string, body?: string) =>
    clients.fetch("/orders?api-version=2024-05", { method, body, headers: { Authorization: clients.token() } });
  await orders("PUT", "<entry><content><QueueDescription/></content></entry>");
  const result = await runBusway(["relay", "delete", "orders", "--connection-string", server.connectionString]);
  expect(result).toMatchObject({ code: 1, stderr: "error: There is no relay 'orders'.\n" });
  expect((await orders("GET")).text).toContain("QueueDescription");
});

test("serve's flags create relays ahead, and set the public address, the timeout and whether listening creates", async () => {
  const flags = ["--public-address", "wss://gateway.test", "--relay-http-timeout", "1", "--no-dynamic-relays"];
  const config = join(temporaryDirectory(), "Config.json");
  const Relays = [{ Name: "web", Properties: { RequiresClientAuthorization: false } }];
  writeFileSync(config, JSON.stringify({ UserConfig: { Namespaces: [{ Name: "local", Relays }] } }));
  const server = await ServerProcess.start(["--in-memory", "--config", config, ...flags]);
  const clients = new RelayClients(server.port);
  expect((await clients.dial("other?sb-hc-action=listen").answer).status).toBe(404);

  const control = await clients.listen("web");
  const answer = clients.fetch("/web", { headers: {} });
  expect((await control.nextJson()).request.address).toMatch(/^wss:\/\/gateway\.test\/\$hc\/web\?/);
  expect((await answer).status).toBe(504);
});
