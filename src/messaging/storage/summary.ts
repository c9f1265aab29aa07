export const NEVER = Number.POSITIVE_INFINITY;

/**
 * What a search can ask of a row, and of all the rows under a page without reading it: a page has every tag of its rows,
 * and the earliest of each of their times.
 */
export interface Summary {
  /** Sixteen bits. */
  readonly tags: number;
  readonly expiryMs: number;
  readonly dueMs: number;
  readonly oldestMs: number;
}

/** For rows that have no times. */
export function tagged(tags: number): Summary {
  return { tags, expiryMs: NEVER, dueMs: NEVER, oldestMs: NEVER };
}

export class MutableSummary implements Summary {
  tags = 0;
  expiryMs = NEVER;
  dueMs = NEVER;
  oldestMs = NEVER;

  /** Makes it cover another, and says whether it had to change. */
  widen({ tags, expiryMs, dueMs, oldestMs }: Summary): boolean {
    if ((tags & ~this.tags) === 0 && expiryMs >= this.expiryMs && dueMs >= this.dueMs && oldestMs >= this.oldestMs)
      return false;
    this.tags |= tags;
    this.expiryMs = Math.min(this.expiryMs, expiryMs);
    this.dueMs = Math.min(this.dueMs, dueMs);
    this.oldestMs = Math.min(this.oldestMs, oldestMs);
    return true;
  }

  equals({ tags, expiryMs, dueMs, oldestMs }: Summary): boolean {
    return tags === this.tags && expiryMs === this.expiryMs && dueMs === this.dueMs && oldestMs === this.oldestMs;
  }
}
