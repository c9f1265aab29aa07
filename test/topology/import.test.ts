import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { apiFor } from "../gateway/operations/api.ts";
import { range } from "../support/bus.ts";
import { runBusway, temporaryDirectory, useServer } from "../support/server.ts";
import { fileOf, keyOf, ruleOf } from "./config-parts.ts";

const server = useServer();

async function setUp(existing: object = {}) {
  const root = apiFor(server.connectionString);
  const { name, connectionString } = await root.call("createThrowawayNamespace", {});
  const api = apiFor(connectionString);
  await api.call("importConfig", {}, fileOf(existing));
  return {
    api,
    limitTo: (maxEntities: number) => root.call("updateNamespace", { name }, { maxEntities }),
    everything: async () => [await api.call("exportConfig", { keys: "include" }), await api.call("listKeys", {})],
    busway: (...args: string[]) => runBusway(args, { env: { BUSWAY_CONNECTION_STRING: connectionString } }),
  };
}

describe("a file is refused before anything is changed, if it has", () => {
  const twelveKeys = range(12).map((index) => keyOf(`key-${index}`));
  const existing = {
    AuthorizationRules: twelveKeys.slice(1),
    Queues: [{ Name: "plain" }, { Name: "keyed", Properties: { AuthorizationRules: twelveKeys } }],
    Topics: [{ Name: "old", Subscriptions: [{ Name: "all" }] }],
    Relays: [{ Name: "web" }],
  };
  const fresh = { Name: "events", Subscriptions: [{ Name: "audit" }] };
  const subscribed = (Name: string, ...Subscriptions: object[]) => ({ Topics: [fresh, { Name, Subscriptions }] });

  test.each<[string, object, RegExp]>([
    [
      "a fixed setting changed",
      { Queues: [{ Name: "plain", Properties: { RequiresSession: true } }] },
      /RequiresSession/,
    ],
    [
      "a subscription's too",
      subscribed("old", { Name: "all", Properties: { RequiresSession: true } }),
      /RequiresSession/,
    ],
    ["a name of another kind", { Queues: [{ Name: "old" }] }, /'old' is a topic, not a queue/],
    [
      "a relay to forward to",
      { Queues: [{ Name: "new", Properties: { ForwardTo: "web" } }] },
      /ForwardTo cannot be 'web'/,
    ],
    ["too many entities", { Queues: range(6).map((index) => ({ Name: `q${index}` })) }, /quota of 10 entities.* to 11/],
    [
      "too many subscriptions",
      subscribed("old", ...range(2000).map((index) => ({ Name: `s${index}` }))),
      /quota of 2000 subscriptions.*s1999/,
    ],
    [
      "too many filters",
      subscribed("big", ...range(3).map((at) => ({ Name: `s${at}`, Rules: range(700).map((n) => ruleOf(`r${n}`)) }))),
      /quota of 2000 SQL filters.*s2/,
    ],
    [
      "a key too many for an entity",
      { Queues: [{ Name: "keyed", Properties: { AuthorizationRules: [keyOf("more")] } }] },
      /13 authorization rules/,
    ],
    ["a key too many for the namespace", { AuthorizationRules: [keyOf("more")] }, /13 authorization rules/],
  ])("%s", async (_, fault, words) => {
    const { api, limitTo, everything } = await setUp(existing);
    await limitTo(10);
    const before = await everything();
    for (const operation of ["checkConfig", "importConfig"] as const) {
      const refusal = await api.call(operation, {}, fileOf({ Topics: [fresh], ...fault })).catch((error) => error);
      expect(refusal).toMatchObject({ status: 400, message: expect.stringMatching(/^The file, line \d+: /) });
      expect(refusal.message).toMatch(words);
    }
    expect(await everything()).toEqual(before);
  });
});

test("a backlog that a file forwards to a new topic waits for that topic's subscriptions", async () => {
  const { api } = await setUp({
    Queues: [{ Name: "inbox" }],
    Topics: [{ Name: "old", Subscriptions: [{ Name: "s" }] }],
  });
  for (const path of ["inbox", "old"]) await api.call("send", { path }, { messages: [{ body: path }] });
  const Properties = { ForwardTo: "last" };
  const file = fileOf({
    Queues: [{ Name: "inbox", Properties }],
    Topics: [
      {
        Name: "old",
        Subscriptions: [
          { Name: "s", Properties },
          { Name: "new", Properties },
        ],
      },
      { Name: "last", Subscriptions: range(60).map((index) => ({ Name: `s${index}` })) },
    ],
  });
  expect(await api.call("importConfig", {}, file)).toMatchObject({ created: 62, updated: 2, unchanged: 1 });
  const counts = async () => (await api.call("getEntity", { path: "last" })).counts.active;
  await expect.poll(counts).toBe(120);
  expect((await api.call("listForwarders", { path: "last" })).total).toBe(3);
  expect(await api.call("importConfig", {}, file)).toMatchObject({ created: 0, updated: 0, unchanged: 65 });
});

test("an import that is stopped leaves no topic without its subscriptions", async () => {
  const { api } = await setUp();
  const Topics = range(2000).map((index) => ({ Name: `t${index}`, Subscriptions: [{ Name: "a" }, { Name: "b" }] }));
  const stopping = new AbortController();
  await expect(
    api.watch(() => stopping.abort(), "importConfig", {}, fileOf({ Topics }), stopping.signal),
  ).rejects.toThrow();
  const subscriptionCounts = async () =>
    new Set((await api.call("listEntities", { top: 1000 })).items.map((topic) => topic.subscriptionCount));
  await expect.poll(subscriptionCounts).toEqual(new Set([2]));
  expect((await api.call("listEntities", {})).total).toBeLessThan(2000);
});

