import { z } from "zod";
import { FOREVER_MS } from "../../model/limits.ts";
import {
  type AnySettings,
  type KeysWhere,
  rowsOf,
  SETTING_ROWS,
  type SettingRow,
  type SettingsOf,
} from "../../model/setting-table.ts";
import type { SettingHolder } from "../../model/setting-types.ts";
import { choice, duration, flag, number, text } from "./scalars.ts";

/** Keys have routes of their own. */
type LeftOut = KeysWhere<{ readonly type: "keys" } | { readonly isReadOnly: true }>;
type SchemaOf<Settings> = z.ZodObject<
  { -readonly [Key in Exclude<keyof Settings, LeftOut> & string]: z.ZodType<Settings[Key], Settings[Key]> },
  z.core.$strict
>;

const backoff = z
  .strictObject({ initialDelayMs: duration(), multiplier: number(), maxDelayMs: duration() })
  .nullable()
  .describe("After its nth failed delivery a message waits initialDelayMs * multiplier^(n-1), at most maxDelayMs");

function valueSchema(row: SettingRow): z.ZodType | null {
  switch (row.type) {
    case "boolean":
      return flag;
    case "count":
      return number();
    case "duration":
      return row.most === FOREVER_MS ? duration().describe(`${FOREVER_MS} means for ever`) : duration();
    case "choice":
      return choice(Object.keys(row.choices) as [string]);
    case "text":
    case "entityName":
      return text.nullable();
    case "retention":
      return duration().nullable().describe("0 means off, and null whatever the server was started with");
    case "backoff":
      return backoff;
    case "keys":
      return null;
  }
}

function schemaOf<Settings>(rows: readonly SettingRow[]): SchemaOf<Settings> {
  const fields = rows.map((row) => [row.key, row.isReadOnly ? null : valueSchema(row)]);
  return z.strictObject(Object.fromEntries(fields.filter(([, schema]) => schema !== null))) as SchemaOf<Settings>;
}

export const SETTINGS_SCHEMAS: { readonly [Holder in SettingHolder]: SchemaOf<SettingsOf<Holder>> } = {
  queue: schemaOf(rowsOf("queue")),
  topic: schemaOf(rowsOf("topic")),
  subscription: schemaOf(rowsOf("subscription")),
  relay: schemaOf(rowsOf("relay")),
};

export const anySettings = schemaOf<AnySettings>(SETTING_ROWS)
  .partial()
  .meta({ id: "Settings", description: "Only those of the entity's kind are allowed" });
