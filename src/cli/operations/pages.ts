import { readAll } from "../../gateway/operations/inventory.ts";
import type { Page } from "../../store/gateway-store.ts";

export function allPages<Item>(read: (page: Page) => Promise<{ readonly items: readonly Item[] }>): Promise<Item[]> {
  return readAll(async (page) => (await read(page)).items);
}
