import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { CommitBacklog, sizeOf } from "../../src/cluster/stores/commit-backlog.ts";
import { planDrain, planRebalance } from "../../src/cluster/stores/store-plan.ts";
import type { ResidenceState, ScanPosition } from "../../src/store/container-moves.ts";
import { BULK_LIMITS, type MessagingStore, type ScopeWrites } from "../../src/store/messaging-store.ts";
import { MemoryStore } from "../faults/simulation/memory-store.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { firstStore, ORDERS, openUnit, own, pack, record, writes } from "./support.ts";

function row(state: ResidenceState, moves = 1) {
  return { owner: null, epoch: 7, handover: null, residence: { state, moves, otherStore: "other", epoch: 7 } };
}

async function scanAll(store: MessagingStore, container: number) {
  const pages: Array<readonly ScopeWrites[]> = [];
  for (let position: ScanPosition | null = []; position !== null; ) {
    const page = await store.moves!.scan(container, position);
    pages.push(page.writes);
    position = page.next;
  }
  return pages;
}

function describeMoves(open: () => Promise<MessagingStore>) {
  test("a container can be claimed only where it is resident, and after as many moves as are known", async () => {
    const store = await open();
    const states = ["arriving", "copied", "departed", "superseded", "discarded", "vacated", "resident"] as const;
    for (const [container, state] of states.entries())
      expect(await store.moves!.change(container, null, row(state))).toBe(true);
    expect(await store.claim(6, "broker", 2)).toBeNull();
    expect(await store.claim(99, "broker", 1)).toBeNull();
    const claims = await Promise.all(states.map((_, container) => store.claim(container, "broker", 1)));
    expect(claims.map((claim) => claim?.epoch ?? null)).toEqual([null, null, null, null, null, null, 8]);
    expect((await store.moves!.rows()).map(({ epoch }) => epoch)).toEqual([7, 7, 7, 7, 7, 7, 8]);
  });

  test("a row changes only if it is as expected, which fences its owner, and only a discarded copy is cleared", async () => {
    const store = await open();
    const moves = store.moves!;
    const { fence, commit } = await own(store, 1);
    await commit({ putRecords: [record("a", "1")] });
    for (const expected of [null, { ...fence, owner: null }, { ...fence, epoch: 0 }, { ...fence, commitCounter: 0 }])
      expect(await moves.change(1, expected, row("departed"))).toBe(false);
    expect(await moves.change(1, fence, { ...row("departed"), owner: fence.owner, epoch: fence.epoch })).toBe(true);
    expect(await commit()).toBe("fenced");
    expect(await moves.clearSome(1, 2)).toBe(false);
    await moves.change(1, { owner: fence.owner, epoch: fence.epoch }, row("discarded"));
    expect([await moves.clearSome(1, 2), await moves.clearSome(1, 3), await moves.clearSome(1, 3)]).toEqual([
      false,
      true,
      false,
    ]);
  });
}

describe("moves in the simulated store", () => describeMoves(async () => new MemoryStore("simulated", () => 1)));

describeWithPostgres("moves in PostgreSQL", () => {
  const postgres = usePostgres();
  const open = async () => firstStore(await openUnit(await postgres().createDatabase()));
  describeMoves(open);

  test("a scan gives every row once in pages of a limited size, and clearing takes all and no neighbour's", async () => {
    const store = await open();
    const keys = [
      "",
      "a\0b",
      "'; --\\",
      "é😀",
      ...Array.from({ length: 2 * BULK_LIMITS.rows }, (_, index) => `${index}`),
    ];
    const scopes = [{ namespace: "", fragment: "" }, { namespace: "it's", fragment: "a\\b" }, ORDERS].map((scope) =>
      writes({
        ...scope,
        putChunks: [
          pack(2, randomBytes(2 ** 20)),
          pack(2, randomBytes(700_000), 1),
          pack(10, ""),
          pack(2 ** 52, "last"),
        ],
        putRecords: keys.map((key) => record(key, key, key.length % 2 ? "page" : "table")),
        rememberIds: keys.map((key, index) => [key, 1_800_000_000_000 + index]),
      }),
    );
    const [{ fence, commit }, neighbour] = [await own(store, 1), await own(store, 2)];
    for (const scope of scopes) await commit(scope);
    await neighbour.commit({ putChunks: [pack(1, "stays")] });

    const listed = (all: readonly ScopeWrites[]) =>
      all
        .flatMap(({ namespace, fragment, putChunks, putRecords, rememberIds }) =>
          [
            ...putChunks.map(({ pack, chunk, pieces }) => [pack, chunk, pieces[0].toString("base64")]),
            ...putRecords.map(({ kind, key, value }) => [kind, key, value.toString()]),
            ...rememberIds,
          ].map((fields) => JSON.stringify([namespace, fragment, ...fields])),
        )
        .sort();
    const pages = await scanAll(store, 1);
    expect(listed(pages.flat()).join() === listed(scopes).join()).toBe(true);
    expect(Math.max(...pages.map(sizeOf))).toBeLessThan(2.1 * BULK_LIMITS.readBytes);

    await store.moves!.change(1, fence, row("discarded"));
    let steps = 0;
    while (await store.moves!.clearSome(1, fence.commitCounter + 1)) steps++;
    expect(steps).toBeGreaterThan(12);
    expect([(await scanAll(store, 1)).flat().length, (await scanAll(store, 2)).flat().length]).toEqual([0, 1]);
  });

  test.each(["chunks", "records"])("a scan does not pass on damaged %s", async (table) => {
    const url = await postgres().createDatabase();
    const store = firstStore(await openUnit(url));
    await (await own(store, 1)).commit({ putChunks: [pack(1, "body")], putRecords: [record("a", "1")] });
    await postgres().query(`UPDATE busway_messaging.${table} SET checksum = checksum # 1`, url);
    await expect(scanAll(store, 1)).rejects.toThrow(/is damaged: .*default\/orders\/0/);
  });
});

