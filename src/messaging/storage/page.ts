import type { Cached } from "./cache.ts";
import { Cells, type Key } from "./cells.ts";
import type { CommitProgress } from "./journal.ts";
import { MutableSummary, type Summary } from "./summary.ts";

/** The table that a page belongs to. */
export interface PageOwner {
  readonly commits: CommitProgress;
  keyOf(page: Page): string;
  /** Takes the page's record, as fetched from the store. */
  install(page: Page, record: Buffer): void;
}

const NOT_LOADED = new Cells();

/**
 * A node of a table's B+ tree. A leaf's cells are rows. Those of a higher page each name a child, under the least key that
 * it may hold; the first child also takes all that is less.
 */
export class Page implements Cached {
  summary = new MutableSummary();
  cells = NOT_LOADED;
  /** By position, for the children that are loaded or wanted. What they say of themselves outranks their cells. */
  children: Array<Page | undefined> = [];
  /** The summary may say more than the rows now do. */
  isLoose = false;
  /** A page below it may be loose. */
  coversLoose = false;
  /** Writes wait for it to be loaded. */
  isAwaited = false;
  isStored = true;
  /** It is among those that the next flush writes. */
  isChanged = false;
  /** The last commit that writes it. */
  commit = 0;
  pins = 0;

  constructor(
    readonly owner: PageOwner,
    readonly id: number,
    /** 0 for a leaf. */
    public height: number,
    public parent: Page | null,
  ) {}

  get commits(): CommitProgress {
    return this.owner.commits;
  }

  get isLoaded(): boolean {
    return this.cells !== NOT_LOADED;
  }

  get isEvictable(): boolean {
    if (this.pins > 0 || this.isLoose || this.commit > this.commits.durable) return false;
    return this.children.every((child) => !child?.isLoaded && !child?.isAwaited && !child?.pins);
  }

  /** This object is of no more use: its parent makes another when the page is next wanted. */
  evict(): void {
    const siblings = (this.parent as Page).children;
    siblings[siblings.indexOf(this)] = undefined;
    this.cells.release();
    this.fill(NOT_LOADED, []);
  }

  fill(cells: Cells, children: Array<Page | undefined> = new Array(this.height === 0 ? 0 : cells.count)): void {
    this.cells = cells;
    this.children = children;
    for (const child of children) if (child !== undefined) child.parent = this;
  }

  childAt(position: number): Page {
    let child = this.children[position];
    if (child === undefined) {
      child = new Page(this.owner, this.cells.fieldsAt(position).number(), this.height - 1, this);
      child.summary.widen(this.cells.summaryAt(position));
      this.children[position] = child;
    }
    return child;
  }

  /** Of a row or a child. Valid until the next call on any page. */
  summaryAt(position: number): Summary {
    return (this.height > 0 && this.children[position]?.summary) || this.cells.summaryAt(position);
  }

  childPositionOf(key: Key): number {
    const position = this.cells.positionOf(key);
    return this.cells.holds(position, key) ? position : Math.max(position - 1, 0);
  }

  /** The leaf under this page where a key belongs, or the first page on the way to it that is not loaded. */
  descend(key: Key): Page {
    let page: Page = this;
    while (page.height > 0 && page.isLoaded) page = page.childAt(page.childPositionOf(key));
    return page;
  }

  /** Makes the summary say just what the rows or children do, and says whether it had to change. */
  tighten(): boolean {
    const tight = new MutableSummary();
    for (let position = 0; position < this.cells.count; position++) tight.widen(this.summaryAt(position));
    const hasChanged = !tight.equals(this.summary);
    this.summary = tight;
    return hasChanged;
  }

  /** Writes a child's cell anew. */
  describeChild(position: number, key: Key): void {
    const { id, summary } = this.childAt(position);
    Cells.begin(key, summary).number(id);
    this.cells.replace(position, key);
  }

  toRecord(): Buffer {
    const { cells, children } = this;
    for (let position = 0; position < children.length; position++) {
      if (children[position]?.summary.equals(cells.summaryAt(position)) === false)
        this.describeChild(position, cells.keyAt(position));
    }
    return cells.toRecord();
  }
}
