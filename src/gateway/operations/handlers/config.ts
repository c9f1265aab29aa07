import type { TopicDefinition } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { applyEntities } from "../../config-file/apply.ts";
import { readConfig } from "../../config-file/read.ts";
import { type NamespaceContents, writeConfig } from "../../config-file/write.ts";
import { readAll } from "../inventory.ts";
import type { Handlers, Services } from "../services.ts";
import { checkMayChangeKey } from "./keys.ts";

export const configHandlers = {
  async exportConfig({ services, grant, parameters }) {
    const all = await services.inventory.entitiesOf(grant.namespace);
    const topics = [];
    for (const entity of all) if (entity.kind === "topic") topics.push(await withSubscriptions(services, entity));
    const queues = all.filter((entity) => entity.kind === "queue");
    const relays = all.filter((entity) => entity.kind === "relay");
    return writeConfig({ name: grant.namespace, queues, topics, relays }, { withKeys: parameters.keys === "include" });
  },

  /** A file's only namespace is taken whatever its name. Of several, the one that has this namespace's name. */
  async importConfig({ services: { catalog }, grant, body }) {
    const warnings: string[] = [];
    const { namespaces } = readConfig("The file", Buffer.from(body), (warning) => warnings.push(warning));
    const config = namespaces.find(
      ({ name }) => namespaces.length === 1 || catalog.findNamespace(name)?.id === grant.namespaceId,
    );
    if (config === undefined) {
      const problem = `The file has ${namespaces.length} namespaces, and none is named '${grant.namespace}'`;
      throw new RefusalError("badArgument", `${problem}. Keep only the one to import.`);
    }
    if (namespaces.length > 1) warnings.push(`Only the namespace '${config.name}' of the file was imported.`);
    for (const { keyName } of config.authorizationRules) checkMayChangeKey(grant, keyName);
    const tally = await applyEntities(catalog, grant.namespace, config);
    for (const rule of config.authorizationRules) await catalog.namespaces.putAuthorizationRule(grant.namespace, rule);
    return { ...tally, warnings };
  },
} satisfies Partial<Handlers>;

async function withSubscriptions(
  { catalog, inventory }: Services,
  topic: TopicDefinition,
): Promise<NamespaceContents["topics"][number]> {
  const subscriptions = [];
  for (const subscription of await inventory.subscriptionsOf(topic)) {
    const owner = { namespace: topic.namespace, topic: topic.name, subscription: subscription.name };
    subscriptions.push({ ...subscription, rules: await readAll((page) => catalog.rules.list(owner, page)) });
  }
  return { ...topic, subscriptions };
}
