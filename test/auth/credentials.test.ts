import { Agent } from "node:https";
import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { generateKeyPair, type JWTPayload, SignJWT, UnsecuredJWT } from "jose";
import { describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { Authenticator } from "../../src/auth/authenticator.ts";
import type { IssuerSettings } from "../../src/auth/jwt.ts";
import { silentLogger } from "../../src/base/logger.ts";
import { issuerOf } from "../../src/cli/issuer-flags.ts";
import { WHOLE_NAMESPACE } from "../../src/model/paths.ts";
import { SystemRuntime } from "../../src/server/system-runtime.ts";
import { sharedStore } from "../catalog/catalogs.ts";
import { ROOT_KEY } from "../support/secured-server.ts";
import { runBusway, ServerProcess, startServer } from "../support/server.ts";
import { httpStatus, upgradeStatus } from "./clients.ts";
import { AUDIENCE, inSeconds, launchIssuer } from "./issuer.ts";
import { withoutBrake } from "./without-brake.ts";

withoutBrake();

async function startIssuer() {
  const issuer = await launchIssuer();
  onTestFinished(issuer.stop);
  return issuer;
}

async function setUp(settings: Partial<IssuerSettings> = {}) {
  const issuer = await startIssuer();
  const { catalog } = await (await sharedStore()).gateway();
  await catalog.namespaces.create("shop");
  const clock = { aheadMs: 0 };
  const auth = new Authenticator({
    directory: catalog,
    runtime: { wallTimeMs: () => Date.now() + clock.aheadMs, steadyClock: new SystemRuntime().steadyClock },
    logger: silentLogger,
    development: false,
    issuer: { url: issuer.url, ...settings },
  });
  /** The rights that a token has, or the kind of its refusal. */
  const rightsOf = async (token: string | Promise<string>, host = "localhost") =>
    auth
      .authenticate(`Bearer ${await token}`, { host, foreignSite: false, remoteAddress: "::1" }, WHOLE_NAMESPACE)
      .then(
        (grant) => grant.rights.join(),
        (error) => error.kind,
      );
  return { issuer, clock, rightsOf };
}

describe("JWTs", () => {
  test("roles give rights, in the layouts of Entra ID and Keycloak", async () => {
    const assignments = [
      ["object-1", "Send"],
      ["group-1", "Listen"],
    ] as const;
    const { issuer, rightsOf } = await setUp({ audiences: [AUDIENCE, "busway"], assignments });
    const cases: [JWTPayload, string][] = [
      [{ roles: ["Azure Service Bus Data Owner"] }, "Listen,Manage,Send"],
      [{ roles: ["AzureServiceBusDataSender", "Unrelated"] }, "Send"],
      [{ roles: ["azure-service-bus-data-receiver"] }, "Listen"],
      [{ roles: ["Azure Relay Listener", "Send"] }, "Listen,Send"],
      [{ aud: ["account", "busway"], realm_access: { roles: ["listen"] } }, "Listen"],
      [{ resource_access: { busway: { roles: ["Send"] }, account: { roles: ["manage"] } } }, "Send"],
      [{ oid: "object-1", groups: ["group-1"] }, "Listen,Send"],
      [{ roles: [7, null, "constructor"], realm_access: "Manage" }, "unauthorized"],
    ];
    for (const [claims, rights] of cases)
      expect(await rightsOf(issuer.token(claims)), JSON.stringify(claims)).toBe(rights);
  });

  test("a role holds in one namespace", async () => {
    const { issuer, rightsOf } = await setUp();
    const inBoth = async (...roles: string[]) => [
      await rightsOf(issuer.token({ roles })),
      await rightsOf(issuer.token({ roles }), "shop.localhost"),
    ];
    expect(await inBoth("Manage")).toEqual(["Listen,Manage,Send", "unauthorized"]);
    expect(await inBoth("Send", "Listen@shop", "Manage@elsewhere")).toEqual(["Send", "Listen"]);
  });

  test("only a live token of the issuer, meant for this server, counts", async () => {
    const { issuer, rightsOf } = await setUp();
    const roles = ["Send"];
    const claims = { roles, iss: issuer.url, aud: AUDIENCE, exp: inSeconds(60) };
    const forged = [
      issuer.token({ roles, exp: inSeconds(-1) }),
      issuer.token({ roles, exp: undefined }),
      issuer.token({ roles, nbf: inSeconds(600) }),
      issuer.token({ roles, aud: "another-service" }),
      issuer.token({ roles, iss: `${issuer.url}/other` }),
      issuer.token({ roles }, { kid: "k", ...(await generateKeyPair("ES256")) }),
      new SignJWT(claims).setProtectedHeader({ alg: "HS256", kid: "k" }).sign(Buffer.from("SAS_KEY_VALUE")),
      new UnsecuredJWT(claims).encode(),
    ];
    expect(await Promise.all(forged.map((token) => rightsOf(token)))).toEqual(forged.map(() => "unauthorized"));
    expect(await rightsOf(issuer.token({ roles, nbf: inSeconds(30) }))).toBe("Send");
    expect(issuer.requests).toBe(2);
  });

  test("the issuer may be late, go down and change its keys", async () => {
    const { issuer, clock, rightsOf } = await setUp();
    const old = await issuer.token({ roles: ["Send"] });
    const later = (isUp: boolean, token: string) => {
      issuer.isUp = isUp;
      clock.aheadMs += 11 * 60_000;
      return rightsOf(token);
    };
    expect([await later(false, old), await later(true, old), await later(false, old)]).toEqual([
      "serverBusy",
      "Send",
      "Send",
    ]);
    await issuer.rotate();
    expect([await later(true, await issuer.token({ roles: ["Listen"] })), await rightsOf(old)]).toEqual([
      "Listen",
      "unauthorized",
    ]);
  });
});

test("code that is built on TokenCredential administers, sends and receives, as far as its roles go", async () => {
  const issuer = await startIssuer();
  const server = await ServerProcess.start(["--in-memory", "--root-key", ROOT_KEY, "--oidc-issuer", issuer.url]);
  const { port } = server;
  const ca = await (await fetch(server.url("/$ca"))).text();
  const credential = (role: string) => ({
    getToken: async () => ({
      token: await issuer.token({ roles: [role] }),
      expiresOnTimestamp: Date.now() + 3_600_000,
    }),
  });
  const retryOptions = { maxRetries: 0 };
  const adminOf = (role: string) =>
    new ServiceBusAdministrationClient(`localhost:${port}`, credential(role), {
      retryOptions,
      agent: new Agent({ ca }),
    });
  const clientOf = (role: string) => {
    // By WebSocket only because the SDK has no other way to be told of a certificate authority.
    const webSocketOptions = { webSocket: WebSocket as never, webSocketConstructorOptions: { ca } };
    const customEndpointAddress = `wss://localhost:${port}`;
    const client = new ServiceBusClient("localhost", credential(role), {
      retryOptions,
      webSocketOptions,
      customEndpointAddress,
    });
    onTestFinished(() => client.close());
    return client;
  };

  await adminOf("Azure Service Bus Data Owner").createQueue("orders");
  await adminOf("Azure Service Bus Data Owner").createQueue("intake", { forwardTo: "orders" });
  await clientOf("Azure Service Bus Data Sender").createSender("intake").sendMessages({ body: "hello" });
  const receiving = clientOf("Azure Service Bus Data Receiver");
  expect(await receiving.createReceiver("orders").receiveMessages(1)).toMatchObject([{ body: "hello" }]);
  await expect(receiving.createSender("orders").sendMessages({ body: "no" })).rejects.toMatchObject({
    code: "UnauthorizedAccess",
  });
  await expect(adminOf("Send").deleteQueue("orders")).rejects.toMatchObject({ statusCode: 401 });

  const [sender, listener] = await Promise.all(
    ["Send", "Azure Relay Listener"].map((role) => issuer.token({ roles: [role] })),
  );
  const post = (token?: string) =>
    httpStatus(port, "POST", "/orders/messages", { Authorization: `Bearer ${token}` }, "body");
  const listen = (token?: string) =>
    upgradeStatus(port, "/$hc/hc?sb-hc-action=listen", { ServiceBusAuthorization: token });
  expect([await post(sender), await post(listener), await listen(sender), await listen(listener)]).toEqual([
    201, 401, 403, 101,
  ]);
});

test("busway token makes a token with the roles asked for, which a development server takes", async () => {
  const [server, made] = await Promise.all([startServer(), runBusway(["token", "--grant", "Send", "--json"])]);
  const headers = { Authorization: `Bearer ${JSON.parse(made.stdout).token}` };
  expect(await httpStatus(server.port, "POST", "/missing/messages", headers, "body")).toBe(410);
  expect(await httpStatus(server.port, "GET", "/$Resources/Queues", headers)).toBe(401);
});

test("an issuer on another machine must use https", () => {
  expect(() => issuerOf({ oidcIssuer: "http://login.example/realm" })).toThrow("must be an https URL");
  expect(issuerOf({ oidcIssuer: "https://login.example/realm" })).toMatchObject({ url: "https://login.example/realm" });
});
