/** Chooses the page of a list that a request asks for. */

import type { Page } from "../../base/pages.ts";
import { nameKey } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import { readOrRefuse, wholeNumber } from "../../model/readers.ts";
import type { Parameters } from "../query-parameters.ts";
import { NEVER_ACCESSED_MS, totalCount, type Usage } from "./descriptions.ts";
import { type Facts, type ListQuery, type Property, readListQuery } from "./list-query.ts";

export const LIST_PARAMETERS = ["$filter", "$orderby", "$skip", "$top"];

const DEFAULT_PAGE_SIZE = 100;
/** Some clients take a short page for the last one, so this is no less than a full namespace. */
const MAX_PAGE_SIZE = 10_000;
export const EVERYTHING: Page = { skip: 0, top: 2 ** 31 - 1 };

/** How many members of a list are asked for their counts at once. */
export const LIST_BATCH = 100;

const DEFINED: readonly Property[] = ["Path", "CreatedAt", "UpdatedAt"];
const MEASURED: readonly Property[] = ["AccessedAt", "MessageCount"];

interface Member {
  readonly name: string;
  readonly createdAtMs: number;
  readonly updatedAtMs?: number;
}

export interface Listing<Item extends Member> {
  list(page: Page): Promise<readonly Item[]>;
  /** Left out for what holds no messages. */
  usagesOf?(items: readonly Item[]): Promise<ReadonlyArray<Usage | null>>;
}

/** Reading one more than the page holds tells whether another follows. */
export async function readPage<Item extends Member>(
  parameters: Parameters,
  listing: Listing<Item>,
): Promise<{ readonly items: readonly Item[]; readonly next: Page | null }> {
  const read = (name: string, least: number, fallback: number): number =>
    readOrRefuse(wholeNumber(least, Number.MAX_SAFE_INTEGER), name, parameters.get(name) ?? String(fallback));
  const skip = Math.min(read("$skip", 0, 0), EVERYTHING.top);
  const top = Math.min(read("$top", 1, DEFAULT_PAGE_SIZE), MAX_PAGE_SIZE);
  const properties = listing.usagesOf === undefined ? DEFINED : [...DEFINED, ...MEASURED];
  const query = readListQuery(parameters.get("$filter") ?? "", parameters.get("$orderby") ?? "", properties);
  const items =
    query === null
      ? await listing.list({ skip, top: top + 1 })
      : (await search(listing, query, skip + top + 1)).slice(skip, skip + top + 1);
  return { items: items.slice(0, top), next: items.length > top ? { skip: skip + top, top } : null };
}

/** At least the first `count` that match. Containers are asked only if the query needs them, and no further than that. */
async function search<Item extends Member>(listing: Listing<Item>, query: ListQuery, count: number): Promise<Item[]> {
  const { matches, compare, uses } = query;
  const needsUsage = MEASURED.some((property) => uses.has(property));
  const all = await listing.list(EVERYTHING);
  const found: Array<{ item: Item; facts: Facts }> = [];
  for (let start = 0; start < all.length && (compare !== null || found.length < count); start += LIST_BATCH) {
    const batch = all.slice(start, start + LIST_BATCH);
    const usages = needsUsage ? await listing.usagesOf?.(batch) : undefined;
    for (const [index, item] of batch.entries()) {
      const facts = { ...definedFacts(item), ...(usages && measuredFacts(item, usages[index] ?? null)) };
      if (matches(facts)) found.push({ item, facts });
    }
  }
  if (compare !== null) found.sort((left, right) => compare(left.facts, right.facts));
  return found.map(({ item }) => item);
}

function definedFacts({ name, createdAtMs, updatedAtMs = createdAtMs }: Member): Facts {
  return { Path: nameKey(name), CreatedAt: createdAtMs, UpdatedAt: updatedAtMs };
}

/** A script may delete whatever `MessageCount eq 0` finds, so part of a count will not do. */
function measuredFacts({ name }: Member, usage: Usage | null): Facts {
  if (usage?.availability !== "Available") {
    throw new RefusalError(
      "serverBusy",
      `The query needs the counts of '${name}', which cannot be read now. Try again.`,
    );
  }
  return { AccessedAt: usage.accessedAtMs ?? NEVER_ACCESSED_MS, MessageCount: totalCount(usage) };
}
