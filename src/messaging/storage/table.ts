import type { Context } from "../context.ts";
import { NotReady } from "../not-ready.ts";
import { Cells, type Key } from "./cells.ts";
import { FieldReader, FieldWriter } from "./fields.ts";
import type { Flushable } from "./journal.ts";
import type { Page } from "./page.ts";
import { earliestDue, type Search, search } from "./page-search.ts";
import { PageTree, type StoredRoot } from "./page-tree.ts";
import { decodeValue, encodeValue, type LoadedRecords, ownedKey } from "./records.ts";
import { type Summary, tagged } from "./summary.ts";

/** What a table's owner counts. It is stored and loaded with the table, so it is known without reading a page. */
export interface Totals {
  /** Toward the entity's size. */
  bytes: number;
}

/** How one kind of row is stored and searched. */
export interface TableFormat<Row, OwnTotals extends Totals, Change> {
  /** Tells the table from the others of its owner. */
  readonly name: string;
  newTotals(): OwnTotals;
  write(row: Row, fields: FieldWriter): void;
  read(fields: FieldReader, key: Key): Row;
  summaryOf(row: Row): Summary;
  /** The row after a change, or null for none. A change is plain data. This may write to other tables. */
  adjust?(row: Row | undefined, change: Change, key: Key): Row | null;
  /** What a change may add to the summary of its row. Any tag, unless this says less. */
  summaryOfChange?(change: Change): Summary;
}

/** A row to put, or null to delete it; or a change, which depends on the row. */
type Write<Row, Change> = readonly [key: Key, row: Row | null] | readonly [key: Key, row: null, change: Change];

type StoredTable<OwnTotals, Change> = readonly [
  tree: StoredRoot,
  totals: OwnTotals,
  pending: ReadonlyArray<Write<Buffer, Change>>,
];

const ANY_TAGS = tagged(0xffff);
/** About what a write that waits adds to its table's record. */
const PENDING_WRITE_BYTES = 64;
const PENDING_FIELDS = new FieldWriter();

/**
 * Rows in the order of their keys, in pages of which only those in use are in memory.
 *
 * Reading throws NotReady for a page that is not loaded. Writing never does: a write to such a page is stored with the
 * table, and made when the page has come. So work that reads all it needs first is never left half done.
 */
export class Table<Row, OwnTotals extends Totals = Totals, Change = never> implements Flushable {
  totals: OwnTotals;
  private readonly key: string;
  private readonly tree: PageTree;
  private readonly pending = new Map<Page, Array<Write<Row, Change>>>();
  private isFlushDue = false;

  constructor(
    private readonly owner: string,
    protected readonly context: Context,
    private readonly format: TableFormat<Row, OwnTotals, Change>,
  ) {
    this.key = ownedKey(owner, format.name);
    this.totals = format.newTotals();
    this.tree = new PageTree(this.key, context, (page) => this.catchUp(page));
  }

  load(records: LoadedRecords): void {
    const record = records.ownedBy("table", this.owner).get(this.format.name);
    if (record === undefined) return;
    const [tree, totals, pending] = decodeValue<StoredTable<OwnTotals, Change>>(record);
    this.tree.restore(tree);
    this.totals = totals;
    this.context.sizeBytes += totals.bytes;
    for (const [key, row, change] of pending) {
      if (change !== undefined) this.adjust(key, change);
      else this.put(key, row === null ? null : this.format.read(new FieldReader().at(row, 0), key));
    }
  }

  /** Of all its rows. */
  get summary(): Summary {
    this.tree.tighten();
    return this.tree.root.summary;
  }

  get(key: Key): Row | undefined {
    const page = this.tree.root.descend(key);
    if (!page.isLoaded) throw new NotReady({ kind: "pages", pages: [page] });
    const position = page.cells.positionOf(key);
    return page.cells.holds(position, key) ? this.rowAt(page, position) : undefined;
  }

  /** The pages that are lacking are asked for together. */
  getEach(keys: readonly Key[]): Array<Row | undefined> {
    try {
      return keys.map((key) => this.get(key));
    } catch (thrown) {
      this.require(keys);
      throw thrown;
    }
  }

  /** Makes sure that `get` can give each of these. */
  require(keys: Iterable<Key>): void {
    const lacking = new Set<Page>();
    for (const key of keys) {
      const page = this.tree.root.descend(key);
      if (!page.isLoaded) lacking.add(page);
    }
    if (lacking.size > 0) throw new NotReady({ kind: "pages", pages: [...lacking] });
  }

