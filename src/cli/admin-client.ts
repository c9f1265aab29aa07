import { tokenFor } from "../auth/client-token.ts";
import type { Connection } from "../auth/connection-string.ts";
import { parseXml, type XmlElement } from "../gateway/admin/xml-reader.ts";
import { element, type Xml } from "../gateway/admin/xml-writer.ts";

const API_VERSION = "2024-05";
const ANSWER_TIMEOUT_MS = 60_000;
/** Small enough that a page of entities with all their keys stays within the limits of `parseXml`. */
const PAGE_SIZE = 10;

export interface AdminEntry {
  readonly name: string;
  readonly description: XmlElement;
}

/** A client of the administration API. A refusal is an Error in the server's own words. */
export class AdminClient {
  constructor(private readonly connection: Connection) {}

  async create(name: string, description: Xml): Promise<AdminEntry> {
    const content = element("content", [description], { type: "application/xml" });
    const entry = element("entry", [content], { xmlns: "http://www.w3.org/2005/Atom" });
    return toEntry(parseXml(await this.request("PUT", name, "", entry)));
  }

  /** Azure says that there is no such entity with an empty feed. */
  async find(name: string): Promise<AdminEntry | null> {
    const root = parseXml(await this.request("GET", name));
    return root.name === "entry" ? toEntry(root) : null;
  }

  async list(collection: string): Promise<AdminEntry[]> {
    const entries: AdminEntry[] = [];
    for (;;) {
      const paging = `&$skip=${entries.length}&$top=${PAGE_SIZE}`;
      const page = parseXml(await this.request("GET", `$Resources/${collection}`, paging)).children("entry");
      entries.push(...page.map(toEntry));
      if (page.length < PAGE_SIZE) return entries;
    }
  }

  async delete(name: string): Promise<void> {
    await this.request("DELETE", name);
  }

  private async request(method: string, path: string, query = "", body?: string): Promise<Buffer> {
    const { baseUrl } = this.connection;
    const headers = {
      Authorization: tokenFor(this.connection, "", Date.now()) ?? "",
      "Content-Type": "application/atom+xml;type=entry;charset=utf-8",
      // Without it, a request that is refused here would be passed on to the listener of a relay of that name.
      "X-PROCESS-AT": "ServiceBus",
    };
    const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
    const url = `${baseUrl}/${path}?api-version=${API_VERSION}${query}`;
    const response = await fetch(url, { method, headers, body, signal }).catch((error: Error) => {
      const cause = error.cause instanceof Error && error.cause.message ? `: ${error.cause.message}` : "";
      throw new Error(`No server answers at ${baseUrl}${cause}.`);
    });
    const answer = Buffer.from(await response.arrayBuffer());
    if (response.ok) return answer;
    const isXml = response.headers.get("content-type")?.includes("xml");
    const detail = isXml
      ? parseXml(answer)
          .word("Detail")
          ?.replace(/^SubCode=\d+\. | TrackingId:.*$/g, "")
      : undefined;
    throw new Error(detail ?? `The server answered ${response.status} ${response.statusText}.`);
  }
}

function toEntry(entry: XmlElement): AdminEntry {
  const description = entry.child("content")?.children()[0];
  if (description === undefined) throw new Error("The server's answer holds no description.");
  return { name: entry.word("title") ?? "", description };
}
