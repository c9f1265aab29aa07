import { HISTORY_MS, SAMPLE_MS } from "../../../api/entity-measures.ts";
import type { HistoryPoint, Rates } from "../../../api/types.ts";
import type { QueueStats } from "../../../model/commands.ts";
import type { ContainerCounts } from "../../../model/container-counts.ts";
import { NOTHING, type Reading, Series } from "./series.ts";

/** Of 24 bytes each, so 12 MiB. The more queues there are, the fewer each has. */
const ALL_SPANS = 2 ** 19;
const [FEWEST_SPANS, MOST_SPANS] = [8, 1024];
const MAX_SERIES = ALL_SPANS / FEWEST_SPANS;
const MAX_WATCHES = 100;
const RATE_TICKS = 2;
const KEPT_TICKS = HISTORY_MS / SAMPLE_MS;

/** A queue, a topic with all its subscriptions, or one subscription. */
export interface Subject {
  readonly entityId: string;
  readonly containers: readonly number[];
  /** In lower case. */
  readonly subscription: string | null;
}

interface ContainerPast {
  epoch: number;
  mark: string;
  /** The times in which it answered at every tick, oldest first. */
  readonly watches: Array<{ readonly from: number; to: number }>;
  isWatched: boolean;
  /** Some queue got no series, so having none no longer means that nothing happened. */
  isCrowded: boolean;
  readonly series: Map<string, Series>;
}

export function tickAt(timeMs: number): number {
  return Math.floor(timeMs / SAMPLE_MS);
}

function keyOf(entityId: string, subscription: string | null): string {
  return subscription === null ? entityId : `${entityId}/${subscription}`;
}

/** The last day of every queue and subscription, in bounded memory. It is kept by container, so an idle one costs nothing. */
export class History {
  private readonly containers = new Map<number, ContainerPast>();
  private capacity = MOST_SPANS;
  private seriesCount = 0;

  get bytes(): number {
    return [...this.allSeries()].reduce((sum, { bytes }) => sum + bytes, 0);
  }

  markOf(container: number): string | undefined {
    return this.containers.get(container)?.mark;
  }

  /** Null counts leave a gap. */
  record(container: number, tick: number, counts: ContainerCounts | null): void {
    const past = this.pastOf(container);
    const last = past.watches.at(-1);
    if (counts === null) past.isWatched = false;
    if (counts === null || (last !== undefined && tick <= last.to)) return;
    const watch = past.isWatched && last !== undefined ? last : { from: tick, to: tick };
    if (watch !== last && past.watches.push(watch) > MAX_WATCHES) past.watches.shift();
    if (counts.epoch !== past.epoch) for (const series of past.series.values()) series.restartTotals();
    if (counts.fragments !== null) this.takeIn(past, readingsOf(counts.fragments), watch.to, tick);
    watch.to = tick;
    Object.assign(past, { epoch: counts.epoch, mark: counts.mark, isWatched: true });
  }

  /** Over the last two ticks. Null unless all of its containers answered at the last. */
  ratesOf(subject: Subject): Rates | null {
    const rates = { inPerSecond: 0, outPerSecond: 0 };
    for (const container of new Set(subject.containers)) {
      const past = this.containers.get(container);
      const to = past?.isWatched ? past.watches.at(-1)?.to : undefined;
      const part = to === undefined ? null : measure(past, subject, to - RATE_TICKS, to);
      if (part === null) return null;
      rates.inPerSecond += part.inPerSecond;
      rates.outPerSecond += part.outPerSecond;
    }
    return rates;
  }

