/** A namespace's entities as a config file, out and in. */

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { describeLoss } from "../../src/api/plan-text.ts";
import type { ReplyOf } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { bytesOf, saveFile } from "../lib/files.ts";
import { formatCount, plural } from "../lib/format.ts";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { CheckField, TextField } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import type { Watch } from "../ui/progress.tsx";
import { Loaded, Notice, Problem } from "../ui/states.tsx";
import { type Column, Pager, Table } from "../ui/table.tsx";
import { ImportPlan, useImportPlan } from "./import-plan.tsx";

const KEYS_PER_PAGE = 20;
const MOST_WARNINGS = 100;

export function ExportConfigDialog(): VNode {
  const { api, namespace, may } = useSession();
  const [hasKeys, setHasKeys] = useState(false);
  const save = async ({ onProgress, signal }: Watch): Promise<null> => {
    const keys = hasKeys ? "include" : "omit";
    saveFile(`${namespace.name}.json`, [await api.watch(onProgress, "exportConfig", { keys }, undefined, signal)]);
    return null;
  };
  return (
    <FormDialog title="Export entities" verb="Export" action={save}>
      <p>
        Saves every queue, topic, subscription, rule and relay that you can see, without messages, as a file for{" "}
        <code>busway serve --config</code>.
      </p>
      {may("listKeys") && (
        <CheckField
          label="Include the entities' keys"
          hint="The file is then a secret."
          value={hasKeys}
          onChange={setHasKeys}
        />
      )}
    </FormDialog>
  );
}

type Imported = ReplyOf<"importConfig">;

/** The server checks the whole file first, so that the question can say what it would do. */
export function ImportConfigDialog({ file }: { readonly file: File }): VNode {
  const { api, namespace } = useSession();
  const [prune, setPrune] = useState<true | undefined>();
  const [typed, setTyped] = useState("");
  const [round, setRound] = useState(0);
  const check = useImportPlan(file, prune, round);
  const loss = check.value?.deleted ? describeLoss(check.value.changes, "delete") : null;
  const apply = async ({ onProgress, signal }: Watch): Promise<string | null> => {
    const parameters = { prune, ifRevision: prune && check.value?.revision };
    const imported = await api
      .watch(onProgress, "importConfig", parameters, await bytesOf(file), signal)
      .catch((error: unknown) => {
        // The plan that is shown no longer holds, so a new one must be read and agreed to.
        setTyped("");
        setRound(round + 1);
        throw error;
      });
    const { created, updated, deleted, unchanged, keys, warnings } = imported;
    const pruned = deleted === undefined ? "" : `${formatCount(deleted)} deleted, `;
    const outcome = `${formatCount(created)} created, ${formatCount(updated)} updated, ${pruned}${formatCount(unchanged)} unchanged`;
    if (warnings.length + keys.length === 0) return outcome;
    openDialog(
      <Dialog title={warnings.length === 0 ? "Imported" : "Imported, with warnings"} shape="wide">
        <div class="dialog-body">
          <p>{outcome}.</p>
          {keys.length > 0 && <h3>Installed {plural(keys.length, "key")}</h3>}
          <Particulars of={imported} />
        </div>
      </Dialog>,
    );
    return null;
  };
  if (check.error !== undefined && !prune && round === 0) {
    return (
      <Dialog title={`${file.name} cannot be imported`}>
        <div class="dialog-body">
          <Problem error={check.error} />
          <p>Nothing was changed.</p>
        </div>
      </Dialog>
    );
  }
  const keyCount = check.value?.keys.length ?? 0;
  const verb = loss === null ? "Import" : "Import and delete";
  const offersPrune = prune || check.value?.changes.some(({ action }) => action === "leftOver");
  return (
    <FormDialog
      title={`Import ${file.name}?`}
      shape="wide"
      verb={keyCount === 0 ? verb : `${verb}${loss === null ? "" : ","} with ${plural(keyCount, "key")}`}
      isDestructive={loss !== null}
      isReady={check.value !== undefined && (loss === null || typed === namespace.name)}
      action={apply}
    >
      {offersPrune && (
        <CheckField
          label="Also delete what the file lacks"
          value={prune === true}
          onChange={(isOn) => setPrune(isOn || undefined)}
        />
      )}
      <Loaded live={check}>
        {(planned) => (
          <>
            <p>
              In <b>{namespace.name}</b> it creates {plural(planned.created, "entity", "entities")}, updates{" "}
              {formatCount(planned.updated)} and leaves {formatCount(planned.unchanged)} unchanged.
              {loss === null && " Messages are kept."} Cancelling stops the import, and does not undo it.
            </p>
            {keyCount > 0 && (
              <Notice>
                It installs {plural(keyCount, "key")}.{" "}
                {planned.holdsSecrets
                  ? "Anyone who has this file gets these rights."
                  : "The file holds no secrets: new keys get random ones."}
              </Notice>
            )}
            {loss !== null && <Notice>It deletes {loss}. This cannot be undone.</Notice>}
            <ImportPlan changes={planned.changes} />
            <Particulars of={planned} />
            {loss !== null && (
              <TextField label={`Type ${namespace.name} to confirm`} value={typed} onChange={setTyped} />
            )}
          </>
        )}
      </Loaded>
    </FormDialog>
  );
}

const KEY_COLUMNS: ReadonlyArray<Column<Imported["keys"][number]>> = [
  {
    title: "Key",
    cell: ({ name, entity }) => (
      <div class="two-lines">
        <div title={name}>{name}</div>
        <small title={entity ?? undefined}>{entity === null ? "The whole namespace" : `Only ${entity}`}</small>
      </div>
    ),
  },
  {
    title: "Rights",
    width: 8,
    cell: ({ rights, outcome }) => (
      <div class="two-lines">
        <div>{rights.includes("Manage") ? "Manage" : rights.join(", ")}</div>
        <small>{outcome === "created" ? "New key" : "Changed key"}</small>
      </div>
    ),
  },
];

function Particulars({ of: { keys, warnings } }: { readonly of: Imported }): VNode {
  const [page, setPage] = useState(0);
  // The namespace's own open the most.
  const sorted = keys.toSorted((a, b) => Number(a.entity !== null) - Number(b.entity !== null));
  return (
    <>
      {keys.length > 0 && (
        <div>
          <Table
            label="Keys"
            columns={KEY_COLUMNS}
            rows={sorted.slice(page * KEYS_PER_PAGE, (page + 1) * KEYS_PER_PAGE)}
            keyOf={({ entity, name }) => `${entity} ${name}`}
          />
          <Pager page={page} hasNext={keys.length > (page + 1) * KEYS_PER_PAGE} onChange={setPage} />
        </div>
      )}
      {warnings.slice(0, MOST_WARNINGS).map((warning) => (
        <Notice key={warning}>{warning}</Notice>
      ))}
      {warnings.length > MOST_WARNINGS && <p>And {plural(warnings.length - MOST_WARNINGS, "more warning")}.</p>}
    </>
  );
}
