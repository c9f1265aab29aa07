/** A namespace's entities as a config file, out and in. */

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useSession } from "../app/session.ts";
import { bytesOf, saveFile } from "../lib/files.ts";
import { Dialog, openDialog } from "../ui/dialog.tsx";
import { CheckField } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import type { Watch } from "../ui/progress.tsx";
import { Notice } from "../ui/states.tsx";

export function ExportConfigDialog(): VNode {
  const { api, namespace } = useSession();
  const [hasKeys, setHasKeys] = useState(false);
  const save = async ({ onProgress, signal }: Watch): Promise<null> => {
    const keys = hasKeys ? "include" : "omit";
    saveFile(`${namespace.name}.json`, [await api.watch(onProgress, "exportConfig", { keys }, undefined, signal)]);
    return null;
  };
  return (
    <FormDialog title="Export entities" verb="Export" action={save}>
      <p>
        Saves every queue, topic, subscription, rule and relay, without messages, as a file for{" "}
        <code>busway serve --config</code>.
      </p>
      <CheckField
        label="Include the entities' keys"
        hint="The file is then a secret."
        value={hasKeys}
        onChange={setHasKeys}
      />
    </FormDialog>
  );
}

export function ImportConfigDialog({ file }: { readonly file: File }): VNode {
  const { api, namespace } = useSession();
  const apply = async ({ onProgress, signal }: Watch): Promise<string | null> => {
    const config = await bytesOf(file);
    const { created, updated, unchanged, warnings } = await api.watch(onProgress, "importConfig", {}, config, signal);
    const outcome = `${created} created, ${updated} updated, ${unchanged} unchanged`;
    if (warnings.length === 0) return outcome;
    openDialog(
      <Dialog title="Imported, with warnings">
        <div class="dialog-body">
          <p>{outcome}.</p>
          {warnings.map((warning) => (
            <Notice key={warning}>{warning}</Notice>
          ))}
        </div>
      </Dialog>,
    );
    return null;
  };
  return (
    <FormDialog title={`Import ${file.name}?`} verb="Import" action={apply}>
      <p>
        Its entities are created in <b>{namespace.name}</b>. Those that exist take the file's settings, and keep their
        messages. Cancelling stops the import, and does not undo it.
      </p>
    </FormDialog>
  );
}
