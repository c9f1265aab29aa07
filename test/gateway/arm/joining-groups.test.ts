import { expect, test } from "vitest";
import { bus, GROUP, SUBSCRIPTION, startWithShop } from "./client.ts";

const PLACE = { location: "northeurope" };
const GROUPS = `${SUBSCRIPTION}/resourceGroups`;
const LOOSE = bus("loose");

async function start() {
  const { arm, as, catalog } = await startWithShop();
  await arm.succeed("PUT", GROUP, { ...PLACE, tags: { cost: "secret" } });
  await arm.succeed("PUT", `${GROUPS}/empty`, PLACE);
  await catalog.namespaces.create("loose");
  return { arm, as, groupOfLoose: () => catalog.findNamespace("loose")?.resourceManager?.resourceGroup };
}

test("no change by its owner puts a namespace in a group that the owner cannot see, be it there or not", async () => {
  const { as, groupOfLoose } = await start();
  const owner = await as("Manage@loose");
  const tags = { properties: { tags: { a: "1" } } };
  for (const group of ["main", "empty", "not-yet-made"]) {
    const path = LOOSE.replace("/main/", `/${group}/`);
    const tagsPath = `${path}/providers/Microsoft.Resources/tags/default`;
    expect([
      await owner.outcome("PUT", path, PLACE),
      await owner.outcome("PUT", path.replace("ServiceBus", "Relay"), PLACE),
      await owner.outcome("PATCH", path, { tags: {} }),
      await owner.outcome("PUT", tagsPath, tags),
      await owner.outcome("PATCH", tagsPath, { ...tags, operation: "Merge" }),
      await owner.outcome("DELETE", tagsPath),
      await owner.outcome("PUT", `${path}/networkRuleSets/default`, { properties: {} }),
      await owner.outcome("GET", `${GROUPS}/${group}`),
    ]).toEqual(Array(8).fill("403 AuthorizationFailed"));
  }
  expect(groupOfLoose()).toBeUndefined();
  expect(await owner.names(GROUPS)).toEqual(["busway"]);
});

test.each([
  ["busway", ["Manage@loose"]],
  ["main", ["Manage@loose", "View@shop"]],
  ["empty", ["Manage@*"]],
])("a namespace joins the group %s for %j, and its owner can then change it", async (group, roles) => {
  const { as, groupOfLoose } = await start();
  const path = LOOSE.replace("/main/", `/${group}/`);
  await (await as(...roles)).succeed("PUT", path, PLACE);
  expect(groupOfLoose()).toBe(group);
  expect(await (await as("Manage@loose")).outcome("PATCH", path, { tags: { a: "1" } })).toBe("200");
});
