import { expect, test } from "vitest";
import { bus, GROUP, SHOP, startWithShop } from "./client.ts";
import { DEPLOYMENTS, deployment, MAIN, queue, resource } from "./templates.ts";

const keyOf = (namespace: string) => ({
  type: "string",
  value: `[listKeys('${bus(namespace)}/authorizationRules/RootManageSharedAccessKey', '2021-11-01').primaryKey]`,
});

const EVERY_KIND = [
  resource("", "bank", { minimumTlsVersion: "1.2" }, { location: "northeurope", tags: { a: "1" } }),
  resource("", "large", {}, { location: "northeurope", sku: { name: "Premium" } }),
  queue("large/split", { enablePartitioning: true, maxSizeInMegabytes: 2048 }),
  queue("bank/eu~orders", { lockDuration: "PT60S", maxDeliveryCount: "5" }),
  queue("bank/split", { enablePartitioning: true, maxSizeInMegabytes: 2048 }),
  resource("queues/authorizationRules", "bank/split/app", { rights: ["Send", "Listen"] }),
  resource("topics", "bank/events"),
  resource("topics/subscriptions", "bank/events/all", { forwardTo: "eu~orders" }),
  resource("topics/subscriptions/rules", "bank/events/all/big", { sqlFilter: { sqlExpression: "a > 1" } }),
  resource("topics/subscriptions/rules", "bank/events/all/red", { correlationFilter: { label: "red" } }),
  { type: "Microsoft.Relay/namespaces", name: "edge", location: "northeurope" },
  { type: "Microsoft.Relay/namespaces/hybridConnections", name: "edge/printer", properties: { userMetadata: "x" } },
];

test("what-if changes nothing, and after the deployment finds no change in any kind of resource", async () => {
  const { arm, catalog } = await startWithShop();
  const whatIf = async (resources: object[]) =>
    (await arm.succeed("POST", `${MAIN}/whatIf`, deployment(resources))).properties.changes;
  expect(await whatIf(EVERY_KIND)).toMatchObject(EVERY_KIND.map(() => ({ changeType: "Create" })));
  await arm.succeed("POST", `${MAIN}/validate`, deployment(EVERY_KIND));
  expect(catalog.findNamespace("bank")).toBeNull();

  await arm.succeed("PUT", MAIN, deployment(EVERY_KIND));
  expect((await catalog.findEntity("bank", "eu/orders"))?.settings).toMatchObject({ maxDeliveryCount: 5 });
  expect(await whatIf(EVERY_KIND)).toMatchObject(EVERY_KIND.map(() => ({ changeType: "NoChange", delta: [] })));

  const changed = [
    resource("", "bank", {}, { location: "northeurope", tags: { b: "2" } }),
    queue("bank/eu~orders"),
    resource("topics/subscriptions", "bank/events/all"),
  ];
  expect((await whatIf(changed)).map(({ delta }: { delta: unknown }) => delta)).toEqual([
    [
      { path: "tags.a", propertyChangeType: "Delete", before: "1" },
      { path: "tags.b", propertyChangeType: "Create", after: "2" },
    ],
    [{ path: "properties.maxDeliveryCount", propertyChangeType: "Modify", before: 5, after: 10 }],
    [{ path: "properties.forwardTo", propertyChangeType: "Delete", before: "eu~orders" }],
  ]);
});

test("a fault that can be foreseen is named, and nothing is deployed", async () => {
  const { arm } = await startWithShop();
  await arm.put(`${SHOP}/queues/old`);
  const first = queue("shop/first");
  const badRule = resource("topics/subscriptions/rules", "shop/t/s/r", { sqlFilter: { sqlExpression: "a >" } });
  const cases = [
    [
      deployment([first, queue("shop/b", { lockDuration: "PT9M" })]),
      "InvalidTemplateDeployment",
      "'shop/b': LockDuration",
    ],
    [deployment([first, queue("shop/b", { lockDuraton: "PT1M" })]), "InvalidTemplateDeployment", "lockDuraton"],
    [
      deployment([first, queue("shop/old", { requiresSession: true })]),
      "InvalidTemplateDeployment",
      "cannot be changed",
    ],
    [deployment([first, queue("shop/a?b")]), "InvalidTemplateDeployment", "a?b"],
    [deployment([first, badRule]), "InvalidTemplateDeployment", "shop/t/s/r"],
    [deployment([first, resource("", "bank")]), "InvalidTemplateDeployment", "location"],
    [deployment([first, queue("[concat('shop/', nothing())]")]), "InvalidTemplate", "nothing()"],
    [deployment([first], {}, { mode: "Complete" }), "InvalidDeployment", "--prune"],
    [deployment([first], {}, { onErrorDeployment: {} }), "InvalidDeployment", "roll"],
    [{ properties: { templateLink: { id: "spec" } } }, "InvalidDeployment", "fetches no template"],
    [{ properties: {} }, "InvalidTemplate", "resources"],
  ] as const;
  for (const [request, code, cause] of cases) {
    for (const [method, path] of [
      ["PUT", MAIN],
      ["POST", `${MAIN}/validate`],
      ["POST", `${MAIN}/whatIf`],
    ] as const) {
      expect(await arm.send(method, path, request)).toMatchObject({
        status: 400,
        body: { error: { code, message: expect.stringContaining(cause) } },
      });
    }
  }
  expect(await arm.names(`${SHOP}/queues`)).toEqual(["old"]);
  expect(await arm.outcome("PUT", MAIN.replace("main", "none"), deployment([]))).toBe("404 ResourceGroupNotFound");
});

