/** Which containers go to which store: pure functions of what each holds and does. */

import type { ContainerStatus } from "../status.ts";

export type WeighedContainer = Pick<ContainerStatus, "id" | "store" | "entities" | "waitingMessages" | "load">;

/** Less than this in a whole unit counts for little, so that a stray message moves nothing. */
const NOTABLE = { entities: 1, waitingMessages: 10_000, load: 200 } as const;
/** Two stores are even enough while they differ by less than this share of the mean. */
const TOLERANCE = 0.2;

interface Item {
  readonly id: number;
  readonly weight: number;
}

interface Bin {
  readonly store: string;
  readonly items: Set<Item>;
}

/** New stores for the containers that are in none of `stores`: heaviest first, each to the store that then has least. */
export function planDrain(containers: readonly WeighedContainer[], stores: readonly string[]): Map<number, string> {
  const items = weigh(containers);
  const bins = fillBins(items, stores);
  const leaving = items.filter(({ store }) => !stores.includes(store)).sort((a, b) => b.weight - a.weight);
  for (const item of leaving) sortedBy(bins, item.weight > 0 ? weightOf : countOf)[0]?.items.add(item);
  return changesIn(bins, containers);
}

/** Evens out what the stores hold and do, and then their numbers of containers by moving empty ones. */
export function planRebalance(containers: readonly WeighedContainer[], stores: readonly string[]): Map<number, string> {
  const bins = fillBins(weigh(containers), stores);
  const tolerance = (TOLERANCE * bins.reduce((sum, bin) => sum + weightOf(bin), 0)) / bins.length;
  const heavyStep = (from: Bin, to: Bin): Item | undefined => {
    const gap = weightOf(from) - weightOf(to);
    const gain = ({ weight }: Item): number => Math.min(weight, gap - weight);
    const [best] = sortedBy([...from.items], (item) => -gain(item));
    // Rounding must not make a move look better than none.
    return gap > tolerance && best !== undefined && gain(best) > gap * 1e-6 ? best : undefined;
  };
  const emptyStep = (from: Bin, to: Bin): Item | undefined =>
    countOf(from) - countOf(to) < 2 ? undefined : [...from.items].find(({ weight }) => weight === 0);
  for (const [measure, choose] of [
    [weightOf, heavyStep],
    [countOf, emptyStep],
  ] as const) {
    for (let steps = 0; steps < containers.length && moveOne(sortedBy(bins, measure), choose); steps++);
  }
  return changesIn(bins, containers);
}

/** To the first bin, from the last that has something to give. */
function moveOne([to, ...others]: readonly Bin[], choose: (from: Bin, to: Bin) => Item | undefined): boolean {
  if (to === undefined) return false;
  for (const from of others.toReversed()) {
    const item = choose(from, to);
    if (item === undefined) continue;
    from.items.delete(item);
    to.items.add(item);
    return true;
  }
  return false;
}

/** A container's weight is the sum of its shares of the entities, the waiting messages and the load. */
function weigh(containers: readonly WeighedContainer[]): Array<Item & { readonly store: string }> {
  const measures = (["entities", "waitingMessages", "load"] as const).map((name) => {
    const total = Math.max(
      NOTABLE[name],
      containers.reduce((sum, container) => sum + container[name], 0),
    );
    return (container: WeighedContainer): number => container[name] / total;
  });
  return containers.map((container) => ({
    id: container.id,
    store: container.store,
    weight: measures.reduce((sum, shareOf) => sum + shareOf(container), 0),
  }));
}

function fillBins(items: ReadonlyArray<Item & { readonly store: string }>, stores: readonly string[]): Bin[] {
  return stores.map((store) => ({ store, items: new Set(items.filter((item) => item.store === store)) }));
}

function changesIn(bins: readonly Bin[], containers: readonly WeighedContainer[]): Map<number, string> {
  const before = new Map(containers.map(({ id, store }) => [id, store]));
  return new Map(
    bins.flatMap(({ store, items }) => [...items].flatMap(({ id }) => (before.get(id) === store ? [] : [[id, store]]))),
  ) as Map<number, string>;
}

function weightOf({ items }: Bin): number {
  return [...items].reduce((sum, { weight }) => sum + weight, 0);
}

function countOf({ items }: Bin): number {
  return items.size;
}

function sortedBy<T>(items: readonly T[], measure: (item: T) => number): T[] {
  return items.toSorted((left, right) => measure(left) - measure(right));
}
