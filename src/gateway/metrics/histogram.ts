import { type Exposition, formatLabels } from "./exposition.ts";

const BUCKETS_MS = [0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 1000, 5000, Number.POSITIVE_INFINITY];

/** How long something took, each time. */
export class Histogram {
  /** By the first bucket that each fits. */
  private readonly counts = BUCKETS_MS.map(() => 0);
  private totalMs = 0;

  add(durationMs: number, times = 1): void {
    const bucket = BUCKETS_MS.findIndex((limitMs) => durationMs <= limitMs);
    this.counts[bucket] = (this.counts[bucket] ?? 0) + times;
    this.totalMs += durationMs * times;
  }

  write(out: Exposition, name: string, help: string): void {
    const family = out.family("histogram", name, help);
    let count = 0;
    for (const [bucket, limitMs] of BUCKETS_MS.entries()) {
      count += this.counts[bucket] ?? 0;
      family.add(count, formatLabels({ le: Number.isFinite(limitMs) ? String(limitMs / 1000) : "+Inf" }), "_bucket");
    }
    family.add(this.totalMs / 1000, "", "_sum");
    family.add(count, "", "_count");
  }
}
