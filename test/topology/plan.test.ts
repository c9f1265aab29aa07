import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { apiFor, finish } from "../gateway/operations/api.ts";
import { range } from "../support/bus.ts";
import { runBusway, temporaryDirectory, useServer } from "../support/server.ts";
import { fileOf, keyOf, ruleOf } from "./config-parts.ts";

const server = useServer();

async function setUp(existing: object = {}) {
  const { name, connectionString } = await apiFor(server.connectionString).call("createThrowawayNamespace", {});
  const api = apiFor(connectionString);
  await api.call("importConfig", {}, fileOf(existing));
  const send = (path: string, count: number, more = {}) =>
    api.call("send", { path }, { messages: range(count).map((index) => ({ body: `${index}`, ...more })) });
  const importing = (namespace: object, ...flags: string[]) => {
    const path = join(temporaryDirectory(), "Config.json");
    writeFileSync(path, fileOf(namespace));
    return runBusway(["import", "--entities", path, ...flags], { env: { BUSWAY_CONNECTION_STRING: connectionString } });
  };
  const topology = async () => ({
    ...JSON.parse(await api.call("exportConfig", {})).UserConfig.Namespaces[0],
    Name: "",
  });
  const keyNames = async (path?: string) => (await api.call("listKeys", { path })).items.map((key) => key.name);
  return { name, connectionString, api, send, importing, topology, keyNames };
}

const WEB = keyOf("web");
const STORED = {
  AuthorizationRules: [WEB, keyOf("former")],
  Queues: [
    { Name: "orders", Properties: { MaxDeliveryCount: 3, ForwardDeadLetteredMessagesTo: "old" } },
    { Name: "same" },
    { Name: "old" },
  ],
  Topics: [
    {
      Name: "events",
      Subscriptions: [
        { Name: "all" },
        { Name: "large", Rules: [ruleOf("over", "n > 9"), ruleOf("stray", "n = 0")] },
        { Name: "unused" },
      ],
    },
    { Name: "retired", Subscriptions: [{ Name: "a" }, { Name: "b" }] },
  ],
  Relays: [{ Name: "tunnel" }],
};
const WANTED = {
  AuthorizationRules: [{ ...WEB, Rights: ["Send", "Listen"] }],
  Queues: [
    { Name: "ORDERS", Properties: { LockDuration: "PT30S", DefaultMessageTimeToLive: "P1D" } },
    { Name: "same" },
    { Name: "new", Properties: { RequiresSession: true } },
  ],
  Topics: [
    {
      Name: "events",
      Subscriptions: [
        { Name: "all", Rules: [{ Name: "eu", Properties: { CorrelationFilter: { Label: "eu" } } }] },
        { Name: "large", Rules: [ruleOf("over", "n > 99")] },
      ],
    },
  ],
};

/** 2 dead letters, 1 schedule and 3 messages in "old", 1 in "unused", and 2 in each subscription of "retired". */
async function withMessages() {
  const namespace = await setUp(STORED);
  const { api, send } = namespace;
  await send("old", 2);
  await finish(api.stream("deadLetter", { path: "old" }, {}));
  await Promise.all([send("old", 3), send("old", 1, { scheduledAtMs: Date.now() + 1e12 })]);
  await Promise.all([send("events", 1), send("retired", 2), send("same", 4)]);
  return namespace;
}

