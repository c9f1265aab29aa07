import { describe, expect, test, vi } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import type { CatalogChange } from "../../src/catalog/index.ts";
import { chooseContainers } from "../../src/catalog/spread.ts";
import type { NewRule } from "../../src/model/definitions.ts";
import { applyRootKey } from "../../src/server/root-key.ts";
import { subscription } from "../store/definitions.ts";
import { sharedStore } from "./catalogs.ts";

const NS = "default";
const ALL = { skip: 0, top: 10_000 };
const SUBSCRIPTION = { namespace: NS, topic: "events", subscription: "audit" };

const correlation = (name: string): NewRule => ({
  name,
  filter: { kind: "correlation", fields: { subject: name }, properties: [] },
  action: null,
});
const sql = (name: string): NewRule => ({ name, filter: { kind: "true" }, action: null });
const names = (count: number) => Array.from({ length: count }, (_, index) => `r${index}`);

describe("several gateways", () => {
  test("one finds at once what another made, and hears of later changes by itself", async () => {
    const { gateway } = await sharedStore();
    const [a, b] = [(await gateway()).catalog, (await gateway()).catalog];
    const heard: CatalogChange[] = [];
    b.onChange((change) => heard.push(change));

    expect(await b.findEntity(NS, "orders")).toBeNull();
    await a.entities.create(NS, "queue", "Orders");
    expect(await b.findEntity(NS, "ORDERS")).toMatchObject({ name: "Orders", version: 1 });

    await a.entities.update(NS, "queue", "orders", () => ({ maxDeliveryCount: 3 }));
    expect(await b.findEntity(NS, "orders", { revalidate: true })).toMatchObject({ version: 2 });

    await a.entities.delete(NS, "orders");
    await applyRootKey(a, "a-new-root-key", silentLogger);
    await expect.poll(() => b.cachedEntity(NS, "orders"), { timeout: 10_000 }).toBeNull();
    await expect.poll(() => b.namespaces.hasRootKey(), { timeout: 10_000 }).toBe(true);
    expect(heard).toContainEqual({ kind: "keys" });
    expect(heard).toContainEqual(expect.objectContaining({ nameKey: "orders", version: 3, deleted: true }));
  });

  test("changes to one topic at the same moment all succeed", async () => {
    const { gateway } = await sharedStore();
    const catalogs = [(await gateway()).catalog, (await gateway()).catalog, (await gateway()).catalog];
    const topic = await catalogs[0]!.entities.create(NS, "topic", "events");
    await Promise.all(
      names(60).map((subscription, index) =>
        catalogs[index % 3]!.subscriptions.create({ ...SUBSCRIPTION, subscription }),
      ),
    );
    expect(await catalogs[0]!.subscriptions.list(topic, ALL)).toHaveLength(60);
  });

  test("of those that create one name at the same moment, exactly one succeeds", async () => {
    const { gateway } = await sharedStore();
    const catalogs = [(await gateway()).catalog, (await gateway()).catalog];
    const outcomes = (create: (catalog: (typeof catalogs)[number]) => Promise<unknown>) =>
      Promise.all(
        catalogs.map((catalog) =>
          create(catalog).then(
            () => "made",
            (error) => error.kind,
          ),
        ),
      );
    expect((await outcomes((each) => each.namespaces.create("shop"))).sort()).toEqual(["entityExists", "made"]);
    expect((await outcomes((each) => each.entities.create(NS, "topic", "events"))).sort()).toEqual([
      "entityExists",
      "made",
    ]);
    expect((await outcomes((each) => each.subscriptions.create(SUBSCRIPTION))).sort()).toEqual([
      "entityExists",
      "made",
    ]);
  });
});

