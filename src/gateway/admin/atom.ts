/** The Atom envelope around descriptions, with Azure's own prefixes, because the JavaScript SDK matches them as text. */

import type { RequestContext } from "../../model/fronts.ts";
import type { Page } from "../../store/gateway-store.ts";
import { badXml, type XmlElement } from "./xml-reader.ts";
import { type Children, element, formatTime, leaf, type Xml } from "./xml-writer.ts";

const ATOM = { xmlns: "http://www.w3.org/2005/Atom" };
const SERVICE_BUS = {
  xmlns: "http://schemas.microsoft.com/netservices/2010/10/servicebus/connect",
  "xmlns:i": "http://www.w3.org/2001/XMLSchema-instance",
};

const DEFAULT_API_VERSION = "2024-05";
const DEFAULT_PAGE_SIZE = 100;
/** Some clients take a short page for the last one, so this is no less than a full namespace. */
const MAX_PAGE_SIZE = 10_000;
const MAX_SKIP = 2 ** 31 - 1;

export interface Entry {
  /** The JavaScript SDK takes names from this, and the others from the title. */
  readonly path: string;
  readonly title: string;
  readonly author: string | null;
  readonly createdAtMs: number;
  readonly updatedAtMs: number;
  readonly description: Xml;
}

export interface Feed {
  readonly title: string;
  readonly path: string;
  readonly updatedAtMs: number;
  readonly entries: readonly Entry[];
  /** Null on the last page. */
  readonly next: Page | null;
}

export function description(name: string, children: Children): Xml {
  return element(name, children, SERVICE_BUS);
}

/** The description in a request's entry. */
export function descriptionIn(root: XmlElement, names: readonly string[]): XmlElement {
  const found = root.name === "entry" ? root.child("content")?.children()[0] : undefined;
  if (found !== undefined && names.includes(found.name)) return found;
  throw badXml(`The request's body must be an Atom entry whose content is a ${names.join(" or ")}.`);
}

export function requestedPage(query: URLSearchParams): Page {
  const read = (name: string, least: number, fallback: number): number => {
    const text = query.get(name) ?? String(fallback);
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw badXml(`${name} must be a whole number, ${least} or more.`);
  };
  return {
    skip: Math.min(read("$skip", 0, 0), MAX_SKIP),
    top: Math.min(read("$top", 1, DEFAULT_PAGE_SIZE), MAX_PAGE_SIZE),
  };
}

/** Names need no escapes, and the JavaScript SDK would not undo them. */
function urlOf({ baseUrl, query }: RequestContext, path: string, page: Page | null = null): string {
  const paging = page === null ? "" : `%24skip=${page.skip}&%24top=${page.top}&`;
  const version = encodeURIComponent(query.get("api-version")?.slice(0, 32) ?? DEFAULT_API_VERSION);
  return `${baseUrl}/${path}?${paging}api-version=${version}`;
}

function entryChildren(context: RequestContext, entry: Entry): Children {
  const url = urlOf(context, entry.path);
  return [
    leaf("id", url),
    leaf("title", entry.title, { type: "text" }),
    leaf("published", formatTime(entry.createdAtMs)),
    leaf("updated", formatTime(entry.updatedAtMs)),
    entry.author === null ? null : element("author", [leaf("name", entry.author)]),
    element("link", [], { rel: "self", href: url }),
    element("content", [entry.description], { type: "application/xml" }),
  ];
}

export function writeEntry(context: RequestContext, entry: Entry): Xml {
  return element("entry", entryChildren(context, entry), ATOM);
}

/** Python goes on only if there are exactly two links, and the second is the next page. */
export function writeFeed(context: RequestContext, feed: Feed): Xml {
  const url = urlOf(context, feed.path);
  const children = [
    leaf("title", feed.title, { type: "text" }),
    leaf("id", url),
    leaf("updated", formatTime(feed.updatedAtMs)),
    element("link", [], { rel: "self", href: url }),
    feed.next === null ? null : element("link", [], { rel: "next", href: urlOf(context, feed.path, feed.next) }),
    ...feed.entries.map((entry) => element("entry", entryChildren(context, entry))),
  ];
  return element("feed", children, ATOM);
}
