/** What View and limited roles are shown. That they are refused all else is in the walk of access.test.ts. */

import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { OperationsClient, targetOf } from "../../src/api/client.ts";
import { CONTRACTS, type Contract } from "../../src/api/contracts.ts";
import { type Operation, ROUTES } from "../../src/api/route-table.ts";
import { isRole } from "../../src/auth/roles.ts";
import { issuerOf } from "../../src/cli/issuer-flags.ts";
import { finish } from "../gateway/operations/api.ts";
import { ROOT_KEY, ROOT_KEY_NAME, type SecuredServer, sign, startSecuredServer } from "../support/secured-server.ts";
import { runBusway } from "../support/server.ts";
import { launchIssuer } from "./issuer.ts";
import { withoutBrake } from "./without-brake.ts";

withoutBrake();

let server: SecuredServer;
let issuer: Awaited<ReturnType<typeof launchIssuer>>;
let viewKey: string;
let consumer: ServiceBusClient;
const secrets = [ROOT_KEY];
const ENTITIES = {
  "billing-eu": "queue",
  "billing-news": "topic",
  payroll: "queue",
  "payroll-news": "topic",
  "payroll-web": "relay",
} as const;

const url = (path = "") => `http://127.0.0.1:${server.port}${path}`;
const apiWith = (token: string) => new OperationsClient({ baseUrl: url(), token: () => token });
const roleToken = async (...roles: string[]) => `Bearer ${await issuer.token({ roles })}`;
const stringFor = (keyName: string, key: string) =>
  `Endpoint=sb://127.0.0.1:${server.port};SharedAccessKeyName=${keyName};SharedAccessKey=${key};UseDevelopmentEmulator=true`;
const read = async (path: string, authorization: string) =>
  (await fetch(url(path), { headers: { authorization } })).text();

beforeAll(async () => {
  issuer = await launchIssuer();
  server = await startSecuredServer({ issuer: { url: issuer.url } });
  const root = apiWith(sign());
  for (const [path, kind] of Object.entries(ENTITIES)) {
    await root.call("createEntity", { path }, { kind, settings: kind === "relay" ? {} : { historyMs: 3_600_000 } });
    if (kind === "topic")
      await root.call("createEntity", { path: `${path}/Subscriptions/all` }, { kind: "subscription" });
    if (kind !== "relay") await root.call("send", { path }, { messages: [{ body: "one", messageId: "sample" }] });
    const { primaryKey, secondaryKey } = (await root.call("putKey", { name: "own", path }, { rights: ["Send"] }))
      .secrets!;
    secrets.push(primaryKey, secondaryKey);
  }
  viewKey = (await root.call("putKey", { name: "support" }, { rights: ["View"] })).secrets!.primaryKey;
  secrets.push(viewKey);
  consumer = new ServiceBusClient(stringFor(ROOT_KEY_NAME, ROOT_KEY));
  for (const path of ["billing-eu", "payroll"]) await consumer.createSender(path).sendMessages({ body: "two" });
});
afterAll(async () => {
  await consumer.close();
  await server.stop();
  issuer.stop();
});

const LISTS = ["Queues", "Topics", "HybridConnections"].map((list) => `/$Resources/${list}?api-version=2024-05`);

/** The answer of each route that can be asked with no body, but for those that never end. */
async function answersTo(token: string, paths: Array<string | undefined>) {
  const samples = { name: "own", id: "sample", sequenceNumber: "1", sessionId: "sample" };
  const answers: Record<string, string> = {};
  for (const name of Object.keys(ROUTES) as Operation[]) {
    const { parameters } = CONTRACTS[name] as Contract;
    if (ROUTES[name].method !== "GET" || ROUTES[name].needs === "nothing" || name === "tail") continue;
    for (const path of paths) {
      if (path === undefined && ROUTES[name].path.includes("{path}")) continue;
      const known = Object.entries({ ...samples, path }).filter(([key]) => key in (parameters?.shape ?? {}));
      const target = targetOf(name, Object.fromEntries(known));
      answers[target] = await read(target, token);
    }
  }
  for (const target of [...LISTS, ...paths.map((path) => `/${path ?? "$namespaceinfo"}?api-version=2024-05`)]) {
    answers[target] = await read(target, token);
  }
  return answers;
}