test.each(["down", "frozen"] as const)(
  "while the gateway store is %s, what is known is still found",
  async (outage) => {
    const node = await (await sharedStore()).gateway();
    const { catalog } = node;
    const topic = await catalog.entities.create(NS, "topic", "events");
    const subscription = await catalog.subscriptions.create(SUBSCRIPTION);
    await catalog.findSubscription(topic, "audit");

    node.store = outage;
    const found = await Promise.all([
      catalog.findEntity(NS, "events", { revalidate: true }),
      catalog.findSubscription(topic, "audit", { revalidate: true }),
      catalog.findTarget(NS, "events", topic),
    ]);
    expect(found).toMatchObject([{ id: topic.id }, subscription, { fragments: [{ entityId: topic.id }] }]);
  },
);

test("while the gateway store is slow, a subscription is never read as it was before an update", async () => {
  const { gateway, runtime } = await sharedStore();
  const [writer, other] = [await gateway(), await gateway()];
  const topic = await writer.catalog.entities.create(NS, "topic", "events");
  await writer.catalog.subscriptions.create(SUBSCRIPTION);
  for (const { catalog } of [writer, other]) {
    await catalog.findEntity(NS, "events");
    await catalog.findSubscription(topic, "audit");
  }
  await writer.catalog.subscriptions.update(SUBSCRIPTION, () => ({ maxDeliveryCount: 3 }));

  writer.store = other.store = "frozen";
  const after = runtime.steadyClock.after.bind(runtime.steadyClock);
  vi.spyOn(runtime.steadyClock, "after").mockImplementation((delayMs, run) => after(delayMs / 1000, run));
  expect(await writer.catalog.findSubscription(topic, "audit", { revalidate: true })).toMatchObject({
    settings: { maxDeliveryCount: 3 },
  });
  await expect(other.catalog.findSubscription(topic, "audit", { stored: true })).rejects.toMatchObject({
    kind: "serverBusy",
  });
  await expect(other.catalog.findEntity(NS, "events", { stored: true })).rejects.toMatchObject({ kind: "serverBusy" });
});

test("an outage of the gateway store is never mistaken for a missing entity", async () => {
  const node = await (await sharedStore()).gateway();
  node.store = "down";
  await expect(node.catalog.findEntity(NS, "orders")).rejects.toMatchObject({ kind: "serverBusy" });
  await expect(node.catalog.entities.create(NS, "queue", "orders")).rejects.toMatchObject({ kind: "serverBusy" });
  node.store = "up";
  await node.catalog.entities.create(NS, "queue", "orders");
});

test("a change waits for every fragment, and says so if it is stored but a broker is silent", async () => {
  const node = await (await sharedStore()).gateway();
  const { entities } = node.catalog;
  const queue = await entities.create(NS, "queue", "orders", { enablePartitioning: true });
  expect(new Set(queue.containers).size).toBe(16);

  node.answer = (done) => done({ ok: false, error: { kind: "serverBusy", message: "No owner." } });
  node.commands.length = 0;
  await expect(entities.delete(NS, "orders")).rejects.toMatchObject({
    kind: "timeout",
    message: expect.stringContaining("is stored"),
  });
  expect(node.commands).toMatchObject(
    queue.containers.map((_, fragment) => ({ kind: "sync", entity: { fragment, version: 2 } })),
  );
});

test("a topic's quotas hold, and a rule takes the same queries however many there are", async () => {
  const node = await (await sharedStore()).gateway();
  const { entities, subscriptions, rules } = node.catalog;
  await entities.create(NS, "topic", "events");
  await subscriptions.create(SUBSCRIPTION, {}, []);
  const queriesOf = async (name: string) => {
    node.queries.length = 0;
    await rules.create(SUBSCRIPTION, correlation(name));
    return [...node.queries];
  };
  const forTheFirst = await queriesOf("first");
  await subscriptions.create({ ...SUBSCRIPTION, subscription: "full" }, {}, names(2000).map(sql));

  expect(await queriesOf("later")).toEqual(forTheFirst);
  const refusal = { kind: "quotaExceeded", message: "The topic 'events' has reached its quota of 2000 SQL filters." };
  await expect(rules.create(SUBSCRIPTION, sql("one-more"))).rejects.toMatchObject(refusal);
  await expect(rules.update(SUBSCRIPTION, sql("later"))).rejects.toMatchObject(refusal);
  await expect(subscriptions.create({ ...SUBSCRIPTION, subscription: "x" })).rejects.toMatchObject(refusal);
  await rules.update({ ...SUBSCRIPTION, subscription: "full" }, sql("r7"));
});