test("commits that are joined leave what they would have left one by one", async () => {
  const few = fc.uniqueArray(fc.nat(3), { maxLength: 2 });
  const rarely = fc.nat(9).map((number) => number === 0);
  const scope = fc
    .record({ drop: rarely, forgets: rarely, packs: few, gone: few, keys: few, ids: few, value: fc.nat(99) })
    .map(({ drop, forgets, packs, gone, keys, ids, value }) =>
      writes({
        drop,
        forgetIdsBeforeMs: forgets ? 50 : null,
        putChunks: packs.map((number) => pack(number, `${value}`, value % 2)),
        deletePacks: gone,
        putRecords: keys.map((key) => record(`${key}`, `${value}`)),
        deleteRecords: gone.filter((key) => !keys.includes(key)).map((key) => ({ kind: "table", key: `${key}` })),
        rememberIds: ids.map((id) => [`${id}`, value]),
      }),
    );
  const commits = fc.array(fc.array(scope, { maxLength: 2 }), { minLength: 2, maxLength: 12 });
  const property = fc.asyncProperty(commits, async (all) => {
    const store = new MemoryStore("simulated", () => 1);
    const [direct, joined, backlog] = [await own(store, 1), await own(store, 2), new CommitBacklog()];
    for (const scopes of all.map((each) => each.map((changes, index) => ({ ...changes, fragment: `${index}` })))) {
      await direct.commit(...scopes);
      backlog.add(scopes);
    }
    while (backlog.bytes > 0) await joined.commit(...backlog.take());
    expect(store.contentsOf(2)).toEqual(store.contentsOf(1));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

describe("plans", () => {
  const containers = (store: string, first: number, backlogs: number[]) =>
    backlogs.map((waitingMessages, index) => ({
      id: first + index,
      store,
      entities: Math.sign(waitingMessages),
      waitingMessages,
      load: 0,
    }));

  test("a drain gives the heaviest containers to the emptiest stores, and evens out the numbers with the rest", () => {
    const all = [...containers("a", 0, [9e5, 1e3, 0, 0]), ...containers("b", 10, [5e5]), ...containers("c", 20, [0])];
    expect(Object.fromEntries(planDrain(all, ["b", "c"]))).toEqual({ 0: "c", 1: "b", 2: "b", 3: "c" });
  });

  test("a rebalance fills a new store, and a second one moves nothing", () => {
    const backlogs = fc.array(fc.oneof(fc.constant(0), fc.nat(1e6)), { minLength: 32, maxLength: 32 });
    const property = fc.property(backlogs, backlogs, (first, second) => {
      const stores = ["a", "b", "new"];
      const all = [
        ...containers("a", 0, first),
        ...containers("b", 32, second),
        ...containers("new", 64, Array(32).fill(0)),
      ];
      const plan = planRebalance(all, stores);
      const after = all.map((container) => ({ ...container, store: plan.get(container.id) ?? container.store }));
      const occupied = (store?: string) =>
        after.filter((each) => each.entities > 0 && each.store === (store ?? each.store)).length;
      expect(occupied("new")).toBeGreaterThan(occupied() / 8);
      expect(planRebalance(after, stores).size).toBe(0);
    });
    fc.assert(property, { seed: 1 });
  });
});
