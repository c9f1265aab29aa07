/** Turns what was asked for into complete settings, by the settings table and the few rules that join two settings. */

import type { AuthorizationRule } from "./authorization-rule.ts";
import { formatDuration, spellDuration } from "./durations.ts";
import { RefusalError } from "./errors.ts";
import { checkAuthorizationRules } from "./keys.ts";
import { FOREVER_MS } from "./limits.ts";
import { excerpt } from "./names.ts";
import { normalizePath } from "./paths.ts";
import {
  type AnySettings,
  type QueueSettings,
  type ReceiveSettings,
  type RelaySettings,
  rowsOf,
  SETTINGS,
  type SendSettings,
  type SettingKey,
  type SettingRow,
  type SettingsOf,
  type SubscriptionSettings,
  type TopicSettings,
  WEEK_MS,
} from "./setting-table.ts";
import type { RetryBackoff, Setting, SettingHolder } from "./setting-types.ts";
import { wouldBeCutShort } from "./written-paths.ts";

/** A refused setting, in parts, so that a caller can say where the value came from. */
export class SettingError extends RefusalError {
  constructor(
    readonly setting: SettingKey,
    readonly value: string,
    readonly allowed: string,
    /** What Azure says of the same fault, where programs match on it. */
    azureWords = "",
  ) {
    super(
      "badArgument",
      `${azureWords}${SETTINGS[setting].name} cannot be '${excerpt(value)}': it must be ${allowed}.`,
    );
  }
}

export interface SettingsContext<Settings> {
  /** Given for an update. What cannot be changed keeps its value; anything else left out returns to its default. */
  readonly previous?: Settings;
  /** Allows what the config file of Microsoft's emulator does: a duplicate detection window from 5 seconds. */
  readonly lenient?: boolean;
  /** Raises the default message size, as Azure's Premium tier does. */
  readonly premium?: boolean;
}

const PREMIUM_MESSAGE_KILOBYTES = 1024;
const SHORTEST_LENIENT_WINDOW_MS = 5000;

const HOLDER_NAMES = { queue: "Queue", topic: "Topic", subscription: "Subscription", relay: "Relay" } as const;

function checkBackoff(key: SettingKey, backoff: RetryBackoff, requiresSession: boolean): void {
  const { initialDelayMs, multiplier, maxDelayMs } = backoff;
  const refuse = (allowed: string): never => {
    throw new SettingError(key, JSON.stringify(backoff), allowed);
  };
  if (requiresSession) refuse("left out when RequiresSession is true, because a waiting message would break the order");
  if (!Number.isInteger(initialDelayMs) || initialDelayMs < 1) refuse("given an initial delay of 1 ms or more");
  if (!(multiplier >= 1 && multiplier <= 100)) refuse("given a multiplier from 1 to 100");
  if (!Number.isInteger(maxDelayMs) || maxDelayMs < initialDelayMs || maxDelayMs > WEEK_MS) {
    refuse("given a longest delay between the initial delay and 7 days");
  }
}

function checkRange(row: Extract<SettingRow, { readonly least: number }>, value: number): void {
  const { key, least, most } = row;
  if (Number.isInteger(value) && value >= least && value <= most) return;
  if (row.type === "count") throw new SettingError(key, String(value), `a whole number from ${least} to ${most}`);
  const [from, to] = [formatDuration(least), formatDuration(most)];
  throw new SettingError(
    key,
    formatDuration(value),
    most === FOREVER_MS ? `${from} or longer` : `from ${from} to ${to}`,
  );
}

/** What a refused setting must be, as people say it, where Azure's XML has its own names and ISO 8601. */
export function plainlyAllowed({ setting, allowed }: SettingError): string {
  const row: Setting = SETTINGS[setting];
  if (row.type !== "duration" && row.type !== "retention")
    return allowed.replace(/\bRequiresSession is true\b/, "sessions are required");
  const least = spellDuration(row.least);
  return row.most === FOREVER_MS ? `${least} or longer` : `from ${least} to ${spellDuration(row.most)}`;
}

