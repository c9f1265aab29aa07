/** What a row of the settings table can say. Each front knows how to read and write each type of value. */

import type { AuthorizationRule } from "./authorization-rule.ts";

export type SettingHolder = "queue" | "topic" | "subscription" | "relay";

/** After its nth failed delivery a message waits `initialDelayMs * multiplier ** (n - 1)`, at most `maxDelayMs`. */
export interface RetryBackoff {
  readonly initialDelayMs: number;
  readonly multiplier: number;
  readonly maxDelayMs: number;
}

/** Durations are milliseconds, and `FOREVER_MS` means never. */
export type SettingType =
  | { readonly type: "boolean"; readonly default: boolean }
  | { readonly type: "count" | "duration"; readonly default: number; readonly least: number; readonly most: number }
  // Each choice has the words that the console shows for it.
  | { readonly type: "choice"; readonly default: string; readonly choices: Readonly<Record<string, string>> }
  | { readonly type: "text"; readonly default: null; readonly longest: number }
  // The bare name of a queue or topic in the same namespace.
  | { readonly type: "entityName"; readonly default: null }
  | { readonly type: "backoff"; readonly default: null }
  // A duration, 0 for off, or null to go by the server's.
  | { readonly type: "retention"; readonly default: null; readonly least: number; readonly most: number }
  | { readonly type: "keys"; readonly default: readonly [] };

export type Setting = SettingType & {
  /** In the XML and in a config file. */
  readonly name: string;
  readonly of: readonly SettingHolder[];
  readonly isFixedAtCreation?: true;
  /** Only the server sets it. */
  readonly isReadOnly?: true;
  /** Azure lacks it, so an update through Azure's API keeps it unless it names it. */
  readonly isOwn?: true;
  readonly isLeftOutOfXml?: true;
  /** The first `api-version` whose clients know of it. An update by an older one keeps it. */
  readonly since?: string;
  /** On the command line. */
  readonly flag?: { readonly usage: string; readonly help: string };
  /** In the console. It is shown only while the setting that it `needs` is on. */
  readonly field?: { readonly group: string; readonly label: string; readonly hint?: string; readonly needs?: string };
};

interface Values {
  boolean: boolean;
  count: number;
  duration: number;
  text: string | null;
  entityName: string | null;
  backoff: RetryBackoff | null;
  retention: number | null;
  keys: readonly AuthorizationRule[];
}

export type ValueOf<Row extends SettingType> = Row extends { readonly choices: infer Choices }
  ? keyof Choices & string
  : Values[Row["type"] & keyof Values];