test("keys are named by the check and the result, without their secrets", async () => {
  const [kept, widened] = [keyOf("kept"), keyOf("widened")];
  const queueWith = (Name: string, ...AuthorizationRules: object[]) => ({ Name, Properties: { AuthorizationRules } });
  const { api, everything, busway } = await setUp({ Queues: [queueWith("old", kept, widened)] });
  const backdoor = keyOf("backdoor", ["Manage"]);
  const file = fileOf({
    AuthorizationRules: [backdoor],
    Queues: [queueWith("old", kept, { ...widened, Rights: ["Listen", "Send"] }), queueWith("new", keyOf("own"))],
  });
  const keys = [
    { entity: null, name: "backdoor", rights: ["Listen", "Manage", "Send"], outcome: "created" },
    { entity: "old", name: "widened", rights: ["Listen", "Send"], outcome: "updated" },
    { entity: "new", name: "own", rights: ["Send"], outcome: "created" },
  ];
  const before = await everything();
  const { changes: _changes, revision: _revision, holdsSecrets, ...checked } = await api.call("checkConfig", {}, file);
  expect(holdsSecrets).toBe(true);
  expect(checked).toEqual({ created: 1, updated: 1, unchanged: 0, keys, warnings: [] });
  const path = join(temporaryDirectory(), "Config.json");
  writeFileSync(path, file);
  expect((await busway("import", "--entities", path, "--dry-run")).stdout).toContain("Would install 3 keys");
  expect(await everything()).toEqual(before);

  const { stdout } = await busway("import", "--entities", path);
  expect(stdout).toMatch(/^Created 1, updated 1, left 0 as they were.\nInstalled 3 keys:/);
  expect(stdout).toMatch(/backdoor +the whole namespace +Listen, Manage, Send +yes/);
  expect(stdout).not.toContain(backdoor.PrimaryKey);
  expect(await api.call("importConfig", {}, file)).toMatchObject({ unchanged: 2, keys: [] });
});

test("a deleted queue that a file makes again, among new ones, does not get its retired secret back", async () => {
  const Queues = ["a", "b"].map((Name) => ({ Name, Properties: { AuthorizationRules: [keyOf("k")] } }));
  const { api } = await setUp({ Queues: Queues.slice(0, 1) });
  await api.call("rotateKey", { path: "a", name: "k" }, { secret: "both" });
  await api.call("deleteEntity", { path: "a" });
  expect(await api.call("importConfig", {}, fileOf({ Queues }))).toMatchObject({
    created: 2,
    keys: [{ entity: "b" }],
    warnings: [expect.stringContaining("is stale")],
  });
  expect((await api.call("listKeys", { path: "a" })).items).toEqual([]);
});

test("an export restores a $Default that was narrowed or deleted, and tells of other rules that stay", async () => {
  const Subscriptions = ["narrowed", "replaced", "untouched"].map((Name) => ({ Name }));
  const { api } = await setUp({ Topics: [{ Name: "t", Subscriptions }] });
  const exported = Buffer.from(await api.call("exportConfig", {}));
  const [narrowed, replaced] = ["t/Subscriptions/narrowed", "t/Subscriptions/replaced"];
  const rule = { filter: { kind: "sql", expression: "region = 'eu'" } } as const;
  await api.call("putRule", { path: narrowed, name: "$Default" }, rule);
  await api.call("putRule", { path: replaced, name: "eu" }, rule);
  await api.call("deleteRule", { path: replaced, name: "$Default" });

  const saysNothingOfRules = fileOf({ Topics: [{ Name: "t", Subscriptions }] });
  expect(await api.call("importConfig", {}, saysNothingOfRules)).toMatchObject({ updated: 0, warnings: [] });
  expect(await api.call("importConfig", {}, exported)).toMatchObject({
    updated: 2,
    unchanged: 2,
    warnings: [expect.stringMatching(/are kept.*'eu'.*replaced/)],
  });
  await api.call("send", { path: "t" }, { messages: [{ body: "for all" }] });
  expect((await api.call("getEntity", { path: "t" })).counts.active).toBe(3);
});

test("deleting a forwarding target says what forwards to it", async () => {
  const { api, busway } = await setUp({
    Queues: [{ Name: "Archive" }, { Name: "orders", Properties: { ForwardDeadLetteredMessagesTo: "archive" } }],
    Topics: [{ Name: "t", Subscriptions: [{ Name: "s", Properties: { ForwardTo: "archive" } }, { Name: "other" }] }],
  });
  expect(await api.call("listForwarders", { path: "archive" })).toEqual({
    items: [
      { path: "orders", forwards: ["deadLetters"] },
      { path: "t/Subscriptions/s", forwards: ["messages"] },
    ],
    total: 2,
  });
  expect((await busway("queue", "delete", "archive")).stderr).toMatch(
    /'orders' and 't\/Subscriptions\/s' forward here.*dead-lettered.* Delete the queue 'Archive', which holds no messages/,
  );

  const { secrets } = await api.call("putKey", { path: "archive", name: "own" }, { rights: ["Manage"] });
  const seenByItsOwnKey = await runBusway(["queue", "delete", "archive"], {
    env: { BUSWAY_CONNECTION_STRING: secrets!.primaryConnectionString },
  });
  expect(seenByItsOwnKey.stderr).toMatch(/^error: 2 other entities forward here/);
});
