import { describe, expect, it } from "vitest";
import { deploymentOf, evaluateTemplate } from "../../src/topology/template/evaluate.ts";
import { evaluateOutputs, settleOutputs } from "../../src/topology/template/outputs.ts";

const TARGET = {
  subscriptionId: "sub",
  tenantId: "tenant",
  resourceGroup: "group",
  location: "local",
  deploymentName: "main",
  now: Date.UTC(2026, 2, 4, 5, 6, 7),
};
const NAMESPACE = "Microsoft.ServiceBus/namespaces";
const QUEUE = `${NAMESPACE}/queues`;
const MODULE = "Microsoft.Resources/deployments";

const evaluate = (template, parameters = {}) => {
  const deployment = deploymentOf(template, parameters, TARGET);
  const outputs = (lookUp) => settleOutputs((answers) => evaluateOutputs(deployment, answers), lookUp);
  return { ...evaluateTemplate(deployment), outputs };
};
const names = (template, parameters = {}) => evaluate(template, parameters).resources.map(({ name }) => name);
const queue = (name, rest = {}) => ({ type: QUEUE, name, ...rest });
const result = (value, rest = {}) =>
  evaluate({ resources: [queue("shop/q", { properties: { value } })], ...rest }).resources[0].properties.value;
const inner = (name, template, parameters = {}, rest = {}) => ({
  type: MODULE,
  name,
  properties: { expressionEvaluationOptions: { scope: "inner" }, template, parameters },
  ...rest,
});

describe("an expression", () => {
  it.each([
    ["[[not one]", "[not one]"],
    ["[half] open", "[half] open"],
    ["[ CONCAT ( 'it''s' ,\n 1 ) ]", "it's1"],
    ["[format('{0}-{1:D3}-{{x}}', 'a', 7)]", "a-007-{x}"],
    ["[json('{''a'': [1]}').A[0]]", 1],
    ["[if(true(), 'yes', div(1, 0))]", "yes"],
    ["[and(reference('x').on, false())]", false],
    ["[createObject('a', 1, 'b', listKeys('x', '1')).a]", 1],
    ["[utcNow('yyyy-MM-dd')]", "2026-03-04"],
    ["[utcNow('o')]", "2026-03-04T05:06:07.0000000Z"],
    ["[dateTimeAdd(utcNow('u'), 'P3Y')]", "2029-03-04 05:06:07Z"],
    ["[dateTimeAdd(utcNow(), '-P9DT1H')]", "20260223T040607Z"],
    ["[dateTimeAdd('2024-01-31T00:00:00+01:00', 'P1MT90M', 'yyyy-MM-dd HH:mm')]", "2024-03-01 00:30"],
    ["[dateTimeFromEpoch(dateTimeToEpoch('2023-05-02T15:16:13Z'))]", "2023-05-02T15:16:13Z"],
    ["[dateTimeToEpoch('1970-01-02')]", 86_400],
    ["[resourceGroup().location]", "local"],
    [
      "[resourceId('other', 'Microsoft.ServiceBus/namespaces/queues', 'a', 'b')]",
      "/subscriptions/sub/resourceGroups/other/providers/Microsoft.ServiceBus/namespaces/a/queues/b",
    ],
  ])("%s has its value", (written, value) => expect(result(written)).toEqual(value));

  it.each([
    ["[pickZones('a')]", "Busway does not know the function pickZones()"],
    ["[reference('vault').uri]", "reference() needs a deployed resource"],
    ["[concat('a']", "a comma or ) was expected at its end"],
    ["[variables('none')]", "there is no variable 'none'"],
    ["[createObject().constructor]", "an object has no property 'constructor'"],
    ["[copyIndex()]", "copyIndex() is outside the loop that it counts"],
  ])("%s is named when it fails", (written, problem) => {
    expect(() => result(written)).toThrow(`${QUEUE} 'shop/q' needs ${written}, which cannot be evaluated: ${problem}.`);
  });

  it("may call the template's own functions", () => {
    const members = { twice: { parameters: [{ name: "n" }], output: { value: "[mul(2, parameters('n'))]" } } };
    expect(result("[my.twice(4)]", { functions: [{ namespace: "my", members }] })).toBe(8);
  });
});

