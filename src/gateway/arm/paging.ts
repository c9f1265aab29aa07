import type { Page } from "../../base/pages.ts";
import { readOrRefuse, wholeNumber } from "../../model/readers.ts";
import type { ArmCall, ArmReply } from "./call.ts";

export const PAGE_QUERY = ["$skip", "$top"];

/** Azure's, both. */
const DEFAULT_TOP = 100;
const MAX_TOP = 1000;

/** As on Azure, `$top` is the size of a page. Reading one more than that tells whether another follows. */
export async function pageOf<Item>(
  call: ArmCall,
  list: readonly Item[] | ((page: Page) => Promise<readonly Item[]>),
  describe: (items: readonly Item[]) => readonly unknown[] | Promise<readonly unknown[]>,
): Promise<ArmReply> {
  const skip = readOrRefuse(wholeNumber(0, 2 ** 30), "$skip", call.query.get("$skip") ?? "0");
  const top = readOrRefuse(wholeNumber(1, MAX_TOP), "$top", call.query.get("$top") ?? String(DEFAULT_TOP));
  const items = typeof list === "function" ? await list({ skip, top: top + 1 }) : list.slice(skip, skip + top + 1);
  const next = new Map([...call.query, ["$skip", String(skip + top)], ["$top", String(top)]]);
  const search = [...next].map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&");
  const value = await describe(items.slice(0, top));
  return { body: { value, ...(items.length > top && { nextLink: `${call.context.baseUrl}${call.path}?${search}` }) } };
}
