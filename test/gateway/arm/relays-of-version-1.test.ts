import { expect, onTestFinished, test } from "vitest";
import { SIGN_IN_PATH, TENANT_ID } from "../../../src/model/cloud.ts";
import { launchIssuer } from "../../auth/issuer.ts";
import { withoutBrake } from "../../auth/without-brake.ts";
import { atomEntry, startSecuredServer } from "../../support/secured-server.ts";
import { ServerProcess } from "../../support/server.ts";
import { developmentToken, SHOP } from "./client.ts";

withoutBrake();

const DATED = "api-version=2024-01-01";
const RELAYED = "taken by a relay that has no listener";
const NAMES = ["subscriptions", "tenants", "providers", "metadata", "adfs", TENANT_ID];
const TOOLS_REQUESTS = [
  ...["/subscriptions", "/tenants", "/providers", SHOP, "/metadata/endpoints"].map((path) => `GET ${path}?${DATED}`),
  ...[SIGN_IN_PATH, `/${TENANT_ID}`].flatMap((root) => [
    `GET ${root}/.well-known/openid-configuration`,
    `POST ${root}/oauth2/token`,
  ]),
];

async function ask(port: number, request: string, authorization?: string, body?: string) {
  const [method, path] = request.split(" ");
  const headers: Record<string, string> = authorization ? { authorization } : {};
  const response = await fetch(`http://127.0.0.1:${port}${path}`, { method, headers, body, redirect: "manual" });
  return (await response.text()).includes("no listeners connected") ? RELAYED : response.status;
}

async function startWithRelays(options, requiresClientAuthorization = false) {
  const server = await startSecuredServer(options);
  onTestFinished(() => server.stop());
  for (const name of NAMES)
    await server.catalog.entities.create("default", "relay", name, { requiresClientAuthorization });
  return server;
}

async function startIssuer() {
  const issuer = await launchIssuer();
  onTestFinished(issuer.stop);
  return { issuer: { url: issuer.url }, owner: await issuer.token({ roles: ["Azure Relay Owner"] }) };
}

async function expectAllRelayed(port: number, authorizations: Array<string | undefined>) {
  for (const request of TOOLS_REQUESTS)
    for (const each of authorizations) expect(await ask(port, request, each), request).toBe(RELAYED);
}

test.each(["on", "off"])("with no issuer and development mode %s, a relay keeps every request", async (development) => {
  const { port } = await startWithRelays({ development });
  await expectAllRelayed(port, [undefined, "Basic YTpi", `Bearer ${await developmentToken("Manage")}`]);
});

test("with no issuer, a relay that asks for a token keeps the requests of its owner", async () => {
  const { port } = await startWithRelays({ development: "on" }, true);
  await expectAllRelayed(port, [`Bearer ${await developmentToken("Manage")}`]);
});

test("with an issuer, no relay is handed a tool's secret or token, and it keeps what no tool sends", async () => {
  const { issuer, owner } = await startIssuer();
  const { port } = await startWithRelays({ issuer });
  for (const request of TOOLS_REQUESTS) {
    const isSignIn = !/^GET \/(subscriptions|tenants|providers)/.test(request);
    for (const each of isSignIn ? [undefined, "Basic YTpi"] : [`Bearer ${owner}`])
      expect(await ask(port, request, each), request).not.toBe(RELAYED);
  }
  await expectAllRelayed(port, ["ApiKey the-service's-own"]);
  expect(await ask(port, `POST /subscriptions?${DATED}`, `Bearer ${owner}`)).toBe(RELAYED);
});

test("with an issuer and no Resource Manager, a relay keeps every request", async () => {
  const { issuer, owner } = await startIssuer();
  const { port } = await startWithRelays({ issuer, resourceManager: false });
  await expectAllRelayed(port, [undefined, "Basic YTpi", `Bearer ${owner}`]);
});

test("--no-resource-manager leaves a queue named tenants to the administration API, whatever the version", async () => {
  const { port } = await ServerProcess.start(["--in-memory", "--host", "127.0.0.1", "--no-resource-manager"]);
  const token = `Bearer ${await developmentToken("Manage")}`;
  expect(await ask(port, `PUT /tenants?${DATED}`, token, atomEntry("QueueDescription"))).toBe(201);
  const response = await fetch(`http://127.0.0.1:${port}/tenants?${DATED}`, { headers: { authorization: token } });
  expect(await response.text()).toContain("<QueueDescription");
  expect(await ask(port, `GET /metadata/endpoints?${DATED}`)).toBe(401);
});

test("no namespace can be called *, so a role that ends in @* was never meant for one alone", async () => {
  const { catalog } = await startWithRelays({});
  await expect(catalog.namespaces.create("*")).rejects.toMatchObject({ kind: "badArgument" });
  await expect(catalog.namespaces.update("default", { aliases: ["*"] })).rejects.toMatchObject({ kind: "badArgument" });
});
