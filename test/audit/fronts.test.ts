import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { int, timestamp } from "../../src/amqp/codec/values.ts";
import { targetOf } from "../../src/api/client.ts";
import { CONTRACTS, type Contract } from "../../src/api/contracts.ts";
import { type Operation, ROUTES } from "../../src/api/route-table.ts";
import { UNPROVED } from "../../src/audit/unproved-limit.ts";
import { readConfig } from "../../src/topology/config-file/read.ts";
import { withoutBrake } from "../auth/without-brake.ts";
import { Peer } from "../gateway/amqp/support/peer.ts";
import { finish } from "../gateway/operations/api.ts";
import { RelayClients } from "../relay/support/clients.ts";
import {
  atomEntry,
  ROOT_KEY,
  ROOT_KEY_NAME,
  type SecuredServer,
  sign,
  startSecuredServer,
} from "../support/secured-server.ts";
import { runBusway } from "../support/server.ts";
import { apiOn, lines, recordsOf, trailOf } from "./support.ts";

withoutBrake();

const ROOT = ROOT_KEY_NAME;
const BODY = "a-body-that-nobody-may-read";
const SECRET = Buffer.alloc(32, "secret").toString("base64");
const SAMPLES = {
  path: "walked",
  name: "sample",
  id: "sample",
  sequenceNumber: "1",
  sessionId: "sample",
  store: "sample",
  container: "0",
};
/** The routes that are no GET and yet change nothing. Any other must leave a record. */
const ONLY_LOOK = /^(test|search|count|check)/;
const NAMES = Object.keys(ROUTES) as Operation[];

let server: SecuredServer;
let root: ReturnType<typeof apiOn>;
const added = (work: () => Promise<unknown>) => recordsOf(root, work);
const connectionString = (keyName = ROOT, key = ROOT_KEY) =>
  `Endpoint=sb://127.0.0.1:${server.port};SharedAccessKeyName=${keyName};SharedAccessKey=${key};UseDevelopmentEmulator=true`;

function ask(name: Operation, authorization: string, more = {}) {
  const { parameters, body } = CONTRACTS[name] as Contract;
  const known = Object.entries({ ...SAMPLES, ...more }).filter(([parameter]) => parameter in (parameters?.shape ?? {}));
  const url = `http://127.0.0.1:${server.port}${targetOf(name, Object.fromEntries(known))}`;
  return fetch(url, { method: ROUTES[name].method, headers: { authorization }, body: body && "{}" });
}

function atom(method: string, path: string, body?: string, headers = {}) {
  const url = `http://127.0.0.1:${server.port}/${path}?api-version=2021-05`;
  return fetch(url, { method, body, headers: { authorization: sign(), ...headers } }).then((answer) => answer.text());
}

async function keyToken(name: string, rights: string[]) {
  await root.call("putKey", { name }, { rights, primaryKey: SECRET });
  return sign({ keyName: name, key: SECRET });
}

beforeAll(async () => {
  const file = JSON.stringify({ UserConfig: { Namespaces: [{ Name: "default", Queues: [{ Name: "from-file" }] }] } });
  server = await startSecuredServer({ development: "on", config: readConfig("file", Buffer.from(file), () => {}) });
  root = apiOn(server.port);
});
afterAll(() => server.stop());

test("the root key and the config file of a start are recorded", async () => {
  expect(lines(await trailOf(root))).toEqual([
    "server:root-key server putKey null done",
    "server:config server createEntity from-file done",
  ]);
});

test("every route that changes something leaves a record, whether it is allowed or refused", async () => {
  const viewer = await keyToken("viewer", ["View"]);
  const changing = NAMES.filter((name) => ROUTES[name].method !== "GET" && !ONLY_LOOK.test(name));
  expect(changing.length).toBeGreaterThan(25);
  for (const [actor, token] of [
    ["viewer", viewer],
    [ROOT, sign()],
  ]) {
    for (const name of changing) {
      await root.call("createEntity", { path: "walked" }, { kind: "queue" }).catch(() => {});
      let isDone = false;
      const records = await added(async () => {
        const answer = await ask(name, token);
        isDone = answer.ok && !(await answer.text()).includes('{"error"');
      });
      const action = isDone ? name.replace("Throwaway", "") : name;
      const outcome = isDone ? "done" : "refused";
      expect(records, `${name} by ${actor}`).toContainEqual(
        expect.objectContaining({ actor, address: "127.0.0.1", front: "api", action, outcome }),
      );
    }
  }
});

test("a route that only reads leaves a record if its answer has a secret, and an export always does", async () => {
  await root.call("createEntity", { path: "keyed" }, { kind: "queue" });
  await root.call("putKey", { path: "keyed", name: "own" }, { rights: ["Send"], primaryKey: SECRET });
  const showing = [];
  for (const name of NAMES.filter((each) => ROUTES[each].method === "GET" && !("events" in CONTRACTS[each]))) {
    let text = "";
    const records = await added(async () => {
      text = await (await ask(name, sign(), { path: "keyed", name: "default", keys: "include" })).text();
    });
    const showsSecret = text.includes(SECRET) || text.includes(ROOT_KEY);
    if (showsSecret) showing.push(name);
    expect(
      records.map(({ action }) => action),
      name,
    ).toEqual(showsSecret ? [name] : []);
  }
  expect(showing).toEqual(["getNamespace", "exportConfig", "listKeys"]);
  expect(await added(() => root.call("exportConfig", {}))).toMatchObject([{ details: { keys: "omit" } }]);

  expect(await added(() => root.call("listKeys", { path: "keyed" }))).toEqual([]);
  expect(await trailOf(root, { action: "listKeys", target: "keyed" })).toMatchObject([{ details: { times: 2 } }]);
});