test("a deployment that stops part of the way says how far it came, in its answer, its record and the trail", async () => {
  const { arm, server } = await startWithShop();
  const resources = [queue("shop/a"), queue("shop/b", { forwardTo: "missing" }), queue("shop/c")];
  const { status, body } = await arm.send("PUT", MAIN, deployment(resources));
  expect([status, body.error.code]).toEqual([400, "DeploymentFailed"]);
  expect(body.error.message).toMatch(/'shop\/b'.*missing.*1 of 3/);
  expect(await arm.names(`${SHOP}/queues`)).toEqual(["a"]);
  expect((await arm.get(MAIN)).properties).toMatchObject({ provisioningState: "Failed", error: body.error });
  for (const record of [/"action":"deploy".*"outcome":"failed"/, /"actor":"jwt:ann".*"createEntity","target":"a"/])
    expect(server.logged).toContainEqual(expect.stringMatching(record));
});

test("what is skipped is listed, and a secure output is not shown", async () => {
  const { arm } = await startWithShop();
  const outputs = {
    key: keyOf("shop"),
    hidden: { ...keyOf("shop"), type: "secureString" },
    blob: { type: "string", value: "[reference('receipts').primaryEndpoints.blob]" },
  };
  const storage = { type: "Microsoft.Storage/storageAccounts", name: "receipts" };
  const { properties } = await arm.succeed("PUT", MAIN, deployment([storage, queue("shop/a")], outputs));
  const { primaryKey } = await arm.succeed("POST", `${SHOP}/authorizationRules/RootManageSharedAccessKey/listKeys`);
  expect(properties.outputs).toEqual({ key: { type: "String", value: primaryKey }, hidden: { type: "SecureString" } });
  expect(properties.diagnostics).toMatchObject([
    { code: "ResourceSkipped" },
    { code: "OutputSkipped", target: "blob" },
  ]);
  expect((await arm.get(MAIN)).properties).toEqual(properties);
  await arm.succeed("DELETE", MAIN);
  expect(await arm.outcome("GET", MAIN)).toBe("404 DeploymentNotFound");
});

test("a template does only what its caller could, and its record is only for those who could read its outputs", async () => {
  const { arm, as } = await startWithShop();
  await arm.succeed("PUT", bus("bank"), { location: "northeurope" });
  const [shop, bank, viewer, team] = await Promise.all(
    ["Manage@shop", "Manage@bank", "View", "Manage:a*@shop"].map((role) => as(role)),
  );
  expect([
    await shop!.outcome("PUT", MAIN, deployment([queue("shop/a"), queue("bank/a")])),
    await shop!.outcome("POST", `${MAIN}/whatIf`, deployment([queue("bank/a")])),
    await viewer!.outcome("PUT", MAIN, deployment([])),
    await team!.outcome("PUT", MAIN, deployment([queue("shop/a"), queue("shop/b")])),
  ]).toEqual([...Array(3).fill("403 AuthorizationFailed"), "403 InvalidTemplateDeployment"]);
  expect(await arm.names(`${SHOP}/queues`)).toEqual([]);

  const keys = { shop: keyOf("shop"), bank: keyOf("bank") };
  await shop!.succeed("PUT", MAIN, deployment([queue("shop/a")], keys));
  await bank!.succeed("PUT", MAIN, deployment([queue("bank/a")], keys));
  await arm.succeed("PUT", `${DEPLOYMENTS}/both`, deployment([queue("shop/a")], keys));
  await bank!.succeed("DELETE", `${DEPLOYMENTS}/both`);
  expect(Object.keys((await shop!.get(MAIN)).properties.outputs)).toEqual(["shop"]);
  expect(Object.keys((await bank!.get(MAIN)).properties.outputs)).toEqual(["bank"]);
  const seen = await Promise.all(
    [shop, viewer, team, arm].map(async (each) => (await each!.names(DEPLOYMENTS)).sort()),
  );
  expect(seen).toEqual([["main"], [], [], ["both", "main", "main"]]);
});

test("a group keeps its latest hundred deployments, and none once it is deleted", async () => {
  const { arm } = await startWithShop();
  for (let index = 0; index < 103; index++) await arm.succeed("PUT", `${DEPLOYMENTS}/d${index}`, deployment([]));
  expect(await arm.names(`${DEPLOYMENTS}?$top=1000`)).toHaveLength(100);
  const large = { text: { type: "string", value: "x".repeat(300_000) } };
  expect((await arm.succeed("PUT", MAIN, deployment([], large))).properties.outputs.text.value).toHaveLength(300_000);
  expect((await arm.get(MAIN)).properties.diagnostics).toMatchObject([{ code: "DetailsNotKept" }]);
  await arm.succeed("DELETE", GROUP);
  await arm.succeed("PUT", GROUP, { location: "northeurope" });
  expect(await arm.names(DEPLOYMENTS)).toEqual([]);
});

test("a file that az splices into its request may be as an editor saved it", async () => {
  const { arm } = await startWithShop();
  const file = [
    '{ /* ", template: */ "parameters": { "note": { "type": "string" } }, "resources": [],',
    `  "outputs": { "text": { "type": "string", "value": "[concat('é',`,
    `\tparameters('note'))]" } }, } // the end`,
  ].join("\r\n");
  const body = `{"properties": {"parameters": {"note": {"value": "\\", template:"}}, template:${file}}}`;
  expect((await arm.succeed("PUT", MAIN, body)).properties.outputs.text.value).toBe('é", template:');
  expect(await arm.outcome("PUT", MAIN, '{"properties": {"mode": "Incremental", template:{"a"}}}')).toBe(
    "400 InvalidRequestContent",
  );
});