test("a topic takes 2,000 subscriptions, and another once one has gone", async () => {
  const { store, gateway } = await sharedStore();
  const topic = await (await gateway()).catalog.entities.create(NS, "topic", "events");
  const allButOne = names(1_999).map((name) => subscription(name, name));
  await store.definitions.updateEntity({ ...topic, version: topic.version + 1 }, allButOne);
  const { subscriptions } = (await gateway()).catalog;
  const oneMore = () => subscriptions.create({ ...SUBSCRIPTION, subscription: "one-more" });

  await subscriptions.create(SUBSCRIPTION);
  await expect(oneMore()).rejects.toMatchObject({
    kind: "quotaExceeded",
    message: expect.stringContaining("2000 subscriptions"),
  });
  await subscriptions.delete(SUBSCRIPTION);
  await oneMore();
});

test("a path finds the entity with the longest name above it", async () => {
  const { gateway } = await sharedStore();
  const [{ entities }, b] = [(await gateway()).catalog, (await gateway()).catalog];
  for (const name of ["a", "a/b", "a/b/c/d"]) await entities.create(NS, "relay", name);
  expect(await b.findEntityAbove(NS, ["a", "bb", "not a name"])).toMatchObject({ name: "a" });
  expect(await b.findEntityAbove(NS, ["A", "b", "c"])).toMatchObject({ name: "a/b" });
  expect(await b.findEntityAbove(NS, ["b"])).toBeNull();
});

test("paths under a known relay cost no query, until an entity is made under it", async () => {
  const node = await (await sharedStore()).gateway();
  const { catalog } = node;
  await catalog.entities.create(NS, "relay", "site");
  const nearest = async (page: string) => (await catalog.findEntityAbove(NS, ["site", page, "x"]))?.name;
  const queriesFor = async (page: string) => {
    node.queries.length = 0;
    await nearest(page);
    return [...node.queries];
  };
  await expect.poll(() => queriesFor("page"), { timeout: 10_000 }).toEqual([]);

  await catalog.entities.create(NS, "relay", "site/api");
  expect([await nearest("api"), await nearest("page")]).toEqual(["site/api", "site"]);
});

describe("placement", () => {
  const unit = Array.from({ length: 36 }, (_, container) => ({
    container,
    store: container < 18 ? "east" : "west",
    owner: `broker-${Math.floor(container / 6) % 3}`,
    serving: true,
    fragments: 0,
    load: 0,
  }));
  const tally = (chosen: number[], key: "store" | "owner") =>
    [...new Set(unit.map((each) => each[key]))].map((value) => chosen.filter((id) => unit[id]![key] === value).length);

  test("a handful of queues spread over every store and broker", () => {
    const chosen: number[] = [];
    while (chosen.length < 6) {
      chosen.push(
        ...chooseContainers(
          unit.map((each) => ({ ...each, fragments: Number(chosen.includes(each.container)) })),
          1,
        ),
      );
    }
    expect([tally(chosen, "store"), tally(chosen, "owner")]).toEqual([
      [3, 3],
      [2, 2, 2],
    ]);
  });

  test("fragments are shared evenly between stores, unless one is down", () => {
    const skewed = unit.map((each) => ({ ...each, fragments: each.store === "east" ? 50 : 0 }));
    expect(tally(chooseContainers(skewed, 16), "store")).toEqual([8, 8]);
    const halfDown = skewed.map((each) => ({ ...each, serving: each.store === "east" }));
    expect(tally(chooseContainers(halfDown, 16), "store")).toEqual([16, 0]);
  });

  test("a new queue avoids busy containers", async () => {
    const { store, gateway } = await sharedStore();
    const node = await gateway();
    const ids = (await store.listContainers()).map(({ id }) => id);
    node.loads = ids.map((id) => ({ id, owner: "broker", load: id === ids[5] ? 0 : 5000 }));
    expect((await node.catalog.entities.create(NS, "queue", "orders")).containers).toEqual([ids[5]]);
  });
});