test("records say what was changed and how many messages, outlive the entity, and hold no body or secret", async () => {
  const path = "Orders";
  const records = await added(async () => {
    await root.call("createEntity", { path }, { kind: "queue" });
    await root.call("updateEntity", { path }, { settings: { maxDeliveryCount: 3 } });
    await root.call("putKey", { path, name: "web" }, { rights: ["Send"], primaryKey: SECRET });
    await root.call("rotateKey", { path, name: "web" }, { secret: "secondary" });
    await root.call(
      "send",
      { path },
      {
        messages: [
          { body: BODY, messageId: "a" },
          { body: "other", messageId: "b" },
        ],
      },
    );
    await finish(root.stream("importMessages", { path }, Buffer.from(`{"body": ${BODY}}`))).catch(() => {});
    await finish(root.stream("exportMessages", { path }, {}));
    await finish(root.stream("purge", { path }, { text: BODY }));
    await root.call("deleteEntity", { path });
  });
  expect(records).toMatchObject([
    { action: "createEntity", namespace: "default", target: path, node: "embedded", details: { kind: "queue" } },
    { action: "updateEntity", details: { maxDeliveryCount: "10 → 3" } },
    { action: "putKey", details: { name: "web", rights: "Send" } },
    { action: "rotateKey", details: { name: "web", secret: "secondary" } },
    { action: "send", outcome: "done", details: { stored: 2, messageIds: "a, b" } },
    { action: "importMessages", outcome: "refused", details: { error: "badArgument" } },
    { action: "exportMessages", details: { matched: 2 } },
    { action: "purge", outcome: "done", details: { text: "(not kept)", changed: 1 } },
    { action: "deleteEntity" },
  ]);
  const logged = server.logged.filter((line) => line.startsWith("audit "));
  for (const record of records) expect(logged).toContain(`audit ${JSON.stringify({ audit: record })}`);
  for (const text of [BODY, SECRET, ROOT_KEY]) expect(JSON.stringify(await trailOf(root)) + logged).not.toContain(text);
});

test("the administration API's changes, refusals and showings of keys are recorded", async () => {
  const admin = new ServiceBusAdministrationClient(connectionString());
  const sender = await keyToken("sender", ["Send"]);
  const records = await added(async () => {
    await admin.createTopic("events");
    await admin.createSubscription("events", "Red");
    await admin.createRule("events", "Red", "red", { sqlExpression: "colour = 'red'" });
    await admin.updateSubscription({ ...(await admin.getSubscription("events", "Red")), maxDeliveryCount: 4 });
    await atom("PUT", "events", atomEntry("TopicDescription"));
    await atom("DELETE", "events", undefined, { authorization: sender });
    await admin.getTopic("events");
    await admin.getQueue("keyed");
    await atom("GET", "$Resources/Queues");
  });
  expect(lines(records)).toEqual([
    `${ROOT} atom createEntity events done`,
    `${ROOT} atom createEntity events/Subscriptions/Red done`,
    `${ROOT} atom putRule events/Subscriptions/Red done`,
    `${ROOT} atom putRule events/Subscriptions/Red done`,
    `${ROOT} atom updateEntity events/Subscriptions/Red done`,
    `${ROOT} atom createEntity events refused`,
    "sender atom deleteEntity events refused",
    `${ROOT} atom listKeys keyed done`,
    `${ROOT} atom listKeys null done`,
  ]);
  expect(records[3].details).toEqual({ name: "red", filter: "colour = 'red'" });
  expect(records[4].details).toEqual({ kind: "subscription", maxDeliveryCount: "10 → 4" });
});

test("rules and batch deletes over AMQP are recorded", async () => {
  await root.call("createEntity", { path: "news" }, { kind: "topic" });
  await root.call("createEntity", { path: "news/Subscriptions/all" }, { kind: "subscription" });
  await root.call("send", { path: "news" }, { messages: [{ body: BODY }] });
  await keyToken("listener", ["Listen"]);
  await keyToken("writer", ["Send"]);
  const [client, weak] = ["listener", "writer"].map(
    (name) => new ServiceBusClient(connectionString(name, SECRET), { retryOptions: { maxRetries: 0 } }),
  );
  onTestFinished(async () => void (await Promise.all([client.close(), weak.close()])));
  const rules = client.createRuleManager("news", "all");
  const records = await added(async () => {
    const node = await (await Peer.connect(server.port)).management("news/Subscriptions/all");
    await node.call("batch-delete-messages", { "message-count": int(5), "enqueued-time-utc": timestamp(4e12) });
    await rules.createRule("big", { sqlExpression: "size > 9" });
    await rules.deleteRule("big");
    await expect(rules.deleteRule("big")).rejects.toThrow();
    await expect(weak.createRuleManager("news", "all").deleteRule("$Default")).rejects.toThrow();
  });
  expect(lines(records)).toEqual([
    `${ROOT} amqp purge news/Subscriptions/all done`,
    "listener amqp putRule news/Subscriptions/all done",
    "listener amqp deleteRule news/Subscriptions/all done",
    "listener amqp deleteRule news/Subscriptions/all refused",
    "writer amqp deleteRule news/Subscriptions/all refused",
  ]);
  expect(records[0].details).toEqual({ changed: 1 });
});

