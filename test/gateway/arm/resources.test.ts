import { describe, expect, test } from "vitest";
import { FOREVER_MS } from "../../../src/model/limits.ts";
import { AmqpClient } from "../../auth/clients.ts";
import { withoutBrake } from "../../auth/without-brake.ts";
import { atomEntry, sign } from "../../support/secured-server.ts";
import { bus, GROUP, relay, SHOP, SUBSCRIPTION, startWithShop } from "./client.ts";

withoutBrake();

const ORDERS = `${SHOP}/queues/orders`;
const AUDIT = `${SHOP}/topics/events/subscriptions/audit`;
const AUDIT_NAME = { namespace: "shop", topic: "events", subscription: "audit" };

describe("namespaces", () => {
  test("a PUT replaces tags and properties, and a PATCH changes only what it names", async () => {
    const { arm } = await startWithShop();
    const asked = { location: "North Europe", sku: { name: "premium", capacity: 2 }, tags: { team: "a", empty: "" } };
    await arm.succeed("PUT", SHOP, { ...asked, properties: { zoneRedundant: true } });
    await arm.succeed("PATCH", SHOP, { tags: { team: "b" }, properties: { minimumTlsVersion: "1.1" } });
    const patched = await arm.get(SHOP.toUpperCase());
    expect(patched).toMatchObject({
      sku: { name: "Premium", tier: "Premium", capacity: 2 },
      properties: { zoneRedundant: true, minimumTlsVersion: "1.1", provisioningState: "Succeeded" },
    });
    expect(patched.tags).toEqual({ team: "b" });
    expect((await arm.succeed("PUT", SHOP, patched)).tags).toEqual({ team: "b" });

    const replaced = await arm.succeed("PUT", SHOP, { location: "northeurope" });
    expect([replaced.id, replaced.tags, replaced.properties.zoneRedundant]).toEqual([SHOP, {}, false]);
  });

  test("its tags are also a resource, in which they can be merged, replaced and deleted", async () => {
    const { arm } = await startWithShop();
    const path = `${SHOP}/providers/Microsoft.Resources/tags/default`;
    const patch = async (operation: string, tags: object) =>
      (await arm.succeed("PATCH", path, { operation, properties: { tags } })).properties.tags;
    await arm.put(path, { tags: { a: "1", b: "2" } });
    expect(await patch("Merge", { B: "3", c: "4" })).toEqual({ a: "1", B: "3", c: "4" });
    expect(await patch("Delete", { a: "9", b: "3", c: "" })).toEqual({ a: "1" });
    const fifty = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`t${index}`, ""]));
    await expect(patch("Merge", fifty)).rejects.toThrow("InvalidTag");
    await patch("Replace", { d: "5" });
    expect((await arm.get(SHOP)).tags).toEqual({ d: "5" });
    await arm.succeed("DELETE", path);
    expect((await arm.get(path)).properties.tags).toEqual({});
  });

  test("one belongs to its subscription, group and provider", async () => {
    const { arm } = await startWithShop();
    const body = { location: "northeurope" };
    for (const elsewhere of [SHOP.replace("main", "other"), SHOP.replace("0001", "0009"), relay("shop")]) {
      expect(await arm.outcome("GET", elsewhere)).toBe("404 ResourceNotFound");
      expect(await arm.outcome("GET", `${elsewhere}/authorizationRules`)).toBe("404 ParentResourceNotFound");
      expect(await arm.outcome("PUT", elsewhere, body)).toBe("409 Conflict");
      expect(await arm.outcome("DELETE", elsewhere)).toBe("204");
    }
    expect(await arm.outcome("PUT", SHOP, { location: "eastus" })).toBe("409 InvalidResourceLocation");
    expect(await arm.names(bus(""))).toEqual(["shop"]);
    expect(await arm.names(`${SUBSCRIPTION}/providers/Microsoft.ServiceBus/namespaces`)).toEqual(["default", "shop"]);
    expect([await arm.outcome("DELETE", SHOP), await arm.outcome("DELETE", SHOP)]).toEqual(["200", "204"]);
  });

  test("one that was made in another way answers in any group, until a PUT ties it to one", async () => {
    const { arm, catalog } = await startWithShop();
    await catalog.namespaces.create("old", { aliases: ["older"] });
    await arm.put(`${bus("older")}/queues/a`);
    await arm.put(`${relay("old").replace("main", "other")}/hybridConnections/b`);
    expect((await catalog.entities.list("old", null, { skip: 0, top: 9 })).map(({ name }) => name)).toEqual(["a", "b"]);
    await arm.succeed("PUT", bus("old"), { location: "eastus" });
    expect(await arm.outcome("GET", bus("old").replace("main", "other"))).toBe("404 ResourceNotFound");
    expect(await arm.outcome("DELETE", bus("default"))).toBe("400 BadRequest");
  });

  test("its endpoint has the host name that reaches it", async () => {
    const { arm, server } = await startWithShop();
    const endpointOf = async (name: string) => (await arm.get(bus(name))).properties.serviceBusEndpoint;
    expect(await endpointOf("shop")).toBe(`http://shop.localhost:${server.port}/`);
    expect(await endpointOf("default")).toBe(`http://127.0.0.1:${server.port}/`);
  });

  test("disableLocalAuth shuts out its keys and its entities' keys, even on a link that is open", async () => {
    const { arm, server } = await startWithShop();
    await arm.put(ORDERS);
    for (const holder of [SHOP, ORDERS]) {
      await arm.put(`${holder}/authorizationRules/app`, { rights: ["Send"] });
      const { primaryKey } = await arm.succeed("POST", `${holder}/authorizationRules/app/listKeys`);
      const token = sign({ keyName: "app@shop", key: primaryKey });
      const client = new AmqpClient(server.port);
      expect(await client.putToken(token, "orders")).toBe(202);
      const link = client.connection.open_sender("orders");
      expect(await client.opened(link)).toBeNull();
      const closed = client.closed(link);

      await arm.succeed("PATCH", SHOP, { properties: { disableLocalAuth: true } });
      expect(await closed).toBe("amqp:unauthorized-access");
      expect(await new AmqpClient(server.port).putToken(token, "orders")).toBe(401);
      await arm.succeed("PATCH", SHOP, { properties: { disableLocalAuth: false } });
      expect(await new AmqpClient(server.port).putToken(token, "orders")).toBe(202);
    }
  });
});