const holding = (answers: Record<string, string>, texts: string[]) =>
  Object.keys(answers).filter((target) => texts.some((text) => answers[target].includes(text)));

describe("View", () => {
  test("is shown no secret by any route, where Manage is", async () => {
    const paths = [undefined, ...Object.keys(ENTITIES)];
    const withKeys = "/$api/config?keys=include";
    expect(holding(await answersTo(await roleToken("Manage"), paths), secrets)).toEqual(
      expect.arrayContaining([...LISTS, "/$api/keys", "/payroll?api-version=2024-05"]),
    );
    expect(await read(withKeys, sign())).toContain(secrets[1]);
    for (const token of [sign({ keyName: "support", key: viewKey }), await roleToken("View")]) {
      const answers = await answersTo(token, paths);
      expect(holding(answers, [...secrets, "SharedAccessKey="])).toEqual([]);
      expect(answers["/payroll-web?api-version=2024-05"]).toContain("<HybridConnectionDescription");
      expect(answers["/$api/config"]).toContain("billing-eu");
      expect(await read(withKeys, token)).toContain("'Manage' claim(s) are required");
    }
  });

  test("lists, counts and peeks through the SDK, and cannot receive", async () => {
    const admin = new ServiceBusAdministrationClient(stringFor("support", viewKey));
    const { value: queues } = await admin.listQueues().byPage().next();
    expect(queues.map(({ name }: { name: string }) => name)).toEqual(["billing-eu", "payroll"]);
    expect(await admin.getQueueRuntimeProperties("payroll")).toMatchObject({ activeMessageCount: 2 });
    const client = new ServiceBusClient(stringFor("support", viewKey), { retryOptions: { maxRetries: 0 } });
    onTestFinished(() => client.close());
    expect(await client.createReceiver("payroll").peekMessages(5)).toHaveLength(2);
    await expect(client.createReceiver("payroll").receiveMessages(1)).rejects.toMatchObject({
      code: "UnauthorizedAccess",
    });
  });

  test("can tail, but no longer than its token lasts", async () => {
    const events = apiWith(await roleToken("View:billing-*")).stream("tail", { path: "billing-eu", last: 0 });
    expect((await events.next()).value).toMatchObject({ type: "progress" });
    const wallTime = vi.spyOn(server.runtime, "wallTimeMs").mockReturnValue(Date.now() + 2 * 3_600_000);
    onTestFinished(() => wallTime.mockRestore());
    await expect(finish(events)).rejects.toThrow(/ExpiredToken/);
  });

  test("is made, and used, on the command line", async () => {
    const as = (keyName: string, key: string) => ({ env: { BUSWAY_CONNECTION_STRING: stringFor(keyName, key) } });
    const made = await runBusway(["key", "create", "desk", "--rights", "View"], as(ROOT_KEY_NAME, ROOT_KEY));
    const key = /SharedAccessKey=([^;\s]+)/.exec(made.stdout)![1];
    expect((await runBusway(["queue", "list"], as("desk", key))).stdout).toContain("billing-eu");
    expect((await runBusway(["key", "show", "desk"], as("desk", key))).stderr).toContain("'Manage' claim(s)");
  });

  test("is left out of descriptions, which Azure's SDKs could not read, and outlasts their updates", async () => {
    const root = apiWith(sign());
    const path = "described";
    await root.call("createEntity", { path }, { kind: "queue" });
    onTestFinished(async () => void (await root.call("deleteEntity", { path })));
    await root.call("putKey", { name: "looks", path }, { rights: ["View"] });
    await root.call("putKey", { name: "both", path }, { rights: ["Send", "View"] });
    const before = await root.call("listKeys", { path });
    expect(await read(`/${path}?api-version=2024-05`, sign())).not.toContain("View");

    const admin = new ServiceBusAdministrationClient(stringFor(ROOT_KEY_NAME, ROOT_KEY));
    const { value: listed } = await admin.listQueues().byPage().next();
    const queue = listed.find(({ name }: { name: string }) => name === path);
    expect(queue.authorizationRules).toMatchObject([{ keyName: "both", accessRights: ["Send"] }]);
    await admin.updateQueue({ ...queue, maxDeliveryCount: 3 });
    expect((await root.call("listKeys", { path })).items).toEqual(expect.arrayContaining([...before.items]));
    await admin.updateQueue({ ...queue, authorizationRules: [] });
    expect((await root.call("listKeys", { path })).items.map(({ name }) => name)).toEqual(["looks"]);
  });
});

