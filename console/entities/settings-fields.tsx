import type { VNode } from "preact";
import type { Settings } from "../../src/api/types.ts";
import { FOREVER_MS } from "../../src/model/limits.ts";
import { SETTING_ROWS, type SettingRow } from "../../src/model/setting-table.ts";
import type { RetryBackoff } from "../../src/model/setting-types.ts";
import { formatSpan } from "../lib/format.ts";
import { CheckField, DurationField, type FieldProps, NumberField, SelectField, TextField } from "../ui/fields.tsx";

interface SettingsFieldsProps {
  readonly settings: Settings;
  readonly isNew: boolean;
  readonly onChange: (change: Settings) => void;
}

const GROUPS = [...new Set(SETTING_ROWS.flatMap(({ field }) => field?.group ?? []))];

/** A field for each setting that `settings` has. */
export function SettingsFields({ settings, isNew, onChange }: SettingsFieldsProps): VNode {
  const values: Readonly<Record<string, unknown>> = settings;
  const fieldsIn = (group: string): VNode[] =>
    SETTING_ROWS.flatMap((row) => {
      const { key, field, isFixedAtCreation } = row;
      if (field?.group !== group || !(key in values) || (field.needs && values[field.needs] !== true)) return [];
      // A waiting message would break a session's order.
      if (key === "retryBackoff" && settings.requiresSession && values[key] === null) return [];
      return (
        <SettingField
          key={key}
          row={row}
          label={field.label}
          hint={isFixedAtCreation ? `${field.hint} Fixed at creation.` : field.hint}
          disabled={isFixedAtCreation && !isNew}
          value={values[key]}
          onChange={(value) => onChange({ [key]: value })}
        />
      );
    });
  return (
    <>
      {GROUPS.map((title) => ({ title, fields: fieldsIn(title) }))
        .filter(({ fields }) => fields.length > 0)
        .map(({ title, fields }) => (
          <section key={title} class="setting-group">
            <h3>{title}</h3>
            <div class="fields">{fields}</div>
          </section>
        ))}
    </>
  );
}

function SettingField({ row, value, ...field }: FieldProps<unknown> & { readonly row: SettingRow }): VNode {
  switch (row.type) {
    case "boolean":
      return <CheckField {...field} value={value === true} />;
    case "count":
      return <NumberField {...field} max={row.most} value={value as number} />;
    case "duration":
      if (row.most < FOREVER_MS) return <DurationField {...field} required value={value as number} />;
      return (
        <DurationField
          {...field}
          placeholder="No limit"
          value={value === FOREVER_MS ? null : (value as number)}
          onChange={(limitMs) => field.onChange(limitMs ?? FOREVER_MS)}
        />
      );
    case "retention":
      return <DurationField {...field} placeholder="Server's default" value={value as number | null} />;
    case "backoff":
      return <BackoffFields {...field} value={value as RetryBackoff | null} />;
    case "choice":
      return <SelectField {...field} value={value as string} choices={Object.entries(row.choices)} />;
    default:
      return <TextField {...field} value={(value as string | null) ?? ""} />;
  }
}

const USUAL_BACKOFF: RetryBackoff = { initialDelayMs: 5000, multiplier: 2, maxDelayMs: 300_000 };

function BackoffFields({ label, hint, value, onChange }: FieldProps<RetryBackoff | null>): VNode {
  const toggle = (isOn: boolean): void => onChange(isOn ? USUAL_BACKOFF : null);
  const delay = (backoff: RetryBackoff, name: "initialDelayMs" | "maxDelayMs", title: string): VNode => (
    <DurationField
      label={title}
      required
      value={backoff[name] || null}
      onChange={(ms) => onChange({ ...backoff, [name]: ms ?? 0 })}
    />
  );
  return (
    <>
      <CheckField label={label} hint={hint} value={value !== null} onChange={toggle} />
      {value && (
        <div class="fields nested">
          {delay(value, "initialDelayMs", "First delay")}
          <NumberField
            label="Multiplier"
            step="any"
            value={value.multiplier}
            onChange={(multiplier) => onChange({ ...value, multiplier })}
          />
          {delay(value, "maxDelayMs", "Longest delay")}
          <small>Waits {firstDelays(value)}, and so on.</small>
        </div>
      )}
    </>
  );
}

function firstDelays({ initialDelayMs, multiplier, maxDelayMs }: RetryBackoff): string {
  return [0, 1, 2, 3, 4]
    .map((retry) => formatSpan(Math.min(maxDelayMs, initialDelayMs * multiplier ** retry)))
    .join(", ");
}
