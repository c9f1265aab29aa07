import { unauthorized, viewable } from "../../../auth/grants.ts";
import { readAll } from "../../../base/pages.ts";
import type { TopicDefinition } from "../../../model/definitions.ts";
import { RefusalError } from "../../../model/errors.ts";
import { WHOLE_NAMESPACE } from "../../../model/paths.ts";
import { Application } from "../../../topology/apply.ts";
import { differingKeys } from "../../../topology/apply-keys.ts";
import { type NamespaceContents, writeConfig } from "../../../topology/config-file/write.ts";
import { holdsSecrets } from "../../../topology/left-open.ts";
import { findLeftovers, type Leftover } from "../../../topology/leftovers.ts";
import { type Plan, Planner } from "../../../topology/plan.ts";
import { runOnThread } from "../../../topology/thread/client.ts";
import { storeIsDown } from "../listings.ts";
import type { Call, Handlers } from "../services.ts";
import { changesOf, checkLeftovers, revisionOfLeftovers } from "./config-plan.ts";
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

  async checkConfig(call) {
    const { plan, warnings, holdsSecrets } = await planImport(call);
    const tally = { created: 0, updated: 0, unchanged: 0 };
    const keys = differingKeys(plan);
    const rekeyed = new Set(keys.map(({ entity }) => entity));
    for (const { config, outcome, subscriptions } of plan.entities) {
      tally[outcome === "unchanged" && rekeyed.has(config.name) ? "updated" : outcome]++;
      for (const subscription of subscriptions) tally[subscription.outcome]++;
    }
    const leftovers = await leftoversOf(call, plan);
    const changes = await changesOf(call.services, plan, leftovers);
    const deleted = call.parameters.prune ? leftovers.length : undefined;
    return { ...tally, deleted, keys, holdsSecrets, warnings, changes, revision: revisionOfLeftovers(leftovers) };
  },

  async importConfig(call) {
    const { plan, warnings } = await planImport(call);
    const { prune, ifRevision } = call.parameters;
    const leftovers = prune || ifRevision !== undefined ? await leftoversOf(call, plan) : [];
    checkLeftovers(ifRevision, leftovers);
    const warn = (warning: string): void => void warnings.push(warning);
    const application = new Application(call.services.catalog, plan, warn, (finished, total) =>
      goOn(call, finished, total),
    );
    await application.run(prune ? leftovers : []).catch((error: unknown) => {
      throw error instanceof RefusalError ? stoppedPartWay(error, application) : error;
    });
    const deleted = prune ? application.deleted : undefined;
    return { ...application.tally, deleted, keys: application.installedKeys, warnings };
  },
} satisfies Partial<Handlers>;

type Work = Pick<Call, "services" | "grant" | "signal" | "report">;

/** A file's only namespace is taken whatever its name. Of several, the one that has this namespace's name. */
async function planImport(
  call: Work & Pick<Call<"checkConfig">, "parameters" | "body">,
): Promise<{ plan: Plan; warnings: string[]; holdsSecrets: boolean }> {
  const { services, grant, body } = call;
  const { catalog } = services;
  const { config: file, warnings } = await runOnThread("read", ["The file", Buffer.from(body)], call.signal);
  const { namespaces } = file;
  const config = namespaces.find(
    ({ name }) => namespaces.length === 1 || catalog.findNamespace(name)?.id === grant.namespaceId,
  );
  if (config === undefined) {
    const problem = `The file has ${namespaces.length} namespaces, and none is named '${grant.namespace}'`;
    throw new RefusalError("badArgument", `${problem}. Keep only the one to import.`);
  }
  if (namespaces.length > 1) warnings.push(`Only the namespace '${config.name}' of the file is imported.`);
  for (const { keyName } of config.authorizationRules) checkMayChangeKey(grant, keyName);
  const occasion = call.parameters.prune ? "prune" : "import";
  const plan = await new Planner(catalog, grant.namespace, config, occasion, () => checkStillWanted(call)).plan();
  return { plan, warnings: warnings.concat(plan.warnings), holdsSecrets: holdsSecrets(config) };
}

function leftoversOf(work: Work, plan: Plan): Promise<Leftover[]> {
  return findLeftovers(work.services.catalog, plan, () => checkStillWanted(work));
}

/** The file passed its check, so this is an outage or someone else's change. */
function stoppedPartWay(error: RefusalError, { tally, deleted, installedKeys }: Application): RefusalError {
  const pruned = deleted === 0 ? "" : `, ${deleted} deleted`;
  const done = `${tally.created} entities created, ${tally.updated} updated${pruned} and ${installedKeys.length} keys installed`;
  const message = `${error.message} The import stopped with at least ${done}. Import the file again for the rest.`;
  // "Busy" promises that nothing was done.
  return new RefusalError(error.kind === "serverBusy" ? "timeout" : error.kind, message);
}

/** Ends the work if its client has gone or has lost its key. */
function checkStillWanted({ grant, signal }: Work): void {
  signal.throwIfAborted();
  if (grant.isRevoked()) throw unauthorized("The key was revoked while the operation ran.");
}

function goOn(work: Work, finished: number, total: number): void {
  checkStillWanted(work);
  work.report({ finished, total });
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
