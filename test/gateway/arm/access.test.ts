import { describe, expect, onTestFinished, test } from "vitest";
import { OperationsClient } from "../../../src/api/client.ts";
import { MESSAGING_ROUTES } from "../../../src/gateway/arm/messaging-routes.ts";
import { ARM_ROUTES } from "../../../src/gateway/arm/routes.ts";
import { httpStatus } from "../../auth/clients.ts";
import { inSeconds, launchIssuer } from "../../auth/issuer.ts";
import { withoutBrake } from "../../auth/without-brake.ts";
import { ROOT_KEY, ROOT_KEY_NAME, sign, startSecuredServer } from "../../support/secured-server.ts";
import { armClient, bus, developmentToken, SHOP, SUBSCRIPTION, startWithShop } from "./client.ts";

withoutBrake();

const PLACE = { location: "northeurope" };
const UNIT_ROOT = `${bus("default")}/authorizationRules/${ROOT_KEY_NAME}`;

function filled(path: string, namespace = "shop") {
  const names: Record<string, string> = { subscription: SUBSCRIPTION.split("/")[2]!, group: "main", namespace };
  return path.replace(/\{(\w+)\}/g, (_, name) => names[name] ?? "a");
}

async function startProduction() {
  const issuer = await launchIssuer();
  onTestFinished(issuer.stop);
  const server = await startSecuredServer({ issuer: { url: issuer.url } });
  onTestFinished(() => server.stop());
  const as = async (...roles: string[]) => armClient(server.port, await issuer.token({ roles }));
  const admin = await as("Manage@*");
  for (const name of ["shop", "bank"]) await admin.succeed("PUT", bus(name), PLACE);
  return { issuer, server, as, admin };
}

describe("every route", () => {
  test("needs a good bearer token that has a role", async () => {
    const { issuer, server, as } = await startProduction();
    const using = (token: string | null) => armClient(server.port, token);
    const callers = [
      [using(null), "401 AuthenticationFailed"],
      [using(await developmentToken("Manage")), "401 InvalidAuthenticationToken"],
      [using(await issuer.token({ roles: ["Manage@*"], aud: "another" })), "401 InvalidAuthenticationToken"],
      [using(await issuer.token({ roles: ["Manage@*"], exp: inSeconds(-1) })), "401 ExpiredAuthenticationToken"],
      [await as("Unrelated"), "403 AuthorizationFailed"],
    ] as const;
    for (const { method, path } of ARM_ROUTES) {
      for (const [caller, refusal] of callers) {
        const expected = method === "HEAD" ? refusal.slice(0, 3) : refusal;
        expect(await caller.outcome(method, filled(path)), `${method} ${path}`).toBe(expected);
      }
    }
    expect((await using(null).send("GET", SHOP)).headers.get("www-authenticate")).toMatch(/^Bearer /);
  });

  test("of a namespace refuses other namespaces' owners, senders and receivers, be it there or not", async () => {
    const { as } = await startProduction();
    const outsider = await as("Manage@bank", "Manage", "Send@*", "Listen@*");
    const routes = MESSAGING_ROUTES.filter(({ path }) => path.includes("{namespace}"));
    expect(routes.length).toBeGreaterThan(60);
    for (const { method, path } of routes) {
      for (const namespace of ["shop", "missing"]) {
        expect(await outsider.outcome(method, filled(path, namespace)), path).toBe("403 AuthorizationFailed");
      }
    }
  });

  test("that changes something or shows a key needs Manage, and its refusal is audited", async () => {
    const { as, server } = await startProduction();
    const viewer = await as("View@*");
    const routes = MESSAGING_ROUTES.filter(({ method, path }) => method !== "GET" && path.includes("{namespace}"));
    for (const { method, path } of routes) {
      expect(await viewer.outcome(method, filled(path)), path).toBe("403 AuthorizationFailed");
    }
    expect(routes.filter(({ action }) => action === undefined)).toEqual([]);
    const refused = server.logged.filter((line) => /^audit .*"front":"arm".*"outcome":"refused"/.test(line));
    const actions = refused.map((line) => /"action":"(\w+)"/.exec(line)![1]);
    expect(new Set([...actions, "createNamespace"])).toEqual(new Set(routes.map(({ action }) => action)));
    expect(await viewer.outcome("GET", `${SHOP}/queues`)).toBe("200");
  });
});

