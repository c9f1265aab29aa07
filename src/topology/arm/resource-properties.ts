/**
 * The `properties` of Resource Manager's queues, topics, subscriptions, hybrid connections and authorization rules, in
 * both directions. The front and templates share it. Ranges are left to the settings table.
 */

import type { Right } from "../../model/authorization-rule.ts";
import { formatDuration } from "../../model/durations.ts";
import { RefusalError } from "../../model/errors.ts";
import { ALL_RIGHTS, normalizeRights } from "../../model/keys.ts";
import { BOOLEAN, DURATION, NUMBER, oneOf, type Reader } from "../../model/readers.ts";
import { type AnySettings, rowsOf, SETTINGS, type SettingKey, type SettingRow } from "../../model/setting-table.ts";
import type { SettingHolder } from "../../model/setting-types.ts";
import { Members, readScalar, refuseUnknown, TEXT, type UnknownMember } from "./members.ts";

/** Azure reports these, and takes no notice when a client or an exported template sends them back. */
const REPORTED = [
  ...["createdAt", "updatedAt", "accessedAt", "sizeInBytes", "messageCount", "countDetails", "subscriptionCount"],
  ...["listenerCount", "entityAvailabilityStatus", "provisioningState", "path"],
];

/** Features that Busway lacks. Tools send them switched off. */
const ONLY_OFF = [
  "isClientAffine",
  "isExpress",
  "isAnonymousAccessible",
  "filteringMessagesBeforePublishing",
  "enableSubscriptionPartitioning",
];

/** In Azure's schema for a subscription, and without effect there too. */
const INERT_IN_SUBSCRIPTION = ["duplicateDetectionHistoryTimeWindow", "clientAffineProperties"];

/** A name in a resource's id cannot hold a slash, so Azure writes a tilde for it. */
export function entityNameOf(resourceName: string): string {
  return resourceName.replaceAll("~", "/");
}

export function resourceNameOf(entityName: string): string {
  return entityName.replaceAll("/", "~");
}

export function propertyNameOf(key: SettingKey): string {
  return SETTINGS[key].name.replace(/^./, (first) => first.toLowerCase());
}

function propertyRows(holder: SettingHolder): SettingRow[] {
  return rowsOf(holder).filter(({ isOwn, type }) => !isOwn && type !== "keys");
}

/** Whether Azure's current schema has the setting. The others are read if they are given, and never written. */
export function isInSchema(holder: SettingHolder, { key, isOwn, type }: SettingRow): boolean {
  if (key === "userMetadata") return holder === "relay";
  if (key === "supportOrdering") return holder === "topic";
  return !isOwn && type !== "keys";
}

function readerOf(row: SettingRow): Reader<unknown> {
  if (row.type === "choice") return oneOf(Object.keys(row.choices));
  if (row.type === "entityName") return { expected: "the name of a queue or topic", read: (text) => text.trim() };
  if (row.type === "boolean") return BOOLEAN;
  if (row.type === "count") return NUMBER;
  return row.type === "duration" ? DURATION : TEXT;
}

/** Only the settings that are given. Throws a `badArgument` refusal that names the property. */
export function readEntityProperties(
  holder: SettingHolder,
  properties: unknown,
  onUnknown: UnknownMember = refuseUnknown,
): Partial<AnySettings> {
  const rows = propertyRows(holder);
  const inert = holder === "subscription" ? INERT_IN_SUBSCRIPTION : [];
  const known = [...rows.map(({ key }) => propertyNameOf(key)), ...REPORTED, ...ONLY_OFF, ...inert];
  const members = new Members(properties, "properties").allowOnly(known, onUnknown);
  for (const name of ONLY_OFF) {
    if (members.read(name, BOOLEAN))
      throw new RefusalError("badArgument", `${members.pathOf(name)} cannot be true: Busway lacks that feature.`);
  }
  const given = rows.map((row) => [row.key, members.read(propertyNameOf(row.key), readerOf(row))] as const);
  // Terraform sends a size of 0 when it is given none.
  const isSet = (key: SettingKey, value: unknown): boolean =>
    value !== undefined && !(value === 0 && (key === "maxSizeInMegabytes" || key === "maxMessageSizeInKilobytes"));
  return Object.fromEntries(given.filter(([key, value]) => isSet(key, value)));
}

/** Those of the settings that are given, are not null, and have a place in Azure's schema. */
export function writeEntityProperties(holder: SettingHolder, settings: Partial<AnySettings>): Record<string, unknown> {
  const rows = rowsOf(holder).filter((row) => isInSchema(holder, row) && (settings[row.key] ?? null) !== null);
  return Object.fromEntries(
    rows.map(({ key, type }) => [
      propertyNameOf(key),
      type === "duration" ? formatDuration(settings[key] as number) : settings[key],
    ]),
  );
}

/** Of an authorization rule. */
export function readRights(properties: unknown, onUnknown: UnknownMember = refuseUnknown): readonly Right[] {
  const members = new Members(properties, "properties").allowOnly(["rights"], onUnknown);
  const rights = members.list("rights").map((right) => readScalar(oneOf(ALL_RIGHTS), "properties.rights", right));
  if (rights.length > 0) return normalizeRights(rights);
  throw new RefusalError("badArgument", "properties.rights needs one or more of Listen, Send and Manage.");
}
