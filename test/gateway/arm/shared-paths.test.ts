import { expect, onTestFinished, test } from "vitest";
import { inSeconds, launchIssuer } from "../../auth/issuer.ts";
import { withoutBrake } from "../../auth/without-brake.ts";
import { startSecuredServer } from "../../support/secured-server.ts";
import { SHOP } from "./client.ts";

withoutBrake();

const DATED = "api-version=2024-01-01";
const RELAYED = "taken by a relay that has no listener";

async function start() {
  const issuer = await launchIssuer();
  onTestFinished(issuer.stop);
  const server = await startSecuredServer({ issuer: { url: issuer.url } });
  onTestFinished(() => server.stop());
  const ask = async (path: string, token?: string) => {
    const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch(`http://127.0.0.1:${server.port}${path}`, { headers });
    const text = await response.text();
    if (text.includes("no listeners connected")) return RELAYED;
    return `${response.status} ${/^\{"error":\{"code":"(\w+)"/.exec(text)?.[1] ?? ""}`.trim();
  };
  return { issuer, entities: server.catalog.entities, ask };
}

test("an anonymous relay keeps its requests, but is never handed a token for this server", async () => {
  const { issuer, entities, ask } = await start();
  const path = `${SHOP}?${DATED}`;
  expect(await ask(path)).toBe("401 AuthenticationFailed");
  await entities.create("default", "relay", "subscriptions", { requiresClientAuthorization: false });
  for (const token of [undefined, "the-service's-own", await issuer.token({ roles: ["Manage"], aud: "another" })])
    expect(await ask(path, token)).toBe(RELAYED);
  expect(await ask(path, await issuer.token({ roles: ["Manage@*"] }))).toBe("404 ResourceNotFound");
  expect(await ask(SHOP, await issuer.token({ roles: ["Manage@*"] }))).toBe("400 MissingApiVersionParameter");
  expect(await ask(path, await issuer.token({ roles: ["Send"] }))).toBe("403 AuthorizationFailed");
  const expired = await issuer.token({ roles: ["Manage@*"], exp: inSeconds(-1) });
  expect(await ask(path, expired)).toBe("401 ExpiredAuthenticationToken");
});

test("a relay that asks for a token keeps its senders, but cannot answer an administrator or a sign-in", async () => {
  const { issuer, entities, ask } = await start();
  const sender = await issuer.token({ roles: ["Azure Relay Sender"] });
  for (const path of ["subscriptions", "tenants", "providers", "metadata/endpoints"]) {
    await entities.create("default", "relay", path.split("/")[0]!, {});
    expect(await ask(`/${path}?${DATED}`, sender), path).toBe(RELAYED);
  }
  expect(await ask(`/subscriptions?${DATED}`, await issuer.token({ roles: ["View:a*@shop"] }))).toBe("200");
  expect(await ask(`/metadata/endpoints?${DATED}`)).toBe("200");
});

test("a queue whose name looks like a resource's id is still administered with a JWT", async () => {
  const { issuer, entities, ask } = await start();
  const name = "subscriptions/eu/providers/Microsoft.Billing/invoices";
  await entities.create("default", "queue", name, {});
  expect(await ask(`/${name}?api-version=2021-05`, await issuer.token({ roles: ["Manage"] }))).toBe("200");
});
