import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { OperationsClient } from "../../src/api/client.ts";
import { ServerProcess } from "../support/server.ts";
import { namespacesOf, Workstation } from "./workstation.ts";

const CONFIGURATION = readFileSync(new URL("fixtures/main.tf", import.meta.url), "utf8");
const CHANGED = "-var=deliveries=7 -var=team=billing";
const PLAN_DIFFERS = 2;

test("OpenTofu applies a configuration written for Azure, changes it, finds drift and destroys it", async () => {
  const server = await ServerProcess.start();
  const api = new OperationsClient({ baseUrl: server.url(""), namespace: "contoso-shop" });
  const orders = { path: "orders" };
  const large = { path: "events/Subscriptions/large" };
  const user = new Workstation(server.connectionString);
  await user.initTofu(CONFIGURATION);

  expect(await user.tofu("apply -auto-approve")).toContain("14 added, 0 changed, 0 destroyed");
  expect((await api.call("getEntity", orders)).settings).toMatchObject({ maxDeliveryCount: 5, lockDurationMs: 45_000 });
  expect(await user.roundTrip(await user.tofu("output -raw orders"), "orders")).toBe("hello");
  expect(await user.tofu("plan -detailed-exitcode")).toContain("No changes.");

  expect(await user.tofu(`apply -auto-approve ${CHANGED}`)).toContain("0 added, 4 changed, 0 destroyed");
  expect((await api.call("getEntity", large)).settings).toMatchObject({ maxDeliveryCount: 7 });

  // These are the calls that the console makes.
  await api.call("updateEntity", orders, { settings: { lockDurationMs: 20_000 } });
  await api.call("deleteRule", { ...large, name: "by-label" });
  const drift = await user.tofu(`plan -detailed-exitcode ${CHANGED}`, PLAN_DIFFERS);
  expect(drift).toMatch(/lock_duration += "PT20S" -> "PT45S"/);
  expect(drift).toContain("azurerm_servicebus_subscription_rule.by_label will be created");
  expect(drift).toContain("1 to add, 1 to change, 0 to destroy");

  expect(await user.tofu(`destroy -auto-approve ${CHANGED}`)).toContain("13 destroyed");
  expect(await namespacesOf(server)).toEqual(["default"]);
});
