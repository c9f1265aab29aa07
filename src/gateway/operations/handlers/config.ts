import { unauthorized, viewable } from "../../../auth/grants.ts";
import { readAll } from "../../../base/pages.ts";
import type { TopicDefinition } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { WHOLE_NAMESPACE } from "../../../model/paths.ts";
import { applyEntities } from "../../../topology/apply.ts";
import { applyKeys } from "../../../topology/apply-keys.ts";
import { readConfig } from "../../../topology/config-file/read.ts";
import { type NamespaceContents, writeConfig } from "../../../topology/config-file/write.ts";
import { storeIsDown } from "../listings.ts";
import type { Call, Handlers } from "../services.ts";
import { checkMayChangeKey } from "./keys.ts";
import { requireManage } from "./lookup.ts";

export const configHandlers = {
  async exportConfig(call) {
    const { services, grant, parameters } = call;
    const withKeys = parameters.keys === "include";
    if (withKeys) requireManage(call, WHOLE_NAMESPACE);
    const { entities, isCurrent } = await services.inventory.listings.entitiesOf(grant.namespace);
    if (!isCurrent) throw storeIsDown("an export could leave entities out");
    const all = viewable(grant, entities);
    const topics = await withSubscriptions(
      call,
      all.filter((entity) => entity.kind === "topic"),
    );
    const queues = all.filter((entity) => entity.kind === "queue");
    const relays = all.filter((entity) => entity.kind === "relay");
    return writeConfig({ name: grant.namespace, queues, topics, relays }, { withKeys });
  },

  /** A file's only namespace is taken whatever its name. Of several, the one that has this namespace's name. */
  async importConfig(call) {
    const { services, grant, body } = call;
    const { catalog } = services;
    const warnings: string[] = [];
    const warn = (warning: string): void => void warnings.push(warning);
    const { namespaces } = readConfig("The file", Buffer.from(body), warn);
    const config = namespaces.find(
      ({ name }) => namespaces.length === 1 || catalog.findNamespace(name)?.id === grant.namespaceId,
    );
    if (config === undefined) {
      const problem = `The file has ${namespaces.length} namespaces, and none is named '${grant.namespace}'`;
      throw new RefusalError("badArgument", `${problem}. Keep only the one to import.`);
    }
    if (namespaces.length > 1) warnings.push(`Only the namespace '${config.name}' of the file was imported.`);
    for (const { keyName } of config.authorizationRules) checkMayChangeKey(grant, keyName);
    const tally = await applyEntities(catalog, grant.namespace, config, warn, (finished, total) =>
      goOn(call, finished, total),
    );
    const holder = { namespace: grant.namespace, entity: null };
    await applyKeys(catalog, holder, config.authorizationRules, config.place, warn);
    return { ...tally, warnings };
  },
} satisfies Partial<Handlers>;

type Work = Pick<Call, "services" | "grant" | "signal" | "report">;

/** Reports progress, or ends the work if its client has gone or has lost its key. */
function goOn({ grant, signal, report }: Work, finished: number, total: number): void {
  signal.throwIfAborted();
  if (grant.isRevoked()) throw unauthorized("The key was revoked while the operation ran.");
  report({ finished, total });
}

/** All else is in the listing already, so topics and their subscriptions are what takes time. */
async function withSubscriptions(call: Work, topics: readonly TopicDefinition[]): Promise<NamespaceContents["topics"]> {
  const { catalog, inventory } = call.services;
  const filled = [];
  let [finished, total] = [0, topics.length];
  for (const topic of topics) {
    goOn(call, finished++, total);
    const listed = await inventory.subscriptionsOf(topic);
    total += listed.length;
    const subscriptions = [];
    for (const subscription of listed) {
      goOn(call, finished++, total);
      const owner = { namespace: topic.namespace, topic: topic.name, subscription: subscription.name };
      subscriptions.push({ ...subscription, rules: await readAll((page) => catalog.rules.list(owner, page)) });
    }
    filled.push({ ...topic, subscriptions });
  }
  return filled;
}
