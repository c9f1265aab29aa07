import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";

/** What is known of a client before it has proved anything. */
export interface Caller {
  /** The host that it dialled, with or without a port. Its first label may choose a namespace. */
  readonly host: string | null;
  /** The request's headers if it came by HTTP or WebSocket, and so may have come from a web page. */
  readonly headers: IncomingHttpHeaders | null;
}

export function httpCaller(request: { readonly headers: IncomingHttpHeaders }): Caller {
  return { host: request.headers.host ?? null, headers: request.headers };
}

/** Who may use the well-known key, when the server is in development mode. */
export interface DevelopmentMode {
  /** The server's own names, beside the loopback ones. `*.name` stands for every name under `name`. */
  readonly hostNames: readonly string[];
  /**
   * The server listens beyond loopback, as in a container. Addresses, and names that public DNS cannot serve (those
   * with no dot, or under `.internal`), then count as its own too.
   */
  readonly listensOnNetwork: boolean;
}

/** Without port or brackets, and in lower case. */
export function hostNameOf(host: string): string {
  const name = isIP(host) === 6 ? host : host.replace(/:\d*$/, "").replace(/^\[(.*)\]$/s, "$1");
  return name.toLowerCase();
}

function isLoopbackName(name: string): boolean {
  return (
    name === "localhost" ||
    name.endsWith(".localhost") ||
    name === "::1" ||
    (isIP(name) === 4 && name.startsWith("127."))
  );
}

function isOwnName(name: string, mode: DevelopmentMode): boolean {
  const matches = (own: string): boolean => (own.startsWith("*.") ? name.endsWith(own.slice(1)) : name === own);
  return isLoopbackName(name) || mode.hostNames.some((own) => matches(hostNameOf(own)));
}

/**
 * Why this caller may be a page of another site that a developer's browser has opened, or null if it is not one.
 * Such a page either names its own site in Origin, or has pointed its own host name at this machine.
 */
export function foreignPageReason({ headers }: Caller, mode: DevelopmentMode): string | null {
  if (headers === null) return null;
  const host = hostNameOf(headers.host ?? "");
  const isPrivateName = isIP(host) !== 0 || !host.includes(".") || host.endsWith(".internal");
  if (!isOwnName(host, mode) && !(mode.listensOnNetwork && isPrivateName)) {
    return "under a host name that is neither a loopback name nor one that the server was given";
  }
  const fromAnotherSite = "from a web page of another site";
  // A browser leaves Origin out when a page loads an image or follows a link.
  if (headers.origin === undefined) return headers["sec-fetch-site"] === "cross-site" ? fromAnotherSite : null;
  const origin = URL.canParse(headers.origin) ? hostNameOf(new URL(headers.origin).host) : "";
  return origin !== "" && (origin === host || isOwnName(origin, mode)) ? null : fromAnotherSite;
}
