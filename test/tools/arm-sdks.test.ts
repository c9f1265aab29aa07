import { once } from "node:events";
import https from "node:https";
import { createRequire } from "node:module";
import { join } from "node:path";
import { RelayAPI } from "@azure/arm-relay";
import { ServiceBusManagementClient } from "@azure/arm-servicebus";
import { ServiceBusAdministrationClient } from "@azure/service-bus";
import { describe, expect, onTestFinished, test } from "vitest";
import { DOTNET_ENV, dotnetCommand } from "../../interop/runner/dotnet.js";
import { parseConnectionString } from "../../src/auth/connection-string.ts";
import { SUBSCRIPTION_ID } from "../../src/model/cloud.ts";
import { launchIssuer } from "../auth/issuer.ts";
import { developmentToken } from "../gateway/arm/client.ts";
import { startSecuredServer } from "../support/secured-server.ts";
import { Workstation } from "./workstation.ts";

const hyco = createRequire(import.meta.url)("hyco-ws");
const SHOP = ["main", "shop"] as const;
const AT_ONCE = { updateIntervalInMs: 0 };

/** In production the token is the issuer's. */
async function start(mode: "development" | "production") {
  const issuer = await launchIssuer();
  onTestFinished(issuer.stop);
  const server = await startSecuredServer(
    mode === "production" ? { issuer: { url: issuer.url } } : { development: "on" },
  );
  onTestFinished(() => server.stop());
  const user = new Workstation("");
  const ca = await (await fetch(`http://127.0.0.1:${server.port}/$ca`)).text();
  user.write("busway-ca.pem", ca);
  https.globalAgent.options.ca = ca;
  const tokenWith = (role: string) =>
    mode === "production" ? issuer.token({ roles: [role] }) : developmentToken(role);
  const credentialWith = (role: string) => ({
    getToken: async () => ({ token: await tokenWith(role), expiresOnTimestamp: Date.now() + 3_600_000 }),
  });
  const endpoint = `https://localhost:${server.port}`;
  const options = { endpoint, tlsOptions: { ca }, retryOptions: { maxRetries: 0 } };
  const clientWith = (role: string) => new ServiceBusManagementClient(credentialWith(role), SUBSCRIPTION_ID, options);
  return { user, ca, options, tokenWith, credentialWith, clientWith };
}

async function namesOf(items: AsyncIterable<{ name?: string }>) {
  const names = [];
  for await (const { name } of items) names.push(name);
  return names;
}