describe("namespaces", () => {
  test("each has its own entities and quota, and takes them with it", async () => {
    const { catalog } = await (await sharedStore()).gateway();
    await catalog.namespaces.create("Shop", { maxEntities: 1, aliases: ["Store"] });
    await catalog.entities.create("store", "queue", "orders");
    expect(await catalog.findEntity(NS, "orders")).toBeNull();
    await expect(catalog.entities.create("shop", "queue", "more")).rejects.toMatchObject({ kind: "quotaExceeded" });
    await expect(catalog.namespaces.create("store")).rejects.toMatchObject({ kind: "entityExists" });
    await expect(catalog.namespaces.delete(NS)).rejects.toMatchObject({ kind: "notAllowed" });

    await catalog.namespaces.delete("shop");
    await catalog.namespaces.create("shop");
    expect(await catalog.findEntity("shop", "orders")).toBeNull();
  });

  test("a premium one has its stores to itself", async () => {
    const { store, gateway } = await sharedStore();
    const { namespaces, entities } = (await gateway()).catalog;
    const shared = (await store.listContainers())[0]!.store;
    const premium = (...stores: string[]) => ({ premium: { stores, brokers: ["later"] } });
    await expect(namespaces.create("vip", premium(shared))).rejects.toThrow("must be left");
    await expect(namespaces.create("vip", premium("gold"))).rejects.toThrow("no messaging store 'gold'");
    await entities.create(NS, "queue", "first");
    await store.addMessagingStore("gold", "gold-id", 16);
    await expect(namespaces.create("vip", premium(shared))).rejects.toThrow("holds entities");
    const servedBy = (...brokers: string[]) => namespaces.create("vip", { premium: { stores: ["gold"], brokers } });
    await expect(servedBy()).rejects.toThrow("at least one broker");
    await expect(servedBy("front")).rejects.toThrow("is a gateway");
    await expect(servedBy("self")).rejects.toThrow("running broker must be left");
    await namespaces.create("vip", premium("gold"));
    await expect(namespaces.create("other", premium("gold"))).rejects.toThrow("belongs to the namespace 'vip'");

    const gold = (await store.listContainers()).filter((each) => each.store === "gold").map(({ id }) => id);
    const inGold = async (namespace: string) => {
      const { containers } = await entities.create(namespace, "queue", "q", { enablePartitioning: true });
      return containers.filter((id) => gold.includes(id)).length;
    };
    expect([await inGold("vip"), await inGold(NS)]).toEqual([16, 0]);
  });

  test("the root rule cannot be lost, and the well-known key cannot be stored", async () => {
    const { catalog } = await (await sharedStore()).gateway();
    const { namespaces } = catalog;
    const keyName = "rootmanagesharedaccesskey";
    await expect(applyRootKey(catalog, "SAS_KEY_VALUE", silentLogger)).rejects.toThrow("well-known");
    expect(namespaces.hasRootKey()).toBe(false);
    await applyRootKey(catalog, "a-root-key", silentLogger);
    await expect(namespaces.changeRule(NS, keyName, () => null)).rejects.toMatchObject({ kind: "notAllowed" });
    await expect(namespaces.putAuthorizationRule(NS, { keyName, rights: ["Send"] })).rejects.toMatchObject({
      kind: "notAllowed",
    });
  });
});

test("while nothing deletes itself on idle, passing time costs no queries", async () => {
  const { runtime, gateway } = await sharedStore();
  const node = await gateway();
  const sweeps = () => node.queries.filter((query) => query === "listAutoDeleting").length;
  runtime.raiseClockOffset(60_000);
  await expect.poll(sweeps, { timeout: 10_000 }).toBe(1);
  for (let day = 1; day <= 3; day++) {
    await node.catalog.entities.list(NS, null, ALL);
    runtime.raiseClockOffset(day * 86_400_000);
  }
  await node.catalog.entities.list(NS, null, ALL);
  expect(sweeps()).toBe(1);
});
