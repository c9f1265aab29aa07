import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { NO_REVISION } from "../../src/api/route-table.ts";
import type { Rule, RuleBody } from "../../src/api/types.ts";
import { CORRELATION_FIELDS, nameKey, type SqlExpression } from "../../src/model/definitions.ts";
import { VALUE_TYPES } from "../../src/model/typed-values.ts";
import { useSession } from "../app/session.ts";
import { TEXT_FIELDS } from "../messages/draft.ts";
import { type Choices, CodeField, Segments, TextField } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import { Notice } from "../ui/states.tsx";
import { TypedValues } from "../ui/typed-values.tsx";
import { type RuleRow, rowsOf, valuesOf } from "./rule-values.ts";

const FILTER_KINDS: Choices<Rule["filter"]["kind"]> = [
  ["sql", "SQL"],
  ["correlation", "Correlation"],
  ["true", "Every message"],
  ["false", "No message"],
];

interface SqlDraft {
  readonly expression: string;
  readonly rows: readonly RuleRow[];
}

function sqlDraftOf(sql: SqlExpression | null | undefined): SqlDraft {
  return { expression: sql?.expression ?? "", rows: rowsOf(sql?.parameters ?? []) };
}

function sqlOf({ expression, rows }: SqlDraft): SqlExpression {
  return { expression, parameters: valuesOf(rows) };
}

interface RuleDialogProps {
  readonly path: string;
  /** Without it, the rule is new. */
  readonly rule?: Rule;
  readonly others?: readonly Rule[];
}

export function RuleDialog({ path, rule, others = [] }: RuleDialogProps): VNode {
  const { api, may } = useSession();
  const old = rule?.filter;
  const [typedName, setName] = useState(rule?.name ?? "");
  const name = typedName.trim();
  const [kind, setKind] = useState(old?.kind ?? "sql");
  const [sql, setSql] = useState(sqlDraftOf(old?.kind === "sql" ? old : null));
  const [fields, setFields] = useState(old?.kind === "correlation" ? old.fields : {});
  const [properties, setProperties] = useState<readonly RuleRow[]>(
    rowsOf(old?.kind === "correlation" ? old.properties : []),
  );
  const [action, setAction] = useState(sqlDraftOf(rule?.action));
  const filterOf = (): RuleBody["filter"] => {
    if (kind === "sql") return { kind, ...sqlOf(sql) };
    return kind === "correlation" ? { kind, fields, properties: valuesOf(properties) } : { kind };
  };
  const save = async (): Promise<string> => {
    await api.call(
      "putRule",
      { path, name, ifRevision: rule ? rule.revision : NO_REVISION },
      { filter: filterOf(), action: action.expression.trim() === "" ? null : sqlOf(action) },
    );
    return `Saved the rule ${name}`;
  };
  const isTaken = others.some((other) => nameKey(other.name) === nameKey(name));
  const isReadOnly = !may("putRule", path);
  const catchAll = others.find(({ filter }) => filter.kind === "true");
  return (
    <FormDialog
      title={rule ? `${isReadOnly ? "Rule" : "Edit"} ${name}` : "New rule"}
      isReadOnly={isReadOnly}
      shape="wide"
      verb="Save"
      isReady={!isTaken}
      action={save}
    >
      {catchAll && (
        <Notice>The rule {catchAll.name} selects every message. Delete it for this one to narrow them.</Notice>
      )}
      {!rule && (
        <TextField
          label="Name"
          required
          hint={isTaken ? "Another rule has this name." : undefined}
          value={typedName}
          onChange={setName}
        />
      )}
      <Segments label="Kind of filter" value={kind} choices={FILTER_KINDS} onChange={setKind} />
      {kind === "sql" && (
        <SqlFields label="SQL filter" example="region = 'eu' AND total > 100" draft={sql} onChange={setSql} />
      )}
      {kind === "correlation" && (
        <>
          <div class="fields">
            {CORRELATION_FIELDS.map((field) => (
              <TextField
                key={field}
                label={TEXT_FIELDS[field]}
                value={fields[field] ?? ""}
                onChange={(text) => setFields({ ...fields, [field]: text || undefined })}
              />
            ))}
          </div>
          <TypedValues
            label="Application properties"
            noun="Property"
            types={VALUE_TYPES}
            rows={properties}
            onChange={setProperties}
          />
        </>
      )}
      <SqlFields label="SQL action, if any" example="SET priority = 'high'" draft={action} onChange={setAction} />
    </FormDialog>
  );
}

interface SqlFieldsProps {
  readonly label: string;
  readonly example: string;
  readonly draft: SqlDraft;
  readonly onChange: (draft: SqlDraft) => void;
}

function SqlFields({ label, example, draft, onChange }: SqlFieldsProps): VNode {
  return (
    <>
      <CodeField
        label={label}
        placeholder={example}
        rows={3}
        value={draft.expression}
        onChange={(expression) => onChange({ ...draft, expression })}
      />
      {(draft.rows.length > 0 || draft.expression.includes("@")) && (
        <TypedValues
          label="Its parameters"
          noun="Parameter"
          types={VALUE_TYPES}
          rows={draft.rows}
          onChange={(rows) => onChange({ ...draft, rows })}
        />
      )}
    </>
  );
}
