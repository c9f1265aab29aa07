import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ServiceBusClient } from "@azure/service-bus";
import { describe, expect, test } from "vitest";
import { readTopology } from "../../src/topology/read.ts";
import { apiFor } from "../gateway/operations/api.ts";
import { runBusway, ServerProcess, startServer, useServer } from "../support/server.ts";
import { emptyNamespace, entitiesAt, fileWith, TEMPLATES } from "./importing.ts";

const server = useServer();
const SHOP = join(TEMPLATES, "shop.json");
const PARAMETERS = join(TEMPLATES, "shop.parameters.json");
const BUS = "Microsoft.ServiceBus/namespaces";

const templateOf = (resources: object[], rest = {}) => Buffer.from(JSON.stringify({ resources, ...rest }, null, 1));
const queue = (name: string, properties = {}) => ({ type: `${BUS}/queues`, name: `shop/${name}`, properties });

const shopQueue = (Name: string, MaxDeliveryCount: number) => ({
  Name,
  Properties: { LockDuration: "PT30S", MaxDeliveryCount },
});

describe("serve --config with an ARM template", () => {
  test("makes what it deploys, lists what it skips, and keeps a key's secrets over a restart", async () => {
    const running = await ServerProcess.start(["--config", SHOP, "--parameters", PARAMETERS]);
    expect(running.program.stderr).toContain("shop.json, line 54: Skipped Microsoft.Sql/servers 'shop-sql'");
    const before = await entitiesAt(running.connectionString, "include");
    expect(before.Queues).toEqual([shopQueue("eu/returns", 4), shopQueue("orders", 4)]);
    expect(before.Topics).toMatchObject([
      { Name: "events", Properties: { AuthorizationRules: [{ KeyName: "publisher", Rights: ["Send"] }] } },
    ]);

    const client = new ServiceBusClient(running.connectionString);
    try {
      const totals = [7, 700].map((total) => ({
        messageId: `${total}`,
        body: total,
        applicationProperties: { total },
      }));
      await client.createSender("events").sendMessages(totals);
      const [first] = await client.createReceiver("orders").receiveMessages(1);
      expect(first?.body).toBe(700);
    } finally {
      await client.close();
    }
    await running.restart();
    expect(await entitiesAt(running.connectionString, "include")).toEqual(before);
    expect(running.program.stderr).not.toContain("stale");
  });

  test("serves each of its namespaces, with one that has queues as the default", async () => {
    const relay = { type: "Microsoft.Relay/namespaces/hybridConnections", name: "doors/front" };
    const started = await startServer({ config: fileWith("two.json", templateOf([relay, queue("orders")])) });
    expect((await entitiesAt(started.connectionString)).Queues).toEqual([{ Name: "orders", Properties: {} }]);
    const { items } = await apiFor(started.connectionString).call("listNamespaces", {});
    expect(items.map(({ name }) => name)).toEqual(["default", "doors"]);
  });

  test("is taken by startBusway too", async () => {
    const started = await startServer({ config: SHOP, parameters: ["stage=dev"] });
    expect((await entitiesAt(started.connectionString)).Queues).toEqual([shopQueue("orders", 3)]);
  });
});