test("a namespace's owner manages all that is in it, and neither sees nor reaches the unit", async () => {
  const { as } = await startProduction();
  const owner = await as("Azure Service Bus Data Owner@shop", "Manage@new");
  await owner.succeed("PUT", SHOP, { ...PLACE, tags: { team: "a" } });
  await owner.put(`${SHOP}/queues/orders`);
  await owner.succeed("POST", `${SHOP}/authorizationRules/${ROOT_KEY_NAME}/listKeys`);
  const provider = `${SUBSCRIPTION}/providers/Microsoft.ServiceBus`;
  expect(await owner.names(`${provider}/namespaces`)).toEqual(["shop"]);
  expect([
    await owner.outcome("PUT", bus("new"), PLACE),
    await owner.outcome("DELETE", SHOP),
    await owner.outcome("POST", `${provider}/checkNameAvailability`, { name: "bank" }),
  ]).toEqual(Array(3).fill("403 AuthorizationFailed"));
});

test("another namespace's owner cannot fill a trail with refusals", async () => {
  const { as, server } = await startProduction();
  const outsider = await as("Manage@bank");
  for (let index = 0; index < 50; index++) await outsider.send("DELETE", `${SHOP}/queues/q${index}`);
  const recorded = server.logged.filter((line) => line.includes('"action":"deleteEntity"'));
  expect(recorded[0]).toContain('"caller":"jwt:app"');
  expect(recorded.length).toBeLessThan(25);
});

test("a role for every namespace also holds on the other fronts, and gives nothing of the unit there", async () => {
  const { issuer, server } = await startProduction();
  const authorization = `Bearer ${await issuer.token({ roles: ["Manage@*"] })}`;
  const statusOf = (path: string) => httpStatus(server.port, "GET", path, { authorization, host: "shop.localhost" });
  expect([await statusOf("/$api/keys"), await statusOf("/$api/namespaces")]).toEqual([200, 401]);
});

test("a role with no suffix never holds everywhere, even if the issuer's namespace is given as a star", async () => {
  const issuer = await launchIssuer();
  onTestFinished(issuer.stop);
  const server = await startSecuredServer({ issuer: { url: issuer.url, namespace: "*" } });
  onTestFinished(() => server.stop());
  const token = await issuer.token({ roles: ["Manage"] });
  for (const path of [bus("default"), SHOP])
    expect(await armClient(server.port, token).outcome("PUT", path, PLACE)).toBe("403 AuthorizationFailed");
});

test("no role reaches the unit's root key, by any name, and disableLocalAuth does not shut it out", async () => {
  const { as, admin, server } = await startProduction();
  await server.catalog.namespaces.update("default", { aliases: ["first"] });
  for (const caller of [admin, await as("Manage")]) {
    for (const path of [UNIT_ROOT, UNIT_ROOT.replace("default", "first").toLowerCase()]) {
      expect([
        await caller.outcome("POST", `${path}/listKeys`),
        await caller.outcome("POST", `${path}/regenerateKeys`, { keyType: "PrimaryKey" }),
        await caller.outcome("PUT", path, { properties: { rights: ["Send"] } }),
        await caller.outcome("DELETE", path),
      ]).toEqual(Array(4).fill("403 AuthorizationFailed"));
      expect(JSON.stringify(await caller.put(path, { rights: ["Manage"] }))).not.toContain(ROOT_KEY);
    }
  }
  await admin.succeed("PATCH", bus("default"), { properties: { disableLocalAuth: true } });
  const root = new OperationsClient({
    baseUrl: `http://127.0.0.1:${server.port}`,
    token: () => sign(),
  });
  expect((await root.call("listNamespaces")).items).toHaveLength(3);
});

test("a development server with no root key gives the well-known one, though not to a namespace's owner", async () => {
  const { arm, as } = await startWithShop({ rootKey: undefined });
  expect((await arm.succeed("POST", `${UNIT_ROOT}/listKeys`)).primaryKey).toBe("SAS_KEY_VALUE");
  expect(await (await as("Manage@default")).outcome("POST", `${UNIT_ROOT}/listKeys`)).toBe("403 AuthorizationFailed");
});

