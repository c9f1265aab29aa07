/** The `Properties` of entities, in both directions. */

import { isDeepStrictEqual } from "node:util";
import type { AuthorizationRule } from "../../model/authorization-rule.ts";
import { formatDuration } from "../../model/durations.ts";
import { KNOWN_RIGHTS, normalizeRights } from "../../model/keys.ts";
import { BOOLEAN, DURATION, NUMBER, oneOf } from "../../model/readers.ts";
import {
  type AnySettings,
  SETTING_ROWS,
  SETTINGS,
  type SettingKey,
  type SettingRow,
} from "../../model/setting-table.ts";
import type { RetryBackoff, SettingHolder } from "../../model/setting-types.ts";
import { SettingError } from "../../model/settings.ts";
import type { EntityConfig, FilePosition } from "../config.ts";
import type { Value } from "./document.ts";

/** Only the server sets the others. */
const PROPERTIES = SETTING_ROWS.filter(({ isReadOnly }) => !isReadOnly);

const DEFAULT_MULTIPLIER = 2;

function readValue(row: SettingRow, value: Value): unknown {
  switch (row.type) {
    case "boolean":
      return value.as(BOOLEAN);
    case "count":
      return value.as(NUMBER);
    case "duration":
    case "retention":
      return value.as(DURATION);
    case "choice":
      return value.as(oneOf(Object.keys(row.choices)));
    case "text":
      return value.text() || null;
    case "entityName":
      return value.text().trim() || null;
    case "backoff":
      return readBackoff(value);
    case "keys":
      return readAuthorizationRules(value);
  }
}

export function writeValue({ type }: SettingRow, value: unknown): unknown {
  if (type === "duration" || (type === "retention" && value !== null)) return formatDuration(value as number);
  if (type === "keys") return writeAuthorizationRules(value as readonly AuthorizationRule[]);
  return type === "backoff" && value !== null ? writeBackoff(value as RetryBackoff) : value;
}

function readBackoff(value: Value): RetryBackoff {
  const section = value.section(["InitialDelay", "Multiplier", "MaxDelay"]);
  return {
    initialDelayMs: section.require("InitialDelay").as(DURATION),
    multiplier: section.get("Multiplier")?.as(NUMBER) ?? DEFAULT_MULTIPLIER,
    maxDelayMs: section.require("MaxDelay").as(DURATION),
  };
}

function writeBackoff({ initialDelayMs, multiplier, maxDelayMs }: RetryBackoff): unknown {
  return { InitialDelay: formatDuration(initialDelayMs), Multiplier: multiplier, MaxDelay: formatDuration(maxDelayMs) };
}

export function readAuthorizationRules(value: Value): readonly AuthorizationRule[] {
  return value.list().map((item) => {
    const section = item.section(["KeyName", "PrimaryKey", "SecondaryKey", "Rights"], { aliases: { Name: "KeyName" } });
    const primaryKey = section.require("PrimaryKey").text();
    const rights = section
      .require("Rights")
      .list()
      .map((right) => right.as(oneOf(KNOWN_RIGHTS)));
    return {
      keyName: section.require("KeyName").text(),
      primaryKey,
      // Two alike count as one secret when the file is applied.
      secondaryKey: section.get("SecondaryKey")?.text() || primaryKey,
      rights: normalizeRights(rights),
    };
  });
}

export function writeAuthorizationRules(rules: readonly AuthorizationRule[]): unknown[] {
  return rules.map((rule) => ({
    KeyName: rule.keyName,
    PrimaryKey: rule.primaryKey,
    SecondaryKey: rule.secondaryKey,
    Rights: rule.rights,
  }));
}

/** Fills in an entity's defaults and refuses what is not allowed. */
export type Completer<Settings> = (input: Partial<Settings>, context?: { readonly lenient: boolean }) => Settings;

export function readProperties<Settings extends Partial<AnySettings>>(
  value: Value | undefined,
  kind: SettingHolder,
  complete: Completer<Settings>,
): Pick<EntityConfig<Settings>, "settings" | "settingPlaces"> {
  const settingPlaces = new Map<SettingKey, FilePosition>();
  if (value === undefined) return { settings: {}, settingPlaces };

  const rows = PROPERTIES.filter(({ of }) => of.includes(kind));
  const section = value.section(
    rows.map(({ name }) => name),
    { explain: (written) => explainMisplaced(written, `does not apply to a ${kind}`) },
  );
  const given = rows.flatMap((row) => {
    const member = section.get(row.name);
    // Templates leave "" where nothing is set.
    if (member === undefined || member.source === '""') return [];
    settingPlaces.set(row.key, member.place);
    return [[row.key, readValue(row, member)] as const];
  });
  const settings = Object.fromEntries(given) as Partial<Settings>;
  try {
    complete(settings, { lenient: true });
  } catch (error) {
    if (error instanceof SettingError) section.get(SETTINGS[error.setting].name)?.refuse(error.allowed);
    (section.get(SETTINGS.authorizationRules.name) ?? value).checked(() => {
      throw error;
    });
  }
  return { settings, settingPlaces };
}

/** For a key that is a property, but not of the thing that it was given to. */
export function explainMisplaced(written: string, why: string): string | undefined {
  const name = PROPERTIES.find((row) => row.name.toLowerCase() === written.toLowerCase())?.name;
  return name && `The key "${name}" ${why} and is ignored.`;
}

/** Working them out anew for each of 10,000 entities would hold up the gateway. */
const knownDefaults = new Map<unknown, Array<Partial<AnySettings>>>();

function defaultsOf<Settings extends Partial<AnySettings>>(
  complete: Completer<Settings>,
  isPartitioned: boolean,
): Partial<AnySettings> {
  // The default of SupportOrdering follows from this one.
  const known =
    knownDefaults.get(complete) ??
    [false, true].map((enablePartitioning) => ({
      ...complete({ enablePartitioning } as Partial<Settings>),
      enablePartitioning: false,
    }));
  knownDefaults.set(complete, known);
  return known[Number(isPartitioned)] as Partial<AnySettings>;
}

/** Only what differs from the defaults. */
export function writeProperties<Settings extends Partial<AnySettings>>(
  settings: Settings,
  complete: Completer<Settings>,
): Record<string, unknown> {
  const defaults = defaultsOf(complete, Boolean(settings.enablePartitioning));
  const changed = PROPERTIES.filter(({ key }) => key in settings && !isDeepStrictEqual(settings[key], defaults[key]));
  return Object.fromEntries(changed.map((row) => [row.name, writeValue(row, settings[row.key])]));
}
