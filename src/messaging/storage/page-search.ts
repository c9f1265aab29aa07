import { Heap } from "../../base/heap.ts";
import type { Budget } from "../budget.ts";
import { NotReady } from "../not-ready.ts";
import type { Key } from "./cells.ts";
import type { Page } from "./page.ts";
import type { Summary } from "./summary.ts";

/** A page that is not loaded is expected to hold this many of the rows sought, which sets how far to read ahead. */
const EXPECTED_ROWS_PER_PAGE = 32;
/** Rows that fall due together may each be in a page of their own. */
const MOST_PAGES_FOR_DUE_ROWS = 256;

export interface Search {
  readonly from: Key;
  /** Keys from this one on are left out. */
  readonly before?: Key;
  /** Only rows with one of these tags. */
  readonly tags: number;
  /** Only rows that have expired by this time. */
  readonly expiredByMs?: number;
  readonly limit: number;
}

/** What is wanted of a row. */
export type Reading<Found> = (leaf: Page, position: number) => Found;

/** Passes over every page whose summary shows that it has nothing, so the cost follows the answer and not the table. */
export function search<Found>(root: Page, wanted: Search, read: Reading<Found>, budget: Budget): Found[] {
  const { from, before, tags, expiredByMs, limit } = wanted;
  const found: Found[] = [];
  const lacking: Page[] = [];
  const matches = (summary: Summary): boolean =>
    (summary.tags & tags) !== 0 && (expiredByMs === undefined || summary.expiryMs <= expiredByMs);
  const wantsMore = (): boolean => found.length + lacking.length * EXPECTED_ROWS_PER_PAGE < limit;

  /** False once the search is over. */
  const visit = (page: Page): boolean => {
    if (!page.isLoaded) return lacking.push(page) > 0 && page.height === 0 && wantsMore();
    const { cells, height } = page;
    const start = height === 0 ? cells.positionOf(from) : page.childPositionOf(from);
    const end = before === undefined ? cells.count : Math.max(cells.positionOf(before), Math.min(height, 1));
    for (let position = start; position < end; position++) {
      if (!matches(page.summaryAt(position))) continue;
      if (height === 0) found.push(read(page, position));
      if (!(height === 0 ? wantsMore() : visit(page.childAt(position)))) return false;
    }
    return true;
  };

  if (limit > 0 && matches(root.summary)) visit(root);
  if (lacking.length > 0) throw new NotReady({ kind: "pages", pages: lacking });
  budget.rows += 1 + found.length;
  return found;
}

/** A row, or a child. */
interface Candidate {
  readonly dueMs: number;
  readonly key: Key;
  readonly page: Page;
  readonly position: number;
}

/** Opens pages in the order of their earliest rows. It gives fewer than the limit where more would take many pages. */
export function earliestDue<Found>(
  root: Page,
  byMs: number,
  limit: number,
  read: Reading<Found>,
  budget: Budget,
): Found[] {
  const candidates = new Heap<Candidate>((a, b) => a.dueMs - b.dueMs || (a.key < b.key ? -1 : 1));
  const found: Candidate[] = [];
  const lacking: Page[] = [];
  const mostPages = Math.min(limit, MOST_PAGES_FOR_DUE_ROWS);
  let leaves = 0;
  const open = (page: Page, leastKey: Key): void => {
    for (let position = 0; position < page.cells.count; position++) {
      const { dueMs } = page.summaryAt(position);
      if (dueMs > byMs) continue;
      const key = page.height > 0 && position === 0 ? leastKey : page.cells.keyAt(position);
      candidates.push({ dueMs, key, page, position });
    }
  };

  open(root, Number.NEGATIVE_INFINITY);
  for (let next = candidates.pop(); next !== undefined && found.length < limit; next = candidates.pop()) {
    const child = next.page.height === 0 ? null : next.page.childAt(next.position);
    if (child === null) found.push(next);
    else if ((child.height === 0 || !child.isLoaded) && leaves++ >= mostPages) break;
    else if (child.isLoaded) open(child, next.key);
    else lacking.push(child);
  }
  if (lacking.length > 0) throw new NotReady({ kind: "pages", pages: lacking });
  budget.rows += 1 + found.length + leaves;
  return found.map(({ page, position }) => read(page, position));
}
