import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import type { ServerOptions } from "../../../src/server/options.ts";
import { startIdentityProvider } from "../../support/identity-provider.ts";
import { atomEntry, sign, startSecuredServer } from "../../support/secured-server.ts";
import { runBusway, temporaryDirectory } from "../../support/server.ts";

const CLIENT = { grant_type: "client_credentials", client_id: "pipeline", client_secret: "SAS_KEY_VALUE" };

async function start(options: Partial<ServerOptions> = {}) {
  const server = await startSecuredServer(options);
  onTestFinished(() => server.stop());
  const base = `http://localhost:${server.port}`;
  const directory = temporaryDirectory();
  const endpoint = `Endpoint=sb://localhost:${server.port};UseDevelopmentEmulator=true`;
  return {
    base,
    directory,
    signIn: (form: Record<string, string>, headers = {}, path = "/adfs/busway/any-tenant/oauth2/v2.0/token") =>
      fetch(base + path, { method: "POST", body: new URLSearchParams(form), headers, redirect: "manual" }),
    cloud: (...args: string[]) => runBusway(["cloud", ...args, "--connection-string", endpoint], { cwd: directory }),
  };
}

describe("in development mode", () => {
  test("a client finds the token endpoint from the metadata, and its token names it in the audit trail", async () => {
    const { base, signIn } = await start({ development: "on" });
    const metadata = await (await fetch(`${base}//metadata/endpoints?api-version=2022-09-01`)).json();
    const issuer = await (
      await fetch(`${metadata.authentication.loginEndpoint}/.well-known/openid-configuration`)
    ).json();
    const answer = await (await signIn(CLIENT, {}, new URL(issuer.token_endpoint).pathname)).json();
    expect(answer).toMatchObject({ token_type: "Bearer", expires_in: 3600 });

    const headers = { Authorization: `Bearer ${answer.access_token}` };
    const body = atomEntry("QueueDescription");
    expect((await fetch(`${base}/orders?api-version=2021-05`, { method: "PUT", headers, body })).status).toBe(201);
    expect(await (await fetch(`${base}/$api/audit`)).text()).toContain('"actor":"jwt:pipeline"');
  });

  test("the secret may come by HTTP's basic scheme", async () => {
    const { signIn } = await start({ development: "on" });
    const withSecret = (secret: string) =>
      signIn({ grant_type: "client_credentials" }, { Authorization: `Basic ${btoa(`pipeline:${secret}`)}` });
    expect((await withSecret("SAS_KEY_VALUE")).status).toBe(200);
    expect((await withSecret("another")).status).toBe(401);
  });

  test("each wrong request is refused with its cause, and a wrong secret is audited without it", async () => {
    const { base, signIn } = await start({ development: "on" });
    const cases = [
      [{ client_secret: "my-real-secret" }, {}, 401, "invalid_client", "SAS_KEY_VALUE"],
      [{}, { Origin: "https://example.com" }, 401, "invalid_client", "another site"],
      [{ grant_type: "password" }, {}, 400, "unsupported_grant_type", "client_credentials"],
      [{ client_id: "" }, {}, 400, "invalid_request", "client_id"],
      [{ scope: "x".repeat(70_000) }, {}, 400, "invalid_request", "larger than"],
    ] as const;
    for (const [form, headers, status, error, cause] of cases) {
      const response = await signIn({ ...CLIENT, ...form }, headers);
      expect([response.status, await response.json()]).toEqual([
        status,
        { error, error_description: expect.stringContaining(cause) },
      ]);
    }
    const trail = async () => (await fetch(`${base}/$api/audit`)).text();
    await expect.poll(trail).toContain('"action":"signIn"');
    expect(await trail()).not.toContain("my-real-secret");
  });

  test("busway cloud prints every tool's settings, and saves the certificate that they name", async () => {
    const { base, directory, cloud } = await start({ development: "on" });
    const { code, stdout } = await cloud();
    expect(code).toBe(0);
    const caFile = join(directory, "busway-ca.pem");
    expect(readFileSync(caFile, "utf8")).toBe(await (await fetch(`${base}/$ca`)).text());
    for (const part of ["az login", 'provider "azurerm"', "ServiceBusManagementClient", "ArmClient", caFile])
      expect(stdout).toContain(part);
    expect(JSON.parse((await cloud("--json", "--ca-file", "other.pem")).stdout)).toMatchObject({
      endpoint: base.replace("http:", "https:"),
      client: { secret: "SAS_KEY_VALUE" },
      caFile: join(directory, "other.pem"),
    });
    expect((await cloud("pulumi")).stderr).toContain("az, terraform, javascript, dotnet");
  });
});

describe("outside development mode", () => {
  test("no token is given, and busway cloud says what is missing", async () => {
    const { base, directory, signIn, cloud } = await start();
    for (const response of [
      await signIn(CLIENT),
      await fetch(`${base}/adfs/busway/.well-known/openid-configuration`),
    ]) {
      expect(response.status).toBe(404);
      expect((await response.json()).error_description).toContain("--oidc-issuer");
    }
    expect(await cloud()).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("--oidc-issuer") });
    expect(existsSync(join(directory, "busway-ca.pem"))).toBe(false);
  });

  test("tools are sent on to the issuer, and are told no secret", async () => {
    const issuer = await startIdentityProvider();
    onTestFinished(issuer.stop);
    const { base, signIn, cloud } = await start({ issuer: { url: issuer.url, audiences: ["busway"] } });
    issuer.serve(`${base}/`);
    const response = await signIn(CLIENT);
    expect([response.status, response.headers.get("location")]).toEqual([307, `${issuer.url}/token`]);
    expect((await (await fetch(`${base}/adfs/busway/.well-known/openid-configuration`)).json()).issuer).toBe(
      issuer.url,
    );
    const metadata = await (await fetch(`${base}/metadata/endpoints?api-version=2015-01-01`)).json();
    expect(metadata.authentication.audiences).toEqual(["busway"]);
    const { stdout } = await cloud();
    expect(stdout).toContain("$AZURE_CLIENT_SECRET");
    expect(stdout).not.toContain("SAS_KEY_VALUE");
  });

  test("an issuer that is down is an outage", async () => {
    const issuer = await startIdentityProvider();
    onTestFinished(issuer.stop);
    const { base, signIn } = await start({ issuer: { url: issuer.url } });
    issuer.serve(`${base}/`);
    issuer.isUp = false;
    expect((await signIn(CLIENT)).status).toBe(503);
  });

  test("a queue may still be named metadata/endpoints", async () => {
    const { base } = await start();
    const url = `${base}/metadata/endpoints?api-version=2021-05`;
    const headers = { Authorization: sign() };
    expect((await fetch(url, { method: "PUT", headers, body: atomEntry("QueueDescription") })).status).toBe(201);
    expect(await (await fetch(url, { headers })).text()).toContain("<QueueDescription");
  });
});