describe("parameters", () => {
  const template = {
    parameters: {
      stage: { type: "string", allowedValues: ["dev", "prod"] },
      name: { type: "string", defaultValue: "[concat('orders-', parameters('stage'))]", maxLength: 12 },
      password: { type: "securestring" },
    },
    resources: [queue("[concat('shop/', parameters('NAME'))]")],
  };

  it("take the given value or the default, and one that nothing needs may lack both", () => {
    expect(names(template, { Stage: { value: "dev" } })).toEqual(["shop/orders-dev"]);
  });

  it.each([
    [{}, "the parameter 'stage' has no value and no default"],
    [{ stage: { value: "test" } }, `the parameter 'stage' must be one of "dev", "prod"`],
    [{ stage: { value: 1 } }, "the parameter 'stage' is not of the type string"],
    [{ name: { value: "far-too-long-a-name" } }, "is over its maxLength of 12"],
    [{ stage: { reference: { secretName: "s" } } }, "comes from Key Vault"],
    [{ stgae: { value: "dev" } }, "'stgae', which is not one of its parameters"],
    [{ stage: "dev" }, `must be given as { "value": … }`],
  ])("refuse %j", (given, problem) => expect(() => evaluate(template, given)).toThrow(problem));
});

describe("resources", () => {
  it("are copied, left out by conditions, and take their parents' names", () => {
    const template = {
      variables: { copy: [{ name: "topics", count: 3, input: "[concat('t', copyIndex('topics', 1))]" }] },
      resources: [
        {
          type: `${NAMESPACE}/topics`,
          name: "[concat('shop/', variables('topics')[copyIndex()])]",
          copy: { name: "each", count: "[length(variables('topics'))]" },
          condition: "[not(equals(copyIndex(), 1))]",
          resources: [{ type: "Subscriptions", name: "all", condition: "[equals(copyIndex(), 2)]" }],
        },
      ],
    };
    expect(names(template)).toEqual(["shop/t1", "shop/t3", "shop/t3/all"]);
  });

  it("come after their parents and what they depend on", () => {
    const resources = [
      queue("shop/a", { dependsOn: [`[resourceId('${QUEUE}', 'shop', 'b')]`] }),
      queue("shop/b", { dependsOn: ["loop"] }),
      queue("[concat('shop/c', copyIndex())]", { copy: { name: "loop", count: 2 } }),
      { type: NAMESPACE, name: "shop" },
    ];
    expect(names({ resources })).toEqual(["shop", "shop/c0", "shop/c1", "shop/b", "shop/a"]);
  });

  it("of other providers are listed, whatever their expressions", () => {
    const site = { type: "Microsoft.Web/sites", name: "[what()]", copy: { name: "x", count: "[what()]" } };
    const { resources, skipped } = evaluate({
      resources: [
        site,
        { type: "Microsoft.Sql/servers", name: "off", condition: false },
        inner("web", { resources: [site] }, {}, { condition: "[what()]" }),
        { type: MODULE, name: "linked", properties: { templateLink: { uri: "[what()]" } } },
        { type: NAMESPACE, name: "shop", tags: { a: "b", c: "[what()]" }, properties: { encryption: "[what()]" } },
      ],
    });
    expect(skipped.map(({ name }) => name)).toEqual(["[what()]", "web", "linked"]);
    expect(resources).toMatchObject([{ name: "shop", tags: { a: "b" } }]);
  });

  it("in modules get parameters from other modules' outputs, by symbolic name", () => {
    const naming = { resources: [], outputs: { name: { value: "orders" }, key: { value: "[what()]" } } };
    const queues = {
      parameters: { name: { type: "string" }, unused: { type: "string" } },
      resources: [queue("[concat('shop/', parameters('name'))]")],
    };
    const given = { name: { value: "[reference('naming').outputs.name.value]" }, unused: { value: "[what()]" } };
    const resources = {
      old: { ...queue("shop/old"), existing: true },
      queues: inner("b", queues, given),
      naming: inner("a", naming),
    };
    expect(names({ languageVersion: "2.0", resources })).toEqual(["shop/orders"]);
  });

  it("in modules read an existing namespace as another module declared it, or as the caller assumes", () => {
    const bus = { type: NAMESPACE, name: "shop", existing: true };
    const named = queue("shop/q", { properties: { tier: "[reference('bus', '2024-01-01', 'full').sku.name]" } });
    const module = inner("queues", { languageVersion: "2.0", resources: { bus, named } });
    const resources = [{ type: NAMESPACE, name: "shop", sku: { name: "Premium" } }, module];
    expect(evaluate({ resources }).resources[1].properties).toEqual({ tier: "Premium" });
    const assuming = { ...TARGET, existingSku: "Basic" };
    expect(evaluateTemplate(deploymentOf({ resources: [module] }, {}, assuming)).resources[0].properties).toEqual({
      tier: "Basic",
    });
  });

  it("in a nested template see the outer one's variables and loop", () => {
    const template = { resources: [queue("[concat(variables('prefix'), copyIndex())]")] };
    const nested = { type: MODULE, name: "n", copy: { name: "n", count: 2 }, properties: { template } };
    expect(names({ variables: { prefix: "shop/q" }, resources: [nested] })).toEqual(["shop/q0", "shop/q1"]);
  });
});

