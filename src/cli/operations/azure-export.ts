/** A namespace's entities, read through Azure's Atom administration API alone. It only ever reads. */

import { randomBytes } from "node:crypto";
import { readAuthorizationRules, readSettings } from "../../api/atom/read-settings.ts";
import { readRule } from "../../api/atom/rule-xml.ts";
import type { Steps } from "../../api/types.ts";
import { parseConnectionString } from "../../auth/connection-string.ts";
import { ownersDeliveryLimit } from "../../bridge/delivery-limit.ts";
import { DEFAULT_NAMESPACE } from "../../model/definitions.ts";
import { LIMITS } from "../../model/limits.ts";
import type { AnySettings } from "../../model/setting-table.ts";
import { queueSettings, relaySettings, subscriptionSettings, topicSettings } from "../../model/settings.ts";
import type { XmlElement } from "../../text/xml-reader.ts";
import { type NamespaceContents, writeConfig } from "../../topology/config-file/write.ts";
import { AdminClient, type AdminEntry, AdminError } from "../admin-client.ts";

export interface AzureExportOptions {
  readonly withKeys: boolean;
  warn(warning: string): void;
  onProgress(steps: Steps): void;
}

const RANDOM = { bytes: randomBytes, fraction: Math.random };

export async function exportFromAzure(
  connectionString: string,
  { withKeys, warn, onProgress }: AzureExportOptions,
): Promise<string> {
  const client = new AdminClient(parseConnectionString(connectionString));
  const steps = { finished: 0, total: 0 };
  const list = async (path: string): Promise<AdminEntry[]> => {
    const entries = await client.list(path);
    steps.total += entries.length;
    return entries;
  };
  const read = <Settings>(
    entry: AdminEntry,
    complete: (asked: Partial<AnySettings>) => Settings,
  ): { name: string; settings: Settings } => {
    steps.finished++;
    onProgress(steps);
    try {
      return { name: entry.name, settings: complete(askedIn(entry.description, withKeys)) };
    } catch (error) {
      throw new Error(`'${entry.name}' cannot be copied. ${(error as Error).message}`);
    }
  };
  const queues = (await list("$Resources/Queues")).map((entry) =>
    read(entry, (asked) => queueSettings(asked, { lenient: true })),
  );
  const topics: Array<NamespaceContents["topics"][number]> = [];
  for (const topic of await list("$Resources/Topics")) {
    const subscriptions = [];
    for (const subscription of await list(`${topic.name}/Subscriptions`)) {
      const rules = await client.list(`${topic.name}/Subscriptions/${subscription.name}/Rules`);
      subscriptions.push({
        ...read(subscription, subscriptionSettings),
        rules: rules.map(({ name, description }) => readRule(description, name)),
      });
    }
    topics.push({ ...read(topic, (asked) => topicSettings(asked, { lenient: true })), subscriptions });
  }
  // On Azure, relays live in namespaces of another kind.
  const relays = await list("$Resources/HybridConnections").catch((error: unknown) => {
    if (!(error instanceof AdminError) || error.isTransient) throw error;
    warn("The namespace would not list relays, so none are in the file.");
    return [];
  });
  const name = (await client.find("$namespaceinfo"))?.name ?? DEFAULT_NAMESPACE;
  return writeConfig({ name, queues, topics, relays: relays.map((entry) => read(entry, relaySettings)) }, { withKeys });
}

function askedIn(description: XmlElement, withKeys: boolean): Partial<AnySettings> {
  const found = readSettings(description);
  const count = found.maxDeliveryCount;
  const asked = count === undefined ? found : { ...found, maxDeliveryCount: ownersDeliveryLimit(count) };
  const authorizationRules = withKeys ? readAuthorizationRules(description, [], RANDOM) : [];
  if (!asked.enablePartitioning || asked.maxSizeInMegabytes === undefined) return { ...asked, authorizationRules };
  // A partitioned entity reports the size of all its partitions together.
  const maxSizeInMegabytes = Math.ceil(asked.maxSizeInMegabytes / LIMITS.fragmentsPerPartitionedEntity);
  return { ...asked, authorizationRules, maxSizeInMegabytes };
}