test("a relay that listening makes, and an idle entity that deletes itself, are recorded", async () => {
  (await new RelayClients(server.port, Date.now, ROOT_KEY).listen("dynamic")).socket.close();
  await expect
    .poll(async () => lines(await trailOf(root, { target: "dynamic" })))
    .toEqual([`${ROOT} relay createEntity dynamic done`, "server:dynamic-relay server deleteEntity dynamic done"]);

  await root.call("createEntity", { path: "idle" }, { kind: "queue", settings: { autoDeleteOnIdleMs: 300_000 } });
  const deletions = () =>
    server.clock.advance(400_000).then(() => trailOf(root, { target: "idle", action: "deleteEntity" }));
  await expect.poll(async () => lines(await deletions())).toEqual(["server:auto-delete server deleteEntity idle done"]);
});

test("a manager sees only its namespace, and nothing of an earlier one of that name", async () => {
  const create = async () => {
    const key = /Key=([^;]*)/.exec((await root.call("createNamespace", { name: "shop" }, {})).connectionString)![1];
    return apiOn(server.port, sign({ keyName: `${ROOT}@shop`, key }));
  };
  const targets = async (api) =>
    (await api.call("listAudit", { action: "createEntity" })).items.map(({ target }) => target);
  const first = await create();
  await first.call("createEntity", { path: "old" }, { kind: "queue" });
  expect(await targets(first)).toEqual(["old"]);
  expect(await targets(root)).not.toContain("old");
  await expect(first.call("listUnitAudit", {})).rejects.toMatchObject({ status: 401 });

  await root.call("deleteNamespace", { name: "shop" });
  expect(await targets(await create())).toEqual([]);
  expect((await trailOf(root, { inNamespace: "shop" })).map(({ action }) => action)).toEqual([
    ...["createNamespace", "putKey", "createEntity", "deleteNamespace", "createNamespace", "putKey"],
  ]);
});

test("refused sign-ins are recorded up to a bound, with a key's name only if there is such a key", async () => {
  const records = await added(async () => {
    await ask("listEntities", sign({ key: "wrong" }));
    await ask("purge", sign({ keyName: SECRET, key: "swapped" }));
    for (let count = 0; count < 30; count++) await ask("listEntities", sign({ key: "wrong" }));
  });
  await expect.poll(() => trailOf(root, { action: "signIn" })).toHaveLength(UNPROVED.perAddress - 1);
  expect(records.slice(0, 2)).toMatchObject([
    { actor: null, action: "signIn", address: "127.0.0.1", outcome: "refused", details: { claimedKey: ROOT } },
    { actor: null, action: "purge", target: "walked", outcome: "refused" },
  ]);
  expect(JSON.stringify(records)).not.toContain(SECRET);
});

test("busway audit lists and filters", async () => {
  await root.call("createEntity", { path: "listed" }, { kind: "queue" });
  await root.call("updateEntity", { path: "listed" }, { settings: { maxDeliveryCount: 2 } });
  const run = (...args: string[]) => runBusway(["audit", ...args, "--connection-string", connectionString()]);
  const { stdout, stderr } = await run("LISTED", "--since", "1h", "--limit", "1");
  expect(stdout).toMatch(
    /^TIME +WHO +FROM .*\n\S+ +Root\w+ +127.0.0.1 +api +updateEntity +listed +done +kind=queue maxDeliveryCount="10 → 2"\n$/,
  );
  expect(stderr).toContain("older ones");
  expect(JSON.parse((await run("listed", "--unit", "--action", "createentity", "--json")).stdout)).toHaveLength(1);
  expect(await run("listed", "--until", "1h")).toMatchObject({
    code: 0,
    stdout: "",
    stderr: "No audit records match.\n",
  });
  expect((await run("--since", "yesterday")).stderr).toContain("must be a duration such as 2h");
});

test("an entity's key cannot pass for the namespace's key of the same name", async () => {
  const path = "own-key";
  await root.call("createEntity", { path }, { kind: "queue", settings: {} });
  await root.call("putKey", { name: ROOT, path }, { rights: ["Manage"], primaryKey: SECRET });
  const impostor = apiOn(server.port, sign({ path, key: SECRET }));
  const records = await added(() => finish(impostor.stream("purge", { path }, {})));
  expect(lines(records)).toEqual([`own-key/${ROOT} api purge own-key done`]);
});