/** The value as it is kept. `earlier` has the settings that stand above it in the table. */
function checked(row: SettingRow, value: unknown, earlier: Partial<AnySettings>): unknown {
  if (value === null) return null;
  switch (row.type) {
    case "boolean":
      return value;
    case "count":
    case "duration":
      checkRange(row, value as number);
      return value;
    case "retention":
      if (value !== 0) checkRange(row, value as number);
      return value;
    case "choice":
      if (Object.hasOwn(row.choices, value as string)) return value;
      throw new SettingError(row.key, value as string, `one of ${Object.keys(row.choices).join(", ")}`);
    case "text":
      if ((value as string).length <= row.longest) return value || null;
      throw new SettingError(row.key, value as string, `at most ${row.longest} characters long`);
    case "entityName":
      if (wouldBeCutShort(value as string)) throw new SettingError(row.key, value as string, "a name, with no ? or #");
      // SDKs send a URL and config files a bare name, or "" for none.
      return normalizePath(value as string) || null;
    case "backoff":
      checkBackoff(row.key, value as RetryBackoff, earlier.requiresSession === true);
      return value;
    case "keys":
      checkAuthorizationRules(value as readonly AuthorizationRule[], "entity");
      return value;
  }
}

function cannotChange(holder: SettingHolder, { key, name }: SettingRow, value: unknown, kept: unknown): SettingError {
  const azureWords =
    key === "enablePartitioning"
      ? `Partitioning cannot be changed for ${HOLDER_NAMES[holder]}. `
      : `The value for the ${name} property of an existing ${HOLDER_NAMES[holder]} cannot be changed. `;
  return new SettingError(
    key,
    String(value),
    `${kept}, because it cannot be changed once the entity exists`,
    azureWords,
  );
}

function defaultOf(row: SettingRow, earlier: Partial<AnySettings>, premium: boolean): unknown {
  if (row.key === "maxMessageSizeInKilobytes" && premium) return PREMIUM_MESSAGE_KILOBYTES;
  return row.key === "supportOrdering" ? !earlier.enablePartitioning : row.default;
}

export function completeSettings<Holder extends SettingHolder>(
  holder: Holder,
  input: Partial<AnySettings>,
  { previous = {}, lenient = false, premium = false }: SettingsContext<Partial<AnySettings>>,
): SettingsOf<Holder> {
  const settings: Record<string, unknown> = {};
  for (const row of rowsOf(holder)) {
    const kept = row.isFixedAtCreation ? previous[row.key] : undefined;
    const value = input[row.key] ?? kept ?? defaultOf(row, settings, premium);
    if (kept !== undefined && value !== kept) throw cannotChange(holder, row, value, kept);
    // An update sends back what it read, and that may have come from a config file.
    const mayBeShort = row.key === "duplicateDetectionWindowMs" && (lenient || value === previous[row.key]);
    const limits = mayBeShort ? { ...row, least: SHORTEST_LENIENT_WINDOW_MS } : row;
    settings[row.key] = checked(limits, value, settings);
  }
  return settings as SettingsOf<Holder>;
}

export function queueSettings(
  input: Partial<QueueSettings>,
  context: SettingsContext<QueueSettings> = {},
): QueueSettings {
  return completeSettings("queue", input, context);
}

export function topicSettings(
  input: Partial<TopicSettings>,
  context: SettingsContext<TopicSettings> = {},
): TopicSettings {
  return completeSettings("topic", input, context);
}

export function subscriptionSettings(
  input: Partial<SubscriptionSettings>,
  context: SettingsContext<SubscriptionSettings> = {},
): SubscriptionSettings {
  return completeSettings("subscription", input, context);
}

export function relaySettings(input: Partial<RelaySettings>): RelaySettings {
  return completeSettings("relay", input, {});
}

export function defaultSettings<Holder extends SettingHolder>(holder: Holder, premium = false): SettingsOf<Holder> {
  return completeSettings(holder, {}, { premium });
}

const knownDefaults: Partial<Record<SettingHolder, object>> = {};

/** A stored definition as it is read: one from before a setting existed gets its default. Only subscriptions have no kind. */
export function withDefaults<Stored extends { readonly kind?: SettingHolder; readonly settings: object }>(
  definition: Stored,
): Stored {
  const { kind = "subscription", settings } = definition;
  knownDefaults[kind] ??= defaultSettings(kind);
  return { ...definition, settings: { ...knownDefaults[kind], ...settings } };
}

/** As on Azure, a source of forwarding keeps its AutoDeleteOnIdle but never counts as idle. */
export function deletesItselfOnIdle(settings: ReceiveSettings | SendSettings): boolean {
  return settings.autoDeleteOnIdleMs < FOREVER_MS && !("forwardTo" in settings && settings.forwardTo !== null);
}
