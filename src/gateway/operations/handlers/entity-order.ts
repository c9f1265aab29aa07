/** Which entities a query selects, and in what order. */

import { COMPARISONS, CONCERN_NAMES, type Condition, measureOf, type SortKey } from "../../../api/entity-measures.ts";
import type { ParametersOf } from "../../../api/types.ts";
import { nameKey } from "../../../model/definitions.ts";
import { pathOf, type Row } from "./entity-views.ts";

export type Query = Omit<ParametersOf<"listSubscriptions", "output">, "path">;

/** A subscription is found by its path, and also as `topic/name`. */
function spellingsOf(row: Row): string[] {
  const { definition, subscription } = row;
  if (subscription === null) return [nameKey(definition.name)];
  return [subscription.name, `${definition.name}/${subscription.name}`, pathOf(row)].map(nameKey);
}

/** `wanted` is in lower case. Only text with a slash is looked for in a subscription's path. */
export function hasInName(row: Row, wanted: string): boolean {
  if (wanted.includes("/")) return spellingsOf(row).some((spelling) => spelling.includes(wanted));
  return nameKey((row.subscription ?? row.definition).name).includes(wanted);
}

/** What is not known meets no condition. */
export function meets({ figures }: Row, conditions: readonly Condition[], nowMs: number): boolean {
  return conditions.every(({ measure, comparison, value }) => {
    const found = figures === undefined ? null : measureOf(figures, measure, nowMs);
    return found !== null && COMPARISONS[comparison](found, value);
  });
}

export function hasConcern({ figures }: Row, concern: Query["concern"]): boolean {
  return concern === undefined || (figures?.concerns.some((each) => concern === "any" || each === concern) ?? false);
}

/** `rows` are in order of name, which also decides ties. Those without a value come last in either order. */
export function sorted(
  rows: readonly Row[],
  { sort, order, contains = "" }: Pick<Query, "sort" | "order" | "contains">,
  nowMs: number,
): readonly Row[] {
  if (sort === "name") return order === "desc" ? rows.toReversed() : rows;
  const wanted = nameKey(contains);
  const ranked: Array<{ row: Row; rank: number }> = [];
  const unranked: Row[] = [];
  for (const row of rows) {
    const rank = rankOf(row, sort, wanted, nowMs);
    if (rank === null) unranked.push(row);
    else ranked.push({ row, rank: order === "asc" ? rank : -rank });
  }
  return ranked
    .sort((left, right) => left.rank - right.rank)
    .map(({ row }) => row)
    .concat(unranked);
}

/** Larger than any count, or any name's length, so that what it multiplies decides first. */
const TIER = 2 ** 40;

function rankOf(row: Row, sort: Exclude<SortKey, "name">, wanted: string, nowMs: number): number | null {
  if (sort === "match") return closeness(row, wanted);
  if (row.figures === undefined) return null;
  if (sort !== "attention") return measureOf(row.figures, sort, nowMs);
  const { concerns, counts } = row.figures;
  const [gravest] = concerns;
  if (gravest === undefined) return null;
  const extent = gravest === "deadLetters" ? counts && counts.deadLetter + counts.transferDeadLetter : counts?.active;
  return (extent ?? 0) - CONCERN_NAMES.indexOf(gravest) * TIER;
}

/** The name itself, then names that begin with it, then the rest. Within each, the shortest path. */
function closeness(row: Row, wanted: string): number {
  if (wanted === "") return 0;
  const spellings = spellingsOf(row);
  const tier = Number(spellings.includes(wanted)) + Number(spellings.some((spelling) => spelling.startsWith(wanted)));
  return tier * TIER - (spellings.at(-1) as string).length;
}
