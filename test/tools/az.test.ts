import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { OperationsClient } from "../../src/api/client.ts";
import { describeWithBicep, withOfflineBicep } from "../support/bicep.ts";
import { ServerProcess } from "../support/server.ts";
import { namespacesOf, Workstation } from "./workstation.ts";

const TEMPLATE = fileURLToPath(new URL("fixtures/shop.json", import.meta.url));
const BICEP = fileURLToPath(new URL("../topology/fixtures/templates/main.bicep", import.meta.url));

async function signedIn() {
  const server = await ServerProcess.start();
  const user = new Workstation(server.connectionString);
  await user.signInAz();
  await user.az("group create --name shop-group --location northeurope");
  return { server, user, api: new OperationsClient({ baseUrl: server.url(""), namespace: "contoso-shop" }) };
}

test("az servicebus manages a namespace and all that it holds", async () => {
  const { user, api } = await signedIn();
  const bus = (words: string, ...more: string[]) =>
    user.az(`servicebus ${words}`, ...more, "--resource-group", "shop-group", "--namespace-name", "contoso-shop");

  expect(await user.az("servicebus namespace create -g shop-group -n contoso-shop --tags team=sales")).toMatchObject({
    location: expect.stringMatching(/north ?europe/i),
    provisioningState: "Succeeded",
    tags: { team: "sales" },
  });
  expect(await user.az("servicebus namespace update -g shop-group -n contoso-shop --tags team=billing")).toMatchObject({
    tags: { team: "billing" },
  });
  expect(await user.az("servicebus namespace exists -n contoso-shop")).toMatchObject({ nameAvailable: false });

  await bus("queue create -n orders --max-size 2048 --lock-duration PT45S");
  expect(await bus("queue update -n orders --max-delivery-count 3")).toMatchObject({ maxDeliveryCount: 3 });
  expect((await api.call("getEntity", { path: "orders" })).settings).toMatchObject({
    maxDeliveryCount: 3,
    lockDurationMs: 45_000,
    maxSizeInMegabytes: 2048,
  });

  await bus("topic create -n events");
  await bus("topic subscription create --topic-name events -n large --forward-to orders");
  const rule = "--topic-name events --subscription-name large";
  await bus(`topic subscription rule create ${rule} -n by-amount --filter-sql-expression`, "amount > 100");
  await bus(`topic subscription rule update ${rule} -n by-amount --filter-sql-expression`, "amount > 200");
  expect(await bus(`topic subscription rule list ${rule}`)).toContainEqual(
    expect.objectContaining({
      name: "by-amount",
      sqlFilter: expect.objectContaining({ sqlExpression: "amount > 200" }),
    }),
  );

  await bus("queue authorization-rule create --queue-name orders -n app --rights Send Listen");
  const before = await bus("queue authorization-rule keys list --queue-name orders -n app");
  const after = await bus("queue authorization-rule keys renew --queue-name orders -n app --key PrimaryKey");
  expect([after.primaryKey === before.primaryKey, after.secondaryKey]).toEqual([false, before.secondaryKey]);
  expect(await user.roundTrip(after.primaryConnectionString, "orders")).toBe("hello");

  await bus("topic delete -n events");
  await expect(bus("topic show -n events")).rejects.toThrow(/ended with 3:.*NotFound/s);
  await user.az("servicebus namespace delete -g shop-group -n contoso-shop");
  expect(await user.az("servicebus namespace list -g shop-group")).toEqual([]);
});

test("az deploys a template, shows what another run would change, and deletes the group", async () => {
  const { server, user, api } = await signedIn();
  const deploy = (verb: string) =>
    user.az(`deployment group ${verb} -g shop-group --parameters name=contoso-shop --template-file`, TEMPLATE);

  const { properties } = await deploy("create");
  expect(properties.provisioningState).toBe("Succeeded");
  expect(properties.outputResources).toHaveLength(7);
  expect(properties.diagnostics).toMatchObject([{ target: "Microsoft.Storage/storageAccounts/receipts" }]);
  expect(properties.outputs.endpoint.value).toMatch(/^https:\/\/.*localhost/);
  expect(await user.roundTrip(properties.outputs.connectionString.value, "invoices")).toBe("hello");
  const shown = await user.az("deployment group show -g shop-group -n shop");
  expect(shown.properties.outputs.endpoint).toEqual(properties.outputs.endpoint);

  await api.call("updateEntity", { path: "orders" }, { settings: { maxDeliveryCount: 9 } });
  const whatIf = "az deployment group what-if -g shop-group --parameters name=contoso-shop --template-file";
  const { stdout } = await user.run([...whatIf.split(" "), TEMPLATE]);
  expect(stdout).toContain("properties.maxDeliveryCount: 9 => 4");
  expect(stdout).toContain("1 to modify, 6 no change, 1 unsupported");

  await expect(deploy("validate --parameters deliveries=0")).rejects.toThrow(/maxDeliveryCount/i);
  await user.az("group delete --name shop-group --yes");
  expect(await namespacesOf(server)).toEqual(["default"]);
});

describeWithBicep("with the Bicep compiler", () => {
  test("az deploys a Bicep file that has modules", async () => {
    const { server, user } = await signedIn();
    Object.assign(user.env, withOfflineBicep(), { AZURE_BICEP_USE_BINARY_FROM_PATH: "true" });
    await user.az("deployment group create -g shop-group --parameters stage=dev --template-file", BICEP);
    const namespace = (await namespacesOf(server)).find((name) => name.startsWith("shop-"));
    const api = new OperationsClient({ baseUrl: server.url(""), namespace });
    const { settings } = await api.call("getEntity", { path: "events/Subscriptions/audit" });
    expect(settings).toMatchObject({ forwardTo: expect.stringContaining("inbox") });
  });
});