it("outputs read what was deployed, and say which could not be evaluated", async () => {
  const id = `[resourceId('${NAMESPACE}/authorizationRules', 'shop', 'root')]`;
  const outputs = {
    key: { type: "string", value: `[listKeys(${id.slice(1, -1)}, '2024-01-01').primaryKey]` },
    endpoint: { type: "string", value: "[reference('shop').serviceBusEndpoint]" },
    site: { type: "string", value: "[reference('/providers/Microsoft.Web/sites/a').host]" },
  };
  const { values, failed } = await evaluate({ resources: [{ type: NAMESPACE, name: "shop" }], outputs }).outputs(
    async (asked, action) =>
      action
        ? { primaryKey: asked.slice(-4) }
        : asked.endsWith("shop")
          ? { properties: { serviceBusEndpoint: "e" } }
          : undefined,
  );
  expect(values).toEqual({ key: { type: "string", value: "root" }, endpoint: { type: "string", value: "e" } });
  expect(failed.map(({ name }) => name)).toEqual(["site"]);
});

describe("evaluation is bounded", () => {
  const doubling = (first, double) =>
    Object.fromEntries(Array.from({ length: 60 }, (_, n) => [`v${n}`, n ? double(`variables('v${n - 1}')`) : first]));

  it.each([
    ["text that doubles", doubling("x", (v) => `[concat(${v}, ${v})]`), "steps"],
    ["a list that doubles", doubling([1], (v) => `[concat(${v}, ${v})]`), "steps"],
    ["members that are shared", doubling("x", (v) => [`[${v}]`, `[${v}]`]), "steps"],
    ["a vast range", { v59: "[range(0, 2000000000)]" }, "steps"],
    ["vast padding", { v59: "[padLeft('', 2000000000)]" }, "steps"],
    ["a circle", { v59: "[variables('v59')]" }, "the variable 'v59' depends on itself"],
  ])("against %s", (_, variables, problem) => {
    expect(() => result("[variables('v59')]", { variables })).toThrow(problem);
  });

  it("against a long list that each turn of a loop depends on", () => {
    const variables = { all: "[map(range(0, 5000), lambda('n', string(lambdaVariables('n'))))]" };
    const each = queue("[concat('shop/q', copyIndex())]", { copy: { count: 5000 }, dependsOn: "[variables('all')]" });
    expect(() => evaluate({ variables, resources: [each] })).toThrow("steps");
  });

  it("against a function that calls itself", () => {
    const functions = [{ namespace: "my", members: { again: { output: { value: "[my.again()]" } } } }];
    expect(() => result("[my.again()]", { functions })).toThrow("levels deep");
  });

  it("and has room for ten times Azure's longest loop", () => {
    const list = Array.from({ length: 8000 }, (_, n) => ({ name: `q${n}` }));
    const each = queue("[format('shop/{0}', parameters('list')[copyIndex()].name)]", {
      copy: { name: "all", count: "[length(parameters('list'))]" },
      properties: { maxDeliveryCount: "[coalesce(tryGet(parameters('list'), copyIndex(), 'name'), 5)]" },
    });
    const template = { parameters: { list: { type: "array" } }, resources: [each] };
    expect(names(template, { list: { value: list } })).toHaveLength(8000);
  });
});
