/** What deploying one resource would make of it, without deploying it. */

import { isDeepStrictEqual } from "node:util";
import { fragmentSize, reportedSize } from "../../../api/atom/read-settings.ts";
import { checkName, excerpt } from "../../../model/names.ts";
import type { AnySettings, SendSettings } from "../../../model/setting-table.ts";
import type { SettingHolder } from "../../../model/setting-types.ts";
import { completeSettings } from "../../../model/settings.ts";
import { isJsonObject } from "../../../text/json-text.ts";
import { Members } from "../../../topology/arm/members.ts";
import {
  entityNameOf,
  readEntityProperties,
  readRights,
  writeEntityProperties,
} from "../../../topology/arm/resource-properties.ts";
import { readRuleProperties, writeRuleProperties } from "../../../topology/arm/rule-properties.ts";
import type { TemplateResource } from "../../../topology/template/evaluate.ts";
import type { ArmCall } from "../call.ts";
import { ArmError } from "../errors.ts";
import { readNamespace } from "../namespace-properties.ts";
import { bodyOf } from "./deployment-request.ts";

/** The parts of a resource that a deployment sets. `before` is null if it does not exist. */
export interface Preview {
  readonly before: object | null;
  readonly after: object;
}

export interface PropertyChange {
  readonly path: string;
  readonly propertyChangeType: "Create" | "Delete" | "Modify";
  readonly before?: unknown;
  readonly after?: unknown;
}

const HOLDERS: Readonly<Record<string, SettingHolder>> = {
  queues: "queue",
  topics: "topic",
  subscriptions: "subscription",
  hybridconnections: "relay",
};

/** `current` is what reading the resource gives, or null. Throws what a name or a property would be refused for. */
export async function preview(
  call: ArmCall,
  resource: TemplateResource,
  current: unknown,
  isPremium: boolean,
): Promise<Preview> {
  const kind = resource.type.toLowerCase().split("/").at(-1) ?? "";
  const name = resource.name.split("/").at(-1) ?? "";
  if (kind === "namespaces") return previewNamespace(call, resource, current);
  const stored: unknown = Object(current).properties;
  const both = (before: () => object, after: object): Preview => ({
    before: current === null ? null : { properties: before() },
    after: { properties: after },
  });
  const holder = HOLDERS[kind];
  if (holder !== undefined) {
    checkName(holder, holder === "subscription" ? name : entityNameOf(name));
    const previous = readEntityProperties(holder, stored);
    const settings = settingsAfter(holder, readEntityProperties(holder, resource.properties), previous, isPremium);
    return both(() => writeEntityProperties(holder, previous), writeEntityProperties(holder, settings));
  }
  if (kind === "rules") {
    const rule = { name, ...readRuleProperties(resource.properties) };
    await call.catalog.admitRules([rule]);
    return both(() => Object(stored), writeRuleProperties(rule));
  }
  checkName("authorization rule", name);
  return both(() => ({ rights: readRights(stored) }), { rights: readRights(resource.properties) });
}

/** Sizes are as they are reported, which for a partitioned entity below the Premium tier is that of all partitions. */
function settingsAfter(
  holder: SettingHolder,
  asked: Partial<AnySettings>,
  previous: Partial<AnySettings>,
  premium: boolean,
): Partial<AnySettings> {
  const settings: Partial<AnySettings> = completeSettings(holder, asked, { previous, premium });
  if (premium || !settings.enablePartitioning) return settings;
  const sized = settings as SendSettings;
  const each = fragmentSize(sized.maxSizeInMegabytes, { ...sized, maxSizeInMegabytes: 0 }) ?? 0;
  const isSentBack = sized.maxSizeInMegabytes === previous.maxSizeInMegabytes;
  return isSentBack
    ? settings
    : { ...settings, maxSizeInMegabytes: reportedSize({ ...sized, maxSizeInMegabytes: each }) };
}

function previewNamespace(call: ArmCall, resource: TemplateResource, current: unknown): Preview {
  checkName("namespace", resource.name);
  // Any property may be a protection. Development mode enforces only one of them.
  const needed = call.isDevelopment ? /^properties($|\.disableLocalAuth$)/i : /^properties/;
  const missing = resource.leftOut.find((path) => needed.test(path));
  if (missing !== undefined) {
    throw new ArmError("badArgument", "InvalidTemplate", `Its ${excerpt(missing)} cannot be evaluated, and is needed.`);
  }
  const asked = readNamespace(call, new Members(bodyOf(resource), ""));
  if (asked.location === undefined) throw new ArmError("badArgument", "LocationRequired", "The location is required.");
  const { tags, sku, properties } = Object(current);
  const after = {
    tags: asked.tags ?? {},
    sku: { name: asked.sku?.name ?? sku?.name ?? "Standard" },
    properties: { ...asked.properties, disableLocalAuth: asked.disableLocalAuth ?? false },
  };
  if (current === null) return { before: null, after };
  const given = Object.keys(after.properties).map((key) => [key, properties[key]]);
  const compared = { ...Object.fromEntries(given), disableLocalAuth: properties.disableLocalAuth ?? false };
  return { before: { tags, sku: { name: sku.name }, properties: compared }, after };
}

export function differences(before: unknown, after: unknown, path = ""): PropertyChange[] {
  if (isJsonObject(before) && isJsonObject(after)) {
    const [was, is] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    return [...new Set([...was.keys(), ...is.keys()])].flatMap((key) =>
      differences(was.get(key), is.get(key), path === "" ? key : `${path}.${key}`),
    );
  }
  if (isDeepStrictEqual(before, after)) return [];
  if (before === undefined) return [{ path, propertyChangeType: "Create", after }];
  return [{ path, propertyChangeType: after === undefined ? "Delete" : "Modify", before, after }];
}
