import fc from "fast-check";
import { expect, test } from "vitest";
import { MemoryCache } from "../../src/broker/memory-cache.ts";
import { Budget } from "../../src/messaging/budget.ts";
import type { Context } from "../../src/messaging/context.ts";
import { NotReady } from "../../src/messaging/not-ready.ts";
import type { Key } from "../../src/messaging/storage/cells.ts";
import { Journal } from "../../src/messaging/storage/journal.ts";
import { PendingChanges } from "../../src/messaging/storage/pending-changes.ts";
import { LoadedRecords } from "../../src/messaging/storage/records.ts";
import { NEVER } from "../../src/messaging/storage/summary.ts";
import { Table } from "../../src/messaging/storage/table.ts";

interface Row {
  readonly key: Key;
  readonly value: number;
}

const FORMAT = {
  name: "rows",
  newTotals: () => ({ bytes: 0 }),
  write: ({ value }, fields) => fields.number(value),
  read: (fields, key) => ({ key, value: fields.number() }),
  summaryOf: ({ value }) => ({ tags: 1 << (value % 3), expiryMs: NEVER, dueMs: value, oldestMs: NEVER }),
  adjust: (row, added, key) => ({ key, value: (row?.value ?? 0) + added }),
} satisfies ConstructorParameters<typeof Table<Row, { bytes: number }, number>>[2];

/** A table on a store of its own, with pages of a few rows and a cache that keeps nothing. */
class StoredTable {
  readonly stored = new Map<string, { kind: string; key: string; value: Buffer }>();
  table!: Table<Row, { bytes: number }, number>;
  private journal!: Journal;
  private cache!: MemoryCache;
  private readonly commits = { open: 1, durable: 0, isFull: false, hasRoomForStep: true };

  constructor() {
    this.load();
  }

  load() {
    this.journal = new Journal(() => {});
    this.cache = new MemoryCache(0);
    const { journal, cache, commits } = this;
    const budget = new Budget({ rows: 50, bytes: 1e9, pageBytes: 80 });
    const host = { cache: cache.of("default"), wrote() {}, grew() {}, runSoon() {}, runOnTime() {} };
    const context = { host, journal, commits, budget, pendingChanges: new PendingChanges(host, budget), sizeBytes: 0 };
    this.table = new Table("owner", context as unknown as Context, FORMAT);
    this.table.load(
      new LoadedRecords([...this.stored.values()].map((each) => ({ ...each, value: Buffer.from(each.value) }))),
    );
  }

  commit() {
    const { putRecords, deleteRecords } = this.journal.take();
    for (const record of putRecords) this.stored.set(record.key, { ...record, value: Buffer.from(record.value) });
    for (const { key } of deleteRecords) this.stored.delete(key);
    this.commits.durable = this.commits.open++;
    this.cache.trim();
  }

  read<Result>(work: () => Result): Result {
    for (;;) {
      try {
        return work();
      } catch (thrown) {
        if (!(thrown instanceof NotReady) || thrown.need.kind !== "pages") throw thrown;
        for (const page of thrown.need.pages) page.owner.install(page, this.stored.get(page.owner.keyOf(page))!.value);
      }
    }
  }
}

const number = fc.integer({ min: 1, max: 300 });
const step = fc.oneof(
  { weight: 6, arbitrary: fc.tuple(fc.constantFrom("put", "put", "adjust", "delete"), number, number) },
  { weight: 1, arbitrary: fc.tuple(fc.constantFrom("putRange", "deleteRange"), number, number) },
  { weight: 3, arbitrary: fc.tuple(fc.constantFrom("get", "search", "due", "commit", "crash"), number, number) },
);

test.each([
  ["numbers", (key: number): Key => key * 2 ** 40],
  ["text", (key: number): Key => `é\0${key}`],
])("a table keyed by %s agrees with a map through evictions and reloads, and leaves no page behind", (_, keyOf) => {
  const property = fc.property(fc.array(step, { minLength: 200, maxLength: 400 }), (steps) => {
    const subject = new StoredTable();
    const model = new Map<Key, number>();
    const rows = () => [...model].map(([key, value]) => ({ key, value })).sort((a, b) => (a.key < b.key ? -1 : 1));
    const put = (key: Key, value: number | null) => {
      subject.table.put(key, value === null ? null : { key, value });
      if (value === null) model.delete(key);
      else model.set(key, value);
    };
    for (const [action, first, second] of steps) {
      const { table } = subject;
      const key = keyOf(first);
      if (action === "put" || action === "delete") put(key, action === "put" ? second : null);
      else if (action === "putRange" || action === "deleteRange") {
        for (let offset = 0; offset < second % 60; offset++)
          put(keyOf(first + offset), action === "putRange" ? second + offset : null);
      } else if (action === "adjust") {
        table.adjust(key, second);
        model.set(key, (model.get(key) ?? 0) + second);
      } else if (action === "get") expect(subject.read(() => table.get(key))?.value).toBe(model.get(key));
      else if (action === "search") {
        const wanted = { from: key, before: keyOf(first + second), tags: 1 << (second % 3), limit: 7 };
        const matching = rows().filter(
          (row) => row.key >= key && row.key < wanted.before && row.value % 3 === second % 3,
        );
        expect(subject.read(() => table.search(wanted))).toEqual(matching.slice(0, 7));
      } else if (action === "due" && typeof key === "number") {
        subject.read(() => table.requireCaughtUp());
        const due = rows()
          .filter(({ value }) => value <= second)
          .sort((a, b) => a.value - b.value);
        const found = subject.read(() => table.dueBy(second, 5));
        expect(found).toEqual(due.slice(0, Math.max(found.length, 1)));
        const tags = [...model.values()].reduce((all, value) => all | (1 << (value % 3)), 0);
        expect(table.summary).toMatchObject({ tags, dueMs: Math.min(...model.values()) });
      } else {
        subject.commit();
        if (action === "crash") subject.load();
      }
    }
    for (const key of [...model.keys()]) put(key, null);
    subject.read(() => subject.table.requireCaughtUp());
    subject.commit();
    expect([...subject.stored.keys()]).toEqual(["owner/rows"]);
  });
  fc.assert(property, { seed: 14, numRuns: 60, endOnFailure: true });
});
