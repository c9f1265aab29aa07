import type { Source, SubQueue } from "./commands.ts";
import { nameKey } from "./definitions.ts";

/** What a request wants to reach, as access control sees it. */
export interface Resource {
  /** The queue, topic or relay that it belongs to, or null for the namespace itself. */
  readonly entity: string | null;
  /** Normalised and in lower case. A token's scope is compared with this. */
  readonly path: string;
}

/** An address taken apart. Names keep the client's spelling, and `path` leaves out `$management`. */
export interface Address extends Resource, Source {
  readonly entity: string;
  readonly management: boolean;
}

export const WHOLE_NAMESPACE: Resource = { entity: null, path: "" };

const SCHEME_AND_AUTHORITY = /^[a-z][a-z0-9+.-]*:\/\/[^/?#]*/i;
const QUERY_OR_FRAGMENT = /[?#].*$/s;

const SUB_QUEUE_SUFFIXES: Readonly<Record<SubQueue, string>> = {
  main: "",
  deadLetter: "/$DeadLetterQueue",
  transferDeadLetter: "/$Transfer/$DeadLetterQueue",
};

/** Text with a broken escape is left as it is, and then names nothing. */
export function percentDecode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function hasScheme(address: string): boolean {
  return SCHEME_AND_AUTHORITY.test(address);
}

/** The segments of a URL or path: decoded, without scheme, host, query or empty ones. */
export function pathSegments(address: string): string[] {
  const path = address.replace(SCHEME_AND_AUTHORITY, "").replace(QUERY_OR_FRAGMENT, "");
  return percentDecode(path)
    .split("/")
    .filter((segment) => segment !== "");
}

/** The one form of the many in which SDKs write a path. Case is kept. */
export function normalizePath(address: string): string {
  return pathSegments(address).join("/");
}

/** Never fails: what is not a valid address gives the name of an entity that cannot exist. */
export function parseAddress(address: string): Address {
  const segments = pathSegments(address);
  // Entity names may contain slashes, so the fixed parts are taken off from the right.
  const takeSuffix = (suffix: string): boolean => {
    const present = segments.length > 1 && segments.at(-1)?.toLowerCase() === suffix;
    if (present) segments.pop();
    return present;
  };
  const management = takeSuffix("$management");
  const path = nameKey(segments.join("/"));
  let subQueue: SubQueue = "main";
  if (takeSuffix("$deadletterqueue")) subQueue = takeSuffix("$transfer") ? "transferDeadLetter" : "deadLetter";
  let subscription: string | null = null;
  if (segments.length > 2 && segments.at(-2)?.toLowerCase() === "subscriptions") {
    subscription = segments.splice(-2)[1] ?? null;
  }
  return { entity: segments.join("/"), subscription, subQueue, management, path };
}

/** The path as Azure spells it. */
export function formatAddress(entity: string, source: Source): string {
  const subscription = source.subscription === null ? "" : `/Subscriptions/${source.subscription}`;
  return `${entity}${subscription}${SUB_QUEUE_SUFFIXES[source.subQueue]}`;
}

export function subscriptionPath(topic: string, subscription: string): string {
  return formatAddress(topic, { subscription, subQueue: "main" });
}

/** An entity as a resource, or with `path`, something that lies under it. */
export function entityResource(entity: string, path: string = entity): Resource {
  return { entity, path: nameKey(normalizePath(path)) };
}

/** Whether a path is the scope or lies under it, by whole segments. Both are normalised and in lower case. */
export function isWithin(path: string, scope: string): boolean {
  return scope === "" || (path.startsWith(scope) && (path.length === scope.length || path[scope.length] === "/"));
}
