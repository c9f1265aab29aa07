/** Settings and counts between a request and the catalog, for entities and subscriptions alike. */

import { fragmentSize, reportedSize } from "../../api/atom/read-settings.ts";
import type { QueueStats } from "../../model/commands.ts";
import { FORWARDING_SETTINGS, nameKey } from "../../model/definitions.ts";
import { entityResource, normalizePath } from "../../model/paths.ts";
import { type AnySettings, rowsOf, type SendSettings } from "../../model/setting-table.ts";
import type { SettingHolder } from "../../model/setting-types.ts";
import { defaultSettings } from "../../model/settings.ts";
import {
  isInSchema,
  readEntityProperties,
  resourceNameOf,
  writeEntityProperties,
} from "../../topology/arm/resource-properties.ts";
import { checkSameNamespace } from "../forwarding-target.ts";
import type { ArmCall } from "./call.ts";
import { resolveName } from "./entity-scope.ts";
import { type NamespaceScope, requireRight } from "./namespace-scope.ts";
import { readProperties } from "./request-body.ts";

type Settings = Partial<AnySettings>;

function isPremium({ resource }: NamespaceScope): boolean {
  return resource.sku.name === "Premium";
}

/** Azure's Premium tier does not multiply a size by the partitions, and Terraform relies on that. */
function isSizedByFragment(scope: NamespaceScope, settings: Settings): settings is SendSettings {
  return settings.maxSizeInMegabytes !== undefined && !isPremium(scope);
}

/**
 * Reads the request's body. The result gives all of the new settings from the current ones, which are {} for what is
 * new. As on Azure, what is left out returns to its default, unless this version of the API cannot say it.
 */
export async function readSettings(
  call: ArmCall,
  scope: NamespaceScope,
  holder: SettingHolder,
): Promise<(current: Settings) => Settings> {
  const asked = { ...readEntityProperties(holder, await readProperties(call)) };
  for (const setting of FORWARDING_SETTINGS) {
    const target = asked[setting];
    if (!target) continue;
    checkSameNamespace(call, scope.definition, setting, target);
    asked[setting] = await resolveName(call, scope.definition.name, target);
  }
  const defaults = isPremium(scope) && (holder === "queue" || holder === "topic") ? premiumDefaults() : {};
  const unsaid = rowsOf(holder).filter((row) => !isInSchema(holder, row) || call.apiVersion < (row.since ?? ""));
  return (current) => {
    // Forwarding puts messages into another entity, so it needs a right there too.
    for (const setting of FORWARDING_SETTINGS) {
      const target = normalizePath(asked[setting] ?? "");
      const isNew = target !== "" && nameKey(target) !== nameKey(current[setting] ?? "");
      if (isNew) requireRight(call, "Manage", entityResource(target));
    }
    const kept = unsaid.filter(({ key }) => key in current).map(({ key }) => [key, current[key]]);
    const settings = { ...defaults, ...Object.fromEntries(kept), ...asked };
    if (!isSizedByFragment(scope, current)) return settings;
    return { ...settings, maxSizeInMegabytes: fragmentSize(asked.maxSizeInMegabytes, current) };
  };
}

function premiumDefaults(): Settings {
  return { maxMessageSizeInKilobytes: defaultSettings("queue", true).maxMessageSizeInKilobytes };
}

export function describeSettings(scope: NamespaceScope, holder: SettingHolder, settings: Settings): object {
  const targets = FORWARDING_SETTINGS.map((key) => [key, settings[key] && resourceNameOf(settings[key])]);
  return writeEntityProperties(holder, {
    ...settings,
    ...Object.fromEntries(targets),
    ...(isSizedByFragment(scope, settings) && { maxSizeInMegabytes: reportedSize(settings) }),
  });
}

/** With no answer from the containers the counts are left out: a zero would be believed. */
export function describeCounts(stats: (QueueStats & { readonly scheduled?: number }) | null, isTopic = false): object {
  if (stats === null) return {};
  const countDetails = {
    activeMessageCount: stats.active,
    deadLetterMessageCount: stats.deadLetter,
    scheduledMessageCount: stats.scheduled ?? 0,
    transferMessageCount: stats.transfer,
    transferDeadLetterMessageCount: stats.transferDeadLetter,
  };
  return {
    countDetails,
    messageCount: isTopic ? undefined : Object.values(countDetails).reduce((sum, count) => sum + count),
    accessedAt: stats.accessedAtMs === null ? "0001-01-01T00:00:00Z" : new Date(stats.accessedAtMs).toISOString(),
  };
}
