/** Holds back definitions that a node of version 1 would fail on, until the last one has left the unit. */

import type { AuthorizationRule } from "../model/authorization-rule.ts";
import { type NamespaceResource, type NewRule, nameKey } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import { looksGenerated } from "../model/keys.ts";
import { FOREVER_MS } from "../model/limits.ts";
import { excerpt } from "../model/names.ts";
import type { AnySettings } from "../model/setting-table.ts";
import { type CatalogContext, reading } from "./context.ts";
import type { QuotaPatch } from "./quotas.ts";

/** The only names of entities that version 1 looks up. */
const VERSION_1_NAME = /^[a-z0-9](.*[a-z0-9])?$/i;

export async function admitRules(context: CatalogContext, rules: readonly NewRule[]): Promise<void> {
  for (const rule of rules) await admit(context, `The rule '${rule.name}'`, context.newInRule(rule));
}

/** Version 1 would keep these limits and not obey them. */
export function admitQuotas(context: CatalogContext, namespace: string, patch: QuotaPatch): Promise<void> {
  const setsLimit = (patch.maxOperationsPerSecond ?? patch.maxSizeInMegabytes ?? null) !== null;
  return admit(context, `The namespace '${excerpt(namespace)}'`, setsLimit ? "a limit on its rate or size" : null);
}

/** Version 1 would go on taking the keys. */
export function admitResource(context: CatalogContext, namespace: string, resource?: NamespaceResource): Promise<void> {
  const novelty = resource?.disableLocalAuth ? "disableLocalAuth" : null;
  return admit(context, `The namespace '${excerpt(namespace)}'`, novelty);
}

export function admitKeys(
  context: CatalogContext,
  namespace: string,
  keys: readonly AuthorizationRule[],
): Promise<void> {
  return admit(context, `The namespace '${excerpt(namespace)}'`, newInRights(keys));
}

/** Gives the settings to store. `name` is null for a subscription. */
export async function admitSettings<Settings extends Partial<AnySettings>>(
  context: CatalogContext,
  name: string | null,
  settings: Settings,
): Promise<Settings> {
  await admit(context, name === null ? "The subscription" : `The entity '${name}'`, newInSettings(name, settings));
  const { forwardTo, autoDeleteOnIdleMs = FOREVER_MS } = settings;
  if (!forwardTo || autoDeleteOnIdleMs === FOREVER_MS || (await isUpgraded(context))) return settings;
  // Neither release lets a source of forwarding go idle. Version 1 sees to that by storing this, and would delete it otherwise.
  return { ...settings, autoDeleteOnIdleMs: FOREVER_MS };
}

function newInSettings(name: string | null, settings: Partial<AnySettings>): string | null {
  const { forwardTo, forwardDeadLettersTo, requiresSession, authorizationRules = [] } = settings;
  if (name !== null && !VERSION_1_NAME.test(name)) return "a name that does not begin and end with a letter or digit";
  if (name !== null && [forwardTo, forwardDeadLettersTo].some((target) => nameKey(target ?? "") === nameKey(name))) {
    return "forwarding to itself";
  }
  if (settings.historyMs) return "history";
  if (forwardTo && requiresSession) return "ForwardTo together with RequiresSession";
  const key = authorizationRules.find(hasNewKindOfSecret);
  return key === undefined
    ? newInRights(authorizationRules)
    : `a secret of '${excerpt(key.keyName)}' that is not 32 bytes in base64`;
}

/** Version 1 would refuse every later change to their holder, and write descriptions that the SDKs cannot read. */
function newInRights(keys: readonly AuthorizationRule[]): string | null {
  const key = keys.find(({ rights }) => rights.includes("View"));
  return key === undefined ? null : `the right View for '${excerpt(key.keyName)}'`;
}

function hasNewKindOfSecret({ primaryKey, secondaryKey }: AuthorizationRule): boolean {
  return !looksGenerated(primaryKey) || !looksGenerated(secondaryKey);
}

async function admit(context: CatalogContext, subject: string, novelty: string | null): Promise<void> {
  if (novelty === null || (await isUpgraded(context))) return;
  const reason = `${subject} uses ${novelty}, which version 1 cannot run, and this unit is still being upgraded from it.`;
  throw new RefusalError("serverBusy", `${reason} Try again when every node has been upgraded.`);
}

/** From then on the gateway store shuts version 1 out, so the answer cannot go stale. */
function isUpgraded({ store, logger }: CatalogContext): Promise<boolean> {
  return reading(logger, store.isUpgraded());
}
