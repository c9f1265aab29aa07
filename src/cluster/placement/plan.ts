/** Placement: pure functions from measured load to moves. */

export interface PlacedBroker {
  readonly id: string;
  /** The stores whose containers it can and may serve. */
  readonly stores: readonly string[];
}

export interface PlacedContainer {
  readonly id: number;
  readonly store: string;
  readonly owner: string;
  readonly load: number;
}

export interface PlannedMove {
  readonly container: number;
  readonly from: string;
  readonly to: string;
  readonly reason: "load" | "spread";
}

/** Nothing moves for load unless the busiest broker carries this many times what it could... */
const WORTHWHILE_RATIO = 1.15;
/** ...and this many operations a second more. */
const WORTHWHILE_LOAD = 20;
/** Moving stops this near to the best that was found. The gap between the two ratios keeps placement still. */
const GOOD_ENOUGH_RATIO = 1.04;
const MAX_SEARCH_STEPS = 64;
const MAX_SPREAD_MOVES = 64;
/** Numbers of containers are evened out once they differ by more than one and by this share of the mean. */
const COUNT_TOLERANCE = 0.25;

interface Bin extends PlacedBroker {
  load: number;
  readonly containers: Set<PlacedContainer>;
}

/** One container moves, and in a swap another moves back. */
interface Step {
  readonly from: Bin;
  readonly to: Bin;
  readonly out: PlacedContainer;
  readonly back: PlacedContainer | null;
}

/**
 * Moves among brokers that share their work. First the busiest broker is relieved, if that is worthwhile. Then quiet
 * containers are spread, which gives a broker that has just joined its share of the entities still to come.
 */
export function planMoves(brokers: readonly PlacedBroker[], containers: readonly PlacedContainer[]): PlannedMove[] {
  const bins = fillBins(brokers, containers);
  if (bins.length < 2) return [];
  const movedForLoad = new Set(relieveBusiest(bins).flatMap(({ out, back }) => [out, back]));
  spread(bins);
  return bins.flatMap((bin) =>
    [...bin.containers]
      .filter((container) => container.owner !== bin.id)
      .map((container): PlannedMove => {
        const reason = movedForLoad.has(container) ? "load" : "spread";
        return { container: container.id, from: container.owner, to: bin.id, reason };
      }),
  );
}

/** New owners for containers that must leave theirs: heaviest first, each to the broker that then has least. */
export function planEvacuation(
  brokers: readonly PlacedBroker[],
  containers: readonly PlacedContainer[],
  leaving: readonly PlacedContainer[],
): Map<number, string> {
  const bins = fillBins(brokers, containers);
  const destinations = new Map<number, string>();
  for (const container of [...leaving].sort((a, b) => b.load - a.load)) {
    const able = bins.filter((bin) => bin.stores.includes(container.store));
    const bin = least(able, container.load > 0 ? loadOf : countOf);
    if (bin === undefined) continue;
    bin.containers.add(container);
    bin.load += container.load;
    destinations.set(container.id, bin.id);
  }
  return destinations;
}

function fillBins(brokers: readonly PlacedBroker[], containers: readonly PlacedContainer[]): Bin[] {
  return brokers.map(({ id, stores }) => {
    const owned = containers.filter((container) => container.owner === id);
    return { id, stores, containers: new Set(owned), load: totalLoad(owned) };
  });
}

/** Searches as far as it can to learn what is possible, then takes back the steps that are not worth making. */
function relieveBusiest(bins: readonly Bin[]): Step[] {
  const steps: Step[] = [];
  const peaks = [peakOf(bins)];
  for (let step = bestStep(bins); step !== null && steps.length < MAX_SEARCH_STEPS; step = bestStep(bins)) {
    apply(step);
    steps.push(step);
    peaks.push(peakOf(bins));
  }
  const [present = 0] = peaks;
  const possible = peakOf(bins);
  const isWorthwhile = present > possible * WORTHWHILE_RATIO && present - possible >= WORTHWHILE_LOAD;
  const needed = isWorthwhile ? peaks.findIndex((peak) => peak <= possible * GOOD_ENOUGH_RATIO) : 0;
  for (const step of steps.splice(needed).reverse()) {
    apply({ ...step, from: step.to, to: step.from });
  }
  return steps;
}

/** The move or swap that leaves the busiest broker and one other most even. A swap must be clearly better. */
function bestStep(bins: readonly Bin[]): Step | null {
  const from = least(bins, (bin) => -bin.load);
  if (from === undefined) return null;
  let best: Step | null = null;
  let bestGain = 0;
  for (const to of bins) {
    const returnable = [...to.containers].filter(({ load, store }) => load > 0 && from.stores.includes(store));
    for (const out of from.containers) {
      if (out.load === 0 || !to.stores.includes(out.store)) continue;
      for (const back of [null, ...returnable]) {
        const shifted = out.load - (back?.load ?? 0);
        const gain = Math.min(shifted, from.load - to.load - shifted) / (back === null ? 1 : 2);
        if (gain <= bestGain) continue;
        best = { from, to, out, back };
        bestGain = gain;
      }
    }
  }
  return best;
}

function spread(bins: readonly Bin[]): void {
  const counts = bins.map(countOf);
  const mean = counts.reduce((sum, count) => sum + count) / bins.length;
  if (Math.max(...counts) - Math.min(...counts) <= mean * COUNT_TOLERANCE) return;
  for (let moves = 0; moves < MAX_SPREAD_MOVES; moves += 1) {
    const step = spreadingStep(bins);
    if (step === null) return;
    apply(step);
  }
}

/** Never raises the peak load, so spreading cannot undo what was done for load. */
function spreadingStep(bins: readonly Bin[]): Step | null {
  const ceiling = peakOf(bins);
  const emptiestFirst = [...bins].sort((a, b) => countOf(a) - countOf(b));
  for (const to of emptiestFirst) {
    for (const from of emptiestFirst.toReversed()) {
      if (countOf(from) - countOf(to) < 2) break;
      const movable = [...from.containers].filter(
        ({ store, load }) => to.stores.includes(store) && to.load + load <= ceiling,
      );
      const lightest = least(movable, loadOf)?.load;
      const quietest = movable.filter(({ load }) => load === lightest);
      const out = least(quietest, ({ store }) => countIn(to, store) - countIn(from, store));
      if (out !== undefined) return { from, to, out, back: null };
    }
  }
  return null;
}

function apply({ from, to, out, back }: Step): void {
  from.containers.delete(out);
  from.load -= out.load;
  to.containers.add(out);
  to.load += out.load;
  if (back !== null) apply({ from: to, to: from, out: back, back: null });
}

export function totalLoad(items: readonly { readonly load: number }[]): number {
  return items.reduce((sum, { load }) => sum + load, 0);
}

function peakOf(bins: readonly Bin[]): number {
  return Math.max(...bins.map(loadOf));
}

function loadOf(item: { readonly load: number }): number {
  return item.load;
}

function countOf(bin: Bin): number {
  return bin.containers.size;
}

function countIn(bin: Bin, store: string): number {
  return [...bin.containers].filter((container) => container.store === store).length;
}

function least<T>(items: readonly T[], measure: (item: T) => number): T | undefined {
  const measures = items.map(measure);
  return items[measures.indexOf(Math.min(...measures))];
}
