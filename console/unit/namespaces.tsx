import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Namespace } from "../../src/api/types.ts";
import { DEFAULT_NAMESPACE } from "../../src/model/definitions.ts";
import { HIGHEST_QUOTAS, LIMITS } from "../../src/model/limits.ts";
import { formatCount } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { linkTo, navigate } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { LimitField, NumberField, TextField } from "../ui/fields.tsx";
import { askFirst, FormDialog } from "../ui/form.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { actionsColumn, type Column, ROW_OPENER, Table } from "../ui/table.tsx";
import { Badge, Time } from "../ui/text.tsx";
import { type UnitProps, withUnit } from "./with-unit.tsx";

const COLUMNS: ReadonlyArray<Column<Namespace>> = [
  {
    title: "Name",
    cell: ({ name, aliases, premium }) => (
      <div class="named">
        <a class={ROW_OPENER} href={linkTo(["entities"], name)}>
          {name}
        </a>
        {aliases.length > 0 && <small>also {aliases.join(", ")}</small>}
        {premium && <Badge tone="info">Premium</Badge>}
      </div>
    ),
  },
  {
    title: "Entity limit",
    width: 6,
    isNumeric: true,
    isMinor: true,
    cell: ({ maxEntities }) => formatCount(maxEntities),
  },
  {
    title: "Connection limit",
    width: 8,
    isNumeric: true,
    isMinor: true,
    cell: ({ maxConnections }) => formatCount(maxConnections),
  },
  {
    title: "Rate limit",
    width: 6,
    isNumeric: true,
    isMinor: true,
    cell: ({ maxOperationsPerSecond: rate }) => (rate === null ? "None" : `${formatCount(rate)}/s`),
  },
  {
    title: "Size limit",
    width: 7,
    isNumeric: true,
    isMinor: true,
    cell: ({ maxSizeInMegabytes: size }) => (size === null ? "None" : `${formatCount(size)} MB`),
  },
  {
    title: "Created",
    width: 7,
    isNumeric: true,
    isMinor: true,
    cell: ({ createdAtMs }) => <Time atMs={createdAtMs} />,
  },
];

export const NamespacesPage = withUnit(({ api }) => {
  const live = useLive([], () => api.call("listNamespaces", {}));
  const askToDelete = (name: string): void =>
    askFirst({
      title: `Delete the namespace ${name}?`,
      consequence: "All of its entities, messages and keys are lost. This cannot be undone.",
      name,
      verb: "Delete",
      async action({ onProgress }) {
        await api.watch(onProgress, "deleteNamespace", { name });
        navigate(linkTo(["namespaces"], null));
        return `Deleted the namespace ${name}`;
      },
    });
  const actions = actionsColumn<Namespace>(6, (namespace) => (
    <>
      <Button
        icon="edit"
        label={`Change the limits of ${namespace.name}`}
        onClick={() => openDialog(<NamespaceDialog api={api} old={namespace} />)}
      />
      {namespace.name !== DEFAULT_NAMESPACE && (
        <Button icon="trash" label={`Delete ${namespace.name}`} onClick={() => askToDelete(namespace.name)} />
      )}
    </>
  ));
  const create = (
    <Button look="primary" icon="plus" shortcut="n" onClick={() => openDialog(<NamespaceDialog api={api} />)}>
      New namespace
    </Button>
  );
  return (
    <Page title="Namespaces" about="Each has its own entities, keys and limits." actions={create}>
      <Loaded live={live}>
        {({ items }) => (
          <Table
            label="Namespaces"
            columns={[...COLUMNS, actions]}
            rows={items}
            keyOf={({ name }) => name}
            empty={<Empty icon="namespaces" title="No namespaces" />}
          />
        )}
      </Loaded>
    </Page>
  );
});

function NamespaceDialog({ api, old }: UnitProps & { readonly old?: Namespace }): VNode {
  const [name, setName] = useState(old?.name ?? "");
  const [maxEntities, setMaxEntities] = useState(old?.maxEntities ?? LIMITS.entitiesPerNamespace);
  const [maxConnections, setMaxConnections] = useState(old?.maxConnections ?? LIMITS.connectionsPerNamespace);
  const [maxOperationsPerSecond, setRate] = useState(old?.maxOperationsPerSecond ?? null);
  const [maxSizeInMegabytes, setSize] = useState(old?.maxSizeInMegabytes ?? null);
  const save = async (): Promise<string> => {
    const quotas = { maxEntities, maxConnections, maxOperationsPerSecond, maxSizeInMegabytes };
    // Only what was changed is sent, so that what someone else has changed meanwhile stays.
    const changed = Object.entries(quotas).filter(([quota, value]) => old?.[quota as keyof typeof quotas] !== value);
    await api.call(old ? "updateNamespace" : "createNamespace", { name }, Object.fromEntries(changed));
    return `Saved the namespace ${name}`;
  };
  return (
    <FormDialog title={old ? `Limits of ${name}` : "New namespace"} verb={old ? "Save" : "Create"} action={save}>
      {!old && (
        <TextField label="Name" required hint="It gets a root key of its own." value={name} onChange={setName} />
      )}
      <div class="fields">
        <NumberField
          label="Entity limit"
          max={HIGHEST_QUOTAS.maxEntities}
          value={maxEntities}
          onChange={setMaxEntities}
        />
        <NumberField
          label="Connection limit"
          max={HIGHEST_QUOTAS.maxConnections}
          value={maxConnections}
          onChange={setMaxConnections}
        />
        <LimitField
          label="Operations a second"
          max={HIGHEST_QUOTAS.maxOperationsPerSecond}
          hint="Messages sent, received and peeked, over all gateways."
          value={maxOperationsPerSecond}
          onChange={setRate}
        />
        <LimitField
          label="Size limit in MB"
          max={HIGHEST_QUOTAS.maxSizeInMegabytes}
          hint="All of its entities together."
          value={maxSizeInMegabytes}
          onChange={setSize}
        />
      </div>
    </FormDialog>
  );
}
