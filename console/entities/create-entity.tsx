import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Entity, RuleBody, Settings } from "../../src/api/types.ts";
import { holdsAnywhere } from "../../src/auth/rights.ts";
import { checkName } from "../../src/model/names.ts";
import { subscriptionPath } from "../../src/model/paths.ts";
import { defaultSettings } from "../../src/model/settings.ts";
import { useSession } from "../app/session.ts";
import { entityLink, navigate } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { CodeField, Segments, TextField } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import { SettingsFields } from "./settings-fields.tsx";

interface CreateProps {
  readonly kind: Entity["kind"];
  /** That of a new subscription. */
  readonly topic?: string;
}

export function CreateButton({ label, ...props }: CreateProps & { readonly label?: string }): VNode | null {
  const { access, may } = useSession();
  // Whether a limited role covers a new entity depends on the name that it will be given.
  if (!(props.topic === undefined ? holdsAnywhere(access, "Manage") : may("createEntity", props.topic))) return null;
  return (
    <Button look="primary" icon="plus" shortcut="n" onClick={() => openDialog(<CreateDialog {...props} />)}>
      {label ?? `New ${props.kind}`}
    </Button>
  );
}

function CreateDialog({ kind: firstKind, topic }: CreateProps): VNode {
  const { api, namespace } = useSession();
  const [kind, setKind] = useState(firstKind);
  const [name, setName] = useState("");
  const [expression, setExpression] = useState("");
  const [settings, setSettings] = useState<Settings>({});
  const create = async (): Promise<string> => {
    checkName(kind, name.trim());
    const path = topic === undefined ? name.trim() : subscriptionPath(topic, name.trim());
    const rule: RuleBody | undefined = expression.trim() === "" ? undefined : { filter: { kind: "sql", expression } };
    const entity = await api.call("createEntity", { path }, { kind, settings, rule });
    navigate(entityLink(entity.path));
    return `Created the ${kind} ${entity.name}`;
  };
  return (
    <FormDialog title={`New ${kind}`} shape="wide" verb="Create" action={create}>
      {topic === undefined && (
        <Segments
          label="Kind"
          value={kind}
          choices={[
            ["queue", "Queue"],
            ["topic", "Topic"],
            ["relay", "Relay"],
          ]}
          onChange={(chosen) => {
            setKind(chosen);
            setSettings(Object.fromEntries(Object.entries(settings).filter(([key]) => key in defaultSettings(chosen))));
          }}
        />
      )}
      <TextField label="Name" required value={name} onChange={setName} />
      {topic !== undefined && (
        <CodeField
          label="SQL filter"
          hint="Without one, the subscription gets every message."
          placeholder="region = 'eu' AND total > 100"
          rows={2}
          value={expression}
          onChange={setExpression}
        />
      )}
      <details key={kind}>
        <summary>Settings</summary>
        <SettingsFields
          isNew
          settings={{ ...defaultSettings(kind, namespace.premium !== null), ...settings }}
          onChange={(change) => setSettings({ ...settings, ...change })}
        />
      </details>
    </FormDialog>
  );
}