test("a limited role lists, changes and forwards to only what it covers", async () => {
  const { arm, as } = await startWithShop();
  await arm.put(`${SHOP}/queues/b`);
  await arm.put(`${SHOP}/topics/events`);
  const team = await as("Manage:team/*@shop", "Manage:events/Subscriptions/team@shop");
  await team.put(`${SHOP}/queues/team~a`);
  await team.put(`${SHOP}/topics/events/subscriptions/team`, { forwardTo: "team~a" });
  await team.put(`${SHOP}/topics/events/subscriptions/team/rules/all`);
  expect(await team.names(`${SHOP}/queues?$top=1`)).toEqual(["team~a"]);
  expect([
    await team.outcome("GET", `${SHOP}/queues/b`),
    await team.outcome("PUT", `${SHOP}/queues/team~c`, { properties: { forwardTo: "b" } }),
    await team.outcome("PUT", `${SHOP}/queues/team~a`, { properties: { forwardDeadLetteredMessagesTo: "b" } }),
    await team.outcome("PUT", `${SHOP}/topics/events/subscriptions/other`, {}),
    await team.outcome("DELETE", `${SHOP}/topics/events`),
    await team.outcome("GET", `${SHOP}/authorizationRules`),
    await team.outcome("PATCH", SHOP, {}),
  ]).toEqual(Array(7).fill("403 AuthorizationFailed"));
});

test("a protection that Busway does not enforce is refused, except in development mode", async () => {
  const [{ admin }, { arm, server }] = [await startProduction(), await startWithShop()];
  const network = `${SHOP}/networkRuleSets/default`;
  for (const [path, properties] of [
    [SHOP, { publicNetworkAccess: "Disabled" }],
    [SHOP, { minimumTlsVersion: "1.3" }],
    [SHOP, { encryption: { keyVaultProperties: [{ keyName: "a" }] } }],
    [network, { defaultAction: "Deny" }],
    [network, { ipRules: [{ ipMask: "192.0.2.0/24", action: "Allow" }] }],
  ] as const) {
    await expect(admin.succeed("PUT", path, { ...PLACE, properties })).rejects.toThrow(/400.*does not enforce/);
    await arm.succeed("PUT", path, { ...PLACE, properties });
    expect((await arm.get(path)).properties).toMatchObject(properties);
  }
  expect(server.logged.filter((line) => line.includes("does not enforce"))).toHaveLength(5);
  await admin.put(network, { defaultAction: "Allow", ipRules: [] });
});

test("changes and looks at keys are in the namespace's audit trail, with no secret", async () => {
  const { arm, server } = await startWithShop();
  const key = `${SHOP}/queues/orders/authorizationRules/app`;
  await arm.put(`${SHOP}/queues/orders`);
  await arm.put(key, { rights: ["Send"] });
  const { primaryKey } = await arm.succeed("POST", `${key}/regenerateKeys`, { keyType: "PrimaryKey" });
  await arm.succeed("POST", `${key}/listKeys`);
  await arm.succeed("PATCH", SHOP, { tags: { team: "a" } });
  await arm.succeed("DELETE", `${SHOP}/queues/orders`);
  const api = new OperationsClient({ baseUrl: `http://127.0.0.1:${server.port}`, namespace: "shop" });
  const { items } = await api.call("listAudit", {});
  expect(items.map(({ action, target }) => `${action} ${target ?? ""}`.trim()).reverse()).toEqual([
    ...["createNamespace", "putKey", "createEntity orders", "putKey orders", "rotateKey orders", "listKeys orders"],
    ...["updateNamespace", "deleteEntity orders"],
  ]);
  for (const record of items) expect(record).toMatchObject({ front: "arm", actor: "jwt:ann", outcome: "done" });
  expect(items[1]!.details).toEqual({ tags: '{} → {"team":"a"}' });
  expect(JSON.stringify([items, server.logged])).not.toContain(primaryKey);
});
