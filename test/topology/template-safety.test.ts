import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { runOnThread } from "../../src/topology/thread/client.ts";
import { useServer } from "../support/server.ts";
import { emptyNamespace, fileWith } from "./importing.ts";

const server = useServer();
const BUS = "Microsoft.ServiceBus/namespaces";

const templateOf = (resources: object[], rest = {}) => Buffer.from(JSON.stringify({ resources, ...rest }, null, 1));
const queue = (name: string, rest = {}) => ({ type: `${BUS}/queues`, name: `shop/${name}`, ...rest });
const moduleOf = (properties: object, rest = {}) => ({
  type: "Microsoft.Resources/deployments",
  name: "more",
  properties,
  ...rest,
});
const LINK = moduleOf({ templateLink: { id: "spec" } });

test.each([
  ["a linked template", LINK, "that 'more' links to was not read"],
  ["a link in a module", moduleOf({ template: { resources: [LINK] } }), "links to was not read"],
  ["a link that may be deployed", moduleOf({ template: { resources: [LINK] } }, { condition: "[what()]" }), "links to"],
  ["an existing queue", queue("kept", { existing: true }), "relies on 'kept' and does not deploy it"],
  ["an existing queue of unknown name", queue("", { existing: true, name: "[what()]" }), "a name that is not known"],
  ["a subscription of another's topic", { type: `${BUS}/topics/subscriptions`, name: "shop/t/s" }, "relies on 't'"],
])("a template with %s is imported, but not pruned to", async (_, resource, reason) => {
  const { api, entities } = await emptyNamespace(server);
  await api.call("createEntity", { path: "kept" }, { kind: "queue" });
  const [file, before] = [templateOf([queue("orders"), resource]), await entities()];
  await expect(api.call("checkConfig", { prune: true }, file)).rejects.toThrow(reason);
  await expect(api.call("importConfig", { prune: true }, file)).rejects.toThrow(reason);
  expect(await entities()).toEqual(before);
  await api.call("importConfig", {}, file);
  expect((await entities()).Queues).toMatchObject([{ Name: "kept" }, { Name: "orders" }]);
});

test("what cannot hide an entity of the namespace does not stand in a prune's way", async () => {
  const { api } = await emptyNamespace(server);
  await api.call("createEntity", { path: "old" }, { kind: "queue" });
  const file = templateOf([
    moduleOf({ template: { resources: [queue("orders", { existing: true })] } }),
    queue("orders"),
    queue("", { existing: true, name: "elsewhere/q" }),
    { ...LINK, name: "off", condition: false },
    { type: "Microsoft.Sql/servers", name: "sql" },
  ]);
  expect(await api.call("importConfig", { prune: true }, file)).toMatchObject({ created: 1, deleted: 1 });
});

test("templates that are linked by a relative path are read, each with its own parameters", async () => {
  const { busway, entities } = await emptyNamespace(server);
  const linkTo = (relativePath: string, parameters = {}) => moduleOf({ templateLink: { relativePath }, parameters });
  const main = fileWith("main.json", templateOf([linkTo("parts/a.json", { name: { value: "first" } })]));
  const write = (name: string, content: Buffer) => writeFileSync(join(dirname(main), "parts", name), content);
  mkdirSync(join(dirname(main), "parts"));
  const named = queue("", { name: "[concat('shop/', parameters('name'))]" });
  write("a.json", templateOf([named, linkTo("b.json")], { parameters: { name: { type: "string" } } }));
  const importing = () => busway("import", "--entities", main, "--prune", "--yes");
  expect(await importing()).toMatchObject({ code: 1, stderr: expect.stringContaining("b.json") });
  write("b.json", templateOf([linkTo("b.json")]));
  expect(await importing()).toMatchObject({ code: 1, stderr: expect.stringContaining("in a ring") });
  write("b.json", templateOf([queue("second")]));
  expect(await importing()).toMatchObject({ code: 0, stderr: "" });
  expect((await entities()).Queues).toMatchObject([{ Name: "first" }, { Name: "second" }]);
});

test("a plan does not say that whoever has a template can use its keys", async () => {
  const { api, busway } = await emptyNamespace(server);
  await api.call("createEntity", { path: "old" }, { kind: "queue" });
  const asked = async (file: Buffer | string) =>
    (await busway("import", "--entities", fileWith("keys.json", file), "--prune")).stderr;
  const key = { type: `${BUS}/authorizationRules`, name: "shop/app", properties: { rights: ["Send"] } };
  expect(await asked(templateOf([key]))).toContain("installs 1 key, and holds no secrets");
  const AuthorizationRules = [
    { KeyName: "app", PrimaryKey: Buffer.alloc(32, "k1").toString("base64"), Rights: ["Send"] },
  ];
  const config = JSON.stringify({ UserConfig: { Namespaces: [{ Name: "shop", AuthorizationRules }] } });
  expect(await asked(config)).toContain("installs 1 key, which anyone who has it can use");
});

test("the event loop turns while a template is evaluated, and a refusal leaves the thread usable", async () => {
  const count = "[length(map(range(0, 9999), lambda('a', length(range(0, 9999)))))]";
  const endless = templateOf([queue("q", { properties: { maxDeliveryCount: count } })]);
  let hasTurned = false;
  const refused = runOnThread("read", ["big.json", endless]).catch((error) => [error.kind, error.message, hasTurned]);
  const next = runOnThread("read", ["small.json", templateOf([queue("q")])]);
  setImmediate(() => {
    hasTurned = true;
  });
  expect(await Promise.all([refused, next])).toMatchObject([
    ["badArgument", expect.stringContaining("steps to evaluate"), true],
    { config: { namespaces: [{ queues: [{ name: "q" }] }] } },
  ]);
});
