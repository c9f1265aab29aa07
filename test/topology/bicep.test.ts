// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Bicep interpolates with the same signs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deploymentOf } from "../../src/topology/template/evaluate.ts";
import { evaluateOutputs } from "../../src/topology/template/outputs.ts";
import { describeWithBicep, withOfflineBicep } from "../support/bicep.ts";
import { range } from "../support/bus.ts";
import { runBusway, ServerProcess, temporaryDirectory, useServer } from "../support/server.ts";
import { emptyNamespace, entitiesAt, fileWith, TEMPLATES } from "./importing.ts";

const server = useServer();

const configOf = (namespace: object) =>
  Buffer.from(JSON.stringify({ UserConfig: { Namespaces: [{ Name: "any", ...namespace }] } }));
const bicep = (...args: string[]) => runBusway(args, { command: ["bicep"], env: withOfflineBicep() });

describeWithBicep("a Bicep file", () => {
  test("starts a server, with its modules, types, functions, loops and conditions", async () => {
    const args = ["--in-memory", "--config", join(TEMPLATES, "main.bicep"), "--parameters", "stage=dev"];
    const running = await ServerProcess.start(args, { env: withOfflineBicep() });
    expect(running.program.stderr).toContain("main.bicep: Skipped Microsoft.Storage/storageAccounts 'shopfiles'");
    expect(await entitiesAt(running.connectionString)).toEqual({
      Queues: [
        { Name: "debug", Properties: {} },
        { Name: "dev-inbox", Properties: { LockDuration: "PT45S" } },
        { Name: "notes", Properties: { MaxDeliveryCount: 2 } },
      ],
      Topics: [
        {
          Name: "events",
          Properties: { DefaultMessageTimeToLive: "P1D" },
          Subscriptions: [
            { Name: "audit", Properties: { ForwardTo: "dev-inbox" }, Rules: [] },
            { Name: "billing", Properties: {}, Rules: [] },
          ],
        },
      ],
    });
  });

  test.each([[["prod.bicepparam"]], [["main.bicep", "--parameters", "prod.bicepparam"]]])(
    "is imported as %j",
    async (args) => {
      const { busway, entities } = await emptyNamespace(server, withOfflineBicep());
      expect(await busway("import", "--entities", ...args)).toMatchObject({ code: 0 });
      expect((await entities()).Queues.map(({ Name }) => Name)).toEqual(["notes", "prod-inbox"]);
    },
  );

  test("that does not compile is refused in the compiler's words", async () => {
    const { busway } = await emptyNamespace(server, withOfflineBicep());
    const { code, stderr } = await busway("import", "--entities", fileWith("bad.bicep", "\nvar a = b\n"));
    expect([code, stderr]).toEqual([1, expect.stringMatching(/bad\.bicep\(2,9\) : Error BCP057/)]);
  });
});