describe("import --entities with an ARM template", () => {
  test("takes parameters as az does, the later winning, and then finds nothing to change", async () => {
    const { busway, entities } = await emptyNamespace(server);
    const given = ["@shop.parameters.json", "DELIVERIES=9", 'queues=["a","b"]', '{"stage":{"value":"prod"}}'];
    const args = ["import", "--entities", "shop.json", ...given.flatMap((each) => ["--parameters", each])];
    expect(await busway(...args)).toMatchObject({ code: 0, stderr: expect.stringContaining("line 54: Skipped") });
    const { Queues, Topics } = await entities();
    expect(Queues).toEqual([shopQueue("a", 9), shopQueue("b", 9)]);
    expect(Topics.map(({ Name }) => Name)).toEqual(["debug", "events"]);
    expect(await busway(...args, "--dry-run", "--prune")).toMatchObject({ code: 0 });
  });

  test("changes a key's rights and leaves its secrets, even after they were replaced", async () => {
    const { api } = await emptyNamespace(server);
    const withRights = (...rights: string[]) =>
      templateOf([{ type: `${BUS}/authorizationRules`, name: "shop/app", properties: { rights } }]);
    const key = async () => (await api.call("listKeys", {})).items.find(({ name }) => name === "app");
    await api.call("importConfig", {}, withRights("Send"));
    await api.call("rotateKey", { name: "app" }, { secret: "primary" });
    const rotated = await key();
    expect((await api.call("importConfig", {}, withRights("Listen"))).warnings).toEqual([]);
    expect(await key()).toMatchObject({ rights: ["Listen"], secrets: rotated!.secrets });
  });

  test("leaves the settings of a topic and a subscription that it only adds to", async () => {
    const { api, entities } = await emptyNamespace(server);
    const owned = [
      { type: `${BUS}/topics`, name: "shop/events", properties: { requiresDuplicateDetection: true } },
      { type: `${BUS}/topics/subscriptions`, name: "shop/events/audit", properties: { maxDeliveryCount: 2 } },
    ];
    await api.call("importConfig", {}, templateOf(owned));
    const properties = { sqlFilter: { sqlExpression: "n = 1" } };
    const rule = { type: `${BUS}/topics/subscriptions/rules`, name: "shop/events/audit/one", properties };
    await api.call("importConfig", {}, templateOf([rule]));
    expect((await entities()).Topics).toMatchObject([
      {
        Properties: { RequiresDuplicateDetection: true },
        Subscriptions: [{ Properties: { MaxDeliveryCount: 2 }, Rules: [{ Name: "one" }] }],
      },
    ]);
  });

  test.each([
    [["shop.json"], "line 13: Microsoft.ServiceBus/namespaces '[variables('bus')]' needs [concat('shop-', parameters("],
    [["shop.json", "--parameters", "stgae=dev"], "'stgae', which is not one of its parameters"],
    [["shop.json", "--parameters", "none.json"], "Cannot read 'none.json'"],
    [["shop.parameters.json"], "give this with --parameters"],
    [["explorer.xml", "--parameters", "a=b"], "--parameters is for ARM templates and Bicep"],
    [["shop.json", "--parameters", "prod.bicepparam"], "goes with a .bicep file"],
  ])("refuses %j", async (args, problem) => {
    const { busway } = await emptyNamespace(server);
    expect(await busway("import", "--entities", ...args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(problem),
    });
  });
});

test("Bicep without its compiler says what is missing", async () => {
  const env = { PATH: TEMPLATES, AZURE_CONFIG_DIR: TEMPLATES };
  const { code, stderr } = await runBusway(["serve", "--in-memory", "--config", join(TEMPLATES, "main.bicep")], {
    env,
  });
  expect([code, stderr]).toEqual([1, expect.stringContaining("needs the Bicep compiler")]);
});

describe("reading a template", () => {
  const read = async (bytes: Buffer) => {
    const warnings: string[] = [];
    const { namespaces } = await readTopology("t.json", bytes, (warning) => void warnings.push(warning));
    return { warnings, queues: namespaces[0]!.queues };
  };
  const rule = { type: `${BUS}/topics/subscriptions/rules`, name: "shop/t/s/r" };
  const sql = (sqlExpression: string) => ({ ...rule, properties: { sqlFilter: { sqlExpression } } });
  const extra = { "topics/t/subscriptions/s/rules/r": { SqlFilter: { SqlExpression: "n = 1" } } };

  test.each([
    ["a setting out of range", templateOf([queue("q", { lockDuration: "PT1H" })]), /line 3: .*LockDuration.*'shop\/q'/],
    ["a filter that is not SQL", templateOf([sql("n = = 1")]), /line 3: .*'shop\/t\/s\/r'/],
    ["a misspelt filter", templateOf([{ ...rule, properties: { sqlFiltr: {} } }]), /'properties.sqlFiltr' is not a/],
    ["a name with too few parts", templateOf([{ ...rule, name: "shop/r" }]), /takes a name of 4 parts, and got 2/],
    ["a name that no queue can have", templateOf([queue("a b")]), /line 3: .*'a b'/],
    ["a queue and a topic of one name", templateOf([queue("t"), sql("1=1")]), /'t' is already used by a queue/],
    ["nothing of ours", templateOf([{ type: "Microsoft.Web/sites", name: "a" }]), /deploys nothing of Service Bus/],
    [
      "an edited rule with a stale entry",
      templateOf([sql("n = 2")], { metadata: { busway: extra } }),
      /differs from its entry/,
    ],
    ["Bicep that was not compiled", readFileSync(join(TEMPLATES, "main.bicep")), /This is Bicep/],
  ])("refuses %s", (_, bytes, problem) => expect(read(bytes)).rejects.toThrow(problem));

  test("takes a filter and a duration as the API of 2015 wrote them", async () => {
    const old = templateOf([
      queue("q", { lockDuration: "00:00:30", isExpress: false }),
      { ...rule, properties: { filter: { sqlExpression: "n = 1" } } },
    ]);
    expect((await readTopology("t.json", old, expect.unreachable)).namespaces).toMatchObject([
      {
        queues: [{ settings: { lockDurationMs: 30_000 } }],
        topics: [{ subscriptions: [{ rules: [{ filter: { expression: "n = 1" } }] }] }],
      },
    ]);
  });

  test("warns once of what a loop repeats, and of what it does not apply", async () => {
    const copy = { name: "all", count: 3 };
    const resources = [
      { type: BUS, name: "shop", sku: { name: "Premium" } },
      { ...queue("", { lockDuraton: "PT5S" }), name: "[concat('shop/q', copyIndex())]", copy },
      { type: "Microsoft.Web/sites", name: "[concat('site', copyIndex())]", copy },
    ];
    const busway = { "queues/q1": { History: "1h" }, "queues/gone": {} };
    const { warnings, queues } = await read(templateOf(resources, { metadata: { busway } }));
    expect(warnings.map((each) => each.replace(/^t.json, line \d+: /, ""))).toEqual([
      "Skipped Microsoft.Web/sites 'site0' and 2 more: Busway has no such resource.",
      "A file does not set the Premium tier on a namespace, so that is ignored.",
      'The key "properties.lockDuraton" is unknown and is ignored.',
      "metadata.busway names 'queues/gone', which the template does not deploy.",
    ]);
    expect(queues.map(({ settings }) => settings)).toEqual([{}, { historyMs: 3_600_000 }, {}]);
  });
});

