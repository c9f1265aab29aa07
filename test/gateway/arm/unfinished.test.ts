import { expect, onTestFinished, test, vi } from "vitest";
import { RefusalError } from "../../../src/model/errors.ts";
import { bus, GROUP, SHOP, startWithShop } from "./client.ts";
import { DEPLOYMENTS, deployment, MAIN, queue, resource } from "./templates.ts";

const PLACE = { location: "northeurope" };
const busy = () => new RefusalError("serverBusy", "The store is down.");

/** Each request has a catalog of its own, so the class is changed. */
function failing(instance: object, method: string, errorFor: (...given: unknown[]) => Error | false) {
  const prototype = Object.getPrototypeOf(instance);
  const original = prototype[method];
  const spy = vi.spyOn(prototype, method).mockImplementation(function (this: unknown, ...given: unknown[]) {
    const error = errorFor(...given);
    return error ? Promise.reject(error) : original.apply(this, given);
  });
  onTestFinished(() => spy.mockRestore());
}

test("a deployment waits for its namespace's rate instead of failing", async () => {
  const { arm, catalog } = await startWithShop();
  await catalog.namespaces.update("shop", { maxOperationsPerSecond: 300 });
  const queues = Array.from({ length: 50 }, (_, index) => queue(`shop/q${index}`));
  expect((await arm.succeed("PUT", MAIN, deployment(queues))).properties.outputResources).toHaveLength(50);
});

test("when only the outputs fail, the answer and the record say that all is deployed", async () => {
  const { arm, catalog, server } = await startWithShop();
  failing(catalog, "findEntity", (_, name) => name === "other" && busy());
  const outputs = { size: { type: "int", value: `[reference('${SHOP}/queues/other', '2021-11-01').sizeInBytes]` } };
  const { status, body } = await arm.send("PUT", MAIN, deployment([queue("shop/a")], outputs));
  expect([status, body.error.message]).toEqual([503, expect.stringMatching(/^All 1 resources are deployed/)]);
  expect((await arm.get(MAIN)).properties).toMatchObject({ provisioningState: "Failed", error: body.error });
  expect(server.logged).toContainEqual(expect.stringMatching(/"action":"deploy".*"outcome":"failed"/));
});

test("a fault of the server's own says how far the deployment came, and nothing of its cause", async () => {
  const { arm, catalog } = await startWithShop();
  failing(catalog.entities, "create", (_, __, name) => name === "b" && new Error("secret"));
  const { status, body } = await arm.send("PUT", MAIN, deployment([queue("shop/a"), queue("shop/b")]));
  expect([status, body.error.message]).toEqual([500, expect.stringContaining("1 of 2")]);
  expect(JSON.stringify(body)).not.toContain("secret");
});

test("a deployment whose record cannot be stored has still succeeded", async () => {
  const { arm, catalog } = await startWithShop();
  failing(catalog.deployments, "add", busy);
  expect((await arm.succeed("PUT", MAIN, deployment([queue("shop/a")]))).properties).toMatchObject({
    provisioningState: "Succeeded",
    diagnostics: [{ code: "DetailsNotKept" }],
  });
});

test("a group that is deleted only in part says how many namespaces went", async () => {
  const { arm, catalog, server } = await startWithShop();
  await arm.succeed("PUT", bus("bank"), PLACE);
  failing(catalog.namespaces, "delete", (name) => name === "shop" && busy());
  const { status, body } = await arm.send("DELETE", GROUP);
  expect([status, body.error.message]).toEqual([503, expect.stringMatching(/'shop'.*1 of 2/)]);
  expect(server.logged).toContainEqual(expect.stringMatching(/"deleteResourceGroup".*"outcome":"failed"/));
});

test("what cannot be evaluated of a namespace is listed, or refused if it may protect", async () => {
  const { arm } = await startWithShop();
  const unknown = "[reference('vault').setting]";
  const vault = { type: "Microsoft.KeyVault/vaults", name: "vault" };
  const unsure = resource("", "shop", { disableLocalAuth: unknown }, PLACE);
  expect((await arm.send("PUT", MAIN, deployment([vault, unsure]))).body.error.message).toMatch(
    /disableLocalAuth cannot be evaluated.*Nothing was deployed/,
  );
  const more = { ...PLACE, tags: { a: "1", b: unknown }, identity: { type: "SystemAssigned" } };
  const { properties } = await arm.succeed("PUT", MAIN, deployment([vault, resource("", "shop", {}, more)]));
  expect(properties.diagnostics[1]).toMatchObject({
    code: "PropertySkipped",
    message: expect.stringMatching(/tags\.b/),
  });
  expect(await arm.get(SHOP)).toMatchObject({ tags: { a: "1" }, identity: more.identity });
});

test("one tenant's deployments do not push out another's in the same group", async () => {
  const { arm, as } = await startWithShop();
  await arm.succeed("PUT", bus("bank"), PLACE);
  const [shop, bank] = [await as("Manage@shop"), await as("Manage@bank")];
  await shop.succeed("PUT", MAIN, deployment([queue("shop/a")]));
  for (let index = 0; index < 101; index++)
    await bank.succeed("PUT", `${DEPLOYMENTS}/d${index}`, deployment([queue("bank/a")]));
  expect(await shop.names(DEPLOYMENTS)).toEqual(["main"]);
  expect(await bank.names(DEPLOYMENTS)).toHaveLength(99);
});

test("a body of too many values is refused before it is parsed, and commas in text do not count", async () => {
  const { arm } = await startWithShop();
  const holding = (value: unknown) => ({ properties: { template: { resources: [], variables: { value } } } });
  for (const value of [Array(250_000).fill(1), Array(70_000).fill([[[]]])])
    expect(await arm.outcome("PUT", MAIN, holding(value))).toBe("413 RequestEntityTooLarge");
  expect(await arm.outcome("PUT", MAIN, holding(",".repeat(300_000)))).toBe("200");
});
