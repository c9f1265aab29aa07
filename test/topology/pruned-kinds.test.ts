import { expect, test } from "vitest";
import { useServer } from "../support/server.ts";
import { fileOf } from "./config-parts.ts";
import { emptyNamespace } from "./importing.ts";

const server = useServer();

const templateOf = (...providers: string[]) =>
  JSON.stringify({ resources: providers.map((each) => ({ type: `Microsoft.${each}/namespaces`, name: "shop" })) });

test.each([
  ["Service Bus Explorer's export", "<Entities><Queues/></Entities>", ["Relays"]],
  ["a template for Service Bus", templateOf("ServiceBus"), ["Relays"]],
  ["a template for Relay", templateOf("Relay"), ["Queues", "Topics"]],
  ["a template for both", templateOf("ServiceBus", "Relay"), []],
  ["a config file", fileOf({}), []],
])("a prune to %s lists and deletes only the kinds that it could hold", async (_, text, kept) => {
  const { api, entities } = await emptyNamespace(server);
  await api.call(
    "importConfig",
    {},
    fileOf({ Queues: [{ Name: "q" }], Topics: [{ Name: "t" }], Relays: [{ Name: "r" }] }),
  );
  const [file, others] = [Buffer.from(text), 3 - kept.length];
  for (const prune of [false, true])
    expect((await api.call("checkConfig", { prune }, file)).changes).toHaveLength(others);
  expect(await api.call("importConfig", { prune: true }, file)).toMatchObject({ deleted: others });
  const left = await entities();
  expect(["Queues", "Topics", "Relays"].filter((kind) => left[kind]?.length > 0)).toEqual(kept);
});
