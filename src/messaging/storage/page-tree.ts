import type { Context } from "../context.ts";
import { Cells, insertAt, type Key, removeAt } from "./cells.ts";
import type { Flushable } from "./journal.ts";
import { Page, type PageOwner } from "./page.ts";
import { ownedKey } from "./records.ts";
import type { Summary } from "./summary.ts";

/** What any record costs a commit, beside its bytes. */
const RECORD_BYTES = 1024;
/** What a page takes in memory beside its cells. */
const OVERHEAD_BYTES = 640;
/** However large its cells, a page is not split into less than two each. */
const FEWEST_CELLS_TO_SPLIT = 4;

/** Part of the stored format. The root has no record of its own, so that a small table is one record. */
export type StoredRoot = readonly [height: number, nextPageId: number, cells: Buffer];

/**
 * The shape of a table: it splits full pages, drops empty ones, keeps their summaries true and writes those that have
 * changed. Pages are not joined, since rows mostly go in the order that they came.
 */
export class PageTree implements PageOwner, Flushable {
  readonly root: Page = new Page(this, 0, 0, null);
  private nextPageId = 1;
  private changed = new Set<Page>();

  constructor(
    private readonly name: string,
    private readonly context: Context,
    private readonly loaded: (page: Page) => void,
  ) {
    this.root.fill(new Cells());
  }

  get commits(): Context["commits"] {
    return this.context.commits;
  }

  restore([height, nextPageId, cells]: StoredRoot): void {
    this.root.height = height;
    this.nextPageId = nextPageId;
    this.root.fill(Cells.of(cells));
    this.root.tighten();
  }

  toStored(): StoredRoot {
    return [this.root.height, this.nextPageId, this.root.toRecord()];
  }

  keyOf({ id }: Page): string {
    return ownedKey(this.name, id);
  }

  install(page: Page, record: Buffer): void {
    page.fill(Cells.of(record));
    this.admit(page);
    this.loaded(page);
  }

  /** Makes the pages from this one up cover a row that is, or is going to be, under it. */
  cover(from: Page, summary: Summary): void {
    for (let page: Page | null = from; page?.summary.widen(summary); page = page.parent) {
      if (page.parent !== null) this.touch(page.parent);
    }
  }

  /** Puts the cell that was begun in a leaf, in the place of the one with its key if there is one. */
  put(leaf: Page, position: number, key: Key, summary: Summary): void {
    const { cells } = leaf;
    const isAtEnd = position === cells.count;
    const sizeBefore = cells.size;
    this.touch(leaf);
    if (cells.holds(position, key)) {
      cells.replace(position, key);
      this.loosen(leaf);
    } else cells.insert(position, key);
    if (cells.size > sizeBefore) this.context.host.wrote(cells.size - sizeBefore);
    this.cover(leaf, summary);
    if (this.isOverfull(leaf)) this.split(leaf, isAtEnd && isRightmost(leaf));
  }

  /** Of a leaf's row, or a higher page's child. */
  remove(page: Page, position: number): void {
    page.cells.remove(position);
    if (page.height > 0) removeAt(page.children, position);
    this.touch(page);
    this.loosen(page);
    if (page.cells.count > 0) return;
    if (page.parent === null) page.height = 0;
    else {
      this.discard(page);
      page.cells.release();
      this.remove(page.parent, page.parent.children.indexOf(page));
    }
  }

  /** Its rows may have less to them than its summary says. */
  loosen(loose: Page): void {
    loose.isLoose = true;
    for (let page = loose.parent; page !== null && !page.coversLoose; page = page.parent) page.coversLoose = true;
  }

  tighten(page: Page = this.root): void {
    if (page.coversLoose) for (const child of page.children) if (child !== undefined) this.tighten(child);
    page.coversLoose = false;
    if (!page.isLoose) return;
    page.isLoose = false;
    if (!page.tighten() || page.parent === null) return;
    // It must stay in memory until its parent has been written, which reads the summary from it.
    page.commit = this.context.commits.open;
    page.parent.isLoose = true;
    this.touch(page.parent);
  }

  flush(): void {
    this.tighten();
    this.shorten();
    for (const page of this.changed) {
      this.context.journal.putCounted("page", this.keyOf(page), page.toRecord());
      page.isStored = true;
      page.isChanged = false;
      this.admit(page);
    }
    this.changed = new Set();
  }

  private touch(page: Page): void {
    const { host, commits } = this.context;
    if (!page.isChanged && page.parent !== null) {
      page.isChanged = true;
      this.changed.add(page);
    }
    if (page.commit === commits.open) return;
    page.commit = commits.open;
    host.wrote(RECORD_BYTES + page.cells.size);
  }

  private isOverfull({ cells }: Page): boolean {
    return cells.size > this.context.budget.limits.pageBytes && cells.count >= FEWEST_CELLS_TO_SPLIT;
  }

  /** A table that grows at its end leaves full pages behind. */
  private split(full: Page, isAppending: boolean): void {
    const left = full.parent === null ? this.deepen() : full;
    const parent = left.parent as Page;
    const { count } = left.cells;
    const cut = isAppending ? count - 1 : count >> 1;
    const right = this.newPage(left, parent);
    right.fill(left.cells.splitOff(cut), left.children.splice(cut));
    const position = parent.children.indexOf(left) + 1;
    // The first child also holds what is less than its key, and the keys must stay in order.
    if (position === 1) parent.describeChild(0, left.cells.keyAt(0));
    this.addChild(parent, position, right);
    for (const half of [left, right]) {
      half.coversLoose = half.height > 0;
      this.touch(half);
      this.loosen(half);
    }
    if (this.isOverfull(parent)) this.split(parent, isAppending);
  }

  private addChild(parent: Page, position: number, child: Page): void {
    const key = child.cells.keyAt(0);
    Cells.begin(key, child.summary).number(child.id);
    parent.cells.insert(position, key);
    insertAt(parent.children, position, child);
    this.touch(parent);
  }

  /** Moves all that the root holds into its only child. */
  private deepen(): Page {
    const { root } = this;
    const child = this.newPage(root, root);
    child.fill(root.cells, root.children);
    root.height++;
    root.fill(new Cells());
    this.addChild(root, 0, child);
    return child;
  }

  private shorten(): void {
    const { root } = this;
    for (let only = root.children[0]; root.children.length === 1 && only?.isLoaded; only = root.children[0]) {
      root.height--;
      root.cells.release();
      root.fill(only.cells, only.children);
      this.discard(only);
    }
  }

  private newPage(like: Page, parent: Page): Page {
    const page = new Page(this, this.nextPageId++, like.height, parent);
    page.summary.widen(like.summary);
    page.isStored = false;
    return page;
  }

  private discard(page: Page): void {
    this.changed.delete(page);
    this.context.host.cache.forget(page);
    if (page.isStored) this.context.journal.delete("page", this.keyOf(page));
  }

  private admit(page: Page): void {
    this.context.host.cache.admit(page, OVERHEAD_BYTES + page.cells.memoryBytes);
  }
}

function isRightmost(page: Page): boolean {
  return page.parent === null || (page.parent.children.at(-1) === page && isRightmost(page.parent));
}