describeWithBicep("export --entities as Bicep", () => {
  const odd = 'it\'s ${not} [code] \\ "q"\n\tGröße \u2028 😀';
  const sql = (Name: string, SqlFilter: object, Action?: object) => ({ Name, Properties: { SqlFilter, Action } });
  const match = (Name: string, CorrelationFilter: object) => ({ Name, Properties: { CorrelationFilter } });
  const topology = {
    Queues: [
      { Name: "a-b", Properties: { ForwardTo: "a.b", LockDuration: "PT7.5S", UserMetadata: odd } },
      {
        Name: "a.b",
        Properties: { ForwardDeadLetteredMessagesTo: "a-b", Status: "SendDisabled", SupportOrdering: false },
      },
      { Name: "eu/orders", Properties: { RequiresSession: true, EnablePartitioning: true, MaxSizeInMegabytes: 2048 } },
      {
        Name: "retried",
        Properties: { RetryBackoff: { InitialDelay: "1s", Multiplier: 1.5, MaxDelay: "1m" }, History: "0s" },
      },
    ],
    Topics: [
      {
        Name: "eu/events",
        Properties: { RequiresDuplicateDetection: true, History: "1d", MaxMessageSizeInKilobytes: 128 },
        Subscriptions: [
          { Name: "all", Properties: { ForwardTo: "retried", AutoDeleteOnIdle: "P3D" } },
          { Name: "none", Rules: [sql("$Default", { SqlExpression: "1=0" })] },
          {
            Name: "some",
            Rules: [
              sql(
                "bracketed",
                { SqlExpression: "[my name] = 'it''s' OR n > [other name]" },
                { SqlExpression: "SET a = 1" },
              ),
              sql("bound", { SqlExpression: "n > @least", Parameters: { "@least": 5 } }),
              match("text", {
                Label: "[placed]",
                Properties: { "odd key": odd, "[in brackets]": "", if: "x", for: "x", resource: "x", null: "x" },
              }),
              match("typed", {
                Properties: { n: 5, on: true, share: 0.5, at: { Type: "dateTime", Value: "2030-01-02T03:04:05Z" } },
              }),
            ],
          },
        ],
      },
    ],
    Relays: [
      { Name: "web", Properties: { Accepts: "http", RequiresClientAuthorization: false, UserMetadata: "x" } },
      { Name: "ssh" },
    ],
  };

  async function roundTrip(contents: object, ...flags: string[]) {
    const [source, copy] = [await emptyNamespace(server), await emptyNamespace(server, withOfflineBicep())];
    await source.api.call("importConfig", {}, configOf(contents));
    const file = join(temporaryDirectory(), "main.bicep");
    const exported = await source.busway("export", "--entities", "-o", file, ...flags);
    expect(exported).toMatchObject({ code: 0 });
    expect(await copy.busway("import", "--entities", file)).toMatchObject({ code: 0, stderr: "" });
    expect(await copy.entities()).toEqual(await source.entities());
    return { file, source, copy, warnings: exported.stderr };
  }

  test("compiles with no warning, and imports back to the same topology", async () => {
    const { file, source, warnings } = await roundTrip(topology);
    expect(await bicep("build", file, "--stdout")).toMatchObject({ code: 0, stderr: "" });
    expect(warnings).toContain("which Azure ignores");
    expect((await source.busway("export", "--entities", "--format", "bicep")).stdout).toBe(readFileSync(file, "utf8"));
  });

  test("finds a subscription that no longer takes every message", async () => {
    const topicWith = (...Rules: object[]) => ({ Topics: [{ Name: "t", Subscriptions: [{ Name: "s", Rules }] }] });
    const { file, copy } = await roundTrip(topicWith());
    await copy.api.call("importConfig", {}, configOf(topicWith(sql("$Default", { SqlExpression: "n = 1" }))));
    expect(await copy.busway("import", "--entities", file, "--dry-run")).toMatchObject({ code: 2 });
  });

  test("holds the names and rights of keys when asked, and never their secrets", async () => {
    const key = { KeyName: "sender", PrimaryKey: `${"A".repeat(43)}=`, Rights: ["Send"] };
    const { file, copy } = await roundTrip(
      { Queues: [{ Name: "q", Properties: { AuthorizationRules: [key] } }] },
      "--with-keys",
    );
    expect(readFileSync(file, "utf8")).not.toContain("AAAA");
    expect((await copy.entities("include")).Queues[0].Properties.AuthorizationRules).toMatchObject([
      { KeyName: "sender", Rights: ["Send"] },
    ]);
  });

  test("still does so past the 800 resources that Azure takes, and says so", async () => {
    const { warnings } = await roundTrip({ Queues: range(810).map((index) => ({ Name: `q${index}` })) });
    expect(warnings).toContain("Azure deploys 800 at most");
  });
});