describe("entities", () => {
  test("what is read can be sent back unchanged, and what is left out returns to its default", async () => {
    const { arm, catalog } = await startWithShop();
    const settingsNow = async () => (await catalog.findEntity("shop", "orders", { stored: true }))!.settings;
    await arm.put(ORDERS, { LockDuration: "PT45S", maxDeliveryCount: "3", enablePartitioning: "true", forwardTo: "" });
    await arm.put(`${ORDERS}/authorizationRules/app`, { rights: ["Manage"] });
    const unsaid = { userMetadata: "note", historyMs: 60_000 };
    await catalog.entities.update("shop", "queue", "orders", (current) => ({ ...current, ...unsaid }));
    const before = await settingsNow();
    expect(before).toMatchObject({ lockDurationMs: 45_000, maxDeliveryCount: 3, defaultTimeToLiveMs: FOREVER_MS });

    const read = await arm.get(ORDERS);
    expect(read).toMatchObject({ id: ORDERS, properties: { maxSizeInMegabytes: 16_384, messageCount: 0 } });
    await arm.succeed("PUT", ORDERS, read);
    expect(await settingsNow()).toEqual(before);
    await arm.put(ORDERS);
    expect(await settingsNow()).toEqual({ ...before, lockDurationMs: 60_000, maxDeliveryCount: 10 });
  });

  test("a Premium namespace has larger messages, and does not multiply a size by the partitions", async () => {
    const { arm } = await startWithShop();
    await arm.succeed("PATCH", SHOP, { sku: { name: "Premium" } });
    expect((await arm.put(ORDERS, { enablePartitioning: true, maxSizeInMegabytes: 2048 })).properties).toMatchObject({
      maxSizeInMegabytes: 2048,
      maxMessageSizeInKilobytes: 1024,
    });
  });

  test("a tilde stands for a slash, unless an entity has that very name", async () => {
    const { arm, catalog } = await startWithShop();
    await catalog.entities.create("shop", "queue", "c~d");
    await arm.put(`${SHOP}/queues/a~b`);
    await arm.put(`${SHOP}/queues/c~d`, { forwardTo: "a~b" });
    expect(await catalog.entities.list("shop", null, { skip: 0, top: 9 })).toMatchObject([
      { name: "a/b" },
      { name: "c~d", settings: { forwardTo: "a/b" } },
    ]);
    expect((await arm.get(`${SHOP}/queues/a%2Fb`)).name).toBe("a~b");
    expect((await arm.get(`${SHOP}/queues/c~d`)).properties.forwardTo).toBe("a~b");
  });

  test("a queue is not reached as a topic", async () => {
    const { arm } = await startWithShop();
    await arm.put(ORDERS);
    const topic = `${SHOP}/topics/orders`;
    expect(await arm.outcome("GET", topic)).toBe("404 EntityNotFound");
    expect(await arm.outcome("PUT", topic, {})).toBe("409 Conflict");
    expect(await arm.outcome("PUT", `${topic}/authorizationRules/a`, {})).toBe("404 EntityNotFound");
    expect([await arm.outcome("DELETE", topic), await arm.outcome("GET", ORDERS)]).toEqual(["204", "200"]);
  });

  test("PUTs of one new name at the same moment all succeed", async () => {
    const { arm } = await startWithShop();
    for (const path of [bus("new"), `${SHOP}/topics/events`, AUDIT]) {
      const outcomes = await Promise.all([1, 2, 3].map(() => arm.outcome("PUT", path, { location: "x" })));
      expect(outcomes).toEqual(["200", "200", "200"]);
    }
  });

  test("following nextLink gives each of 1,100 queues once", async () => {
    const { arm, catalog } = await startWithShop();
    const names = Array.from({ length: 1100 }, (_, index) => `q${String(index).padStart(4, "0")}`);
    for (let start = 0; start < names.length; start += 50) {
      const batch = names.slice(start, start + 50).map((name) => ({ name, settings: {} }));
      await catalog.entities.createAll("shop", "queue", batch);
    }
    const pages = [await arm.get(`${SHOP}/queues`)];
    while (pages.at(-1).nextLink) pages.push(await arm.get(pages.at(-1).nextLink));
    expect(pages).toHaveLength(11);
    expect(pages.flatMap(({ value }) => value.map(({ name }: { name: string }) => name))).toEqual(names);
    expect(await arm.names(`${SHOP}/queues?$skip=1098&$top=1`)).toEqual(["q1098"]);
  });
});

