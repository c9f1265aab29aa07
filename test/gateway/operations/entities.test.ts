import { once } from "node:events";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { CONTRACTS } from "../../../src/api/contracts.ts";
import { ROUTES } from "../../../src/api/route-table.ts";
import type { Steps } from "../../../src/api/types.ts";
import { tokenFor } from "../../../src/auth/client-token.ts";
import { parseConnectionString } from "../../../src/auth/connection-string.ts";
import { Bus, bodies, expectRefusal, Readable, range, uniqueName } from "../../support/bus.ts";
import { apiFor, useNamespace } from "./api.ts";

const { server, namespace, bus, api } = useNamespace();
const unit = () => apiFor(server.connectionString);
const sql = (expression: string) => ({ filter: { kind: "sql", expression } }) as const;

describe("entities", () => {
  test("are created, changed and deleted as the SDK then sees them", async () => {
    const path = "shop/eu/orders";
    await api.call("createEntity", { path }, { kind: "queue", settings: { maxDeliveryCount: 3 } });
    await api.call("updateEntity", { path: path.toUpperCase() }, { settings: { lockDurationMs: 30_000 } });
    expect(await bus.admin.getQueue(path)).toMatchObject({ maxDeliveryCount: 3, lockDuration: "PT30S" });

    const change = (settings: object) => api.call("updateEntity", { path }, { settings });
    await expect(api.call("createEntity", { path }, { kind: "topic" })).rejects.toMatchObject({ status: 409 });
    await expect(change({ lockDurationMs: 1 })).rejects.toThrow("lockDurationMs must be from 5 seconds to 5 minutes.");
    await expect(change({ accepts: "http" })).rejects.toThrow("A queue has no setting 'accepts'.");
    await expect(change({ authorizationRules: [] })).rejects.toMatchObject({ status: 400 });
    await expect(api.call("deleteEntity", { path: `${path}/$DeadLetterQueue` })).rejects.toMatchObject({ status: 400 });
    await api.call("deleteEntity", { path });
    expect(await bus.admin.queueExists(path)).toBe(false);
  });

  test("are listed in pages, by kind and by part of their name, as soon as they exist", async () => {
    const names = async (query: object) => {
      const { items, total } = await api.call("listEntities", { contains: "PAGED", ...query });
      return [total, ...items.map(({ name }) => name)];
    };
    await Promise.all(range(5).map((n) => bus.queue({}, `paged-${n}`)));
    expect(await names({ skip: 3, top: 10 })).toEqual([5, "paged-3", "paged-4"]);
    await api.call("createEntity", { path: "a-paged-relay" }, { kind: "relay" });
    expect(await names({ top: 2 })).toEqual([6, "a-paged-relay", "paged-0"]);
    expect(await names({ kind: "relay" })).toEqual([1, "a-paged-relay"]);
  });

  test("a topic counts what waits in its subscriptions, and every answer fits its schema", async () => {
    const topic = await bus.topic();
    const [one] = [await topic.subscription({}, "one"), await topic.subscription({}, "two")];
    await topic.send(1, 2, 3);
    await one.take(2);
    const path = topic.name;
    expect(await api.call("getEntity", { path })).toMatchObject({
      subscriptionCount: 2,
      counts: { active: 4, enqueuedTotal: 3, completedTotal: 2 },
    });
    const subscriptions = await api.call("listSubscriptions", { path });
    expect(subscriptions.items).toMatchObject([
      { path: `${path}/Subscriptions/one`, counts: { active: 1 } },
      { path: `${path}/Subscriptions/two`, counts: { active: 3 } },
    ]);
    const answers = {
      listSubscriptions: subscriptions,
      listEntities: await api.call("listEntities", {}),
      browse: await api.call("browse", { path: one.path }),
      listRules: await api.call("listRules", { path: one.path }),
      listConnections: await api.call("listConnections", {}),
      getStatus: await unit().call("getStatus", {}),
    };
    for (const [name, answer] of Object.entries(answers)) {
      expect(CONTRACTS[name as keyof typeof answers].reply.parse(answer), name).toEqual(answer);
    }
  });
});