  /** One for each step in which all of its containers were watched. Steps lie alike from one call to the next. */
  pointsOf(subject: Subject, fromTick: number, toTick: number, stepTicks: number): HistoryPoint[] {
    const pasts = [...new Set(subject.containers)].map((container) => this.containers.get(container));
    const points: HistoryPoint[] = [];
    for (let start = fromTick - (fromTick % stepTicks); start < toTick; start += stepTicks) {
      const end = Math.min(toTick, start + stepTicks);
      const parts = pasts.map((past) => measure(past, subject, Math.max(start, fromTick), end));
      if (!parts.every((part) => part !== null)) continue;
      const sum = (name: keyof Measured): number => parts.reduce((total, part) => total + part[name], 0);
      const rates = { inPerSecond: sum("inPerSecond"), outPerSecond: sum("outPerSecond") };
      points.push({ atMs: end * SAMPLE_MS, active: sum("active"), deadLetter: sum("deadLetter"), ...rates });
    }
    return points;
  }

  private pastOf(container: number): ContainerPast {
    let past = this.containers.get(container);
    if (past === undefined) {
      past = { epoch: 0, mark: "", watches: [], isWatched: false, isCrowded: false, series: new Map() };
      this.containers.set(container, past);
    }
    return past;
  }

  private takeIn(past: ContainerPast, readings: ReadonlyMap<string, Reading>, from: number, to: number): void {
    past.isCrowded = false;
    for (const key of readings.keys()) {
      if (past.series.has(key)) continue;
      if (this.seriesCount < MAX_SERIES) {
        past.series.set(key, new Series(from));
        this.seriesCount++;
      } else past.isCrowded = true;
    }
    this.shareOutSpans();
    for (const [key, series] of past.series) {
      series.record(readings.get(key) ?? NOTHING, from, to, this.capacity);
      // The past of what was deleted gives way to queues that exist.
      if (!series.isEmptySince(past.isCrowded ? to : to - KEPT_TICKS)) continue;
      past.series.delete(key);
      this.seriesCount--;
    }
  }

  private shareOutSpans(): void {
    const capacity = Math.min(MOST_SPANS, 2 ** Math.floor(Math.log2(ALL_SPANS / this.seriesCount)));
    if (capacity < this.capacity) for (const series of this.allSeries()) series.shrinkTo(capacity);
    this.capacity = capacity;
  }

  private *allSeries(): Generator<Series> {
    for (const { series } of this.containers.values()) yield* series.values();
  }
}

type Measured = Omit<HistoryPoint, "atMs">;

const IDLE: Measured = { active: 0, deadLetter: 0, inPerSecond: 0, outPerSecond: 0 };

function measure(past: ContainerPast | undefined, subject: Subject, from: number, to: number): Measured | null {
  if (past === undefined) return null;
  let watched = 0;
  for (const watch of past.watches) watched += Math.max(0, Math.min(to, watch.to) - Math.max(from, watch.from));
  if (watched === 0) return null;
  const series = past.series.get(keyOf(subject.entityId, subject.subscription));
  if (series === undefined) return past.isCrowded ? null : IDLE;
  const { active, deadLetter, enqueued, completed } = series.between(from, to);
  const seconds = (watched * SAMPLE_MS) / 1000;
  return { active, deadLetter, inPerSecond: enqueued / seconds, outPerSecond: completed / seconds };
}

/** A topic has what was sent to it, and what waits in and leaves its subscriptions. */
function readingsOf(fragments: NonNullable<ContainerCounts["fragments"]>): Map<string, Reading> {
  const readings = new Map<string, Reading>();
  const add = (key: string, stats: QueueStats, enqueued = stats.enqueuedTotal): void => {
    const sum = readings.get(key) ?? NOTHING;
    readings.set(key, {
      active: sum.active + stats.active,
      deadLetter: sum.deadLetter + stats.deadLetter,
      enqueuedTotal: sum.enqueuedTotal + enqueued,
      completedTotal: sum.completedTotal + stats.completedTotal,
    });
  };
  for (const [entityId, stats] of fragments) {
    if (stats === null) continue;
    add(entityId, stats);
    for (const [name, own] of stats.subscriptions) {
      add(entityId, own, 0);
      add(keyOf(entityId, name), own);
    }
  }
  return readings;
}