describe("rules", () => {
  test("a new one takes the place of the rule that lets everything in, but not of a $Default that was written", async () => {
    const { arm } = await startWithShop();
    await arm.put(`${SHOP}/topics/events`);
    await arm.put(AUDIT);
    expect((await arm.get(`${AUDIT}/rules/$Default`)).properties.sqlFilter.sqlExpression).toBe("1=1");
    await arm.put(`${AUDIT}/rules/large`, { sqlFilter: { sqlExpression: "amount > 9" } });
    await arm.put(AUDIT);
    expect(await arm.names(`${AUDIT}/rules`)).toEqual(["large"]);
    await arm.put(`${AUDIT}/rules/$Default`, { sqlFilter: { sqlExpression: "1=1" } });
    await arm.put(`${AUDIT}/rules/red`, { filterType: "SqlFilter", correlationFilter: { label: "red" } });
    expect((await arm.names(`${AUDIT}/rules`)).sort()).toEqual(["$Default", "large", "red"]);
    expect((await arm.get(`${AUDIT}/rules/red`)).properties.correlationFilter).toEqual({ label: "red" });
  });

  test("sending one back keeps the types and parameters that Resource Manager cannot show", async () => {
    const { arm, catalog } = await startWithShop();
    await arm.put(`${SHOP}/topics/events`);
    await arm.put(AUDIT);
    const values = [["@n", { type: "int", value: 5 }]] as const;
    const filters = [
      { kind: "sql", expression: "a > @n", parameters: values },
      { kind: "correlation", fields: {}, properties: values },
    ] as const;
    for (const filter of filters) {
      const action = { expression: "SET b = @n", parameters: values };
      const stored = await catalog.rules.create(AUDIT_NAME, { name: filter.kind, filter, action });
      const path = `${AUDIT}/rules/${filter.kind}`;
      await arm.succeed("PUT", path, await arm.get(path));
      expect(await catalog.rules.find(AUDIT_NAME, filter.kind)).toEqual(stored);
    }
  });
});