/** The compiler evaluates a parameter file with Azure's own functions, and leaves those of a template to us. */
describeWithBicep("template functions", () => {
  const EXPRESSIONS = [
    "map(range(0, 20), n => uniqueString(take('the quick brown föx jumps', n)))",
    "[uniqueString('a', 'b'), guid('a'), guid('ä', 'b')]",
    "[format('{0}|{1:D3}|{2,4}|{2,-4}|{3}|{4:N0}|{4:x}|{1:000}', 'a', 7, 'b', true, 1234567), '${list}', '${object}']",
    "[string(true), string(12), string(object), concat('a', string(1))]",
    "[split('a,b;;c', [',', ';']), split('', ','), join(list, '-'), replace('aAa', 'a', '$&'), trim(' a ')]",
    "[substring('abcdef', 2), substring('abcdef', 1, 2), padLeft('7', 3, '0'), padLeft(7, 3), toUpper('é')]",
    "[startsWith('Abc', 'aB'), endsWith('abC', 'Bc'), contains('Abc', 'a'), indexOf('abAB', 'B'), lastIndexOf('abAB', 'a')]",
    "[base64('ü'), base64ToString('w7w='), base64ToJson('WzFd'), uriComponent('a b/ü!*(\\''), uriComponentToString('a%20b')]",
    "[uri('http://a.example/x/y.json', 'z/w.json'), dataUri('hi'), dataUriToString(dataUri('hi'))]",
    "[first('abc'), last(list), skip(list, -1), skip('abc', 9), take(list, 2), length(object), empty(''), empty(object)]",
    "[contains(list, 2), contains(object, 'B'), contains(['a'], 'A'), indexOf(list, 2), lastIndexOf(list, 9), array('a')]",
    "[union(list, [2, 9]), union(object, { a: { y: 2 }, c: 1 }), shallowMerge([object, { a: 1 }]), concat(list, list)]",
    "[intersection(list, [2, 3, 9]), intersection(object, { b: 'x', a: 1 }), flatten([list, [4]]), range(3, 2)]",
    "[items({ b: 1, A: 2, c: 3 }), objectKeys({ b: 1, A: 2, c: 3 }), { ...object, d: 1 }, [...list, 0]]",
    "[min(list), max(4, list[0]), -7 / list[0], -7 % list[0], list[0] * 2 - 1, int('-5'), bool('TRUE'), bool(list[1])]",
    "['a' < object.b, 'X' > object.b, object.b =~ 'X', object.b == 'X', list == [3, 1, 2], list[0] >= 3 && !empty(list)]",
    "[any(object).?none.deeper ?? 'fallback', any(list)[?7], list[^1], any(list)[?^9], json('{\"a\":[1,null]}')]",
    "[filter(list, (n, i) => n > i), sort(list, (a, b) => a < b), reduce(list, 0, (sum, n) => sum + n)]",
    "[toObject(list, n => 'k${n}', n => n * 2), groupBy(list, n => string(n % 2)), mapValues(object, v => string(v))]",
  ];
  const VARIABLES = "var list = [3, 1, 2]\nvar object = { a: { x: 1 }, b: 'x' }\n";

  test("give what Azure's give", async () => {
    const all = `[\n${EXPRESSIONS.join("\n")}\n]`;
    const template = fileWith("t.bicep", `${VARIABLES}output all array = ${all}\n`);
    const parameters = fileWith("p.bicepparam", `using none\n${VARIABLES}param all = ${all}\n`);
    const [compiled, evaluated] = [
      await bicep("build", template, "--stdout"),
      await bicep("build-params", parameters, "--stdout"),
    ];
    expect([compiled.code, evaluated.code], compiled.stderr + evaluated.stderr).toEqual([0, 0]);
    const target = {
      subscriptionId: "s",
      tenantId: "t",
      resourceGroup: "g",
      location: "l",
      deploymentName: "d",
      now: 0,
    };
    const { values, failed } = evaluateOutputs(
      deploymentOf(JSON.parse(compiled.stdout), {}, target),
      new Map(),
    ).outputs;
    expect(failed).toEqual([]);
    expect(values.all!.value).toEqual(JSON.parse(JSON.parse(evaluated.stdout).parametersJson).parameters.all.value);
  });
});