test("a dry run prints each difference setting by setting, changes nothing, and exits 2", async () => {
  const { api, importing, topology } = await withMessages();
  const before = [await topology(), await api.call("listKeys", {})];
  const { code, stdout } = await importing(WANTED, "--dry-run");
  expect(stdout.replace(/Would install 1 key:\n.*\n.*\n/, "")).toBe(`\
change     key web of the namespace
             Rights: Send -> Listen, Send
change     queue ORDERS
             LockDuration: PT1M -> PT30S
             MaxDeliveryCount: 3 -> 10
             DefaultMessageTimeToLive: never -> P1D
             ForwardDeadLetteredMessagesTo: old -> (none)
create     queue new
             RequiresSession: true
create     rule eu of events/Subscriptions/all
             CorrelationFilter: {"Label":"eu"}
delete     rule $Default of events/Subscriptions/all
change     rule over of events/Subscriptions/large
             SqlFilter: n > 9 -> n > 99
left over  rule stray of events/Subscriptions/large
left over  subscription events/Subscriptions/unused
             1 message
left over  queue old
             6 messages
left over  topic retired
             4 messages
left over  subscription retired/Subscriptions/a
left over  subscription retired/Subscriptions/b
left over  relay tunnel
left over  key former of the namespace
Would create 1, update 3, leave 2 as they were.
The file lacks 1 rule, 3 subscriptions, 1 queue, 1 topic, 1 relay and 1 key, with 11 messages. Only --prune deletes what is left over.
`);
  expect(code).toBe(2);
  const pruning = await importing(WANTED, "--dry-run", "--prune", "--json");
  expect([pruning.code, JSON.parse(pruning.stdout).deleted]).toEqual([2, 8]);
  expect([await topology(), await api.call("listKeys", {})]).toEqual(before);
});

test("it exits 0 only when nothing differs, 2 for a leftover alone, and 1 for a bad file", async () => {
  const { api, importing, topology } = await setUp(STORED);
  for (const file of [STORED, await topology()]) {
    expect(await importing(file, "--dry-run")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Nothing differs."),
    });
  }
  await api.call("createEntity", { path: "by-hand" }, { kind: "queue" });
  expect((await importing(STORED, "--dry-run")).code).toBe(2);
  expect((await importing({ Queues: [{ Name: "events" }] }, "--dry-run")).code).toBe(1);
});

test("a plan shows no secret, and users' text stays on its line", async () => {
  const { importing } = await setUp({ AuthorizationRules: [WEB] });
  const rotated = keyOf("web");
  const Queues = [{ Name: "q", Properties: { UserMetadata: "a\ndelete \u001b[2J", AuthorizationRules: [WEB] } }];
  const { stdout } = await importing({ AuthorizationRules: [rotated], Queues }, "--dry-run");
  expect(stdout).toContain("Secrets: those stored -> the file's\n");
  expect(stdout).toContain("UserMetadata: a\\ndelete \\u001b[2J\n");
  for (const { PrimaryKey } of [WEB, rotated]) expect(stdout).not.toContain(PrimaryKey);
});

test("a prune says how many messages would go, needs a yes, and leaves what a fresh import would make", async () => {
  const { api, importing, topology, keyNames } = await withMessages();
  const loss = "This deletes 2 rules, 3 subscriptions, 1 queue, 1 topic, 1 relay and 1 key, with 11 messages.";
  const before = await topology();
  const refused = await importing(WANTED, "--prune");
  expect(refused.stderr).toContain(loss);
  expect([refused.code, await topology()]).toEqual([1, before]);

  const pruned = await importing(WANTED, "--prune", "--yes");
  expect(pruned.stderr).toContain(loss);
  expect(pruned.stdout).toMatch(/^Created 1, updated 3, deleted 8, left 2 as they were\./);
  const spelt = { ...WANTED, Queues: [{ ...WANTED.Queues[0], Name: "orders" }, ...WANTED.Queues.slice(1)] };
  expect(await topology()).toEqual(await (await setUp(spelt)).topology());
  expect(await keyNames()).toEqual(["RootManageSharedAccessKey", "web"]);
  expect((await api.call("browse", { path: "same" })).items).toHaveLength(4);
  expect((await importing(WANTED, "--prune", "--dry-run")).code).toBe(0);
  expect((await importing(WANTED, "--prune")).code).toBe(0);

  const { items } = await api.call("listAudit", { action: "deleteEntity" });
  expect(items.map(({ target }) => target).sort()).toEqual(["events/Subscriptions/unused", "old", "retired", "tunnel"]);
});

test("a misspelt list rules out a prune, which would delete what it holds", async () => {
  const { importing, topology } = await setUp({ Queues: [{ Name: "orders" }] });
  const { code, stderr } = await importing({ Topics: [], Quueus: [{ Name: "orders" }] }, "--prune", "--yes");
  expect(stderr).toMatch(/meant to stay, since what "Quueus" holds was not read/);
  expect([code, (await topology()).Queues]).toMatchObject([1, [{ Name: "orders" }]]);
  const harmless = await importing({ Topics: [], Owner: "billing" }, "--prune");
  expect(harmless.stderr).toMatch(/^warning: .*Owner.*\ndelete +queue orders\n/);
});