test("bad input is refused with Azure's shape of error, names its cause, and changes nothing", async () => {
  const { arm } = await startWithShop();
  await arm.put(`${SHOP}/topics/events`);
  await arm.put(AUDIT);
  const before = await arm.get(SHOP);
  const manyTags = Object.fromEntries(Array.from({ length: 51 }, (_, index) => [`t${index}`, ""]));
  const cases: [string, string, unknown, number, string, string][] = [
    ["PUT", ORDERS, { properties: { lockDuraton: "PT5S" } }, 400, "BadRequest", "properties.lockDuraton"],
    ["PUT", ORDERS, { properties: { lockDuration: "PT1H" } }, 400, "BadRequest", "PT5M"],
    ["PUT", ORDERS, { properties: { maxDeliveryCount: [] } }, 400, "BadRequest", "properties.maxDeliveryCount"],
    ["PUT", ORDERS, { properties: { forwardTo: "gone" } }, 400, "BadRequest", "exists"],
    ["PUT", ORDERS, { properties: { forwardTo: "sb://default.x/events" } }, 400, "BadRequest", "namespace 'shop'"],
    ["PUT", ORDERS, { lockDuration: "PT5S" }, 400, "BadRequest", "lockDuration"],
    ["PUT", ORDERS, { tags: { a: "b" } }, 400, "BadRequest", "tags.a"],
    ["PUT", ORDERS, "{", 400, "InvalidRequestContent", "JSON"],
    ["PUT", ORDERS, " ".repeat(5 << 20), 413, "RequestEntityTooLarge", "limit"],
    ["PUT", `${SHOP}/queues/a%3Fb`, {}, 400, "BadRequest", "valid queue name"],
    ["PUT", AUDIT, { properties: { isClientAffine: true } }, 400, "BadRequest", "isClientAffine"],
    ["PUT", AUDIT, { properties: { requiresSession: true } }, 400, "BadRequest", "cannot be changed"],
    ["PUT", `${AUDIT}/rules/a`, { properties: { sqlFilter: { sqlExpression: "a >" } } }, 400, "BadRequest", "SQL"],
    ["PUT", `${SHOP}/authorizationRules/a`, { properties: { rights: [] } }, 400, "BadRequest", "rights"],
    ["PUT", bus("new"), {}, 400, "LocationRequired", "location"],
    ["PUT", bus("no_good"), { location: "x" }, 400, "BadRequest", "valid namespace name"],
    ["PATCH", SHOP, { tags: manyTags }, 400, "InvalidTag", "50"],
    ["PATCH", SHOP, { tags: { "a<b": "" } }, 400, "InvalidTag", "a<b"],
    ["PATCH", SHOP, { sku: { name: "Gold" } }, 400, "BadRequest", "sku.name"],
    ["PATCH", SHOP, { properties: { encryption: { a: "x".repeat(20_000) } } }, 400, "BadRequest", "16384"],
    ["PATCH", ORDERS, {}, 405, "MethodNotAllowed", "PUT"],
    ["GET", ORDERS, undefined, 404, "EntityNotFound", "orders"],
    ["GET", `${SHOP}/queues?$top=0`, undefined, 400, "BadRequest", "$top"],
    ["GET", `${SHOP}/queues?$filter=x`, undefined, 400, "InvalidQueryParameter", "$filter"],
    ["GET", `${SHOP}?api-version=new`, undefined, 400, "InvalidApiVersionParameter", "new"],
    ["GET", SHOP.replace("0001", "x"), undefined, 400, "InvalidSubscriptionId", "GUID"],
    ["GET", `${GROUP}/providers/Microsoft.Web/sites/a`, undefined, 400, "InvalidResourceType", "Microsoft.Web"],
  ];
  for (const [method, path, body, status, code, words] of cases) {
    expect.soft(await arm.send(method, path, body), `${method} ${path} ${words}`).toMatchObject({
      status,
      body: { error: { code, message: expect.stringContaining(words) } },
    });
  }
  expect(await arm.get(SHOP)).toEqual(before);
  expect([await arm.names(`${SHOP}/queues`), await arm.names(`${AUDIT}/rules`)]).toEqual([[], ["$Default"]]);
});

test("calls count towards the namespace's rate", async () => {
  const { arm, catalog } = await startWithShop();
  await catalog.namespaces.update("shop", { maxOperationsPerSecond: 1 });
  await expect.poll(() => arm.outcome("GET", `${SHOP}/queues`)).toBe("429 TooManyRequests");
});

test("a queue named subscriptions is still administered, with any version", async () => {
  const { server } = await startWithShop();
  const url = (version: string) => `http://127.0.0.1:${server.port}/subscriptions?api-version=${version}`;
  const headers = { authorization: sign() };
  const created = await fetch(url("2021-05"), { method: "PUT", headers, body: atomEntry("QueueDescription") });
  expect(created.status).toBe(201);
  expect(await (await fetch(url("2021-05-01"), { headers })).text()).toContain("<QueueDescription");
});