describe("rules", () => {
  test("route messages once they are put, and the tester says why without sending", async () => {
    const topic = await bus.topic();
    const subscription = new Readable(bus, "large", topic.name);
    const { path } = subscription;
    await api.call("createEntity", { path }, { kind: "subscription", rule: sql("total > 10") });
    await api.call("putRule", { path, name: "$Default" }, sql("total > 1000"));
    await api.call("putRule", { path, name: "vip" }, { filter: { kind: "correlation", fields: { subject: "vip" } } });
    await expect(api.call("putRule", { path, name: "bad" }, sql("total >"))).rejects.toMatchObject({ status: 400 });

    const message = { body: "", applicationProperties: { total: 999 } };
    expect((await api.call("testRouting", { path: topic.name }, { message })).items).toMatchObject([
      { rule: { name: "$Default" }, explanation: { outcome: "false", condition: { values: [{ value: "999" }] } } },
      { rule: { name: "vip" }, explanation: { outcome: expect.not.stringMatching("true") } },
    ]);
    expect(await api.call("testRule", {}, { rule: sql("total = 999"), message })).toMatchObject({ outcome: "true" });

    await api.call("deleteRule", { path, name: "vip" });
    await topic.send(
      { body: "vip", subject: "vip" },
      ...[999, 1001].map((total) => ({ body: total, applicationProperties: { total } })),
    );
    expect(bodies(await subscription.peekAll())).toEqual([1001]);
  });

  test("a rule's time keeps its ticks and its lack of a zone, and matches a message of the same millisecond", async () => {
    const topic = await bus.topic();
    const subscription = new Readable(bus, "timed", topic.name);
    const { path } = subscription;
    const at = new Date("2030-01-02T03:04:05.678Z");
    const time = { type: "dateTime", value: at.getTime(), zoneless: true } as const;
    const withTicks = (ticks: number) => ({
      filter: { kind: "correlation", properties: [["at", { ...time, ticks }]] } as const,
    });
    await api.call("createEntity", { path }, { kind: "subscription", rule: withTicks(9999) });
    expect((await api.call("listRules", { path })).items).toMatchObject([withTicks(9999)]);
    await expect(api.call("putRule", { path, name: "bad" }, withTicks(10_000))).rejects.toMatchObject({ status: 400 });
    await topic.send({ body: "then", applicationProperties: { at } }, { body: "never" });
    expect(bodies(await subscription.peekAll())).toEqual(["then"]);
  });
});

describe("keys", () => {
  test.each(["the namespace", "an entity"])("of %s work by their connection string until rotated", async (holder) => {
    const queue = await bus.queue();
    const key = { path: holder === "an entity" ? queue.name : undefined, name: uniqueName("key") };
    const send = (connectionString: string) =>
      bus.newClient({}, connectionString).createSender(queue.name).sendMessages({ body: 1 });
    const { secrets } = await api.call("putKey", key, { rights: ["Send"] });
    await send(secrets!.primaryConnectionString);

    const rotated = await api.call("rotateKey", key, { secret: "primary" });
    await expectRefusal(send(secrets!.primaryConnectionString), "UnauthorizedAccess");
    await send(secrets!.secondaryConnectionString);
    await send(rotated.secrets!.primaryConnectionString);
    expect(JSON.stringify(await api.call("getEntity", { path: queue.name }))).not.toContain(secrets!.secondaryKey);

    await api.call("deleteKey", key);
    await expectRefusal(send(secrets!.secondaryConnectionString), "UnauthorizedAccess");
    await expect(api.call("deleteKey", key)).rejects.toMatchObject({ status: 404 });
  });
});