test("an import that does not prune deletes nothing", async () => {
  const { api, importing } = await withMessages();
  expect((await importing(WANTED)).code).toBe(0);
  const { changes } = await api.call("checkConfig", {}, fileOf(WANTED));
  expect(changes.map(({ action }) => action)).toEqual(Array(8).fill("leftOver"));
});

test("a subscription that the file gives no rules is pruned back to taking every message", async () => {
  const { api } = await setUp({
    Topics: [{ Name: "t", Subscriptions: [{ Name: "s", Rules: [ruleOf("r", "n = 1")] }] }],
  });
  const file = fileOf({ Topics: [{ Name: "t", Subscriptions: [{ Name: "s" }] }] });
  expect((await api.call("checkConfig", {}, file)).changes).toMatchObject([{ action: "leftOver", name: "r" }]);
  expect((await api.call("checkConfig", { prune: true }, file)).changes).toMatchObject([
    { action: "create", name: "$Default" },
    { action: "delete", name: "r" },
  ]);
  expect(await api.call("importConfig", { prune: true }, file)).toMatchObject({ updated: 1, deleted: 1 });
  const { items } = await api.call("listRules", { path: "t/Subscriptions/s" });
  expect(items).toMatchObject([{ name: "$Default", filter: { kind: "true" } }]);
});

test("keys are pruned only where the file gives keys, and the one that the import runs under goes last", async () => {
  const [kept, admin] = [keyOf("kept"), keyOf("admin", ["Manage"])];
  const queue = (Name: string, ...AuthorizationRules: object[]) => ({ Name, Properties: { AuthorizationRules } });
  const { name, connectionString, keyNames } = await setUp({
    AuthorizationRules: [admin],
    Queues: [queue("listed", kept, keyOf("dropped")), queue("silent", keyOf("own")), queue("old")],
  });
  const asAdmin = connectionString
    .replace(/KeyName=[^;]*/, `KeyName=admin@${name}`)
    .replace(/SharedAccessKey=[^;]*/, `SharedAccessKey=${admin.PrimaryKey}`);
  const file = fileOf({ AuthorizationRules: [WEB], Queues: [queue("listed", kept), { Name: "silent" }] });
  expect(await apiFor(asAdmin).call("importConfig", { prune: true }, file)).toMatchObject({ updated: 1, deleted: 3 });
  expect([await keyNames(), await keyNames("listed"), await keyNames("silent")]).toEqual([
    ["RootManageSharedAccessKey", "web"],
    ["kept"],
    ["own"],
  ]);
});

test("a prune is refused if it would delete a forwarding target, or something made since its plan", async () => {
  const { api, topology } = await setUp({ Queues: [{ Name: "target" }] });
  const forwarding = fileOf({ Queues: [{ Name: "source", Properties: { ForwardTo: "target" } }] });
  await expect(api.call("importConfig", { prune: true }, forwarding)).rejects.toThrow(
    /line \d+: ForwardTo cannot be 'target'.*pruning deletes the others/,
  );

  const file = fileOf({ Queues: [{ Name: "new" }] });
  const { revision } = await api.call("checkConfig", { prune: true }, file);
  await api.call("deleteEntity", { path: "target" });
  await api.call("createEntity", { path: "target" }, { kind: "queue" });
  await expect(api.call("importConfig", { prune: true, ifRevision: revision }, file)).rejects.toMatchObject({
    status: 412,
  });
  expect((await topology()).Queues).toMatchObject([{ Name: "target" }]);
});

test("a prune of more than a page of entities reaches them all, and reports its progress", async () => {
  const { api } = await setUp({ Relays: range(1100).map((index) => ({ Name: `r${index}` })) });
  const totals = new Set<number>();
  const file = fileOf({ Relays: [{ Name: "r7" }] });
  const outcome = await api.watch(({ total }) => totals.add(total), "importConfig", { prune: true }, file);
  expect([outcome.deleted, ...totals]).toEqual([1099, 1100]);
  expect((await api.call("listEntities", {})).items).toMatchObject([{ name: "r7" }]);
});
