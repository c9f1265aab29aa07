import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { OperationsClient, StoppableEventOf } from "../../src/api/client.ts";
import { dropNotes } from "../../src/api/outcome-notes.ts";
import type { Duplicate } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { bytesOf, chooseFile } from "../lib/files.ts";
import { plural } from "../lib/format.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { CheckField, Segments } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import { type LongOperation, startFromQuestion, startOperation } from "./long-operation.tsx";
import { type Holder, takesMessages, targetOf } from "./send.tsx";

type ImportTally = Exclude<StoppableEventOf<"importMessages">, Duplicate>;

export function ImportButton({ entity }: { readonly entity: Holder }): VNode | null {
  // Putting messages into one subscription goes round its rules, and so needs the right to change those.
  const needed = entity.kind === "subscription" ? "putRule" : "importMessages";
  if (!useSession().may(needed, entity.path) || !takesMessages(entity)) return null;
  return (
    <Button
      icon="upload"
      onClick={() => chooseFile((file) => openDialog(<ImportDialog entity={entity} file={file} />))}
    >
      Import
    </Button>
  );
}

function ImportDialog({ entity, file }: { readonly entity: Holder; readonly file: File }): VNode {
  const { api } = useSession();
  const [path, setPath] = useState(entity.path);
  const [hasNewIds, setHasNewIds] = useState(false);
  const isOneSubscription = entity.kind === "subscription" && path === entity.path;
  const detectsDuplicates = entity.kind !== "subscription" && entity.settings.requiresDuplicateDetection;
  return (
    <FormDialog
      title={`Import ${file.name}?`}
      verb="Import"
      action={() => startFromQuestion(importOf(api, path, file, hasNewIds ? "new" : "keep"))}
    >
      {entity.kind === "subscription" && (
        <Segments
          label="Import into"
          value={path}
          onChange={setPath}
          choices={[
            [entity.path, "This subscription"],
            [targetOf(entity), "The whole topic"],
          ]}
        />
      )}
      <p>
        The whole file is checked first. Then each of its JSON lines is{" "}
        {isOneSubscription
          ? `put into ${entity.name} as a new message, whatever its rules. No other subscription gets a copy.`
          : `sent to ${path} as a new message.`}
      </p>
      <CheckField
        label="Give every message a new ID"
        hint={
          detectsDuplicates
            ? `${entity.name} drops a message whose ID it has seen lately, even after a purge.`
            : undefined
        }
        value={hasNewIds}
        onChange={setHasNewIds}
      />
    </FormDialog>
  );
}

/** What is dropped as a duplicate is kept, so that just that can be imported again. */
function importOf(api: OperationsClient, path: string, file: Blob, ids: "keep" | "new"): LongOperation<ImportTally> {
  const dropped: string[] = [];
  const again = (): void => startOperation(importOf(api, path, new Blob(dropped), "new"));
  return {
    doing: "Importing",
    done: "Imported",
    async *run(stop) {
      for await (const event of api.stoppable(
        "importMessages",
        { path, ids, duplicates: "list" },
        await bytesOf(file),
        stop,
      )) {
        if (event.type === "duplicate") dropped.push(`${JSON.stringify(event.message)}\n`);
        else yield event;
      }
    },
    notes: dropNotes,
    remedy: () =>
      dropped.length === 0
        ? undefined
        : { label: `Import ${plural(dropped.length, "duplicate")} with new IDs`, apply: again },
  };
}
