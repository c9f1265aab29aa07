/** What is particular to this API. The walk of every route with each kind of wrong token is in test/auth. */

import { request } from "node:http";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { OperationsClient, targetOf } from "../../../src/api/client.ts";
import { CONTRACTS, type Contract } from "../../../src/api/contracts.ts";
import { isForDevelopment, type Operation, ROUTES } from "../../../src/api/route-table.ts";
import { withoutBrake } from "../../auth/without-brake.ts";
import { ROOT_KEY, ROOT_KEY_NAME, type SecuredServer, sign, startSecuredServer } from "../../support/secured-server.ts";
import { finish } from "./api.ts";

withoutBrake();

const RIGHTS = ["Send", "Listen", "Manage"] as const;
const GUARDED = (Object.keys(ROUTES) as Operation[]).filter((name) => ROUTES[name].needs !== "nothing");
const SAMPLES = {
  path: "orders",
  name: "sample",
  id: "sample",
  sequenceNumber: "1",
  sessionId: "sample",
  store: "sample",
  container: "0",
};

let server: SecuredServer;
const secrets = [ROOT_KEY];
const tokens: Record<string, string> = {};
const apiWith = (token: string) =>
  new OperationsClient({ baseUrl: `http://127.0.0.1:${server.port}`, token: () => token });

/** Not `fetch`, which will not send another Host. */
function ask(port: number, method: string, path: string, headers: Record<string, string>) {
  return new Promise<number>((resolve, reject) => {
    const asked = request({ host: "127.0.0.1", port, method, path, headers }, (response) =>
      resolve(response.resume().statusCode!),
    );
    asked.on("error", reject).end(method === "GET" || method === "DELETE" ? undefined : "not JSON");
  });
}

function statusOf(name: Operation, headers: Record<string, string>, { port = server.port, more = {} } = {}) {
  const { parameters } = CONTRACTS[name] as Contract;
  const known = Object.entries(SAMPLES).filter(([parameter]) => parameter in (parameters?.shape ?? {}));
  return ask(port, ROUTES[name].method, targetOf(name, { ...Object.fromEntries(known), ...more }), headers);
}

async function keyToken(name: string, rights: readonly (typeof RIGHTS)[number][], path?: string) {
  const { primaryKey } = (await apiWith(sign()).call("putKey", { name, path }, { rights })).secrets!;
  secrets.push(primaryKey);
  return sign({ keyName: name, key: primaryKey });
}

beforeAll(async () => {
  server = await startSecuredServer();
  const root = apiWith(sign());
  for (const path of ["orders", "other"]) await root.call("createEntity", { path }, { kind: "queue" });
  for (const right of RIGHTS) tokens[right] = await keyToken(right, [right]);
  tokens.ofOrders = await keyToken("of-orders", ["Manage"], "orders");
  const key = /Key=([^;]*)/.exec((await root.call("createNamespace", { name: "next-door" }, {})).connectionString)![1];
  secrets.push(key);
  tokens.nextDoor = sign({ keyName: `${ROOT_KEY_NAME}@next-door`, key });
});
afterAll(() => server.stop());

describe("every route refuses", () => {
  test.each<[string, () => string]>([
    ["the well-known key outside development mode", () => sign({ key: "SAS_KEY_VALUE" })],
    ["a token for an entity's dead letters alone", () => sign({ path: "orders/$DeadLetterQueue" })],
    ["a token for metrics alone", () => sign({ path: "$metrics" })],
  ])("%s", async (_, tokenOf) => {
    for (const name of GUARDED) expect(await statusOf(name, { authorization: tokenOf() }), name).toBe(401);
  });

  test("another namespace's token, which finds nothing of this one", async () => {
    const headers = { authorization: tokens.nextDoor };
    for (const name of GUARDED)
      expect(await statusOf(name, headers, { more: { namespace: "default" } }), name).toBe(401);
    await expect(apiWith(tokens.nextDoor).call("browse", { path: "orders" })).rejects.toMatchObject({ status: 404 });
  });

  test("to change anything for a key that may only send or listen", () => {
    const needing = (right: string) =>
      GUARDED.filter((name) => ROUTES[name].needs === right)
        .sort()
        .join(" ");
    expect(needing("Send")).toBe("importMessages send");
    expect(needing("Listen")).toBe("receive settle");
  });
});

