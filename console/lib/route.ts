/** The page is named after the `#`, because every other path on this port may be an entity's. */

import { percentDecode } from "../../src/model/paths.ts";
import { Store } from "./store.ts";

export interface Route {
  readonly segments: readonly string[];
  /** Null is the namespace that the user signed in to. */
  readonly namespace: string | null;
  readonly query: URLSearchParams;
}

function currentRoute(): Route {
  const [path = "", search] = location.hash.slice(1).split("?");
  const segments = path.split("/").filter(Boolean).map(percentDecode);
  const query = new URLSearchParams(search);
  return { segments, namespace: query.get("namespace"), query };
}

export const route = new Store(currentRoute());

/** The address has already changed from `from`. The page changes once `follow` is called, if it ever is. */
type Guard = (from: string, follow: () => void) => void;
let guard: Guard = (_, follow) => follow();
addEventListener("hashchange", ({ oldURL }) => guard(oldURL, () => route.set(currentRoute())));

export function guardLeaving(next: Guard): void {
  guard = next;
}

export function linkTo(segments: readonly string[], namespace = route.value.namespace): string {
  const query = namespace === null ? "" : `?${new URLSearchParams({ namespace })}`;
  return `#/${segments.map(encodeURIComponent).join("/")}${query}`;
}

export function entityLink(path: string, tab?: string): string {
  return linkTo(tab === undefined ? ["entities", path] : ["entities", path, tab]);
}

export function navigate(link: string): void {
  location.hash = link;
}

/** Changes how this page is viewed, without a step for Back to undo. An empty value takes its name out. */
export function changeQuery(changes: Readonly<Record<string, string>>): void {
  const { query } = currentRoute();
  const before = String(query);
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") query.delete(name);
    else query.set(name, value);
  }
  if (String(query) === before) return;
  const [path] = location.hash.split("?");
  history.replaceState(history.state, "", `${path || "#/"}${query.size === 0 ? "" : `?${query}`}`);
  route.set(currentRoute());
}
