/** Time is counted in ticks here, and a span covers those after `FROM` up to `TO`. */

export interface Reading {
  readonly active: number;
  readonly deadLetter: number;
  readonly enqueuedTotal: number;
  readonly completedTotal: number;
}

/** What came and went in some time, and the most that waited. */
export interface Stretch {
  enqueued: number;
  completed: number;
  active: number;
  deadLetter: number;
}

const [FROM, TO, ENQUEUED, COMPLETED, ACTIVE, DEAD_LETTER, FIELDS] = [0, 1, 2, 3, 4, 5, 6];
const LARGEST = 2 ** 32 - 1;
/** Spans are kept about equally fine up to this age, and beyond it grow with their age. */
const FINE_TICKS = 180;
/** Current rates are read from these. */
const UNMERGED_SPANS = 3;

export const NOTHING: Reading = { active: 0, deadLetter: 0, enqueuedTotal: 0, completedTotal: 0 };
const NO_SPANS = new Uint32Array(0);

/**
 * The past of one queue in one container. Time in which nothing changes takes no room. When it is full it merges
 * neighbouring spans, old ones first, which keeps every sum and every peak.
 */
export class Series {
  private spans = NO_SPANS;
  private length = 0;
  private latest = NOTHING;

  /** `latest` has held since `changedAt`. */
  constructor(private changedAt: number) {}

  get bytes(): number {
    return this.spans.byteLength;
  }

  isEmptySince(tick: number): boolean {
    return this.latest === NOTHING && this.changedAt <= tick;
  }

  /** The totals have started again from 0. */
  restartTotals(): void {
    if (this.latest !== NOTHING) this.latest = { ...this.latest, enqueuedTotal: 0, completedTotal: 0 };
  }

  /** The last reading was still true at `from`. With `to` the same, nothing is known of how this one came about. */
  record(reading: Reading, from: number, to: number, capacity: number): void {
    const { latest } = this;
    // A total falls when a subscription is deleted, and its topic's total with it.
    const enqueued = Math.max(0, reading.enqueuedTotal - latest.enqueuedTotal);
    const completed = Math.max(0, reading.completedTotal - latest.completedTotal);
    this.latest = reading;
    if (enqueued + completed === 0 && reading.active === latest.active && reading.deadLetter === latest.deadLetter)
      return;
    if (this.changedAt < from) this.append([this.changedAt, from, 0, 0, latest.active, latest.deadLetter], capacity);
    if (from < to) this.append([from, to, enqueued, completed, reading.active, reading.deadLetter], capacity);
    this.changedAt = to;
  }

  /** A span that lies partly within gives its share. */
  between(from: number, to: number): Stretch {
    const { active, deadLetter } = to > this.changedAt ? this.latest : NOTHING;
    const stretch = { enqueued: 0, completed: 0, active, deadLetter };
    for (let span = this.firstEndingAfter(from); span < this.length && this.get(span, FROM) < to; span++) {
      const [start, end] = [this.get(span, FROM), this.get(span, TO)];
      const share = (Math.min(end, to) - Math.max(start, from)) / (end - start);
      stretch.enqueued += share * this.get(span, ENQUEUED);
      stretch.completed += share * this.get(span, COMPLETED);
      stretch.active = Math.max(stretch.active, this.get(span, ACTIVE));
      stretch.deadLetter = Math.max(stretch.deadLetter, this.get(span, DEAD_LETTER));
    }
    return stretch;
  }

  shrinkTo(capacity: number): void {
    while (this.length > capacity) this.mergeSome();
    if (this.spans.length > capacity * FIELDS) this.spans = this.spans.slice(0, capacity * FIELDS);
  }

  private get(span: number, field: number): number {
    return this.spans[span * FIELDS + field] as number;
  }

  private firstEndingAfter(tick: number): number {
    let [low, high] = [0, this.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.get(middle, TO) > tick) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  private append(span: readonly number[], capacity: number): void {
    if (this.length >= capacity) this.mergeSome();
    if (this.length * FIELDS === this.spans.length) {
      const grown = new Uint32Array(Math.min(capacity, 2 * this.length + 2) * FIELDS);
      grown.set(this.spans);
      this.spans = grown;
    }
    this.spans.set(span, this.length++ * FIELDS);
  }

  /** Merges the quarter of pairs that are shortest for their age. */
  private mergeSome(): void {
    const { spans, length } = this;
    const now = this.get(length - 1, TO);
    const coarseness = Float64Array.from({ length: length - UNMERGED_SPANS - 1 }, (_, span) => {
      const end = this.get(span + 1, TO);
      return (end - this.get(span, FROM)) / (now - end + FINE_TICKS);
    });
    const limit = coarseness.toSorted()[coarseness.length >> 2] as number;
    this.length = 0;
    for (let span = 0; span < length; span++) {
      const at = this.length++ * FIELDS;
      spans.copyWithin(at, span * FIELDS, (span + 1) * FIELDS);
      if ((coarseness[span] ?? Number.POSITIVE_INFINITY) > limit) continue;
      span++;
      spans[at + TO] = this.get(span, TO);
      for (const field of [ENQUEUED, COMPLETED])
        spans[at + field] = Math.min(LARGEST, this.get(span - 1, field) + this.get(span, field));
      for (const field of [ACTIVE, DEAD_LETTER])
        spans[at + field] = Math.max(this.get(span - 1, field), this.get(span, field));
    }
  }
}
