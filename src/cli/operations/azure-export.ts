/** A namespace's entities, read through Azure's Atom administration API alone. It only ever reads. */

import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { DOMParser, onErrorStopParsing } from "@xmldom/xmldom";
import { tokenFor } from "../../auth/client-token.ts";
import { type Connection, parseConnectionString } from "../../auth/connection-string.ts";
import { readAuthorizationRules, readSettings } from "../../gateway/admin/read-settings.ts";
import { readRule } from "../../gateway/admin/rule-xml.ts";
import { XmlElement } from "../../gateway/admin/xml-reader.ts";
import { type NamespaceContents, writeConfig } from "../../gateway/config-file/write.ts";
import { DEFAULT_NAMESPACE } from "../../model/definitions.ts";
import { LIMITS } from "../../model/limits.ts";
import {
  type AnySettings,
  queueSettings,
  relaySettings,
  subscriptionSettings,
  topicSettings,
} from "../../model/settings.ts";
import { explain } from "./connect.ts";

interface Entry {
  readonly name: string;
  readonly description: XmlElement;
}

export interface AzureExportOptions {
  readonly withKeys: boolean;
  warn(warning: string): void;
}

const API_VERSION = "2021-05";
/** The most that Azure gives at once. */
const PAGE_SIZE = 100;
const RETRY_DELAYS_MS = [500, 2000, 10_000];
const REQUEST_TIMEOUT_MS = 60_000;
const RANDOM = { bytes: randomBytes, fraction: Math.random };

class AtomError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export async function exportFromAzure(
  connectionString: string,
  { withKeys, warn }: AzureExportOptions,
): Promise<string> {
  const connection = parseConnectionString(connectionString);
  const read = <Settings>(
    entry: Entry,
    complete: (asked: Partial<AnySettings>) => Settings,
  ): { name: string; settings: Settings } => {
    try {
      return { name: entry.name, settings: complete(askedIn(entry.description, withKeys)) };
    } catch (error) {
      throw new Error(`'${entry.name}' cannot be copied. ${(error as Error).message}`);
    }
  };
  const queues = (await list(connection, "$Resources/Queues")).map((entry) =>
    read(entry, (asked) => queueSettings(asked, { lenient: true })),
  );
  const topics: Array<NamespaceContents["topics"][number]> = [];
  for (const topic of await list(connection, "$Resources/Topics")) {
    const subscriptions = [];
    for (const subscription of await list(connection, `${topic.name}/Subscriptions`)) {
      const rules = await list(connection, `${topic.name}/Subscriptions/${subscription.name}/Rules`);
      subscriptions.push({
        ...read(subscription, subscriptionSettings),
        rules: rules.map(({ name, description }) => readRule(description, name)),
      });
    }
    topics.push({ ...read(topic, (asked) => topicSettings(asked, { lenient: true })), subscriptions });
  }
  // On Azure, relays live in namespaces of another kind.
  const relays = await list(connection, "$Resources/HybridConnections").catch((error: unknown) => {
    if (!(error instanceof AtomError) || error.status >= 500 || error.status === 429) throw error;
    warn("The namespace would not list relays, so none are in the file.");
    return [];
  });
  const name = (await get(connection, "$namespaceinfo")).word("title") ?? DEFAULT_NAMESPACE;
  return writeConfig({ name, queues, topics, relays: relays.map((entry) => read(entry, relaySettings)) }, { withKeys });
}

function askedIn(description: XmlElement, withKeys: boolean): Partial<AnySettings> {
  const asked = readSettings(description);
  const authorizationRules = withKeys ? readAuthorizationRules(description, [], RANDOM) : [];
  if (!asked.enablePartitioning || asked.maxSizeInMegabytes === undefined) return { ...asked, authorizationRules };
  // A partitioned entity reports the size of all its partitions together.
  const maxSizeInMegabytes = Math.ceil(asked.maxSizeInMegabytes / LIMITS.fragmentsPerPartitionedEntity);
  return { ...asked, authorizationRules, maxSizeInMegabytes };
}

async function list(connection: Connection, path: string): Promise<Entry[]> {
  const all: Entry[] = [];
  for (;;) {
    const entries = (await get(connection, path, `&$skip=${all.length}&$top=${PAGE_SIZE}`)).children("entry");
    for (const entry of entries) {
      const name = entry.word("title");
      const description = entry.child("content")?.children()[0];
      if (name === undefined || description === undefined) throw new Error(`An entry of ${path} has no description.`);
      all.push({ name, description });
    }
    if (entries.length < PAGE_SIZE) return all;
  }
}

async function get(connection: Connection, path: string, query = ""): Promise<XmlElement> {
  const { baseUrl } = connection;
  for (let attempt = 0; ; attempt++) {
    const response = await fetch(`${baseUrl}/${encodeURI(path)}?api-version=${API_VERSION}${query}`, {
      headers: { Authorization: tokenFor(connection, "", Date.now()) ?? "" },
      redirect: "error",
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    }).catch((error: unknown) => {
      throw new Error(explain(error, baseUrl));
    });
    const root = parse(await response.text());
    if (response.ok && (root?.name === "feed" || root?.name === "entry")) return root;
    const delayMs = RETRY_DELAYS_MS[attempt];
    if ((response.status !== 429 && response.status < 500) || delayMs === undefined) {
      const detail = root?.word("Detail") ?? "It is not what Azure's administration API gives.";
      throw new AtomError(response.status, `${baseUrl} answered ${response.status} for ${path}. ${detail}`);
    }
    await setTimeout(delayMs);
  }
}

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