describe("namespaces", () => {
  test("have their own entities, key and quota, and take a copy of another's entities", async () => {
    const name = uniqueName("ns");
    const { connectionString } = await unit().call("createNamespace", { name }, { maxEntities: 1 });
    const own = new Bus({ connectionString });
    await own.admin.createQueue("only");
    await expect(own.admin.createQueue("one-too-many")).rejects.toThrow(/quota/);
    expect(await bus.admin.queueExists("only")).toBe(false);
    await own.admin.deleteQueue("only");

    await unit().call("updateNamespace", { name }, { maxEntities: 100 });
    await (await bus.topic()).subscription();
    const config = await api.call("exportConfig", {});
    const copy = apiFor(connectionString);
    expect((await copy.call("importConfig", {}, Buffer.from(config))).created).toBeGreaterThan(0);
    expect(await copy.call("importConfig", {}, Buffer.from(config))).toMatchObject({ created: 0, updated: 0 });
    expect((await copy.call("exportConfig", {})).replace(name, namespace.name)).toBe(config);

    await unit().call("deleteNamespace", { name });
    expect((await unit().call("listNamespaces", {})).items.map((each) => each.name)).not.toContain(name);
    await expect(copy.call("listEntities", {})).rejects.toMatchObject({ status: 401 });
  });

  const fileOf = (queueCount: number) => {
    const Queues = range(queueCount).map((n) => ({ Name: `queue-${n}` }));
    const Topics = [{ Name: "events", Subscriptions: [{ Name: "a" }, { Name: "b" }] }];
    return Buffer.from(JSON.stringify({ UserConfig: { Namespaces: [{ Name: "any", Queues, Topics }] } }));
  };

  test("an import, an export and a deletion show their progress", async () => {
    const { name, connectionString } = await unit().call("createThrowawayNamespace", {});
    const own = apiFor(connectionString);
    const seen: string[] = [];
    const note = ({ finished, total }: Steps) => void seen.push(`${finished}/${total}`);
    await own.call("createEntity", { path: "queue-7" }, { kind: "queue" });

    expect(await own.watch(note, "importConfig", {}, fileOf(120))).toMatchObject({ created: 122, unchanged: 1 });
    expect(seen.splice(0)).toEqual(["0/123", "50/123", "100/123", "120/123"]);
    expect(await own.watch(note, "exportConfig", {})).toBe(await own.call("exportConfig", {}));
    expect(seen.splice(0)).toEqual(["0/1", "1/3", "2/3"]);
    await unit().watch(note, "deleteNamespace", { name });
    expect(seen).toEqual(["0/121", "100/121"]);
    await expect(unit().watch(note, "deleteNamespace", { name })).rejects.toMatchObject({ status: 404 });
  });

  test("closing the request stops an import, and a quota refuses one before it begins", async () => {
    const { name, connectionString } = await unit().call("createThrowawayNamespace", {});
    onTestFinished(() => unit().call("deleteNamespace", { name }));
    const own = apiFor(connectionString);
    const count = async () => (await own.call("listEntities", { top: 1 })).total;
    await unit().call("updateNamespace", { name }, { maxEntities: 4 });
    await expect(own.call("importConfig", {}, fileOf(10))).rejects.toThrow(/The file.*quota of 4/);
    expect(await count()).toBe(0);

    await unit().call("updateNamespace", { name }, { maxEntities: 10_000 });
    const cancellation = new AbortController();
    const cancel = ({ finished }: Steps) => finished > 0 && cancellation.abort();
    await expect(own.watch(cancel, "importConfig", {}, fileOf(5000), cancellation.signal)).rejects.toThrow(
      /^Stopped after \d+ of about/,
    );
    // Creations take turns, so an import that went on would get some in between these.
    const hasStopped = async () => {
      const before = await count();
      for (const _ of range(5)) await own.call("createEntity", { path: uniqueName() }, { kind: "queue" });
      return (await count()) === before + 5;
    };
    await expect.poll(hasStopped).toBe(true);
    expect(await count()).toBeLessThan(5000);
  });
});

describe("the unit", () => {
  test("shows an owner for every container", async () => {
    const { nodes, containers } = await unit().call("getStatus", {});
    expect(containers.length).toBeGreaterThanOrEqual(16);
    for (const { owner } of containers) expect(nodes.map(({ id }) => id)).toContain(owner);
  });

  test("lists a namespace's connections on every gateway, and cuts one", async () => {
    const queue = await bus.queue();
    const sender = bus.newClient({ retryOptions: { maxRetries: 3, retryDelayInMs: 10 } }).createSender(queue.name);
    await sender.sendMessages({ body: 1 });
    const find = async (from = api) =>
      (await from.call("listConnections", {})).items.find(({ links }) =>
        links.some(({ address }) => address.includes(queue.name)),
      );
    const connection = await find();
    expect(connection).toMatchObject({ links: [{ role: "sender" }], client: expect.stringMatching(/\d/) });
    expect(await find(unit())).toBeUndefined();
    await expect(unit().call("dropConnection", { id: connection!.id })).rejects.toMatchObject({ status: 404 });
    await api.call("dropConnection", { id: connection!.id });
    await expect.poll(find).toBeUndefined();
    // Closed before it has noticed the cut, the SDK would wait a minute for an answer.
    await sender.sendMessages({ body: 2 });
  });

  test("lists a relay's listeners", async () => {
    const path = uniqueName("relay");
    await api.call("createEntity", { path }, { kind: "relay" });
    const token = tokenFor(parseConnectionString(namespace.connectionString), path, Date.now())!;
    const url = server.url(`/$hc/${path}?sb-hc-action=listen&sb-hc-id=mine`).replace("http", "ws");
    const listener = new WebSocket(url, { headers: { ServiceBusAuthorization: token } });
    await once(listener, "open");
    await expect.poll(async () => (await api.call("listListeners", { path })).items).toMatchObject([{ id: "mine" }]);
    expect(await api.call("getEntity", { path })).toMatchObject({ listenerCount: 1, channels: 0, dynamic: false });
    listener.close();
  });

  test("describes every route in OpenAPI, with no reference left dangling", async () => {
    const document = await api.call("getOpenApi", {});
    const text = JSON.stringify(document);
    const described = [...text.matchAll(/"operationId":"(\w+)"/g)].map(([, name]) => name);
    expect(described.sort()).toEqual(Object.keys(ROUTES).sort());
    for (const [, target] of text.matchAll(/"\$ref":"(.*?)"/g))
      expect(document).toHaveProperty(target.split("/").slice(1));
    expect(document).toHaveProperty("components.schemas.SelectionInput.properties.filter.type", "string");
  });
});