describe.each(["development", "production"] as const)("in %s", (mode) => {
  test("@azure/arm-servicebus manages a namespace and all that it holds", async () => {
    const { user, ca, clientWith } = await start(mode);
    const { namespaces, queues, topics, subscriptions, rules } = clientWith("Manage@*");

    const asked = { location: "northeurope", sku: { name: "Standard" }, tags: { team: "sales" } } as const;
    expect(await namespaces.beginCreateOrUpdateAndWait(...SHOP, asked, AT_ONCE)).toMatchObject(asked);
    expect((await namespaces.update(...SHOP, { tags: { team: "billing" } })).tags).toEqual({ team: "billing" });
    expect(await namespaces.checkNameAvailability({ name: "Shop" })).toMatchObject({ reason: "NameInUse" });
    expect(await namesOf(namespaces.listByResourceGroup("main"))).toEqual(["shop"]);

    const orders = await queues.createOrUpdate(...SHOP, "orders", { lockDuration: "PT45S" });
    expect(await queues.createOrUpdate(...SHOP, "orders", { ...orders, maxDeliveryCount: 3 })).toMatchObject({
      lockDuration: "PT45S",
      maxDeliveryCount: 3,
      createdAt: orders.createdAt,
    });
    const more = Array.from({ length: 120 }, (_, index) => `q${100 + index}`);
    for (const name of more) await queues.createOrUpdate(...SHOP, name, {});
    expect(await namesOf(queues.listByNamespace(...SHOP))).toEqual(["orders", ...more]);

    const large = [...SHOP, "events", "large"] as const;
    await topics.createOrUpdate(...SHOP, "events", { requiresDuplicateDetection: true });
    await subscriptions.createOrUpdate(...large, { forwardTo: "orders" });
    await rules.createOrUpdate(...large, "amount", { sqlFilter: { sqlExpression: "amount > 100" } });
    const correlationFilter = { label: "paint", properties: { colour: "red" } };
    await rules.createOrUpdate(...large, "red", { filterType: "CorrelationFilter", correlationFilter });
    expect(await rules.get(...large, "red")).toMatchObject({ correlationFilter });
    expect(await namesOf(rules.listBySubscriptions(...large))).toEqual(["amount", "red"]);
    expect(await namesOf(subscriptions.listByTopic(...SHOP, "events"))).toEqual(["large"]);
    expect(await topics.get(...SHOP, "events")).toMatchObject({ subscriptionCount: 1 });

    const app = [...SHOP, "orders", "app"] as const;
    await queues.createOrUpdateAuthorizationRule(...app, { rights: ["Listen", "Send"] });
    const before = await queues.listKeys(...app);
    const after = await queues.regenerateKeys(...app, { keyType: "PrimaryKey" });
    expect(after.secondaryKey).toBe(before.secondaryKey);
    expect(await user.roundTrip(after.primaryConnectionString!, "orders")).toBe("hello");
    const stale = new ServiceBusAdministrationClient(before.primaryConnectionString!, { tlsOptions: { ca } });
    await expect(stale.getQueue("orders")).rejects.toThrow("invalid signature");
    const key = Buffer.alloc(32, 7).toString("base64");
    const root = await namespaces.regenerateKeys(...SHOP, "RootManageSharedAccessKey", {
      keyType: "SecondaryKey",
      key,
    });
    expect(root.secondaryKey).toBe(key);
    expect(await user.roundTrip(root.secondaryConnectionString!, "q100")).toBe("hello");

    await expect(queues.get(...SHOP, "missing")).rejects.toMatchObject({ statusCode: 404, code: "EntityNotFound" });
    await expect(clientWith("Manage@default").queues.listKeys(...app)).rejects.toMatchObject({
      statusCode: 403,
      code: "AuthorizationFailed",
    });

    await queues.deleteAuthorizationRule(...app);
    expect(await namesOf(queues.listAuthorizationRules(...SHOP, "orders"))).toEqual([]);
    await rules.delete(...large, "red");
    await subscriptions.delete(...large);
    await topics.delete(...SHOP, "events");
    expect(await namesOf(topics.listByNamespace(...SHOP))).toEqual([]);
    await namespaces.beginDeleteAndWait(...SHOP, AT_ONCE);
    expect(await namesOf(namespaces.list())).toEqual(["default"]);
  });

  test("a client with a token reaches the namespace at the endpoint that it is given", async () => {
    const { ca, clientWith, credentialWith } = await start(mode);
    const { namespaces, queues } = clientWith("Manage@*");
    const created = await namespaces.beginCreateOrUpdateAndWait(...SHOP, { location: "northeurope" }, AT_ONCE);
    // Not every resolver knows that names under localhost are this machine.
    const agent = new https.Agent({ ca, family: 4, lookup: (_, __, found) => found(null, "127.0.0.1", 4) });
    const { host } = new URL(created.serviceBusEndpoint!);
    await new ServiceBusAdministrationClient(host, credentialWith("Manage@shop"), { agent }).createQueue("orders");
    expect(await namesOf(queues.listByNamespace(...SHOP))).toEqual(["orders"]);
  });

  test("@azure/arm-relay makes a hybrid connection, whose keys carry a message", async () => {
    const { options, credentialWith } = await start(mode);
    const { namespaces, hybridConnections } = new RelayAPI(credentialWith("Manage@*"), SUBSCRIPTION_ID, options);
    const office = ["main", "office"] as const;
    const printer = [...office, "printer"] as const;
    await namespaces.beginCreateOrUpdateAndWait(...office, { location: "northeurope", tags: { a: "b" } }, AT_ONCE);
    await hybridConnections.createOrUpdate(...printer, { requiresClientAuthorization: true, userMetadata: "hall" });
    await hybridConnections.createOrUpdateAuthorizationRule(...printer, "send", { rights: ["Send"] });
    const accessBy = (action: string, connectionString = "") => {
      const { baseUrl, credential } = parseConnectionString(connectionString);
      const { keyName, key } = credential as { keyName: string; key: string };
      const address = `${baseUrl.replace(/^https/, "wss")}/$hc/printer?sb-hc-action=${action}`;
      return [address, hyco.createRelayToken(address, keyName, key)];
    };

    const listening = await namespaces.listKeys(...office, "RootManageSharedAccessKey");
    const [server, token] = accessBy("listen", listening.primaryConnectionString);
    const listener = hyco.createRelayedServer({ server, token }, (socket) =>
      socket.on("message", (text) => socket.send(text)),
    );
    onTestFinished(() => listener.close());
    await once(listener, "listening");
    const sending = await hybridConnections.regenerateKeys(...printer, "send", { keyType: "PrimaryKey" });
    const sender = hyco.relayedConnect(...accessBy("connect", sending.primaryConnectionString));
    await once(sender, "open");
    sender.send("ready");
    expect((await once(sender, "message"))[0]).toBe("ready");
    expect(await hybridConnections.get(...printer)).toMatchObject({ listenerCount: 1, userMetadata: "hall" });
    sender.close();
    await once(sender, "close");

    await hybridConnections.createOrUpdate(...office, "spare", {});
    await hybridConnections.delete(...office, "spare");
    expect(await namesOf(hybridConnections.listByNamespace(...office))).toEqual(["printer"]);
    expect(await namesOf(namespaces.listByResourceGroup("main"))).toEqual(["office"]);
  });
});

test("Azure.ResourceManager.ServiceBus manages a namespace and all that it holds", async () => {
  const { user, options, tokenWith } = await start("development");
  Object.assign(user.env, DOTNET_ENV, {
    SSL_CERT_FILE: join(user.home, "busway-ca.pem"),
    ADMIN_TOKEN: await tokenWith("Manage"),
    OUTSIDER_TOKEN: await tokenWith("Manage@default"),
  });
  const program = dotnetCommand("interop/dotnet/ResourceManager/ResourceManager.csproj");
  expect((await user.run([...program, options.endpoint])).stdout.match(/^passed: /gm)).toHaveLength(6);
});
