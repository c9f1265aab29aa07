/** A list's filters and order live in the address, so that Back, a reload and a shared link all keep them. */

import {
  CONCERN_NAMES,
  type Concern,
  type Condition,
  MEASURE_NAMES,
  type Measure,
  readConditions,
  SORT_KEY,
  type SortKey,
} from "../../src/api/entity-measures.ts";
import { route } from "../lib/route.ts";
import { useStore } from "../lib/store.ts";

export interface ListQuery {
  readonly contains: string;
  readonly sort: SortKey;
  readonly order: "asc" | "desc";
  readonly where: string;
  readonly concern: Concern | "any" | undefined;
}

/** The other two are its topic's. */
export const SUBSCRIPTION_MEASURES = MEASURE_NAMES.filter((name) => name !== "scheduled" && name !== "sizeBytes");

export function usualOrder(sort: SortKey): ListQuery["order"] {
  return sort === "name" ? "asc" : "desc";
}

export function useListQuery(): ListQuery {
  const { query } = useStore(route);
  const concern = (["any", ...CONCERN_NAMES] as const).find((name) => name === query.get("concern"));
  const sort = SORT_KEY.read(query.get("sort") ?? "") ?? (concern === undefined ? "name" : "attention");
  const order = (["asc", "desc"] as const).find((way) => way === query.get("order")) ?? usualOrder(sort);
  return { contains: query.get("contains") ?? "", sort, order, where: query.get("where") ?? "", concern };
}

export function isNarrowed({ contains, where, concern }: ListQuery): boolean {
  return contains !== "" || where !== "" || concern !== undefined;
}

export function writtenConditions({ where }: ListQuery): string[] {
  return where === "" ? [] : where.split(",");
}

/** Null for one that was mistyped in the address. The server says what is wrong with it. */
export function conditionOf(written: string): Condition | null {
  try {
    return readConditions(written)[0] ?? null;
  } catch {
    return null;
  }
}

/** What the list is sorted by, and then what it is filtered by. */
export function comparedMeasures(query: ListQuery): Measure[] {
  const filtered = writtenConditions(query).flatMap((written) => conditionOf(written)?.measure ?? []);
  return [...new Set([...MEASURE_NAMES.filter((name) => name === query.sort), ...filtered])];
}