describe("a limited role", () => {
  test("hears of no other entity from any route, where an unlimited one does", async () => {
    const paths = [undefined, "billing-eu", "billing-news"];
    expect(holding(await answersTo(await roleToken("View"), paths), ["payroll"])).toEqual(
      expect.arrayContaining([...LISTS, "/$api/entities", "/$api/config", "/$api/flow", "/$api/trace?id=sample"]),
    );
    for (const role of ["View:Billing-*", "Manage:billing-*"]) {
      const answers = await answersTo(await roleToken(role), paths);
      expect(holding(answers, ["payroll"])).toEqual([]);
      expect(holding(answers, ["billing-eu"])).toEqual(
        expect.arrayContaining([LISTS[0], "/$api/entities", "/$api/config", "/$api/flow", "/$api/trace?id=sample"]),
      );
    }
  });

  test("has pages and totals of its own entities alone", async () => {
    const token = await roleToken("View:payroll");
    expect(await apiWith(token).call("listEntities", { top: 1 })).toMatchObject({
      items: [{ name: "payroll" }],
      total: 1,
    });
    const page = await read(`${LISTS[0]}&$top=1`, token);
    expect([page.includes(">payroll</title>"), page.includes('rel="next"')]).toEqual([true, false]);
  });

  test("sees the keys of just those entities that it may manage", async () => {
    const page = await read(LISTS[0], await roleToken("View", "Manage:billing-eu"));
    expect(secrets.filter((secret) => page.includes(secret))).toEqual(secrets.slice(1, 3));
  });

  test("cannot forward to what it does not cover", async () => {
    const api = apiWith(await roleToken("Manage:billing-*"));
    const update = api.call("updateEntity", { path: "billing-eu" }, { settings: { forwardTo: "payroll" } });
    await expect(update).rejects.toMatchObject({ status: 401 });
  });

  test("is no role if its limit could mean something else", () => {
    const good = ["View:a", "Send:a/b@shop", "Listen:t/Subscriptions/s", "Manage:team/*", "Azure Relay Sender:web-*"];
    const bad = [
      "View:",
      "View:*",
      "View:a*b",
      "View:/a",
      "View:a/",
      "View:a?b",
      "View@shop:a",
      "View:a/$DeadLetterQueue",
      "View:t/Subscriptions/*",
    ];
    expect([...good, ...bad].filter(isRole)).toEqual(good);
  });
});

test("the console's sign-in flags are refused where they could do nothing", () => {
  const oidcIssuer = "https://issuer.example";
  expect(() => issuerOf({ oidcClientId: "console" })).toThrow(/need --oidc-issuer/);
  expect(() => issuerOf({ oidcIssuer, oidcScope: "openid" })).toThrow(/needs --oidc-client-id/);
  expect(() => issuerOf({ oidcIssuer, oidcClientId: "console", oidcScope: "profile" })).toThrow(/include openid/);
});

test("the console's page may call the issuer's endpoints, and nothing that the issuer could slip in", async () => {
  const policyWith = async (configuration: object) => {
    const other = await launchIssuer(configuration);
    onTestFinished(other.stop);
    const own = await startSecuredServer({ issuer: { url: other.url, consoleClient: { id: "c", scope: "openid" } } });
    onTestFinished(() => own.stop());
    const policy = (await fetch(`http://127.0.0.1:${own.port}/`)).headers.get("content-security-policy")!;
    return policy.split("connect-src ")[1].replace(new URL(other.url).origin, "ISSUER");
  };
  const endpoints = { token_endpoint: "https://tokens.test/token", revocation_endpoint: "https://a;script-src/" };
  expect(await policyWith(endpoints)).toBe("'self' ISSUER https://tokens.test");
  expect((await fetch(url("/"))).headers.get("content-security-policy")).toMatch(/connect-src 'self'$/);
});
