import { randomUUID } from "node:crypto";
import { beforeEach, describe, expect, test } from "vitest";
import type { TopicChange } from "../../src/model/definitions.ts";
import { subscriptionSettings, topicSettings } from "../../src/model/settings.ts";
import type { DefinitionStore, GatewayStore } from "../../src/store/gateway-store.ts";
import { entityIn, namespaceNamed, ROOMY, rule, subscription } from "./definitions.ts";

const ALL = { skip: 0, top: 1000 };
const HOUR_MS = 3_600_000;
const names = (definitions: ReadonlyArray<{ name: string }>) => definitions.map(({ name }) => name);

/** What every gateway store must do. Each test has a namespace, and a registry section of that name, to itself. */
export function describeGatewayStore(getStore: () => GatewayStore): void {
  describe("gateway store", () => {
    let store: GatewayStore;
    let definitions: DefinitionStore;
    let namespace: string;
    beforeEach(async () => {
      store = getStore();
      definitions = store.definitions;
      namespace = randomUUID();
      await definitions.putNamespace(namespaceNamed(namespace), null);
    });

    async function create(name: string, fields: object = {}) {
      const entity = entityIn(namespace, name, fields);
      expect(await definitions.createEntity(entity, ROOMY)).toBe("created");
      return entity;
    }

    async function createTopic() {
      let topic = await create("events", { kind: "topic" });
      const change = async (...changes: TopicChange[]) => {
        topic = { ...topic, version: topic.version + 1 };
        expect(await definitions.updateEntity(topic, changes)).toBe(true);
      };
      return { id: topic.id, change };
    }

    test("what was stored before a setting existed is read with that setting's default", async () => {
      const settings = { maxSizeInMegabytes: 7, authorizationRules: [] };
      const old = { ...entityIn(namespace, "old", { kind: "topic" }), settings } as never;
      await definitions.createEntity(old, ROOMY);
      const topic = (await definitions.findEntity(namespace, "old"))!;
      expect(topic.settings).toEqual(topicSettings({ maxSizeInMegabytes: 7 }));

      const definition = { id: "s", name: "s", settings: { maxDeliveryCount: 3 } } as never;
      await definitions.updateEntity({ ...topic, version: 2 }, [
        { part: "subscription", subscriptionId: "s", definition },
      ]);
      const read = await definitions.findSubscription(namespace, topic.id, "s");
      expect(read?.settings).toEqual(subscriptionSettings({ maxDeliveryCount: 3 }));
    });

    test("a namespace is replaced only by someone who saw its latest state", async () => {
      const stored = (await definitions.listNamespaces()).find(({ name }) => name === namespace)!;
      const changed = { ...stored, maxEntities: 5 };
      expect(await definitions.putNamespace(changed, null)).toBe(false);
      expect(await definitions.putNamespace(changed, stored)).toBe(true);
      expect(await definitions.putNamespace({ ...stored, maxEntities: 6 }, stored)).toBe(false);
      expect(await definitions.listNamespaces()).toContainEqual(changed);
    });

    test("entities are found without case, within their namespace, and listed by code point", async () => {
      for (const name of ["b", "A_b", "a/b", "é", "a-b", "a\0"]) await create(name);
      const topic = await create("Topic", { kind: "topic" });
      expect(await definitions.findEntity(namespace, "TOPIC")).toEqual(topic);
      expect(await definitions.findEntity("another", "topic")).toBeNull();
      expect(await definitions.findEntity(namespace, "b\0")).toBeNull();
      expect(names(await definitions.listEntities(namespace, null, ALL))).toEqual([
        "a\0",
        "a-b",
        "a/b",
        "A_b",
        "b",
        "Topic",
        "é",
      ]);
      expect(names(await definitions.listEntities(namespace, "queue", { skip: 3, top: 3 }))).toEqual(["A_b", "b", "é"]);
    });

    test("relatives share whole segments, and an entity that must be alone has none", async () => {
      for (const name of ["a", "a/b/c", "a/bc", "a/b-c", "a/b0"]) await create(name);
      expect(names(await definitions.findRelatives(namespace, "A/B"))).toEqual(["a", "a/b/c"]);
      expect(names(await definitions.findRelatives(namespace, "a/b/c".padEnd(16_000, "/x")))).toEqual(["a", "a/b/c"]);
      expect(await definitions.createEntity(entityIn(namespace, "a/x"), { ...ROOMY, alone: true })).toBe("exists");
      expect(await definitions.createEntity(entityIn(namespace, "ab"), { ...ROOMY, alone: true })).toBe("created");
    });

    test("racing creations respect names and the quota, and a deletion makes room", async () => {
      const options = { maxEntities: 2, alone: false };
      const race = async (...racers: string[]) =>
        (await Promise.all(racers.map((name) => definitions.createEntity(entityIn(namespace, name), options)))).sort();
      expect(await race("q", "Q", "q")).toEqual(["created", "exists", "exists"]);
      expect(await race("x", "y", "z")).toEqual(["created", "quotaExceeded", "quotaExceeded"]);
      await definitions.deleteEntity((await definitions.findEntity(namespace, "q"))!);
      expect(await race("q")).toEqual(["created"]);
      expect(await definitions.createEntity(entityIn("absent", "q"), options)).toBe("noNamespace");
    });

    test("several entities are created all or none", async () => {
      const createAll = (maxEntities: number, ...all: string[]) =>
        definitions.createEntities(
          namespace,
          all.map((name) => entityIn(namespace, name)),
          { maxEntities, alone: false },
        );
      await create("taken");
      expect([await createAll(3, "a", "TAKEN"), await createAll(2, "a", "b")]).toEqual(["exists", "quotaExceeded"]);
      expect([await createAll(3, "a", "b"), await createAll(3, "c")]).toEqual(["created", "quotaExceeded"]);
      expect(names(await definitions.listEntities(namespace, null, { skip: 0, top: 9 }))).toEqual(["a", "b", "taken"]);
    });

    test("an update or deletion from a stale version is refused", async () => {
      const queue = await create("q");
      const next = { ...queue, version: 2 };
      const outcomes = await Promise.all([definitions.updateEntity(next, []), definitions.updateEntity(next, [])]);
      expect(outcomes.sort()).toEqual([false, true]);
      expect(await definitions.deleteEntity(queue)).toBe(false);
      expect(await definitions.deleteEntity(next)).toBe(true);
      expect(await definitions.updateEntity({ ...queue, version: 4 }, [])).toBe(false);
    });

    test("a deleted entity leaves a tombstone in its containers, unlike one that never was", async () => {
      const queue = await create("q", { containers: [701, 702, 701] });
      expect((await definitions.fragmentCounts()).get(701)).toBe(2);
      await definitions.deleteEntity(queue);
      expect(await definitions.fragmentsIn(702)).toEqual([{ namespace, entityId: queue.id, version: 2, fragment: 1 }]);
      expect((await definitions.fragmentCounts()).get(701)).toBeUndefined();
      expect(await definitions.changesSince(namespace, queue.id, 1)).toEqual({ state: "deleted" });
      expect(await definitions.changesSince(namespace, "never", 1)).toEqual({ state: "unknown" });
    });

    test("what a fragment holds is put back once, and never over a tombstone", async () => {
      const namespaceId = (await definitions.findNamespace(namespace))!.id;
      const entity = entityIn(namespace, "events", { kind: "topic", version: 5, containers: [703], namespaceId });
      const holding = (...ids: string[]) => {
        const rules = [rule("", "All", "true").definition];
        return {
          entity,
          subscriptions: ids.map((id) => ({ definition: subscription(id, id).definition, rules })),
        } as never;
      };
      expect(await definitions.restoreEntity(holding("a"))).toEqual({ ...entity, version: 6 });
      expect(await definitions.restoreEntity(holding("a"))).toBeNull();
      await definitions.updateEntity({ ...entity, version: 7 }, [subscription("a", null)]);
      expect(await definitions.restoreEntity(holding("a", "b"))).toMatchObject({ version: 8 });
      expect(names(await definitions.listSubscriptions(namespace, entity.id, ALL))).toEqual(["b"]);
      expect(await definitions.topicCounts(namespace, entity.id)).toMatchObject({ subscriptions: 1, sqlFilters: 1 });
      expect(await definitions.fragmentsIn(703)).toMatchObject([{ entityId: entity.id, version: 8 }]);
      await definitions.deleteEntity({ ...entity, version: 8 });
      expect(await definitions.restoreEntity(holding("c"))).toBeNull();
      const homeless = { entity: entityIn("absent", "q"), subscriptions: [] } as never;
      expect(await definitions.restoreEntity(homeless)).toBe("noNamespace");
    });

    test("a deleted namespace is not made again, and its entities are neither made nor put back in its successor", async () => {
      const deleted = (await definitions.findNamespace(namespace))!;
      await definitions.deleteNamespace(namespace);
      expect(await definitions.putNamespace(deleted, null)).toBe(false);
      expect(await definitions.putNamespace(namespaceNamed(namespace), null)).toBe(true);
      const entity = entityIn(namespace, "q", { containers: [704], namespaceId: deleted.id });
      expect(await definitions.createEntity(entity, ROOMY)).toBe("noNamespace");
      expect(await definitions.restoreEntity({ entity, subscriptions: [] } as never)).toBeNull();
      expect(await definitions.changesSince(namespace, entity.id, 1)).toEqual({ state: "deleted" });
      expect(await definitions.fragmentsIn(704)).toMatchObject([{ entityId: entity.id, version: 2 }]);
    });

    test("polling shows what changed since a revision, a deleted namespace's entities included", async () => {
      const start = (await definitions.changedSince(null)).revision;
      const queue = await create("Q");
      const changed = { namespace, id: queue.id, nameKey: "q", version: 1, deleted: false };
      expect(await definitions.changedSince(start)).toEqual({
        revision: start + 1,
        namespacesChanged: false,
        entities: [changed],
      });

      expect(await definitions.deleteNamespace(namespace)).toEqual([queue]);
      expect(await definitions.changedSince(start + 1)).toEqual({
        revision: start + 2,
        namespacesChanged: true,
        entities: [{ ...changed, version: 2, deleted: true }],
      });
      expect((await definitions.changedSince(start + 2)).entities).toEqual([]);
      expect(names(await definitions.listNamespaces())).not.toContain(namespace);
    });

    test("a topic's changes give the latest state of each part, subscriptions first", async () => {
      const { id, change } = await createTopic();
      await change(subscription("1", "One"), rule("1", "Keep", "sql"), rule("1", "Drop", "true"));
      await change(subscription("2", "Two"), rule("2", "r", "correlation"));
      await change(rule("1", "Drop", null), rule("1", "Keep", "correlation"));
      await change(subscription("2", null));

      expect(await definitions.changesSince(namespace, id, 2)).toMatchObject({
        state: "current",
        entity: { version: 5 },
        changes: [subscription("2", null), rule("1", "Drop", null), rule("1", "Keep", "correlation")],
      });
      expect(await definitions.changesSince(namespace, id, 5)).toMatchObject({ changes: [] });
      expect(names(await definitions.listSubscriptions(namespace, id, ALL))).toEqual(["One"]);
      expect(names(await definitions.listRules(namespace, id, "1", ALL))).toEqual(["Keep"]);
      expect(await definitions.findSubscription(namespace, id, "ONE")).toMatchObject({ id: "1" });
      expect(await definitions.findSubscription(namespace, id, "two")).toBeNull();
      expect(await definitions.findRule(namespace, id, "1", "KEEP")).toMatchObject({ name: "Keep" });
      expect(await definitions.findRule(namespace, id, "2", "r")).toBeNull();
    });

    test("a topic's counters follow additions, replacements and removals", async () => {
      const { id, change } = await createTopic();
      const counts = async () => Object.values(await definitions.topicCounts(namespace, id));
      await change(
        subscription("1", "a"),
        rule("1", "x", "true"),
        rule("1", "y", "sql"),
        rule("1", "z", "correlation"),
      );
      expect(await counts()).toEqual([1, 2, 1]);
      await change(subscription("1", "a"), subscription("2", "b"), rule("1", "y", "correlation"), rule("1", "x", null));
      expect(await counts()).toEqual([2, 0, 2]);
      await change(subscription("1", null), subscription("1", null));
      expect(await counts()).toEqual([1, 0, 0]);
    });

    test("a topic counts as auto-deleting while one of its subscriptions is", async () => {
      const listed = async () => names((await definitions.listAutoDeleting()).filter((e) => e.namespace === namespace));
      const { change } = await createTopic();
      await create("lasting");
      await create("brief", { settings: { autoDeleteOnIdleMs: HOUR_MS } });
      await change(subscription("1", "a", HOUR_MS));
      expect(await listed()).toEqual(["brief", "events"]);
      await change(subscription("1", "a"));
      expect(await listed()).toEqual(["brief"]);
    });

    test("racing writers of a setting all learn the one value that won", async () => {
      expect(await store.readSetting(namespace)).toBeNull();
      const [winner, ...others] = await Promise.all(
        ["a", "b", "c"].map((value) => store.swapSetting(namespace, value, null)),
      );
      expect(others).toEqual([winner, winner]);
      expect(await store.swapSetting(namespace, "next", "wrong")).toBe(winner);
      expect(await store.swapSetting(namespace, "next", winner!)).toBe("next");
      expect(await store.readSetting(namespace)).toBe("next");
    });

    test("a registry key has one holder until its entry lapses or is removed", async () => {
      const { registry } = store;
      const entry = (holder: string) => ({ key: "leader", holder, value: "{}" });
      expect(await registry.acquire(namespace, entry("a"), HOUR_MS)).toBe(true);
      expect(await registry.acquire(namespace, entry("b"), HOUR_MS)).toBe(false);
      expect(await registry.renew(namespace, "a", HOUR_MS)).toBe(1);
      expect(await registry.acquire(namespace, entry("a"), 1)).toBe(true);
      await expect.poll(() => registry.list(namespace, "")).toEqual([]);
      expect(await registry.renew(namespace, "a", HOUR_MS)).toBe(0);
      expect(await registry.acquire(namespace, entry("b"), null)).toBe(true);
      expect(await registry.acquire(namespace, entry("a"), HOUR_MS)).toBe(false);
      await registry.remove(namespace, "leader");
      expect(await registry.acquire(namespace, entry("a"), HOUR_MS)).toBe(true);
    });

    test("a registry prefix is plain text", async () => {
      const keys = ["a%", "a%\0\x01é", "a_", "ab", "b"];
      for (const key of keys) await store.registry.put(namespace, { key, holder: "h", value: key }, null);
      const listed = async (prefix: string) => (await store.registry.list(namespace, prefix)).map(({ key }) => key);
      expect([await listed("a%"), await listed("a%\0"), await listed("")]).toEqual([keys.slice(0, 2), [keys[1]], keys]);
    });

    test("a messaging store gets its containers once, and keeps its name and id", async () => {
      const before = await store.listContainers();
      await Promise.all([store.addMessagingStore("east", "id-1", 2), store.addMessagingStore("east", "id-1", 2)]);
      const added = [0, 1].map((index) => ({ id: before.length + index, store: "east" }));
      await expect(store.addMessagingStore("east", "id-2", 2)).rejects.toThrow(/'east'/);
      await expect(store.addMessagingStore("west", "id-1", 2)).rejects.toThrow(/'west'.*'east'/);
      expect(await store.listContainers()).toEqual([...before, ...added]);
    });
  });
}
