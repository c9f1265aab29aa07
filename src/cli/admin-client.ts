import { setTimeout } from "node:timers/promises";
import { DOMParser, onErrorStopParsing } from "@xmldom/xmldom";
import { tokenFor } from "../auth/client-token.ts";
import type { ServerAccess } from "../auth/connection-string.ts";
import { NO_REDIRECTS } from "../base/no-redirects.ts";
import { XmlElement } from "../text/xml-reader.ts";
import { element, type Xml } from "../text/xml-writer.ts";
import { explain } from "./operations/connect.ts";

const API_VERSION = "2021-05";
const ANSWER_TIMEOUT_MS = 60_000;
/** The most that Azure gives at once. */
const PAGE_SIZE = 100;
const RETRY_DELAYS_MS = [500, 2000, 10_000];
/** What a server adds to a description of its own accord. */
const READ_ONLY = ["SizeInBytes", "MessageCount", "CountDetails", "CreatedAt", "UpdatedAt", "AccessedAt"];

export interface AdminEntry {
  readonly name: string;
  readonly description: XmlElement;
}

/** A refusal, in the server's own words where it gave any. */
export class AdminError extends Error {
  /** The server is busy or failing, rather than saying no. */
  readonly isTransient: boolean;

  constructor(status: number, message: string) {
    super(message);
    this.isTransient = status === 429 || status >= 500;
  }
}

/** A client of the Atom administration API, be it Azure's or Busway's. */
export class AdminClient {
  constructor(private readonly connection: ServerAccess) {}

  async create(name: string, description: Xml): Promise<AdminEntry> {
    return toEntry(this.atom(await this.request("PUT", name, "", entryOf(description))));
  }

  /** Sends back a description that was read, so that settings which we do not know are kept. */
  async update(path: string, description: XmlElement, changes: Readonly<Record<string, string>>): Promise<void> {
    const changed = description.rewritten({ ...Object.fromEntries(READ_ONLY.map((name) => [name, null])), ...changes });
    const token = tokenFor(this.connection, "", Date.now()) ?? "";
    await this.request("PUT", path, "", entryOf(changed), {
      "If-Match": "*",
      // Azure asks for rights to where an entity forwards, even if that does not change.
      ...(description.word("ForwardTo") && { ServiceBusSupplementaryAuthorization: token }),
      ...(description.word("ForwardDeadLetteredMessagesTo") && { ServiceBusDlqSupplementaryAuthorization: token }),
    });
  }

  /** Azure says that there is no such entity with an empty feed. */
  async find(path: string): Promise<AdminEntry | null> {
    const root = await this.get(path);
    return root.name === "entry" ? toEntry(root) : null;
  }

  /** Such as `$Resources/Queues` or `events/Subscriptions`. */
  async list(path: string): Promise<AdminEntry[]> {
    const entries: AdminEntry[] = [];
    for (;;) {
      const page = (await this.get(path, `&$skip=${entries.length}&$top=${PAGE_SIZE}`)).children("entry");
      entries.push(...page.map(toEntry));
      if (page.length < PAGE_SIZE) return entries;
    }
  }

  async delete(name: string): Promise<void> {
    await this.request("DELETE", name);
  }

  /** Only reads are tried again: a change that failed may have been made. */
  private async get(path: string, query = ""): Promise<XmlElement> {
    for (let attempt = 0; ; attempt++) {
      try {
        return this.atom(await this.request("GET", path, query));
      } catch (error) {
        const delayMs = RETRY_DELAYS_MS[attempt];
        if (!(error instanceof AdminError && error.isTransient) || delayMs === undefined) throw error;
        await setTimeout(delayMs);
      }
    }
  }

  private atom(root: XmlElement | null): XmlElement {
    if (root?.name === "feed" || root?.name === "entry") return root;
    throw new AdminError(200, `The answer of ${this.connection.baseUrl} is not what an administration API gives.`);
  }

  private async request(
    method: string,
    path: string,
    query = "",
    body?: string,
    moreHeaders: Readonly<Record<string, string>> = {},
  ): Promise<XmlElement | null> {
    const { baseUrl } = this.connection;
    const headers = {
      Authorization: tokenFor(this.connection, "", Date.now()) ?? "",
      "Content-Type": "application/atom+xml;type=entry;charset=utf-8",
      // Without it, a request that is refused here would be passed on to the listener of a relay of that name.
      "X-PROCESS-AT": "ServiceBus",
      ...moreHeaders,
    };
    const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
    const url = `${baseUrl}/${encodeURI(path)}?api-version=${API_VERSION}${query}`;
    const response = await fetch(url, { method, headers, body, signal, ...NO_REDIRECTS }).catch((error: unknown) => {
      throw new Error(explain(error, baseUrl));
    });
    const root = parse(await response.text());
    if (response.ok) return root;
    const detail = root?.word("Detail")?.replace(/^SubCode=\d+\. | TrackingId:.*$/g, "");
    throw new AdminError(response.status, detail ?? `${baseUrl} answered ${response.status} for ${path}.`);
  }
}

/** Not the server's `parseXml`, whose limits are for one description and would refuse a page of them. */
function parse(text: string): XmlElement | null {
  try {
    const parser = new DOMParser({
      onError: onErrorStopParsing,
      normalizeLineEndings: (source) => source.replace(/\r\n?/g, "\n"),
    });
    const root = parser.parseFromString(text.trim(), "text/xml").documentElement;
    return root && new XmlElement(root);
  } catch {
    return null;
  }
}

function entryOf(description: Xml): Xml {
  const content = element("content", [description], { type: "application/xml" });
  return element("entry", [content], { xmlns: "http://www.w3.org/2005/Atom" });
}

function toEntry(entry: XmlElement): AdminEntry {
  const name = entry.word("title");
  const description = entry.child("content")?.children()[0];
  if (name === undefined || description === undefined) throw new Error("The server's answer holds no description.");
  return { name, description };
}