describe("Service Bus Explorer's export", () => {
  const xml = readFileSync(join(TEMPLATES, "explorer.xml"), "utf8");

  test("is imported with its settings, rules and keys", async () => {
    const { busway, entities } = await emptyNamespace(server);
    const { code, stderr } = await busway("import", "--entities", "explorer.xml");
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/^[^\n]*line 96: Skipped the EventHub 'clicks'[^\n]*\n$/),
    ]);
    const { Queues, Topics } = await entities("include");
    expect(Queues).toEqual([
      {
        Name: "eu/orders",
        Properties: {
          LockDuration: "PT30S",
          MaxSizeInMegabytes: 2048,
          DefaultMessageTimeToLive: "P14D",
          DeadLetteringOnMessageExpiration: true,
          MaxDeliveryCount: 5,
          UserMetadata: "Größe & Gewicht",
          AuthorizationRules: [
            {
              KeyName: "sender",
              PrimaryKey: `${"A".repeat(43)}=`,
              SecondaryKey: `${"B".repeat(42)}A=`,
              Rights: ["Send"],
            },
          ],
        },
      },
    ]);
    expect(Topics[0].Subscriptions).toMatchObject([
      { Name: "all", Rules: [] },
      {
        Properties: { DeadLetteringOnFilterEvaluationExceptions: false, ForwardDeadLetteredMessagesTo: "eu/orders" },
        Rules: [
          { Properties: { CorrelationFilter: { Label: "placed", Properties: { source: "urn:shop: web" } } } },
          {
            Properties: { SqlFilter: { SqlExpression: "total > 100" }, Action: { SqlExpression: "SET large = TRUE" } },
          },
        ],
      },
    ]);
    expect(await busway("import", "--entities", "explorer.xml", "--dry-run")).toMatchObject({ code: 0 });
  });

  test("starts a server, even as UTF-16 with blank lines before it", async () => {
    const started = await startServer({ config: fileWith("e.xml", Buffer.from(`\uFEFF\r\n${xml}`, "utf16le")) });
    expect((await entitiesAt(started.connectionString)).Queues[0].Properties.UserMetadata).toBe("Größe & Gewicht");
  });

  const edited = (from: string, to: string, warn = (_: string) => {}) =>
    readTopology("e.xml", Buffer.from(xml.replaceAll(from, to)), warn);

  test.each([
    [">00:00:30<", ">soon<", /line 5: LockDuration cannot be 'soon'.*queue 'eu\/orders'/],
    ["total &gt; 100", "total &gt;", /line 64: .*rule 'large' of subscription 'picked' of topic 'events'/],
    ["<Path>events</Path>", "", /line 38: A Topic needs a Path/],
    ["<Name>all<", "<Name>PICKED<", /already used on line 43/],
    ["AAAA=", "=", /has a key of the wrong form/],
    ["</Queues>", "", /not well-formed XML/],
    ["Entities", "Project", /starts with <Project>/],
  ])("is refused with %s as %s", (from, to, problem) => expect(edited(from, to)).rejects.toThrow(problem));

  test.each([
    ["$Default", "none", "both a true and a false one"],
    ["urn:shop: web", "42", "does not say what type '42' has"],
    ["EnableExpress", "EnableWarp", "The element EnableWarp is unknown"],
  ])("warns with %s as %s", async (from, to, warning) => {
    const warnings: string[] = [];
    await edited(from, to, (each) => void warnings.push(each));
    expect(warnings.join("\n")).toContain(warning);
  });
});
