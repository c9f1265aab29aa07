import { expect, onTestFinished, test } from "vitest";
import { startSecuredServer } from "../../support/secured-server.ts";
import { temporaryDirectory } from "../../support/server.ts";
import { armClient, bus, developmentToken, GROUP, relay, SUBSCRIPTION, startWithShop } from "./client.ts";

const GROUPS = `${SUBSCRIPTION}/resourcegroups`;
const ELSEWHERE = "/subscriptions/aaaaaaaa-0000-0000-0000-000000000000";
const PLACE = { location: "West Europe" };

test("a group is made, read in any case, tagged and deleted, and each change is audited", async () => {
  const { arm, server } = await startWithShop();
  const path = `${GROUPS}/Team`;
  expect([await arm.outcome("GET", path), await arm.outcome("HEAD", path)]).toEqual([
    "404 ResourceGroupNotFound",
    "404",
  ]);
  expect(await arm.outcome("PUT", path, { ...PLACE, tags: { a: "1" } })).toBe("201");
  expect(await arm.get(`${GROUPS}/TEAM`)).toMatchObject({ name: "Team", location: "westeurope", tags: { a: "1" } });
  expect((await arm.succeed("PATCH", path, { tags: { b: "2" } })).tags).toEqual({ b: "2" });
  expect(await arm.names(GROUPS)).toEqual(["busway", "main", "Team"]);
  expect(await arm.names(`${ELSEWHERE}/resourceGroups`)).toEqual(["busway"]);
  expect([
    await arm.outcome("PUT", path, PLACE),
    await arm.outcome("HEAD", path),
    await arm.outcome("PUT", path, { location: "eastus" }),
    await arm.outcome("PUT", `${GROUPS}/a%2Fb`, PLACE),
    await arm.outcome("PUT", `${GROUPS}/other`, {}),
    await arm.outcome("DELETE", path),
    await arm.outcome("DELETE", path),
  ]).toEqual([
    "200",
    "204",
    "409 InvalidResourceGroupLocation",
    "400 InvalidResourceGroup",
    "400 BadRequest",
    "200",
    "404 ResourceGroupNotFound",
  ]);
  for (const action of ["putResourceGroup", "deleteResourceGroup"]) {
    const record = new RegExp(`"actor":"jwt:ann".*"action":"${action}".*"outcome":"done".*"name":"Team"`);
    expect(server.logged).toContainEqual(expect.stringMatching(record));
  }
});

test("groups that are made at once are all kept, and outlive a restart", async () => {
  const options = { development: "on", storage: { kind: "directory", path: temporaryDirectory() } } as const;
  const token = await developmentToken("Manage");
  const names = Array.from({ length: 120 }, (_, index) => `group-${1000 + index}`);
  const first = await startSecuredServer(options);
  const made = names.map((name) => armClient(first.port, token).outcome("PUT", `${GROUPS}/${name}`, PLACE));
  expect(new Set(await Promise.all(made).finally(() => first.stop()))).toEqual(new Set(["201"]));

  const second = await startSecuredServer(options);
  onTestFinished(() => second.stop());
  expect(await armClient(second.port, token).names(`${GROUPS}?$top=1000`)).toEqual(["busway", ...names]);
});

test("deleting a group deletes its namespaces, and never one that was made in another way", async () => {
  const { arm, catalog } = await startWithShop();
  await arm.succeed("PUT", relay("edge"), PLACE);
  await arm.succeed("PUT", bus("bank").replace(SUBSCRIPTION, ELSEWHERE), PLACE);
  await catalog.namespaces.create("by-hand");
  expect(await arm.names(`${GROUP}/resources`)).toEqual(["shop", "edge"]);
  expect(await arm.outcome("DELETE", `${GROUPS}/busway`)).toBe("409 ResourceGroupDeletionBlocked");
  expect(await arm.outcome("DELETE", GROUP)).toBe("200");
  expect(
    catalog.namespaces
      .list()
      .map(({ name }) => name)
      .sort(),
  ).toEqual(["bank", "by-hand", "default"]);
});

test("a namespace's owner reads the group that holds it, and learns nothing of the others", async () => {
  const { arm, as } = await startWithShop();
  await arm.succeed("PUT", GROUP, { location: "northeurope", tags: { team: "a" } });
  await arm.succeed("PUT", bus("bank"), PLACE);
  await arm.succeed("PUT", `${GROUPS}/secret`, PLACE);
  await arm.succeed("PUT", `${ELSEWHERE}/resourceGroups/far`, PLACE);
  const owner = await as("Manage@shop");
  expect((await owner.get(GROUPS)).value).toMatchObject([{ name: "main", tags: { team: "a" } }]);
  expect(await owner.names(`${GROUP}/resources`)).toEqual(["shop"]);
  expect(await owner.names(`${SUBSCRIPTION}/locations`)).toEqual(["northeurope"]);
  const subscriptionsOf = async (client: typeof arm) =>
    (await client.get("/subscriptions")).value.map(({ id }: { id: string }) => id);
  expect([await subscriptionsOf(owner), await subscriptionsOf(arm)]).toEqual([
    [SUBSCRIPTION],
    [SUBSCRIPTION, ELSEWHERE],
  ]);

  const tries = [
    ...["secret", "missing"].flatMap((name) => [
      ["GET", `${GROUPS}/${name}`],
      ["GET", `${GROUPS}/${name}/resources`],
    ]),
    ...["PUT", "PATCH", "DELETE"].map((method) => [method, GROUP]),
  ];
  for (const [method, path] of tries) expect(await owner.outcome(method!, path!), path).toBe("403 AuthorizationFailed");
  expect(await (await as("View")).outcome("DELETE", GROUP)).toBe("403 AuthorizationFailed");
});

test("the providers that Busway has are registered, and any other is named as missing", async () => {
  const { arm } = await startWithShop();
  const providers = `${SUBSCRIPTION}/providers`;
  expect(await arm.succeed("POST", `${providers}/microsoft.servicebus/register`)).toMatchObject({
    namespace: "Microsoft.ServiceBus",
    registrationState: "Registered",
  });
  expect((await arm.get(providers)).value).toHaveLength(3);
  expect(await arm.outcome("GET", `${providers}/Microsoft.Storage`)).toBe("404 InvalidResourceNamespace");
});