test("a right does not stretch to the unit's root key, a forwarding target, or the entity above a dead-letter queue", async () => {
  const unauthorized = { status: 401 };
  const manager = apiWith(tokens.Manage);
  const name = ROOT_KEY_NAME.toLowerCase();
  expect((await manager.call("listKeys", {})).items).toContainEqual(
    expect.objectContaining({ name: ROOT_KEY_NAME, secrets: null }),
  );
  await expect(manager.call("rotateKey", { name }, { secret: "both" })).rejects.toMatchObject(unauthorized);
  await expect(manager.call("putKey", { name }, { rights: RIGHTS, primaryKey: "mine" })).rejects.toMatchObject(
    unauthorized,
  );
  const AuthorizationRules = [{ KeyName: name, PrimaryKey: "mine", Rights: RIGHTS }];
  const config = JSON.stringify({ UserConfig: { Namespaces: [{ Name: "any", AuthorizationRules }] } });
  await expect(manager.call("importConfig", {}, Buffer.from(config))).rejects.toThrow(/root key|RootManage/i);

  const owner = apiWith(tokens.ofOrders);
  await owner.call("updateEntity", { path: "orders" }, { settings: { maxDeliveryCount: 2 } });
  await expect(
    owner.call("updateEntity", { path: "orders" }, { settings: { forwardTo: "other" } }),
  ).rejects.toMatchObject(unauthorized);
  await expect(owner.call("listKeys", {})).rejects.toMatchObject(unauthorized);
  expect(await statusOf("listEntities", { authorization: tokens.ofOrders }, { more: { path: "orders" } })).toBe(401);

  const path = "orders/$DeadLetterQueue";
  const ofDeadLetters = apiWith(sign({ path }));
  await ofDeadLetters.call("browse", { path });
  await expect(finish(ofDeadLetters.stream("resubmit", { path }, {}))).rejects.toMatchObject(unauthorized);
  await expect(ofDeadLetters.call("listKeys", { path })).rejects.toMatchObject({ status: 400 });
});

test("development mode's routes refuse even the root key outside it", async () => {
  for (const name of GUARDED.filter((each) => isForDevelopment(ROUTES[each]))) {
    expect(await statusOf(name, { authorization: sign() }), name).toBe(400);
  }
  expect((await apiWith(sign()).call("listNamespaces", {})).items).toHaveLength(2);
  expect(await apiWith("").call("getServer", {})).toMatchObject({ open: false });
});

test("metrics need the root key's signature, which may be for them alone", async () => {
  const scrape = (authorization = "") => ask(server.port, "GET", "/metrics", { authorization });
  for (const token of ["", tokens.Manage, tokens.nextDoor, sign({ path: "orders" })])
    expect(await scrape(token)).toBe(401);
  expect(await scrape(`Bearer ${sign({ path: "$metrics" })}`)).toBe(200);
});

test("development mode needs no token, except from another site or under a rebound host name", async () => {
  const open = await startSecuredServer({ development: "on", rootKey: undefined });
  try {
    expect(await statusOf("listEntities", {}, open)).toBe(200);
    expect(await statusOf("listEntities", { authorization: sign() }, open)).toBe(401);
    for (const foreign of [{ origin: "https://evil.example" }, { host: "evil.example" }, { origin: "null" }]) {
      for (const name of GUARDED) expect(await statusOf(name, foreign, open), name).toBe(401);
      expect(await statusOf("listEntities", { ...foreign, authorization: sign({ key: "SAS_KEY_VALUE" }) }, open)).toBe(
        401,
      );
      expect(await ask(open.port, "GET", "/metrics", foreign)).toBe(401);
    }
  } finally {
    await open.stop();
  }
});

test("the log says why a request was refused, and holds no key or token", async () => {
  await statusOf("purge", { authorization: tokens.Listen });
  expect(server.logged.at(-1)).toMatch(/refused.*orders\/purge.*'Manage' claim/);
  for (const secret of [...secrets, "sig="]) expect(server.logged.join("\n")).not.toContain(secret);
});
