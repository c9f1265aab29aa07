import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { beforeEach, describe, expect, test } from "vitest";
import { BULK_LIMITS, type MessagingStore, MOST_IDS_FORGOTTEN } from "../../src/store/messaging-store.ts";
import { LONG_LEASE_MS, loadedKeys, ORDERS, own, pack, readChunk, readRecord, record, writes } from "./support.ts";

/** What every messaging store must do. Each test has a container to itself. */
export function describeMessagingStore(getStore: () => MessagingStore): void {
  describe("messaging store", () => {
    let store: MessagingStore;
    let container = 1000;
    beforeEach(() => {
      store = getStore();
      container += 100;
    });
    const chunkText = async (number: number, chunk = 0, scope = ORDERS) =>
      (await readChunk(store, container, scope, number, chunk))?.toString() ?? null;

    test("a chunk comes back as its pieces end to end, in memory of its own, and the pieces stay usable", async () => {
      const { commit } = await own(store, container);
      const pieces = [randomBytes(700_000), Buffer.alloc(0), randomBytes(1024 * 1024 - 700_000)];
      await commit({ putChunks: [{ pack: 2 ** 52, chunk: 3, pieces }, pack(1, "tiny")] });

      expect((await readChunk(store, container, ORDERS, 2 ** 52, 3))!.equals(Buffer.concat(pieces))).toBe(true);
      expect((await readChunk(store, container, ORDERS, 1, 0))!.buffer.byteLength).toBe(4);
      expect(await chunkText(2 ** 52, 2)).toBeNull();
    });

    test("deleting a pack removes all its chunks and no other pack's", async () => {
      const { commit } = await own(store, container);
      await commit({ putChunks: [pack(1, "a"), pack(1, "b", 1), pack(2, "old")] });
      await commit({ putChunks: [pack(2, "new"), pack(3, "gone at once")], deletePacks: [1, 3, 99] });
      const texts = [await chunkText(1), await chunkText(1, 1), await chunkText(2), await chunkText(3)];
      expect(texts).toEqual([null, null, "new", null]);
    });

    test("keys and ids can hold any text, and values can be empty", async () => {
      const { commit } = await own(store, container);
      const keys = ["", "a", "a\0", "a\0b", "'; --\\", "é😀"];
      await commit({
        putRecords: keys.map((key) => record(key, key)),
        rememberIds: keys.map((key, index) => [key, 1_800_000_000_000 + index]),
      });
      expect(await store.load(container)).toEqual([
        { ...ORDERS, records: keys.toSorted().map((key) => record(key, key)) },
      ]);
      for (const key of keys)
        expect(await readRecord(store, container, ORDERS, record(key, ""))).toEqual(Buffer.from(key));
      expect(await store.readIds(container, ORDERS, [...keys, "unseen"])).toEqual(
        new Map(keys.map((key, index) => [key, 1_800_000_000_000 + index])),
      );
    });

    test("session state is left out of a load and read on demand", async () => {
      const { commit } = await own(store, container);
      const state = record("session", "state", "sessionState");
      await commit({ putRecords: [state, record("index", "x")] });
      expect(await loadedKeys(store, container)).toEqual(["index"]);
      expect(await readRecord(store, container, ORDERS, state)).toEqual(state.value);
      await commit({ deleteRecords: [state] });
      expect(await readRecord(store, container, ORDERS, state)).toBeNull();
      expect(await loadedKeys(store, container)).toEqual(["index"]);
    });

    test("ids are forgotten strictly before a time, unless they were seen again", async () => {
      const { commit } = await own(store, container);
      await commit({
        rememberIds: [
          ["early", 9],
          ["again", 9],
          ["edge", 10],
        ],
      });
      await commit({ rememberIds: [["again", 20]] });
      await commit({ forgetIdsBeforeMs: 10, rememberIds: [["late entry", 1]] });
      const seen = await store.readIds(container, ORDERS, ["early", "again", "edge", "late entry"]);
      expect(Object.fromEntries(seen)).toEqual({ again: 20, edge: 10, "late entry": 1 });
    });

    test("a drop empties one scope, before the writes that come with it", async () => {
      const { commit } = await own(store, container);
      const other = { ...ORDERS, namespace: "other" };
      const state = record("s", "state", "sessionState");
      const content = {
        putChunks: [pack(1, "x")],
        putRecords: [record("old", "x"), state],
        rememberIds: [["id", 1] as const],
      };
      await commit(content, { ...other, ...content });
      await commit({ drop: true, putRecords: [record("new", "y")] });

      expect(await loadedKeys(store, container)).toEqual(["new", "old"]);
      expect([await chunkText(1), await chunkText(1, 0, other)]).toEqual([null, "x"]);
      expect(await readRecord(store, container, ORDERS, state)).toBeNull();
      expect((await store.readIds(container, ORDERS, ["id"])).size).toBe(0);
      expect((await store.readIds(container, other, ["id"])).size).toBe(1);
      await commit({ drop: true }, { ...other, drop: true });
      expect(await store.load(container)).toEqual([]);
    });

    test("many chunks or records are read at once, in the order asked", async () => {
      const { commit } = await own(store, container);
      await commit({ putChunks: [pack(1, "a"), pack(2, "b")], putRecords: [record("x", "1"), record("y", "2")] });
      const texts = (values: Array<Buffer | null>) => values.map((value) => value?.toString());
      expect(texts(await store.readChunks(container, ORDERS, [2, 3, 1], 0))).toEqual(["b", undefined, "a"]);
      expect(texts(await store.readRecords(container, ORDERS, "table", ["y", "z", "x"]))).toEqual([
        "2",
        undefined,
        "1",
      ]);
    });

    test("a range of one kind is read in order, a bounded number of rows and bytes at a time", async () => {
      const { commit } = await own(store, container);
      const keys = Array.from({ length: BULK_LIMITS.rows + 10 }, (_, index) => `main/${index}`).sort();
      const large = ["z1", "z2", "z3"].map((key) => record(key, Buffer.alloc(BULK_LIMITS.readBytes), "note"));
      await commit({ putRecords: [...keys.map((key) => record(key, key, "note")), ...large, record("a", "", "run")] });
      const pages: string[][] = [];
      do {
        const records = await store.readRange(container, ORDERS, "note", pages.at(-1)?.at(-1) ?? "");
        pages.push(records.map(({ key }) => key));
      } while (pages.at(-1)!.length > 0);
      expect(pages.flat()).toEqual([...keys, "z1", "z2", "z3"]);
      expect(pages.map(({ length }) => length)).toEqual([BULK_LIMITS.rows, 11, 1, 1, 0]);
    });

    test("one commit forgets only so many ids, the oldest first", async () => {
      const { commit } = await own(store, container);
      const ids = Array.from({ length: MOST_IDS_FORGOTTEN + 2 }, (_, index) => `id-${index}`);
      await commit({ rememberIds: ids.map((id, index) => [id, index]) });
      await commit({ forgetIdsBeforeMs: 1e9 });
      expect([...(await store.readIds(container, ORDERS, ids)).keys()].sort()).toEqual(ids.slice(-2));
    });

    test("forgetting goes on among ids of one time, in each scope, and finds one that a slow clock adds later", async () => {
      const { commit } = await own(store, container);
      const other = { ...ORDERS, namespace: "other" };
      const ids = Array.from({ length: MOST_IDS_FORGOTTEN + 2 }, (_, index) => `id-${index}`);
      const left = async (scope: typeof ORDERS) => (await store.readIds(container, scope, [...ids, "late"])).size;
      await commit({ rememberIds: ids.map((id) => [id, 50]) }, { ...other, rememberIds: ids.map((id) => [id, 20]) });
      await commit({ forgetIdsBeforeMs: 100 }, { ...other, forgetIdsBeforeMs: 100 });
      expect([await left(ORDERS), await left(other)]).toEqual([2, 2]);
      await commit({ ...other, forgetIdsBeforeMs: 100 }, { forgetIdsBeforeMs: 100, rememberIds: [["late", 10]] });
      expect([await left(ORDERS), await left(other)]).toEqual([1, 0]);
      await commit({ forgetIdsBeforeMs: 100 });
      expect(await left(ORDERS)).toBe(0);
    });

    test("shedding removes a scope's bulk over several commits, and nothing that a load reads", async () => {
      const { commit } = await own(store, container);
      const other = { ...ORDERS, namespace: "other" };
      const putRecords = [record("kept", "x"), record("1", "x", "page"), record("s", "x", "sessionState")];
      const content = { putRecords, rememberIds: [["id", 1] as const] };
      const putChunks = Array.from({ length: 10 }, (_, index) => pack(index, Buffer.alloc(1024 * 1024)));
      await commit({ ...content, putChunks }, { ...other, ...content });
      await commit({ shed: true });
      expect(await chunkText(9)).not.toBeNull();
      while (await store.hasBulk(container, ORDERS)) await commit({ shed: true });

      expect([await chunkText(9), await readRecord(store, container, ORDERS, putRecords[1]!)]).toEqual([null, null]);
      expect((await store.readIds(container, ORDERS, ["id"])).size).toBe(0);
      expect(await loadedKeys(store, container)).toEqual(["kept", "kept"]);
      expect(await store.hasBulk(container, other)).toBe(true);
    });

    test("a large container loads whole, each scope once", async () => {
      const { commit } = await own(store, container);
      const scopes = [0, 256, 1, 700, 255].map((count, index) => ({
        namespace: index === 0 ? "" : "default",
        fragment: index === 0 ? "" : `fragment ${index}`,
        records: Array.from({ length: count + 1 }, (_, key) => record(String(key).padStart(4, "0"), `${index}.${key}`)),
      }));
      await commit(...scopes.map(({ records, ...scope }) => ({ ...scope, putRecords: records })));
      expect(await store.load(container)).toEqual(scopes);
    });

    test("any series of commits leaves what a map would hold", async () => {
      const { commit } = await own(store, container);
      const model = new Map<string, string>();
      const change = fc.record({
        fragment: fc.constantFrom("a", "b"),
        drop: fc.nat(9).map((roll) => roll === 0),
        values: fc.dictionary(fc.constantFrom("k", "l", "m"), fc.option(fc.string({ size: "large" }), { freq: 2 })),
      });
      for (const { fragment, drop, values } of fc.sample(change, { seed: 7, numRuns: 60 })) {
        const entries = Object.entries(values);
        await commit({
          fragment,
          drop,
          putRecords: entries.flatMap(([key, value]) => (value === null ? [] : [record(key, value)])),
          deleteRecords: entries.flatMap(([key, value]) => (value === null ? [{ kind: "table", key }] : [])),
        });
        if (drop) for (const key of "klm") model.delete(fragment + key);
        for (const [key, value] of entries)
          value === null ? model.delete(fragment + key) : model.set(fragment + key, value);
        const loaded = (await store.load(container)).flatMap((scope) =>
          scope.records.map(({ key, value }) => [scope.fragment + key, value.toString()] as const),
        );
        expect(new Map(loaded)).toEqual(model);
      }
    });

    test.each([
      ["owner", { owner: "someone else" }],
      ["epoch", { epoch: 2 }],
      ["commit counter", { commitCounter: 1 }],
      ["container", { container: 999 }],
    ])("a commit with the wrong %s is fenced and writes nothing", async (_, wrong) => {
      const { fence, commit } = await own(store, container);
      const changes = writes({ putChunks: [pack(1, "x")], putRecords: [record("k", "x")] });
      expect(await store.commit({ ...fence, ...wrong }, [changes])).toBe("fenced");
      expect([await store.load(container), await chunkText(1)]).toEqual([[], null]);
      expect(await commit()).toBe("committed");
    });

    test("claiming again raises the epoch, keeps the counter, and fences the old epoch", async () => {
      const { owner, commit } = await own(store, container);
      await commit();
      expect(await store.claim(container, owner)).toEqual({
        container,
        owner,
        epoch: 2,
        commitCounter: 1,
        handover: null,
        generation: 0,
      });
      expect(await commit()).toBe("fenced");
    });

    test("a released lock table reaches the next epoch and no later one", async () => {
      const first = await own(store, container);
      await store.release(first.fence, Buffer.from("locks"));
      expect(await store.ownerships()).toContainEqual({ container, owner: null, epoch: 1, leaseExpired: false });
      expect(await first.commit()).toBe("fenced");

      const second = await own(store, container);
      expect(second.fence.handover).toEqual(Buffer.from("locks"));
      await store.release(first.fence, Buffer.from("stale"));
      expect(await second.commit()).toBe("committed");
      expect((await store.claim(container, second.owner))!.handover).toBeNull();
    });

    test("an ended lease cannot be renewed, and shows as expired", async () => {
      const { owner } = await own(store, container);
      expect(await store.renewLease(owner, LONG_LEASE_MS)).toBe(true);
      expect(await store.ownerships()).toContainEqual({ container, owner, epoch: 1, leaseExpired: false });
      await store.endLease(owner);
      expect(await store.renewLease(owner, LONG_LEASE_MS)).toBe(false);
      expect(await store.ownerships()).toContainEqual({ container, owner, epoch: 1, leaseExpired: true });
    });

    test("containers that commit together each get their own outcome and their own rows", async () => {
      const owners = await Promise.all(Array.from({ length: 12 }, (_, index) => own(store, container + index)));
      owners[5]!.fence.epoch++;
      const outcomes = await Promise.all(
        owners.map(({ commit }, index) => commit({ putRecords: [record(`${index}`, "")] })),
      );
      for (const [index, outcome] of outcomes.entries()) {
        const expected = index === 5 ? ["fenced", []] : ["committed", [`${index}`]];
        expect([outcome, await loadedKeys(store, container + index)]).toEqual(expected);
      }
    });

    test("a commit that fails part of the way leaves nothing", async () => {
      const { commit } = await own(store, container);
      await expect(
        commit({ putRecords: [record("k", "x")] }, { fragment: "f", putChunks: [pack(0.5, "x")] }),
      ).rejects.toThrow(/messaging store/);
      expect(await store.load(container)).toEqual([]);
      expect(await commit({ putRecords: [record("later", "x")] })).toBe("committed");
      expect(await loadedKeys(store, container)).toEqual(["later"]);
    });
  });
}