  /** Makes sure that every write has been made, with whatever it does to other tables. */
  requireCaughtUp(): void {
    const pages = this.awaitedPages(this.context.budget.batch);
    if (pages.length > 0) throw new NotReady({ kind: "pages", pages });
  }

  awaitedPages(limit: number): Page[] {
    const pages: Page[] = [];
    for (const page of this.pending.keys()) if (pages.push(page) >= limit) break;
    return pages;
  }

  /** In order of key. Fewer than the limit means that there are no more. */
  search(wanted: Search): Row[] {
    return search(this.tree.root, wanted, this.rowAt, this.context.budget);
  }

  searchKeys(wanted: Search): Key[] {
    return search(this.tree.root, wanted, keyAt, this.context.budget);
  }

  /** Of a table whose keys are numbers: the rows that are due by a time, the earliest first and by key among equals. */
  dueBy(atMs: number, limit: number): Row[] {
    this.tree.tighten();
    return earliestDue(this.tree.root, atMs, limit, this.rowAt, this.context.budget);
  }

  /** Null deletes the row. */
  put(key: Key, row: Row | null): void {
    const page = this.pageToWrite(key);
    if (page.isLoaded) this.write(page, page.cells.positionOf(key), key, row);
    else this.postpone(page, [key, row], row === null ? null : this.format.summaryOf(row));
  }

  adjust(key: Key, change: Change): void {
    const page = this.pageToWrite(key);
    if (!page.isLoaded) {
      this.postpone(page, [key, null, change], this.format.summaryOfChange?.(change) ?? ANY_TAGS);
      return;
    }
    const position = page.cells.positionOf(key);
    const before = page.cells.holds(position, key) ? this.rowAt(page, position) : undefined;
    this.write(page, position, key, this.format.adjust?.(before, change, key) ?? null);
  }

  /** Changes what the table counts toward the entity's size. */
  grow(bytes: number): void {
    this.totals.bytes += bytes;
    this.context.sizeBytes += bytes;
    this.context.host.grew(bytes);
  }

  /** Must follow a change of the totals that comes with no write. */
  flushLater(): void {
    if (this.isFlushDue) return;
    this.isFlushDue = true;
    this.context.journal.flushLater(this);
  }

  flush(): void {
    if (!this.isFlushDue) return;
    this.isFlushDue = false;
    this.tree.flush();
    const pending = [...this.pending.values()].flat().map(([key, row, change]): Write<Buffer, Change> => {
      return change === undefined ? [key, row === null ? null : this.encode(row)] : [key, null, change];
    });
    const stored: StoredTable<OwnTotals, Change> = [this.tree.toStored(), this.totals, pending];
    this.context.journal.putCounted("table", this.key, encodeValue(stored));
  }

  /** For an empty table that will never be used again. */
  erase(): void {
    this.isFlushDue = false;
    this.context.journal.delete("table", this.key);
  }

  private pageToWrite(key: Key): Page {
    this.context.budget.rows++;
    this.context.budget.writes++;
    this.flushLater();
    return this.tree.root.descend(key);
  }

  private readonly rowAt = ({ cells }: Page, position: number): Row => {
    const key = cells.keyAt(position);
    return this.format.read(cells.fieldsAt(position), key);
  };

  private write(leaf: Page, position: number, key: Key, row: Row | null): void {
    if (row !== null) {
      const summary = this.format.summaryOf(row);
      this.format.write(row, Cells.begin(key, summary));
      this.tree.put(leaf, position, key, summary);
    } else if (leaf.cells.holds(position, key)) this.tree.remove(leaf, position);
  }

  private encode(row: Row): Buffer {
    PENDING_FIELDS.length = 0;
    this.format.write(row, PENDING_FIELDS);
    return Buffer.from(PENDING_FIELDS.bytes.subarray(0, PENDING_FIELDS.length));
  }

  private postpone(page: Page, write: Write<Row, Change>, outcome: Summary | null): void {
    const writes = this.pending.get(page) ?? [];
    if (writes.push(write) === 1) this.pending.set(page, writes);
    page.isAwaited = true;
    if (outcome !== null) this.tree.cover(page, outcome);
    this.context.host.wrote(PENDING_WRITE_BYTES);
    this.context.pendingChanges.added(this);
  }

  private catchUp(page: Page): void {
    const writes = this.pending.get(page);
    if (writes === undefined) return;
    this.pending.delete(page);
    page.isAwaited = false;
    this.context.pendingChanges.made(writes.length);
    this.tree.loosen(page);
    for (const [key, row, change] of writes) {
      if (change === undefined) this.put(key, row);
      else this.adjust(key, change);
    }
  }
}

function keyAt({ cells }: Page, position: number): Key {
  return cells.keyAt(position);
}
